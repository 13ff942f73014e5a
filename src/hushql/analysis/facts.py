"""What the query and the policy imply about a relation's rows, taking the policy's `unique` at its word.

These facts decide whether a query means the same when it is run one owner at a time, and how accurately
it can be answered. Privacy never rests on them.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product

from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, conjuncts, equated
from hushql.algebra.operators import OPERATORS
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Limit,
    Numbered,
    OwnerJoin,
    Project,
    Relation,
    Released,
    Scan,
    Union,
    Values,
    Window,
)
from hushql.algebra.types import FLOAT, TEXT, TIMESTAMP
from hushql.policy import Table, TableKey
from hushql.policy.catalog import Catalog

Columns = frozenset[Column]
Identifier = tuple[Hashable, tuple[Column, ...]]
"""Columns whose values imply the owner, and what they are values of. Equal values of one thing, one owner."""

PERSON = "person"
_MARKER = "marker"
"""The `owner` operator is a constant that counts as an identifier. Grouping or joining by it asks for the
group or join to be done one owner at a time, which the ownership rules then enforce."""
_MOST_IDENTIFIERS, _MOST_COPIES = 500, 64
"""Equalities and copies multiply the ways to spell a key of several columns. These limits keep planning quick."""


@dataclass(frozen=True)
class Facts:
    private: bool = False
    population: str | None = None
    required: Columns = frozenset()
    """Never NULL."""
    keys: frozenset[Columns] = frozenset()
    """Each tells the rows apart. An empty one means at most one row."""
    identifiers: frozenset[Identifier] = frozenset()
    padded: Columns = frozenset()
    """May be NULL in rows of any owner: from an outer join, or as a link's target that is not in `unique`."""
    partners: frozenset[Columns] = frozenset()
    """Pairs that a full join equated, of which at least one is not padding."""
    per_owner: Columns = frozenset()
    """The same in all of an owner's rows."""
    single: bool = False
    """At most one row for each owner."""
    mixed: bool = False
    """A row may depend on several units, or on one unit's absence. Only a `mixing` analyzer sets it."""

    def identifying(self, columns: Iterable[Column]) -> list[Identifier]:
        """The identifiers among the columns that keep owners apart in a group or a partition."""
        solid = set(columns) - self.padded
        return [each for each in self.identifiers if solid.issuperset(each[1])]


def never_null(expression: Expression, required: Columns) -> bool:
    match expression:
        case Column():
            return expression in required
        case Literal():
            return expression.value is not None
        case Call("is_null" | "same"):
            return True
        case Call("coalesce" | "least" | "greatest", arguments):
            return any(never_null(each, required) for each in arguments)
        case Call("case", arguments):
            return all(never_null(each, required) for each in (*arguments[1::2], arguments[-1]))
        case Call("cast", (source,)):
            total = expression.type == TEXT or (expression.type in (FLOAT, TIMESTAMP) and source.type != TEXT)
            return total and never_null(source, required)
    return OPERATORS[expression.operator].total and all(never_null(each, required) for each in expression.arguments)


def needed_by(expression: Expression) -> Columns:
    """Columns that cannot be NULL where the expression is not."""
    if isinstance(expression, Call) and (expression.operator == "cast" or OPERATORS[expression.operator].strict):
        return frozenset().union(*map(needed_by, expression.arguments))
    return frozenset([expression] if isinstance(expression, Column) else [])


def needed_for(condition: Expression) -> Columns:
    """Columns that cannot be NULL where the condition is true."""
    match condition:
        case Call("not", (Call("is_null", (inner,)),)):
            return needed_by(inner)
        case Call("and", parts):
            return frozenset().union(*map(needed_for, parts))
        case Call("or", parts):
            return frozenset.intersection(*map(needed_for, parts))
    return needed_by(condition)


def same_owner(left: Facts, right: Facts, condition: Expression) -> bool:
    """Whether the condition can only be true of two rows with one owner."""
    parts, padded = conjuncts(condition), left.padded | right.padded
    pairs = {*equated(parts, "eq"), *(pair for pair in equated(parts, "same") if padded.isdisjoint(pair))}
    return any(
        label == other and pairs.issuperset(zip(ours, theirs, strict=True))
        for label, ours in left.identifiers
        for other, theirs in right.identifiers
    )


def keeps_owners(join: Join, left: Facts, right: Facts) -> bool:
    """Whether the join means the same when it is done one owner at a time."""
    if left.private and right.private:
        return same_owner(left, right, join.condition)
    return not ((right.private and join.kind != "inner") or (left.private and join.kind == "full"))


def fixed_by(condition: Expression, columns: Iterable[Column], given: Columns | None = None) -> Columns:
    """Those columns that the condition sets equal to something made of other (or of the `given`) columns."""
    own, found = frozenset(columns), set()
    for part in conjuncts(condition):
        if isinstance(part, Call) and part.operator in ("eq", "same"):
            for column, value in (part.arguments, part.arguments[::-1]):
                reads = columns_of(value)
                if isinstance(column, Column) and own.isdisjoint(reads) and (given is None or reads <= given):
                    found.add(column)
    return own & found


class Analyzer:
    """An aggregate across owners is taken to be released, and so public; with `mixing`, to be exact."""

    def __init__(self, catalog: Catalog, mixing: bool = False) -> None:
        self.catalog, self.mixing = catalog, mixing
        self._known: dict[Relation, Facts] = {}

    def __call__(self, node: Relation) -> Facts:
        if node not in self._known:
            facts = self._derive(node)
            if self.mixing:
                # Nothing makes a mixing join keep to one owner, so the marker is a mere constant.
                facts = replace(facts, identifiers=frozenset(each for each in facts.identifiers if each[0] != _MARKER))
            if self.mixing and self._mixes(node):
                facts = replace(facts, private=True, mixed=True, single=False, per_owner=frozenset())
            self._known[node] = replace(facts, per_owner=frozenset(node.columns)) if facts.single else facts
        return self._known[node]

    def _mixes(self, node: Relation) -> bool:
        parts = [self(each) for each in node.inputs]
        if not any(part.private for part in parts) or any(part.mixed for part in parts):
            return any(part.mixed for part in parts)
        match node:
            case Join():
                return not keeps_owners(node, *parts)
            case Aggregate() | Window():
                return not parts[0].identifying(node.keys if isinstance(node, Aggregate) else node.partition)
        return not all(part.private and part.population == parts[0].population for part in parts)

    def matches_one(self, node: Relation, condition: Expression, given: Columns | None = None) -> bool:
        """Whether at most one of the relation's rows can meet the condition, whatever its other columns hold."""
        fixed = fixed_by(condition, node.columns, given)
        return any(key <= fixed for key in self(node).keys)

    def _derive(self, node: Relation) -> Facts:
        match node:
            case Scan():
                return self._scan(node)
            case Values():
                full = (
                    column
                    for column, array in zip(node.heading, node.rows.columns, strict=True)
                    if not array.null_count
                )
                return Facts(required=frozenset(full), keys=frozenset([frozenset()] * (node.rows.num_rows <= 1)))
            case Released():
                keys, measures = map(frozenset, (node.heading[: node.key_count], node.heading[node.key_count :]))
                return Facts(required=measures, keys=frozenset([keys]))
            case Filter():
                return self._filter(node)
            case Project():
                return _projected(self(node.input), node.items)
            case Join():
                return self._join(node)
            case Aggregate():
                return self._aggregate(node)
            case Window() | OwnerJoin() | Numbered() | Capped():
                return self(node.input)
            case Limit():
                below = self(node.input)
                return replace(below, keys=frozenset([frozenset()])) if node.count in (0, 1) else below
            case Union():
                return self._union(node)

    def _identifiers(self, table: Table, named: Mapping[str, Column]) -> Iterator[Identifier]:
        """The identifiers among some of a table's columns, with those that its link passes down from its parent."""
        keys = {TableKey(table.name, key) for key in table.unique}
        keys |= {key for key in self.catalog.targets if key.table == table.name and key.columns != table.unit}
        labelled: list[tuple[Hashable, tuple[str, ...]]] = [(PERSON, table.unit), *((key, key.columns) for key in keys)]
        for label, names in labelled:
            if names and named.keys() >= set(names):
                yield label, tuple(named[name] for name in names)
        if table.link:
            above = {target.column: named[name] for name, target in table.link.pairs.items() if name in named}
            found = self._identifiers(self.catalog.tables[table.link.target.table], above)
            # Where a row with a NULL in its link owns itself, a part of the link says nothing about the owner.
            yield from (each for each in found if table.missing_unit == "drop" or len(each[1]) == len(table.ties))

    def _scan(self, node: Scan) -> Facts:
        table, named = self.catalog.tables[node.table], {name: column for column, name in node.names.items()}

        def read(names: Iterable[str]) -> Columns:
            return frozenset(named[name] for name in names if name in named)

        keys = frozenset(read(key) for key in table.unique if named.keys() >= set(key))
        if table.public:
            return Facts(keys=keys)
        person = self.catalog.person_columns(node.table)
        targets = (key.columns for key in self.catalog.targets if key.table == node.table)
        return Facts(
            private=True,
            population=self.catalog.population(node.table),
            required=read(table.ties if table.missing_unit == "drop" else ()),
            keys=keys,
            identifiers=frozenset(self._identifiers(table, named)),
            padded=read(key[0] for key in targets if key not in table.unique and not set(key) <= set(table.ties)),
            per_owner=read(person),
            single=table.row_level or any(set(key) <= set(person) for key in table.unique),
        )

    def _filter(self, node: Filter) -> Facts:
        facts = _restricted(self(node.input), node.condition)
        constant = fixed_by(node.condition, node.columns)
        return replace(
            facts, keys=frozenset(key - constant for key in facts.keys), per_owner=facts.per_owner | constant
        )

    def _join(self, node: Join) -> Facts:
        left, right = self(node.left), self(node.right)
        base = replace(
            left if left.private else replace(left, population=right.population),
            private=left.private or right.private,
        )
        if not node.pairs_rows:
            if node.kind == "semi":
                return replace(base, required=left.required | (needed_for(node.condition) & set(node.columns)))
            return replace(base, required=left.required | {node.mark}) if node.mark else base
        both = left.private and right.private
        one_right, one_left = (
            self.matches_one(node.right, node.condition),
            self.matches_one(node.left, node.condition),
        )
        right_columns = frozenset(node.right.columns)
        facts = replace(
            base,
            keys=left.keys
            if one_right
            else frozenset(a | b for a in list(left.keys)[:4] for b in list(right.keys)[:4]),
            identifiers=left.identifiers | right.identifiers,
            padded=left.padded | right.padded,
            partners=left.partners | right.partners,
            single=left.single and (one_right or (both and right.single)),
        )
        if node.kind == "full":
            return _fully_padded(facts, node)
        if node.kind == "left":
            return replace(facts, padded=facts.padded | right_columns, partners=left.partners)
        per_owner = left.per_owner | right.per_owner
        for side in (node.left, node.right):
            per_owner |= frozenset(side.columns) if self.matches_one(side, node.condition, per_owner) else frozenset()
        facts = replace(
            facts,
            required=left.required | right.required,
            keys=facts.keys | right.keys if one_left else facts.keys,
            per_owner=per_owner,
            single=facts.single or (right.single and one_left),
        )
        return _restricted(facts, node.condition)

    def _aggregate(self, node: Aggregate) -> Facts:
        below = self(node.input)
        facts = _projected(below, {key: key for key in node.keys})
        filled = (
            column
            for column, item in node.items.items()
            if item.function == "count"
            or (
                node.keys
                and item.function in ("sum", "avg", "min", "max")
                and never_null(item.reads[0], below.required)
            )
        )
        return replace(
            facts,
            private=below.private and bool(below.identifying(node.keys)),
            required=facts.required.union(filled),
            keys=facts.keys | {frozenset(node.keys)},
            single=below.private and below.per_owner.issuperset(node.keys) and bool(below.identifying(node.keys)),
        )

    def _union(self, node: Union) -> Facts:
        parts = [_projected(self(each), dict(zip(node.heading, each.columns, strict=True))) for each in node.branches]
        return Facts(
            private=any(part.private for part in parts),
            population=parts[0].population,
            required=frozenset.intersection(*(part.required for part in parts)),
            identifiers=frozenset.intersection(*(part.identifiers for part in parts)),
            padded=frozenset().union(*(part.padded for part in parts)),
            per_owner=frozenset.intersection(
                *(
                    frozenset(c for label, ids in part.identifiers if label == PERSON for c in ids) - part.padded
                    for part in parts
                )
            ),
        )


def _fully_padded(facts: Facts, node: Join) -> Facts:
    pairs = (frozenset(pair) for pair in equated(conjuncts(node.condition), "eq") if facts.padded.isdisjoint(pair))
    return Facts(
        facts.private,
        facts.population,
        identifiers=facts.identifiers,
        padded=frozenset(node.columns),
        partners=frozenset(
            pair for pair in pairs if not pair.isdisjoint(node.left.columns) and not pair.isdisjoint(node.right.columns)
        ),
    )


def _restricted(facts: Facts, condition: Expression) -> Facts:
    """Among rows that meet the condition, a column equal to an identifier is one too."""
    needed, identifiers, per_owner = needed_for(condition), set(facts.identifiers), set(facts.per_owner)
    pairs = list(equated(conjuncts(condition), "eq"))
    for _ in range(min(len(pairs), 4)):
        identifiers |= {
            (label, tuple(b if column is a else column for column in columns))
            for label, columns in identifiers
            if len(columns) == 1 or len(identifiers) < _MOST_IDENTIFIERS
            for a, b in pairs
            if a in columns
        }
        per_owner |= {b for a, b in pairs if a in per_owner}
    return replace(
        facts,
        required=facts.required | needed,
        padded=facts.padded - needed,
        identifiers=frozenset(identifiers).union(_narrowed(identifiers, condition)),
        per_owner=frozenset(per_owner),
    )


def _narrowed(identifiers: Iterable[Identifier], condition: Expression) -> Iterator[Identifier]:
    """Where the condition sets part of an identifier to a constant, as `tenant_id = 1` does, the rest is one too."""
    constants = {
        column: value
        for part in conjuncts(condition)
        if isinstance(part, Call) and part.operator == "eq"
        for column, value in (part.arguments, part.arguments[::-1])
        if isinstance(value, Literal)
    }
    for label, columns in identifiers:
        rest = tuple(column for column in columns if column not in constants)
        if 0 < len(rest) < len(columns):
            yield (label, tuple(map(constants.get, columns))), rest


def _coalesced(identifiers: frozenset[Identifier], merged: Mapping[Column, Call]) -> Iterator[Identifier]:
    """The COALESCE of identifiers of one thing, column by column, is one too. FULL JOIN … USING makes these."""
    for label, columns in identifiers:
        options = ([new for new, value in merged.items() if value.arguments[0] is column] for column in columns)
        for found in islice(product(*options), _MOST_COPIES):
            arguments = [merged[new].arguments for new in found]
            if len(set(map(len, arguments))) == 1 and all(
                (label, each) in identifiers for each in zip(*arguments, strict=True)
            ):
                yield label, found


def _projected(facts: Facts, items: Mapping[Column, Expression]) -> Facts:
    copies: dict[Column, list[Column]] = {}
    for new, old in items.items():
        if isinstance(old, Column):
            copies.setdefault(old, []).append(new)

    def carried(columns: Iterable[Column]) -> list[tuple[Column, ...]]:
        options = [copies.get(column, []) for column in columns]
        if len(options) == 1:
            return [(new,) for new in options[0]]
        return list(islice(product(*options), _MOST_COPIES))

    identifiers = {(label, new) for label, old in facts.identifiers for new in carried(old)}
    padded = {new for old in facts.padded for new in copies.get(old, [])}
    merged: dict[Column, Call] = {}
    for new, value in items.items():
        if isinstance(value, Call) and value.operator == "owner" and facts.private:
            identifiers.add((_MARKER, (new,)))
        elif isinstance(value, Call) and value.operator == "coalesce":
            merged[new] = value
            if value.columns <= facts.padded and not any(pair <= value.columns for pair in facts.partners):
                padded.add(new)
    return replace(
        facts,
        required=frozenset(new for new, value in items.items() if never_null(value, facts.required)),
        keys=frozenset(frozenset(new) for key in facts.keys for new in carried(key)),
        identifiers=frozenset(identifiers).union(_coalesced(facts.identifiers, merged)),
        padded=frozenset(padded),
        partners=frozenset(frozenset(new) for pair in facts.partners for new in carried(pair)),
        per_owner=frozenset(new for new, value in items.items() if columns_of(value) <= facts.per_owner),
    )

"""What the query and the policy imply about a relation's rows, taking the policy's keys at its word.

These facts decide whether a query means the same when it is run one owner at a time, and how accurately
it can be answered. Privacy never rests on them.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product

from hushql.algebra.expressions import Column, Expression, conjuncts, equated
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
from hushql.analysis.conditions import Columns, fixed_by, needed_for, never_null
from hushql.analysis.one_person import OnePersonPer, equates_across_tables, labels_of
from hushql.analysis.propagation import (
    MARKER,
    PERSON,
    Facts,
    Identifier,
    after_condition,
    after_full_join,
    after_projection,
)
from hushql.policy import Table, TableKey
from hushql.policy.catalog import Catalog

__all__ = ["PERSON", "Analyzer", "Facts", "fixed_by", "keeps_owners", "needed_for", "never_null", "same_owner"]


def same_owner(left: Facts, right: Facts, condition: Expression) -> bool:
    """Whether the condition can only be true of two rows with one owner."""
    parts, padded = conjuncts(condition), left.padded | right.padded
    pairs = {*equated(parts, "eq"), *(pair for pair in equated(parts, "same") if padded.isdisjoint(pair))}
    joined = {column for pair in pairs for column in pair}
    lefts, rights = ([each for each in side.identifiers if joined.issuperset(each[1])] for side in (left, right))
    if any(a[0] == b[0] and pairs.issuperset(zip(a[1], b[1], strict=True)) for a, b in product(lefts, rights)):
        return True
    # A person's own key is often unique too, but it is not the same thing as an order's number.
    people = {columns for label, columns in (*lefts, *rights) if label == PERSON}
    return any(
        equates_across_tables(a, b, pairs) and (isinstance(b[0], OnePersonPer) or b[1] not in people)
        for a, b in (*product(lefts, rights), *product(rights, lefts))
    )


def keeps_owners(join: Join, left: Facts, right: Facts) -> bool:
    """Whether the join means the same when it is done one owner at a time."""
    if left.private and right.private:
        return same_owner(left, right, join.condition)
    return not ((right.private and join.kind != "inner") or (left.private and join.kind == "full"))


class Analyzer:
    """Call it with a relation to get that relation's `Facts`, which it remembers.

    An aggregate across owners is taken to be released, and so public. With `mixing`, it is taken to be exact, and so
    stays private.
    """

    def __init__(self, catalog: Catalog, mixing: bool = False) -> None:
        self.catalog, self.mixing = catalog, mixing
        self._known: dict[Relation, Facts] = {}

    def __call__(self, node: Relation) -> Facts:
        if node not in self._known:
            facts = self._derive(node)
            if self.mixing:
                # Nothing makes a mixing join keep to one owner, so the marker is a mere constant.
                facts = replace(facts, identifiers=frozenset(each for each in facts.identifiers if each[0] != MARKER))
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
        """Whether at most one of the relation's rows can meet the condition, for any one row that it is joined to."""
        fixed = fixed_by(condition, node.columns, given)
        return any(key <= fixed for key in self(node).keys)

    def _derive(self, node: Relation) -> Facts:
        match node:
            case Scan():
                return self._scan(node)
            case Values():
                arrays = zip(node.heading, node.rows.columns, strict=True)
                full = (column for column, array in arrays if not array.null_count)
                return Facts(required=frozenset(full), keys=frozenset([frozenset()] * (node.rows.num_rows <= 1)))
            case Released():
                keys, measures = map(frozenset, (node.heading[: node.key_count], node.heading[node.key_count :]))
                return Facts(required=measures, keys=frozenset([keys]))
            case Filter():
                return self._filter(node)
            case Project():
                return after_projection(self(node.input), node.items)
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
        """Yields the identifiers among the named columns of a table, including those that its link inherits."""
        keys = {TableKey(table.name, key) for key in table.unique}
        keys |= {key for key in self.catalog.targets if key.table == table.name and key.columns != table.unit}
        labelled: list[tuple[Hashable, tuple[str, ...]]] = [(PERSON, table.unit), *((key, key.columns) for key in keys)]
        labelled += [(label, label.key.columns) for label in labels_of(table)]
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
        facts = after_condition(self(node.input), node.condition)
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
        one_right = self.matches_one(node.right, node.condition)
        one_left = self.matches_one(node.left, node.condition)
        paired_keys = (a | b for a in list(left.keys)[:4] for b in list(right.keys)[:4])
        facts = replace(
            base,
            keys=left.keys if one_right else frozenset(paired_keys),
            identifiers=left.identifiers | right.identifiers,
            padded=left.padded | right.padded,
            partners=left.partners | right.partners,
            single=left.single and (one_right or (both and right.single)),
        )
        if node.kind == "full":
            return after_full_join(facts, node)
        if node.kind == "left":
            return replace(facts, padded=facts.padded.union(node.right.columns), partners=left.partners)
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
        return after_condition(facts, node.condition)

    def _aggregate(self, node: Aggregate) -> Facts:
        below = self(node.input)
        facts = after_projection(below, {key: key for key in node.keys})
        # With keys, no group is empty, so these functions are NULL only if their argument can be.
        null_keeping = ("sum", "avg", "min", "max") if node.keys else ()
        filled = (
            column
            for column, item in node.items.items()
            if item.function == "count" or (item.function in null_keeping and never_null(item.reads[0], below.required))
        )
        is_owned = below.private and bool(below.identifying(node.keys))
        return replace(
            facts,
            private=is_owned,
            required=facts.required.union(filled),
            keys=facts.keys | {frozenset(node.keys)},
            single=is_owned and below.per_owner.issuperset(node.keys),
        )

    def _union(self, node: Union) -> Facts:
        parts = [
            after_projection(self(each), dict(zip(node.heading, each.columns, strict=True))) for each in node.branches
        ]
        # Whole identifiers are compared, since branches may put the parts of one key in different columns.
        identifiers = frozenset.intersection(*(part.identifiers for part in parts))
        person = frozenset(each for label, columns in identifiers if label == PERSON for each in columns)
        padded = frozenset[Column]().union(*(part.padded for part in parts))
        return Facts(
            private=any(part.private for part in parts),
            population=parts[0].population,
            required=frozenset.intersection(*(part.required for part in parts)),
            identifiers=identifiers,
            padded=padded,
            per_owner=person - padded,
        )

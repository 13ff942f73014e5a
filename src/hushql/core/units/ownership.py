"""Gives each row of a relation one owner, so that an owner's rows depend on no other unit's data.

Nothing here trusts the query. Every join of private rows is made to equate their owners, and every group
and window is made to include the owner. Where the query did not already mean that, the answer would be
wrong but still private; the planner refuses such queries first.

That is also how the policy's `one_person_per` is enforced. It only tells the planner not to refuse a join, a group or
a window on such a key, and no rule here reads it. If two people's rows share a value after all, the added equality of
owners keeps them apart, as it does a row that owns itself. Pairs are then missing and groups are split, but each
person's rows are what they would be without the other.

Owners are found as late as possible, because following a link is a join. Until then rows are tied to a
key of a parent table. Call the rows whose links lead to a value of that key the rows *below* it. A key may
have several columns. Its value is then all of theirs together, and is NULL if any of them is.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_equal, all_of, call, cast, present, when
from hushql.algebra.expressions import Column, Expression, conjuncts, equated
from hushql.algebra.operators import MAX_TEXT
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Numbered,
    Project,
    Relation,
    Scan,
    Union,
    Window,
    extend,
    keep,
    walk,
)
from hushql.algebra.types import FLOAT, INTEGER, TEXT
from hushql.errors import QueryRefused
from hushql.policy import TableKey
from hushql.policy.catalog import Catalog

Columns = tuple[Column, ...]

_MOST_COPIES = 16
"""How many copies of one key a projection passes on. A join on a further copy follows the link to find the owner."""


@dataclass(frozen=True)
class Owned:
    """A relation whose rows with a given `anchor` depend only on the rows below that value, and on public data."""

    relation: Relation
    anchor: Columns
    level: TableKey | None
    """The key that `anchor` is a value of. None when it is the owner itself, which is always one column.

    Rows whose anchor is NULL have no owner. They equal no other row's anchor, and `by_owner` drops them.
    """
    population: str | None
    holds: Mapping[Columns, TableKey]
    """Columns that together are NULL, or a value of that key with all the rows below it also below the anchor.

    The columns of one entry come from one stored row. Parts of a key from different rows would prove nothing.
    """

    @property
    def owner(self) -> Column:
        assert self.level is None
        return self.anchor[0]


def is_public(relation: Relation, catalog: Catalog) -> bool:
    return all(catalog.tables[node.table].public for node in walk(relation) if isinstance(node, Scan))


def with_owner(relation: Relation, catalog: Catalog) -> tuple[Relation, Column]:
    """The relation with a column for the owner, which is NULL in rows that have none. Read it through `by_owner`."""
    rules = _OwnershipRules(relation, catalog)
    owned = rules.resolved(rules.owned(relation))
    return owned.relation, owned.owner


def by_owner(rows: Relation, owner: Column, keys: Iterable[Column], items: Mapping[Column, Aggregation]) -> Relation:
    """Aggregates for each owner and keys, without the rows that have no owner.

    Those are found by a count. A plain test would sink into the scan and mislead the engine's join order.
    """
    named, keys = Column(INTEGER), tuple(dict.fromkeys((owner, *keys)))
    grouped = Aggregate(rows, keys, {**items, named: Aggregation("count", owner)})
    return keep(Filter(grouped, call("lt", 0, named)), (*keys, *items))


def person_name(unit: Columns) -> Expression:
    """One text for the values of a unit's columns. Two rows get the same text exactly when they name one person.

    The catalog gives each position of the unit one type in all tables, and a cast to text spells equal values of a
    type alike and different values differently. The exception is a float's -0.0, which is spelt as 0 here. Every part
    but the last follows its own length, so the text splits into its parts in only one way, whatever they hold.

    `concat` cuts long text, which could give two people one name. A name that reaches the limit is therefore NULL,
    as is one with a NULL part. That depends on the unit's value alone, so all of that person's rows are left out.
    """
    texts = [when(call("eq", c, 0), "0", cast(c, TEXT)) if c.type == FLOAT else cast(c, TEXT) for c in unit]
    measured = (part for text in texts[:-1] for part in (cast(call("length", text), TEXT), ":", text))
    name = call("concat", "p", *measured, texts[-1])
    return when(call("lt", call("length", name), MAX_TEXT), name) if TEXT in (c.type for c in unit) else name


def _unbounded(node: Relation) -> QueryRefused:
    return QueryRefused("one person's data could change other people's rows here.", place=node.place)


class _OwnershipRules:
    def __init__(self, root: Relation, catalog: Catalog) -> None:
        self._catalog = catalog
        self._scans = [node for node in walk(root) if isinstance(node, Scan)]
        self._numbered: dict[str, Numbered] = {}
        self._targets = catalog.targets
        self._has_row_owners = any(table.missing_unit == "row" for table in catalog.tables.values())

    def owned(self, node: Relation) -> Owned:
        if not is_public(node, self._catalog):
            match node:
                case Scan():
                    return self._scan(node)
                case Filter():
                    below = self.owned(node.input)
                    return replace(below, relation=Filter(below.relation, node.condition))
                case Project():
                    return self._project(node, self.owned(node.input))
                case Join():
                    return self._join(node)
                case Aggregate() | Window():
                    return self._group(node, self.owned(node.input))
                case Union():
                    return self._union(node)
        raise _unbounded(node)

    def resolved(self, owned: Owned) -> Owned:
        """Follow links up to the owner.

        A row is copied to each parent that has its key, so a false `unique` takes nothing from anyone.
        """
        while owned.level is not None:
            parent, key = self._parent(owned.level)
            joined = Join(owned.relation, parent.relation, "inner", all_equal(owned.anchor, key))
            owned = replace(parent, relation=joined, holds={**owned.holds, **parent.holds})
        return owned

    def _parent(self, level: TableKey) -> tuple[Owned, Columns]:
        """The rows that a link points to, and the columns of their key."""
        scan, key = self._catalog.scan(level.table, *level.columns)
        return self._scan(scan), tuple(key)

    def _scan(self, node: Scan) -> Owned:
        """A stored row is below the value in its unit or link columns, and below nothing else."""
        table = self._catalog.tables[node.table]
        population = self._catalog.population(node.table)
        node, _ = self._catalog.widened(node, *(name for name in table.ties if name not in node.names.values()))
        named = {name: column for column, name in reversed(list(node.names.items()))}
        holds = {
            tuple(named[name] for name in key.columns): key
            for key in self._targets
            if key.table == node.table and named.keys() >= set(key.columns)
        }
        ties = tuple(named[name] for name in table.ties)
        if not ties:
            rows, row = self._with_row_owner(node)
            return Owned(rows, (row,), None, population, holds)
        level = table.link.target if table.link and not self._catalog.person_columns(node.table) else None
        if level:
            holds[ties] = level
        linked = Owned(node, ties, level, population, holds)
        if table.missing_unit == "row":
            return self._with_row_owners(node, linked)
        if level or (len(ties) == 1 and not self._has_row_owners):
            return linked
        owner = Column(TEXT)
        return replace(linked, relation=extend(node, {owner: person_name(ties)}), anchor=(owner,))

    def _with_row_owners(self, node: Scan, linked: Owned) -> Owned:
        """A row with a NULL in any column of its unit or link owns itself.

        A row whose link dangles does not: adding a parent with its key would then take it from its owner.
        """
        rows, row = self._with_row_owner(node)
        person = person_name(linked.anchor)
        if linked.level:
            parent, key = self._parent(linked.level)
            parent = self.resolved(parent)
            rows, person = Join(rows, parent.relation, "left", all_equal(linked.anchor, key)), parent.owner
        owner = Column(TEXT)
        rows = extend(rows, {owner: when(all_of(map(present, linked.anchor)), person, row)})
        return replace(linked, relation=keep(rows, (*node.columns, owner)), anchor=(owner,), level=None)

    def _with_row_owner(self, node: Scan) -> tuple[Relation, Column]:
        """Each row as its own owner. All scans of a table share one numbering, so a row is one owner in all."""
        if node.table not in self._numbered:
            names = {name for scan in self._scans if scan.table == node.table for name in scan.names.values()}
            whole, _ = self._catalog.scan(node.table, *sorted(names | self._catalog.key_columns(node.table)))
            self._numbered[node.table] = Numbered(whole, Column(INTEGER))
        shared = self._numbered[node.table]
        stored = {column.label: column for column in shared.input.columns}
        number: Expression = shared.number
        if self._has_row_owners:
            number = call("concat", f"r{list(self._catalog.tables).index(node.table)}:", cast(number, TEXT))
        owner = Column(number.type)
        return Project(shared, {**{column: stored[name] for column, name in node.names.items()}, owner: number}), owner

    def _project(self, node: Project, below: Owned) -> Owned:
        """The anchor passes through as itself, whatever the query calls its other columns."""
        if any(node.items.get(column, column) is not column for column in below.anchor):
            raise _unbounded(node)
        copies: dict[Expression, list[Column]] = {}
        for new, old in node.items.items():
            copies.setdefault(old, []).append(new)
        holds = {
            new: key
            for old, key in below.holds.items()
            for new in islice(product(*(copies.get(column, ()) for column in old)), _MOST_COPIES)
        }
        items = {**node.items, **{column: column for column in below.anchor}}
        return replace(below, relation=Project(below.relation, items), holds=holds)

    def _join(self, node: Join) -> Owned:
        """Joins rows of one owner only. A join with public rows does that already, unless it keeps unmatched ones."""
        if is_public(node.right, self._catalog) and node.kind != "full":
            left = self.owned(node.left)
            return replace(left, relation=replace(node, left=left.relation))
        if is_public(node.left, self._catalog) and node.kind == "inner":
            right = self.owned(node.right)
            return replace(right, relation=replace(node, right=right.relation))
        left, right = self.owned(node.left), self.owned(node.right)
        if left.population != right.population:
            raise _unbounded(node)
        if node.kind != "full" and _matches_below(node, left, right):
            return _joined(node, left, right, left)
        if node.kind == "inner" and _matches_below(node, right, left):
            return _joined(node, left, right, right)
        return self._join_owners(node, self.resolved(left), self.resolved(right))

    def _join_owners(self, node: Join, left: Owned, right: Owned) -> Owned:
        """Rows match only rows of their own owner, so whether and how a row survives depends on that owner alone."""
        if (left.owner, right.owner) not in equated(conjuncts(node.condition), "eq"):
            node = replace(node, condition=all_of([node.condition, call("eq", left.owner, right.owner)]))
        joined = _joined(node, left, right, left)
        if node.kind != "full":
            return joined
        owner = left.owner.twin()
        rows = extend(joined.relation, {owner: call("coalesce", left.owner, right.owner)})
        return replace(joined, relation=rows, anchor=(owner,))

    def _group(self, node: Aggregate | Window, below: Owned) -> Owned:
        """Adds the anchor to the keys, so each group or partition has one. No aggregate depends on row order."""
        keys = node.keys if isinstance(node, Aggregate) else node.partition
        if not set(below.anchor) <= set(keys):
            below = self.resolved(below)
        keys = tuple(dict.fromkeys((*keys, *below.anchor)))
        if isinstance(node, Window):
            return replace(below, relation=replace(node, input=below.relation, partition=keys))
        holds = {columns: key for columns, key in below.holds.items() if set(columns) <= set(keys)}
        return replace(below, relation=replace(node, input=below.relation, keys=keys), holds=holds)

    def _union(self, node: Union) -> Owned:
        """Each row keeps its owner, and all branches name owners in the same way."""
        parts = [self.resolved(self.owned(branch)) for branch in node.branches]
        if len({part.population for part in parts}) > 1:
            raise _unbounded(node)
        branches = tuple(
            Project(part.relation, {column.twin(): column for column in (*branch.columns, part.owner)})
            for part, branch in zip(parts, node.branches, strict=True)
        )
        owner = parts[0].owner.twin()
        return Owned(Union((*node.heading, owner), branches), (owner,), None, parts[0].population, {})


def _matches_below(node: Join, upper: Owned, lower: Owned) -> bool:
    """Whether the join is on exactly the link that `lower` has yet to follow, to a key that `upper` holds.

    All that a row of `upper` can match is then below its anchor already, and no link need be followed.
    """
    pairs = set(equated(conjuncts(node.condition), "eq"))
    return any(
        key == lower.level and pairs.issuperset(zip(lower.anchor, columns, strict=True))
        for columns, key in upper.holds.items()
    )


def _joined(node: Join, left: Owned, right: Owned, upper: Owned) -> Owned:
    holds = {**left.holds, **(right.holds if node.pairs_rows else {})}
    return replace(upper, relation=replace(node, left=left.relation, right=right.relation), holds=holds)

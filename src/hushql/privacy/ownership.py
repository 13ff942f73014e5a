"""Gives each row of a relation one owner, so that an owner's rows depend on no other unit's data.

Nothing here trusts the query. Every join of private rows is made to equate their owners, and every group
and window is made to include the owner. Where the query did not already mean that, the answer would be
wrong but still private; the planner refuses such queries first.

Owners are found as late as possible, because following a link is a join. Until then rows are tied to a
key of a parent table. Call the rows whose links lead to a value of that key the rows *below* it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast, present, when
from hushql.algebra.expressions import Column, Expression, conjuncts, equated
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
from hushql.algebra.types import INTEGER, TEXT
from hushql.catalog import Catalog
from hushql.errors import QueryRefused
from hushql.policy import Key


@dataclass(frozen=True)
class Owned:
    """The rows with a given `anchor` are a function of the rows below that value, and of public data."""

    relation: Relation
    anchor: Column
    level: Key | None
    """The key that `anchor` is a value of. None when it is the owner itself.

    Rows whose anchor is NULL have no owner. They equal no other row's anchor, and `by_owner` drops them.
    """
    population: str | None
    holds: Mapping[Column, Key]
    """Columns that are NULL, or a value of that key with all the rows below it also below the anchor."""


def is_public(relation: Relation, catalog: Catalog) -> bool:
    return all(catalog.tables[node.table].public for node in walk(relation) if isinstance(node, Scan))


def with_owner(relation: Relation, catalog: Catalog) -> tuple[Relation, Column]:
    """The relation with a column for the owner, which is NULL in rows that have none. Read it through `by_owner`."""
    rules = _Rules(relation, catalog)
    owned = rules.resolved(rules.owned(relation))
    return owned.relation, owned.anchor


def by_owner(rows: Relation, owner: Column, keys: Iterable[Column], items: Mapping[Column, Aggregation]) -> Relation:
    """Aggregates for each owner and keys, without the rows that have no owner.

    Those are found by a count. A plain test would sink into the scan and mislead the engine's join order.
    """
    named, keys = Column(INTEGER), tuple(dict.fromkeys((owner, *keys)))
    grouped = Aggregate(rows, keys, {**items, named: Aggregation("count", owner)})
    return keep(Filter(grouped, call("lt", 0, named)), (*keys, *items))


def _unbounded(node: Relation) -> QueryRefused:
    return QueryRefused("one person's data could change other people's rows here.", place=node.place)


class _Rules:
    def __init__(self, root: Relation, catalog: Catalog) -> None:
        self._catalog = catalog
        self._scans = [node for node in walk(root) if isinstance(node, Scan)]
        self._numbered: dict[str, Numbered] = {}
        self._targets = catalog.targets
        self._has_strays = any(table.missing_unit == "row" for table in catalog.tables.values())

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
            key = self._column(owned.level.table, owned.level.column)
            parent = self._scan(Scan(owned.level.table, {key: owned.level.column}))
            joined = Join(owned.relation, parent.relation, "inner", call("eq", owned.anchor, key))
            owned = replace(parent, relation=joined, holds={**owned.holds, **parent.holds})
        return owned

    def _column(self, table: str, name: str) -> Column:
        return Column(self._catalog.fields[table][name].type, name)

    def _scan(self, node: Scan) -> Owned:
        """A stored row is below the value in its unit or link column, and below nothing else."""
        table = self._catalog.tables[node.table]
        population = self._catalog.population(node.table)
        holds = {c: Key(node.table, name) for c, name in node.names.items() if Key(node.table, name) in self._targets}
        role = table.tie
        if role is None:
            rows, row = self._with_row_owner(node)
            return Owned(rows, row, None, population, holds)
        tie = next((column for column, name in node.names.items() if name == role), self._column(node.table, role))
        node = Scan(node.table, {**node.names, tie: role})
        level = table.link[1] if table.link and role != self._catalog.person_column(node.table) else None
        if level:
            holds[tie] = level
        if table.missing_unit == "row":
            return self._with_strays(node, tie, Owned(node, tie, level, population, holds))
        if level:
            return Owned(node, tie, level, population, holds)
        owner = Column(TEXT) if self._has_strays else tie
        return Owned(extend(node, {owner: self._person(tie)}), owner, None, population, holds)

    def _person(self, name: Column) -> Expression:
        return call("concat", "p", cast(name, TEXT)) if self._has_strays else name

    def _with_strays(self, node: Scan, tie: Column, linked: Owned) -> Owned:
        """A row whose unit or link is NULL owns itself.

        A row whose link dangles does not: adding a parent with its key would then take it from its owner.
        """
        rows, row = self._with_row_owner(node)
        person = self._person(tie)
        if linked.level:
            key = self._column(linked.level.table, linked.level.column)
            parent = self.resolved(self._scan(Scan(linked.level.table, {key: linked.level.column})))
            rows, person = Join(rows, parent.relation, "left", call("eq", tie, key)), parent.anchor
        owner = Column(TEXT)
        rows = extend(rows, {owner: when(present(tie), person, row)})
        return replace(linked, relation=keep(rows, (*node.columns, owner)), anchor=owner, level=None)

    def _with_row_owner(self, node: Scan) -> tuple[Relation, Column]:
        """Each row as its own owner. All scans of a table share one numbering, so a row is one owner in all."""
        if node.table not in self._numbered:
            table = self._catalog.tables[node.table]
            names = {name for scan in self._scans if scan.table == node.table for name in scan.names.values()}
            names |= {key.column for key in self._targets if key.table == node.table}
            names |= {table.tie} if table.tie else set()
            whole = Scan(node.table, {self._column(node.table, name): name for name in sorted(names)})
            self._numbered[node.table] = Numbered(whole, Column(INTEGER))
        shared = self._numbered[node.table]
        stored = {column.label: column for column in shared.input.columns}
        number: Expression = shared.number
        if self._has_strays:
            number = call("concat", f"r{list(self._catalog.tables).index(node.table)}:", cast(number, TEXT))
        owner = Column(number.type)
        return Project(shared, {**{column: stored[name] for column, name in node.names.items()}, owner: number}), owner

    def _project(self, node: Project, below: Owned) -> Owned:
        """The anchor passes through as itself, whatever the query calls its other columns."""
        if node.items.get(below.anchor, below.anchor) is not below.anchor:
            raise _unbounded(node)
        holds = {
            new: below.holds[old] for new, old in node.items.items() if isinstance(old, Column) and old in below.holds
        }
        return replace(below, relation=Project(below.relation, {**node.items, below.anchor: below.anchor}), holds=holds)

    def _join(self, node: Join) -> Owned:
        """With public rows: each result comes from one private row, so long as that side is the one preserved."""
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
        if (left.anchor, right.anchor) not in equated(conjuncts(node.condition), "eq"):
            node = replace(node, condition=all_of([node.condition, call("eq", left.anchor, right.anchor)]))
        joined = _joined(node, left, right, left)
        if node.kind != "full":
            return joined
        owner = left.anchor.twin()
        rows = extend(joined.relation, {owner: call("coalesce", left.anchor, right.anchor)})
        return replace(joined, relation=rows, anchor=owner)

    def _group(self, node: Aggregate | Window, below: Owned) -> Owned:
        """Each group or partition has one anchor, and no function of it depends on row order."""
        keys = node.keys if isinstance(node, Aggregate) else node.partition
        if below.anchor not in keys:
            below = self.resolved(below)
        keys = tuple(dict.fromkeys((*keys, below.anchor)))
        if isinstance(node, Window):
            return replace(below, relation=replace(node, input=below.relation, partition=keys))
        holds = {column: key for column, key in below.holds.items() if column in keys}
        return replace(below, relation=replace(node, input=below.relation, keys=keys), holds=holds)

    def _union(self, node: Union) -> Owned:
        """Each row keeps its owner, and all branches name owners in the same way."""
        parts = [self.resolved(self.owned(branch)) for branch in node.branches]
        if len({part.population for part in parts}) > 1:
            raise _unbounded(node)
        branches = tuple(
            Project(part.relation, {column.twin(): column for column in (*branch.columns, part.anchor)})
            for part, branch in zip(parts, node.branches, strict=True)
        )
        owner = parts[0].anchor.twin()
        return Owned(Union((*node.heading, owner), branches), owner, None, parts[0].population, {})


def _matches_below(node: Join, upper: Owned, lower: Owned) -> bool:
    """Whether the join is on exactly the link that `lower` has yet to follow, to a key that `upper` holds.

    All that a row of `upper` can match is then below its anchor already, and no link need be followed.
    """
    return lower.level is not None and any(
        a is lower.anchor and upper.holds.get(b) == lower.level for a, b in equated(conjuncts(node.condition), "eq")
    )


def _joined(node: Join, left: Owned, right: Owned, upper: Owned) -> Owned:
    holds = {**left.holds, **(right.holds if node.pairs_rows else {})}
    return replace(upper, relation=replace(node, left=left.relation, right=right.relation), holds=holds)

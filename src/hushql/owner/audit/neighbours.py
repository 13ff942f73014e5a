"""Neighbours of the owner's data, as changes to the scans of a statement. Nothing is written anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hushql.algebra.build import all_equal, all_of, call, cast
from hushql.algebra.expressions import Column, Expression, Literal
from hushql.algebra.relations import Filter, Join, Limit, Project, Relation, Scan, Union, keep
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.tables import values
from hushql.algebra.types import BOOLEAN, FLOAT, Value
from hushql.policy import Key
from hushql.policy.catalog import Catalog

_LARGER = 1000.0


@dataclass(frozen=True)
class Unit:
    population: str | None
    """A `row_level` table, or None for people."""
    identity: tuple[tuple[str, Value], ...]
    """A person's identifier, or each value of a row that the query could read, with its column's name."""

    def __str__(self) -> str:
        named = ", ".join(f"{name} = {value}" for name, value in self.identity)
        return f"a row of {self.population}{' with ' * bool(named)}{named}" if self.population else named


@dataclass(frozen=True)
class Growth:
    """How a unit is made heavy: its rows in some tables are repeated, and some of its numbers are enlarged."""

    copies: Mapping[str, int] = field(hash=False)
    enlarged: frozenset[Key]


@dataclass(frozen=True)
class Variant:
    """A neighbouring database: the data without one unit, or with a heavier copy of that unit in its place."""

    unit: Unit
    growth: Growth | None = None

    def applied(self, relation: Relation, catalog: Catalog) -> Relation:
        def vary(node: Relation, inputs: list[Relation]) -> Relation:
            if isinstance(node, Scan) and _may_hold(node.table, self.unit, catalog):
                return self._scan(node, catalog)
            return with_inputs(node, inputs)

        return rebuilt(relation, vary)

    def _scan(self, scan: Scan, catalog: Catalog) -> Relation:
        others, own = _split(scan, self.unit, catalog)
        if self.growth is None:
            return others
        copies = values((), [()] * self.growth.copies.get(scan.table, 1))
        grown = {
            column.twin(): _enlarged(column) if Key(scan.table, name) in self.growth.enlarged else column
            for column, name in scan.names.items()
        }
        return Union(scan.columns, (others, Project(Join(own, copies), grown)))


def _enlarged(column: Column) -> Expression:
    return call("coalesce", cast(call("multiply", cast(column, FLOAT), _LARGER), column.type), column)


def _may_hold(table: str, unit: Unit, catalog: Catalog) -> bool:
    return not catalog.tables[table].public and catalog.population(table) == unit.population


def _split(scan: Scan, unit: Unit, catalog: Catalog) -> tuple[Relation, Relation]:
    """Split the scan into everyone else's rows and the unit's own."""
    link, person = catalog.tables[scan.table].link, catalog.person_columns(scan.table)
    if link is None or person:
        rows, columns = catalog.widened(scan, *(person or (name for name, _ in unit.identity)))
        pairs = zip(columns, unit.identity, strict=True)
        is_own = all_of(call("same", column, Literal(value, column.type)) for column, (_, value) in pairs)
        others: Relation = Filter(rows, call("not", is_own))
        own: Relation = Filter(rows, is_own)
        if not person:
            # Equal rows are separate units, so only one of them is removed.
            others, own = Union(rows.columns, (others, Limit(own, (), None, 1))), Limit(own, (), 1)
    else:
        rows, ties = catalog.widened(scan, *link.columns)
        parent, key = catalog.scan(link.target.table, *link.target.columns)
        marked: Relation = rows
        marks = Column(BOOLEAN), Column(BOOLEAN)
        for parents, mark in zip(_split(parent, unit, catalog), marks, strict=True):
            marked = Join(marked, parents, "mark", all_equal(ties, key), mark)
        # Under a false `unique` a row may be someone else's too, and then it stays.
        is_own = all_of([call("not", marks[0]), marks[1]])
        others, own = Filter(marked, call("not", is_own)), Filter(marked, is_own)
    return keep(others, scan.columns), keep(own, scan.columns)

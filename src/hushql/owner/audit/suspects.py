"""Finds the units whose presence a query is likeliest to betray."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import all_of, call, cast
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Filter, Limit, Relation, Scan, Window, keep, walk
from hushql.algebra.tables import rows_of
from hushql.algebra.types import FLOAT, INTEGER, Value
from hushql.core.request import Request
from hushql.errors import Error
from hushql.owner.audit.lineage import carried, identified, sources, uncapped
from hushql.owner.audit.neighbours import Growth, Unit, Variant
from hushql.policy import Key
from hushql.policy.catalog import Catalog

KINDS = ("heaviest", "typical", "rarest", "extreme", "added")
NAMED = "named"
_HEAVIER = 100
"""An added person has about this many times the rows of the heaviest, once the query has joined them."""


@dataclass(frozen=True)
class Pair:
    kind: str
    present: Variant | None
    """None is the data as it is."""
    absent: Variant

    @property
    def unit(self) -> str:
        return f"{'a much heavier copy of ' * bool(self.present)}{self.absent.unit}"


class Suspects:
    def __init__(self, requests: Sequence[Request], catalog: Catalog, run: Callable[[Relation], pa.Table]) -> None:
        self._catalog, self._run = catalog, run
        self._requests = [(each, uncapped(each.rows)) for each in requests]
        self._scans = [scan for _, rows in self._requests for scan in self._private(rows)]
        self._read = {Key(scan.table, name) for scan in self._scans for name in scan.names.values()}
        self._person = next((table.unit for table in catalog.tables.values() if table.unit), ())

    def pairs(self, kinds: Sequence[str]) -> list[Pair]:
        """For each kind of unit that the query reads, one of each kind of neighbour. No unit is removed twice."""
        best: dict[tuple[str | None, str], tuple[float, Unit]] = {}
        for request, rows in self._requests:
            for scan in self._private(rows):
                for kind, merit, unit in self._candidates(request, rows, scan):
                    if (slot := (unit.population, kind)) not in best or merit > best[slot][0]:
                        best[slot] = merit, unit
        found: dict[tuple[Unit, bool], Pair] = {}
        for (_, kind), (_, unit) in best.items():
            if kind in kinds:
                found.setdefault((unit, False), Pair(kind, None, Variant(unit)))
            if kind == "heaviest" and "added" in kinds and (growth := self._growth(unit)):
                found[unit, True] = Pair("added", Variant(unit, growth), Variant(unit))
        return sorted(found.values(), key=lambda pair: KINDS.index(pair.kind))

    def named(self, text: str) -> Pair:
        """The pair without one unit: a person by their identifier, or by COLUMN=VALUE the unit of a row that has it.

        An identifier of several columns is their values, or a COLUMN=VALUE for each, with commas between them.
        """
        parts = [each.strip() for line in csv.reader(text.splitlines(), skipinitialspace=True) for each in line]
        tables = dict.fromkeys(scan.table for scan in self._scans)
        people = [Scan(table, {}) for table in tables if self._catalog.population(table) is None]
        searches: list[tuple[Scan, list[Column], list[str]]] = []
        for terms in ([text], parts):
            if terms and all("=" in term for term in terms):
                wanted = {name.strip().lower(): value.strip() for name, value in (t.split("=", 1) for t in terms)}
                for table in tables:
                    names = [name.removeprefix(f"{table}.") for name in wanted]
                    if self._catalog.fields[table].keys() >= set(names):
                        searches.append((*self._catalog.scan(table, *names), list(wanted.values())))
                if len(wanted) > 1 and wanted.keys() == set(self._person):
                    # The audit prints a person in this form, so it comes before other tables' columns of those names.
                    searches = [(scan, [], [wanted[name] for name in self._person]) for scan in people]
        identifier = parts if len(self._person) > 1 else [text]
        searches += [(scan, [], identifier) for scan in people if len(identifier) == len(self._person)]
        for search in searches:
            if unit := self._first(*search):
                return Pair(NAMED, None, Variant(unit))
        shape = f" as {','.join(self._person).upper()}" * (len(self._person) > 1)
        raise Error(
            f"The tables that this query reads have no unit {text[:80]!r}. "
            f"Give a person's identifier{shape}, or COLUMN=VALUE for one of their rows."
        )

    def _first(self, scan: Scan, columns: Sequence[Column], values: Sequence[str]) -> Unit | None:
        """The unit of a row with those values in those columns or, given no columns, in its person's identifier."""
        rows, tags = identified(scan, self._read, self._catalog)
        pairs = zip(columns or tags, values, strict=True)
        wanted = all_of(call("eq", column, cast(call("coalesce", value), column.type)) for column, value in pairs)
        return self._unit(scan, tags, self._row(Filter(rows, wanted), tags, ()))

    def _private(self, rows: Relation) -> list[Scan]:
        return [node for node in walk(rows) if isinstance(node, Scan) and not self._catalog.tables[node.table].public]

    def _row(
        self, rows: Relation, tags: Sequence[Column], order: Sequence[SortKey], offset: int = 0
    ) -> dict[Column, Value]:
        first = Limit(keep(rows, [*(key.column for key in order), *tags]), tuple(order), 1, offset)
        found = rows_of(self._run(first), first.columns)
        return dict(zip(first.columns, found[0], strict=True)) if found else {}

    def _unit(self, scan: Scan, tags: Sequence[Column], row: dict[Column, Value]) -> Unit | None:
        population = self._catalog.population(scan.table)
        names = [tag.label for tag in tags] if population else self._person
        pairs = zip(names, tags, strict=True)
        return Unit(population, tuple((name, row[tag]) for name, tag in pairs if name)) if row else None

    def _candidates(self, request: Request, rows: Relation, scan: Scan) -> Iterator[tuple[str, float, Unit]]:
        tagged, tags = identified(scan, self._read, self._catalog)
        traced = carried(rows, scan, tagged, tags)
        assert traced is not None
        count, top, sharers = Column(INTEGER), Column(FLOAT), Column(INTEGER)
        measured = _measured(request)
        size = call("abs", cast(measured[0], FLOAT)) if measured else call("abs", 1.0)
        sizes = Aggregate(traced, tuple(tags), {count: Aggregation("count"), top: Aggregation("max", size)})
        [total] = self._row(Aggregate(sizes, (), {sharers: Aggregation("count")}), [sharers], ()).values()
        assert isinstance(total, int)
        by_count, by_top = SortKey(count, descending=True), SortKey(top, descending=True)
        searches: list[tuple[str, Relation, list[SortKey], int]] = [
            ("heaviest", sizes, [by_count, by_top], 0),
            ("typical", sizes, [by_count, by_top], total // 2),
        ]
        if measured:
            searches.append(("extreme", sizes, [by_top], 0))
        if request.keys:
            members = Aggregate(traced, (*request.keys, *tags), {})
            searches.append(
                ("rarest", Window(members, sharers, Aggregation("count"), request.keys), [SortKey(sharers)], 0)
            )
        for kind, relation, order, offset in searches:
            row = self._row(relation, tags, order, offset)
            if unit := self._unit(scan, tags, row):
                merit = row[order[0].column]
                yield kind, (merit if isinstance(merit, int | float) else 0) * (1 if order[0].descending else -1), unit

    def _growth(self, unit: Unit) -> Growth | None:
        """A `row_level` table's own row cannot be repeated, since each copy would be another unit."""
        catalog = self._catalog
        scans = Counter(each.table for each in self._scans if catalog.population(each.table) == unit.population)
        joined = max(len(self._private(rows)) for _, rows in self._requests)
        copies = {table: max(2, round(_HEAVIER ** (1 / joined))) for table in scans if table != unit.population}
        ties = {Key(table, name) for table in scans for name in catalog.key_columns(table)}
        measured = {key for request, rows in self._requests for key in sources(rows, _measured(request))}
        enlarged = {k for k in measured - ties if k.table in scans and catalog.fields[k.table][k.column].type.numeric}
        return Growth(copies, frozenset(enlarged)) if copies or enlarged else None


def _measured(request: Request) -> list[Expression]:
    sums = (part.argument for total in request.summed for part in total.parts.values() if part.function == "sum")
    return [*(each.position for each in request.quantiles), *(each for each in sums if each)]

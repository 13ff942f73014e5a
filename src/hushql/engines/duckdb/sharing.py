"""Lets the statements of one charge share the reading of a table, where that is quicker than reading it again.

Text must be parsed, and a linked table must be joined to its parents. Those are done once, for the rows and columns
that some statement needs. A Parquet table that has its owners is quicker to read again than to store.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hushql.algebra.build import all_equal, all_of, any_of
from hushql.algebra.expressions import Column, Expression, conjuncts, size_of, substitute
from hushql.algebra.relations import Filter, Join, Project, Relation, Scan, keep, walk, where
from hushql.algebra.rewrite import pruned, replaced
from hushql.engines.duckdb.owned_scans import OwnedScan, links_up, parents, stored_name, with_owned_scans
from hushql.policy.catalog import Catalog

_PARSINGS, _JOININGS = 2, 3
"""From this many uses on, storing the rows costs less than getting them again."""
_MOST_OPERATORS = 200
"""Longer conditions are not applied before the rows are stored."""


@dataclass(frozen=True)
class _Use:
    scan: Scan
    conditions: list[Expression]

    def conditions_on(self, columns: Mapping[str, Column]) -> list[Expression]:
        """The same conditions, on another reading's columns."""
        names = {column: columns[name] for column, name in self.scan.names.items()}
        return [substitute(each, names) for each in self.conditions]


@dataclass(frozen=True)
class _Shared:
    """One reading of a table that serves several scans."""

    rows: Relation
    columns: Mapping[str, Column]
    filters: set[frozenset[Expression]]
    """It has every row that meets all the conditions in one of these."""

    def serves(self, use: _Use) -> bool:
        has_columns = set(use.scan.names.values()) <= self.columns.keys()
        return has_columns and frozenset(use.conditions_on(self.columns)) in self.filters


class SharedReads:
    def __init__(
        self, relations: Sequence[Relation], catalog: Catalog, text: Collection[str], with_owners: Collection[str]
    ) -> None:
        """`text` has the tables that are parsed when they are read, and `with_owners` those that need no join."""
        self._catalog, self._shared = catalog, dict[tuple[str, bool], _Shared]()
        linked = [name for name in catalog.tables if name not in with_owners and links_up(catalog.tables, name)]
        is_many = len(relations) >= _JOININGS
        uses = _uses([with_owned_scans(each, catalog, linked) for each in relations]) if is_many else {}
        self._joined = [name for name in linked if len(uses.get((name, True), ())) >= _JOININGS]
        if self._joined or text:
            uses = _uses([with_owned_scans(each, catalog, [*with_owners, *self._joined]) for each in relations])
            for (table, is_owned), own in uses.items():
                if table in self._joined if is_owned else table in text and len(own) >= _PARSINGS:
                    self._shared[table, is_owned] = _reading(self._catalog, own)
        # A prepared table further down may have taken all of one's uses, and it then has no owned scan to read.
        self._joined = [name for name in self._joined if (name, True) in self._shared]

    @property
    def relations(self) -> list[Relation]:
        """The relations to store."""
        return [each.rows for each in self._shared.values()]

    def applied(self, relation: Relation, leaves: Container[Relation]) -> Relation:
        """Gives the same rows, from the shared readings where they have all that a scan needs."""
        if not self._shared:
            return relation
        relation = with_owned_scans(relation, self._catalog, self._joined, leaves)
        readings: dict[Relation, list[_Use]] = defaultdict(list)
        for use in _scans(relation, leaves):
            readings[use.scan].append(use)

        def rule(node: Relation) -> Relation:
            if not isinstance(node, Scan) or not (shared := self._shared.get(_kind(node))):
                return node
            if not all(map(shared.serves, readings[node])):
                shared = _reading(self._catalog, [_Use(node, [])])
            return Project(shared.rows, {column: shared.columns[name] for column, name in node.names.items()})

        return replaced(relation, rule, leaves)


def _reading(catalog: Catalog, uses: Sequence[_Use]) -> _Shared:
    """Reads the rows and columns that any of these uses of one table needs."""
    table, is_owned = _kind(uses[0].scan)
    scan, _ = catalog.scan(table, *catalog.fields[table])
    named = {stored_name(0, name) if is_owned else name: column for column, name in scan.names.items()}
    rows: Relation = scan
    if is_owned:
        above, key, more = parents(catalog, table)
        link = [named[stored_name(0, name)] for name in catalog.tables[table].ties]
        rows, named = Join(scan, above, "inner", all_equal(link, key)), named | more
    wanted = {name: named[name] for use in uses for name in use.scan.names.values()}
    filters = [use.conditions_on(wanted) for use in uses]
    rows = keep(pruned(where(rows, _either(filters)), wanted.values()), wanted.values())
    return _Shared(rows, wanted, set(map(frozenset, filters)))


def _either(filters: Sequence[list[Expression]]) -> list[Expression]:
    """Conditions that hold for a row if all those of some one filter do."""
    common = [each for each in filters[0] if all(each in other for other in filters)]
    rests = [[each for each in own if each not in common] for own in filters]
    is_short = sum(size_of(each) for rest in rests for each in rest) <= _MOST_OPERATORS
    return [*common, any_of(map(all_of, rests))] if is_short and all(rests) else common


def _kind(scan: Scan) -> tuple[str, bool]:
    return scan.table, isinstance(scan, OwnedScan)


def _scans(relation: Relation, leaves: Container[Relation] = ()) -> Iterator[_Use]:
    """Yields each use of a scan, with the conditions that it puts on the rows at once."""
    if isinstance(relation, Scan):
        yield _Use(relation, [])
    for node in (each for each in walk(relation, leaves=leaves) if each not in leaves):
        conditions = conjuncts(node.condition) if isinstance(node, Filter) else []
        yield from (_Use(each, conditions) for each in node.inputs if isinstance(each, Scan))


def _uses(relations: Sequence[Relation]) -> dict[tuple[str, bool], list[_Use]]:
    found = defaultdict(list)
    for use in (use for relation in relations for use in _scans(relation)):
        found[_kind(use.scan)].append(use)
    return found

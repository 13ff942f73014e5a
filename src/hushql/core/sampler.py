"""Reads the exact values behind certified requests, and hands them to the mechanisms."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Relation, Released, Values, walk
from hushql.algebra.tables import Row, rows_of, table_of
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER
from hushql.core.accounting import Accountant
from hushql.core.bounding.cells import Cells
from hushql.core.bounding.clip import read_buckets
from hushql.core.bounding.rounds import Finding, Releases
from hushql.core.certificate import most_cells, smoothing_for
from hushql.core.mechanisms.discovery import KeySelection
from hushql.core.mechanisms.popular import PopularKeys, choice_of_picks
from hushql.core.mechanisms.quantile import ROW, RankChoice, Ranks
from hushql.core.mechanisms.selection import select
from hushql.core.mechanisms.totals import Columns, Exact, measure, measure_elastic
from hushql.core.request import Bounded, Discovery, KeyCount, Request
from hushql.core.statements import Statements
from hushql.core.units.weights import read_sums

Run = Callable[[Relation, Sequence[pa.Table]], pa.Table]
Checked = Sequence[tuple[Request, Statements | None]]
"""Certified requests, each with its statements. One that reads nothing has none."""

_DTYPES = {FLOAT: np.float64, INTEGER: np.int64, BOOLEAN: np.bool_}


class Sampler:
    """Makes the releases. It remembers exact values, so that the owner's tools can draw many times cheaply."""

    def __init__(
        self, run: Run, checked: Checked, keeping: Callable[[Relation], AbstractContextManager[object]] = nullcontext
    ) -> None:
        self._run, self._checked, self._keeping = run, checked, keeping
        self._readers: dict[Statements, _ExactValues] = {}

    def smoothing(self, request: Request) -> float:
        """Elastic sensitivity's beta. The owner's evaluation overrides this to compare with Flex."""
        return smoothing_for(request)

    def draw(self, accountant: Accountant) -> Releases:
        """A table for each request, with fresh noise that the accountant pays for."""
        released = Releases()
        for request, statements in self._checked:
            sources = (each.source for each in request.lists)
            tables = (each.rows if isinstance(each, Values) else self._run(each, released) for each in sources)
            listed = Cells([(each.columns, table) for each, table in zip(request.lists, tables, strict=True)])
            assert listed.count <= most_cells(request)
            if statements is None:
                released.append(_table(request, _with_keys(listed, request, ()), {}, [] if request.selection else None))
                continue
            last = self._readers.get(statements)
            if not last or last.listed != listed or any(isinstance(node, Released) for node in walk(request.rows)):
                self._readers[statements] = _ExactValues(statements, listed, self._run, tuple(released))
            # Discovering the keys and summing under them start from the same rows.
            is_read_twice = request.discovery and statements.sums
            with self._keeping(statements.contributions.rows) if is_read_twice else nullcontext():
                released.append(self._release(accountant, statements, self._readers[statements], released.findings))
        return released

    def _release(
        self, accountant: Accountant, statements: Statements, exact: "_ExactValues", findings: dict[Column, Finding]
    ) -> pa.Table:
        request, columns, keys = statements.request, Columns(), tuple[Row, ...]()
        if statements.units.elastic:
            smoothing = self.smoothing(request)
            accountant.begin_release(exact.elastic_stability(smoothing), smoothing, request.delta)
            cells, sums = exact.sums(keys)
            for total in request.totals:
                columns |= measure_elastic(accountant, total, sums[total][0])
            return _table(request, cells, columns)
        accountant.begin_release(statements.units.most)
        kept = Fraction(1)
        if request.discovery:
            keys, columns, kept = _discover(accountant, request, request.discovery, exact.by_key)
        cells, sums = exact.sums(keys)
        if request.selection:
            chosen, columns = select(accountant, request.selection, sums[request.selection][0], cells)
            return _table(request, cells, columns, chosen)
        for total in (each for each in request.totals if each in request.summed):
            width = cells.lists[-1][1].num_rows if cells.lists else 1
            measured, findings[total.noise_column] = measure(accountant, total.scaled(kept), sums[total], width)
            columns |= measured
        for quantile in request.quantiles:
            ranks = Ranks(quantile, findings[quantile.rows.noise_column].bound, cells.count)
            for pick in quantile.picks:
                columns[pick.column] = accountant.take(RankChoice(ranks, pick, exact.ranks(ranks, keys)))
            columns[quantile.margin_column] = ranks.margin(quantile.picks[0]) / ROW
        return _table(request, cells, columns)


def _discover(
    accountant: Accountant, request: Request, found: Discovery, by_key: Sequence[dict[Row, int]]
) -> tuple[tuple[Row, ...], Columns, Fraction]:
    """The keys, the columns that are released with them, and the part of their epsilon that the totals keep."""
    types, columns = [column.type for column in found.columns], Columns()
    selection = KeySelection(by_key[0], types, found.epsilon, found.delta)
    if wanted := found.popular:
        lent = wanted.borrowed * sum(share for total in request.totals for _, share in total.shares)
        if picks := accountant.take(choice_of_picks(wanted, selection, by_key[1], found.epsilon + lent)):
            picked = accountant.take(PopularKeys(by_key[1], types, picks, found.epsilon + lent))
            return tuple(picked), {wanted.used_column: True}, 1 - wanted.borrowed
    weights = dict(islice(accountant.take(selection).items(), most_cells(request)))
    for count in (each for each in request.totals if isinstance(each, KeyCount)):
        columns |= selection.counted(count, weights)
    return tuple(weights), columns, Fraction(1)


class _ExactValues:
    """Runs one release's statements. What it returns is private until a mechanism has added noise."""

    def __init__(self, statements: Statements, listed: Cells, run: Run, earlier: Sequence[pa.Table]) -> None:
        self.listed, self._statements, self._run, self._earlier = listed, statements, run, earlier
        self.sums, self.ranks = lru_cache(16)(self._sums), lru_cache(64)(self._ranks)
        self.elastic_stability = lru_cache(1)(self._elastic_stability)

    def _read(self, relation: Relation, cells: Cells) -> pa.Table:
        return self._run(relation, [*self._earlier, *cells.numbered_lists()])

    def _elastic_stability(self, smoothing: float) -> Fraction:
        """Twice the smoothed sensitivity, because half of epsilon pays for a scale that depends on the data."""
        elastic = self._statements.units.elastic
        assert elastic is not None
        asked = self._run(elastic.statement(), self._earlier).to_pydict().values() if elastic.questions else ()
        frequencies = {elastic.questions[position]: most for position, most in zip(*asked, strict=True)}
        return 2 * Fraction(elastic.smoothed(frequencies, smoothing))

    @cached_property
    def by_key(self) -> list[dict[Row, int]]:
        """Each of the values that `key_weights` gives for a key."""
        found = self._statements.request.discovery
        assert found is not None
        statement = self._statements.keys(self.listed.slots(len(self._earlier)))
        rows = rows_of(self._read(statement, self.listed), statement.columns)
        width = len(found.columns)
        places = range(width, len(statement.columns))
        return [{row[:width]: each for row in rows if isinstance(each := row[i], int)} for i in places]

    def _sums(self, keys: tuple[Row, ...]) -> tuple[Cells, dict[Bounded, list[Exact]]]:
        statements, found = self._statements, dict[Bounded, list[Exact]]()
        cells = _with_keys(self.listed, statements.request, keys)
        if statements.sums:
            table = self._read(statements.totals(cells.slots(len(self._earlier))), cells)
            for each in (read_sums if statements.units.weighted else read_buckets)(statements.sums, cells.count, table):
                found.setdefault(each.sums.measurement, []).append(each)
        return cells, found

    def _ranks(self, ranks: Ranks, keys: tuple[Row, ...]) -> list[dict[int, int]]:
        cells = _with_keys(self.listed, self._statements.request, keys)
        statement = self._statements.ranks(ranks, cells.slots(len(self._earlier)))
        weights: list[dict[int, int]] = [{} for _ in range(cells.count)]
        for cell, position, weight in rows_of(self._read(statement, cells), statement.columns):
            if isinstance(cell, int) and isinstance(position, int) and isinstance(weight, int):
                weights[cell][position] = weight
        return weights


def _with_keys(listed: Cells, request: Request, keys: Sequence[Row]) -> Cells:
    """The cells with as many of the discovered keys as there is room for."""
    room = most_cells(request) // max(listed.count, 1)
    return listed.with_keys(request.discovery.columns, keys[:room]) if request.discovery else listed


def _table(request: Request, cells: Cells, columns: Columns, chosen: list[int] | None = None) -> pa.Table:
    """The released table, under the request's heading: all cells, or the chosen ones."""
    count = cells.count if chosen is None else len(chosen)
    keys = [each if chosen is None else each.take(pa.array(chosen, pa.int64())) for each in cells.key_arrays]
    others = request.heading[len(keys) :]
    measured = [pa.array(np.full(count, columns.get(each, 0), _DTYPES[each.type])) for each in others]
    return table_of([*keys, *measured], count)

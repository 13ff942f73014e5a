"""TRUSTED. Certify, charge, run, add noise: the one door between exact values and noisy ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache, partial

import numpy as np
import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Relation, Released, Values, walk
from hushql.algebra.tables import Row, rows_of, table_of, values
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER
from hushql.core.bounding.buckets import Contributions
from hushql.core.bounding.cells import Cells
from hushql.core.bounding.clip import read_buckets
from hushql.core.certificate import Certificate, certify, check_public, most_cells, smoothing_for
from hushql.core.ledger import Ledger
from hushql.core.mechanisms.discovery import Threshold
from hushql.core.mechanisms.noise import load_samplers
from hushql.core.mechanisms.quantile import ROW, Ranks
from hushql.core.mechanisms.selection import select
from hushql.core.mechanisms.steps import watched
from hushql.core.mechanisms.totals import Columns, Exact, measure
from hushql.core.request import Request, Selection, Total
from hushql.core.units.methods import Units
from hushql.core.units.weights import read_sums, weighted_sums
from hushql.engines import Engine

__all__ = ["Sampler", "load_samplers", "read_public", "rehearse", "release"]

_DTYPES = {FLOAT: np.float64, INTEGER: np.int64, BOOLEAN: np.bool_}


def read_public(engine: Engine, relation: Relation, order: tuple[SortKey, ...] = ()) -> pa.Table:
    """The rows of a relation that reads only public tables and the rows that it carries."""
    check_public(relation, (), engine.catalog)
    engine.check(relation)
    return engine.run(relation, (), order)


def rehearse(
    engine: Engine, requests: Sequence[Request], epsilon: Decimal, delta: Decimal
) -> tuple[Certificate, list[Relation]]:
    """Certify the requests and build their statements, reading no private row. All refusals happen here.

    Keys and bounds that are not known yet have stand-ins.
    """
    certificate = certify(requests, Fraction(epsilon), Fraction(delta), engine.catalog)
    statements = []
    for request, units in zip(requests, certificate.units, strict=True):
        if units is None:
            continue
        engine.check(request.rows)
        rows, owner, owned = units.rows, units.owner, _contributions(request, units)
        cells = Cells([(each.columns, values(each.columns, []).rows) for each in request.lists])
        if discovery := request.discovery:
            listed, _ = cells.assign(owned.rows)
            statements.append(Threshold(discovery.epsilon).weights(listed, owner, discovery.columns))
            cells = Cells([*cells.lists, (discovery.columns, values(discovery.columns, []).rows)])
        statements += [units.elastic.statement()] if units.elastic and units.elastic.questions else []
        statements += [_sums(units, owned, cells, _summed(request))] if request.summed else []
        statements += [Ranks(quantile, 1, 1).weights(*cells.assign(rows), owner) for quantile in request.quantiles]
    for statement in statements:
        engine.check(statement)
        engine.render(statement)
    return certificate, statements


def _summed(request: Request) -> list[Total]:
    return [*request.summed, *(replace(total, norm="euclid") for total in request.totals if total.delta)]


def _contributions(request: Request, units: Units) -> Contributions:
    return Contributions(units.rows, units.owner, request.keys, _summed(request))


def _sums(units: Units, owned: Contributions, cells: Cells, totals: Sequence[Total]) -> Relation:
    return weighted_sums(units.weighted, cells, totals) if units.weighted else owned.bucket_sums(cells)


def release(
    engine: Engine, ledger: Ledger, sql: str, requests: Sequence[Request], epsilon: Decimal, delta: Decimal
) -> tuple[int | None, list[pa.Table]]:
    """The ledger's id for the charge, and a noisy table for each request. The charge is on disk first."""
    if not requests:
        return None, []
    certificate, _ = rehearse(engine, requests, epsilon, delta)
    engine.check_ready()
    charge = ledger.charge(sql, epsilon, delta)
    return charge, Sampler(engine.run, certificate, engine.keeping).draw()


class Sampler:
    """Charges nothing, so only `release` and the owner's own tools may use it."""

    def __init__(
        self,
        run: Callable[[Relation, Sequence[pa.Table]], pa.Table],
        certificate: Certificate,
        keeping: Callable[[Relation], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._run, self._certificate, self._keeping = run, certificate, keeping
        self._releases: dict[Request, _Release] = {}

    def smoothing(self, request: Request) -> float:
        return smoothing_for(request)

    def draw(self) -> list[pa.Table]:
        """A table for each request, with fresh noise. Exact sums that no noise has affected are read only once."""
        released: list[pa.Table] = []
        for request, units in zip(self._certificate.requests, self._certificate.units, strict=True):
            run = partial(self._run_after, tuple(released))
            if units is None:
                released.append(_zeros(request, run))
                continue
            listed, last = _listed(request, run), self._releases.get(request)
            if not last or last.listed != listed or any(isinstance(node, Released) for node in walk(request.rows)):
                self._releases[request] = _Release(request, units, listed, run, *self._stability(request, units, run))
            current = self._releases[request]
            # Discovering the keys and summing under them start from the same rows.
            with self._keeping(current.owned.rows) if request.discovery else nullcontext():
                released.append(current.table())
        return released

    def _run_after(self, released: Sequence[pa.Table], relation: Relation) -> pa.Table:
        return self._run(relation, released)

    def _stability(self, request: Request, units: Units, run: "_Run") -> tuple[Fraction, float]:
        if (elastic := units.elastic) is None:
            return units.most, 0.0
        found = dict(zip(*run(elastic.statement()).to_pydict().values(), strict=True)) if elastic.questions else {}
        frequencies = {question: found[position] for position, question in enumerate(elastic.questions)}
        smoothing = self.smoothing(request)
        return 2 * Fraction(elastic.smoothed(frequencies, smoothing)), smoothing


_Run = Callable[[Relation], pa.Table]


def _listed(request: Request, run: _Run) -> Cells:
    cells = Cells(
        [
            (each.columns, each.source.rows if isinstance(each.source, Values) else run(each.source))
            for each in request.lists
        ]
    )
    assert cells.count <= most_cells(request)
    return cells


def _with_keys(listed: Cells, request: Request, keys: Sequence[Row]) -> Cells:
    if request.discovery is None:
        return listed
    columns, room = request.discovery.columns, most_cells(request) // max(listed.count, 1)
    return Cells([*listed.lists, (columns, values(columns, keys[:room]).rows)])


def _zeros(request: Request, run: _Run) -> pa.Table:
    cells = _with_keys(_listed(request, run), request, [])
    return _table(request, cells, {}, [] if request.selection else None)


def _table(request: Request, cells: Cells, columns: Columns, chosen: list[int] | None = None) -> pa.Table:
    """Under the request's heading: all cells, or the chosen ones."""
    count = cells.count if chosen is None else len(chosen)
    keys = [each if chosen is None else each.take(pa.array(chosen, pa.int64())) for each in cells.key_arrays]
    measures = (
        pa.array(np.full(count, columns.get(each, 0), _DTYPES[each.type])) for each in request.heading[len(keys) :]
    )
    return table_of([*keys, *measures], count)


class _Release:
    """One unit is worth `stability` owners, so each step may spend that share of its epsilon on one."""

    def __init__(
        self, request: Request, units: Units, listed: Cells, run: _Run, stability: Fraction, smoothing: float
    ) -> None:
        self.listed, self.stability, self.smoothing = listed, stability, smoothing
        self._request, self._units, self._run = request.scaled(1 / stability), units, run
        self.owned = _contributions(self._request, units)
        self._exact, self._ranks = lru_cache(16)(self._read_sums), lru_cache(64)(self._read_ranks)

    @watched
    def table(self) -> pa.Table:
        """A row for each cell, under the request's heading."""
        request, keys = self._request, self._discover()
        cells, sums = self._exact(keys)
        if request.selection:
            return self._select(request.selection, cells, sums[0])
        columns, bounds, euclids = Columns(), {}, iter(sums[len(request.totals) :])
        for total, exact in zip(request.totals, sums, strict=False):
            width = cells.lists[-1][1].num_rows if cells.lists else 1
            measured = measure(exact, next(euclids) if total.delta else None, width)
            columns, bounds[total] = columns | measured.columns, measured.bound
            if self._units.elastic:
                columns[total.noise_column] = 0
        for quantile in request.quantiles:
            ranks = Ranks(quantile, bounds[quantile.rows], cells.count)
            weights = self._ranks(ranks, keys)
            for pick in quantile.picks:
                columns[pick.column] = [ranks.choose(pick, weights[cell]) for cell in range(cells.count)]
            columns[quantile.margin_column] = ranks.margin(quantile.picks[0]) / ROW
        return _table(request, cells, columns)

    def _select(self, selection: Selection, cells: Cells, exact: Exact) -> pa.Table:
        chosen, columns = select(selection, exact, cells.groups(selection.within))
        return _table(self._request, cells, columns, chosen)

    def _fetch(self, relation: Relation) -> list[Row]:
        return rows_of(self._run(relation), relation.columns)

    @cached_property
    def _key_weights(self) -> dict[Row, int]:
        discovery, units = self._request.discovery, self._units
        assert discovery is not None
        rows, _ = self.listed.assign(self.owned.rows)
        found = self._fetch(Threshold(discovery.epsilon).weights(rows, units.owner, discovery.columns))
        return {row[:-1]: row[-1] for row in found if isinstance(row[-1], int)}

    def _discover(self) -> tuple[Row, ...]:
        if (discovery := self._request.discovery) is None:
            return ()
        threshold = Threshold(discovery.epsilon, discovery.delta)
        return tuple(threshold.select(self._key_weights, [each.type for each in discovery.columns]))

    def _read_sums(self, keys: tuple[Row, ...]) -> tuple[Cells, Sequence[Exact]]:
        cells, totals = _with_keys(self.listed, self._request, keys), _summed(self._request)
        if not totals:
            return cells, []
        read = read_sums if self._units.weighted else read_buckets
        return cells, read(totals, cells.count, self._run(_sums(self._units, self.owned, cells, totals)))

    def _read_ranks(self, ranks: Ranks, keys: tuple[Row, ...]) -> dict[object, dict[int, int]]:
        rows, cell = _with_keys(self.listed, self._request, keys).assign(self._units.rows)
        weights: dict[object, dict[int, int]] = defaultdict(dict)
        for number, position, weight in self._fetch(ranks.weights(rows, cell, self._units.owner)):
            if isinstance(position, int) and isinstance(weight, int):
                weights[number][position] = weight
        return weights

"""TRUSTED. Certify, charge, run, add noise: the one door between exact values and noisy ones."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Relation, Values
from hushql.algebra.tables import Row, rows_of, table_of, values
from hushql.engines.duckdb import DuckDB
from hushql.ledger import Ledger
from hushql.privacy import noise
from hushql.privacy.bound import Choice, choose_bound, choose_distinct_bound
from hushql.privacy.cells import Cells
from hushql.privacy.certificate import Certificate, certify, check_public, most_cells
from hushql.privacy.clip import Buckets, bucket_sums, fixed_bound, read_buckets, resolution
from hushql.privacy.discovery import Threshold
from hushql.privacy.ownership import with_owner
from hushql.privacy.quantile import ROW, Ranks
from hushql.privacy.request import Quantile, Request, Search, Total


def read_public(
    engine: DuckDB,
    relation: Relation,
    requests: Sequence[Request] = (),
    released: Sequence[pa.Table] = (),
    order: tuple[SortKey, ...] = (),
) -> pa.Table:
    """The rows of a relation that reads only public tables and what those requests released."""
    check_public(relation, requests, engine.catalog)
    engine.check(relation)
    return engine.run(relation, released, order)


def rehearse(
    engine: DuckDB, requests: Sequence[Request], epsilon: Decimal, delta: Decimal
) -> tuple[Certificate, list[Relation]]:
    """Certify the requests and build their statements, reading no private row. All refusals happen here.

    Keys and bounds that are not known yet have stand-ins.
    """
    certificate = certify(requests, Fraction(epsilon), engine.catalog)
    statements = []
    for request in requests:
        engine.check(request.rows)
        rows, owner = with_owner(request.rows, engine.catalog)
        cells = Cells([(each.columns, values(each.columns, []).rows) for each in request.lists])
        if discovery := request.discovery:
            statements.append(Threshold(discovery.epsilon).weights(cells.assign(rows)[0], owner, discovery.columns))
            cells = Cells([*cells.lists, (discovery.columns, values(discovery.columns, []).rows)])
        statements += [bucket_sums(rows, owner, cells, request.totals)] if request.totals else []
        statements += [Ranks(quantile, 1, 1).weights(*cells.assign(rows), owner) for quantile in request.quantiles]
    for statement in statements:
        engine.check(statement)
        engine.render(statement)
    return certificate, statements


def release(
    engine: DuckDB, ledger: Ledger, sql: str, requests: Sequence[Request], epsilon: Decimal, delta: Decimal
) -> tuple[int | None, list[pa.Table]]:
    """The ledger's id for the charge, and a noisy table for each request. The charge is on disk first."""
    if not requests:
        return None, []
    certificate, _ = rehearse(engine, requests, epsilon, delta)
    engine.check_ready()
    charge = ledger.charge(sql, epsilon, delta)
    return charge, Sampler(engine, certificate).draw()


class Sampler:
    """Charges nothing, so only `release` and the owner's own tools may use it."""

    def __init__(self, engine: DuckDB, certificate: Certificate) -> None:
        self._engine, self._certificate = engine, certificate

    def draw(self) -> list[pa.Table]:
        """A table for each request, with fresh noise."""
        released: list[pa.Table] = []
        for request in self._certificate.requests:
            released.append(_Release(self._engine, request, tuple(released)).table())
        return released


class _Release:
    def __init__(self, engine: DuckDB, request: Request, earlier: Sequence[pa.Table]) -> None:
        self._engine, self._request, self._earlier = engine, request, earlier
        self._rows, self._owner = with_owner(request.rows, engine.catalog)
        self._bounds: dict[Total, int] = {}

    def table(self) -> pa.Table:
        """A row for each cell, under the request's heading."""
        request, cells = self._request, self._cells()
        columns = cells.keys()
        if request.totals:
            sums = self._engine.run(bucket_sums(self._rows, self._owner, cells, request.totals), self._earlier)
            for buckets in read_buckets(request.totals, cells.count, sums):
                columns += self._total(buckets)
        for quantile in request.quantiles:
            columns += self._quantile(quantile, cells)
        return table_of(columns, cells.count)

    def _fetch(self, relation: Relation) -> list[Row]:
        return rows_of(self._engine.run(relation, self._earlier), relation.columns)

    def _cells(self) -> Cells:
        request, discovery = self._request, self._request.discovery
        lists = [
            (
                each.columns,
                each.source.rows if isinstance(each.source, Values) else self._engine.run(each.source, self._earlier),
            )
            for each in request.lists
        ]
        listed = Cells(lists)
        assert listed.count <= most_cells(request)
        if discovery is None:
            return listed
        threshold = Threshold(discovery.epsilon)
        found = self._fetch(threshold.weights(listed.assign(self._rows)[0], self._owner, discovery.columns))
        weights = {row[:-1]: row[-1] for row in found if isinstance(row[-1], int)}
        keys = threshold.select(weights, [column.type for column in discovery.columns])
        room = most_cells(request) // max(listed.count, 1)
        return Cells([*lists, (discovery.columns, values(discovery.columns, keys[:room]).rows)])

    def _total(self, buckets: Buckets) -> list[pa.Array]:
        total, cells = buckets.total, buckets.cells
        if isinstance(total.bound, Search) and total.distinct:
            choice = choose_distinct_bound(buckets.within, total.bound, total.epsilon, cells)
        elif isinstance(total.bound, Search):
            choice = choose_bound(buckets.owners(), total.bound, resolution(total), total.epsilon, cells)
        else:
            choice = Choice(fixed_bound(total) or 1, total.epsilon)
        self._bounds[total] = choice.bound
        sums, steps, sensitivity = buckets.clipped(choice.bound)
        bound = float(choice.bound * resolution(total))
        noisy = np.array(noise.laplace(sums, sensitivity, choice.epsilon), dtype=np.float64) * (bound / steps)
        facts = (noise.scale_for(sensitivity, choice.epsilon) * (bound / steps), bound, choice.blind)
        return [
            *map(pa.array, noisy.reshape(len(total.parts), cells)),
            *(pa.array(np.full(cells, f)) for f in facts),
        ]

    def _quantile(self, quantile: Quantile, cells: Cells) -> list[pa.Array]:
        ranks = Ranks(quantile, self._bounds[quantile.rows], cells.count)
        weights: dict[object, dict[int, int]] = defaultdict(dict)
        for cell, position, weight in self._fetch(ranks.weights(*cells.assign(self._rows), self._owner)):
            if isinstance(position, int) and isinstance(weight, int):
                weights[cell][position] = weight
        picks = [[ranks.choose(pick, weights[cell]) for cell in range(cells.count)] for pick in quantile.picks]
        margin = np.full(cells.count, ranks.margin(quantile.picks[0]) / ROW)
        return [*(pa.array(each, pa.int64()) for each in picks), pa.array(margin)]

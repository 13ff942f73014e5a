"""Runs the rest of the query on the released tables, and gives each noisy cell its interval."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress, islice

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Relation, Released, keep, walk
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import Row
from hushql.algebra.types import FLOAT, Kind, Value
from hushql.analysis.subtotals import rolled_up_outputs, subtotal_marks
from hushql.answer.columns import aggregated_outputs, noise_sources
from hushql.answer.draws import TAIL, ReleasedTable, draw_count
from hushql.answer.notes import describe, has_faint_inner_groups
from hushql.answer.published import with_published
from hushql.answer.reconcile import reconcile
from hushql.answer.result import DURATION_TYPE, Result
from hushql.answer.runs import Read, read_runs
from hushql.answer.spread import CLEAR, ESTIMATED, Spread, Spreader
from hushql.answer.summed import SummedTable
from hushql.core.bounding.rounds import Releases
from hushql.planner.breakdowns import AddedUp
from hushql.planner.plan import Output, Plan
from hushql.planner.windows import compared_releases

Interval = list[Value] | None

_BATCH_CELLS = 100_000
_BATCH_DRAWS = 1_000_000
_BATCH_RUNS = 2_000
"""One statement finishes no more cells, draws or runs than these, unless a single run has more."""


@dataclass(frozen=True)
class _Doubt:
    intervals: dict[Column, Interval]
    mark: Value


def tables_of(plan: Plan, released: Releases) -> list[ReleasedTable]:
    tables: list[ReleasedTable] = []
    for request, rows in zip(plan.requests, released, strict=True):
        if isinstance(request, AddedUp):
            tables.append(SummedTable(request, rows, released.findings, tables[request.source.index]))
        else:
            tables.append(ReleasedTable(request, rows, released.findings, len(tables)))
    if plan.raw:
        return tables
    # A table that a later step has read must stay as that step saw it.
    reads = (node for request in plan.requests for node in walk(request.rows))
    used = plan.inner | {node.index for node in reads if isinstance(node, Released)}
    # Groups that were pulled to one average would tie in every rank, and show no growth.
    used |= compared_releases(plan.outputs)
    used |= {each.source.index for each in map(plan.requests.__getitem__, used) if isinstance(each, AddedUp)}
    for index, table in enumerate(tables):
        if index not in used and not isinstance(table.request, AddedUp):
            table.denoise()
    reconcile(tables)
    return tables


def finish(plan: Plan, released: Releases, read: Read, charge: int | None) -> list[Result]:
    """The answer to each of the plan's queries."""
    runs = [tables_of(plan, released)]
    results = (_finish_batch(plan, output, runs, read, charge, intervals=True)[0] for output in plan.outputs)
    return [each.with_timedeltas() for each in results]


def finish_runs(plan: Plan, runs: Iterable[Releases], read: Read, intervals: bool = True) -> Iterator[Result]:
    """What `finish` gives for each run of a plan with one query, many runs to a statement. Durations stay in seconds.

    Without `intervals` it is much quicker and gives the rows alone: no intervals, marks or notes.
    """
    [output] = plan.outputs
    # The first run goes alone, to learn how large an answer is.
    remaining, size = iter(runs), 1
    while batch := [tables_of(plan, released) for released in islice(remaining, size)]:
        results = _finish_batch(plan, output, batch, read, None, intervals)
        cells = max(sum(table.cells for table in tables) for tables in batch)
        rows = max(1, cells, *(len(result.rows) for result in results))
        draws = rows * (draw_count(cells) if intervals else 1)
        size = max(1, min(_BATCH_RUNS, _BATCH_CELLS // rows, _BATCH_DRAWS // draws))
        yield from results


def _finish_batch(
    plan: Plan, output: Output, runs: list[list[ReleasedTable]], read: Read, charge: int | None, intervals: bool
) -> list[Result]:
    query = output.query
    names, outputs = [name for name, _ in query.outputs], [column for _, column in query.outputs]
    relation = keep(query.relation, query.wanted)
    runs = [_seen_by(output, tables) for tables in runs]
    spreader = Spreader(runs, output.requests)
    spread = spreader.spread(relation)
    drawn = spread.drawn if spread else {}
    ties = sorted(outputs, key=lambda column: column in drawn)
    answers = read_runs(relation, (*query.order, *map(SortKey, ties)), len(runs), spreader.supply, read)
    doubts: list[dict[Row, _Doubt]] = [{} for _ in runs]
    if spread and intervals:
        ranged = [column for column in outputs if column in drawn and (column.type.numeric or column.type.temporal)]
        summaries = read_runs(_summary(spread, relation, ranged), (), len(runs), spreader.supply, read)
        doubts = [_doubts(rows, len(relation.columns), ranged) for rows in summaries]
    places, sure = [relation.columns.index(column) for column in outputs], _Doubt({}, CLEAR)
    # A noisy decimal is given as a float.
    types = [str(FLOAT if each in drawn and each.type.kind is Kind.DECIMAL else each.type) for each in outputs]
    asked = (column.type for _, column in output.asked.outputs)
    types = [DURATION_TYPE if kind.is_duration else name for kind, name in zip(asked, types, strict=True)]
    aggregated, sources = aggregated_outputs(output.asked), noise_sources(query)
    charge, cost = (charge, (float(plan.epsilon), float(plan.delta))) if output.requests else (None, (0.0, 0.0))
    results = []
    for tables, rows, known in zip(runs, answers, doubts, strict=True):
        shown = [[row[place] for place in places] for row in rows]
        ends: list[list[Interval]] = [[None] * len(outputs) for _ in rows]
        found = [known.get(row, sure) for row in rows]
        for i in (i for i, column in enumerate(outputs) if column in drawn):
            for values, spans, doubt in zip(shown, ends, found, strict=True):
                values[i] = _plain(values[i])
                spans[i] = _around(doubt.intervals.get(outputs[i]), values[i])
        all_noisy = intervals and has_faint_inner_groups(output, tables)
        noisy = [doubt.mark not in (None, CLEAR) or all_noisy for doubt in found]
        estimated = [doubt.mark == ESTIMATED for doubt in found]
        # A value that could not be measured is NULL, and must not become a number through COALESCE or the like.
        unmeasured = {(index, place) for index in output.requests for place in tables[index].unmeasured_places()}
        for i in (i for i, own in enumerate(sources) if own & unmeasured):
            for values, spans in compress(zip(shown, ends, strict=True), noisy):
                values[i] = spans[i] = None
        notes = with_published(describe(plan, output, tables, shown, ends, noisy), output.asked) if intervals else []
        result = Result(charge, names, shown, ends, noisy, *cost, output.mechanism, notes, estimated, aggregated, types)
        rolled_up = rolled_up_outputs(output.asked, relation.columns, rows)
        subtotal = subtotal_marks(relation.columns, rows)
        results.append(replace(result, has_noise=list(map(bool, sources)), rolled_up=rolled_up, subtotal=subtotal))
    return results


def _seen_by(output: Output, tables: list[ReleasedTable]) -> list[ReleasedTable]:
    seen = tables.copy()
    for index in output.requests:
        seen[index] = tables[index].seen_through({place for table, place in output.reads if table == index})
    return seen


def _summary(spread: Spread, real: Relation, ranged: list[Column]) -> Relation:
    """Each row of the answer, with its number of draws and its mark, then the draws and ends of each ranged cell."""
    calls = [Aggregation("count"), Aggregation("max", spread.mark)]
    for drawn_column in map(spread.drawn.__getitem__, ranged):
        calls += [
            Aggregation("count", drawn_column),
            *(Aggregation("quantile_disc", drawn_column, setting=q) for q in (TAIL, 1 - TAIL)),
        ]
    summary = Aggregate(spread.relation, real.columns, {Column(each.type): each for each in calls})
    return pruned(summary, summary.columns)


def _doubts(summary: list[Row], width: int, ranged: list[Column]) -> dict[Row, _Doubt]:
    """The intervals and the mark of each row. A cell that is NULL in too many draws gets no interval."""
    found = {}
    for row in summary:
        draws, mark, *rest = row[width:]
        intervals: dict[Column, Interval] = {
            column: [_plain(low), _plain(high)]
            for column, count, low, high in zip(ranged, rest[::3], rest[1::3], rest[2::3], strict=True)
            if isinstance(count, int) and isinstance(draws, int) and count >= draws * (1 - TAIL)
        }
        found[row[:width]] = _Doubt(intervals, mark)
    return found


def _plain(value: Value) -> Value:
    """The value, with a Decimal turned into a float, since a noisy number is not exact."""
    return float(value) if isinstance(value, Decimal) else value


def _around(interval: Interval, value: Value) -> Interval:
    if interval is None or value is None:
        return None
    low, _, high = sorted([*interval, value])  # type: ignore[type-var]
    return [low, high]

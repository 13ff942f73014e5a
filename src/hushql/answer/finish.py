"""Runs the rest of the query on the released tables, and gives each noisy cell its interval."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from decimal import Decimal
from itertools import islice

import numpy as np

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Relation, Released, keep, walk
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import Row
from hushql.algebra.types import FLOAT, Kind, Value
from hushql.analysis.subtotals import flags_among, rolled_up_outputs, subtotal_marks
from hushql.answer.arithmetic import NeedsEngine
from hushql.answer.bulk import in_bulk
from hushql.answer.columns import aggregated_outputs, noise_sources
from hushql.answer.direct import finish_directly
from hushql.answer.draws import TAIL, ReleasedTable, draw_count
from hushql.answer.notes import describe, has_faint_inner_groups
from hushql.answer.published import with_published
from hushql.answer.reconcile import reconcile
from hushql.answer.result import Result
from hushql.answer.runs import Read, read_runs
from hushql.answer.spread import CLEAR, ESTIMATED, Finished, Interval, Spread, Spreader
from hushql.answer.summed import SummedTable
from hushql.core.bounding.rounds import Releases
from hushql.planner.breakdowns import AddedUp
from hushql.planner.plan import Output, Plan
from hushql.planner.windows import compared_releases

_BATCH_CELLS = 100_000
_BATCH_DRAWS = 1_000_000
_BATCH_RUNS = 2_000
"""One statement finishes no more cells, draws or runs than these, unless a single run has more."""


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
    may_be_large = not released or any(table.num_rows > _BATCH_CELLS for table in released)
    with in_bulk() if may_be_large else nullcontext():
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
    query, outputs = output.query, [column for _, column in output.query.outputs]
    runs = [_seen_by(output, tables) for tables in runs]
    answers = _answers(output, runs, read, intervals)
    # A noisy decimal is given as a float.
    types = [
        str(FLOAT if each in answers[0].noisy and each.type.kind is Kind.DECIMAL else each.type) for each in outputs
    ]
    asked = (column.type for _, column in output.asked.outputs)
    types = [kind.name if kind.is_duration else name for kind, name in zip(asked, types, strict=True)]
    names, aggregated, sources = (
        [name for name, _ in query.outputs],
        aggregated_outputs(output.asked),
        noise_sources(query),
    )
    charge, cost = (charge, (float(plan.epsilon), float(plan.delta))) if output.requests else (None, (0.0, 0.0))
    results = []
    for tables, answer in zip(runs, answers, strict=True):
        is_noisy = (answer.marks != CLEAR) | (intervals and has_faint_inner_groups(output, tables))
        noisy, estimated, nothing = is_noisy.tolist(), (answer.marks == ESTIMATED).tolist(), [None] * len(is_noisy)
        shown = list(map(list, zip(*(answer.values[each] for each in outputs), strict=True)))
        ends = list(map(list, zip(*(answer.intervals.get(each, nothing) for each in outputs), strict=True)))
        # A value that could not be measured is NULL, and must not become a number through COALESCE or the like.
        unmeasured = {(index, place) for index in output.requests for place in tables[index].unmeasured_places()}
        for i in (i for i, own in enumerate(sources) if own & unmeasured):
            for row in np.flatnonzero(is_noisy).tolist():
                shown[row][i] = ends[row][i] = None
        notes = with_published(describe(plan, output, tables, shown, ends, noisy), output.asked) if intervals else []
        flags = flags_among(answer.values)
        levels = list(zip(*(answer.values[each] for each in flags), strict=True))
        rolled_up, subtotal = rolled_up_outputs(output.asked, flags, levels), subtotal_marks(flags, levels)
        result = Result(charge, names, shown, ends, noisy, *cost, output.mechanism, notes, estimated, aggregated, types)
        results.append(replace(result, has_noise=list(map(bool, sources)), rolled_up=rolled_up, subtotal=subtotal))
    return results


def _answers(output: Output, runs: list[list[ReleasedTable]], read: Read, intervals: bool) -> list[Finished]:
    query, outputs = output.query, [column for _, column in output.query.outputs]
    relation = keep(query.relation, query.wanted)
    count = draw_count(max((tables[index].drawn_cells for tables in runs for index in output.requests), default=0))
    if len(runs) == 1 and intervals:
        with suppress(NeedsEngine):
            return [finish_directly(relation, query.order, outputs, runs[0], count)]
    spreader = Spreader(runs, count)
    spread = spreader.spread(relation)
    drawn = spread.drawn if spread else {}
    ties = sorted(outputs, key=lambda column: column in drawn)
    answers = read_runs(relation, (*query.order, *map(SortKey, ties)), len(runs), spreader.supply, read)
    ranged, summaries = list[Column](), [list[Row]() for _ in runs]
    if spread and intervals:
        ranged = [column for column in outputs if column in drawn and (column.type.numeric or column.type.temporal)]
        summaries = read_runs(_summary(spread, relation, ranged), (), len(runs), spreader.supply, read)
    return [_by_column(relation.columns, *each, set(drawn), ranged) for each in zip(answers, summaries, strict=True)]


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


def _by_column(
    heading: Sequence[Column], rows: list[Row], summary: list[Row], noisy: set[Column], ranged: list[Column]
) -> Finished:
    """The rows, with what the summary says of each. A cell that is NULL in too many draws gets no interval."""
    width, values = len(heading), dict[Column, list[Value]]()
    for place, column in enumerate(heading):
        values[column] = [_plain(row[place]) if column in noisy else row[place] for row in rows]
    known = {row[:width]: row[width:] for row in summary}
    found = [known.get(row, (None,) * (2 + 3 * len(ranged))) for row in rows]
    intervals = {
        column: [
            _interval(value, each[0], *each[2 + 3 * i :][:3]) for value, each in zip(values[column], found, strict=True)
        ]
        for i, column in enumerate(ranged)
    }
    return Finished(values, noisy, intervals, np.array([each[1] or CLEAR for each in found], dtype=np.int64))


def _plain(value: Value) -> Value:
    """The value, with a Decimal turned into a float, since a noisy number is not exact."""
    return float(value) if isinstance(value, Decimal) else value


def _interval(value: Value, draws: Value, known: Value, *ends: Value) -> Interval:
    if value is None or not (isinstance(draws, int) and isinstance(known, int) and known >= draws * (1 - TAIL)):
        return None
    low, _, high = sorted([*map(_plain, ends), value])  # type: ignore[type-var]
    return [low, high]

"""Says in plain words what was clipped, what was left out, and how far to trust the rest."""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from hushql.algebra.relations import Released, walk
from hushql.algebra.types import Value
from hushql.answer.clipping import clipping_note, is_overclipped
from hushql.answer.draws import LARGEST_SHARE, REACH, ReleasedTable
from hushql.core.request import CellsAbove, Method, Search, TopCells
from hushql.planner.plan import InternalTotal, Plan

MOSTLY_NOISE = "This answer is mostly noise"


def drowned_inner(plan: Plan, tables: Sequence[ReleasedTable]) -> bool:
    return any(tables[index].cells and tables[index].faint().mean() > 0.5 for index in plan.inner)


def describe(
    plan: Plan,
    tables: Sequence[ReleasedTable],
    rows: list[list[Value]],
    intervals: list[list[list[Value] | None]],
    noisy: list[bool],
) -> list[str]:
    if not tables:
        return ["This reads only public tables, so it is exact and free."]
    # The warning that a different question was answered goes first.
    notes = [note for note in plan.notes if plan.differs and plan.differs in note]
    if plan.mechanism == "zero":
        return notes
    if drowned_inner(plan, tables):
        notes.append(f"{MOSTLY_NOISE}: most groups of an inner aggregate were too small to measure.")
    elif any(map(_is_chosen_by_chance, tables, tables[1:])):
        notes.append(f"{MOSTLY_NOISE}: the chosen groups are no larger than the noise in choosing them.")
    elif 2 * sum(noisy) > len(noisy) or _typical_doubt(rows, intervals) > 0.5:
        notes.append(f"{MOSTLY_NOISE}. Use fewer or larger groups, fewer aggregates, or more epsilon.")
    for table in tables:
        notes += [*_warnings(table), *_selection_warnings(table, tables)]
    totals = [(table, total) for table in tables if table.cells for total in table.request.totals]
    if blind := [total.purpose for table, total in totals if table.has_too_few_people(total)]:
        notes.append(f"There were too few people to choose a bound for {_listed(blind)}: it may be far too near zero.")
    if saturated := [total.purpose for table, total in totals if table.is_saturated(total)]:
        notes.append(
            f"Some people add about {LARGEST_SHARE:.2g} or more to {_listed(saturated)}, which is the limit, so it "
            "may be far too near zero and has no interval. Divide the values by a constant first."
        )
    notes += [
        clipping_note(*each) for each in totals if not each[0].has_too_few_people(each[1]) and is_overclipped(*each)
    ]
    if plan.inner:
        notes.append(
            "An inner aggregate was measured with noise. Intervals do not cover its effect on which rows count."
        )
    for clipped in (True, False):
        bounds = [
            f"{_figure(table.first(total.bound_column))} to {total.purpose}"
            for table, total in totals
            if not isinstance(total, InternalTotal) and clipped == (table.request.method is Method.CLIP)
            # That a row counts once goes without saying.
            if clipped or any(part.function == "sum" for part in total.parts.values())
        ]
        if bounds:
            who = "person" if clipped else "row"
            notes.append(f"One {who} adds at most {_listed(bounds)}. More is clipped; intervals cover only the noise.")
    return list(dict.fromkeys([*notes, *plan.notes]))


def _is_chosen_by_chance(choice: ReleasedTable, values: ReleasedTable) -> bool:
    if choice.request.selection is None or not values.cells:
        return False
    score = choice.request.selection
    same = (total for total in values.request.totals if [*total.parts.values()] == [*score.parts.values()])
    return any(
        np.median(values[part]) < REACH * choice.first(score.noise_column) for total in same for part in total.parts
    )


def _listed(phrases: list[str]) -> str:
    *most, last = dict.fromkeys(phrases)
    return f"{', '.join(most)} and {last}" if most else last


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 or number % 1 == 0 else f"{number:.3g}"


def _typical_doubt(rows: list[list[Value]], intervals: list[list[list[Value] | None]]) -> float:
    """The median of an interval's half-width over its value."""
    ratios = [
        (ends[1] - ends[0]) / 2 / abs(value)
        for row, spans in zip(rows, intervals, strict=True)
        for value, ends in zip(row, spans, strict=True)
        if ends
        and value
        and isinstance(value, int | float)
        and isinstance(ends[0], int | float)
        and isinstance(ends[1], int | float)
    ]
    return median(ratios) if ratios else 0.0


def _warnings(table: ReleasedTable) -> Iterator[str]:
    request = table.request
    count = int(table.estimated.sum())
    if count and any(map(table.is_sparse, request.totals)):
        yield (
            f"The table is too sparse to measure cell by cell. {count:,} of its {table.cells:,} cells are marked as "
            "estimates, made from the totals of each key as if the two were independent. They have no intervals."
        )
    elif count:
        yield (
            f"Noise swamps {count:,} of the {table.cells:,} groups. They are marked, and show estimates pulled "
            "towards their average, or towards zero if that is noise too. Ask for raw values to see them as measured."
        )
    for total in filter(table.is_gaussian, request.totals):
        yield f"The noise on {total.purpose} is Gaussian, which was less here. Its bound is on a Euclidean length."
    if request.discovery:
        names = ", ".join(column.label for column in request.discovery.columns)
        if table.cells:
            yield f"Only values of {names} that enough people share are shown. The policy's `values` can list them all."
        else:
            yield (
                f"No value of {names} is shared by enough people to be shown at this epsilon. List the values in the "
                "policy; or, if each belongs to one person, group by the person's key too and aggregate the result."
            )
    for quantile in request.quantiles:
        name, lacking = quantile.purpose, table.lacks_rows(quantile)
        room = table.rows_behind(quantile) * float(min(quantile.fraction, 1 - quantile.fraction))
        if quantile.fraction in (0, 1):
            yield (
                f"{name} is an extreme quantile, with no interval: the true extreme is one person's value. "
                f"About {_figure(round(table.first(quantile.margin_column)))} people lie beyond the one shown."
            )
        elif (~lacking & (room < table[quantile.margin_column])).any():
            yield f"Too few rows lie beyond {name} in some groups. There it is pulled towards the median."
        if lacking.any():
            yield f"Some groups have too few rows for {name}, which is NULL or a guess there."


def _selection_warnings(table: ReleasedTable, tables: Sequence[ReleasedTable]) -> Iterator[str]:
    if (selection := table.request.selection) is None:
        return
    score = selection
    if table.cells:
        doubt = _figure(REACH * table.first(score.noise_column))
        yield f"Noise was used in {score.purpose}: one within about {doubt} of the cut-off could have gone either way."
    if table.has_too_few_people(score):
        yield f"There were too few people to choose a bound for {score.purpose}, so the choice may be far off."
    elif isinstance(score.bound, Search) and table.cells:
        yield f"In {score.purpose}, one person counted for at most {_figure(table.first(score.bound_column))}."
    if isinstance(selection, CellsAbove) and table.cells < selection.count:
        yield (
            "Other groups may be above the threshold too: noise can hide them, and so can clipping, above all when "
            "they have few people. Without LIMIT every group is measured."
        )
    if isinstance(selection, TopCells) and selection.within:
        groups = next(node for node in walk(table.request.lists[0].source) if isinstance(node, Released))
        if missing := tables[groups.index].cells - table.cells:
            yield f"In {score.purpose}, {missing:,} groups had no common value or were past the limit, and show NULL."

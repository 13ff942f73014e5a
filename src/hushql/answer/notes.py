"""Says in plain words what was clipped, what was left out, and how far to trust the rest."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Released, Values, walk
from hushql.algebra.types import Value
from hushql.answer.clipping import clipping_note, is_overclipped
from hushql.answer.denoise import Floats
from hushql.answer.discovered import discovery_notes
from hushql.answer.draws import LARGEST_SHARE, REACH, ReleasedTable
from hushql.core.request import CellsAbove, Method, NoisySums, Quantile, Search, TopCells
from hushql.display.digits import two_figures
from hushql.display.notes import Note, NoteKind
from hushql.display.text import listed
from hushql.estimation.guide import people_needed
from hushql.planner.breakdowns import AddedUp
from hushql.planner.keys.shared import SharedDiscovery
from hushql.planner.plan import InternalTotal, Output, PilotTotal, Plan
from hushql.planner.windows import LOSES_NONE, compared_releases

_USEFUL_DOUBT = 0.2
"""The advice on epsilon aims at intervals that reach this share of the value each way."""
_FORESEEABLE = 10_000
"""An interval that is this many times too wide comes from a value or a divisor near 0, and says nothing of epsilon."""
_SAMPLE = 10_007
"""About this many rows of a large answer tell how wide its intervals typically are."""
_SAFE_CUT = 0.4
"""A margin allows for values that are all equal. Spread values need only about this share of it beyond a cut."""
_TAIL = (
    "No bound on what one person adds was known, so the heaviest people's part is estimated. Intervals hold the true "
    "answer unless a few people lie far beyond the trend of the rest, which no private method can see."
)


def has_faint_inner_groups(output: Output, tables: Sequence[ReleasedTable]) -> bool:
    return any(tables[index].cells and tables[index].faint().mean() > 0.5 for index in output.inner)


def describe(
    plan: Plan,
    output: Output,
    tables: Sequence[ReleasedTable],
    rows: list[list[Value]],
    intervals: list[list[list[Value] | None]],
    noisy: list[bool],
) -> list[Note]:
    """An answer's notes, with those that matter most first."""
    if not output.requests:
        return [Note("This reads only public tables, so it is exact and free.", NoteKind.EXACT)]
    notes = [note for note in output.notes if note.kind is NoteKind.DIFFERENT_QUESTION]
    if not output.strategy.reads_rows:
        return notes
    measured = [tables[index] for index in output.requests if not isinstance(plan.requests[index], AddedUp)]
    direct = [tables[node.index] for node in walk(output.query.relation) if isinstance(node, Released)]
    if has_faint_inner_groups(output, tables):
        notes.append(_mostly_noise(": most groups of an inner aggregate were too small to measure."))
    elif any(map(_is_chosen_by_chance, measured, measured[1:])):
        notes.append(_mostly_noise(": the chosen groups are no larger than the noise in choosing them."))
    elif 2 * sum(noisy) > len(noisy) or _typical_doubt(rows, intervals) > 0.5:
        factor = _typical_doubt(rows, intervals) / _USEFUL_DOUBT
        needed = f"an epsilon of about {two_figures(float(plan.epsilon) * factor)} or more"
        more = needed if 2 < factor < _FORESEEABLE else "more epsilon"
        notes.append(_mostly_noise(f". Use fewer or larger groups, fewer aggregates, or {more}."))
    notes += _on_left_out(direct)
    keys = _finest_discovered(direct, measured)
    for table in measured:
        notes += [
            *_on_cells(table),
            *_on_keys(table, keys, float(plan.epsilon)),
            *_on_quantiles(table),
            *_on_selection(table, tables),
        ]
    notes += _on_windows(output, tables, float(plan.epsilon))
    totals = [(table, total) for table in measured if table.cells for total in table.totals]
    totals = [(table, total) for table, total in totals if not isinstance(total, PilotTotal)]
    notes += _on_clipping(totals, float(plan.epsilon))
    if output.inner:
        inner = "An inner aggregate was measured with noise. Intervals do not cover its effect on which rows count."
        notes.append(Note(inner, NoteKind.APPROXIMATE))
    return list(dict.fromkeys([*notes, *_on_bounds(totals), *output.notes]))


def _finest_discovered(direct: Sequence[ReleasedTable], measured: Sequence[ReleasedTable]) -> list[set[Column]]:
    """The sets of discovered keys that the answer's own tables have, without those that are part of another."""
    found = (set(each.request.discovery.columns) for each in measured if each.request.discovery)
    shown = [keys for keys in found if any(keys <= set(each.request.keys) for each in direct)]
    return [keys for keys in shown if not any(keys < other for other in shown)]


def _on_left_out(tables: Sequence[ReleasedTable]) -> Iterator[Note]:
    if names := list({key.label: 0 for table in tables for key in table.left_out}):
        yield Note(
            f"Some values of {listed(names)} seem to be too rare to show, or are not listed. Totals include them, so "
            "the groups that are shown do not add up to their total.",
            NoteKind.NOT_IN_PARTS,
        )


def _mostly_noise(ending: str) -> Note:
    return Note(f"This answer is mostly noise{ending}", NoteKind.MOSTLY_NOISE)


def _on_clipping(totals: Sequence[tuple[ReleasedTable, NoisySums]], epsilon: float) -> Iterator[Note]:
    if lacking := [(table, total) for table, total in totals if total in table.unmeasured()]:
        needed = max(people_needed(float(total.epsilon), table.cells * len(total.parts)) for table, total in lacking)
        yield Note(
            f"Too few people add to {listed([total.purpose for _, total in lacking])} to measure it, so it is NULL. "
            f"It takes about {two_figures(needed)} people at this epsilon, "
            f"or a tenth as many at {two_figures(10 * epsilon)}. "
            "If each person has one row, the policy's min and max for the column would also do.",
            NoteKind.TOO_FEW_PEOPLE,
        )
    if names := [total.purpose for table, total in totals if table.is_saturated(total)]:
        yield Note(
            f"Some people add about {LARGEST_SHARE:.2g} or more to {listed(names)}, which is the limit, so it "
            "may be far too near zero and has no interval. Divide the values by a constant first.",
            NoteKind.BOUND,
        )
    for table, total in totals:
        if not table.has_too_few_people(total) and is_overclipped(table, total):
            yield clipping_note(total)


def _on_bounds(totals: Sequence[tuple[ReleasedTable, NoisySums]]) -> Iterator[Note]:
    if any(table.has_tail(total) for table, total in totals):
        yield Note(_TAIL, NoteKind.BOUND)
    totals = [(table, total) for table, total in totals if not table.has_tail(total)]
    totals = [(table, total) for table, total in totals if not table.has_too_few_people(total)]
    for who, by_person in (("person", True), ("row", False)):
        bounds = [
            f"{_figure(table.first(total.bound_column))} to {total.purpose}"
            for table, total in totals
            if not isinstance(total, InternalTotal) and by_person == (table.request.method is Method.CLIP)
            # That a row counts once goes without saying.
            if by_person or any(part.function == "sum" for part in total.parts.values())
        ]
        if bounds:
            text = f"One {who} adds at most {listed(bounds)}. More is clipped; intervals cover only the noise."
            yield Note(text, NoteKind.BOUND)


def _is_chosen_by_chance(choice: ReleasedTable, values: ReleasedTable) -> bool:
    if choice.request.selection is None or not values.cells:
        return False
    score = choice.request.selection
    same = (total for total in values.request.totals if [*total.parts.values()] == [*score.parts.values()])
    return any(
        np.median(values[part]) < REACH * choice.first(score.noise_column) for total in same for part in total.parts
    )


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 or number % 1 == 0 else f"{number:.3g}"


def _typical_doubt(rows: list[list[Value]], intervals: list[list[list[Value] | None]]) -> float:
    """The median of an interval's reach over its value. The reach is the geometric mean of its two arms."""
    step = 1 + len(rows) // _SAMPLE
    ratios = [
        _reach(value - ends[0], ends[1] - value) / abs(value)
        for row, spans in zip(rows[::step], intervals[::step], strict=True)
        for value, ends in zip(row, spans, strict=True)
        if ends
        and value
        and isinstance(value, int | float)
        and isinstance(ends[0], int | float)
        and isinstance(ends[1], int | float)
    ]
    return median(ratios) if ratios else 0.0


def _reach(below: float, above: float) -> float:
    """An arm that a limit such as zero has cut short counts as a tenth of the other."""
    return math.sqrt(max(below, above) * max(min(below, above), max(below, above) / 10))


def _on_cells(table: ReleasedTable) -> Iterator[Note]:
    count = int(table.estimated.sum())
    if table.has_related_keys:
        yield Note(
            "The table is sparse, and its keys are related, so the totals of each key cannot fill it in. Its cells are "
            "shown as measured, and may understate those with the heaviest people. Use coarser keys, or ask for raw "
            "values, which spends all of epsilon on the cells.",
            NoteKind.APPROXIMATE,
        )
    if count and any(map(table.is_sparse, table.totals)):
        yield Note(
            f"The table is too sparse to measure cell by cell. {count:,} of its {table.cells:,} cells are marked as "
            "estimates, made from the totals of each key as if the two were independent. They have no intervals.",
            NoteKind.APPROXIMATE,
        )
    elif count:
        yield Note(
            f"Noise swamps {count:,} of the {table.cells:,} groups. They are marked, and show estimates pulled "
            "towards their average, or towards zero if that is noise too. Ask for raw values to see them as measured.",
            NoteKind.APPROXIMATE,
        )
    for total in filter(table.is_gaussian, table.totals):
        text = f"The noise on {total.purpose} is Gaussian, which was less here. Its bound is on a Euclidean length."
        yield Note(text, NoteKind.BOUND)


def _on_keys(table: ReleasedTable, keys: Sequence[set[Column]], epsilon: float) -> Iterator[Note]:
    """Of the discoveries that several releases share, only those of `keys` get a note."""
    found = table.request.discovery
    if found and (not isinstance(found, SharedDiscovery) or set(found.columns) in keys):
        by_popularity = bool(found.popular and table.first(found.popular.used_column))
        yield from discovery_notes(found, table.request.method, table.cells, by_popularity, epsilon)


def _on_windows(output: Output, tables: Sequence[ReleasedTable], epsilon: float) -> Iterator[Note]:
    compared = (tables[index] for index in compared_releases([output]) - output.inner)
    listed = (table for table in compared if any(isinstance(each.source, Values) for each in table.request.lists))
    if epsilon < LOSES_NONE and any(table.faint().any() for table in listed):
        yield Note(
            "A window counts listed groups that cannot be told from empty, and marks the rows that lean on them. "
            "Plain SQL would skip any that are empty.",
            NoteKind.APPROXIMATE,
        )


def _on_quantiles(table: ReleasedTable) -> Iterator[Note]:
    for quantile in table.quantiles:
        name, lacking = quantile.purpose, table.lacks_rows(quantile)
        room = table.rows_behind(quantile) * float(min(quantile.fraction, 1 - quantile.fraction))
        if isinstance(quantile.rows, PilotTotal) or not quantile.picks[0].keeps_margin:
            yield from _on_hidden_quantile(table, quantile, room)
            continue
        if quantile.fraction in (0, 1):
            yield Note(
                f"{name} is an extreme quantile, with no interval: the true extreme is one person's value. "
                f"About {_figure(round(table.first(quantile.margin_column)))} people lie beyond the one shown.",
                NoteKind.APPROXIMATE,
            )
        elif (~lacking & (room < table[quantile.margin_column])).any():
            text = f"Too few rows lie beyond {name} in some groups. There it is pulled towards the median."
            yield Note(text, NoteKind.TOO_FEW_PEOPLE)
        if lacking.any():
            text = f"Some groups have too few rows for {name}, which is NULL or a guess there."
            yield Note(text, NoteKind.TOO_FEW_PEOPLE)


def _on_hidden_quantile(table: ReleasedTable, quantile: Quantile, room: Floats) -> Iterator[Note]:
    """For a pilot's median or a cut between tiles. `room` is the number of rows on its smaller side."""
    if isinstance(quantile.rows, PilotTotal):
        if table.lacks_rows(quantile).any():
            yield Note(
                "Too few people were found to tell roughly where the values lie. If they lie close together and far "
                "from zero, subtracting a typical one first gives a better answer.",
                NoteKind.APPROXIMATE,
            )
    elif (room < _SAFE_CUT * table[quantile.margin_column]).any():
        yield Note(
            f"There are too few rows for {quantile.purpose}, so the outer tiles may be empty or far too large. "
            "Use fewer tiles or partitions, or more epsilon.",
            NoteKind.TOO_FEW_PEOPLE,
        )


def _on_selection(table: ReleasedTable, tables: Sequence[ReleasedTable]) -> Iterator[Note]:
    if (selection := table.request.selection) is None:
        return
    purpose = selection.purpose
    if table.cells:
        doubt = _figure(REACH * table.first(selection.noise_column))
        text = f"Noise was used in {purpose}: one within about {doubt} of the cut-off could have gone either way."
        yield Note(text, NoteKind.CHOSEN_BY_NOISE)
    if table.has_too_few_people(selection):
        text = f"There were too few people to choose a bound for {purpose}, so the choice may be far off."
        yield Note(text, NoteKind.TOO_FEW_PEOPLE)
    elif isinstance(selection.bound, Search) and table.cells:
        bound = _figure(table.first(selection.bound_column))
        yield Note(f"In {purpose}, one person counted for at most {bound}.", NoteKind.BOUND)
    if isinstance(selection, CellsAbove) and table.cells < selection.count:
        yield Note(
            "Other groups may be above the threshold too: noise can hide them, and so can clipping, above all when "
            "they have few people. Without LIMIT every group is measured.",
            NoteKind.LEFT_OUT,
        )
    if isinstance(selection, TopCells) and selection.within:
        groups = next(node for node in walk(table.request.lists[0].source) if isinstance(node, Released))
        if missing := tables[groups.index].cells - table.cells:
            text = f"In {purpose}, {missing:,} groups had no common value or were past the limit, and show NULL."
            yield Note(text, NoteKind.LEFT_OUT)

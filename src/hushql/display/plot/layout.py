"""Chooses the kind of picture from an answer's keys, and which of its rows fit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from operator import itemgetter
from typing import TYPE_CHECKING, Literal

from hushql.algebra.types import Value
from hushql.display.plot.values import label, number, position, short

if TYPE_CHECKING:
    from hushql.answer.result import Result

_MOST_PANELS = 9
_MOST_LINES = 6
_MOST_BARS = 50
_MOST_POINTS = 3_000
_MOST_CATEGORIES = 40
"""The most categories along one side of a heat map, where each needs a label."""
_MOST_STEPS = 400
"""The most columns of a heat map whose columns are in order, so that only some need a label."""
_MOST_CELLS = 4_000


@dataclass(frozen=True)
class ChartLayout:
    """What to draw of an answer, and how. Columns and rows are given by their places in the answer."""

    kind: Literal["bars", "lines", "dots", "heat map", "list"]
    measures: list[int]
    keys: list[int]
    """The columns that together name a bar, a line or a row of the heat map."""
    across: list[int]
    """The key along the bottom, if there is one."""
    rows: Sequence[int]
    notes: tuple[str, ...] = ()

    def noting(self, note: str) -> ChartLayout:
        return replace(self, notes=(*self.notes, note))


def lay_out(result: Result) -> ChartLayout:
    measures, columns, rows = _measures(result), range(len(result.columns)), range(len(result.rows))
    if not measures:
        listed = ChartLayout("list", [], list(columns), [], rows[:_MOST_BARS])
        if not rows:
            return listed.noting("This answer has no rows.")
        cut = f" These are the first {_MOST_BARS} of its {len(rows):,} rows." if len(rows) > _MOST_BARS else ""
        return listed.noting(f"This answer has no numbers to draw.{cut}")
    keys = [column for column in columns if column not in measures and not result.aggregated[column]]
    varied = [key for key in keys if _count_distinct(result, [key]) > 1] or keys
    layout = _choose_kind(result, ChartLayout("bars", measures[:_MOST_PANELS], varied, [], rows))
    for key in (each for each in keys if each not in varied):
        layout = layout.noting(f"In every row, {short(result.columns[key])} is {label_of(result, 0, [key])}.")
    if lost := [result.columns[each] for each in columns if each not in (*keys, *layout.measures)]:
        layout = layout.noting(f"Columns not drawn: {short(', '.join(lost), 80)}.")
    return _drop_excess_rows(result, layout)


def key_of(result: Result, row: int, keys: list[int]) -> tuple[Value, ...]:
    return tuple([result.rows[row][key] for key in keys])


def label_of(result: Result, row: int, keys: list[int]) -> str:
    return label((result.rows[row][key], result.has_noise[key]) for key in keys)


def is_time(result: Result, column: int) -> bool:
    return any(isinstance(row[column], date) for row in result.rows)


def has_order(result: Result, column: int) -> bool:
    return any(position(row[column]) is not None for row in result.rows)


def _measures(result: Result) -> list[int]:
    numeric = [i for i in range(len(result.columns)) if any(number(row[i]) is not None for row in result.rows)]
    if any(result.aggregated) or result.was_measured:
        return [column for column in numeric if result.aggregated[column]]
    # These are a public table's own rows, in which a leading number is likely to name the row.
    return [column for column in numeric if column or len(result.rows) == 1] or numeric


def _count_distinct(result: Result, keys: list[int]) -> int:
    return len(set(map(itemgetter(*keys), result.rows))) if keys else 1


def _choose_kind(result: Result, bars: ChartLayout) -> ChartLayout:
    """Change bars to lines or a heat map where the keys suit that. Both need every row to have different keys."""
    size = len(result.rows)
    is_several_breakdowns = len(set(map(tuple, result.rolled_up))) > 1
    if size == 1 or is_several_breakdowns or _count_distinct(result, bars.keys) < size:
        return bars
    counts = {key: _count_distinct(result, [key]) for key in bars.keys}
    across = max(
        bars.keys,
        key=lambda key: (is_time(result, key), counts[key] if has_order(result, key) else 0, -counts[key], key),
    )
    rest = [key for key in bars.keys if key != across]
    series = _count_distinct(result, rest)
    if series == size or (rest and counts[across] == size and not is_time(result, across)):
        # A key that only describes another, as a name does a number, would give a diagonal.
        return bars
    steps = has_order(result, across) and counts[across] > max(2, series) and _is_sorted(result, across, rest)
    if series <= _MOST_LINES and (steps or is_time(result, across)):
        return replace(bars, kind="lines", keys=rest, across=[across])
    return replace(bars, kind="heat map", keys=rest, across=[across]) if rest else bars


def _is_sorted(result: Result, across: int, rest: list[int]) -> bool:
    """Whether each line's rows rise or fall by `across`. If not, the numbers are only names, and get no line."""
    lines = defaultdict(list)
    for row, values in enumerate(result.rows):
        if (place := position(values[across])) is not None:
            lines[key_of(result, row, rest)].append(place)
    return all(sorted(line) in (line, line[::-1]) for line in lines.values())


def _drop_excess_rows(result: Result, layout: ChartLayout) -> ChartLayout:
    if layout.kind == "lines":
        [across] = layout.across
        placed = [row for row in layout.rows if position(result.rows[row][across]) is not None]
        if lost := len(layout.rows) - len(placed):
            note = (
                f"Not drawn: {lost:,} {'row' if lost == 1 else 'rows'} where {short(result.columns[across])} is NULL."
            )
            layout = replace(layout, rows=placed).noting(note)
    first = layout.measures[0]
    name = short(result.columns[first])
    largest = sorted(layout.rows, key=lambda row: -abs(number(result.rows[row][first]) or 0))
    if layout.kind == "heat map":
        kept = _largest_cells(result, layout, largest)
        note = f"The rows and columns with the largest {name}: {len(kept):,} of {len(result.rows):,} cells."
    else:
        kept = largest[: _MOST_BARS if layout.kind == "bars" else _MOST_POINTS]
        note = f"The {len(kept):,} largest of {len(result.rows):,} rows, by {name}."
    if len(kept) == len(largest):
        return layout
    # A line through the largest points would hide the dips between them.
    return replace(layout, kind="dots" if layout.kind == "lines" else layout.kind, rows=sorted(kept)).noting(note)


def _largest_cells(result: Result, layout: ChartLayout, largest: list[int]) -> list[int]:
    """The cells where the rows and the columns that hold the largest values cross."""
    cells = [(key_of(result, row, layout.keys), key_of(result, row, layout.across)) for row in largest]
    steps = list(dict.fromkeys(step for _, step in cells))
    in_order = has_order(result, layout.across[0]) and len(steps) <= _MOST_STEPS
    across = set(steps if in_order else steps[:_MOST_CATEGORIES])
    names = list(dict.fromkeys(name for name, step in cells if step in across))
    down = set(names[: min(_MOST_CATEGORIES, _MOST_CELLS // len(across))])
    return [row for row, (name, step) in zip(largest, cells, strict=True) if name in down and step in across]

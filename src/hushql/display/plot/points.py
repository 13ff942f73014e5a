"""The records that a chart is drawn from. Their fields have fixed names, so no column's name is ever parsed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hushql.display.plot.layout import ChartLayout, has_order, key_of, label_of
from hushql.display.plot.values import figure, number, position

if TYPE_CHECKING:
    from hushql.answer.result import Result

CLEAR, NOISY, ESTIMATED = "stands out from noise", "cannot be told from noise", "estimated, not measured"

WITHOUT_RANK = "slice(datum.value, 5)"
"""The Vega expression that undoes `_ranked`."""

Point = dict[str, Any]


def points(result: Result, layout: ChartLayout, measure: int) -> list[Point]:
    if layout.kind in ("bars", "list"):
        unnamed = "row {:,}" if len(result.rows) > 1 else ""
        names = {
            row: _ranked(rank, label_of(result, row, layout.keys) or unnamed.format(row + 1))
            for rank, row in enumerate(layout.rows)
        }
    else:
        names = _categories(result, layout, layout.keys)
    steps: dict[int, Any] = (
        _categories(result, layout, layout.across)
        if layout.kind == "heat map"
        else {row: position(result.rows[row][key]) for row in layout.rows for key in layout.across}
    )
    found = []
    for row in layout.rows:
        value, interval = result.rows[row][measure], result.intervals[row][measure]
        low, high = map(number, interval or (None, None))
        text = figure(value, interval, result.has_noise[measure])
        place = label_of(result, row, layout.keys + layout.across)
        found.append(
            {
                "name": names[row],
                "step": steps.get(row),
                "value": number(value),
                "low": None if high is None else low,
                "high": None if low is None else high,
                "mark": _mark(result, row, measure, len(layout.measures) > 1),
                "text": text,
                "tip": f"{place}: {text}" if place else text,
            }
        )
    return found


def cut_wide_intervals(panel: list[Point]) -> bool:
    """Cut the intervals that would flatten the other rows, and say whether any was cut."""
    values = [each["value"] or 0 for each in panel]
    reach = max(map(abs, values))
    bottom, top = min(0, *values) - reach, max(0, *values) + reach
    ranged = [each for each in panel if each["low"] is not None]
    wide = [each for each in ranged if each["low"] < bottom or each["high"] > top]
    if not any(each["mark"] == CLEAR and bottom <= each["low"] and each["high"] <= top for each in ranged):
        # No row that stands out from noise would be easier to read, so the picture shows how wide the noise is.
        return False
    for each in wide:
        each.update(low=max(each["low"], bottom), high=min(each["high"], top))
    return bool(wide)


def _mark(result: Result, row: int, measure: int, has_others: bool) -> str:
    """A value is marked by its own interval. A row's mark may be due to another measure, if the row has others."""
    value, low, high = map(number, (result.rows[row][measure], *(result.intervals[row][measure] or (None, None))))
    if result.estimated[row]:
        return ESTIMATED
    if value is None or low is None or high is None:
        return NOISY if result.noisy[row] else CLEAR
    is_narrow = high - low <= abs(value)
    reaches_zero = low <= 0 <= high and low < high
    return NOISY if reaches_zero or (result.noisy[row] and not (has_others and is_narrow)) else CLEAR


def _categories(result: Result, layout: ChartLayout, keys: list[int]) -> dict[int, str]:
    """Each row's label, with its rank. Numbers and times rank by value, and anything else in the answer's order."""
    values = {row: key_of(result, row, keys) for row in layout.rows}
    example = {each: row for row, each in values.items()}
    distinct = list(example)
    if all(has_order(result, key) for key in keys):
        distinct.sort(key=lambda each: [(position(value) is None, position(value)) for value in each])
    names = {each: _ranked(rank, label_of(result, example[each], keys)) for rank, each in enumerate(distinct)}
    return {row: names[each] for row, each in values.items()}


def _ranked(rank: int, text: str) -> str:
    """Put the rank before a label, which sorts the labels and keeps apart those that read the same."""
    return f"{rank:04} {text}"

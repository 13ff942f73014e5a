"""CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hushql.algebra.types import Value
from hushql.display.text import distinct_names, exact_text, inert_lines
from hushql.display.writing import as_text

if TYPE_CHECKING:
    from hushql.answer.result import Result


def rows_csv(columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_field, columns))
    writer.writerows(map(_field, row) for row in rows)
    return text.getvalue().removesuffix("\n")


def result_csv(result: Result) -> str:
    """The query's own columns, then the low and high end of each that has intervals, then the marks."""
    measured = [index for index in range(len(result.columns)) if any(row[index] for row in result.intervals)]
    names = distinct_names(result.columns)
    added = [f"{names[index]}_{end}" for index in measured for end in ("low", "high")]
    marks = {"noisy": result.noisy} | ({"estimated": result.estimated} if any(result.estimated) else {})
    rows = (
        [*row, *(end for index in measured for end in intervals[index] or (None, None)), *marked]
        for row, intervals, *marked in zip(result.rows, result.intervals, *marks.values(), strict=True)
    )
    return rows_csv(result.columns + distinct_names([*added, *marks], taken=result.columns), rows)


def _field(value: Value) -> str:
    if not isinstance(value, str):
        return "" if value is None else exact_text(value)
    return inert_lines(as_text(value))

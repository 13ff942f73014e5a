"""CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from hushql.algebra.types import Value
from hushql.display.text import distinct_names, exact_text, inert_lines
from hushql.display.writing import as_text

if TYPE_CHECKING:
    from hushql.answer.report import Report
    from hushql.answer.result import Result


def rows_csv(columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_field, columns))
    writer.writerows(map(_field, row) for row in rows)
    return text.getvalue().removesuffix("\n")


def result_csv(result: Result) -> str:
    return rows_csv(*with_intervals(result))


def report_csv(report: Report) -> str:
    """All the answers as one table. Its first column names the query, and columns of the same name are one."""
    tables = {name: with_intervals(result) for name, result in report.items()}
    headings = {name: distinct_names(columns) for name, (columns, _) in tables.items()}
    columns = list(dict.fromkeys(column for heading in headings.values() for column in heading))
    rows = (
        [name, *map(dict(zip(headings[name], row, strict=True)).get, columns)]
        for name, (_, own) in tables.items()
        for row in own
    )
    return rows_csv([*distinct_names(["query"], taken=columns), *columns], rows)


def with_intervals(result: Result) -> tuple[list[str], Iterator[list[Value]]]:
    """The query's own columns, then the low and high end of each that has intervals, then the marks."""
    result = result.in_seconds()
    measured = [index for index in range(len(result.columns)) if any(row[index] for row in result.intervals)]
    names = distinct_names(result.columns)
    added = [f"{names[index]}_{end}" for index in measured for end in ("low", "high")]
    marks = {"noisy": result.noisy} | ({"estimated": result.estimated} if any(result.estimated) else {})
    rows = (
        [*row, *(end for index in measured for end in intervals[index] or (None, None)), *marked]
        for row, intervals, *marked in zip(result.rows, result.intervals, *marks.values(), strict=True)
    )
    return result.columns + distinct_names([*added, *marks], taken=result.columns), rows


def _field(value: Value) -> str:
    if not isinstance(value, str):
        return "" if value is None else exact_text(value)
    return inert_lines(as_text(value))

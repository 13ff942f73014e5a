"""A report as a workbook: a sheet of notes, then a sheet for each answer with the columns of its CSV."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from hushql.algebra.types import Value
from hushql.display.notes import NoteKind
from hushql.display.plot.values import number
from hushql.display.report.wording import WHAT_INTERVALS_MEAN, WHY_NOISE, gathered_notes, receipt
from hushql.display.spreadsheet import with_intervals
from hushql.display.text import exact_text
from hushql.display.xlsx import MAX_COLUMNS, MAX_NAME, MAX_ROWS, Cell, Sheet, Style, xlsx

if TYPE_CHECKING:
    from hushql.answer.report import Report
    from hushql.answer.result import Result

_NOTES = "Notes"
_TAKEN = (_NOTES, "History")
"""Excel keeps the second name for itself."""
_COLUMNS = (
    "The interval of a column NAME is in NAME_low and NAME_high. Where noisy is TRUE, the row cannot be told from "
    "noise. Where estimated is TRUE, it shows an estimate, because noise swamped what was measured. An empty cell is "
    "NULL: there is no value, or none could be measured. The figures are not rounded, so their last digits are noise."
)


def workbook(report: Report, title: str) -> bytes:
    names = _sheet_names(list(report))
    notes = Sheet(_NOTES, [MAX_NAME + 3, 110], list(_notes(report, title, names)))
    return xlsx([notes, *(_sheet(names[name], result) for name, result in report.items())])


def _sheet_names(names: Sequence[str]) -> dict[str, str]:
    """A name that is too long or is taken is cut, and gets its place after a #, which no query's name has."""
    taken, found = {each.casefold() for each in _TAKEN}, {}
    for place, name in enumerate(names, 1):
        units = name.encode("utf-16-le")
        fits = len(units) <= 2 * MAX_NAME and name.casefold() not in taken
        found[name] = name if fits else f"{units[: 2 * MAX_NAME - 10].decode('utf-16-le', 'ignore')} #{place}"
    return found


def _notes(report: Report, title: str, sheets: Mapping[str, str]) -> Iterator[list[Cell]]:
    def heading(*texts: str) -> list[Cell]:
        return [(each, Style.HEADING) for each in texts]

    def line(label: str, text: str) -> list[Cell]:
        return [(label, Style.PARAGRAPH), (text, Style.PARAGRAPH)]

    yield heading(title)
    yield line("Date and cost", receipt(report))
    if report.id is not None:
        yield from (line("Noise", WHY_NOISE), line("Intervals", WHAT_INTERVALS_MEAN), line("Columns", _COLUMNS))
    if weak := [sheets[name] for name, result in report.items() if result.has_note(NoteKind.MOSTLY_NOISE)]:
        yield from ([], [*heading("Mostly noise"), (f"Do not base a decision on {', '.join(weak)}.", Style.PARAGRAPH)])
    yield from ([], heading("Sheets", "Note"))
    for note, names in gathered_notes(report).items():
        yield line("All" if len(names) == len(report) else ", ".join(map(sheets.__getitem__, names)), note)
    for name, result in report.items():
        if len(result.rows) >= MAX_ROWS:
            yield line(sheets[name], f"A sheet can hold only {MAX_ROWS - 1:,} of its {len(result.rows):,} rows.")
        if len(with_intervals(result)[0]) > MAX_COLUMNS:
            yield line(sheets[name], f"A sheet can hold only the first {MAX_COLUMNS:,} of its columns.")
    yield from ([], heading("Sheet", "SQL"))
    yield from (line(sheets[name], sql.replace("\r\n", "\n")) for name, sql in report.queries.items())


def _sheet(name: str, result: Result) -> Sheet:
    names, all_rows = with_intervals(replace(result, rows=result.labelled_rows))
    names, rows = names[:MAX_COLUMNS], list(islice(all_rows, MAX_ROWS - 1))
    # After the query's own columns come the ends of intervals, which are noisy too.
    noisy = [*result.has_noise, *[True] * len(names)]
    columns = [[row[i] for row in rows] for i in range(len(names))]
    cells = [[_cell(value, has_noise) for value in values] for values, has_noise in zip(columns, noisy, strict=False)]
    header = [(each, Style.HEADING) for each in names]
    return Sheet(name, list(map(_width, names, columns)), [header, *zip(*cells, strict=True)])


def _cell(value: Value, has_noise: bool) -> Cell:
    """A large noisy number is shown whole, and keeps every digit that a float has."""
    if has_noise and (size := number(value)) is not None:
        return size, Style.THOUSANDS if 1000 <= abs(size) < 1e15 else Style.PLAIN
    return value, Style.PLAIN


def _width(name: str, values: Sequence[Value]) -> int:
    texts = (f"{each:,.0f}" if isinstance(each, float) else exact_text(each) for each in values)
    return min(60, 3 + max(9, len(name), *map(len, texts)))

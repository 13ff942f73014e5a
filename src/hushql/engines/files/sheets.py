"""A spreadsheet's cells, as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from hushql.engines.files.source import LeftOut, NoTable
from hushql.errors import DataError, suggestion


@contextmanager
def _workbook(path: str) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open(path, "rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except (CalamineError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged, has a password, or is no workbook"
        raise DataError(f"{path} cannot be read: {reason}. Save it again as .xlsx or as CSV.") from None


def sheet_sizes(path: str) -> dict[str, int]:
    """Counts the cells in each sheet. A lone sheet counts as 1, since opening a large one takes long."""
    with _workbook(path) as book:
        if len(book.sheet_names) == 1:
            return {book.sheet_names[0]: 1}
        return {sheet.name: sheet.height * sheet.width for sheet in map(book.get_sheet_by_name, book.sheet_names)}


def sheet_rows(path: str, name: str | None, cut: LeftOut) -> Iterator[list[str]]:
    """Yields the rows from cell A1 on. A row that cannot be read is empty, and is counted in `cut`."""
    with _workbook(path) as book:
        if name is not None and name not in book.sheet_names:
            raise NoTable(f"{path} has no sheet {name!r}. {suggestion(name, book.sheet_names)}")
        sheet = book.get_sheet_by_name(name or book.sheet_names[0])
        if sheet.start is None:
            return
        margin = [""] * sheet.start[1]
        rows = sheet.iter_rows()
        for number in range(1, sheet.end[0] + 2):
            try:
                row: list[object] = next(rows, [])
            except BaseException as error:
                # The library fails on a date or a duration that is far out of range. Its panic is no Exception.
                if not (isinstance(error, OverflowError) or type(error).__name__ == "PanicException"):
                    raise
                row = []
                cut.add(f"row {number}, which has a date or a duration out of range")
            yield margin + [cell if type(cell) is str else _text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits, and any more are the debris of its arithmetic.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell).lower()

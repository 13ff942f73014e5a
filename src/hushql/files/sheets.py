"""A spreadsheet's cells, as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from hushql.catalog import suggestion
from hushql.errors import DataError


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
    """The cells in each sheet. A lone sheet is not opened, which for a large one takes long."""
    with _workbook(path) as book:
        if len(book.sheet_names) == 1:
            return {book.sheet_names[0]: 1}
        return {sheet.name: sheet.height * sheet.width for sheet in map(book.get_sheet_by_name, book.sheet_names)}


def sheet_rows(path: str, name: str | None) -> Iterator[list[str]]:
    """From the sheet's first row and column, whichever cells are filled."""
    with _workbook(path) as book:
        if name is not None and name not in book.sheet_names:
            raise DataError(f"{path} has no sheet {name!r}. {suggestion(name, book.sheet_names)}")
        sheet = book.get_sheet_by_name(name or book.sheet_names[0])
        if sheet.start is None:
            return
        margin = [""] * sheet.start[1]
        for row in sheet.iter_rows():
            yield margin + [cell if type(cell) is str else _text(cell) for cell in row]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits, and any more are the debris of its arithmetic.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell).lower()

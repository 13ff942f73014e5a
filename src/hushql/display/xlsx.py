"""Writes sheets of plain cells as an .xlsx file. It never writes a formula, so text stays text."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, auto

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from hushql.algebra.types import Value
from hushql.display.text import exact_text, inert_lines

MAX_ROWS, MAX_COLUMNS, MAX_NAME = 1_048_576, 16_384, 31
_MAX_TEXT = 32_767
_MAX_DIGITS = 15
_FIRST_DAY = datetime(1900, 3, 1)
"""Spreadsheets disagree about any day before this one."""


class Style(Enum):
    """How a cell looks."""

    PLAIN = auto()
    TEXT = auto()
    HEADING = auto()
    PARAGRAPH = auto()
    DATE = auto()
    TIMESTAMP = auto()
    THOUSANDS = auto()


# With a quote prefix, text does not become a formula even when its cell is edited.
_FORMATS: dict[Style, dict[str, object]] = {
    Style.PLAIN: {},
    Style.TEXT: {"quote_prefix": True},
    Style.HEADING: {"quote_prefix": True, "bold": True},
    Style.PARAGRAPH: {"quote_prefix": True, "text_wrap": True, "valign": "top"},
    Style.DATE: {"num_format": "yyyy-mm-dd"},
    Style.TIMESTAMP: {"num_format": "yyyy-mm-dd hh:mm:ss"},
    Style.THOUSANDS: {"num_format": "#,##0"},
}

Cell = tuple[Value, Style]
"""A `PLAIN` cell gets the style that its type needs."""


@dataclass(frozen=True)
class Sheet:
    """Its first row stays in view. The caller keeps to the limits on its name and its size."""

    name: str
    widths: Sequence[int]
    rows: Sequence[Sequence[Cell]]


def xlsx(sheets: Sequence[Sheet]) -> bytes:
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        formats = {style: book.add_format(each) for style, each in _FORMATS.items()}
        for sheet in sheets:
            page = book.add_worksheet(sheet.name)
            page.freeze_panes(1, 0)
            for column, width in enumerate(sheet.widths):
                page.set_column(column, column, width)
            for row, cells in enumerate(sheet.rows):
                for column, cell in enumerate(cells):
                    _write(page, (row, column), cell, formats)
    return content.getvalue()


def _write(page: Worksheet, place: tuple[int, int], cell: Cell, formats: dict[Style, Format]) -> None:
    """A number or a date that a spreadsheet would change, such as an identifier of 18 digits, is written as text."""
    value, style = cell
    match value:
        case None:
            pass
        case bool():
            page.write_boolean(*place, value)
        case int() | float() | Decimal() if _fits(value):
            page.write_number(*place, value, formats[style])
        case date() if (moment := _moment(value)) >= _FIRST_DAY:
            page.write_datetime(*place, moment, formats[Style.DATE if moment.time() == time() else Style.TIMESTAMP])
        case _:
            text = _cut(inert_lines(exact_text(value)))
            page.write_string(*place, text, formats[Style.TEXT if style is Style.PLAIN else style])


def _fits(number: int | float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    return Decimal(f"{float(number):.{_MAX_DIGITS}g}") == number


def _moment(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, time())


def _cut(text: str) -> str:
    """The limit on a cell's text is in units of UTF-16."""
    units = text.encode("utf-16-le")
    return text if len(units) <= 2 * _MAX_TEXT else units[: 2 * _MAX_TEXT - 2].decode("utf-16-le", "ignore") + "…"

"""Writes sheets of plain cells as an .xlsx file. It never writes a formula, so text stays text."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZIP_DEFLATED, ZipFile

from hushql.algebra.types import Value
from hushql.display.text import exact_text, inert_lines

MAX_ROWS, MAX_COLUMNS, MAX_NAME = 1_048_576, 16_384, 31
_MAX_TEXT = 32_767
_MAX_DIGITS = 15
_DAY_ZERO, _FIRST_DAY = datetime(1899, 12, 30), datetime(1900, 3, 1)
"""Spreadsheets count days from the first, and disagree about any day before the second."""

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"


class Style(IntEnum):
    """How a cell looks. Each is a place in the workbook's list of cell formats."""

    PLAIN = 0
    TEXT = 1
    HEADING = 2
    PARAGRAPH = 3
    DATE = 4
    TIMESTAMP = 5
    THOUSANDS = 6


_STYLES = f"""<styleSheet {_MAIN}>
<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="7">
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" quotePrefix="1"/>
<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" quotePrefix="1" applyFont="1"/>
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" quotePrefix="1" applyAlignment="1">
<alignment vertical="top" wrapText="1"/></xf>
<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="3" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
</cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""

Cell = tuple[Value, Style]
"""A `PLAIN` cell gets the style that its type needs."""


@dataclass(frozen=True)
class Sheet:
    """Its first row stays in view. The caller keeps to the limits on its name and its size."""

    name: str
    widths: Sequence[int]
    rows: Sequence[Sequence[Cell]]


def xlsx(sheets: Sequence[Sheet]) -> bytes:
    numbered = list(enumerate(sheets, 1))
    listed = "".join(
        f'<sheet name={quoteattr(_coded(each.name))} sheetId="{i}" r:id="rId{i}"/>' for i, each in numbered
    )
    parts = [*(("worksheet", f"worksheets/sheet{i}.xml") for i, _ in numbered), ("styles", "styles.xml")]
    files = {
        "[Content_Types].xml": _content_types([("sheet.main", "workbook.xml"), *parts]),
        "_rels/.rels": _relationships([("officeDocument", "xl/workbook.xml")]),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONSHIPS}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{listed}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": _relationships(parts),
        "xl/styles.xml": _STYLES,
        **{f"xl/worksheets/sheet{i}.xml": _worksheet(each) for i, each in numbered},
    }
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, _XML + text)
    return content.getvalue()


def _content_types(parts: Sequence[tuple[str, str]]) -> str:
    family = "application/vnd.openxmlformats-officedocument.spreadsheetml"
    listed = "".join(f'<Override PartName="/xl/{path}" ContentType="{family}.{kind}+xml"/>' for kind, path in parts)
    return (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="xml" ContentType="application/xml"/>'
        f'<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{listed}'
        "</Types>"
    )


def _relationships(parts: Sequence[tuple[str, str]]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{i}" Type="{_RELATIONSHIPS}/{kind}" Target="{path}"/>'
        for i, (kind, path) in enumerate(parts, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def _worksheet(sheet: Sheet) -> str:
    widths = "".join(
        f'<col min="{i}" max="{i}" width="{each}" customWidth="1"/>' for i, each in enumerate(sheet.widths, 1)
    )
    letters = list(map(_letters, range(len(sheet.widths))))
    rows = "".join(
        f'<row r="{number}">{"".join(_cell(f"{letters[i]}{number}", *cell) for i, cell in enumerate(row))}</row>'
        for number, row in enumerate(sheet.rows, 1)
    )
    return (
        f'<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f"<cols>{widths}</cols><sheetData>{rows}</sheetData></worksheet>"
    )


def _letters(column: int) -> str:
    """A for column 0, and AA for column 26."""
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _cell(place: str, value: Value, style: Style) -> str:
    """A number or a date that a spreadsheet would change, such as an identifier of 18 digits, is written as text."""
    match value:
        case None:
            return ""
        case bool():
            return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
        case int() | float() | Decimal() if _fits(value):
            return f'<c r="{place}" s="{style:d}"><v>{exact_text(value)}</v></c>'
        case date() if (moment := _moment(value)) >= _FIRST_DAY:
            style = Style.DATE if moment.time() == time() else Style.TIMESTAMP
            return f'<c r="{place}" s="{style:d}"><v>{(moment - _DAY_ZERO) / timedelta(days=1)}</v></c>'
    text = escape(_coded(_cut(inert_lines(exact_text(value)))))
    return f'<c r="{place}" s="{style or Style.TEXT:d}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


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


def _coded(text: str) -> str:
    """A spreadsheet reads _x0041_ as A. That spells what XML cannot hold, and must itself be escaped in text."""
    return re.sub("_(?=x[0-9A-Fa-f]{4}_)|[\ufffe\uffff]", lambda found: f"_x{ord(found[0]):04X}_", text)

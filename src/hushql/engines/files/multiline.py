"""Finds the CSV records that span lines, and tells real ones from rows that an unclosed quote has swallowed.

It judges by the rows, so it is only for the owner's tools.
"""

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path

from hushql.engines.files.delimited import read_head, rows_in
from hushql.engines.files.locate import Files
from hushql.engines.files.quoting import MAX_ROW_BYTES, spanning_records
from hushql.engines.files.source import LeftOut
from hushql.policy import Layout

_JUDGED = 50
"""The lines of one record that are looked at."""


@dataclass
class Spanning:
    real: LeftOut = field(default_factory=LeftOut)
    """The records that have a line break in a quoted field."""
    swallowed: LeftOut = field(default_factory=LeftOut)
    """The lines that look like rows, but lie inside a quote that an earlier line opened. That line is the example."""


def find_spanning(files: Files, layout: Layout, scratch: Path) -> Spanning:
    """Finds the records that would span lines if the layout allowed it."""
    found = Spanning()
    for path in files.paths:
        head = read_head(path, layout, scratch)
        for record in spanning_records(head.path, head.start, head.delimiter, len(head.names)):
            lines = [line.decode(errors="replace") for line in record.splitlines() if line.strip()]
            if len(record) <= MAX_ROW_BYTES and _is_real(lines, head.delimiter, len(head.names)):
                found.real.add(lines[0])
            else:
                found.swallowed.add(lines[0], len(lines) - 1)
    return found


def _is_real(lines: list[str], delimiter: str, width: int) -> bool:
    """Tells whether the lines are one record: it has a field for each column, and few later lines look like rows."""
    first, *later = (_cells(line, delimiter) for line in lines[:_JUDGED])
    # Line breaks between quotes do not change the number of fields, and Python's reader limits a field's length.
    fields = re.sub(r'"[^"]*"', "", "".join(lines)).count(delimiter) + 1
    starts_plainly = not lines[0].lstrip().startswith('"') or lines[0].count('"') > 1
    rows = sum(len(each) >= width and (not starts_plainly or _shape(each[0]) == _shape(first[0])) for each in later)
    # One line as wide as the table may be chance, unless the line that opens the quote is a whole row too.
    looks_swallowed = 2 * rows > len(later) and (rows > 1 or len(first) >= width)
    return fields >= width and not looks_swallowed


def _cells(line: str, delimiter: str) -> list[str]:
    """Splits the line into cells. If it has an odd number of quotes, the last is dropped as a mistake."""
    if line.count('"') % 2:
        before, _, after = line.rpartition('"')
        line = before + after
    try:
        return next(rows_in(iter([line]), delimiter), None) or [""]
    except csv.Error:
        return [line]


def _shape(cell: str) -> tuple[bool, bool]:
    """Whether it has digits, and whether it has letters."""
    return any(map(str.isdigit, cell)), any(map(str.isalpha, cell))

"""CSV and its kin. Only the layout and the header say how a file is read, since its rows are private."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hushql.engines.files.encoding import as_utf8, opened
from hushql.engines.files.headers import Names, names_of
from hushql.engines.files.quoting import Body, well_quoted
from hushql.engines.files.source import NoTable
from hushql.errors import DataError
from hushql.policy import Layout

DELIMITERS = ",;\t|"
SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*', re.IGNORECASE)
_HEAD_BYTES = 1 << 20
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Delimited:
    delimiter: str
    names: Names
    body: Body


@dataclass(frozen=True)
class Head:
    """What lies above a file's rows."""

    path: str
    """Of the file in UTF-8."""
    delimiter: str
    names: Names
    start: int
    """The offset of the first row."""
    is_plain: bool
    """Whether it is one line of names, or nothing, so that DuckDB can skip it."""


def rows_in(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def open_delimited(path: str, layout: Layout, scratch: Path) -> Delimited:
    head, multiline = read_head(path, layout, scratch), layout.multiline is not False
    body = well_quoted(head.path, head.start, head.is_plain, head.delimiter, len(head.names), multiline, scratch)
    return Delimited(head.delimiter, head.names, body)


def read_head(path: str, layout: Layout, scratch: Path) -> Head:
    plain = as_utf8(path, layout.encoding, scratch)
    with opened(plain) as file:
        head = file.read(_HEAD_BYTES)
    lines = head.removeprefix(_BOM).splitlines(keepends=True)
    texts = [line.decode(errors="replace") for line in lines]
    told = SEP_LINE.fullmatch(texts[0]) if texts and (layout.header or layout.skip) else None
    if not (layout.header or layout.delimiter or told):
        raise DataError(f"{path} has no header, so the policy must give its `layout.delimiter`.")
    taken = max(layout.skip, bool(told))
    first = texts[taken].replace("\0", "\ufffd") if taken < len(texts) else ""
    delimiter = layout.delimiter or (told[1] if told else max(DELIMITERS, key=lambda each: _width(first, each)))
    header: list[str] = []
    if layout.header:
        reader = rows_in(islice(texts, taken, None), delimiter)
        try:
            header = next(reader, [])
        except csv.Error:
            raise NoTable(f"The header of {path} has a quote that is never closed, or it is not text.") from None
        taken += reader.line_num  # type: ignore[attr-defined]
    names = names_of(header, layout, path)
    start = sum(map(len, lines[:taken])) + len(_BOM) * head.startswith(_BOM)
    return Head(plain, delimiter, names, start, (layout.header and taken == 1) or not start)


def _width(line: str, delimiter: str) -> int:
    return len(re.sub(r'"[^"]*"', "", line).split(delimiter))

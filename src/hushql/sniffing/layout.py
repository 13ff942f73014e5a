"""Finds how a file is laid out, by looking at its rows."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

from duckdb import DuckDBPyConnection

from hushql.engines.files.delimited import DELIMITERS, SEP_LINE, rows_in
from hushql.engines.files.encoding import decoded, sniff_encoding
from hushql.engines.files.headers import loosely, tidy
from hushql.engines.files.jsonlines import records_in
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.reader import TextRows
from hushql.engines.files.sheets import sheet_rows, sheet_sizes
from hushql.engines.files.source import LeftOut
from hushql.engines.files.values import text, tidied
from hushql.errors import DataError
from hushql.policy import Layout

_HEAD, _TAIL = 200, 12
_MAX_KEYS = 2000
_TOTALS = "(?:grand |sub)?totals?|summe|sum|gesamt|count|rows|records"
_FOOTER = (
    f"{_TOTALS}|source|notes?|exported|generated|printed|created|downloaded|end of|page|report|confidential|copyright"
    "|©|```"
)
_VALUE = re.compile(
    r"[-+($€£]*\d[\d.,:/ -]*([)%$€£]|[ap]m)?|\d+(\.\d+)?e[-+]?\d+|true|false|\S+@\S+\.\w+"
    r"|\d{4}-\d\d-\d\d[T ]\d.*|(\d\d?[ -][a-z]{3,9}[ -]|[a-z]{3,9} \d\d?,? )\d\d[\d: ]*",
    re.IGNORECASE,
)
_MISSING_MARK = re.compile(r"[-?.]+|#?n/?a|null|none|nan|\\N|unknown|missing", re.IGNORECASE)
_NO_NAME = re.compile(r"-+|\(.*\)|\[.*\]|[$€£¥%]")
"""A row of units has such cells, and a header does not."""

_Row = list[str]


@dataclass(frozen=True)
class Hints:
    """What the owner has said about a file's layout and formats. It overrides what would be guessed."""

    names: tuple[str, ...] = ()
    delimiter: str | None = None
    encoding: str | None = None
    skip: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] | None = None
    decimal: str | None = None
    dates: str | None = None
    prefers_point: bool = False
    """Whether 1.200 is a decimal, as it is among the numbers of JSON or a spreadsheet."""
    with_parts: bool = False
    """Whether the values inside the nested objects of JSON are columns too."""


@dataclass
class LayoutGuess:
    layout: Layout
    notes: list[str] = field(default_factory=list)


def sniff_layout(files: Files, hints: Hints) -> LayoutGuess:
    """Guesses the layout, mostly from one file. `sniff_types` finds the markers of missing values."""
    if files.kind is FileKind.PARQUET:
        return LayoutGuess(Layout())
    # One part of a table may have too few rows to judge by.
    path = max(files.paths, key=os.path.getsize) if files.kind is FileKind.DELIMITED else files.paths[0]
    if files.kind is FileKind.SHEET:
        sizes = sheet_sizes(path)
        sheet = hints.sheet or max(sizes, key=sizes.__getitem__)
        found = _find_header(path, enumerate(sheet_rows(path, sheet, LeftOut())), Layout(sheet=sheet), hints)
        if not hints.sheet and sum(map(bool, sizes.values())) > 1:
            found.notes.append(f"It has several sheets, and the largest, {sheet!r}, was read. --sheet names another.")
        return found
    encoding = hints.encoding or next(filter(None, map(sniff_encoding, files.paths)), None)
    notes = ["It is not UTF-8, and was read as Windows-1252. --encoding names another."] * (encoding == "cp1252")
    if files.kind is FileKind.JSON:
        names = hints.names or _keys(files, encoding)
        names += _parts(files, encoding, names) if hints.with_parts and not hints.names else ()
        found = LayoutGuess(Layout(encoding=encoding, header=False, names=names))
    else:
        with decoded(path, encoding) as file:
            head = list(islice(file, _HEAD + (hints.skip or 0)))
        delimiter = hints.delimiter or _delimiter(head[hints.skip :])
        found = _find_header(
            path, _numbered_records(head, delimiter), Layout(delimiter=delimiter, encoding=encoding), hints
        )
    found.notes += [] if hints.encoding else notes
    return found


def _keys(files: Files, encoding: str | None) -> tuple[str, ...]:
    keys: dict[str, str] = {}
    for record in (each for path in files.paths for each in records_in(path, encoding) if isinstance(each, dict)):
        for key in record:
            keys.setdefault(key.lower(), key)
        if len(keys) > _MAX_KEYS:
            raise DataError(f"{files.paths[0]} has over {_MAX_KEYS:,} keys. Name the columns with --names.")
    if not (names := tuple(key for key in keys.values() if key and "\0" not in key)):
        raise DataError(
            f"{files.paths[0]} has no line that is a JSON object. Write one object a line, or, if the file is one "
            "JSON array, end its name with .json."
        )
    return names


def _parts(files: Files, encoding: str | None, keys: tuple[str, ...]) -> tuple[str, ...]:
    """Names the nested values that 1% of the records have. A rarer key may be data, such as someone's identifier."""
    counts, total = Counter[str](), 0
    for record in (each for path in files.paths for each in records_in(path, encoding, True) if isinstance(each, dict)):
        counts.update(name for name in record if "." in name and "\0" not in name)
        total += 1
    taken = {key.lower() for key in keys}
    common = {name.lower(): name for name, count in counts.items() if count * 100 >= total}
    return tuple(name for lower, name in common.items() if lower not in taken)[:_MAX_KEYS]


def _split(line: str, delimiter: str) -> _Row:
    if '"' not in line:
        return line.rstrip("\r\n").split(delimiter)
    try:
        return next(rows_in(iter([line]), delimiter), [])
    except csv.Error:
        return [line]


def _numbered_records(head: Sequence[str], delimiter: str) -> Iterator[tuple[int, _Row]]:
    """Yields each record with the index of its first line. A quoted line break joins up to four lines."""
    number = 0
    while number < len(head):
        ends = (end for end in range(number + 1, number + 5) if "".join(head[number:end]).count('"') % 2 == 0)
        end = next(ends, number + 1)
        yield number, _split("".join(head[number:end]), delimiter)
        number = end


def _delimiter(lines: Sequence[str]) -> str:
    """Gives the delimiter that splits the most lines into the same number of fields."""
    if lines and (told := SEP_LINE.fullmatch(lines[0])):
        return told[1]

    def score(delimiter: str) -> tuple[int, bool, int]:
        widths = Counter(len(_split(line, delimiter)) for line in lines if line.strip())
        width, count = max(widths.items(), key=lambda each: (each[1], each[0]), default=(1, 0))
        # A comma is often part of a number or a name, and the others seldom are.
        return (count, delimiter != ",", width) if width > 1 else (0, delimiter == ",", 0)

    return max(DELIMITERS, key=score)


def _filled(row: _Row) -> set[int]:
    return {i for i, cell in enumerate(row) if cell.strip()}


def _find_header(path: str, numbered: Iterator[tuple[int, _Row]], layout: Layout, hints: Hints) -> LayoutGuess:
    """Completes the layout with how many title lines to skip, and whether a header follows them."""
    filled = ((i, row) for i, row in numbered if i >= (hints.skip or 0) and any(map(str.strip, row)))
    head = list(islice(filled, _HEAD))
    if head and SEP_LINE.fullmatch("".join(f"{cell}{layout.delimiter}" for cell in head[0][1])):
        head = head[1:]
    if not head:
        raise DataError(f"{path} is empty. Export it again.")
    place = 0 if hints.skip is not None else _first_row(path, head, bool(hints.names))
    (skip, first), below = head[place], [row for _, row in head[place + 1 :]]
    signs = _looks_like_data(first, below)
    is_header = 2 * sum(signs) < max(len(signs), 1)
    notes = [f"The {skip} line(s) above the table are skipped. --skip gives another number."] * bool(skip and place)
    if hints.names:
        is_header = [loosely(cell) for cell in first if cell.strip()] == list(map(loosely, hints.names)) or (
            is_header and bool(signs)
        )
        width = max(max(_filled(row)) + 1 for row in [first, *below[:20]])
        if not width <= len(hints.names) <= max(map(len, [first, *below[:20]])):
            raise DataError(f"{path} has {width} columns, but {len(hints.names)} names were given. Give one for each.")
    elif not is_header and hints.skip is None:
        raise DataError(
            f"Line {skip + 1} of {path} looks like data, not a header. Name the columns with --names A,B,…, or, if "
            f"it is the header, say --skip {skip}."
        )
    elif unnamed := sorted(set().union(*map(_filled, below[:20])) - _filled(first)):
        notes.append(f"Column {unnamed[0] + 1} has no name in the header, and is not read. --names names them all.")
    if not (signs or hints.names or hints.skip is not None):
        notes.append(f"Line {skip + 1} is taken for the header. If it is someone's row, name the columns with --names.")
    is_header = is_header or not hints.names
    return LayoutGuess(replace(layout, skip=skip, header=is_header, names=hints.names), notes)


def _first_row(path: str, head: Sequence[tuple[int, _Row]], named: bool) -> int:
    """Gives the index of the first row below any title.

    It raises if that is in doubt, since a private row that was taken for the header would be written into the policy.
    """
    numbers, rows = zip(*head, strict=True)
    uses = Counter(column for row in rows for column in _filled(row))
    used = {column for column, count in uses.items() if count > len(rows) / 2}
    place = next((i for i, row in enumerate(rows) if not _is_title(row, used, named)), 0)
    doubted = place > 0 and not named and not _looks_like_data(rows[place], rows[place + 1 :])
    # A title can be as wide as the table, and then a header follows it.
    while (signs := _looks_like_data(rows[place + 1], rows[place + 2 :]) if rows[place + 2 :] else []) and not any(
        signs
    ):
        is_units = any(_NO_NAME.fullmatch(cell.strip()) for cell in rows[place + 1])
        if is_units or not _filled(rows[place + 1]) >= used | _filled(rows[place]):
            break
        place, doubted = place + 1, _filled(rows[place + 1]) == _filled(rows[place])
    if doubted and (skip := numbers[place]) == numbers[place - 1] + 1:
        raise DataError(
            f"Either line {skip} or line {skip + 1} of {path} could start the table. Say which with --skip {skip - 1} "
            f"or --skip {skip}."
        )
    return place


def _is_title(row: _Row, used: set[int], named: bool) -> bool:
    """Whether a row is a title: it starts with a label such as "Date:", or fills at most half of the used columns.

    A row that fills all of them but the first is no title, since a header may leave an index unnamed.
    """
    filled = _filled(row)
    first = tidy(row[min(filled)])
    if len(used) < 2 or filled >= used - {min(used)} or (named and len(row) > 1 and _VALUE.fullmatch(first)):
        return False
    return first.endswith(":") or len(filled) <= len(used) / 2


def _looks_like_data(row: _Row, below: Sequence[_Row]) -> list[bool]:
    """Says for each cell whether it looks like the data below it. Cells that give no evidence are left out."""
    signs = []
    for i in _filled(row):
        cell, column = tidy(row[i]), [tidy(each[i]) for each in below if i < len(each) and each[i].strip()]
        typed = 2 * sum(bool(_VALUE.fullmatch(each)) for each in column) > len(column)
        shape, *shapes = (re.sub(r"\d", "0", each) for each in (cell, *column))
        if _VALUE.fullmatch(cell) or shapes.count(shape) > 1:
            signs.append(True)
        elif typed:
            signs.append(bool(_MISSING_MARK.fullmatch(cell)))
    return signs


def sniff_units(connection: DuckDBPyConnection, cells: TextRows) -> dict[str, str]:
    """Gives the first row's cells by column, if it names the columns' units, as `,,kg,$,-` does.

    Such a row has words, signs or dashes above numbers and dates, and nothing above text but a dash or a bracket.
    """
    shown = ", ".join(f"coalesce({tidied(f'c{i}')}, '')" for i, name in enumerate(cells.names) if name)
    rows = connection.execute(f"SELECT {shown} FROM ({cells.rows}) LIMIT {_HEAD}").fetchall()
    is_units = False
    for cell, *below in zip(*rows, strict=True):
        filled = [each for each in below if each and not _MISSING_MARK.fullmatch(each)]
        is_typed = 2 * sum(bool(_VALUE.fullmatch(each)) for each in filled) > len(filled)
        is_label = not (_VALUE.fullmatch(cell) or _MISSING_MARK.fullmatch(cell) or cell in below)
        if cell.strip("-") and not (is_label and (is_typed or cell[0] in "([")):
            return {}
        is_units |= is_typed and bool(cell)
    return dict(zip(filter(None, cells.names), rows[0], strict=True)) if is_units else {}


def sniff_footer(connection: DuckDBPyConnection, cells: TextRows) -> tuple[str, ...]:
    """Gives the words that start the footer's rows. No other row starts with one of them.

    They come from a fixed list, so that no private value is written into a policy.
    """
    full = " AND ".join(f"{tidied(f'c{i}')} IS NOT NULL" for i, name in enumerate(cells.names) if name)
    firsts = f"SELECT {cells.first} AS cell, {full} AS is_full FROM ({cells.rows}) WHERE cell IS NOT NULL"
    word = f"regexp_extract(cell, {text(f'(?i)^({_FOOTER})')}, 1)"
    starts = f"SELECT cell[:16] AS cell, count(*) AS n FROM ({firsts}) GROUP BY 1"
    counts = dict(connection.execute(f"SELECT lower({word}), sum(n) FROM ({starts}) GROUP BY 1").fetchall())
    if not any(0 < count <= _TAIL for start, count in counts.items() if start):
        return ()
    # Someone may be called Page, so a row with every cell filled must be a total or have a label.
    fits = f"NOT is_full OR contains(cell, ':') OR regexp_full_match(cell, {text(f'(?i){_TOTALS}')})"
    last = (
        f"SELECT cell, CASE WHEN {fits} THEN {word} END FROM ({firsts} OFFSET {max(1, sum(counts.values()) - _TAIL)})"
    )
    tail = reversed(connection.execute(last).fetchall())
    words = [
        start for _, start in takewhile(lambda row: row[1] and not re.match(r"\w\w", row[0][len(row[1]) - 1 :]), tail)
    ]
    own = Counter(map(str.lower, words))
    elsewhere = [start for start, count in counts.items() if start and count > own[start]]
    return tuple(dict.fromkeys(w for w in reversed(words) if not any(each.startswith(w.lower()) for each in elsewhere)))

"""Keeps one CSV row's quotes from changing how the other rows are read.

A quote that is never closed would make one field of everyone after it. The line that opens it is left out. Where
records may span lines, a later row's quote can seem to close it. Where they may not, each line is judged by itself.
DuckDB can lose a byte or repeat a row beside an empty line or mixed line endings, so a copy is made without those.
It drops a byte order mark from the first row alone, so the copy has none at the start of any row.
"""

import mmap
import os
import re
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hushql.engines.files.encoding import opened

MAX_ROW_BYTES = 1_000_000
"""A longer row of several lines is left out whole, before the engine can give up on it half way through."""

_CHUNK, _STRETCH = 1 << 20, 1 << 25
"""Bytes that are looked at together, and that one thread takes."""
_END = r"(?:[\r\n]|\Z)"
_LINE = re.compile(rf"[^\r\n]*+{_END}".encode())
_MARKS = re.compile(b"\\A(?:%b)+" % BOM_UTF8)
_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


@dataclass(frozen=True)
class Body:
    path: str
    has_header: bool
    several_lines: bool
    """Whether any row has them."""
    has_blanks: bool
    """False only if no row is blank in all of the columns that are read."""
    cut: tuple[bytes, ...]
    """The start of each row that was left out."""


def well_quoted(
    path: str, start: int, in_place: bool, delimiter: str, width: int, multiline: bool, scratch: Path
) -> Body:
    """Gives the rows from the offset `start`. They are copied unless `in_place` is set and every row is well quoted."""
    plain, has_blanks = _survey(path, start, delimiter, width)
    if plain is None and in_place:
        return Body(path, start > 0, False, has_blanks, ())
    with opened(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        unusual = [] if plain is None else list(_unusual_rows(text, plain, delimiter, multiline))
        cut = tuple(text[first : min(last, first + 200)] for (first, last), sound in unusual if not sound)
        with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
            for (first, last), sound in [*unusual, ((len(text), len(text)), False)]:
                while start < first:
                    end = min(_past(_LINE, text, start + _CHUNK), first)
                    lines = (stretch := text[start:end]).splitlines()
                    lines = [_MARKS.sub(b"", line) for line in lines] if BOM_UTF8 in stretch else lines
                    copy.write(b"\n".join([*filter(None, lines), b""]))
                    start = end
                if sound:
                    copy.write(_MARKS.sub(b"", text[first:last]).rstrip(b"\r\n") + b"\n")
                start = last
    return Body(copy.name, False, any(sound for _, sound in unusual), has_blanks, cut)


def spanning_records(path: str, start: int, delimiter: str, width: int) -> Iterator[bytes]:
    """Yields each record from the offset `start` in which a quote opens on one line and closes on a later one."""
    plain, _ = _survey(path, start, delimiter, width)
    if plain is None:
        return
    with opened(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        for (first, last), _ in _unusual_rows(text, plain, delimiter, multiline=True):
            if last > _past(_LINE, text, first):
                yield text[first:last]


def _survey(path: str, start: int, delimiter: str, width: int) -> tuple[int | None, bool]:
    """Gives an offset before which each row is one well-quoted line (None if all are), and whether any may be blank."""
    size = Path(path).stat().st_size
    with opened(path) as file:
        cuts, crlf = [start], file.readline(MAX_ROW_BYTES).endswith(b"\r\n")
        for place in range(start + _STRETCH, size, _STRETCH):
            file.seek(place)
            if file.readline(MAX_ROW_BYTES).endswith(b"\n"):
                cuts.append(file.tell())
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        found = list(pool.map(partial(_survey_stretch, path, delimiter, width, crlf), cuts, [*cuts[1:], size]))
    return next((odd for odd, _ in found if odd is not None), None), any(blanks for _, blanks in found)


def _survey_stretch(path: str, delimiter: str, width: int, crlf: bool, start: int, end: int) -> tuple[int | None, bool]:
    """Does `_survey` for part of the file. It reads whole lines into one buffer, since fresh memory is slow."""
    has_blanks = False
    spaces, between = ' \t\u00a0"'.replace(delimiter, ""), re.escape(delimiter)
    blank = re.compile(rf"[\r\n](?:[{spaces}]*+{between}){{{width - 1}}}[{spaces}]*+[{between}\r\n]".encode())
    borders, gaps = (np.isin(np.arange(256), list(f'{delimiter}"{more}'.encode())) for more in ("\r\n", spaces))
    text = bytearray(b"\n") * (min(_CHUNK + MAX_ROW_BYTES, max(end - start, 0)) + 3)
    data, (marks, more) = np.frombuffer(text, np.uint8), np.empty((2, len(text)), np.bool_)
    with opened(path) as file:
        file.seek(start)
        while start < end and (read := file.readinto(memoryview(text)[1 : 1 + min(_CHUNK, end - start)])):  # type: ignore[attr-defined]
            rest = b"" if text[read] == _NEWLINE else file.readline(min(MAX_ROW_BYTES, end - start - read))
            size = read + len(rest) + 2
            text[1 + read : size + 1] = rest + b"\n\n"
            if text.find(BOM_UTF8[0], 0, size) > 0 and text.find(b"\n" + BOM_UTF8, 0, size) >= 0:
                return start, True
            np.equal(data[:size], _NEWLINE, out=marks[:size])
            for each in (each for each in (_QUOTE, _RETURN) if text.find(each, 0, size) > 0):
                marks[:size] |= np.equal(data[:size], each, out=more[:size])
            places = np.flatnonzero(marks[:size])
            found = data.take(places)
            is_quote, returns = found == _QUOTE, places.compress(found == _RETURN)
            lines = places.compress(~is_quote)[:-1]
            lengths = np.diff(lines[data[lines] == _NEWLINE] if len(returns) else lines) - 1 - crlf
            if len(returns) != len(lengths) * crlf or (data[returns + 1] != _NEWLINE).any() or not lengths.all():
                return start, True
            quotes = np.flatnonzero(is_quote)
            # Quotes pair up within each line, and each pair opens and closes a field or is part of a doubled quote.
            opening, closing = quotes[::2], quotes[1::2]
            if len(rest) == MAX_ROW_BYTES or len(quotes) % 2 or (closing - opening != 1).any():
                return start, True
            if not borders.take(data.take([places.take(opening) - 1, places.take(closing) + 1])).all():
                return start, True
            # A blank row starts with a separator, a space, or a quote that closes at once.
            doubtful = lines.compress(gaps.take(data.take(lines + 1)))
            if not has_blanks and ((data[doubtful + 1] != _QUOTE) | gaps[data[doubtful + 2]]).any():
                has_blanks = bool(blank.search(text, 0, size + 1))
            start += size - 2
    return None, has_blanks


def _row(delimiter: str, barred: str) -> str:
    """Gives a row's pattern, with nothing `barred` in quotes. A quote opens at a field's start, or one space in."""
    between = re.escape(delimiter)
    field = rf'(?: ?"(?:[^"{barred}]++|"")*+" *+|(?! ?")[^{between}\r\n]*+)'
    return rf"(?:{BOM_UTF8.decode()})*+(?:{field}{between})*+{field}{_END}"


def _unusual_rows(
    text: mmap.mmap, start: int, delimiter: str, multiline: bool
) -> Iterator[tuple[tuple[int, int], bool]]:
    """Yields where each row lies that is not one well-quoted line, and whether it can be read all the same."""
    one_line = _row(delimiter, r"\r\n")
    usual = re.compile(rf'(?:[^"]*[\r\n]|{one_line})*+'.encode())
    several_lines = re.compile(_row(delimiter, "").encode())
    while (start := _past(usual, text, start)) < len(text):
        end = _past(several_lines, text, start) if multiline else start
        sound = 0 < end - start <= MAX_ROW_BYTES
        end = max(end, _past(_LINE, text, start))
        yield (start, end), sound
        start = end


def _past(pattern: re.Pattern[bytes], text: mmap.mmap, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start

"""Keeps one CSV row's quotes from changing how the other rows are read.

A quote that is never closed would make one field of everyone after it. The line that opens it is left out.
"""

import mmap
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hushql.files.encoding import CHUNK, opened

MAX_ROW_BYTES = 1_000_000
"""A longer row of several lines is left out whole, before the engine can give up on it half way through."""

_END = r"(?:[\r\n]|\Z)"
_LINE = re.compile(rf"[^\r\n]*+{_END}".encode())
_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


@dataclass(frozen=True)
class Body:
    path: str
    has_header: bool
    several_lines: bool
    """Whether any row has them."""
    has_blanks: bool
    """False only if no row is all separators and spaces."""
    cut: tuple[bytes, ...]
    """The start of each row that was left out."""


def well_quoted(path: str, start: int, in_place: bool, delimiter: str, scratch: Path) -> Body:
    """The rows from the offset `start`: in the file itself if it may stay `in_place` and has no bad row, or a copy."""
    plain, has_blanks = _survey(path, start, delimiter)
    if plain is None and in_place:
        return Body(path, start > 0, False, has_blanks, ())
    with opened(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        unusual = [] if plain is None else list(_unusual_rows(text, plain, delimiter))
        cuts = [end for span, sound in unusual if not sound for end in span]
        cut = tuple(text[first : min(last, first + 200)] for first, last in zip(cuts[::2], cuts[1::2], strict=True))
        if cuts or not in_place:
            with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy, memoryview(text) as view:
                for first, last in zip([start, *cuts[1::2]], [*cuts[::2], len(text)], strict=True):
                    copy.write(view[first:last])
            path, start = copy.name, 0
    return Body(path, start > 0, any(sound for _, sound in unusual), has_blanks, cut)


def _survey(path: str, start: int, delimiter: str) -> tuple[int | None, bool]:
    """An offset before which every row is one well-quoted line, or None if all are; and `has_blanks`."""
    between, has_blanks = delimiter.encode(), False
    blank = re.compile(rf'[\r\n][ \t"{re.escape(delimiter)}]++(?:[\r\n]|\Z)'.encode())
    with opened(path) as file:
        file.seek(start)
        while chunk := file.read(CHUNK):
            chunk += file.readline(MAX_ROW_BYTES)
            whole = chunk.endswith(b"\n") or not file.peek(1)  # type: ignore[attr-defined]
            data = np.frombuffer(b"".join((b"\n", chunk, b"\n")), np.uint8)
            breaks = np.flatnonzero((data == _NEWLINE) | (data == _RETURN) if b"\r" in chunk else data == _NEWLINE)
            if not whole or (b'"' in chunk and not _is_plain(data, breaks, between[0])):
                return start, True
            # A blank row starts with a separator, a space, or a quote that closes at once.
            first, second = data[breaks[:-1] + 1], data[np.minimum(breaks[:-1] + 2, len(data) - 1)]
            edges = [between[0], *b" \t"]
            if (
                not has_blanks
                and (np.isin(first, edges) | ((first == _QUOTE) & np.isin(second, [_QUOTE, *edges]))).any()
            ):
                has_blanks = bool(blank.search(b"\n" + chunk))
            start += len(chunk)
    return None, has_blanks


def _is_plain(data: np.ndarray, breaks: np.ndarray, delimiter: int) -> bool:
    """Quotes pair up within each line, and each pair opens and closes a field, or is part of a doubled quote."""
    quotes = np.flatnonzero(data == _QUOTE)
    beside = np.zeros(256, dtype=np.bool_)
    beside[[delimiter, _QUOTE, _RETURN, _NEWLINE]] = True
    if (np.searchsorted(quotes, breaks) & 1).any():
        return False
    return bool(beside[data[quotes[::2] - 1]].all() and beside[data[quotes[1::2] + 1]].all())


def _row(delimiter: str, barred: str) -> str:
    """`barred` is what may not come between quotes. A quote opens only at a field's start, or one space in."""
    between = re.escape(delimiter)
    field = rf'(?: ?"(?:[^"{barred}]++|"")*+" *+|(?! ?")[^{between}\r\n]*+)'
    return rf"(?:{field}{between})*+{field}{_END}"


def _unusual_rows(text: mmap.mmap, start: int, delimiter: str) -> Iterator[tuple[tuple[int, int], bool]]:
    """Where each row lies that is not one well-quoted line, and whether it can be read all the same."""
    one_line = _row(delimiter, r"\r\n")
    usual = re.compile(rf'(?:[^"]*[\r\n]|{one_line})*+'.encode())
    several_lines = re.compile(_row(delimiter, "").encode())
    while (start := _past(usual, text, start)) < len(text):
        end = _past(several_lines, text, start)
        sound = 0 < end - start <= MAX_ROW_BYTES
        end = max(end, _past(_LINE, text, start))
        yield (start, end), sound
        start = end


def _past(pattern: re.Pattern[bytes], text: mmap.mmap, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start

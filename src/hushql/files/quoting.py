"""Keeps one CSV row's quotes from changing how the other rows are read.

A quote that is never closed would make one field of everyone after it. The line that opens it is left out.
"""

import gzip
import mmap
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from hushql.errors import DataError

MAX_ROW_BYTES = 1_000_000
"""A longer row of several lines is left out whole, before the engine can give up on it half way through."""

_END = r"(?:[\r\n]|\Z)"
_LINE = re.compile(rf"[^\r\n]*+{_END}".encode())


def well_quoted(path: str, delimiter: str, folder: Path) -> tuple[str, bool]:
    """The file, or a copy in `folder` without its bad rows; and whether any row has several lines."""
    with ExitStack() as stack:
        try:
            text = _mapped(stack, path, folder)
            unusual = list(_unusual_rows(text, delimiter))
            if cuts := [end for span, sound in unusual if not sound for end in span]:
                copy = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".csv", dir=folder, delete=False))
                view = stack.enter_context(memoryview(text))
                for start, end in zip([0, *cuts[1::2]], [*cuts[::2], len(text)], strict=True):
                    copy.write(view[start:end])
                path = copy.name
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"{path} cannot be read: {error}.") from None
    return path, any(sound for _, sound in unusual)


def _mapped(stack: ExitStack, path: str, folder: Path) -> mmap.mmap:
    if path.lower().endswith(".gz"):
        with gzip.open(path) as packed, tempfile.TemporaryFile(dir=folder) as unpacked:
            shutil.copyfileobj(packed, unpacked)
            unpacked.flush()
            return stack.enter_context(mmap.mmap(unpacked.fileno(), 0, access=mmap.ACCESS_READ))
    with open(path, "rb") as file:
        return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _row(delimiter: str, barred: str) -> str:
    """`barred` is what may not come between quotes. A quote opens only at a field's start, or one space in."""
    between = re.escape(delimiter)
    field = rf'(?: ?"(?:[^"{barred}]++|"")*+" *+|(?! ?")[^{between}\r\n]*+)'
    return rf"(?:{field}{between})*+{field}{_END}"


def _unusual_rows(text: mmap.mmap, delimiter: str) -> Iterator[tuple[tuple[int, int], bool]]:
    """Where each row lies that is not one well-quoted line, and whether it can be read all the same."""
    one_line = _row(delimiter, r"\r\n")
    usual = re.compile(rf'(?:[^"]*[\r\n]|{one_line})*+'.encode())
    several_lines = re.compile(_row(delimiter, "").encode())
    start = _past(_LINE, text, 0)
    while (start := _past(usual, text, start)) < len(text):
        end = _past(several_lines, text, start)
        sound = 0 < end - start <= MAX_ROW_BYTES
        end = max(end, _past(_LINE, text, start))
        yield (start, end), sound
        start = end


def _past(pattern: re.Pattern[bytes], text: mmap.mmap, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start

"""From a file's bytes to UTF-8."""

import codecs
import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from hushql.errors import DataError

CHUNK = 1 << 22
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


@contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    try:
        with (gzip.open if str(path).lower().endswith(".gz") else open)(path, "rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read: {reason}. Check the file, or export it again.") from None


def _marked(path: str | Path) -> str | None:
    with opened(path) as file:
        start = file.read(4)
    return next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)


@contextmanager
def decoded(path: str | Path, encoding: str | None) -> Iterator[IO[str]]:
    """Opens text in `encoding` or UTF-8, unless a byte order mark overrules it. A bad byte spoils one character."""
    encoding = _marked(path) or encoding or "utf-8"
    with opened(path) as file:
        yield io.TextIOWrapper(file, encoding, errors="replace", newline="")


def as_utf8(path: str, encoding: str | None, scratch: Path) -> str:
    """Gives the path itself if the file is plain UTF-8, and otherwise that of a copy which is."""
    name = codecs.lookup(_marked(path) or encoding or "utf-8").name
    if name.startswith("utf-8") and not path.lower().endswith(".gz"):
        return path
    with (
        decoded(path, encoding) as text,
        tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=scratch, delete=False) as copy,
    ):
        shutil.copyfileobj(text, copy, CHUNK)
    return copy.name


def sniff_encoding(path: str | Path) -> str | None:
    """Guesses an encoding, or gives None if a mark or UTF-8 will do. Text that is mostly not UTF-8 is Windows-1252."""
    if _marked(path):
        return None
    decoder, good, bad = codecs.getincrementaldecoder("utf-8")("replace"), 0, 0
    with opened(path) as file:
        start = chunk = file.read(CHUNK)
        for name, zeros in (("utf-16-le", start[1:400:2]), ("utf-16-be", start[:400:2])):
            if zeros.count(0) * 2 > len(zeros):
                return name
        while chunk:
            if not chunk.isascii():
                text = decoder.decode(chunk)
                bad += (spoilt := text.count("\ufffd"))
                good += len(text) - len(text.encode("ascii", "ignore")) - spoilt
            chunk = file.read(CHUNK)
    return "cp1252" if bad > good else None

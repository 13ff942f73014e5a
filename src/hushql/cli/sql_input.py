"""The analyst's SQL, from an argument, a file or standard input."""

import codecs
import json
import sys
from pathlib import Path

from hushql.errors import Error

_MOST_BYTES = 2**22
"""The most that is read. It is above the limit on SQL in any encoding, so a cut input is refused as too long."""


def read_sql(argument: str | None, file: Path | None) -> str:
    if (argument is None) == (file is None):
        raise Error("Give the SQL once: as an argument, with --file, or as - for standard input.")
    if argument is not None and argument != "-":
        return _decode(argument.encode("utf-8", "surrogateescape"), "the SQL")
    if file is None or file == Path("-"):
        if sys.stdin is None:
            raise Error("Cannot read the SQL: standard input is closed.")
        return _decode(sys.stdin.buffer.read(_MOST_BYTES), "standard input")
    try:
        with file.open("rb") as stream:
            return _decode(stream.read(_MOST_BYTES), str(file))
    except OSError as error:
        raise Error(f"Cannot read {file}: {error.strerror}.") from None


def _decode(data: bytes, source: str) -> str:
    # SQL opens with an ASCII character as JSON does, so the same test tells UTF-8, -16 and -32 apart.
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    try:
        return decoder.decode(data, final=len(data) < _MOST_BYTES)
    except UnicodeError:
        raise Error(f"Cannot read {source}: it is not UTF-8 or UTF-16 text.") from None

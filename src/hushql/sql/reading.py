"""Reads SQL from a file or a stream, in UTF-8, UTF-16 or UTF-32."""

import codecs
import json
from pathlib import Path
from typing import BinaryIO

from hushql.errors import Error

_MOST_BYTES = 2**22
"""The most that is read. It is above the limit on SQL in any encoding, so a cut input is refused as too long."""


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path))
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror}.") from None


def read_stream(stream: BinaryIO, source: str) -> str:
    data = stream.read(_MOST_BYTES)
    # SQL opens with an ASCII character as JSON does, so the same test tells UTF-8, -16 and -32 apart.
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    try:
        return decoder.decode(data, final=len(data) < _MOST_BYTES)
    except UnicodeError:
        raise Error(f"Cannot read {source}: it is not UTF-8 or UTF-16 text.") from None

"""Standard output and standard error, which may be closed, full, or in any encoding."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from hushql.display.text import inert_lines
from hushql.errors import Error

_CLOSED_PIPE = 141
"""What a shell reports for a program that SIGPIPE ended."""


class InertStream(io.StringIO):
    """A standard error that escapes control characters, so that no writer, Typer included, can steer the terminal."""

    def __init__(self, stream: TextIO | None) -> None:
        super().__init__()
        self._stream = stream

    def write(self, text: str) -> int:
        inert = inert_lines(text)
        if self._stream is not None:
            with suppress(OSError):
                _write(self._stream, inert)
        return len(text)


def show(text: str, encoding: str | None = None) -> None:
    """Print a result, in the terminal's encoding unless one is given."""
    if sys.stdout is None:
        raise Error("Cannot write the result: standard output is closed.")
    try:
        _write(sys.stdout, inert_lines(text) + "\n", encoding)
    except BrokenPipeError:
        sys.exit(_CLOSED_PIPE)
    except OSError as error:
        raise Error(f"Cannot write the result: {error.strerror}.") from None


def tell(text: str) -> None:
    """Print a note or an error on standard error."""
    sys.stderr.write(text + "\n")


def _write(stream: TextIO, text: str, encoding: str | None = None) -> None:
    encoding = encoding or stream.encoding
    if not "±".encode(encoding, "ignore"):
        text = text.replace("±", "+/-")
    remaining = memoryview(text.encode(encoding, "backslashreplace"))
    try:
        while remaining:
            # Under `python -u` the stream is raw, and may take only a part.
            remaining = remaining[stream.buffer.write(remaining) :]
        stream.buffer.flush()
    except OSError:
        # Python flushes again as it exits, and would report the same failure in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise

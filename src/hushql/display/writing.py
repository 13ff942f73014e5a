"""Writes files whole or not at all, and CSV that is safe to open in a spreadsheet."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hushql.errors import Error

_STARTS = "[=+\\-@\uff1d\uff0b\uff0d\uff20]"
"""The characters that start a formula. The last four are full-width forms, which East Asian spreadsheets run."""
FORMULA = f"^(?:[\t\r]|[\\s\u00a0\u3000]*{_STARTS})"
NEGATIVE = r"^-[0-9][0-9.,]*$"


def as_text(value: str) -> str:
    """The value, with a leading apostrophe if a spreadsheet would otherwise run it as a formula."""
    return f"'{value}" if re.match(FORMULA, value) and not re.fullmatch(NEGATIVE, value) else value


def unescaped(value: str) -> str:
    return value[1:] if value.startswith("'") and as_text(value[1:]) == value else value


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` only if the block succeeds, and after it is synced."""
    unfinished = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        unfinished.touch(exist_ok=False)
        yield unfinished
        with unfinished.open("rb+") as file:
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror or error}. Name another file.") from None
    finally:
        if os.path.lexists(unfinished):
            unfinished.unlink()

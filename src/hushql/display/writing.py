"""Writes files whole or not at all, and CSV that is safe to open in a spreadsheet."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hushql.errors import Error

_STARTS = "[=+\\-@\uff1d\uff0b\uff0d\uff20]"
"""The last four are the full-width forms, which East Asian spreadsheets also run."""
FORMULA = f"^(?:[\t\r]|[\\s\u00a0\u3000]*{_STARTS})"
NEGATIVE = r"^-[0-9][0-9.,]*$"


def as_text(value: str) -> str:
    """With a leading apostrophe, if a spreadsheet would run it as a formula."""
    return f"'{value}" if re.match(FORMULA, value) and not re.fullmatch(NEGATIVE, value) else value


def unescaped(value: str) -> str:
    return value[1:] if value.startswith("'") and as_text(value[1:]) == value else value


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path beside the target, which takes its place once it is written and synced."""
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

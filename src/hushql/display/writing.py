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


def check_writable(path: Path, what: str) -> None:
    """Fail if no file can be written there. `what` names its contents for the message."""
    if reason := _obstacle(path):
        raise Error(f"Cannot write {what} to {path}: {reason}.")


def check_replaceable(path: Path, what: str) -> None:
    """The same for a file that `replacing` will write, which needs a temporary file beside it."""
    check_writable(path, what)
    if not os.access(followed(path).parent, os.W_OK):
        raise Error(f"Cannot write {what} to {path}: its folder is read-only. Name another file.")


def followed(path: Path) -> Path:
    """A link is kept, and the file that it leads to is replaced."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _obstacle(path: Path) -> str:
    if not os.path.isdir(path.parent):
        return f"there is no folder {path.parent}. Create it first"
    if not os.path.exists(path):
        # Only trying shows that a name is too long, or that a link leads nowhere.
        target = Path(os.path.realpath(path))
        try:
            target.touch(exist_ok=False)
            target.unlink()
        except OSError as error:
            return f"{error.strerror}. Name another file"
    elif os.path.isdir(path) or not os.access(path, os.W_OK):
        return "it is a folder, or is read-only. Name another file"
    return ""


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` only if the block succeeds, and after it is synced."""
    unfinished = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        unfinished.touch(mode, exist_ok=False)
        yield unfinished
        with unfinished.open("rb+") as file:
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror or error}. Name another file.") from None
    finally:
        if os.path.lexists(unfinished):
            unfinished.unlink()

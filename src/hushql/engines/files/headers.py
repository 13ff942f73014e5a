"""The names of a table's columns, from its header or its layout."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from hushql.engines.files.source import NoTable
from hushql.policy import Layout

Names = tuple[str, ...]
"""By position. A column with no name is not read."""


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def names_of(header: Sequence[str], layout: Layout, path: str) -> Names:
    names = list(layout.names or (" ".join(tidy(cell).split()) for cell in header))
    while names and not names[-1]:
        names.pop()
    if not names or any("\0" in name or "\ufffd" in name for name in names):
        raise NoTable(
            f"{path} is empty, or its header is not text in {layout.encoding or 'UTF-8'}. Export it again, or let "
            "`hushql init` find its encoding and header."
        )
    seen: set[str] = set()
    for name in filter(None, names):
        if name.lower() in seen:
            raise NoTable(f"The header of {path} has {name[:60]!r} twice. Rename one, or give all the names yourself.")
        seen.add(name.lower())
    return tuple(names)


def loosely(name: str) -> str:
    """Reduces a name to its letters and digits, so that `Marital Status` matches `marital-status`."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold()) or name


def find(name: str, known: Iterable[str]) -> str | None:
    """Gives the known name that `name` spells, exactly or loosely, if there is just one."""
    known = list(known)
    matches = [each for each in known if each == name] or [each for each in known if loosely(each) == loosely(name)]
    return matches[0] if len(matches) == 1 else None

"""How a text file is encoded and split, and how a column of it spells its numbers or dates."""

import re
from dataclasses import dataclass

from hushql.algebra.types import Type

_NUMBER = re.compile(r"([^\d]*)1([,. ']?)234([.,])5([^\d]*)")
_DATE = re.compile(r"(%[dmYybB]|[^%\0])+")


@dataclass(frozen=True)
class NumberFormat:
    decimal: str
    thousands: str = ""
    unit: str = ""


PLAIN = NumberFormat(".")
MILLISECONDS = "milliseconds"
"""The format of a column of a SQLite file whose numbers are all Unix time in milliseconds."""


def number_format(sample: str) -> NumberFormat:
    """Reads a number format from a sample, which must be 1234.5 as the file would write it."""
    found = _NUMBER.fullmatch(sample)
    if not found or found[2] == found[3] or (found[1].strip() and found[4].strip()) or "\0" in sample:
        raise ValueError('must show how the file writes 1234.5, such as "1.234,5", "1234,5" or "$1,234.5".')
    return NumberFormat(found[3], found[2], (found[1] + found[4]).strip())


def check_format(spelling: str, kind: Type | None) -> None:
    if kind is None or kind.is_duration or not (kind.numeric or kind.temporal):
        raise ValueError("applies only to a number, date or timestamp. Declare the column's `type`, or remove it.")
    parts = re.findall("%(.)", spelling.lower().replace("%b", "%m"))
    if kind.numeric:
        number_format(spelling)
    elif spelling != MILLISECONDS and (not _DATE.fullmatch(spelling) or sorted(parts) != ["d", "m", "y"]):
        raise ValueError(
            'must give the day, month and year once each, such as "%d/%m/%Y", from %d, %m, %b, %B, %y and %Y. '
            "A time of day after them is read without being asked for."
        )


def delimiter(given: str) -> str:
    character = "\t" if given.lower() in ("tab", "\\t") else given
    if len(character) != 1 or not character.isascii() or character.isalnum() or character in '"\r\n\0':
        raise ValueError('must be one punctuation mark other than a quote, or "tab".')
    return character


def encoding(name: str) -> str:
    try:
        b"a\0".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(f'`{name}` is not an encoding of text. Try "utf-8", "utf-16" or "cp1252".') from None
    return name

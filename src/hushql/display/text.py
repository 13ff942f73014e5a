"""Answers as text for a terminal: aligned, rounded to the digits that noise leaves, with controls escaped."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import zip_longest

from rich.cells import cell_len

from hushql.algebra.types import Value
from hushql.display.digits import rough, with_interval
from hushql.display.durations import duration_text

_LEGENDS = {
    "?": "This row cannot be told from noise.",
    "~": "This row shows an estimate, because noise swamped what was measured.",
}

_UNUSUAL = re.compile(r"[^ -~]")
_UNUSUAL_IN_LINES = re.compile(r"[^ -~\n\t]")
_UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\u200c\u200d"
"""Format characters that Persian, Indic scripts and emoji need, and that reorder nothing."""


def inert(text: str) -> str:
    """The text on one line. Characters that could steer a terminal or reorder text are escaped, as in `\\x1b`."""
    return text if text.isprintable() else _UNUSUAL.sub(_spell_out, text)


def inert_lines(text: str) -> str:
    """Like `inert`, but line feeds and tabs stay."""
    return _UNUSUAL_IN_LINES.sub(_spell_out, text)


def table(
    columns: Sequence[str],
    rows: Sequence[Sequence[Value]],
    intervals: Sequence[Sequence[Sequence[Value] | None]] = (),
    noisy: Sequence[bool] = (),
    estimated: Sequence[bool] = (),
    has_noise: Sequence[bool] = (),
) -> str:
    """Lay out the rows under their header, one line each however long. `has_noise` has a flag for each column."""
    laid_out = [
        _column(name, [row[i] for row in rows], [row[i] for row in intervals] or [None] * len(rows), is_rough)
        for i, (name, is_rough) in enumerate(zip(columns, has_noise or [False] * len(columns), strict=True))
    ]
    marks = marks_of(noisy, estimated)
    if any(marks):
        laid_out.append(["", "", *marks])
    lines = ["  ".join(cells).rstrip() for cells in zip(*laid_out, strict=True)]
    if not rows:
        lines.append("(no rows)")
    if any(marks):
        lines += ["", *legends(marks)]
    return "\n".join(lines)


def marks_of(noisy: Sequence[bool], estimated: Sequence[bool]) -> list[str]:
    return ["~" if is_estimate else "?" if is_noisy else "" for is_noisy, is_estimate in zip_longest(noisy, estimated)]


def legends(marks: Sequence[str]) -> list[str]:
    return [f"{mark} {legend}" for mark, legend in _LEGENDS.items() if mark in marks]


def listed(phrases: list[str]) -> str:
    *most, last = dict.fromkeys(phrases)
    return f"{', '.join(most)} and {last}" if most else last


def moment_text(time: datetime) -> str:
    """A time in UTC, for the middle of a sentence."""
    return f"{time:%Y-%m-%d at %H:%M} UTC"


def exact_text(value: Value) -> str:
    """A value in full, as SQL would print it."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case timedelta():
            return duration_text(value)
        case Decimal():
            return f"{value:f}"
        case _:
            return str(value)


def _spell_out(match: re.Match[str]) -> str:
    character = match[0]
    if character in _JOINERS or unicodedata.category(character) not in _UNSAFE_CATEGORIES:
        return character
    return character.encode("unicode_escape").decode()


def _column(name: str, values: list[Value], intervals: list[Sequence[Value] | None], has_noise: bool) -> list[str]:
    """The header, its rule and the cells, all of one width."""
    cells = [cell_text(value, interval, has_noise) for value, interval in zip(values, intervals, strict=True)]
    numeric = any(type(value) in (int, float, Decimal, timedelta) for value in values)
    texts = [text for text, _ in cells]
    if interval_width := max((len(interval) for _, interval in cells), default=0):
        texts = [f"{text} {interval.ljust(interval_width)}" for text, interval in cells]
    texts.insert(0, inert(name))
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    width = max(widths)
    padded = [
        " " * (width - used) + text if numeric else text + " " * (width - used)
        for text, used in zip(texts, widths, strict=True)
    ]
    return [padded[0], "-" * width, *padded[1:]]


def cell_text(value: Value, interval: Sequence[Value] | None, has_noise: bool = False) -> tuple[str, str]:
    """The text of the value, and of its interval. A value with no interval is in full unless it `has_noise`."""
    if isinstance(value, str):
        return f"'{value}'" if value in ("", "NULL") else inert(rough(value) if has_noise else value), ""
    if value is None or interval is None:
        return rough(value) if has_noise else exact_text(value), ""
    return with_interval(value, interval)


def distinct_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """The names, with a number added to each that is taken or repeats an earlier one."""
    used, reserved = set(taken), set(names)
    distinct = []
    for name in names:
        candidate, number = name, 1
        while candidate in used or (number > 1 and candidate in reserved):
            number += 1
            candidate = f"{name}_{number}"
        used.add(candidate)
        distinct.append(candidate)
    return distinct

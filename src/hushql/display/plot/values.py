"""An answer's values as a chart needs them: numbers to place, and short escaped text to print."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from hushql.algebra.types import Value
from hushql.display.text import cell_text, inert

BETWEEN_KEYS = " · "
_LONGEST_LABEL = 60
_NOT_IN_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}


def number(value: Value) -> float | None:
    """The value as a float, or None if it is not a finite number."""
    if isinstance(value, bool) or not isinstance(value, (int, float, Decimal)):
        return None
    return float(value) if math.isfinite(value) else None


def position(value: Value) -> float | None:
    """Like `number`, but a date or a timestamp is its milliseconds since 1970, in no time zone."""
    if not isinstance(value, date):
        return number(value)
    moment = value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment - datetime(1970, 1, 1)) / timedelta(milliseconds=1)


def short(text: str, most: int = 40) -> str:
    """Escape a text and shorten it. The cut is in the middle, because long names often differ only at the end."""
    text = inert(text).translate(_NOT_IN_XML)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[1 - most // 3 :]}"


def label(cells: Iterable[tuple[Value, bool]]) -> str:
    """The name of a bar or a line, from some values that each come with whether they have noise."""
    texts = [
        cell_text(value, None, has_noise)[0].removesuffix(" 00:00:00" if isinstance(value, datetime) else "")
        for value, has_noise in cells
    ]
    whole = BETWEEN_KEYS.join(map(short, texts))
    if len(whole) <= _LONGEST_LABEL:
        return whole
    # Each key is shortened, so that a long one does not push out the next.
    share = _LONGEST_LABEL // min(len(texts), 3) - len(BETWEEN_KEYS)
    return short(BETWEEN_KEYS.join(short(text, share) for text in texts), _LONGEST_LABEL)


def figure(value: Value, interval: Sequence[Value] | None, has_noise: bool = False) -> str:
    """A value's text. It is rounded as in a table if it has an interval, and otherwise to about five digits."""
    size = number(value)
    if interval is not None or size is None:
        return short(" ".join(cell_text(value, interval, has_noise)).rstrip(), 60)
    return f"{size:,.0f}" if 1e4 <= abs(size) < 1e15 else f"{size:,.5g}"

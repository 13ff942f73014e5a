"""Times of day as text, and as the seconds since midnight that the algebra holds."""

import re
from datetime import datetime, time, timedelta

from hushql.algebra.build import call, cast, meant_as, when
from hushql.algebra.expressions import Expression
from hushql.algebra.ranges import DAY
from hushql.algebra.types import FLOAT, INTEGER, TEXT, TIME, Type, decimal

CLOCK = "^ *(([01]?[0-9]|2[0-3]):[0-5][0-9](|:[0-5][0-9]|:[0-5][0-9][.][0-9]{1,9})|24:00|24:00:00) *$"
"""Matches the text of a time of day. Every engine reads this pattern alike."""


def seconds_of(text: str) -> float | None:
    """The time of day that the text gives, or None."""
    if not re.fullmatch(CLOCK, text):
        return None
    return round(sum(float(part) * size for part, size in zip(text.split(":"), (3600, 60, 1), strict=False)), 6)


def time_at(seconds: float) -> time:
    """Noise can put a time outside the day, and it then counts as the nearer end. So does 24:00."""
    return time.max if seconds >= DAY else (datetime.min + timedelta(seconds=max(seconds, 0))).time()


def seconds_in(clock: time) -> float:
    return (datetime.combine(datetime.min, clock) - datetime.min).total_seconds()


def read_time(text: Expression) -> Expression:
    """Reads text as a time of day, or as NULL."""

    def part(place: int, kind: Type) -> Expression:
        return call("coalesce", cast(call("split_part", text, ":", place), kind), 0)

    minutes = call("add", call("multiply", part(1, INTEGER), 60), part(2, INTEGER))
    seconds = cast(call("add", call("multiply", minutes, 60), part(3, decimal(8, 6))), FLOAT)
    return meant_as(when(call("regexp_matches", text, CLOCK), seconds), TIME)


def time_text(value: Expression) -> Expression:
    """A time of day as SQL prints it, such as 09:30:00 or 09:30:00.25."""
    micros = cast(call("multiply", value, 1e6), INTEGER)

    def digits(size: int, count: int, width: int = 2) -> Expression:
        number = call("remainder", call("quotient", micros, size), count)
        return call("right", cast(call("add", number, 10**width), TEXT), width)

    fraction = call("rtrim", call("rtrim", call("concat", ".", digits(1, 10**6, 6)), "0"), ".")
    return call("concat", digits(3600 * 10**6, 25), ":", digits(60 * 10**6, 60), ":", digits(10**6, 60), fraction)

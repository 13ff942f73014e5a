"""The units of time, and the text of an interval."""

import re
from decimal import Decimal

from hushql.algebra.expressions import TypeMismatch
from hushql.algebra.operators import TIME_UNITS
from hushql.algebra.ranges import DAY

MONTHS = {"decade": 120, "year": 12, "quarter": 3, "month": 1}
SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
CLOCK_UNITS = {unit: size for unit, size in SECONDS.items() if size < DAY}
PARTS = {
    **{name: name for name in (*TIME_UNITS, "isodow", "isoyear", "decade")},
    "dayofmonth": "day",
    "dayofweek": "dow",
    "weekday": "dow",
    "dayofyear": "doy",
    "weekofyear": "week",
}
"""The parts of a date that are also functions, each with the algebra's name for it."""

_SHORT = {"y": "year", "yr": "year", "mon": "month", "w": "week", "d": "day", "h": "hour", "hr": "hour"}
_SHORT |= {"m": "minute", "min": "minute", "s": "second", "sec": "second"}
_TERM = r"\s*(?:([+-]?\d{1,12}(?:\.\d{1,6})?)\s*([a-zA-Z]+)|([+-]?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,6})?))?)\s*"


def time_unit(word: object) -> str:
    name = str(word).lower()
    singular = name.removesuffix("s") if len(name) > 2 else name
    return PARTS.get(name) or PARTS.get(singular) or _SHORT.get(singular) or name


def read_interval(text: str) -> list[tuple[int | Decimal, str]]:
    """Reads text such as '1 year 2 days' or '01:30:00' as amounts with their units."""
    if not re.fullmatch(f"(?>{_TERM})+", text):
        raise TypeMismatch(f"{text.strip()[:40]!r} is not an interval", "Write numbers with units: '1 day 2 hours'.")
    terms: list[tuple[int | Decimal, str]] = []
    for amount, word, sign, hours, minutes, seconds in re.findall(_TERM, text):
        if not word:
            rest = Decimal(seconds) if "." in seconds else int(seconds or 0)
            terms.append((int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes) + rest), "second"))
        elif time_unit(word) not in MONTHS | SECONDS:
            raise TypeMismatch(f"an interval is a number of one of {', '.join(MONTHS | SECONDS)}")
        else:
            terms.append((Decimal(amount) if "." in amount else int(amount), time_unit(word)))
    return terms

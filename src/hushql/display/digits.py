"""Noisy values as text, with only the digits that could mean something."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from functools import cache

from hushql.algebra.types import Value
from hushql.display.durations import natural_unit

_LOPSIDED = Decimal("1.2")
"""An interval with one arm this many times the other is shown by its ends."""

_ROUGH_DIGITS = 4
"""For a fraction whose error is not known."""
_ROUGH_WHOLE_DIGITS = 6
"""For a whole number whose error is not known. It may be a year or a code, which rounding would spoil."""
_MOST_DIGITS = 10
"""For a fraction or a huge number, however small its error."""
_PLAIN_PLACES = range(-5, 15)
"""A number whose first digit is at another decimal place is written with an exponent."""

_LONG_FRACTION = re.compile(r"(?<![\d.])(?=[\d.]{12})\d+\.\d+(?:e[+-]?\d+)?(?!\.?\d)")

_ANY_SIZE = Context(prec=700)
"""Enough precision to round the largest float at the decimal place of the smallest."""


def with_interval(value: Value, interval: Sequence[Value]) -> tuple[str, str]:
    """The text of a noisy number or time, and of its interval."""
    if isinstance(value, timedelta):
        name, unit = natural_unit([value])
        text, span = with_interval(
            value / unit, [each / unit if isinstance(each, timedelta) else each for each in interval]
        )
        return f"{text} {name}", span
    middle, low, high = map(_finite, (value, *interval))
    if middle is None or low is None or high is None:
        return rough(value), f"({' to '.join(map(rough, interval))})"
    is_whole = isinstance(value, int) and middle.adjusted() in _PLAIN_PLACES
    finest = 0 if is_whole else middle.adjusted() + 1 - _MOST_DIGITS
    if low == middle == high:
        return _written(middle) if is_whole else _to_digits(middle, _MOST_DIGITS), "± 0"
    # The place is that of the half-width's first digit, or of its second if the first is 1 or 2.
    place = ((high - low) / 6).adjusted()
    step = _power_of_ten(max(place, finest) if middle or is_whole else place)
    below, above = middle - low, high - middle
    if below <= above * _LOPSIDED and above <= below * _LOPSIDED:
        return _round_to(step, middle), f"± {_round_to(step, max(below, above, step))}"
    return _round_to(step, middle), f"({_round_to(step, low, ROUND_FLOOR)} to {_round_to(step, high, ROUND_CEILING)})"


def two_figures(number: float) -> str:
    """The number to two significant figures, for advice and forecasts."""
    return f"{float(f'{number:.2g}'):,.15g}"


def rough(value: Value) -> str:
    """The text of a noisy value whose error is not known. In a text, the long fractions are shortened."""
    match value:
        case None:
            return "NULL"
        case str():
            return _LONG_FRACTION.sub(lambda found: rough(Decimal(found[0])).replace(",", ""), value)
        case datetime():
            return value.isoformat(" ", "seconds")
        case time():
            return value.isoformat("seconds")
        case timedelta():
            name, unit = natural_unit([value])
            return f"{rough(value / unit)} {name}"
        case bool() | date():
            return str(value).lower()
        case int() if abs(value) < 10**_ROUGH_DIGITS:
            return str(value)
    number = _finite(value)
    digits = _ROUGH_WHOLE_DIGITS if isinstance(value, int) else _ROUGH_DIGITS
    return str(value) if number is None else _to_digits(number, digits)


def about(number: float) -> str:
    """A forecast, to two digits."""
    return str(number) if (finite := _finite(number)) is None else _to_digits(finite, 2)


def _finite(value: Value) -> Decimal | None:
    if isinstance(value, float):
        return Decimal(repr(value)) if math.isfinite(value) else None
    return Decimal(value) if isinstance(value, int | Decimal) else None


def _to_digits(number: Decimal, digits: int) -> str:
    return _written(number.normalize(Context(prec=digits)))


@cache
def _power_of_ten(exponent: int) -> Decimal:
    return Decimal(1).scaleb(exponent)


def _round_to(step: Decimal, number: Decimal, rounding: str = ROUND_HALF_EVEN) -> str:
    return _written(number.quantize(step, rounding, _ANY_SIZE))


def _written(number: Decimal) -> str:
    if number.adjusted() in _PLAIN_PLACES:
        return f"{number:z,f}"
    return f"{number.normalize(Context(prec=_MOST_DIGITS)):e}" if number else "0"

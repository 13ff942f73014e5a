"""Lengths of time, which SQL calls intervals. The algebra holds each as a float of seconds, marked by its `Meaning`.

A month has no fixed length. As in DuckDB it counts as 30 days, once it is compared or averaged. The result of `age`
is held with months of 31 days until then, so that its years, months and days can still be read exactly.

A time of day is the duration since midnight. It has a meaning of its own, and mixes with others only as SQL lets it.
"""

from collections.abc import Sequence

from hushql.algebra.build import call, cast, meant_as, when
from hushql.algebra.expressions import Expression, TypeMismatch
from hushql.algebra.ranges import DAY
from hushql.algebra.types import AGE, DURATION, FLOAT, INTEGER, ROUGH_DURATION, TIME, UNTYPED, Meaning, Type
from hushql.sql.units import MONTHS, SECONDS

MONTH = 30 * DAY
UNIT_SECONDS = SECONDS | {unit: size * MONTH for unit, size in MONTHS.items()}
_LONG_MONTH = 31 * DAY
_DAY_MICROS = DAY * 10**6
_CLOCK = {"hour": (3600, 24), "minute": (60, 60), "second": (1, 60)}
"""Each part's length in seconds, and how many of it make the next part."""
USE_SECONDS = "Use epoch(…) for its number of seconds."


def is_duration(value: Expression) -> bool:
    return value.type.is_duration


def comparable(value: Expression) -> Expression:
    """The result of `age` with months of 30 days. Any other value is left as it is."""
    if value.type.meaning is not Meaning.AGE:
        return value
    return meant_as(call("subtract", value, call("multiply", _whole(value, _LONG_MONTH), DAY)), ROUGH_DURATION)


def shared_type(values: Sequence[Expression]) -> Type:
    """The type of what is computed from these durations."""
    if any(each.type.is_time for each in values):
        return TIME
    is_rough = any(each.type.meaning in (Meaning.AGE, Meaning.ROUGH_DURATION) for each in values)
    return ROUGH_DURATION if is_rough else DURATION


def alike(values: Sequence[Expression]) -> list[Expression]:
    """Prepares durations to be compared with each other."""
    if shared_type(values).is_time and not all(each.type.is_time or each.type == UNTYPED for each in values):
        raise TypeMismatch("a time of day goes only with another", "Write one as TIME '09:30', or CAST to TIME.")
    if not all(is_duration(each) or each.type == UNTYPED for each in values):
        raise TypeMismatch("an interval goes only with another, such as INTERVAL 2 HOUR", USE_SECONDS)
    return list(map(comparable, values))


def arithmetic(operator: str, values: Sequence[Expression]) -> Expression:
    """Applies an operator to values of which at least one is a duration."""
    if shared_type(values).is_time:
        return _on_the_clock(operator, values)
    match operator, list(map(is_duration, values)):
        case "add" | "subtract", _:
            return meant_as(call(operator, *alike(values)), shared_type(values))
        case ("abs", _) | ("multiply", [True, False] | [False, True]) | ("divide", [True, False]):
            return meant_as(call(operator, *map(comparable, values)), shared_type(values))
    raise TypeMismatch("it does not take an interval", USE_SECONDS)


def _on_the_clock(operator: str, values: Sequence[Expression]) -> Expression:
    """The time between two times of day, or a time of day moved by an interval, which goes round at midnight."""
    match operator, [each.type.name for each in values]:
        case "subtract", ["time", "time"]:
            return meant_as(call("round", call(operator, *values), 6), DURATION)
        case ("add" | "subtract", ["time", "interval"]) | ("add", ["interval", "time"]):
            micros = cast(call("multiply", call(operator, *values), 1e6), INTEGER)
            return _time_of_day(call("add", call("remainder", micros, _DAY_MICROS), _DAY_MICROS))
    raise TypeMismatch("it does not take a time of day", "Use hour(…), or epoch(…) for the seconds since midnight.")


def time_of(timestamp: Expression) -> Expression:
    """What a clock shows at the timestamp."""
    return _time_of_day(cast(call("multiply", elapsed(call("date_trunc", "day", timestamp), timestamp), 1e6), INTEGER))


def _time_of_day(micros: Expression) -> Expression:
    return meant_as(call("divide", call("remainder", micros, _DAY_MICROS), 1e6), TIME)


def elapsed(start: Expression, end: Expression) -> Expression:
    """The time from one timestamp to another. Rounding to microseconds removes the error of the floats."""
    return meant_as(call("round", call("subtract", call("epoch", end), call("epoch", start)), 6), DURATION)


def age(start: Expression, end: Expression) -> Expression:
    """The whole months from one timestamp to another, and the time that is left over."""
    early, late = call("least", start, end), call("greatest", start, end)
    into = [elapsed(call("date_trunc", "month", each), each) for each in (early, late)]
    rest = call("subtract", into[1], into[0])
    # A month that is not complete is counted in days, by the length of the month in which the age began.
    missing = call("subtract", 31, call("date_part", "day", call("last_day", early)))
    rest = call("subtract", rest, when(call("lt", rest, 0), call("multiply", missing, DAY), 0))
    size = call("add", call("multiply", call("date_diff", "month", early, late), _LONG_MONTH), rest)
    return meant_as(call("multiply", size, call("sign", elapsed(start, end))), AGE)


def part_of(name: str, value: Expression) -> Expression:
    """What EXTRACT gives: one part of the duration as it is printed, or with `epoch` all of it in seconds."""
    meaning = value.type.meaning
    month = _LONG_MONTH if meaning is Meaning.AGE else MONTH
    if value.type.is_time and name not in ("epoch", *_CLOCK):
        raise TypeMismatch(f"a time of day has no {name}", "Extract its hour, minute, second or epoch.")
    if name == "epoch" and meaning in (Meaning.DURATION, Meaning.TIME):
        return meant_as(value, FLOAT)
    if name == "epoch":
        # Here a year has 365.25 days, and not twelve months of 30.
        return meant_as(call("add", comparable(value), call("multiply", _whole(value, 12 * month), 5.25 * DAY)), FLOAT)
    if name == "year" and meaning is not Meaning.DURATION:
        return _whole(value, 12 * month)
    if name == "day" and meaning is Meaning.DURATION:
        return _whole(value, DAY)
    parts = _CLOCK | ({"month": (month, 12), "day": (DAY, 31)} if meaning is Meaning.AGE else {})
    if name not in parts:
        raise TypeMismatch(
            f"this interval has no {name}s to extract",
            f"Extract them from age(end, start) itself, or use date_diff('{name}', start, end).",
        )
    size, count = parts[name]
    if value.type.is_time and name == "hour":
        # The end of the day is 24:00.
        return _whole(value, size)
    return call("remainder", _whole(value, size), count)


def _whole(value: Expression, size: int) -> Expression:
    return cast(call("trunc", call("divide", value, size)), INTEGER)

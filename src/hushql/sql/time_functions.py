"""The scalar functions of dates, timestamps and durations. A moment is read on the clock of the policy's time zone."""

import re
from collections.abc import Callable
from datetime import datetime

from hushql.algebra.build import cast, literal, meant_as
from hushql.algebra.expressions import Expression, Literal, TypeMismatch
from hushql.algebra.ranges import DAY
from hushql.algebra.types import DATE, DURATION, FLOAT, INTEGER, TIMESTAMP, ZONED, Meaning
from hushql.sql import durations
from hushql.sql.templates import formatted
from hushql.sql.typer import Typer
from hushql.sql.units import CLOCK_UNITS, MONTHS, PARTS, SECONDS, time_unit
from hushql.sql.zones import at_time_zone, is_moment, local_time, local_type, utc_time, zone_named

_FIRST_MONDAY, _FIRST_MONTH = datetime(2000, 1, 3), datetime(2000, 1, 1)
"""Where `time_bucket` starts to count, unless it is told."""


def _unit(typer: Typer, unit: Expression) -> str:
    return time_unit(typer.constant(unit, "the unit"))


def _local(typer: Typer, time: Expression) -> Expression:
    return local_time(typer.coerce(time, TIMESTAMP), typer.zone)


def _of_local(operator: str) -> Callable[[Typer, Expression], Expression]:
    return lambda typer, time: typer.call(operator, _local(typer, time))


def _part(name: str) -> Callable[[Typer, Expression], Expression]:
    def part(typer: Typer, time: Expression) -> Expression:
        if durations.is_duration(time):
            return durations.part_of(name, typer.shared(time))
        if name != "epoch":
            return typer.call("date_part", name, _local(typer, time))
        return typer.call("epoch", utc_time(time, typer.zone) if is_moment(time) else typer.coerce(time, TIMESTAMP))

    return part


def _date_trunc(typer: Typer, unit: Expression, time: Expression) -> Expression:
    name = _unit(typer, unit)
    if time.type.meaning in (Meaning.DURATION, Meaning.TIME) and name in SECONDS:
        return _rounded_down(typer, time, SECONDS[name])
    return meant_as(typer.call("date_trunc", name, _local(typer, time)), local_type(time))


def _whole_units(typer: Typer, duration: Expression, size: int) -> Expression:
    return cast(typer.call("trunc", typer.call("divide", durations.part_of("epoch", duration), size)), INTEGER)


def _rounded_down(typer: Typer, duration: Expression, size: int) -> Expression:
    return meant_as(cast(typer.call("multiply", _whole_units(typer, duration, size), size), FLOAT), duration.type)


def _date_diff(typer: Typer, unit: Expression, start: Expression, end: Expression) -> Expression:
    name, ends = _unit(typer, unit), typer.unify([start, end]) if TIMESTAMP in (start.type, end.type) else [start, end]
    if (start.type.is_time or end.type.is_time) and name in CLOCK_UNITS:
        first, last = (_whole_units(typer, each, SECONDS[name]) for each in typer.unify([start, end]))
        return typer.call("subtract", last, first)
    if SECONDS.get(name, DAY) >= DAY or not any(map(is_moment, (start, end))):
        return typer.call("date_diff", name, *(_local(typer, each) for each in ends))
    moments = [meant_as(cast(utc_time(each, typer.zone), TIMESTAMP), ZONED) for each in ends]
    if name == "hour" and typer.zone != "UTC":
        moments = [_start_of_hour(typer, typer.shared(each)) for each in moments]
    return typer.call("date_diff", name, *moments)


def _start_of_hour(typer: Typer, moment: Expression) -> Expression:
    """The moment in the first minute of its local hour. In some zones, hours do not start when those of UTC do."""
    return typer.call("add_seconds", moment, typer.call("multiply", _part("minute")(typer, moment), -60))


def _age(typer: Typer, first: Expression, second: Expression | None = None) -> Expression:
    end, start = (first, second) if second else (_today(typer), first)
    ends = (typer.shared(typer.folded(_local(typer, each))) for each in (start, end))
    if not all(each.type.temporal or isinstance(each, Literal) for each in (start, end)):
        raise TypeMismatch(f"it does not take ({start.type}, {end.type})")
    return typer.shared(durations.age(*ends))


def _strftime(typer: Typer, first: Expression, second: Expression) -> Expression:
    time, layout = (second, first) if second.type.temporal else (first, second)
    codes = re.findall("%(.)", str(typer.constant(layout, "the format")))
    if is_moment(time) and typer.zone != "UTC" and {"z", "Z"} & set(codes):
        raise TypeMismatch("a local time's offset cannot be printed", "Leave out %z and %Z.")
    return typer.call("strftime", local_time(time, typer.zone), layout)


def _to_char(typer: Typer, time: Expression, template: Expression) -> Expression:
    if not time.type.temporal:
        raise TypeMismatch("it formats only dates and timestamps", "For a number, use round and CAST(… AS TEXT).")
    return formatted(typer, typer.shared(_local(typer, time)), str(typer.constant(template, "the template")))


def _timezone(typer: Typer, zone: Expression, time: Expression) -> Expression:
    name = typer.folded(zone)
    if not isinstance(name, Literal):
        raise TypeMismatch("the time zone must be a constant", "Use CASE, with a branch for each zone.")
    time = typer.coerce(time, ZONED, has_zone=True)
    if not time.type.temporal:
        raise TypeMismatch(f"it does not take {time.type}")
    return at_time_zone(typer.folded(time), zone_named(name.value), typer.zone)


def _time_bucket(typer: Typer, width: Expression, time: Expression, origin: Expression | None = None) -> Expression:
    """The third argument is where a bucket starts, an interval by which all are moved, or a time zone."""
    months, seconds = _bucket_width(typer, width)
    if time.type.is_time and seconds and not origin and not DAY % seconds:
        return _rounded_down(typer, time, seconds)
    time = typer.coerce(time, TIMESTAMP)
    if origin and is_moment(time) and isinstance(origin, Literal) and re.match("[A-Za-z]", str(origin.value)):
        return _timezone(typer, origin, _time_bucket(typer, width, _timezone(typer, origin, time)))
    local, whole = local_time(time, typer.zone), MONTHS if months else SECONDS
    unit = next((name for name, size in whole.items() if size == (months or seconds) and name != "decade"), None)
    first: Expression = literal(_FIRST_MONTH if months else _FIRST_MONDAY)
    if origin and origin.type.meaning is Meaning.DURATION and not months:
        first = typer.call("add_seconds", first, cast(origin, INTEGER))
    elif origin:
        first = _local(typer, origin)
        first = typer.call("date_trunc", "month", first) if months else first
    if unit and not origin:
        start = typer.call("date_trunc", unit, local)
    elif months:
        count = _floored(typer, typer.call("date_diff", "month", first, local), months)
        start = typer.call("add_months", first, count)
    else:
        start = typer.call("add_seconds", first, _floored(typer, _seconds_since(typer, first, local), seconds))
    return cast(start, DATE) if time.type == DATE else meant_as(start, local_type(time))


def _seconds_since(typer: Typer, first: Expression, time: Expression) -> Expression:
    return typer.call("subtract", typer.call("epoch", time), typer.call("epoch", first))


def _bucket_width(typer: Typer, width: Expression) -> tuple[int, int]:
    """The width's months and seconds, of which one is 0."""
    width = typer.coerce(width, DURATION)
    seconds = typer.constant(width, "the width") if durations.is_duration(width) else None
    if isinstance(seconds, float) and seconds >= 1 and seconds.is_integer():
        if width.type.meaning is Meaning.DURATION:
            return 0, int(seconds)
        if not seconds % durations.MONTH:
            return int(seconds) // durations.MONTH, 0
    raise TypeMismatch("its width must be whole months or whole seconds", "Write one such as INTERVAL 15 MINUTE.")


def _floored(typer: Typer, amount: Expression, size: int) -> Expression:
    return typer.call("multiply", cast(typer.call("floor", typer.call("divide", amount, size)), INTEGER), size)


def _now(typer: Typer) -> Expression:
    return Literal(typer.now(), ZONED)


def _today(typer: Typer) -> Expression:
    return typer.folded(cast(_local(typer, _now(typer)), DATE))


TIME_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: _part(part) for name, part in (PARTS | {"epoch": "epoch"}).items()},
    **{name: _of_local(name) for name in ("last_day", "dayname", "monthname")},
    **dict.fromkeys(("date_part", "datepart"), lambda typer, unit, time: _part(_unit(typer, unit))(typer, time)),
    **dict.fromkeys(("date_diff", "datediff"), _date_diff),
    "date_trunc": _date_trunc,
    "time_bucket": _time_bucket,
    "age": _age,
    "strftime": _strftime,
    "to_char": _to_char,
    "timezone": _timezone,
    "date": lambda typer, time: cast(local_time(typer.coerce(time, DATE), typer.zone), DATE),
    "now": _now,
    "today": _today,
}

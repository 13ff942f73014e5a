"""Time zones: moments, the local times that stand for them, and quoted timestamps that name a zone.

A *moment* is a timestamp with a time zone. It is held in UTC, and read on the clock of the policy's zone wherever its
day or hour matters. Once it has been rounded to a day or an hour it is held as that local time, so that the planner
can list its values as it does for any timestamp. The algebra has one type for all of these, and `Meaning` tells them
apart.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from hushql.algebra.build import call, cast, meant_as, when
from hushql.algebra.expressions import Expression, Literal, TypeMismatch
from hushql.algebra.types import INTEGER, LOCAL, TIMESTAMP, ZONED, Meaning, Type
from hushql.algebra.zones import shift, shifted, zone_names
from hushql.errors import suggestion

_NAMED = re.compile(r"(.*\d:\d\d(?:\.\d+)?) *([+-]\d[\d:]*|[A-Za-z]\S*)\s*")
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?:?(\d\d)?")
_WITH_OFFSET = r"^([0-9-]+[ T][0-9:.]+) *(Z|UTC|([+-])([0-9][0-9]):?([0-9][0-9])?) *$"
_WITH_NO_ZONE = r"^ *[0-9-]+([ T][0-9:.]+)? *$"
_DAY = timedelta(days=1)


def is_in_utc(value: Expression) -> bool:
    return value.type.meaning in (Meaning.ZONED, Meaning.WRITTEN)


def is_moment(value: Expression) -> bool:
    return is_in_utc(value) or value.type.meaning is Meaning.LOCAL


def local_type(value: Expression) -> Type:
    """The type of a local time that is computed from the value."""
    return LOCAL if is_moment(value) else TIMESTAMP


def local_time(value: Expression, zone: str) -> Expression:
    """What the zone's clocks show at a moment. Any other value is left as it is."""
    return _converted("to_local", value, zone, LOCAL) if is_in_utc(value) else value


def utc_time(value: Expression, zone: str) -> Expression:
    """The moment in UTC, where a date or a timestamp with no zone is taken for a local time in this one."""
    return value if is_in_utc(value) else _converted("from_local", value, zone, ZONED)


def _converted(operator: str, value: Expression, zone: str, kind: Type) -> Expression:
    if isinstance(value, Literal) and value.type.temporal:
        value = cast(value, TIMESTAMP)
    if isinstance(value, Literal) and isinstance(value.value, datetime):
        return Literal(shifted(operator, value.value, zone), kind)
    return value if zone == "UTC" else meant_as(call(operator, value, zone), kind)


def on_one_clock(values: list[Expression], zone: str) -> tuple[list[Expression], Type]:
    """Makes times comparable when one is a moment, and gives the type that they then share.

    Constants are converted in place of columns wherever that is exact, so that a filter still gives the column a range.
    """
    stays_local = all(_is_clear_of_changes(each, zone) for each in values if is_in_utc(each))
    convert = local_time if stays_local else utc_time
    return [convert(each, zone) if each.type.temporal else each for each in values], LOCAL if stays_local else ZONED


def _is_clear_of_changes(moment: Expression, zone: str) -> bool:
    """Whether the moment is a constant, more than a day from any change of the clocks."""
    time = moment.value if isinstance(moment, Literal) else None
    if not isinstance(time, datetime) or not datetime.min + _DAY < time < datetime.max - _DAY:
        return False
    return shift("to_local", time - _DAY, zone) == shift("to_local", time + _DAY, zone)


def at_time_zone(value: Expression, zone: str, home: str) -> Expression:
    """A moment as that zone's clocks show it, or the moment at which they show a time. `home` is the policy's zone."""
    if not is_moment(value):
        return meant_as(utc_time(cast(value, TIMESTAMP), zone), ZONED)
    if zone == home:
        return meant_as(local_time(value, zone), TIMESTAMP)
    return meant_as(local_time(meant_as(cast(utc_time(value, home), TIMESTAMP), ZONED), zone), TIMESTAMP)


def zone_named(name: object) -> str:
    """The zone's name as the time zone database spells it."""
    if found := zone_names().get(str(name).lower()):
        return found
    # The databases disagree on whether '+05:00' and 'UTC+5' lie east or west of Greenwich.
    advice = suggestion(str(name), zone_names().values(), "Write a name such as 'America/New_York' or 'UTC'.", "'")
    raise TypeMismatch(f"there is no time zone {str(name)[:40]!r}", advice)


def read_moment(text: Expression, zone: str) -> Expression:
    """Reads a column's text as a moment. It may end in an offset, and is otherwise a local time in the zone."""

    def part(group: int) -> Expression:
        return call("regexp_extract", text, _WITH_OFFSET, group)

    hours, minutes = (call("coalesce", cast(part(group), INTEGER), 0) for group in (4, 5))
    seconds = call("add", call("multiply", hours, 3600), call("multiply", minutes, 60))
    behind = call("multiply", seconds, when(call("eq", part(3), "-"), 1, -1))
    with_offset = call("add_seconds", cast(part(1), TIMESTAMP), behind)
    has_no_zone = call("regexp_matches", text, _WITH_NO_ZONE)
    return meant_as(when(has_no_zone, utc_time(cast(text, TIMESTAMP), zone), with_offset), ZONED)


def split_zone(text: str) -> tuple[str, str]:
    """Splits a timestamp's text into the local time and the zone, which is empty if there is none."""
    found = _NAMED.fullmatch(text)
    return (found[1], found[2]) if found else (text, "")


def in_utc(local: datetime, zone: str) -> datetime:
    """Converts a local time in the zone to UTC. Where clocks change it takes the later reading, as SQL does."""
    try:
        moments = (local.replace(tzinfo=_zone(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
        return max(moments).replace(tzinfo=None)
    except (OverflowError, ValueError, LookupError):
        raise TypeMismatch(f"{local} {zone} is not a known moment", "Give an offset, such as -05:00.") from None


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        hours, minutes, seconds = (int(each or 0) for each in offset.groups()[1:])
        return timezone(int(f"{offset[1]}1") * timedelta(hours=hours, minutes=minutes, seconds=seconds))
    return UTC if name.upper() in ("Z", "UTC", "GMT") else ZoneInfo(zone_names()[name.lower()])

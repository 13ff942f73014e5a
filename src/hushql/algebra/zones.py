"""Time zones by name, and what the operators `to_local` and `from_local` add to a time."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_MARGIN = timedelta(days=2)


@cache
def zone_names() -> dict[str, str]:
    """The names of the time zone database, each under its spelling in lower case."""
    return {name.lower(): name for name in sorted({"UTC", *available_timezones()} - {"localtime", "Factory"})}


def shift(operator: str, time: datetime, zone: str) -> timedelta:
    """Gives what the operator adds to the time. A local time that is skipped or repeated takes the later moment."""
    if zone == "UTC":
        return timedelta()
    time, rules = min(max(time, datetime.min + _MARGIN), datetime.max - _MARGIN), ZoneInfo(zone)
    if operator == "to_local":
        return time.replace(tzinfo=UTC).astimezone(rules).replace(tzinfo=None) - time
    return -min(rules.utcoffset(time.replace(fold=fold)) or timedelta() for fold in (0, 1))


def shifted(operator: str, time: datetime, zone: str) -> datetime:
    """Applies the operator. A result outside the years 1 to 9999 becomes the first or last moment of them."""
    return time + min(max(shift(operator, time, zone), datetime.min - time), datetime.max - time)

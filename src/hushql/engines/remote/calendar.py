"""Dates and timestamps, by arithmetic on days and microseconds."""

import re
from datetime import date

from hushql.algebra.types import INTEGER, TEXT
from hushql.engines.remote.dialect import Dialect

SECOND, DAY = 10**6, 86_400 * 10**6
_EPOCH = (date(1970, 1, 1) - date.min).days * DAY
FIRST, LAST = -_EPOCH, ((date.max - date.min).days + 1) * DAY - _EPOCH - 1
_START = "DATE '0001-01-01'"
_SPANS = {"day": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NAMES = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
_FIELDS = {
    "Y": ("year", 4),
    "m": ("month", 2),
    "d": ("day", 2),
    "j": ("doy", 3),
    "H": ("hour", 2),
    "M": ("minute", 2),
    "S": ("second", 2),
}
_ISO = r"^ *[0-9]{4}-[0-9]{2}-[0-9]{2}([ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?)? *$"


class Moment:
    """The SQL of a date or a timestamp, with the operations on it. A date is converted only where it must be."""

    def __init__(self, sql: Dialect, value: str, is_date: bool) -> None:
        self._sql, self._value, self._is_date = sql, value, is_date

    @property
    def days(self) -> str:
        """The days since 0001-01-01, which was a Monday."""
        if self._is_date:
            return self._sql.cast(self._sql.days_between(_START, self._value), INTEGER)
        return self._sql.divided(f"({self._value} + {_EPOCH})", str(DAY))

    @property
    def date(self) -> str:
        return self._value if self._is_date else self._sql.plus_days(_START, f"CAST({self.days} AS INT)")

    @property
    def timestamp(self) -> str:
        return f"({self.days} * {DAY} - {_EPOCH})" if self._is_date else self._value

    def _count(self, unit: str) -> str:
        """Counts the whole units, such as months or hours, since 0001-01-01."""
        if unit in _MONTHS:
            months = f"(({self.part('year')} - 1) * 12 + {self.part('month')} - 1)"
            return self._sql.divided(months, str(_MONTHS[unit]))
        return self._sql.divided(f"({self.timestamp} + {_EPOCH})", str(7 * DAY if unit == "week" else _SPANS[unit]))

    def part(self, name: str) -> str:
        match name:
            case "hour" | "minute" | "second":
                return f"mod({self._count(name)}, {24 if name == 'hour' else 60})"
            case "dow":
                return f"mod({self.days} + 1, 7)"
            case "isodow":
                return f"(mod({self.days}, 7) + 1)"
            case "decade":
                return self._sql.divided(self.part("year"), "10")
        return self._sql.cast(self._sql.part(name, self.date), INTEGER)

    def truncated(self, unit: str) -> str:
        if unit in _MONTHS:
            return _month_start(self._sql, f"({self._count(unit)} * {_MONTHS[unit]})").timestamp
        return f"({self._count(unit)} * {7 * DAY if unit == 'week' else _SPANS[unit]} - {_EPOCH})"

    def since(self, start: "Moment", unit: str) -> str:
        if unit == "week":
            return self._sql.divided(f"({self.days} - {start.days})", "7")
        return f"({self._count(unit)} - {start._count(unit)})"

    def last_day(self) -> str:
        return self._sql.plus_days(_first_of(self._sql, f"({self._count('month')} + 1)"), "-1")

    def plus_months(self, months: str) -> str:
        """Adds months. A day that the new month lacks becomes its last."""
        sql = self._sql
        target = sql.within(f"({self._count('month')} + {sql.small(months, -120_000, 120_000)})", 0, 9999 * 12 - 1)
        first, after = (_month_start(sql, f"({{0}} + {more})").timestamp for more in (0, 1))
        day = f"least({first} + {{1}} * {DAY}, {after} - {DAY})"
        return sql.let(
            f"{day} + {{2}}", target, f"({self.part('day')} - 1)", f"mod({self.timestamp} + {_EPOCH}, {DAY})"
        )

    def plus(self, count: str, unit: int) -> str:
        """Adds `count` times `unit` microseconds."""
        span = self._sql.within(self._sql.cast(count, INTEGER), -4 * 10**17 // unit, 4 * 10**17 // unit)
        return self._sql.within(f"({self.timestamp} + {span} * {unit})", FIRST, LAST)

    def named(self, part: str, letters: int | None = None) -> str:
        names = _DAY_NAMES if part == "isodow" else _MONTH_NAMES
        cases = " ".join(f"WHEN {i} THEN '{name[:letters]}'" for i, name in enumerate(names, 1))
        return self._sql.cast(f"CASE {self.part(part)} {cases} END", TEXT)

    def formatted(self, layout: str) -> str:
        pieces = [self._sql.cast(f"CASE WHEN {self._value} IS NOT NULL THEN '' END", TEXT)]
        for code, plain in re.findall("%(-?.?)|([^%]+)", layout, re.DOTALL):
            if plain or code == "%":
                pieces.append(self._sql.text(plain or "%"))
            elif code in ("A", "a", "B", "b"):
                pieces.append(self.named("isodow" if code in "Aa" else "month", None if code.isupper() else 3))
            elif code in _FIELDS or code == "y":
                name, width = _FIELDS.get(code, ("year", 2))
                pieces.append(f"right({self._sql.cast(f'{self.part(name)} + 10000', TEXT)}, {width})")
            else:
                raise self._sql.refusal(f"%{code} in strftime", "Use %Y %y %m %d %j %H %M %S %A %a %B and %b.")
        return f"({' || '.join(pieces)})"

    def spelt(self) -> str:
        if self._is_date:
            return self.formatted("%Y-%m-%d")
        micros = self._sql.cast(f"mod({self._value} + {_EPOCH}, {SECOND}) + {SECOND}", TEXT)
        fraction = self._sql.textual("rtrim", self._sql.textual("rtrim", f"('.' || right({micros}, 6))", "'0'"), "'.'")
        return f"({self.formatted('%Y-%m-%d %H:%M:%S')} || {fraction})"


def _first_of(sql: Dialect, months: str) -> str:
    year, month = f"CAST({sql.divided('{0}', '12')} + 1 AS INT)", "CAST(mod({0}, 12) + 1 AS INT)"
    return sql.let(f"make_date({year}, {month}, 1)", months)


def _month_start(sql: Dialect, months: str) -> Moment:
    return Moment(sql, _first_of(sql, months), True)


def made_date(sql: Dialect, year: str, month: str, day: str) -> str:
    months = sql.cast(f"({sql.small(year, 1, 9999)} - 1) * 12 + {sql.small(month, 1, 12)} - 1", INTEGER)
    made = sql.plus_days(_first_of(sql, "{0}"), "({1} - 1)")
    return sql.let(f"CASE WHEN {made} < {_first_of(sql, '({0} + 1)')} THEN {made} END", months, sql.small(day, 1, 31))


def read_moment(sql: Dialect, text: str, as_date: bool) -> str:
    """Parses ISO 8601 text that has no time zone."""
    trimmed = sql.let(f"CASE WHEN {sql.matches('{0}', _ISO)} THEN trim({{0}}) END", text)

    def digits(start: int, length: int) -> str:
        return sql.cast(f"rpad(substr({{0}}, {start}, {length}), {length}, '0')", INTEGER)

    day = made_date(sql, digits(1, 4), digits(6, 2), digits(9, 2))
    clock = f"(({digits(12, 2)} * 60 + {digits(15, 2)}) * 60 + {digits(18, 2)}) * {SECOND} + {digits(21, 6)}"
    return sql.let(day if as_date else f"{Moment(sql, day, True).timestamp} + {clock}", trimmed)

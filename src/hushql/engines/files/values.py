"""Text as typed values, in DuckDB SQL. A value that does not parse is NULL, and no value affects another."""

import re
from dataclasses import dataclass

from hushql.algebra.clock import CLOCK
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, TEXT, TIMESTAMP, Kind, Type
from hushql.policy.formats import PLAIN, NumberFormat, number_format

NO_VALUE = r"(?i)\?|n/?a|null|none|nan|\\N|-+|\.|#[a-z/0!?]+"
"""These stand for a missing value in a column that is not text."""
MONTHS = "(?i)year|mon"
"""Is found in the text of an interval that has no fixed length."""
FIRST_TIME, LAST_TIME = "TIMESTAMP '0001-01-01'", "TIMESTAMP '9999-12-31 23:59:59.999999'"
IN_ZONE = {
    "to_local": "timezone({1}, make_timestamptz(epoch_us({0})))",
    "from_local": "make_timestamp(epoch_us(timezone({1}, {0})))",
}
"""Templates for those operators, which take a timestamp inside the calendar and the name of a zone."""
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ZONE = r":\d\d(\.\d+)?( *[+-]\d| +[A-Za-z])"
_ISO = r"^ *\d{4}-\d\d-\d\d"
_AMOUNT = r"[+-]?\d{1,7}(\.\d{1,9})?"
_UNIT = r"(years?|mon(th)?s?|weeks?|days?|hours?|min(ute)?s?|sec(ond)?s?)"
_INTERVAL = rf"(?i) *({_AMOUNT} *{_UNIT} *){{0,7}}(-?\d{{1,7}}:[0-5]\d(:[0-5]\d(\.\d{{1,9}})?)?)? *"
"""The text of an interval that is too short to overflow."""
_LOOKALIKES = {
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
    **dict(zip("\u2212\uff0d\uff0e\uff0c\u00a0\u202f\u2009\u2019", "--.,   '", strict=True)),
}


@dataclass(frozen=True)
class Typed:
    type: Type
    format: str | None = None

    def sql(self, value: str) -> str:
        return parsed(value, self.type, self.format)

    @property
    def custom(self) -> str | None:
        """The convention that the format assumes: a decimal mark, or an order of day and month."""
        if self.type.numeric:
            return number_format(self.format).decimal if self.format else "."
        return {"%d": "dmy", "%m": "mdy"}.get((self.format or "")[:2]) if "%m" in (self.format or "") else None


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def tidied(sql: str) -> str:
    """Trims text and composes its accents. Empty text becomes NULL."""
    ends = f"{sql} >= '!' AND NOT suffix({sql}, ' ') AND NOT suffix({sql}, '\t')"
    plain = f"{ends} AND strlen({sql}) = length({sql})"
    trimmed = f"trim({sql}, ' \t\u00a0')"
    # Normalising would cut the text at a NUL.
    cases = f"WHEN {plain} THEN {sql} WHEN contains({sql}, chr(0)) THEN {trimmed}"
    return f"CASE {cases} ELSE nullif(nfc_normalize({trimmed}), '') END"


def parsed(sql: str, kind: Type, spelling: str | None, zone: str = "UTC", is_key: bool = False) -> str:
    """Parses text as the type, or gives NULL. `spelling` is the column's format in the policy, and `zone` its zone.

    For the text of a folder's name, `is_key` avoids the functions that would stop DuckDB from skipping folders.
    """
    if kind == TEXT:
        return sql
    if kind == BOOLEAN:
        return f"TRY_CAST(trim({sql}) AS BOOLEAN)"
    if kind.is_duration:
        return _duration(sql, kind)
    if kind == DATE and is_key:
        # A folder's day is the one that it spells, in any zone.
        return _moment(sql, kind, spelling)
    if kind.temporal:
        return _moment(sql, kind, spelling, is_key) if zone == "UTC" else _moment_in(zone, sql, kind, spelling)
    number = number_format(spelling) if spelling else PLAIN
    name = "DOUBLE" if kind == FLOAT else "BIGINT" if kind.kind is Kind.INTEGER else str(kind).upper()
    canonical = _canonical(f"trim({sql})" if is_key else _without_lookalikes(sql), number)
    quick = f"TRY_CAST({sql} AS {name})"
    if kind.kind is Kind.INTEGER:
        # A cast would round 40.6, and read 0x10.
        canonical, is_plain = rf"regexp_extract({canonical}, '^([+-]?\d+)(\.0*)?$', 1)", f"{quick}::VARCHAR = {sql}"
    else:
        is_plain = f"isfinite({quick}::DOUBLE)" if number.decimal == "." else "false"
    value = f"TRY_CAST({canonical} AS {name})"
    finite = f"WHEN isfinite({value}) THEN" if kind == FLOAT else "ELSE"
    # All in one CASE, or DuckDB would work out the slow branch for every row.
    return f"CASE WHEN {is_plain} THEN {quick} {finite} {value} END"


def in_seconds(sql: str, kind: Type) -> str:
    """A TIME or an INTERVAL as the algebra holds it. SQL compares intervals as if every month had 30 days."""
    if kind.is_time:
        return f"epoch({sql})"
    days = f"(year({sql}) * 12 + month({sql})) * 30 + day({sql})"
    whole = f"(({days}) * 24 + hour({sql})) * 3600 + minute({sql}) * 60"
    return f"((({whole})::DOUBLE * 1e6 + microsecond({sql})) / 1e6)"


def _duration(sql: str, kind: Type) -> str:
    """Parses a time of day or an interval. An interval may also be a number of seconds."""
    if kind.is_time:
        return in_seconds(f"TRY_CAST(regexp_extract({sql}, {text(CLOCK)}, 1) AS TIME)", kind)
    # Python prints a comma after the days, and pandas a plus.
    plain = f"trim(regexp_extract(translate({sql}, ',+', ''), {text(f'^(?:{_INTERVAL})$')}))"
    return f"coalesce({in_seconds(f'TRY_CAST({plain} AS INTERVAL)', kind)}, {parsed(sql, FLOAT, None)})"


def _without_lookalikes(sql: str) -> str:
    return f"trim(translate({sql}, {text(''.join(_LOOKALIKES))}, {text(''.join(_LOOKALIKES.values()))}))"


def _canonical(sql: str, number: NumberFormat) -> str:
    """Respells a number as a cast reads it, and anything else as empty text."""
    if number.unit:
        sql = f"regexp_replace({sql}, {text(f' *{_escaped(number.unit)} *')}, '')"
    sql = rf"regexp_replace({sql}, '^\((.*)\)$|^(.*\d)-$', '-\1\2')"
    point, grouped = _escaped(number.decimal), rf"|[1-9]\d{{0,2}}({_escaped(number.thousands)}\d{{3}})+"
    pattern = rf"^[+-]?((\d+{grouped * bool(number.thousands)})({point}\d*)?|{point}\d+)([eE][+-]?\d+)?$"
    sql = f"regexp_extract({sql}, {text(pattern)})"
    sql = f"replace({sql}, {text(number.thousands)}, '')" if number.thousands else sql
    return f"replace({sql}, {text(number.decimal)}, '.')"


def _escaped(literal: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", literal)


def _moment_in(zone: str, sql: str, kind: Type, spelling: str | None) -> str:
    """Reads a time that names no zone as a local one, and gives a date the local day of a time that names one."""
    is_zoned = f"regexp_matches({sql}, {text(f'{_ZONE}|[0-9][Zz] *$')})"
    if spelling:
        is_zoned = f"CASE WHEN regexp_matches({sql}, {text(_ISO)}) THEN {is_zoned} ELSE {'%z' in spelling.lower()} END"
    time = _moment(sql, TIMESTAMP, spelling)
    moved = IN_ZONE["to_local" if kind == DATE else "from_local"].format(time, text(zone))
    moved = f"CASE WHEN {time} IS NOT NULL THEN least(greatest({moved}, {FIRST_TIME}), {LAST_TIME}) END"
    if kind == DATE:
        return f"CASE WHEN {is_zoned} THEN TRY_CAST({moved} AS DATE) ELSE {_moment(sql, DATE, spelling)} END"
    return f"CASE WHEN {is_zoned} THEN {time} ELSE {moved} END"


def _moment(sql: str, kind: Type, spelling: str | None, is_key: bool = False) -> str:
    """Parses ISO 8601 or `spelling`. A year under 100 must be spelt in full, or 01/02/25 would fall in the year 1."""
    name = str(kind).upper()
    value = f"TRY_CAST({sql} AS {name})"
    if kind != DATE:
        # A plain cast would drop the zone. The one that reads it takes no space before an offset.
        zoned = rf"TRY_CAST(regexp_replace({sql}, ' +([+-])', '\1') AS TIMESTAMPTZ)"
        in_utc = f"TRY_CAST({zoned} AS TIMESTAMP)" if is_key else f"make_timestamp(epoch_us({zoned}))"
        value = f"CASE WHEN regexp_matches({sql}, {text(_ZONE)}) THEN {in_utc} ELSE {value} END"
    if spelling:
        formats = ", ".join(text(spelling + time) for time in _TIMES)
        spelt = f"TRY_CAST(try_strptime(trim({sql}), [{formats}]) AS {name})"
        value = f"CASE WHEN regexp_matches({sql}, {text(_ISO)}) THEN {value} ELSE {spelt} END"
    # In the value's own type, since a far date would raise on its way to a timestamp.
    last = "DATE '9999-12-31'" if kind == DATE else LAST_TIME
    usual, early = (f"{value} BETWEEN DATE '{year}-01-01' AND {last}" for year in ("0100", "0001"))
    return f"CASE WHEN {usual} THEN {value} WHEN starts_with({sql}, '00') AND {early} THEN {value} END"

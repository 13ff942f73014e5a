"""DuckDB's types for stored values, and how a value of one becomes a value of one of hushql's without raising."""

import re

from hushql.algebra.types import BOOLEAN, DATE, DURATION, FLOAT, INTEGER, JSON, TEXT, TIME, TIMESTAMP, Type, decimal

_COARSE = ("TIMESTAMP_S", "TIMESTAMP_MS")
LOCAL_TIMES = ("TIMESTAMP", *_COARSE, "TIMESTAMP_NS")
_TYPES = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"), INTEGER),
    **dict.fromkeys((*LOCAL_TIMES, "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"), TIMESTAMP),
    **dict.fromkeys(("VARCHAR", "UUID", "ENUM"), TEXT),
    **dict.fromkeys(("FLOAT", "DOUBLE"), FLOAT),
    **dict.fromkeys(("TIME", "TIME_NS", "TIME WITH TIME ZONE"), TIME),
    "INTERVAL": DURATION,
    "UBIGINT": decimal(20, 0),
    "HUGEINT": decimal(38, 0),
    "JSON": JSON,
    "BOOLEAN": BOOLEAN,
    "DATE": DATE,
}
_NAMES = {INTEGER: "BIGINT", FLOAT: "DOUBLE", TEXT: "VARCHAR"}


def type_of(stored: str) -> Type | str:
    """The type that stands for DuckDB's, or DuckDB's own name if hushql cannot read it."""
    if digits := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", stored):
        return decimal(int(digits[1]), int(digits[2]))
    return stored if stored.endswith("]") else _TYPES.get(re.sub(r"\(.*| COLLATE .*", "", stored, flags=re.S), stored)


def as_text(sql: str, stored: str) -> str:
    """Casts a value to text. A coarse timestamp is cast to microseconds first, or a far one would raise.

    Bytes are read as UTF-8. If they are not, they are spelt with escapes, so that two such values stay apart.
    """
    if stored == "BLOB":
        decoded = f"decode({sql}, 'replace')"
        return f"CASE WHEN encode({decoded}) = {sql} THEN {decoded} ELSE CAST({sql} AS VARCHAR) END"
    return f"TRY_CAST({f'TRY_CAST({sql} AS TIMESTAMP)' if stored in _COARSE else sql} AS VARCHAR)"


def converted(sql: str, stored: str, kind: Type) -> str:
    """Converts a stored value to text, or to a type that holds all the values of its own."""
    if kind.is_duration:
        return f"TRY_CAST({sql} AS {kind.name.upper()})"
    name = _NAMES.get(kind, str(kind).upper())
    if stored == name:
        return sql
    if kind == TEXT:
        return as_text(sql, stored)
    if kind == INTEGER:
        return f"{'' if type_of(stored) == INTEGER else 'TRY_'}CAST({sql} AS BIGINT)"
    if stored == "FLOAT":
        # By way of text, so that a 32-bit 0.1 still equals the 0.1 in a query.
        sql += "::VARCHAR"
    if stored == "DATE":
        # A far date counts as the end of the calendar, as it does in a column of dates.
        late, early = f"{sql} > DATE '9999-12-31'", f"{sql} < DATE '0001-01-01'"
        sql = f"CASE WHEN {late} THEN DATE 'infinity' WHEN {early} THEN DATE '-infinity' ELSE {sql} END"
    return f"TRY_CAST({sql} AS {name})"

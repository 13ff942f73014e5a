"""PostgreSQL's types, and their values in text and in binary."""

import math
import struct
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from hushql.server.pgwire.messages import BINARY, Reader, encoded, sized
from hushql.server.pgwire.problems import NOT_SUPPORTED, Fatal, Problem

_EPOCH = datetime(2000, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_NEGATIVE = 0x4000
_MAX_DIGITS = 400


@dataclass(frozen=True)
class WireType:
    oid: int
    name: str
    sql_name: str
    size: int
    category: str
    array_oid: int
    kind: str
    """The binder's name for the values of this type."""


TYPES = (
    WireType(16, "bool", "boolean", 1, "B", 1000, "boolean"),
    WireType(20, "int8", "bigint", 8, "N", 1016, "bigint"),
    WireType(25, "text", "text", -1, "S", 1009, "text"),
    WireType(701, "float8", "double precision", 8, "N", 1022, "double"),
    WireType(1082, "date", "date", 4, "D", 1182, "date"),
    WireType(1083, "time", "time without time zone", 8, "D", 1183, "time"),
    WireType(1114, "timestamp", "timestamp without time zone", 8, "D", 1115, "timestamp"),
    WireType(1184, "timestamptz", "timestamp with time zone", 8, "D", 1185, "timestamptz"),
    WireType(1186, "interval", "interval", 16, "T", 1187, "interval"),
    WireType(1700, "numeric", "numeric", -1, "N", 1231, "numeric"),
    WireType(18, "char", '"char"', 1, "Z", 1002, "char"),
    WireType(114, "json", "json", -1, "U", 199, "json"),
    WireType(19, "name", "name", 64, "S", 1003, "text"),
    WireType(21, "int2", "smallint", 2, "N", 1005, "bigint"),
    WireType(23, "int4", "integer", 4, "N", 1007, "bigint"),
    WireType(26, "oid", "oid", 4, "N", 1028, "oid"),
    WireType(700, "float4", "real", 4, "N", 1021, "double"),
    WireType(1042, "bpchar", "character", -1, "S", 1014, "text"),
    WireType(1043, "varchar", "character varying", -1, "S", 1015, "text"),
    WireType(2950, "uuid", "uuid", 16, "U", 2951, "text"),
)
"""An answer's column has the first type of its kind. A parameter may have any."""
BY_KIND = {each.kind: each for each in reversed(TYPES)}
_BY_OID = {oid: each for each in TYPES for oid in (each.oid, each.array_oid)}
_UNSTATED = (0, 705)


def oid_of(kind: str) -> int:
    return BY_KIND[kind[:-2]].array_oid if kind.endswith("[]") else BY_KIND[kind or "text"].oid


def size_of(kind: str) -> int:
    return -1 if kind.endswith("[]") else BY_KIND[kind].size


def parameter_kind(oid: int) -> str:
    """No text if the client leaves the type to the server."""
    if oid in _UNSTATED:
        return ""
    if oid not in _BY_OID:
        raise Problem(NOT_SUPPORTED, f"A parameter's type, number {oid}, is not supported.", "Send it as text.")
    kind = _BY_OID[oid].kind
    return ("text" if kind in ("char", "json") else kind) + "[]" * (oid == _BY_OID[oid].array_oid)


def parameter_text(data: bytes, oid: int, form: int) -> str:
    """A parameter's value as PostgreSQL writes it, whichever way it was sent."""
    try:
        text = _from_binary(data, oid) if form == BINARY else data.decode()
    except (ValueError, ArithmeticError, struct.error, Fatal):
        text = "\0"
    if "\0" in text:
        code = "22P03" if form == BINARY else "22021"
        raise Problem(code, "A parameter is not a valid value of its type.", "Text must be UTF-8, with no NUL.")
    return text


def _from_binary(data: bytes, oid: int) -> str:
    own = _BY_OID[oid]
    if oid == own.array_oid:
        return _array_text(_elements(Reader(data), own.oid))
    if own.size not in (-1, len(data)) and own.name != "name":
        raise ValueError
    number = int.from_bytes(data[:8], signed=own.name != "oid")
    match own.kind:
        case "boolean":
            return "t" if number else "f"
        case "bigint" | "oid":
            return str(number)
        case "double":
            return repr(struct.unpack("!f" if own.size == 4 else "!d", data)[0])
        case "numeric":
            return _numeric_text(data)
        case "date":
            return str(_EPOCH.date() + timedelta(days=number))
        case "time" if 0 <= number <= timedelta(days=1) // _MICROSECOND:
            return str(number * _MICROSECOND).replace("1 day, 0", "24")
        case "time":
            raise ValueError
        case "timestamp" | "timestamptz":
            return str(_EPOCH + number * _MICROSECOND) + "+00" * (own.kind == "timestamptz")
        case "interval":
            days, months = struct.unpack("!ii", data[8:])
            terms = {"months": months, "days": days, "seconds": Decimal(number).scaleb(-6).normalize()}
            return " ".join(f"{Decimal(amount):f} {unit}" for unit, amount in terms.items() if amount) or "0 seconds"
    return str(UUID(bytes=data)) if own.name == "uuid" else data.decode()


def _elements(reader: Reader, oid: int) -> list[str | None]:
    dimensions, _, stated = reader.integer(), reader.integer(), reader.integer()
    if dimensions not in (0, 1) or stated != oid:
        raise ValueError
    count, _ = (reader.integer(), reader.integer()) if dimensions else (0, 0)
    values = reader.ending_with([reader.value() for _ in range(count)])
    return [None if each is None else _from_binary(each, oid) for each in values]


def _array_text(elements: list[str | None]) -> str:
    quoted = (each if each is None else each.replace("\\", "\\\\").replace('"', '\\"') for each in elements)
    return "{" + ",".join("NULL" if each is None else f'"{each}"' for each in quoted) + "}"


def _numeric_text(data: bytes) -> str:
    count, weight, sign, scale = struct.unpack("!HhHH", data[:8])
    groups = struct.unpack(f"!{count}H", data[8:])
    if sign not in (0, _NEGATIVE) or max(4 * count, 4 * abs(weight), scale) > _MAX_DIGITS or max(groups or [0]) > 9999:
        raise ValueError
    digits = "".join(f"{each:04}" for each in groups) or "0"
    return f"{Decimal('-' * bool(sign) + f'{digits}e{4 * (weight + 1 - count)}'):.{scale}f}"


def cell(value: Any, kind: str, form: int) -> bytes | None:
    """A value as its column's type. A number that the type cannot hold, such as an infinite end, is NULL."""
    if value is None or (isinstance(value, int | float) and not _holds(kind, value)):
        return None
    if kind.endswith("[]"):
        cells = [cell(each, kind[:-2], form) for each in value]
        if form != BINARY:
            return _array_text([None if each is None else each.decode() for each in cells]).encode()
        head = struct.pack("!iii", bool(cells), None in cells, oid_of(kind[:-2]))
        return head + struct.pack("!ii", len(cells), 1) * bool(cells) + b"".join(map(sized, cells))
    value = _as_kind(value, kind)
    if kind == "oid" and form == BINARY:
        return bytes(value.to_bytes(4))
    return _binary(value) if form == BINARY else encoded(_text(value))


def _holds(kind: str, number: float) -> bool:
    limit = {"bigint": 2**63, "interval": 9e12}.get(kind, math.inf)
    return math.isfinite(number) and -limit <= number < limit


def _as_kind(value: Any, kind: str) -> Any:
    match kind:
        case "bigint":
            return round(value)
        case "double":
            return float(value)
        case "numeric":
            return Decimal(_text(value))
        case "timestamp" if not isinstance(value, datetime):
            return datetime.combine(value, time())
        case "time" if not isinstance(value, time):
            return (_EPOCH + min(timedelta(seconds=value), timedelta(days=1) - _MICROSECOND)).time()
        case "interval" if not isinstance(value, timedelta):
            return timedelta(seconds=value)
        case "text" | "char" | "json":
            return _text(value)
    return value


def _text(value: Any) -> str:
    match value:
        case bool():
            return "t" if value else "f"
        case float():
            return repr(value).removesuffix(".0")
        case Decimal():
            return f"{value:f}"
        case timedelta():
            sign, size = "-" * (value.days < 0), abs(value)
            days = f"{sign}{size.days} day{'s' * (size.days > 1 or bool(sign))} " * bool(size.days)
            clock = sign + _text(_EPOCH + size).partition(" ")[2]
            return days.strip() if days and not (size.seconds or size.microseconds) else days + clock
        case datetime() | time():
            return str(value).rstrip("0") if value.microsecond else str(value)
    return str(value)


def _binary(value: Any) -> bytes:
    match value:
        case bool():
            return bytes([value])
        case int():
            return value.to_bytes(8, signed=True)
        case float():
            return struct.pack("!d", value)
        case Decimal():
            return _numeric_binary(value)
        case datetime():
            return _binary((value - _EPOCH) // _MICROSECOND)
        case time():
            return _binary(datetime.combine(_EPOCH, value))
        case date():
            return (value - _EPOCH.date()).days.to_bytes(4, signed=True)
        case timedelta():
            days = abs(value).days * (-1 if value.days < 0 else 1)
            return struct.pack("!qii", (value - timedelta(days=days)) // _MICROSECOND, days, 0)
    return encoded(value)


def _numeric_binary(value: Decimal) -> bytes:
    """The digits go in groups of four, counted from the point."""
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    digits = "0" * (-len(whole) % 4) + whole + fraction + "0" * (-len(fraction) % 4)
    groups, weight = [int(digits[i : i + 4]) for i in range(0, len(digits), 4)], (len(whole) - 1) // 4
    while groups and not groups[0]:
        groups, weight = groups[1:], weight - 1
    head = len(groups), weight if groups else 0, _NEGATIVE * (value < 0), len(fraction)
    return struct.pack(f"!HhHH{len(groups)}H", *head, *groups)

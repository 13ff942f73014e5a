"""The types of values.

Every value that the algebra handles is sanitized: a float is finite, a date or timestamp lies in the
years 1 to 9999, and text compares byte by byte. Scans establish this and each operator preserves it.
"""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum

Value = bool | int | float | Decimal | str | date | datetime | time | timedelta | None
"""Only an answer holds a `time` or a `timedelta`. In the algebra each is a float of seconds."""

MAX_DIGITS = 38
MAX_SCALE = 14
"""A decimal with more places is handled as a float, so that exact types keep room for whole digits."""


class Kind(Enum):
    BOOLEAN = "boolean"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    DATE = "date"
    TIMESTAMP = "timestamp"
    NULL = "null"

    # An enum's own hash is written in Python, and types are hashed all the time.
    __hash__ = object.__hash__


class Meaning(Enum):
    """What SQL takes a value for, where that is more than its kind says."""

    PLAIN = "plain"
    ZONED = "timestamp with time zone"
    WRITTEN = "timestamp from text"
    LOCAL = "local time of a moment"
    DURATION = "interval"
    ROUGH_DURATION = "interval with months"
    AGE = "age"
    TIME = "time"
    UNREADABLE = "unreadable"
    JSON = "json"
    NUMERIC = "numeric"
    """An integer or a float that PostgreSQL would hold as a decimal. Only that dialect reads it."""
    BIGINT = "bigint"
    """An integer of 128 bits that PostgreSQL would hold in 64, and so divides to a whole number."""


@dataclass(frozen=True)
class Type:
    """The type of a value. For integers and decimals, `digits` is the precision and `scale` the number of places."""

    kind: Kind
    digits: int = 0
    scale: int = 0
    meaning: Meaning = field(default=Meaning.PLAIN, compare=False)
    """Only scans, the binder and the answer read this. Elsewhere, types that differ in nothing else are equal."""

    def __post_init__(self) -> None:
        if self.kind is Kind.DECIMAL and not (1 <= self.digits <= MAX_DIGITS and 0 <= self.scale <= self.digits):
            raise ValueError(f"{self} needs 1 to {MAX_DIGITS} digits, and no more places than digits")

    def __str__(self) -> str:
        return f"decimal({self.digits},{self.scale})" if self.kind is Kind.DECIMAL else self.kind.value

    @property
    def exact(self) -> bool:
        return self.kind in (Kind.INTEGER, Kind.DECIMAL)

    @property
    def numeric(self) -> bool:
        return self.exact or self.kind is Kind.FLOAT

    @property
    def temporal(self) -> bool:
        return self.kind in (Kind.DATE, Kind.TIMESTAMP)

    @property
    def is_duration(self) -> bool:
        """Whether it is a length of time. A time of day is one too: the time since midnight."""
        return self.meaning in (Meaning.DURATION, Meaning.ROUGH_DURATION, Meaning.AGE, Meaning.TIME)

    @property
    def is_time(self) -> bool:
        return self.meaning is Meaning.TIME

    @property
    def name(self) -> str:
        """What a policy, an answer and a message call it."""
        return "time" if self.is_time else "interval" if self.is_duration else str(self)


BOOLEAN = Type(Kind.BOOLEAN)
INTEGER = Type(Kind.INTEGER, 19)
"""A signed integer of 64 bits."""
WIDE = Type(Kind.INTEGER, MAX_DIGITS)
"""A signed integer of 128 bits, which is the type of a sum of integers."""
FLOAT = Type(Kind.FLOAT)
TEXT = Type(Kind.TEXT)
DATE = Type(Kind.DATE)
TIMESTAMP = Type(Kind.TIMESTAMP)
ZONED = Type(Kind.TIMESTAMP, meaning=Meaning.ZONED)
"""A moment, held in UTC."""
WRITTEN = Type(Kind.TIMESTAMP, meaning=Meaning.WRITTEN)
"""A moment, held in UTC, that was read from text which may have had no zone."""
LOCAL = Type(Kind.TIMESTAMP, meaning=Meaning.LOCAL)
"""A moment, held as the time that the clocks of the policy's zone showed."""
DURATION = Type(Kind.FLOAT, meaning=Meaning.DURATION)
"""A length of time, held in seconds."""
ROUGH_DURATION = Type(Kind.FLOAT, meaning=Meaning.ROUGH_DURATION)
"""A length of time with months in it, each held as 30 days."""
AGE = Type(Kind.FLOAT, meaning=Meaning.AGE)
"""Whole months, each held as 31 days, and what is left over."""
TIME = Type(Kind.FLOAT, meaning=Meaning.TIME)
"""A time of day, held in seconds since midnight."""
UNREADABLE = Type(Kind.NULL, meaning=Meaning.UNREADABLE)
"""The type of the NULL that `*` passes on in place of a column which hushql cannot read."""
JSON = Type(Kind.TEXT, meaning=Meaning.JSON)
"""Text that is read as a JSON document, though it need not be a valid one."""
UNTYPED = Type(Kind.NULL)
"""The type of a bare NULL, until its context gives it another."""


def decimal(digits: int, scale: int) -> Type:
    """The type that stands for SQL's DECIMAL(digits, scale)."""
    exact = Type(Kind.DECIMAL, digits, scale)
    return exact if scale <= MAX_SCALE else FLOAT


def common(a: Type, b: Type) -> Type | None:
    """The type in which values of both types can be compared, if there is one."""
    if a == b or b == UNTYPED:
        return a
    if a == UNTYPED:
        return b
    if a.temporal and b.temporal:
        return TIMESTAMP
    if not (a.numeric and b.numeric):
        return None
    if FLOAT in (a, b):
        return FLOAT
    if a.kind is b.kind is Kind.INTEGER:
        return WIDE
    scale = max(a.scale, b.scale)
    return decimal(min(MAX_DIGITS, max(a.digits - a.scale, b.digits - b.scale) + scale), scale)

"""The closed set of scalar operators, with the types that each takes and gives.

An operator never raises: where SQL would, or would give NaN or infinity, it gives NULL. Each engine
renders every operator here, and nothing else.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hushql.algebra.types import (
    BOOLEAN,
    DATE,
    FLOAT,
    INTEGER,
    MAX_DIGITS,
    MAX_SCALE,
    TEXT,
    TIMESTAMP,
    UNTYPED,
    WIDE,
    Kind,
    Type,
    common,
    decimal,
)
from hushql.algebra.zones import zone_names

Types = tuple[Type, ...]
Signature = tuple[Types, Type]
"""The types to which the arguments must be cast, and the type of the result."""
_Rule = Callable[[Types], Signature | None]
"""Takes the types of the arguments, and gives their signature, or None if the operator does not take them."""

MAX_TEXT = 65_536
"""Text that an operator lengthens is cut here, so that no row can be made to exhaust memory."""
MAX_PATTERN = 2_000
"""A longer regular expression can take minutes to compile."""
MAX_DOCUMENT = 16_000_000
"""Text of more bytes is not parsed as JSON, which takes several times its size in memory."""
MAX_NESTING = 20
"""PostgreSQL and Spark parse JSON by recursion, so a document with more levels than this is NULL there."""

TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
TIME_PARTS = (*TIME_UNITS, "dow", "isodow", "doy", "isoyear", "decade")


@dataclass(frozen=True)
class Operator:
    signature: _Rule
    constants: slice = field(default_factory=lambda: slice(0))
    """The arguments that must be literals other than NULL."""
    check: Callable[..., str | None] = lambda *_: None
    """Takes the values of those literals, and gives a message if they are not allowed."""
    strict: bool = True
    """Whether a NULL argument always gives NULL."""
    total: bool = True
    """Whether arguments that are not NULL never give NULL."""


def _unify(types: Sequence[Type]) -> Type | None:
    found: Type | None = UNTYPED
    for each in types:
        found = found and common(found, each)
    return found


def _fixed(*takes: Type, gives: Type) -> _Rule:
    def signature(types: Types) -> Signature | None:
        fits = len(types) == len(takes) and all(
            common(given, wanted) == wanted or given.kind is wanted.kind
            for given, wanted in zip(types, takes, strict=True)
        )
        return (takes, gives) if fits else None

    return signature


def _either(first: _Rule, second: _Rule) -> _Rule:
    return lambda types: first(types) or second(types)


def _variadic(takes: Type) -> _Rule:
    return lambda types: _fixed(*[takes] * len(types), gives=takes)(types) if types else None


def _same_type(count: int | None = None, gives: Type | None = None) -> _Rule:
    def signature(types: Types) -> Signature | None:
        shared = _unify(types)
        if shared is None or not types or count not in (None, len(types)):
            return None
        return (shared,) * len(types), gives or shared

    return signature


def _case(types: Types) -> Signature | None:
    """CASE takes conditions and values in turn, and last the value for when no condition holds."""
    shared = _unify([*types[1::2], types[-1]])
    if shared is None or len(types) < 3 or len(types) % 2 == 0 or common(BOOLEAN, _unify(types[:-1:2]) or TEXT) is None:
        return None
    return (BOOLEAN, shared) * (len(types) // 2) + (shared,), shared


def _arithmetic_type(types: Types, count: int) -> Type | None:
    """Gives the type in which arithmetic on `count` operands is done, or None if they are not that many numbers."""
    shared = _unify(types)
    if shared is None or len(types) != count or not (shared.numeric or shared == UNTYPED):
        return None
    return INTEGER if shared in (UNTYPED, WIDE) else shared


def _with_carry(number: Type) -> tuple[Type, Type]:
    """Gives the types of an operand and of a result that has room for one more whole digit."""
    if number.kind is not Kind.DECIMAL:
        return number, number
    digits = min(number.digits, MAX_DIGITS - 1)
    return decimal(digits, number.scale), decimal(digits + 1, number.scale)


def _additive(types: Types) -> Signature | None:
    number = _arithmetic_type(types, 2)
    if number is None:
        return None
    operand, result = _with_carry(number)
    return (operand, operand), result


def _product(types: Types) -> Signature | None:
    """Decimals multiply exactly. If their digits add up to more than 38, the wider operand is narrowed first."""
    number = _arithmetic_type(types, 2)
    if number is None:
        return None
    if number.kind is not Kind.DECIMAL:
        return (number, number), number
    a, b = (decimal(max(each.digits, 1), each.scale) for each in types)
    if a.scale + b.scale > MAX_SCALE:
        return (FLOAT, FLOAT), FLOAT
    half = (MAX_DIGITS - a.scale - b.scale) // 2
    left = min(a.digits, max(MAX_DIGITS - b.digits, half + a.scale))
    right = min(b.digits, MAX_DIGITS - left)
    return (decimal(left, a.scale), decimal(right, b.scale)), decimal(left + right, a.scale + b.scale)


def _arithmetic(count: int) -> _Rule:
    def signature(types: Types) -> Signature | None:
        number = _arithmetic_type(types, count)
        return ((number,) * count, number) if number else None

    return signature


def _rounding(types: Types) -> Signature | None:
    """`round` takes a number and a count of places. The binder then casts a decimal to the smaller scale."""
    number = _arithmetic_type(types[:1], 1)
    if number is None or types[1:] != (INTEGER,):
        return None
    operand, result = _with_carry(number)
    return (operand, INTEGER), result


def _to_whole(types: Types) -> Signature | None:
    number = _arithmetic_type(types, 1)
    if number is None:
        return None
    operand, result = _with_carry(number)
    return (operand,), decimal(result.digits - result.scale, 0) if result.kind is Kind.DECIMAL else result


def _document_path(types: Types) -> Signature | None:
    """Takes a document, and then the steps into it: each a key, or an index from 0, or from -1 at the end."""
    fits = types[:1] in ((TEXT,), (UNTYPED,)) and all(each in (TEXT, INTEGER) for each in types[1:])
    return ((TEXT, *types[1:]), TEXT) if fits else None


def _one_of(allowed: tuple[str, ...]) -> Callable[[str], str | None]:
    return lambda word: None if word in allowed else f"the unit must be one of {', '.join(allowed)}"


def _check_like(pattern: str, escape: str) -> str | None:
    if not escape:
        return None
    if len(escape) > 1 or not "!" <= escape <= "~" or escape.isalnum() or escape in "%_":
        return "the escape must be one punctuation mark other than % and _"
    dangling = (len(pattern) - len(pattern.rstrip(escape))) % 2
    return "the pattern ends with its escape character" if dangling else None


def pattern_size(pattern: str) -> int:
    """Estimates the length of a regular expression with its counted repeats written out."""
    return len(pattern) + sum(map(int, re.findall(r"([0-9]{1,4}),?\}", pattern)))


def _check_regex(pattern: str, *_: object) -> str | None:
    if pattern_size(pattern) > MAX_PATTERN:
        return f"the pattern, with its repeats written out, is past the limit of {MAX_PATTERN:,} characters"
    # Both can match inside a character of several bytes, which raises only on the rows that have one.
    return next((f"{each} is not allowed in a pattern" for each in (r"\B", r"\C") if each in pattern), None)


def _check_replacement(replacement: str) -> str | None:
    return "the replacement is longer than 256 characters" if len(replacement) > 256 else None


def _check_regex_replace(pattern: str, replacement: str, flags: str) -> str | None:
    if flags not in ("", "g"):
        return "the only flag is 'g'; start the pattern with (?i) to ignore case"
    return _check_regex(pattern) or _check_replacement(replacement)


def _check_regex_extract(pattern: str, group: int) -> str | None:
    return _check_regex(pattern) if 0 <= group <= 9 else "the group must be from 0 to 9"


def _check_places(places: int) -> str | None:
    return None if abs(places) <= 18 else "the number of places must be from -18 to 18"


def _check_steps(*steps: str | int) -> str | None:
    if len(steps) > 32:
        return "the path is past the limit of 32 steps"
    if any(isinstance(step, int) and abs(step) > MAX_DOCUMENT for step in steps):
        return f"an index is past the limit of {MAX_DOCUMENT:,}"
    return "a key is empty or holds a NUL character" if any(step == "" or "\0" in str(step) for step in steps) else None


def _check_zone(zone: str) -> str | None:
    is_known = zone_names().get(zone.lower()) == zone
    return None if is_known else f"{zone!r} is not the name of a time zone, such as 'America/New_York'"


_FIRST, _REST = slice(1), slice(1, None)
_COMPARISON = Operator(_same_type(2, BOOLEAN))
_OF_FLOAT = Operator(_fixed(FLOAT, gives=FLOAT), total=False)
_OF_TEXT = Operator(_fixed(TEXT, gives=TEXT))
_OF_TWO_TEXTS = Operator(_fixed(TEXT, TEXT, gives=TEXT))
_TEXT_TEST = Operator(_fixed(TEXT, TEXT, gives=BOOLEAN))
_TEXT_END = Operator(_fixed(TEXT, INTEGER, gives=TEXT), total=False)
_LIKE = Operator(_fixed(TEXT, TEXT, TEXT, gives=BOOLEAN), _REST, _check_like)
_REGEX_TEST = Operator(_fixed(TEXT, TEXT, gives=BOOLEAN), _REST, _check_regex)
_SHIFT = Operator(_fixed(TIMESTAMP, INTEGER, gives=TIMESTAMP), total=False)
_TIME_PART = _either(_fixed(TEXT, DATE, gives=INTEGER), _fixed(TEXT, TIMESTAMP, gives=INTEGER))
_IN_DOCUMENT = Operator(_document_path, _REST, _check_steps, total=False)
_ZONE_SHIFT = Operator(_fixed(TIMESTAMP, TEXT, gives=TIMESTAMP), _REST, _check_zone)
_NAME = Operator(_fixed(TIMESTAMP, gives=TEXT))

OPERATORS: dict[str, Operator] = {
    "and": Operator(_variadic(BOOLEAN), strict=False),
    "or": Operator(_variadic(BOOLEAN), strict=False),
    "not": Operator(_fixed(BOOLEAN, gives=BOOLEAN)),
    "is_null": Operator(_same_type(1, BOOLEAN), strict=False),
    "eq": _COMPARISON,
    "ne": _COMPARISON,
    "lt": _COMPARISON,
    "le": _COMPARISON,
    "same": Operator(_same_type(2, BOOLEAN), strict=False),
    "in": Operator(_same_type(gives=BOOLEAN), _REST),
    "case": Operator(_case, strict=False),
    "coalesce": Operator(_same_type(), strict=False),
    "least": Operator(_same_type(), strict=False),
    "greatest": Operator(_same_type(), strict=False),
    "add": Operator(_additive, total=False),
    "subtract": Operator(_additive, total=False),
    "multiply": Operator(_product, total=False),
    "divide": Operator(_fixed(FLOAT, FLOAT, gives=FLOAT), total=False),
    "quotient": Operator(_fixed(INTEGER, INTEGER, gives=INTEGER), total=False),
    "remainder": Operator(_arithmetic(2), total=False),
    "abs": Operator(_arithmetic(1), total=False),
    "sign": Operator(_fixed(FLOAT, gives=INTEGER)),
    "floor": Operator(_to_whole),
    "ceil": Operator(_to_whole),
    "trunc": Operator(_to_whole),
    "round": Operator(_rounding, _REST, _check_places, total=False),
    "within": Operator(_fixed(INTEGER, INTEGER, INTEGER, gives=INTEGER), _REST, total=False),
    "power": Operator(_fixed(FLOAT, FLOAT, gives=FLOAT), total=False),
    "sqrt": _OF_FLOAT,
    "exp": _OF_FLOAT,
    "ln": _OF_FLOAT,
    "log10": _OF_FLOAT,
    "log2": _OF_FLOAT,
    "concat": Operator(_variadic(TEXT)),
    "lower": _OF_TEXT,
    "upper": _OF_TEXT,
    "ltrim": _OF_TWO_TEXTS,
    "rtrim": _OF_TWO_TEXTS,
    "length": Operator(_fixed(TEXT, gives=INTEGER)),
    "position": Operator(_fixed(TEXT, TEXT, gives=INTEGER)),
    "starts_with": _TEXT_TEST,
    "ends_with": _TEXT_TEST,
    "contains": _TEXT_TEST,
    "left": _TEXT_END,
    "right": _TEXT_END,
    "substring": Operator(_fixed(TEXT, INTEGER, INTEGER, gives=TEXT), total=False),
    "split_part": Operator(_fixed(TEXT, TEXT, INTEGER, gives=TEXT), total=False),
    "replace": Operator(_fixed(TEXT, TEXT, TEXT, gives=TEXT), slice(2, 3), _check_replacement),
    "like": _LIKE,
    "ilike": _LIKE,
    "regexp_matches": _REGEX_TEST,
    "regexp_full_match": _REGEX_TEST,
    "regexp_extract": Operator(_fixed(TEXT, TEXT, INTEGER, gives=TEXT), _REST, _check_regex_extract),
    "regexp_replace": Operator(_fixed(TEXT, TEXT, TEXT, TEXT, gives=TEXT), _REST, _check_regex_replace),
    # The part of a JSON document, as JSON or as text. Both give NULL for text that is not a valid document.
    "json_extract": _IN_DOCUMENT,
    "json_extract_string": _IN_DOCUMENT,
    "date_part": Operator(_TIME_PART, _FIRST, _one_of(TIME_PARTS)),
    "date_trunc": Operator(_fixed(TEXT, TIMESTAMP, gives=TIMESTAMP), _FIRST, _one_of(TIME_UNITS)),
    "date_diff": Operator(_fixed(TEXT, TIMESTAMP, TIMESTAMP, gives=INTEGER), _FIRST, _one_of(TIME_UNITS)),
    "add_months": _SHIFT,
    "add_seconds": _SHIFT,
    "add_microseconds": _SHIFT,
    # From a moment in UTC to a zone's wall clock, and back. `algebra/zones.py` says what they give.
    "to_local": _ZONE_SHIFT,
    "from_local": _ZONE_SHIFT,
    "make_date": Operator(_fixed(INTEGER, INTEGER, INTEGER, gives=DATE), total=False),
    "last_day": Operator(_fixed(TIMESTAMP, gives=DATE)),
    "epoch": Operator(_fixed(TIMESTAMP, gives=FLOAT)),
    "dayname": _NAME,
    "monthname": _NAME,
    "strftime": Operator(_fixed(TIMESTAMP, TEXT, gives=TEXT), _REST, _check_replacement),
    # Gives its argument, marked as standing for the row's owner. See `MARKER` in `analysis/propagation.py`.
    "owner": Operator(_fixed(BOOLEAN, gives=BOOLEAN)),
    # Gives its argument, which is held at its released value in the draws that make an interval.
    "shown": Operator(_fixed(FLOAT, gives=FLOAT)),
    # Only clipping uses these, and no SQL function reaches them. `core/bounding/buckets.py` says what they must do.
    "fixed_point": Operator(_either(_fixed(WIDE, gives=WIDE), _fixed(FLOAT, gives=WIDE))),
    "norm": Operator(_variadic(WIDE)),
    "edge": Operator(_fixed(WIDE, gives=WIDE)),
    "share": Operator(_fixed(WIDE, WIDE, INTEGER, gives=INTEGER)),
    "scramble": Operator(_fixed(TEXT, gives=WIDE)),
}

CLIP_OPERATORS = frozenset({"fixed_point", "norm", "edge", "share", "scramble"})

FRACTION_BITS = 30
"""`fixed_point` counts a float in steps of 2^-30."""
FIXED_POINT_LIMIT = 2**90
"""`fixed_point` saturates here, which leaves 2^37 such values room to add up in 128 bits."""


def can_cast(source: Type, target: Type) -> bool:
    """Whether values can be cast from one type to the other. A cast gives NULL for a value that does not fit."""
    if source in (target, UNTYPED):
        return True
    if target == UNTYPED:
        return False
    return TEXT in (source, target) or source.temporal == target.temporal

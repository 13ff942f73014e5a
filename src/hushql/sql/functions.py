"""The scalar functions that SQL may call, each as operators of the algebra."""

import math
from collections.abc import Callable

from hushql.algebra.build import cast, literal, present, when
from hushql.algebra.expressions import Expression, Literal, TypeMismatch
from hushql.algebra.types import INTEGER, TEXT, Kind, decimal
from hushql.sql.networks import NETWORK_FUNCTIONS
from hushql.sql.time_functions import TIME_FUNCTIONS
from hushql.sql.typer import Typer

Function = Callable[..., Expression]
"""A function takes a `Typer` and then the SQL call's arguments, whose number is checked against its signature."""

_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's space separators, which DuckDB's `trim` removes."""
_SYNONYMS = {
    "ceiling": "ceil",
    "pow": "power",
    "mod": "remainder",
    "lcase": "lower",
    "ucase": "upper",
    "len": "length",
    "char_length": "length",
    "strpos": "position",
    "instr": "position",
    "prefix": "starts_with",
    "suffix": "ends_with",
    "ifnull": "coalesce",
}
_DIRECT = (
    "abs sign floor ceil power sqrt exp ln log10 log2 lower upper length starts_with ends_with contains left right "
    "split_part replace regexp_full_match coalesce least greatest make_date"
)


def _operator(name: str) -> Function:
    return lambda typer, *arguments: typer.call(name, *arguments)


def _round(typer: Typer, number: Expression, places: Expression | None = None) -> Expression:
    count = typer.constant(places, "the number of places") if places else 0
    rounded = typer.call("round", number, count)
    kind = rounded.type
    if kind.kind is Kind.DECIMAL and isinstance(count, int) and count < kind.scale:
        return cast(rounded, decimal(kind.digits - kind.scale + max(count, 0), max(count, 0)))
    return rounded


def _log(typer: Typer, first: Expression, second: Expression | None = None) -> Expression:
    if second is None:
        return typer.call("log10", first)
    return typer.call("divide", typer.call("log10", second), typer.call("log10", first))


def _trim(*sides: str) -> Function:
    def trim(typer: Typer, text: Expression, characters: Expression | None = None) -> Expression:
        for side in sides:
            text = typer.call(side, text, characters or _SPACES)
        return text

    return trim


def _substring(typer: Typer, text: Expression, start: Expression, length: Expression | None = None) -> Expression:
    return typer.call("substring", text, start, length or 2**31 - 1)


def _concat(typer: Typer, first: Expression, *rest: Expression) -> Expression:
    return typer.call("concat", *(typer.call("coalesce", typer.converted(each, TEXT), "") for each in (first, *rest)))


def _regexp_matches(typer: Typer, text: Expression, pattern: Expression, flags: Expression | None = None) -> Expression:
    if flags is not None and flags != Literal("i", TEXT):
        raise TypeMismatch("the only flag is 'i'")
    return typer.call("regexp_matches", text, typer.call("concat", "(?i)", pattern) if flags else pattern)


def _regexp_extract(typer: Typer, text: Expression, pattern: Expression, group: Expression | None = None) -> Expression:
    return typer.call("regexp_extract", text, pattern, group or Literal(0, INTEGER))


def _regexp_replace(
    typer: Typer,
    text: Expression,
    pattern: Expression,
    replacement: Expression,
    flags: Expression | None = None,
) -> Expression:
    return typer.call("regexp_replace", text, pattern, replacement, flags or "")


def _nullif(typer: Typer, value: Expression, unwanted: Expression) -> Expression:
    value = typer.shared(value)
    return typer.case([(typer.call("eq", value, unwanted), literal(None))], value)


def _width_bucket(typer: Typer, value: Expression, low: Expression, high: Expression, count: Expression) -> Expression:
    """As in PostgreSQL, the buckets are numbered from 1. What lies outside them is in 0, or in one past the last."""
    buckets = typer.constant(count, "the number of buckets")
    if type(buckets) is not int or buckets < 1:
        raise TypeMismatch("the number of buckets must be a whole number above 0")
    low = typer.shared(low)
    scaled = typer.call("multiply", typer.call("subtract", value, low), buckets)
    before = typer.shared(typer.call("floor", typer.call("divide", scaled, typer.call("subtract", high, low))))
    inside = typer.call("least", typer.call("greatest", before, -1), buckets)
    return when(present(before), typer.call("add", cast(inside, INTEGER), 1))


FUNCTIONS: dict[str, Function] = {
    **{name: _operator(name) for name in _DIRECT.split()},
    **{name: _operator(operator) for name, operator in _SYNONYMS.items()},
    **TIME_FUNCTIONS,
    **NETWORK_FUNCTIONS,
    "trunc": lambda typer, number: typer.call("trunc", number),
    "round": _round,
    "log": _log,
    "pi": lambda _: literal(math.pi),
    "nullif": _nullif,
    "trim": _trim("ltrim", "rtrim"),
    "ltrim": _trim("ltrim"),
    "rtrim": _trim("rtrim"),
    "substring": _substring,
    "substr": _substring,
    "concat": _concat,
    "regexp_matches": _regexp_matches,
    "regexp_extract": _regexp_extract,
    "regexp_replace": _regexp_replace,
    "width_bucket": _width_bucket,
}

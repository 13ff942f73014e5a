"""The scalar functions that SQL may call, each as operators of the algebra."""

import math
from collections.abc import Callable
from datetime import UTC, datetime

from hushql.algebra.build import cast, literal
from hushql.algebra.expressions import Expression, Literal, TypeMismatch
from hushql.algebra.operators import TIME_UNITS
from hushql.algebra.types import DATE, INTEGER, TEXT, TIMESTAMP, Kind, decimal
from hushql.sql.typer import Typer

Function = Callable[..., Expression]
"""A function takes a `Typer` and then the SQL call's arguments, whose number is checked against its signature."""

_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's space separators, which DuckDB's `trim` removes."""
_PARTS = {
    **{name: name for name in (*TIME_UNITS, "isodow", "isoyear", "decade")},
    "dayofmonth": "day",
    "dayofweek": "dow",
    "weekday": "dow",
    "dayofyear": "doy",
    "weekofyear": "week",
}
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


def time_unit(word: object) -> str:
    name = str(word).lower()
    return _PARTS.get(name) or _PARTS.get(name.removesuffix("s")) or name


def _unit(typer: Typer, unit: Expression) -> str:
    return time_unit(typer.constant(unit, "the unit"))


def _operator(name: str) -> Function:
    return lambda typer, *arguments: typer.call(name, *arguments)


def _of_time(name: str, *first: str) -> Function:
    return lambda typer, moment: typer.call(name, *first, typer.coerce(moment, TIMESTAMP))


def _date_part(typer: Typer, unit: Expression, moment: Expression) -> Expression:
    name = _unit(typer, unit)
    return (_of_time("epoch") if name == "epoch" else _of_time("date_part", name))(typer, moment)


def _date_diff(typer: Typer, unit: Expression, start: Expression, end: Expression) -> Expression:
    ends = typer.unify([start, end]) if TIMESTAMP in (start.type, end.type) else [start, end]
    return typer.call("date_diff", _unit(typer, unit), *(typer.coerce(each, TIMESTAMP) for each in ends))


def _strftime(typer: Typer, first: Expression, second: Expression) -> Expression:
    return typer.call("strftime", *((second, first) if second.type.temporal else (first, second)))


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
    return typer.call("concat", *(typer.call("coalesce", cast(each, TEXT), "") for each in (first, *rest)))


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


def _now(_: Typer) -> Expression:
    return literal(datetime.now(UTC).replace(tzinfo=None))


FUNCTIONS: dict[str, Function] = {
    **{name: _operator(name) for name in _DIRECT.split()},
    **{name: _operator(operator) for name, operator in _SYNONYMS.items()},
    **{name: _of_time("date_part", part) for name, part in _PARTS.items()},
    **{name: _of_time(name) for name in ("last_day", "epoch", "dayname", "monthname")},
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
    "date_part": _date_part,
    "datepart": _date_part,
    "date_trunc": lambda typer, unit, moment: _of_time("date_trunc", _unit(typer, unit))(typer, moment),
    "date_diff": _date_diff,
    "datediff": _date_diff,
    "strftime": _strftime,
    "date": lambda typer, moment: cast(typer.coerce(moment, DATE), DATE),
    "now": _now,
    "today": lambda typer: typer.folded(cast(_now(typer), DATE)),
}

ADVICE = {
    **dict.fromkeys(
        ("repeat", "lpad", "rpad", "format", "printf"), "Its result could be of any size; use || or concat."
    ),
    **dict.fromkeys(
        ("random", "uuid", "gen_random_uuid"),
        "A query must give each person's rows the same result each time.",
    ),
    **dict.fromkeys(("age", "date_sub", "datesub"), "Use date_diff('year', start, end), or another unit."),
    **dict.fromkeys(("date_add", "dateadd"), "Write day + INTERVAL 3 MONTH."),
    **dict.fromkeys(("time_bucket", "to_char"), "Use date_trunc or strftime."),
    **dict.fromkeys(("strptime", "to_date"), "Use CAST(text AS DATE), or make_date."),
    **dict.fromkeys(("list", "array_agg", "histogram"), "Group by the value and count instead."),
    "try": "Leave it out: here an operation that would fail gives NULL.",
}

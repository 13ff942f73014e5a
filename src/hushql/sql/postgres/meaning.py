"""Binds the expressions that mean something else in PostgreSQL than in DuckDB, and leaves the rest to the binder."""

import re
from dataclasses import dataclass, replace

from sqlglot import exp

from hushql.algebra.build import call, cast, literal, present, when
from hushql.algebra.expressions import FALSE, Expression, Literal, TypeMismatch
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, TEXT, TIMESTAMP, ZONED, Meaning
from hushql.deadline import check_time
from hushql.sql.calendar import interval_of
from hushql.sql.expressions import Binder
from hushql.sql.functions import FUNCTIONS
from hushql.sql.parse import only, refuse
from hushql.sql.postgres.numbers import (
    CHOICES,
    are_numbers,
    arithmetic,
    is_narrow_sum,
    is_numeric,
    marked,
    mixed,
    rounded_to_even,
)
from hushql.sql.postgres.parameters import cast_type, constant, outermost, peers_of, position, type_name, value_of
from hushql.sql.postgres.statement import PostgresSQL
from hushql.sql.units import time_unit
from hushql.sql.zones import is_moment

_TRIMS = {"trim": "trim", "btrim": "trim", "ltrim": "ltrim", "rtrim": "rtrim"}
_TO_WHOLE = ("floor", "ceil", "ceiling", "round", "trunc", "sign")
_OF_NUMBERS = ("abs", "mod", "pow", "power", "sqrt", "exp", "ln", "log", "log10")
_ABBREVIATIONS = ("CET", "EET", "MET", "WET")
_ISO = re.compile(r'YYYY-MM-DD(( |"T")HH24:MI:SS(\.US)?)?', re.IGNORECASE)
_SIMILAR = {"%": "(?s:.*)", "_": "(?s:.)", ".": r"\.", "^": r"\^", "$": r"\$", "\\": r"\\"}


@dataclass(frozen=True)
class PostgresMeaning:
    sql: PostgresSQL

    def __call__(self, node: exp.Expr, binder: Binder) -> Expression:
        check_time()
        value = self._bind(node, binder)
        return _as_key(value, binder) if _is_json_key(node) else value

    def _bind(self, node: exp.Expr, binder: Binder) -> Expression:
        match node:
            case exp.Placeholder():
                self._infer(node, peers_of(node), binder)
                return binder(value_of(node, self.sql))
            case exp.EQ() | exp.NEQ() if (array := _quantified(node)) is not None:
                options = self._options(array, node.this, binder)
                found = binder(exp.In(this=node.this, expressions=options)) if options else FALSE
                return found if isinstance(node, exp.EQ) else call("not", found)
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.Mod():
                return _arithmetic(node, binder)
            case exp.Neg() if not isinstance(node.this, exp.Literal):
                return _mixture(node, [node.this], binder)
            case exp.Case():
                values = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
                return _mixture(node, list(filter(None, values)), binder)
            case exp.Anonymous() if node.name.lower() in (*CHOICES, *_OF_NUMBERS):
                return _mixture(node, node.expressions, binder)
            case exp.Anonymous() | exp.Filter() | exp.Window() if is_narrow_sum(node):
                return marked(binder.as_duckdb(node), False)
            case exp.AtTimeZone():
                return _in_zone(node, node.args["zone"], node.this, binder)
            case exp.Cast() if not node.to.is_type("json", "jsonb"):
                return _cast(node, binder)
            case exp.Like() | exp.ILike() | exp.RegexpILike() | exp.RegexpFullMatch():
                return _match(node, "\\", binder)
            case exp.Escape(this=exp.RegexpFullMatch()):
                return _match(node.this, str(binder.typer.constant(binder(node.expression), "the escape")), binder)
            case exp.DPipe():
                return call("concat", *(_as_text(binder(each), binder) for each in (node.this, node.expression)))
            case exp.Extract():
                return _part(node.this.name, binder(node.expression), binder)
            case exp.Substring() if node.args.get("start"):
                only(node, "this", "start", "length")
                parts = filter(None, (node.this, node.args["start"], node.args.get("length")))
                return _substring(binder, *map(binder, parts))
            case exp.Trim() if not node.expression:
                return binder(exp.Trim(**node.args | {"expression": exp.Literal.string(" ")}))
            case exp.Localtimestamp() if not node.this:
                return binder(exp.cast(exp.CurrentTimestamp(), "timestamp"))
            case exp.Anonymous():
                return _function(node, node.name.lower(), binder) or binder.as_duckdb(node)
        return binder.as_duckdb(node)

    def _infer(self, node: exp.Expr, peers: list[exp.Expr], binder: Binder, suffix: str = "") -> None:
        if self.sql.types[place := position(node, self.sql)] or not peers:
            return
        # The peer may hold this same parameter, which is text until more is known.
        self.sql.types[place] = "text"
        peer, parent = binder(peers[0]), outermost(node).parent
        kind = "timestamptz" if is_moment(peer) else type_name(peer.type)
        if isinstance(parent, exp.Add | exp.Sub) and (peer.type.temporal or peer.type.is_time):
            is_date = peer.type == DATE
            kind = "interval" if not is_date else "bigint" if isinstance(parent, exp.Add) else kind
        elif isinstance(parent, exp.Mul | exp.Div) and peer.type.is_duration:
            kind = "double"
        self.sql.types[place] = kind + suffix

    def _options(self, array: exp.Expr, subject: exp.Expr, binder: Binder) -> list[exp.Expr]:
        """The elements of an array that is written out, quoted, or a parameter."""
        match array:
            case exp.Placeholder():
                self._infer(array, [subject], binder, "[]")
                return self._options(value_of(array, self.sql), subject, binder)
            case exp.Cast() if (kind := cast_type(array.to)).endswith("[]"):
                if array.this.is_string:
                    return constant(array.this.name, kind).expressions
                inner = self._options(array.this.unnest(), subject, binder)
                return [exp.Cast(this=each, to=array.to.expressions[0].copy()) for each in inner]
            case exp.Literal(is_string=True):
                return constant(array.name, "text[]").expressions
            case exp.Array():
                return array.expressions
        raise refuse(array, "ANY and ALL take a subquery or an array of constants.", "Write IN (…).")


def _quantified(node: exp.EQ | exp.NEQ) -> exp.Expr | None:
    """The array of `= ANY (…)` or of `<> ALL (…)`."""
    match node, node.expression:
        case (exp.EQ(), exp.Any(this=inner)) | (exp.NEQ(), exp.All(this=inner)):
            pass
        case exp.NEQ(), exp.Anonymous(expressions=[inner]) if node.expression.name.lower() == "all":
            pass
        case _:
            return None
    array: exp.Expr = inner.unnest()
    return None if isinstance(array, exp.Query) else array


def _is_json_key(node: exp.Expr) -> bool:
    match parent := node.parent:
        case exp.JSONExtract() | exp.JSONExtractScalar():
            return node.arg_key == "expression"
        case exp.Anonymous(expressions=[_, key]):
            return key is node and "_extract_path" in parent.name.lower()
    return False


def _as_key(value: Expression, binder: Binder) -> Expression:
    """DuckDB would take a key that starts with $ or / for a path."""
    key = binder.typer.folded(value)
    if isinstance(key, Literal) and isinstance(key.value, str) and key.value.startswith(("$", "/")):
        return literal('$."' + re.sub(r'["\\]', r"\\\g<0>", key.value) + '"')
    return value


def _mixture(node: exp.Expr, parts: list[exp.Expr], binder: Binder) -> Expression:
    """Binds an expression whose type follows from those of these parts."""
    values = list(map(binder, parts))
    result = replace(binder, known=dict(zip(map(id, parts), values, strict=True))).as_duckdb(node)
    return mixed(result, values, binder)


def _in_zone(node: exp.Expr, zone: exp.Expr, time: exp.Expr, binder: Binder) -> Expression:
    """A date, or a date's date_trunc, is taken for a moment in the policy's zone, and not in the one that is named."""
    name = binder.typer.folded(binder(zone))
    if isinstance(name, Literal) and str(name.value).upper() in _ABBREVIATIONS:
        raise TypeMismatch(f"{name.value} has no summer time in PostgreSQL", "Name a city, such as 'Europe/Paris'.")
    inner = time.unnest()
    if isinstance(inner, exp.Anonymous) and inner.name.lower() == "date_trunc" and len(inner.expressions) == 2:
        source = binder(inner.expressions[1])
        value = replace(binder, known={id(inner.expressions[1]): source}).as_duckdb(inner)
    else:
        source = value = binder(time)
    if source.type == DATE:
        value = binder.typer.converted(value, ZONED)
    elif isinstance(outermost(node).parent, exp.AtTimeZone) and value.type.meaning is Meaning.WRITTEN:
        # Two zones in a row are how SQL converts a timestamp that has none, so that is what text is taken to hold.
        value = binder.typer.converted(value, TIMESTAMP)
    return FUNCTIONS["timezone"](binder.typer, name, value)


def _arithmetic(node: exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod, binder: Binder) -> Expression:
    nodes = node.this, node.expression
    if any(interval_of(each, binder, binder.typer) for each in nodes):
        return binder.as_duckdb(node)
    sides = list(map(binder, nodes))
    if are_numbers(sides):
        return arithmetic(node, sides, binder)
    return replace(binder, known=dict(zip(map(id, nodes), sides, strict=True))).as_duckdb(node)


def _cast(node: exp.Cast, binder: Binder) -> Expression:
    typer, target, value = binder.typer, node.to, binder(node.this)
    kind, is_number = cast_type(target), value.type.numeric and not value.type.is_duration
    if kind == "numeric" and not target.expressions:
        return marked(value if is_number else typer.converted(typer.coerce(value, FLOAT), FLOAT))
    if target.is_type("text", "varchar", "char", "bpchar"):
        value = _as_text(value, binder) if is_number else value
    elif kind == "bigint" and value.type == FLOAT and is_numeric(value, binder):
        value = typer.call("round", value, 0)
    result = marked(replace(binder, known={id(node.this): value}).as_duckdb(node), kind == "numeric")
    size = target.expressions[0].name if target.expressions else "1" * target.is_type("char")
    return typer.call("left", result, int(size)) if result.type == TEXT and size.isdecimal() else result


def _as_text(value: Expression, binder: Binder) -> Expression:
    text = binder.typer.converted(value, TEXT)
    return binder.typer.call("regexp_replace", text, r"\.0$", "", "") if value.type == FLOAT else text


def _match(node: exp.Expr, escape: str, binder: Binder) -> Expression:
    only(node, "this", "expression", "negate")
    typer, text = binder.typer, binder(node.this)
    pattern = typer.constant(binder(node.expression), "the pattern")
    if pattern is None:
        return Literal(None, BOOLEAN)
    if not isinstance(pattern, str):
        raise TypeMismatch("the pattern must be text")
    if isinstance(node, exp.RegexpILike):
        test = typer.call("regexp_matches", text, f"(?i){pattern}")
    elif isinstance(node, exp.RegexpFullMatch):
        test = typer.call("regexp_full_match", text, _similar(pattern, escape))
    else:
        test = typer.call(node.key, text, pattern, escape * (escape in pattern))
    return call("not", test) if node.args.get("negate") else test


def _similar(pattern: str, escape: str) -> str:
    """The regular expression for a pattern of SIMILAR TO."""

    def piece(found: re.Match[str]) -> str:
        return _SIMILAR.get(found[0], found[0]) if found[1] is None else f"\\{found[1]}"

    escaped = f"{re.escape(escape)}(.)" if escape else "(?!)(.)"
    return re.sub(rf"{escaped}|\[[^]]{{1,200}}\]|.", piece, pattern, flags=re.DOTALL)


def _part(unit: str, time: Expression, binder: Binder) -> Expression:
    """A part of a time. PostgreSQL does not hold it as an integer, and its seconds have a fraction."""
    typer = binder.typer
    if time_unit(unit) != "second":
        return marked(FUNCTIONS["date_part"](typer, literal(unit), time))
    time = typer.shared(time)
    whole, epoch = (FUNCTIONS["date_part"](typer, literal(each), time) for each in ("second", "epoch"))
    fraction = call("subtract", epoch, call("trunc" if time.type.is_duration else "floor", epoch))
    return marked(typer.call("round", typer.call("add", whole, fraction), 6))


def _substring(binder: Binder, text: Expression, start: Expression, length: Expression | None = None) -> Expression:
    """Places before the first count towards the length. DuckDB counts a negative one from the end."""
    typer = binder.typer
    start, length = typer.shared(typer.folded(start)), length and typer.shared(typer.folded(length))
    if start.type == TEXT:
        raise TypeMismatch("it takes no pattern here", "Use regexp_extract(text, pattern, 1).")
    if all(
        isinstance(each, Literal) and type(each.value) is int and each.value > 0 for each in (start, length or start)
    ):
        return FUNCTIONS["substring"](typer, text, start, length)
    first = when(present(start), typer.call("greatest", start, 1))
    if length:
        kept = typer.call("subtract", typer.call("add", start, length), first)
        length = when(typer.call("le", 0, length), typer.call("greatest", kept, 0))
    return FUNCTIONS["substring"](typer, text, first, length)


def _function(node: exp.Anonymous, name: str, binder: Binder) -> Expression | None:
    typer = binder.typer
    match node.expressions:
        case [text, *characters] if name in _TRIMS and len(characters) < 2:
            return FUNCTIONS[_TRIMS[name]](typer, binder(text), *map(binder, characters or [exp.Literal.string(" ")]))
        case [_, _] | [_, _, _] if name == "substr":
            return _substring(binder, *map(binder, node.expressions))
        case [unit, time] if name == "date_part":
            return _part(str(typer.constant(binder(unit), "the unit")), binder(time), binder)
        case [number, *places] if name in _TO_WHOLE:
            value = binder(number)
            is_float = value.type == FLOAT and not is_numeric(value, binder)
            if name == "round" and is_float and not places:
                return rounded_to_even(value, binder)
            result = replace(binder, known={id(number): value}).as_duckdb(node)
            return marked(result, not is_float or result.type != FLOAT)
        case [zone, time] if name == "timezone":
            return _in_zone(node, zone, time, binder)
        case [_, *_] if name == "concat":
            values = (
                when(x, "t", when(present(x), "f")) if x.type == BOOLEAN else x for x in map(binder, node.expressions)
            )
            return FUNCTIONS[name](typer, *(_as_text(each, binder) for each in values))
        case [text, pattern, replacement, *flags] if name == "regexp_replace" and len(flags) < 2:
            return _regexp_replace(binder(text), [pattern, replacement, *flags], binder)
        case [text, template] if name in ("to_date", "to_timestamp"):
            if not (layout := _ISO.fullmatch(str(typer.constant(binder(template), "the template")))):
                raise TypeMismatch(
                    "its template must follow ISO 8601", "Use 'YYYY-MM-DD' or 'YYYY-MM-DD HH24:MI:SS.US'."
                )
            kind = TIMESTAMP if name == "to_timestamp" and layout[1] else DATE
            time = typer.converted(typer.coerce(binder(text), kind, has_zone=False), kind)
            return time if name == "to_date" else typer.converted(time, ZONED)
        case _ if name == "regexp_matches":
            raise refuse(node, "regexp_matches gives arrays, which are not supported.", "Use ~ or regexp_extract.")
    return None


def _regexp_replace(text: Expression, rest: list[exp.Expr], binder: Binder) -> Expression:
    given = [binder.typer.constant(binder(each), "its pattern, replacement and flags") for each in rest]
    if None in given:
        return cast(None, TEXT)
    pattern, replacement, flags, *_ = *map(str, given), ""
    replacement = re.sub(r"\\.", lambda found: r"\0" if found[0] == r"\&" else found[0], replacement)
    return binder.typer.call(
        "regexp_replace", text, "(?i)" * ("i" in flags) + pattern, replacement, flags.replace("i", "")
    )

"""Works out the types of a query's parameters, and makes constants of their values."""

import re

from sqlglot import exp

from hushql.algebra.types import Kind, Type
from hushql.errors import QueryRefused
from hushql.sql.parse import refuse
from hushql.sql.postgres.statement import PostgresSQL

_MAX_ELEMENTS = 10_000
_SAMPLES = {
    "boolean": "true",
    "bigint": "1",
    "oid": "1",
    "numeric": "1.0",
    "double": "1",
    "text": "a",
    "date": "2000-01-01",
    "timestamp": "2000-01-01",
    "timestamptz": "2000-01-01",
    "time": "12:00",
    "interval": "1 day",
}
"""The types that a parameter can have, each with a value that stands in while the query is described."""
_TEXT_SAMPLES = {"timezone": "UTC", **dict.fromkeys(("date_trunc", "date_part", "date_diff"), "day")}
_CAST_TYPES = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT"), "bigint"),
    "UINT": "oid",
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPNTZ"), "timestamp"),
    "DECIMAL": "numeric",
    "FLOAT": "double",
    **{name: name.lower() for name in ("BOOLEAN", "DOUBLE", "DATE", "TIME", "TIMESTAMPTZ", "INTERVAL")},
}
_KINDS = {Kind.INTEGER: "bigint", Kind.DECIMAL: "numeric", Kind.FLOAT: "double", Kind.NULL: "text"}
_ARGUMENTS = {
    "abs sign floor ceil ceiling trunc sqrt exp ln log log10 pow power sum avg": "double double",
    "percentile_cont percentile_disc quantile_cont quantile_disc": "double double",
    "round": "numeric bigint",
    "width_bucket": "double double double bigint",
    "left right substr": "text bigint bigint",
    "split_part": "text text bigint",
    "mod ntile make_date generate_series lag lead nth_value": "bigint bigint bigint",
    "date_trunc date_part date_diff": "text timestamp timestamp",
    "time_bucket": "interval timestamp",
    "age": "timestamp timestamp",
}
_ARGUMENT_TYPES = {name: types.split() for names, types in _ARGUMENTS.items() for name in names.split()}
_TRUTHS = dict.fromkeys(("t", "true", "y", "yes", "on", "1"), True)
_TRUTHS |= dict.fromkeys(("f", "false", "n", "no", "off", "0"), False)
_NUMBER = r"[+-]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][+-]?\d{1,3})?"
_ZONE = re.compile(r"(?<=\d{4}-\d\d-\d\d)([ T]\d[\d:.]*)? ?(Z|[+-]\d\d(:?\d\d){0,2})$")
_ELEMENT = r'\s*+(?:"((?:[^"\\]|\\.)*+)"\s*+|([^"{},\\]++))'


def type_name(kind: Type) -> str:
    """The name by which a parameter or a column of this type is known."""
    if kind.is_duration:
        return kind.name
    return "numeric" if kind.digits > 19 else _KINDS.get(kind.kind, kind.kind.value)


def cast_type(target: exp.Expr) -> str:
    if target.this is exp.DType.ARRAY:
        return f"{cast_type(target.expressions[0]).removesuffix('[]')}[]"
    return _CAST_TYPES.get(getattr(target.this, "name", str(target.this).upper()), "text")


def position(node: exp.Expr, sql: PostgresSQL) -> int:
    if not (re.fullmatch("[0-9]{1,5}", node.name) and 1 <= int(node.name) <= len(sql.types)):
        raise refuse(node, f"there is no parameter ${node.name}.", "Write $1, $2 and so on, and send a value for each.")
    return int(node.name) - 1


def outermost(node: exp.Expr) -> exp.Expr:
    """The node with all the parentheses around it."""
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    return node


def type_from_syntax(node: exp.Expr) -> str:
    """The type that a parameter's place gives it, or no text if that depends on the values beside it."""
    node = outermost(node)
    match parent := node.parent:
        case exp.Cast():
            return cast_type(parent.to)
        case exp.Limit() | exp.Offset() | exp.Fetch() | exp.WindowSpec():
            return "bigint"
        case exp.Substring() if node.arg_key != "this":
            return "bigint"
        case exp.Where() | exp.Having() | exp.And() | exp.Or() | exp.Not():
            return "boolean"
        case exp.Anonymous():
            return next(iter(_ARGUMENT_TYPES.get(parent.name.lower(), [])[node.index :]), "")
    return ""


def peers_of(node: exp.Expr) -> list[exp.Expr]:
    """The expressions that a parameter is compared or combined with, and whose type it takes."""
    node = outermost(node)
    peers: list[exp.Expr | None] = []
    match parent := node.parent:
        case exp.If(parent=exp.Case() as choice) if node.arg_key == "this":
            peers = [choice.this or exp.true()]
        case exp.If(parent=exp.Case() as choice) | (exp.Case() as choice):
            peers = [*(each.args["true"] for each in choice.args["ifs"]), choice.args.get("default")]
        case exp.Anonymous() if parent.name.lower() in ("coalesce", "nullif", "least", "greatest"):
            peers = parent.expressions
        case exp.In() | exp.Between() if node.arg_key != "this":
            peers = [parent.this]
        case exp.In() | exp.Between() | exp.Predicate() | exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.Mod():
            peers = [] if isinstance(parent, exp.Is) else list(parent.iter_expressions())
    return [each for each in peers if each and not isinstance(each.unnest(), exp.Placeholder | exp.Null | exp.Any)]


def value_of(node: exp.Expr, sql: PostgresSQL) -> exp.Expr:
    """The constant that a parameter stands for."""
    kind = sql.types[place := position(node, sql)] or "text"
    if sql.values is not None:
        text = sql.values[place]
    elif kind == "text" and isinstance(node.parent, exp.Anonymous | exp.AtTimeZone):
        text = _TEXT_SAMPLES.get("timezone" if node.arg_key == "zone" else node.parent.name.lower(), "a")
    else:
        text = f"{{{_SAMPLES[kind[:-2]]}}}" if kind.endswith("[]") else _SAMPLES[kind]
    return constant(text, kind)


def constant(text: str | None, kind: str) -> exp.Expr:
    """A value from its text. A number is put in a cast, so that it cannot be taken for a column's position."""
    if kind.endswith("[]"):
        return exp.Array(expressions=[constant(each, kind[:-2]) for each in _elements(text)])
    if text is not None and kind == "text":
        return exp.Literal.string(text)
    kind = "bigint" if kind == "oid" else kind
    target = exp.DataType(this=exp.DType["DECIMAL" if kind == "numeric" else kind.upper()])
    cast = exp.Cast(this=exp.Null() if text is None else _literal(text.strip(), kind), to=target)
    cast.meta["parameter"] = True
    return cast


def _literal(text: str, kind: str) -> exp.Expr:
    if kind == "boolean" and text.lower() in _TRUTHS:
        return exp.Boolean(this=_TRUTHS[text.lower()])
    if kind in ("date", "timestamp"):
        # Drivers add their own zone, which PostgreSQL ignores for these types.
        return exp.Literal.string(_ZONE.sub(r"\1", text))
    if kind == "time":
        return exp.Literal.string(re.sub(r"[+-]\d\d(:\d\d)?$", "", text))
    if kind in ("timestamptz", "interval"):
        return exp.Literal.string(text)
    if kind == "boolean" or not re.fullmatch(r"[+-]?\d{1,38}" if kind == "bigint" else _NUMBER, text, re.ASCII):
        raise QueryRefused(f"{text[:40]!r} is not a valid {kind}.", "Correct the value, or CAST it to another type.")
    number = exp.Literal(this=text.lstrip("+-"), is_string=False)
    return exp.Neg(this=number) if text.startswith("-") else number


def _elements(text: str | None) -> list[str | None]:
    """Reads an array such as `{a,"b c",NULL}`. One that is NULL matches as a lone NULL does."""
    if text is None:
        return [None]
    if not re.fullmatch(rf"\s*+\{{(?:{_ELEMENT}(?:,{_ELEMENT})*+|\s*+)\}}\s*+", text, re.DOTALL):
        raise QueryRefused(f"{text[:40]!r} is not a valid array.", "Write one of one dimension, such as '{a,b}'.")
    found = re.findall(_ELEMENT, text.strip()[1:-1], re.DOTALL)
    if len(found) > _MAX_ELEMENTS:
        raise QueryRefused(f"an array is past the limit of {_MAX_ELEMENTS:,} values.", "Put them in a public table.")
    return [
        None if plain.strip().upper() == "NULL" else plain.strip() or re.sub(r"\\(.)", r"\1", quoted, flags=re.DOTALL)
        for quoted, plain in found
    ]

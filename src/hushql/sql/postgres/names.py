"""The names that PostgreSQL gives to a query's columns."""

from sqlglot import exp

OUTPUT_NAME = "output name"
"""The key under which a selected expression carries its column's name, if its dialect has a rule for that."""

_KEYWORDS: dict[type[exp.Expr], str] = {
    exp.Array: "array",
    exp.AtTimeZone: "timezone",
    exp.CurrentDate: "current_date",
    exp.CurrentTimestamp: "current_timestamp",
    exp.CurrentVersion: "version",
    exp.Exists: "exists",
    exp.Extract: "extract",
    exp.GroupConcat: "string_agg",
    exp.StrPosition: "position",
}
_TYPES = {
    "BIGINT": "int8",
    "BOOLEAN": "bool",
    "CHAR": "bpchar",
    "DECIMAL": "numeric",
    "DOUBLE": "float8",
    "FLOAT": "float4",
    "INT": "int4",
    "SMALLINT": "int2",
    "TIMESTAMPNTZ": "timestamp",
}


def output_name(node: exp.Expr) -> str:
    return _own_name(node) or _weak_name(node.unnest()) or "?column?"


def _own_name(node: exp.Expr | None) -> str | None:
    """A name that passes through casts and the ELSE of a CASE."""
    match node:
        case exp.Alias():
            return _own_name(node.args["alias"])
        case exp.Identifier():
            return node.name if node.quoted else node.name.lower()
        case exp.Column() | exp.Paren() | exp.Cast() | exp.Window() | exp.Filter() | exp.WithinGroup() | exp.Bracket():
            return _own_name(node.this)
        case exp.Dot():
            return _own_name(node.expression)
        case exp.Case():
            return _own_name(node.args.get("default"))
        case exp.Subquery() if node.selects and not node.is_star:
            return output_name(node.selects[0])
        case exp.Anonymous():
            return node.name.lower()
        case exp.Trim():
            return {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position") or "", "btrim")
        case exp.Func() if type(node) in _KEYWORDS or not isinstance(node, exp.Binary):
            return _KEYWORDS.get(type(node)) or node.sql_name().lower()
    return _KEYWORDS.get(type(node)) if node else None


def _weak_name(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Cast) and "parameter" not in node.meta:
        name = getattr(node.to.this, "name", str(node.to.this))
        return _TYPES.get(name, name.lower())
    return node.key if isinstance(node, exp.Case | exp.Interval) else None

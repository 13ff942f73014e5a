"""Recognises a client's question about the database itself, and writes it for the DuckDB that holds the catalog."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from hushql.errors import QueryRefused
from hushql.sql.parse import parse, refuse
from hushql.sql.postgres.names import output_name
from hushql.sql.postgres.parameters import cast_type, constant, outermost, position, value_of
from hushql.sql.postgres.parsing import PlainPostgres, fill_parameters, plain_tokens
from hushql.sql.postgres.statement import PostgresSQL

_FUNCTIONS = (
    r"pg_\w+|version|current_(schemas?|database|catalog|user|role|setting)|(session_)?user|set_config|format_type"
    r"|to_reg\w+|has_\w+_privilege|(obj|col)_description|inet_\w+|txid_current|reg(class|type|namespace)"
)
_MENTION = re.compile(rf"\b({_FUNCTIONS}|information_schema|hushql)\b", re.IGNORECASE)
_NUMBERED = re.compile(r"oid|\w*(id|num|namespace|owner|typmod|position)")
_WORDS = ("current_user", "session_user", "user", "current_role", "current_schema", "current_catalog")
_OBJECTS = ("regclass", "regtype", "regnamespace")
_TYPES = {"oid": "bigint", "xid": "bigint", "int2vector": "bigint[]", "oidvector": "bigint[]"}
_ROW_FUNCTIONS = ("unnest", "generate_series", "pg_get_keywords", "pg_partition_ancestors")


@dataclass(frozen=True)
class CatalogQuery:
    sql: str
    """In DuckDB's dialect."""
    names: list[str]
    """The columns' names, or none if the query selects `*`."""
    settings: list[tuple[str, str | None, bool]]
    """The arguments of each call of `set_config`."""


class _Catalog(Postgres):
    def tokenize(self, sql: str, dialect: Any = None) -> list[Token]:
        """Also writes `OPERATOR(~)` as `~`, and the type `oid` as one that sqlglot allows in an array."""
        kept: list[Token] = []
        for token in plain_tokens(super().tokenize(sql), sql):
            if token.text.lower() == "oid" and kept and kept[-1].token_type is TokenType.DCOLON:
                token.token_type = TokenType.UINT
            kept.append(token)
            if token.token_type is TokenType.R_PAREN and len(kept) > 3 and kept[-4].token_type is TokenType.OPERATOR:
                kept[-4:] = [kept[-2]]
        return kept


def may_read_catalog(sql: PostgresSQL, data_tables: Collection[str]) -> bool:
    """A quick test, which is false for nearly every query of the data and true for every query of the catalog."""
    if not _MENTION.search(sql.text):
        return False
    try:
        tables = _tables(parse(sql.text, PlainPostgres))
    except QueryRefused:
        return True
    return not tables or any(_is_catalog(each, data_tables) for each in tables)


def catalog_query(sql: PostgresSQL, data_tables: Collection[str]) -> CatalogQuery | None:
    """Gives None for a query of the data. Like binding, it fills in the types of the parameters.

    Writing a call for DuckDB can repeat its arguments, so a short query can take any amount of time and memory. Call
    this only in a process that is limited in both.
    """
    try:
        tree = parse(sql.text, _Catalog)
    except QueryRefused:
        return None
    tables = _tables(tree)
    others = [each for each in tables if not _is_catalog(each, data_tables)]
    if len(others) == len(tables) and (others or not any(map(_asks_about_server, tree.walk()))):
        return None
    if write := tree.find(exp.DML, exp.Into):
        raise refuse(write, "hushql only reads, so it cannot change the catalog.", "Send a plain SELECT.")
    if others:
        raise refuse(others[0], "a query cannot read both the catalog and the data.", "Ask for each by itself.")
    names = [] if not isinstance(tree, exp.Query) or tree.is_star else list(map(output_name, tree.selects))
    _fill(tree, sql)
    settings = [_setting(each) for each in tree.find_all(exp.Anonymous) if each.name.lower() == "set_config"]
    for table in (each for each in tables if each.db.lower() in ("", "information_schema", "hushql")):
        table.set("db", exp.to_identifier({"": "main", "hushql": "own"}.get(table.db.lower(), "standard")))
        table.set("catalog", None)
    for node in reversed(list(tree.walk(bfs=False))):
        if (new := _translated(node)) is not node:
            node.replace(new)
    try:
        return CatalogQuery(tree.sql("duckdb", comments=False), names, settings)
    except SqlglotError:
        raise QueryRefused("this query of the catalog is not supported.", "Write it more simply.") from None


def _tables(tree: exp.Expr) -> list[exp.Table]:
    defined = {each.alias.lower() for each in tree.find_all(exp.CTE)}
    return [each for each in tree.find_all(exp.Table) if each.name and (each.db or each.name.lower() not in defined)]


def _is_catalog(table: exp.Table, data_tables: Collection[str]) -> bool:
    schema, name = table.db.lower(), table.name.lower()
    if not schema:
        return name.startswith("pg_") and name not in data_tables
    return schema == "information_schema" or (schema, name) == ("hushql", "budget")


def _function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Column):
        return node.name.lower() * (node.name.lower() in _WORDS and not node.table and not node.this.quoted)
    return output_name(node) if isinstance(node, exp.Func) and not isinstance(node, exp.Cast | exp.Case) else ""


def _asks_about_server(node: exp.Expr) -> bool:
    if isinstance(node, exp.Column) and (select := node.parent_select) and select.args.get("from_"):
        return False
    return isinstance(node, exp.ObjectIdentifier) or bool(re.fullmatch(_FUNCTIONS, _function_name(node)))


def _fill(tree: exp.Expr, sql: PostgresSQL) -> None:
    """A parameter is a number beside a column that holds one by its name, and is otherwise text."""
    for each in list(tree.find_all(exp.Parameter)):
        each.replace(exp.Placeholder(this=each.name))
    fill_parameters(tree, sql)
    for node in list(tree.find_all(exp.Placeholder)):
        place, parent = position(node, sql), outermost(node).parent
        test = parent.parent if (is_array := isinstance(parent, exp.Any | exp.All)) and parent else parent
        is_number = isinstance(test, exp.Predicate) and _NUMBERED.fullmatch(test.this.name.lower())
        sql.types[place] = sql.types[place] or ("bigint" if is_number else "text") + "[]" * is_array
        node.replace(value_of(node, sql))


def _setting(call: exp.Anonymous) -> tuple[str, str | None, bool]:
    given = [each.this if isinstance(each, exp.Cast) else each for each in call.expressions]
    match given:
        case [exp.Literal() as name, exp.Literal() | exp.Null() as value, exp.Boolean() | exp.Literal() as is_local]:
            return name.name, None if isinstance(value, exp.Null) else value.name, is_local.this in (True, "t", "true")
    raise refuse(call, "set_config is not supported with these arguments.", "Give it three constants, or use SET.")


def _call(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _translated(node: exp.Expr) -> exp.Expr:
    """The node as the catalog's tables and macros need it. Its parts have been translated already."""
    match node:
        case exp.Table(this=exp.GenerateSeries() as series) if not node.args.get("joins"):
            # In FROM, DuckDB's takes no subquery.
            ends = (series.args[each] for each in ("start", "end", "step") if series.args.get(each))
            column = exp.alias_(_call("unnest", _call("generate_series", *ends)), node.alias or "generate_series")
            return exp.Subquery(this=exp.select(column), alias=node.args.get("alias"))
        case exp.Unnest(expressions=[first, _, *_], parent=exp.From() | exp.Join()):
            # DuckDB's takes one array in FROM, but pairs up several that are selected.
            alias, counter = node.args.get("alias"), node.args.get("offset")
            columns = [_call("unnest", each.copy()) for each in node.expressions]
            columns += [_call("generate_subscripts", first, exp.Literal.number(1))] * bool(counter)
            if alias and isinstance(counter, exp.Identifier):
                alias.append("columns", counter)
            return exp.Subquery(this=exp.select(*columns), alias=alias)
        case exp.Table(this=exp.Func() as rows) | exp.Lateral(this=exp.Func() as rows):
            # DuckDB's own table functions would tell of this machine.
            if not isinstance(rows, exp.Unnest | exp.GenerateSeries) and rows.name.lower() not in _ROW_FUNCTIONS:
                raise refuse(node, f"the function {output_name(rows)} is not supported in FROM.", "Read the tables.")
        case exp.Column() if not _function_name(node):
            node.set("db", None)
            node.set("catalog", None)
        case exp.Column() | exp.Func() if (name := _function_name(node)) in (*_WORDS, "version", "current_database"):
            return _call(f"own_{name}")
        case exp.Literal(is_string=True) if isinstance(outermost(node).parent, exp.Any | exp.All):
            return constant(node.name, "text[]")
        case exp.Anonymous() if node.name.lower() in ("json_build_object", "jsonb_build_object"):
            return _call("json_object", *node.expressions)
        case exp.Collate():
            return node.this  # type: ignore[no-any-return]
        case exp.Cast():
            return _cast(node)
        case exp.Anonymous() if node.name.lower() == "_pg_expandarray":
            return exp.cast(exp.Null(), "STRUCT(x BIGINT, n BIGINT)", dialect="duckdb")
        case exp.Anonymous() if node.name.lower() == "pg_partition_ancestors" and isinstance(node.parent, exp.Select):
            return exp.Null()
        case exp.Dot(expression=exp.Func()):
            # With its schema, a name could reach a function of DuckDB's that a macro hides.
            return node.expression  # type: ignore[no-any-return]
        case exp.ArrayToString() | exp.ArraySize():
            name = "array_to_string" if isinstance(node, exp.ArrayToString) else "array_upper"
            return _call(name, *node.iter_expressions())
    return node


def _cast(node: exp.Cast) -> exp.Expr:
    """A reference to an object is its number, until it is cast to text or selected."""
    kind = node.to.sql("postgres").lower().strip('"')
    if kind in _OBJECTS:
        number = _call(f"own_{kind}", node.this)
        is_text = isinstance(node.parent, exp.Cast) and node.parent.to.is_type("text", "varchar", "name")
        is_shown = is_text or isinstance(node.parent, exp.Alias | exp.Select)
        return _call(f"own_{kind}_name", number) if is_shown else number
    plain = kind.removesuffix("[]")
    if plain != kind and node.this.is_string:
        node.set("this", constant(node.this.name, cast_type(node.to)))
    if plain in _TYPES or plain in ("name", "char", "bpchar", "regproc") or node.to.this is exp.DType.USERDEFINED:
        node.set("to", exp.DataType.build(_TYPES.get(plain, "text") + kind.removeprefix(plain), dialect="duckdb"))
    return node

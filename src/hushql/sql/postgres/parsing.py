"""Parses a client's query. DuckDB's syntax grew out of PostgreSQL's, so its parser serves with a few changes."""

import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.tokenizer_core import Token, TokenType

from hushql.deadline import check_time
from hushql.errors import QueryRefused
from hushql.sql.parse import AsWritten, PlainParser, parse, refuse
from hushql.sql.postgres.names import OUTPUT_NAME, output_name
from hushql.sql.postgres.parameters import position, type_from_syntax, value_of
from hushql.sql.postgres.statement import PostgresSQL
from hushql.sql.scope import Context

_MAX_FILLED = 2**20
_ESCAPE = re.compile(r"''|(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def plain_tokens(tokens: list[Token], sql: str) -> list[Token]:
    """Makes every kind of quoted text a plain string, and drops `pg_catalog.`, which names the usual things."""
    kept: list[Token] = []
    for token in tokens:
        if token.token_type is TokenType.BYTE_STRING:
            token.text = _unescaped(sql[token.start : token.end].partition("'")[2], token)
        if token.token_type in (TokenType.BYTE_STRING, TokenType.HEREDOC_STRING, TokenType.RAW_STRING):
            token.token_type = TokenType.STRING
        if token.token_type is TokenType.DOT and kept and kept[-1].text.lower() == "pg_catalog":
            kept.pop()
        else:
            kept.append(token)
    return kept


def _unescaped(text: str, token: Token) -> str:
    def character(escape: re.Match[str]) -> str:
        if (found := escape[0])[1] in "01234567" or (found[1] == "x" and found[2:]):
            return bytes(
                int(each[1:], 16) if each[0] == "x" else int(each, 8) for each in found[1:].split("\\")
            ).decode()
        return chr(int(found[2:], 16)) if found[1] in "uU" else _CONTROLS.get(found[1], found[1])

    try:
        plain = _ESCAPE.sub(character, text).encode().decode()
    except (ValueError, OverflowError):
        plain = "\0"
    if "\0" in plain:
        raise QueryRefused("an escape here is not a character of text.", "Correct it.", (token.start, token.end + 1))
    return plain


class _Parser(PlainParser):
    # DuckDB's would give NUMERIC a size, and drop that of VARCHAR.
    TYPE_CONVERTERS: ClassVar[dict[Any, Any]] = {}


class PlainPostgres(AsWritten):
    NULL_ORDERING = "nulls_are_large"
    Parser = _Parser

    class Tokenizer(DuckDB.Tokenizer):
        KEYWORDS: ClassVar[dict[str, TokenType]] = {
            **DuckDB.Tokenizer.KEYWORDS,
            "CHAR": TokenType.CHAR,
            "FLOAT": TokenType.DOUBLE,
            "VARCHAR": TokenType.VARCHAR,
        }

    def tokenize(self, sql: str, dialect: Any = None) -> list[Token]:
        return plain_tokens(super().tokenize(sql), sql)


def parse_postgres(sql: PostgresSQL, context: Context) -> exp.Expr:
    """Parameters stay in the tree only where the binder must find their types."""
    tree = parse(sql.text, PlainPostgres)
    for select in tree.find_all(exp.Select):
        _name_columns(select)
    for rows in tree.find_all(exp.Values):
        alias = rows.args.get("alias") or exp.TableAlias()
        unnamed = range(len(alias.columns), len(rows.expressions[0].expressions))
        alias.set("columns", [*alias.columns, *(exp.to_identifier(f"column{each + 1}") for each in unnamed)])
        rows.set("alias", alias)
    _find_schemas(tree, sql, context)
    fill_parameters(tree, sql)
    return tree


def fill_parameters(tree: exp.Expr, sql: PostgresSQL) -> None:
    """Puts in the value of each parameter whose type is given, or follows from the syntax."""
    places = [(each, position(each, sql)) for each in tree.find_all(exp.Placeholder)]
    if sql.values and sum(len(sql.values[place] or "") for _, place in places) > _MAX_FILLED:
        raise QueryRefused("the parameters are past the limit of 1 MiB, counting each use.", "Shorten them.")
    for node, place in places:
        sql.types[place] = sql.types[place] or type_from_syntax(node)

    def filled(node: exp.Expr) -> exp.Expr:
        if not (isinstance(node, exp.Placeholder) and sql.types[position(node, sql)]):
            return node
        check_time()
        value = value_of(node, sql)
        value.meta.update({OUTPUT_NAME: node.meta[OUTPUT_NAME]} if OUTPUT_NAME in node.meta else {})
        return value

    # Replacing one node takes time for each of its siblings, so they are all replaced at once.
    for parent in {id(node.parent): node.parent for node, _ in places if node.parent}.values():
        exp.replace_children(parent, filled)


def _name_columns(select: exp.Select) -> None:
    spellings: dict[str, str] = {}
    for each in select.expressions:
        name = each.meta[OUTPUT_NAME] = output_name(each)
        if isinstance(each, exp.Alias) and spellings.setdefault(name.lower(), name) != name:
            raise refuse(
                each, f"the name {name} differs from another only by case, which hushql ignores.", "Rename it."
            )


def _find_schemas(tree: exp.Expr, sql: PostgresSQL, context: Context) -> None:
    """Writes a published report's name before each table that the search path finds there first."""
    defined = {each.alias.lower() for each in tree.find_all(exp.CTE)}
    for table in tree.find_all(exp.Table):
        if table.db or (name := table.name.lower()) in defined:
            continue
        for schema in map(str.lower, sql.schemas):
            if schema == "public" and name in context.facts.catalog.tables:
                break
            if schema not in ("public", "$user") and name in context.published.get(schema, ()):
                table.set("db", exp.to_identifier(schema))
                break

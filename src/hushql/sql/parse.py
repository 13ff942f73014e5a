"""Parses SQL within the limits on its size, and makes refusals that point to a place in it."""

import logging
import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from hushql.errors import Place, QueryRefused

MAX_BYTES = 256 * 1024
MAX_NESTING = 40
_MAX_CHAIN = 240
_MAX_NODES = 150_000

_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN, TokenType.PIVOT, TokenType.UNPIVOT)
_OR_EQUAL = ((TokenType.LT, TokenType.LTE, exp.BitwiseLeftShift), (TokenType.GT, TokenType.GTE, exp.BitwiseRightShift))
_WITH_KEYWORDS = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM")
_CLAUSES = {
    "sample": ("sampling", "Leave it out. Fewer rows would only make the answer noisier."),
    "laterals": ("LATERAL VIEW", "Lists are not supported. For several values of one row, use UNPIVOT."),
    "into": ("INTO", "Leave it out, and save the answer with --format csv."),
    "locks": ("FOR UPDATE", "Leave it out, since hushql only reads."),
    "by_name": ("BY NAME", "List the columns in the same order on both sides."),
    "percent": ("PERCENT", "Give LIMIT a number of rows."),
    "with_ties": ("WITH TIES", "Use QUALIFY rank() OVER (ORDER BY …) <= n."),
    "when": ("time travel", "hushql reads the data as it is now."),
    "ordinality": ("WITH ORDINALITY", "Use row_number() OVER (ORDER BY …)."),
    "replace": ("* REPLACE", "Use * EXCLUDE (…), and select the new value beside it."),
    "rename": ("* RENAME", "Use * EXCLUDE (…), and select the column with AS beside it."),
    "symmetric": ("SYMMETRIC", "Write BETWEEN least(a, b) AND greatest(a, b)."),
}
"""The words for each clause that is not supported, by the parser's name for it, and what to write instead."""

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class PlainParser(DuckDB.Parser):  # type: ignore[misc,valid-type]
    """Parses every call as a plain name and arguments. sqlglot would rewrite many, and drop arguments of some."""

    FUNCTIONS: ClassVar[dict[str, object]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, object]] = {}
    # No function here takes a lambda, so in sum(x -> 'a') the arrow is JSON's.
    LAMBDAS: ClassVar[dict[TokenType, object]] = {TokenType.FARROW: DuckDB.Parser.LAMBDAS[TokenType.FARROW]}
    FUNCTION_PARSERS: ClassVar[dict[str, object]] = {
        name: DuckDB.Parser.FUNCTION_PARSERS[name] for name in _WITH_KEYWORDS
    }

    # sqlglot does not know PostgreSQL's <<= and >>=.
    def _parse_bitwise(self) -> Any:
        left = super()._parse_bitwise()
        for first, second, kind in _OR_EQUAL if left else ():
            if self._match_pair(first, second):
                left = self.expression(kind(this=left, expression=super()._parse_bitwise()))
                left.meta["or_equal"] = True
        return left

    # In ROLLUP, CUBE and GROUPING SETS, sqlglot would not read a key that is a condition, such as `age > 65`.
    def _parse_grouping_set(self) -> Any:
        return self._parse_grouping_element()

    def _parse_cube_or_rollup(self, with_prefix: bool = False) -> Any:
        if with_prefix or not self._match_set((TokenType.CUBE, TokenType.ROLLUP)):
            return super()._parse_cube_or_rollup(with_prefix)
        kind = exp.Cube if self._prev.token_type is TokenType.CUBE else exp.Rollup
        return self.expression(kind(expressions=self._parse_wrapped_csv(self._parse_disjunction)))

    # In the statement that starts with PIVOT, sqlglot would read no alias among the values, no arithmetic around an
    # aggregate, and no ORDER BY or LIMIT.
    def _parse_simplified_pivot(self, is_unpivot: bool | None = None) -> Any:
        table = self._parse_table()
        fields = self._match(TokenType.ON) and self._parse_csv(self._parse_pivot_field)
        into = self._parse_unpivot_columns()
        using = self._match(TokenType.USING) and self._parse_csv(self._parse_expression)
        parts = {"group": self._parse_group(), "unpivot": is_unpivot, "into": into, "using": using}
        pivot = self.expression(exp.Pivot(this=table, expressions=fields, **parts))
        for name, part in (("order", self._parse_order), ("limit", self._parse_limit), ("offset", self._parse_offset)):
            pivot.set(name, part())
        return pivot

    def _parse_pivot_field(self) -> Any:
        field = self._parse_bitwise()
        if self._match(TokenType.IN):
            listed = self._parse_wrapped_csv(lambda: self._parse_select_or_expression(alias=True))
            return self.expression(exp.In(this=field, expressions=listed))
        return self._parse_alias(field, explicit=True)


class AsWritten(DuckDB):
    Parser = PlainParser

    def to_json_path(self, path: exp.Expr | None) -> exp.Expr | None:
        """Leaves a JSON path alone. sqlglot would read some keys as paths, and drop parts of others."""
        return path


def parse(sql: str, dialect: type[Dialect] = AsWritten) -> exp.Expr:
    encoded = sql.encode(errors="replace")
    if len(encoded) > MAX_BYTES:
        raise QueryRefused("the SQL is past the limit of 256 KiB.", "Shorten it; put long lists in a public table.")
    if "\0" in sql or encoded.decode() != sql:
        raise QueryRefused("the SQL holds a character that is not text.", "Save it as UTF-8.")
    try:
        tokens = dialect().tokenize(sql)
        _check_tokens(tokens)
        statements = dialect().parser(max_nodes=_MAX_NODES).parse(tokens, sql)
    except SqlglotError as error:
        raise _syntax_error(sql, error) from None
    tree = statements[0]
    assert tree is not None
    _check_chains(tree)
    return tree


def _check_tokens(tokens: list[Token]) -> None:
    if not tokens or tokens[0].token_type not in _STARTS:
        place = (tokens[0].start, tokens[0].end + 1) if tokens else None
        raise QueryRefused("hushql answers one SELECT, and this is not one.", "Start with SELECT or WITH.", place)
    depth, ended = 0, False
    for token in tokens:
        place = (token.start, token.end + 1)
        depth += (token.token_type in _OPENERS) - (token.token_type in _CLOSERS and depth > 0)
        if depth > MAX_NESTING:
            raise QueryRefused(f"the SQL is past the limit of nesting {MAX_NESTING} deep.", "Flatten it.", place)
        if ended and token.token_type != TokenType.SEMICOLON:
            raise QueryRefused("there is more than one statement.", "Send each SELECT by itself.", place)
        ended |= token.token_type == TokenType.SEMICOLON


def _check_chains(tree: exp.Expr) -> None:
    """Refuses a long chain such as a + b + c, which nests without parentheses. A chain of ANDs or ORs is one level."""
    stack = [(tree, 0)]
    while stack:
        node, depth = stack.pop()
        if depth > _MAX_CHAIN:
            raise QueryRefused(
                f"a chain of operators is past the limit of {_MAX_CHAIN}.", "Shorten it.", place_of(node)
            )
        for child in node.iter_expressions():
            stack.append((child, depth + (not (isinstance(node, exp.And | exp.Or) and type(child) is type(node)))))


def _syntax_error(sql: str, error: SqlglotError) -> QueryRefused:
    if "recursion" in str(error):
        return QueryRefused(f"the SQL is past the limit of nesting {MAX_NESTING} deep.", "Flatten it.")
    if not (isinstance(error, ParseError) and error.errors and error.errors[0].get("line")):
        if "nodes" in str(error):
            return QueryRefused(f"the SQL is past the limit of {_MAX_NODES:,} terms.", "Shorten it.")
        return QueryRefused("the SQL cannot be read.", "Look for a quote or a comment that is not closed.")
    first = error.errors[0]
    end = sum(map(len, sql.splitlines(keepends=True)[: first["line"] - 1])) + first["col"]
    place = (max(0, min(end, len(sql)) - max(1, len(first["highlight"] or ""))), end)
    detail = re.sub(r" but got .*|Required keyword.*|Invalid expression.*", "", first["description"], flags=re.S)
    return QueryRefused(f"the SQL has a syntax error{f' ({detail})' if detail else ''}.", "Correct it.", place)


def place_of(node: exp.Expr) -> Place | None:
    spots = [each.meta for each in node.walk() if "start" in each.meta]
    return (min(spot["start"] for spot in spots), max(spot["end"] for spot in spots) + 1) if spots else None


def refuse(node: exp.Expr, reason: str, advice: str = "") -> QueryRefused:
    place, parent = place_of(node), node.parent
    while place is None and parent is not None:
        place, parent = place_of(parent), parent.parent
    return QueryRefused(reason, advice, place)


def text_of(node: exp.Expr) -> str:
    return node.sql(dialect="duckdb", normalize_functions="lower", comments=False)


def only(node: exp.Expr, *understood: str) -> None:
    """Refuses the node if it has a clause or modifier that is not `understood`, so that none is ever ignored."""
    for name, value in node.args.items():
        if name not in understood and value not in (None, False, []):
            first = value[0] if isinstance(value, list) else value
            words, advice = _CLAUSES.get(
                name, (name.strip("_").replace("_", " ").upper(), "docs/sql.md lists what is.")
            )
            raise refuse(first if isinstance(first, exp.Expr) else node, f"{words} is not supported here.", advice)

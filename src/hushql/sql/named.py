"""A report's queries, with their names and weights, as a mapping or a file gives them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Self

from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from hushql.errors import Error, PastLimit, QueryRefused, suggestion
from hushql.policy.amounts import Amount, read_weight
from hushql.sql.parse import MAX_BYTES
from hushql.sql.reading import read_file

MAX_QUERIES = 200
MAX_NAME = 60

ReportSource = Mapping[str, str] | str | PathLike[str]
"""Each query's SQL by its name, or the path of a report file."""

_SETTING = re.compile(r"(name|weight)\s*[:=]\s*(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class NamedQueries:
    """Queries whose number, names and weights have been checked. Their SQL has not."""

    sql: dict[str, str]
    weights: dict[str, Decimal]

    @classmethod
    def of(cls, source: ReportSource, weights: Mapping[str, Amount] | None = None) -> Self:
        """`weights` come before a file's own. A query that has none weighs 1."""
        if not isinstance(weights, Mapping | None):
            raise Error('weights must map names to numbers, as in weights={"revenue": 2}.')
        if isinstance(source, str | PathLike):
            written = cls.parse(read_file(Path(source)))
            return cls.of(written.sql, {**written.weights, **(weights or {})})
        if not isinstance(source, Mapping):
            raise Error(f"A report must map names to SQL, or be a file's path, not {type(source).__name__}.")
        _check_count(len(source))
        taken: set[str] = set()
        for name, sql in source.items():
            _take(name, taken)
            if not isinstance(sql, str):
                raise Error(f"The SQL of {name} must be a string, not {type(sql).__name__}.")
        _check_size("".join(source.values()))
        given = weights or {}
        for name in (str(each)[:MAX_NAME] for each in given if each not in source):
            raise Error(f"There is a weight for {name!r}, but no such query. {suggestion(name, source)}")
        return cls(dict(source), {name: read_weight(given.get(name, 1), name) for name in source})

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads the text of a report file. A query with no name is called after its place, as `query_2` is."""
        _check_size(text)
        statements = list(_statements(text))
        _check_count(len(statements))
        queries, weights, taken = {}, {}, set[str]()
        for number, (comments, tokens) in enumerate(statements, 1):
            try:
                settings = _settings(comments)
                name = settings.get("name", f"query_{number}")
                _take(name, taken)
                weights[name] = read_weight(settings.get("weight", 1), name)
            except Error as error:
                raise Error(f"The query on line {tokens[0].line}: {error}") from None
            queries[name] = text[tokens[0].start : tokens[-1].end + 1]
        return cls(queries, weights)

    def __str__(self) -> str:
        """The queries as a report file. The ledger's history keeps this text."""
        return "\n\n".join(
            f"-- name: {name}\n" + f"-- weight: {self.weights[name]}\n" * (self.weights[name] != 1) + _ended(sql)
            for name, sql in self.sql.items()
        )


def history_lines(sql: str) -> list[str]:
    """A charge's SQL on one line, or for a report a heading and a line for each query. No SQL is left out."""
    if sql.startswith("-- name: ") and sql.endswith(";"):
        with suppress(Error):
            queries = NamedQueries.parse(sql).sql
            lines = (f"  {name}: {' '.join(each.split())}" for name, each in queries.items())
            return [f"A report of {len(queries)} {'query' if len(queries) == 1 else 'queries'}:", *lines]
    return [" ".join(sql.split())]


def _ended(sql: str) -> str:
    sql = sql.strip()
    return f"{sql}\n;" if "--" in sql.rpartition("\n")[2] else f"{sql.removesuffix(';')};"


def _check_count(count: int) -> None:
    if not count:
        raise Error("The report has no query. Give it one or more, and in a file end each with a semicolon.")
    if count > MAX_QUERIES:
        raise PastLimit(f"the report has {count:,} queries, past the limit of {MAX_QUERIES}.", "Split it into several.")


def _check_size(text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise PastLimit(f"the report is past the limit of {MAX_BYTES // 1024} KiB of SQL.", "Split it into several.")


def _take(name: object, taken: set[str]) -> None:
    """Adds a name to those that are taken. It must be able to name a table, where case makes no difference."""
    if not isinstance(name, str) or not _is_usable(name):
        raise Error(
            f"{repr(name)[: MAX_NAME + 10]} cannot be a query's name. Use 1 to {MAX_NAME} letters, digits and "
            "underscores, with spaces or hyphens only between them, as in revenue_by_month."
        )
    if name.casefold() in taken:
        raise Error(f"Two queries are named {name}. Give each a name that differs by more than case.")
    taken.add(name.casefold())


def _is_usable(name: str) -> bool:
    is_trimmed = name == name.strip(" -")
    return 0 < len(name) <= MAX_NAME and is_trimmed and re.sub("[ -]|^", "_", name).isidentifier()


def _statements(text: str) -> Iterator[tuple[list[str], list[Token]]]:
    """The comments before each statement, and its tokens. A semicolon in a string or a comment is not a token."""
    comments: list[str] = []
    tokens: list[Token] = []
    for token in _tokens(text):
        if token.token_type is TokenType.SEMICOLON:
            if tokens:
                yield comments, tokens
                comments, tokens = [], []
            comments += token.comments
            continue
        if tokens:
            _check_no_setting(token)
        else:
            comments += token.comments
        tokens.append(token)
    if tokens:
        yield comments, tokens
    elif left := _found(comments):
        raise Error(f"No query follows `-- {left[0][0][:80]}` at the end of the file. Put it before its query.")


def _tokens(text: str) -> list[Token]:
    tokenizer = DuckDB().tokenizer()
    try:
        return tokenizer.tokenize(text)
    except TokenError:
        line = tokenizer.tokens[-1].line if tokenizer.tokens else 1
        raise QueryRefused(
            f"the report cannot be read after line {line}.",
            "Look for a quote or a comment that is not closed, there or in an earlier query.",
        ) from None


def _found(comments: list[str]) -> list[re.Match[str]]:
    return [found for each in comments if (found := _SETTING.fullmatch(each.strip()))]


def _settings(comments: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for found in _found(comments):
        if (key := found[1].lower()) in settings:
            raise Error(f"It has more than one `-- {key}:`. Remove the one that is not meant.")
        settings[key] = found[2].removesuffix(";").rstrip()
    return settings


def _check_no_setting(token: Token) -> None:
    """Inside a query, a comment of several words, such as `-- weight: in grams`, is taken to be about a column."""
    for found in _found(token.comments):
        if len(found[2].split()) == 1:
            raise Error(
                f"`-- {found[0][:80]}` stands inside a query, near line {token.line}. "
                "Put it before its query, and end the query before that with a semicolon."
            )

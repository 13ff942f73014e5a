"""Splits a client's text into statements, and reads those that are not queries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from hushql.errors import QueryRefused
from hushql.server.limits import MAX_PARAMETERS, MAX_STATEMENTS


@dataclass(frozen=True)
class Select:
    """A query, or anything else that is left to the binder to refuse."""

    text: str


@dataclass(frozen=True)
class Set:
    name: str | None
    """None stands for all."""
    value: str | None
    """None stands for the value with which the connection began."""
    is_local: bool = False
    tag: str = "SET"


@dataclass(frozen=True)
class Show:
    name: str


@dataclass(frozen=True)
class Acknowledge:
    """A statement that has nothing to do here, but perhaps to begin or end a transaction."""

    tag: str
    in_transaction: bool | None = None


@dataclass(frozen=True)
class Declare:
    name: str
    query: Select
    is_held: bool


@dataclass(frozen=True)
class Fetch:
    name: str
    count: int | None
    tag: str


@dataclass(frozen=True)
class Forget:
    """CLOSE, DEALLOCATE or DISCARD ALL. No name stands for all."""

    tag: str
    name: str | None = None


Command = Select | Set | Show | Acknowledge | Declare | Fetch | Forget


@dataclass(frozen=True)
class Statement:
    command: Command | None = None
    """None for text that has no statement."""
    offset: int = 0
    """Where its query begins in the client's text."""
    parameters: int = 0


_TOKEN = re.compile(
    r"""(?P<space>\s++|--[^\n\r]*+)|/\*|[eE]'(?:[^'\\]|\\.|'')*+'?|'(?:[^']|'')*+'?|"(?:[^"]|"")*+"?|\$[0-9]++"""
    r"|(?P<dollar>\$\w*+\$)|[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+|\w[\w$]*+|.",
    re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_SPELT_OUT = {
    ("time", "zone"): "timezone",
    ("names",): "client_encoding",
    ("schema",): "search_path",
    ("session", "authorization"): "session_authorization",
    ("transaction", "isolation", "level"): "transaction_isolation",
}
_WRITES = (
    "insert update delete merge create drop alter truncate grant revoke comment vacuum analyze refresh lock call do"
)
_ADVICE = {
    "explain": "`hushql explain --server` and the console show a query's plan and its error, free.",
    "copy": "Send the SELECT itself. `psql --csv` saves its answer.",
    "prepare": "Use your driver's prepared statements.",
    "execute": "Use your driver's prepared statements.",
    "listen": "hushql sends no notifications.",
}


def read_statements(text: str) -> list[Statement]:
    """Raises if any of them is refused, so that those before it are not charged for in vain."""
    statements: list[Statement] = []
    tokens: list[tuple[int, str]] = []
    for start, token in (*_tokens(text), (len(text), ";")):
        if token != ";":
            tokens.append((start, token))
        elif tokens:
            if len(statements) == MAX_STATEMENTS:
                raise QueryRefused(f"the text is past the limit of {MAX_STATEMENTS} statements.", "Send fewer at once.")
            statements.append(_statement(text[:start], tokens))
            tokens = []
    return statements or [Statement()]


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while found := _TOKEN.match(text, start):
        end = found.end()
        if found[0] == "/*":
            depth = 1
            while depth and (mark := _COMMENT_MARK.search(text, end)):
                depth, end = depth + (1 if mark[0] == "/*" else -1), mark.end()
            if depth:
                raise QueryRefused("the SQL cannot be read.", "Close its comment.")
        elif not found["space"]:
            if found["dollar"]:
                end = closing + len(found[0]) if (closing := text.find(found[0], end)) >= 0 else len(text)
            yield start, text[start:end]
        start = end


def _statement(text: str, tokens: list[tuple[int, str]]) -> Statement:
    words = [token.lower() if token[-1] not in "'\"" else token for _, token in tokens]
    count = max((int(each[1:7]) for each in words if re.fullmatch(r"\$[0-9]+", each)), default=0)
    if count > MAX_PARAMETERS:
        raise QueryRefused(
            f"the query is past the limit of {MAX_PARAMETERS:,} parameters.", "Send a list as one array."
        )
    if words[0] == "declare" and "cursor" in words[2:6] and "for" in words[3:-1]:
        start = tokens[(end := words.index("for", 3)) + 1][0]
        if "binary" in words[2:end]:
            raise QueryRefused("a binary cursor is not supported.", "Leave out BINARY.")
        return Statement(Declare(_plain(words[1]), Select(text[start:]), "with" in words[2:end]), start, count)
    return Statement(_command(words) or Select(text[tokens[0][0] :]), tokens[0][0], count)


def _plain(word: str) -> str:
    """A name or a value without its quotes."""
    if word[:2] in ("e'", "E'"):
        return re.sub(r"\\(.)|'(')", r"\1\2", word[2:-1])
    return word[1:-1].replace(word[0] * 2, word[0]) if word[0] in "'\"" else word


def _command(words: list[str]) -> Command | None:
    match words:
        case ["begin", *_] | ["start", "transaction", *_]:
            return Acknowledge("BEGIN" if words[0] == "begin" else "START TRANSACTION", True)
        case ["rollback", *rest] if "to" in rest:
            return Acknowledge("ROLLBACK")
        case ["commit" | "end" | "rollback" | "abort", *rest]:
            return Acknowledge("COMMIT" if words[0] in ("commit", "end") else "ROLLBACK", rest[-2:] == ["and", "chain"])
        case ["savepoint" | "release" | "unlisten", _, *_]:
            return Acknowledge(words[0].upper())
        case ["set", "transaction" | "constraints", *_] | ["set", "session", "characteristics", *_]:
            return Acknowledge("SET")
        case ["set", "session" | "local" as scope, second, *rest] if second != "authorization":
            return _set([second, *rest], scope == "local")
        case ["set", *rest]:
            return _set(rest, False)
        case ["reset", *rest] if rest:
            return Set(None if rest == ["all"] else _name(rest), None, tag="RESET")
        case ["show", "tables"]:
            return Select("SHOW TABLES")
        case ["show", *rest] if rest:
            return Show(_name(rest))
        case ["discard", what]:
            return Forget("DISCARD ALL") if what == "all" else Acknowledge(f"DISCARD {what.upper()}")
        case ["close", name] | ["deallocate", name] | ["deallocate", "prepare", name]:
            tag = "CLOSE CURSOR" if words[0] == "close" else "DEALLOCATE"
            return Forget(f"{tag} ALL") if name == "all" else Forget(tag, _plain(name))
        case ["fetch" | "move", *how, name]:
            return Fetch(_plain(name), _row_count(how), words[0].upper())
        case [first, *_] if first in _ADVICE:
            raise QueryRefused(f"{first.upper()} is not supported.", _ADVICE[first])
        case [first, *_] if first in _WRITES.split():
            raise QueryRefused(f"hushql only reads, so it has no {first.upper()}.", "Send a SELECT.")
    return None


def _name(words: list[str]) -> str:
    return _SPELT_OUT.get(tuple(words)) or "".join(map(_plain, words)).lower()


def _set(words: list[str], is_local: bool) -> Set:
    split = next((place for place, word in enumerate(words) if word in ("to", "=")), None)
    name, value = (words[:-1], words[-1:]) if split is None else (words[:split], words[split + 1 :])
    is_known = split is not None or tuple(name) in _SPELT_OUT or name == ["role"]
    numbers = (each[-1].isdigit() and after[-1].isdigit() for each, after in pairwise(value))
    if not (name and value and is_known) or any(numbers):
        raise QueryRefused("the SQL has a syntax error.", "Write SET name = value.")
    text = "".join(", " if each == "," else _plain(each) for each in value)
    return Set(_name(name), None if value in (["default"], ["local"]) else text, is_local)


def _row_count(words: list[str]) -> int | None:
    match [each for each in words if each not in ("forward", "from", "in")]:
        case [] | ["next"]:
            return 1
        case ["all"]:
            return None
        case [count] if re.fullmatch("[1-9][0-9]{0,17}", count):
            return int(count)
    raise QueryRefused("a cursor that does not move forward is not supported.", "Write FETCH 100 FROM name.")

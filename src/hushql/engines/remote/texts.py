"""Operators on text."""

import re
from functools import cache

import duckdb

from hushql.algebra.operators import MAX_TEXT
from hushql.algebra.types import INTEGER
from hushql.engines.remote.dialect import Dialect

_MOST_PIECES = 200
"""Of a pattern. Engines match by recursion, which a longer one could take too deep on some rows only."""
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_MEMBER = r"(?:[^\\\[\]&^-]|\\[dws]|\\[^\w\s])"
_TOKEN = re.compile(
    rf"(?P<atom>\[\^?(?:[0-9A-Za-z]-[0-9A-Za-z]|{_MEMBER})+-?\]|\\[dwsDWS]|\\[^\w\s]|[^\\\[\]()|^$*+?{{}}])"
    r"(?P<times>(?:[*+?]|\{[1-9]?[0-9](?:,(?:[1-9]?[0-9])?)?\})?)|(?P<mark>\((?:\?:)?|[)|^$])"
)


@cache
def _cases(function: str) -> tuple[str, str]:
    """Gives the letters that DuckDB changes, and what to. Other engines follow a locale, or lengthen some letters."""
    letters = "SELECT chr(range::INT) AS c FROM (FROM range(1, 55296) UNION ALL FROM range(57344, 131072))"
    with duckdb.connect() as connection:
        pairs = connection.execute(f"SELECT c, {function}(c) AS d FROM ({letters}) WHERE c <> d ORDER BY c").fetchall()
    before, after = zip(*pairs, strict=True)
    return "".join(before), "".join(after)


def folded(sql: Dialect, function: str, value: str) -> str:
    full, plain = (
        f"translate({{0}}, {', '.join(sql.text(each[:size]) for each in _cases(function))})" for size in (None, 26)
    )
    return sql.let(f"CASE WHEN octet_length({{0}}) = length({{0}}) THEN {plain} ELSE {full} END", value)


def like(sql: Dialect, value: str, pattern: str, escape: str, fold: bool) -> str:
    """Renders LIKE, with the pattern rewritten to use a backslash as its escape, which is both engines' default."""
    pattern = pattern.translate(str.maketrans(*_cases("lower"))) if fold else pattern
    pieces = re.findall(f"{re.escape(escape)}.|." if escape else ".", pattern, re.DOTALL)
    _check_size(sql, pieces.count("%") + pieces.count("_"))
    spelt = "".join("\\" * (each == "\\" or (len(each) == 2 and each[1] in "%_\\")) + each[-1] for each in pieces)
    return f"({folded(sql, 'lower', value) if fold else value} LIKE {sql.text(spelt)})"


def portable(sql: Dialect, pattern: str) -> str:
    """Rewrites a pattern to mean the same to every engine. It refuses a repeated group, which can overflow a stack."""
    pieces, place = [], 0
    while place < len(pattern):
        if not (token := _TOKEN.match(pattern, place)):
            raise sql.refusal(
                f"the pattern's {pattern[place : place + 8]!r}",
                r"Use characters, classes, \d \w \s, ^ $ |, groups, and repeats of one character; or LIKE.",
            )
        atom, place = token["atom"] or token["mark"], token.end()
        if re.fullmatch(r"\\[dwsDWS]", atom):
            atom = f"[{'^' * atom[1].isupper()}{_CLASSES[atom[1].lower()]}]"
        elif atom.startswith("["):
            atom = re.sub(r"\\(.)", lambda found: _CLASSES.get(found[1], found[0]), atom)
        pieces.append({".": r"[^\n]"}.get(atom, atom) + (token["times"] or ""))
    _check_size(sql, len(pieces))
    return "".join(pieces)


def _check_size(sql: Dialect, pieces: int) -> None:
    if pieces > _MOST_PIECES:
        raise sql.refusal(f"a pattern of over {_MOST_PIECES} pieces", "Shorten it.")


def _stretch(sql: Dialect, value: str, start: str, end: str) -> str:
    """Gives the text between two offsets from 0, which may lie outside it. It gives NULL if either is NULL."""
    first, last = (f"CAST(least(greatest({each}, 0), coalesce(length({{0}}), 0)) AS INT)" for each in ("{1}", "{2}"))
    cut = f"substr({{0}}, {first} + 1, greatest({last} - {first}, 0))"
    return sql.let(f"CASE WHEN {{1}} + {{2}} IS NOT NULL THEN {cut} END", value, start, end)


def cut(sql: Dialect, operator: str, value: str, *numbers: str) -> str:
    """Renders `left`, `right` or `substring`, which count from the other end when a number is negative."""
    size, given = "length({0})", [sql.cast(sql.small(each), INTEGER) for each in numbers]
    if operator == "left":
        start, end = "0", f"CASE WHEN {{1}} < 0 THEN {size} + {{1}} ELSE {{1}} END"
    elif operator == "right":
        start, end = f"CASE WHEN {{1}} < 0 THEN -{{1}} ELSE {size} - {{1}} END", size
    else:
        at = f"CASE WHEN {{1}} < 0 THEN {size} + {{1}} ELSE {{1}} - 1 END"
        start, end = (f"({at} + CASE WHEN {{2}} {sign} 0 THEN 0 ELSE {{2}} END)" for sign in "><")
    return sql.let(_stretch(sql, "{0}", start, end), value, *given)


def split_part(sql: Dialect, value: str, separator: str, place: str) -> str:
    """An empty separator splits the text into characters."""
    letter = cut(sql, "substring", "{0}", "{2}", "1")
    usual = "split_part({0}, nullif({1}, ''), nullif({2}, 0))"
    piece = f"coalesce({usual}, CASE WHEN {{1}} = '' THEN {letter} ELSE '' END)"
    known = "length({0}) + length({1}) IS NOT NULL AND {2} IS NOT NULL"
    return sql.let(f"CASE WHEN {known} THEN {piece} END", value, separator, sql.small(place))


def capped(value: str) -> str:
    return f"left({value}, {MAX_TEXT})"

"""Estimates, from the query alone, how much computing it asks for. A query past a limit is refused at once.

An analyst who could make one row very costly could tell from a timeout whether that row exists.
"""

import math
import re
from collections.abc import Iterable

import pyarrow.compute as pc

from hushql.algebra.expressions import Call, Column, Expression, Literal, size_of
from hushql.algebra.operators import MAX_TEXT, pattern_size
from hushql.algebra.relations import Aggregate, Project, Relation, Union, Values, Window, walk
from hushql.algebra.types import TEXT
from hushql.analysis.facts import Analyzer
from hushql.errors import QueryRefused

MAX_OPERATORS = 20_000
MAX_AGGREGATES = 200
MAX_CHARACTERS = 5_000_000
"""That the text functions may read and write for one row. It takes about a hundredth of a second."""

_CHEAP = ("count", "sum", "avg")
_COSTLY_WEIGHT = 4
"""Any other aggregate across people counts as this many."""
_STORED_LENGTH = 100
"""Stored text is taken to be this long. Its real length is private."""
_DOCUMENT_READINGS = 25
"""PostgreSQL passes over a document about this often to check that it is JSON."""
_CHARACTERS_PER_OPERATOR = 10
_PLAIN_PATTERN = re.compile(r"(?:(?:\[[^\]\\]+\]|\\[dwsDWS\W]|[^\\\[\]()|^$*+?{}])\+?)+")
"""A pattern of this form never matches empty text, and never reads far past the end of a match."""


def check_effort(query: Relation, facts: Analyzer) -> None:
    """Refuses a query with too many operators or aggregates, or whose text functions could take long on one row."""
    nodes = list(walk(query))
    if _operators(nodes) > MAX_OPERATORS:
        raise QueryRefused(f"the query is past the limit of {MAX_OPERATORS:,} operators.", "Split it into several.")
    released = (
        each for each in nodes if isinstance(each, Aggregate) and facts(each.input).private and not facts(each).private
    )
    weights = (1 if item.function in _CHEAP else _COSTLY_WEIGHT for each in released for item in each.items.values())
    if sum(weights) > MAX_AGGREGATES:
        raise QueryRefused(
            f"the query is past the limit of {MAX_AGGREGATES} aggregates across people, "
            f"where any but a count, sum or mean counts as {_COSTLY_WEIGHT}, and each grouping set counts them again.",
            "GROUP BY what tells them apart, which is also more accurate, or split the query into several.",
        )
    if _Texts(nodes).characters > MAX_CHARACTERS:
        raise QueryRefused(
            f"the text functions could pass the limit of {MAX_CHARACTERS:,} characters read and written for one row.",
            "Nest fewer replacements, cut the text first with left(text, 200), or look it up with CASE.",
        )


def row_cost(rows: Relation, more: Iterable[Expression]) -> float:
    """About how many operators' time one row takes, in the relation and in the further expressions over it."""
    nodes = list(walk(Project(rows, {Column(each.type): each for each in more})))
    return _operators(nodes) + _Texts(nodes).characters / _CHARACTERS_PER_OPERATOR


def _operators(nodes: Iterable[Relation]) -> int:
    return sum(size_of(each) for node in nodes for each in node.reads)


class _Texts:
    """Follows how long each text can be, and adds up the characters that are handled on the way."""

    def __init__(self, nodes: Iterable[Relation]) -> None:
        self.characters = 0
        self._lengths: dict[Column, int] = {}
        for node in nodes:
            lengths = {each: self._length(each) for each in node.reads}
            match node:
                case Project():
                    self._lengths |= {new: lengths[old] for new, old in node.items.items()}
                case Aggregate() | Window():
                    items = node.items if isinstance(node, Aggregate) else {node.column: node.item}
                    for column, item in items.items():
                        if item.argument and column.type == TEXT:
                            self._lengths[column] = (
                                MAX_TEXT if item.function == "string_agg" else lengths[item.argument]
                            )
                case Union():
                    for place, column in enumerate(node.heading):
                        self._lengths[column] = max(self._length(each.columns[place]) for each in node.branches)
                case Values():
                    for column, array in zip(node.heading, node.rows.columns, strict=True):
                        if column.type == TEXT:
                            self._lengths[column] = pc.max(pc.utf8_length(array)).as_py() or 0

    def _length(self, value: Expression) -> int:
        """0 for anything but text."""
        if isinstance(value, Column):
            return self._lengths.get(value, _STORED_LENGTH) if value.type == TEXT else 0
        if isinstance(value, Literal):
            return len(value.value) if isinstance(value.value, str) else 0
        given = list(map(self._length, value.arguments))
        made = _longest_result(value, given) if value.type == TEXT else 0
        self.characters += max(given) * _readings(value, given) + made
        return min(made, max(MAX_TEXT, *given))


def _longest_result(call: Call, given: list[int]) -> int:
    """Before it is cut, given the arguments' lengths."""
    match call.operator, call.arguments:
        case "concat", _:
            return sum(given)
        case "replace", (_, old, _):
            return math.ceil(given[0] * max(1, given[2] / max(1, given[1] * isinstance(old, Literal))))
        case "regexp_replace", (_, Literal(str(pattern)), Literal(str(new)), Literal(flags)):
            if flags != "g":
                return given[0] * (1 + new.count("\\")) + len(new)
            return given[0] * (max(1, len(new)) if _PLAIN_PATTERN.fullmatch(pattern) else 1 + len(new))
        case ("left" | "right", (_, Literal(int(count)))) | ("substring", (_, _, Literal(int(count)))) if count >= 0:
            return min(given[0], count)
        case "strftime", _:
            return 16 * given[1]
    return max(given) or _STORED_LENGTH


def _readings(call: Call, given: list[int]) -> int:
    """How often the operator can read each character."""
    match call.operator, call.arguments:
        case operator, (_, Literal(str(pattern)), *rest) if operator.startswith("regexp_"):
            searches_again = rest[1:] == [Literal("g", TEXT)] and not _PLAIN_PATTERN.fullmatch(pattern)
            return pattern_size(pattern) + given[0] // 4 * searches_again
        case "json_extract" | "json_extract_string", (_, *steps):
            return _DOCUMENT_READINGS + len(steps)
    return 1

"""Every error that hushql raises on purpose."""

import shlex
import sys
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from typing import Any

Place = tuple[int, int]
"""A stretch of the analyst's SQL: the offset of its first character, and the offset after its last."""

_EXCERPT_WIDTH = 100


class Error(Exception):
    """The base of hushql's errors. Raised itself for a bad argument, such as an impossible epsilon."""

    def __init__(self, *args: object, cites_log: bool = False) -> None:
        super().__init__(*args)
        self.cites_log = cites_log
        """Whether the message sends its reader to the owner's log for the reason."""


class PolicyError(Error):
    """The policy is missing, malformed, or does not fit the tables."""


class DataError(Error):
    """A data file or the ledger is missing or cannot be read."""


class BudgetExceeded(Error):
    """The query costs more than the budget has left. Nothing was charged."""


class Suspended(Error):
    """Too many of the analyst's queries failed after their charge. The owner must resume them. Nothing was charged."""


class EngineError(Error):
    """The engine failed. Its own words may quote private values, so they go to the owner's log only."""


class QueryRefused(Error):
    """The query was turned down from its text and the policy alone. Nothing was charged."""

    def __init__(self, reason: str, advice: str = "", place: Place | None = None) -> None:
        super().__init__(reason, advice, place)
        self.reason = reason
        self.advice = advice
        self.place = place
        self.sql = ""

    def __str__(self) -> str:
        closing = f"{self.advice} No budget was spent.".strip()
        return "\n".join([f"Refused: {self.reason}", *self._excerpt(), closing])

    def _excerpt(self) -> list[str]:
        if self.place is None or not self.sql:
            return []
        start, end = self.place
        first = self.sql.rfind("\n", 0, start) + 1
        if end - first > _EXCERPT_WIDTH:
            first = max(first, start - _EXCERPT_WIDTH // 2)
        line = self.sql[first : first + _EXCERPT_WIDTH].split("\n")[0]
        line = "".join(character if character.isprintable() else " " for character in line)
        indent = min(len(line) - len(line.lstrip()), start - first)
        carets = "^" * max(1, min(end, first + len(line)) - start)
        return ["    " + line[indent:].rstrip(), "    " + " " * (start - first - indent) + carets]


def suggestion(name: str, known: Iterable[str], otherwise: str = "", quote: str = "") -> str:
    """Gives a sentence that suggests the nearest known name. If none is near, gives `otherwise` or a list of them."""
    spellings = {each.lower(): each for each in known}
    close = get_close_matches(name.lower(), spellings, n=1)
    if close:
        return f"Did you mean {quote}{spellings[close[0]]}{quote}?"
    shown = list(spellings.values())
    return otherwise or (f"There are: {', '.join(shown[:20])}{', …' * (len(shown) > 20)}." if shown else "")


class PastLimit(QueryRefused):
    """The query could be answered if it were smaller."""


class ReportRefused(QueryRefused):
    """Some of a report's queries were turned down, and so all were. `refusals` has each of those by its name."""

    def __init__(self, refusals: Mapping[str, QueryRefused]) -> None:
        reasons = " ".join(f"{name}: {each.reason}" for name, each in refusals.items())
        super().__init__(reasons, "A report is answered whole or not at all, so correct or remove what is refused.")
        self.refusals = dict(refusals)
        self.args = (self.refusals,)

    def __str__(self) -> str:
        blocks = (
            "\n".join(filter(None, [f"Refused: {name}: {each.reason}", *each._excerpt(), each.advice]))
            for name, each in self.refusals.items()
        )
        return "\n\n".join([*blocks, f"{self.advice} No budget was spent."])


def not_installed(what: str, requirement: str) -> Error:
    """Gives the error for a missing optional package, with a command that installs it for this interpreter."""
    command = shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return Error(f"This needs {what}, which is not installed. Run `{command}`.")


def library(name: str) -> Any:
    """Imports an optional package, or says how to install it."""
    try:
        return import_module(name)
    except ImportError:
        raise not_installed(name, name) from None

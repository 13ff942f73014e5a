"""A connection's prepared statements and portals, within limits of number and size."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from hushql.server.limits import MAX_KEPT
from hushql.server.pgwire.answers import Rows
from hushql.server.pgwire.commands import Command, Statement
from hushql.server.pgwire.heading import Heading
from hushql.server.pgwire.problems import PAST_LIMIT, Problem


@dataclass
class Prepared:
    statement: Statement
    oids: list[int] = field(default_factory=list)
    size: int = 0
    heading: Heading | None = None
    """What the client was last told of the columns."""

    @property
    def command(self) -> Command | None:
        return self.statement.command


@dataclass
class Portal:
    """A statement with its values. It runs once, however many pages are fetched."""

    prepared: Prepared
    values: list[str | None] = field(default_factory=list)
    formats: list[int] = field(default_factory=list)
    size: int = 0
    heading: Heading | None = None
    answer: Rows | None = None
    cells: int = 0
    """The size of its answer, until that has all been fetched."""
    is_held: bool = False
    """Whether it outlasts its transaction."""


_Kept = TypeVar("_Kept", Prepared, Portal)


class Named(Generic[_Kept]):
    def __init__(self, noun: str, most: int, missing_code: str, taken_code: str) -> None:
        self._noun, self._most, self._missing_code, self._taken_code = noun, most, missing_code, taken_code
        self.kept: dict[str, _Kept] = {}

    def __getitem__(self, name: str) -> _Kept:
        if name not in self.kept:
            raise Problem(self._missing_code, f'There is no {self._noun} "{name[:80]}".')
        return self.kept[name]

    def add(self, name: str, new: _Kept) -> None:
        """The one with no name is replaced."""
        if not name:
            self.kept.pop(name, None)
        if name in self.kept:
            raise Problem(self._taken_code, f'There is a {self._noun} "{name[:80]}" already.', "Close it first.")
        if len(self.kept) >= self._most or new.size + sum(each.size for each in self.kept.values()) > MAX_KEPT:
            limit = f"{self._most:,} {self._noun}s, of {MAX_KEPT // 2**20} MiB in all"
            raise Problem(PAST_LIMIT, f"A connection may keep {limit}.", "Close some.")
        self.kept[name] = new

    def remove(self, name: str | None) -> None:
        """No name stands for all. A name that is not there is no error."""
        self.kept = {own: each for own, each in self.kept.items() if name is not None and own != name}

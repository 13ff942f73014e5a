"""What the core offers to a synthesis, and how much of its epsilon is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from hushql.algebra.relations import Relation
from hushql.core.bounding.rounds import Floats, Releases
from hushql.core.request import Request

Columns = tuple[int, ...]
"""Some of a table's columns, by their positions in ascending order."""


class Marginals(Protocol):
    """See `core/mechanisms/marginals.py`."""

    def measure(self, columns: Columns, epsilon: Fraction) -> Floats: ...

    def choose(self, candidates: Sequence[tuple[Columns, Floats, float]], epsilon: Fraction) -> int: ...


class Stages(Protocol):
    """See `core/stages.py`."""

    def release(self, requests: Sequence[Request]) -> Releases: ...

    def marginals(self, codes: Relation, sizes: Sequence[int], bound: int) -> Marginals: ...


@dataclass
class Purse:
    """The epsilon of one synthesis, with what is known so far of the rows that it is spent on."""

    whole: float
    left: Fraction
    bound: int = 1
    """The most rows that one person counts for."""
    rows: float = 1.0
    """The noisy number of rows, with people weighted down to the bound."""

    def take(self, epsilon: float) -> Fraction:
        taken = min(Fraction(epsilon), self.left)
        self.left -= taken
        return taken

    def scale(self, epsilon: float | Fraction) -> float:
        """The scale of the noise on a count that is measured at that epsilon."""
        return self.bound / float(epsilon)

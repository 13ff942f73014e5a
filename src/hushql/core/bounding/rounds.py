"""What passes between the ladder, which is trusted, and the guide that steers it and reads it, which is not.

A guide sees only public settings and noisy readings. A fault in one costs accuracy, and never privacy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushql.algebra.expressions import Column

Floats = NDArray[np.float64]

EDGES = tuple(sorted({1, 2, 3} | {mantissa << shift for mantissa in (4, 5, 6, 7) for shift in range(90)}))
"""The sizes that a rung or a bound can have, in fixed point. There are four for each doubling (octave)."""


@dataclass(frozen=True)
class Round:
    """One measurement of the ladder."""

    rungs: tuple[int, ...]
    epsilon: Fraction
    by_cell: int = 0
    """This many of the lowest rungs have an entry for each sum. The others have one for all the sums together."""
    netted: int = 0
    """On this many of the lowest rungs, negative values cancel positive ones. The others keep the two apart."""


@dataclass(frozen=True)
class Reading:
    """A round's noisy entries, in owners, and the scale of their noise. A netted rung has 0 for the negative sign."""

    round: Round
    by_cell: Floats
    """By sign, rung and sum."""
    pooled: Floats
    """By sign and rung, for the rungs above those."""
    scale: float


@dataclass(frozen=True)
class Task:
    """What a guide is asked to do."""

    measure: Callable[[Round], Reading]
    epsilon: Fraction
    """What there is for the rounds and for any noise that follows them."""
    sums: int
    """How many values will get noise."""
    lowest: Fraction
    resolution: Fraction
    """The value that 1 stands for in fixed point."""
    needs_bound: bool
    """Whether the sums must be clipped and not estimated, as for a selection."""
    count_distinct: Callable[[int, Fraction], float] | None = None
    """For a distinct count: given a bound and an epsilon, the noisy number of values that owners keep in all cells.

    The ladder counts a value once for each owner who has it, so the two agree unless owners share values.
    """


@dataclass(frozen=True, eq=False)
class Finding:
    """What a guide concludes. Unless it has `values`, the sums are then clipped at `bound` and get noise."""

    bound: int
    has_too_few: bool = False
    shares_values: bool = False
    """Whether the owners behind a distinct count have values in common, so that it needs another kind of bound."""
    growth: float = 1.0
    """The factor that puts back what the bound clips."""
    values: Floats | None = None
    scales: Floats | None = None
    """The scale of the noise on each of the values."""


Guide = Callable[[Task], Finding]


class Releases(list[pa.Table]):
    """A noisy table for each request. `findings` has what was found for each total, under its `noise_column`."""

    def __init__(self) -> None:
        self.findings: dict[Column, Finding] = {}

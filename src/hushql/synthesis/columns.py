"""One column of a synthetic table: what its cells hold, and how a bin of the model becomes a value."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from hushql.algebra.ranges import DAY
from hushql.algebra.tables import arrow_type
from hushql.algebra.types import DATE, FLOAT, INTEGER, Kind, Meaning, Type
from hushql.core.bounding.rounds import Floats
from hushql.synthesis.model import Codes, dealt

_MOST_SECONDS = 9e12
"""A longer duration does not fit in 64 bits of microseconds."""


@dataclass(frozen=True)
class Distribution:
    """The cells that were found to hold rows. Every field is plain JSON data."""

    name: str
    type: tuple[str, int, int, str]
    """The kind, digits, scale and meaning."""
    rows: list[float]
    bins: list[int]
    values: list[str | None] | None = None
    """For a column of categories, each cell's value as text."""
    ranges: list[tuple[float, float] | None] | None = None
    """For any other, each cell's edges as `Ranges` has them. The cell for NULL has None."""
    step: float = 0.0
    is_guess: bool = False
    """Whether no cell stood out from the noise, so that the rows are spread evenly or are all NULL."""

    @property
    def size(self) -> int:
        return max(self.bins) + 1

    @property
    def kind(self) -> Type:
        return Type(Kind(self.type[0]), *self.type[1:3], Meaning(self.type[3]))

    def sample(self, bins: Codes, generator: np.random.Generator) -> pa.Array:
        """A value for each row, from a cell of that row's bin."""
        chances = (np.arange(self.size)[:, None] == self.bins) * np.array(self.rows)
        cells, is_open = chances.argmax(axis=1)[bins], (np.count_nonzero(chances, axis=1) > 1)[bins]
        cells[is_open] = dealt(bins[is_open], chances, generator)
        if self.ranges is None:
            found = pa.array(self.values, pa.string()).cast(arrow_type(self.kind)).take(cells)
        else:
            low, high = np.array([each or (0, 0) for each in self.ranges], float)[cells].T
            points = np.minimum(low + (high - low) * generator.random(len(cells)), np.nextafter(high, low))
            is_null = np.array([each is None for each in self.ranges])[cells]
            found = self._typed(np.floor(points) if self.step else points, is_null)
        return as_shown(found, self.kind)

    def _typed(self, points: Floats, is_null: np.ndarray) -> pa.Array:
        kind = self.kind
        if kind.temporal:
            seconds = (points * self.step).astype(np.int64)
            ticks = (seconds // DAY).astype(np.int32) if kind == DATE else seconds * 10**6
            return pa.array(ticks, mask=is_null).cast(arrow_type(kind))
        if kind == FLOAT:
            # No float is exactly a hundredth, so this divides by a hundred.
            scaled = points / round(1 / self.step) if 0 < self.step < 1 else points * (self.step or 1)
            return pa.array(scaled, mask=is_null)
        if kind.kind is Kind.INTEGER and np.abs(np.array([each or (0, 0) for each in self.ranges or []])).max() < 2**63:
            return pa.array(points.astype(np.int64), arrow_type(INTEGER), mask=is_null)
        places = round(math.log10(self.step))
        distinct, which = np.unique(points, return_inverse=True)
        exact = pa.array([Decimal(f"{each:.0f}e{places}") for each in distinct.tolist()], arrow_type(kind))
        return exact.take(pa.array(which, mask=is_null))


def as_shown(values: pa.Array, kind: Type) -> pa.Array:
    """The values as a user gets them. The algebra holds a duration or a time of day as a number of seconds."""
    if not kind.is_duration:
        return values
    ends, shown = ((0, DAY - 1e-6), pa.time64) if kind.is_time else ((-_MOST_SECONDS, _MOST_SECONDS), pa.duration)
    micros = (values.fill_null(0).to_numpy().clip(*ends) * 1e6).round().astype(np.int64)
    return pa.array(micros, mask=np.array(values.is_null())).cast(shown("us"))

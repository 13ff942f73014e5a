"""The public grids on which quantiles are picked: values as whole-number positions, and back."""

import math
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from hushql.algebra.build import call, cast, clamp, literal, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.ranges import DAY, Range, number
from hushql.algebra.relations import Project
from hushql.algebra.tables import ONE_ROW
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, Type
from hushql.planner.keys.domains import Fetch

EPOCH = datetime(1970, 1, 1)

_FLOAT_PLACES = 9
_NARROW = Fraction(1, 1000)
"""A range gets a grid of its own if its width is under this, or under this share of its distance from zero."""


@dataclass(frozen=True)
class Grid:
    """Numbers the values that a quantile can take: days, seconds, or rounded distances of a number from `origin`."""

    kind: Type
    places: int
    """The finest step is 10 to the minus this."""
    origin: float = 0.0
    figures: int = 6
    largest: Fraction = Fraction(4 * 10**18)

    @classmethod
    def of(cls, kind: Type, within: Range) -> "Grid":
        """The grid for values of that type and range. A narrow range is divided into up to a million equal steps."""
        kind = INTEGER if kind == BOOLEAN else kind
        usual = cls(kind, _FLOAT_PLACES if kind == FLOAT else kind.scale)
        if kind.temporal or not within.ends or usual.is_exact(within):
            return usual
        low, high = within.ends
        if not 0 < high - low < _NARROW * max(Fraction(1), min(abs(low), abs(high))):
            return usual
        places = usual.figures - math.floor(math.log10(high - low)) - 1
        places = places if kind == FLOAT else min(places, kind.scale)
        step = Fraction(10) ** -places
        return cls(kind, places, float(low // step * step), largest=high - low + step)

    def is_exact(self, within: Range) -> bool:
        """Whether every value in the range has a position of its own. Parts of a second do not count."""
        if self.kind.temporal:
            return True
        reach = within.ends and max(abs(end - Fraction(self.origin)) for end in within.ends)
        return self._has_every_place and reach is not None and reach * 10**self.places <= 10**self.figures

    @property
    def _has_every_place(self) -> bool:
        return self.kind.exact and self.places == self.kind.scale

    @property
    def _per_decade(self) -> int:
        return int(9 * 10 ** (self.figures - 1))

    def position(self, value: Expression) -> Expression:
        if self.kind.temporal:
            return call("date_diff", "day" if self.kind == DATE else "second", EPOCH, value)
        value = call("subtract", cast(value, FLOAT), self.origin) if self.origin else cast(value, FLOAT)
        value = clamp(value, -float(self.largest), float(self.largest))
        size = call("multiply", call("abs", value), 10.0**self.places)
        decade = call("greatest", 0, call("subtract", call("floor", call("log10", size)), self.figures - 1))
        steps = call("add", call("multiply", decade, self._per_decade), call("divide", size, call("power", 10, decade)))
        return cast(call("multiply", call("sign", value), call("round", steps, 0)), INTEGER)

    def value(self, position: Expression) -> Expression:
        """The value at a position. A date or a timestamp is given in seconds from 1970."""
        if self.kind.temporal:
            return call("multiply", cast(position, FLOAT), DAY if self.kind == DATE else 1)
        decade = self._decade(position)
        steps = call("subtract", call("abs", position), call("multiply", decade, self._per_decade))
        value = self._in_steps(call("multiply", call("sign", position), steps), decade)
        return call("add", value, self.origin) if self.origin else value

    def rounding(self, position: Expression) -> Expression:
        """The furthest that a number at this position can be from the position's own value."""
        decade = self._decade(position)
        half = self._in_steps(literal(0.5), decade)
        return when(call("lt", 0, decade), half, 0.0) if self._has_every_place else half

    def _decade(self, position: Expression) -> Expression:
        past_first = call("subtract", call("abs", position), 10 ** (self.figures - 1))
        return call("greatest", 0, call("quotient", past_first, self._per_decade))

    def _in_steps(self, count: Expression, decade: Expression) -> Expression:
        """It divides rather than multiply by a negative power of ten, which no float holds exactly."""
        up, down = (
            call("power", 10, call("greatest", 0, call("subtract", *pair)))
            for pair in ((decade, self.places), (self.places, decade))
        )
        return call("divide", call("multiply", count, up), down)

    def ends(self, within: Range, fetch: Fetch) -> tuple[int, int]:
        """The first and the last position that values in the range can have."""
        if self.kind.temporal:
            low, high = (within & Range(number(datetime.min), number(datetime.max))).ends or (0, 0)
            size = DAY if self.kind == DATE else 1
            return min(low, high) // size, high // size
        origin = Fraction(self.origin)
        extent = (within & Range(origin - self.largest, origin + self.largest)).ends or (0, 0)
        items = {Column(INTEGER): self.position(literal(float(end))) for end in extent}
        first, last = (array[0].as_py() for array in fetch(Project(ONE_ROW, items)).columns)
        return min(first, last), last


FINE = Grid(FLOAT, places=24, figures=10, largest=Fraction(10**90))
"""For distances from a first pick. With that pick's six figures, it reaches a float's precision."""

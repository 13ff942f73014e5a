"""Follows noise of a known scale through the arithmetic of a finished plan, with no data.

The noise on a sum of multiples of released values does not depend on what those values are. That on a mean or a share
depends only on the count that it divides by, and on where in its range it lies. Nothing else can be told in advance.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hushql.algebra.build import clamp
from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.ranges import number
from hushql.algebra.relations import Project, Query, Released, walk
from hushql.planner.plan import Source

_LEVEL = 0.95
_DRAWS = 100_000
"""Enough to find a half-width to about 1%."""


@dataclass(frozen=True)
class Noise:
    """Laplace noise on one released column."""

    scale: float
    is_count: bool


@dataclass(frozen=True)
class Linear:
    """A constant plus a multiple of each of some released columns."""

    terms: Mapping[Column, tuple[float, Noise]]
    constant: float = 0.0
    is_size: bool = False
    """Whether it is a number of rows or people."""

    def times(self, factor: float) -> "Linear":
        terms = {column: (own * factor, noise) for column, (own, noise) in self.terms.items()}
        return Linear(terms, self.constant * factor, self.is_size and factor == 1)

    def plus(self, other: "Linear") -> "Linear":
        terms = dict(self.terms)
        for column, (factor, noise) in other.terms.items():
            terms[column] = (factor + (terms[column][0] if column in terms else 0), noise)
        is_size = all(factor == 1 and noise.is_count for factor, noise in terms.values())
        return Linear(terms, self.constant + other.constant, is_size)

    def half_width(self) -> float:
        """The size that the noise stays within 95% of the time. These draws protect nobody, so they can be seeded."""
        scales = [abs(factor) * noise.scale for factor, noise in self.terms.values() if factor]
        if len(scales) < 2 or not 0 < max(scales) < math.inf:
            return -math.log(1 - _LEVEL) * sum(scales)
        random = np.random.default_rng(0)
        noise = sum(random.laplace(0, scale / max(scales), _DRAWS) for scale in scales)
        return max(scales) * float(np.quantile(np.abs(noise), _LEVEL))


@dataclass(frozen=True)
class Ratio:
    """A constant plus a value that is divided by a size."""

    above: Linear
    size: Linear
    ends: tuple[float, float] | None
    """The range of the quotient, if that is known."""
    constant: float = 0.0

    def times(self, factor: float) -> "Ratio":
        ends = self.ends and (self.ends[0] * factor, self.ends[1] * factor)
        return Ratio(self.above.times(factor), self.size, ends, self.constant * factor)

    def half_width_times_size(self) -> float | None:
        """A quotient q is off by the noise on (above - q * size), over the size. That is worst at an end of q."""
        return self.ends and max(self.above.plus(self.size.times(-end)).half_width() for end in self.ends)


Form = Linear | Ratio | None


def forms_of(query: Query, noises: Mapping[Source, Noise]) -> list[Form]:
    """The form of each output, or None if it has neither, or reads a column whose noise is not known."""
    forms: dict[Column, Form] = {}
    first: dict[Source, Column] = {}
    for node in walk(query.relation):
        if isinstance(node, Released):
            for place, column in enumerate(node.heading):
                if noise := noises.get((node.index, place)):
                    # A release with no keys has one cell, so every use of it has the same noise.
                    term = column if node.key_count else first.setdefault((node.index, place), column)
                    forms[column] = Linear({term: (1.0, noise)}, is_size=noise.is_count)
        elif isinstance(node, Project):
            forms |= {column: _form(value, forms) for column, value in node.items.items()}
    return [forms.get(column) for _, column in query.outputs]


def _form(value: Expression, forms: Mapping[Column, Form]) -> Form:
    """Rounding, clamping and a NULL for a doubtful value are passed over, since they add little or nothing."""
    if not value.type.numeric:
        return None
    match value:
        case Column():
            return forms.get(value)
        case Literal():
            return None if (constant := number(value.value)) is None else Linear({}, float(constant))
        case Call("shown"):
            return Linear({})
        case Call("cast", (inner,)) | Call("round", (inner, Literal(int(0) | 1 | 2 | 3 | 4 | 5 | 6))):
            return _form(inner, forms)
        case Call("greatest", (inner, Literal(1))):
            # This is how the planner keeps a mean from dividing by a noisy count that is near 0.
            return replace(form, is_size=True) if isinstance(form := _form(inner, forms), Linear) else None
        case Call("greatest" | "coalesce", (inner, Literal(0))):
            return _form(inner, forms)
        case Call("case", arguments):
            return _case(value, (*arguments[1::2], arguments[-1]), forms)
        case Call("add" | "subtract" | "multiply" | "divide" as operator, (left, right)):
            ours, theirs = _form(left, forms), _form(right, forms)
            return ours and theirs and _arithmetic(operator, ours, theirs)
    return None


def _case(whole: Expression, results: tuple[Expression, ...], forms: Mapping[Column, Form]) -> Form:
    """The form of a CASE that gives one value or NULL, or that clamps it."""
    constants = [each.value for each in results if isinstance(each, Literal) and each.value is not None]
    values = {each for each in results if not isinstance(each, Literal)}
    if len(values) != 1:
        return None
    [value] = values
    form = _form(value, forms)
    if len(constants) == 2 and whole == clamp(value, *constants):
        low, high = (float(number(each) or 0) for each in constants)
        if isinstance(form, Ratio) and not form.ends:
            return replace(form, ends=(low - form.constant, high - form.constant))
        return form
    one_sided = [clamp(value, *ends) for each in constants for ends in ((each, None), (None, each))]
    return form if not constants or whole in one_sided else None


def _arithmetic(operator: str, left: Linear | Ratio, right: Linear | Ratio) -> Form:
    match operator, left, right:
        case "subtract", _, _:
            return _arithmetic("add", left, right.times(-1))
        case "add", Linear(), Linear():
            return left.plus(right)
        case "add" | "multiply", Linear(), _ if not left.terms and (isinstance(right, Ratio) or right.terms):
            return _arithmetic(operator, right, left)
        case "add", Ratio(), Linear() if not right.terms:
            return replace(left, constant=left.constant + right.constant)
        case "multiply", _, Linear() if not right.terms:
            return left.times(right.constant)
        case "divide", _, Linear() if not right.terms and right.constant:
            return left.times(1 / right.constant)
        case "divide", Linear(), Linear(is_size=True):
            # If the size is made of the same parts, the quotient is a weighted mean of their factors.
            factors = [left.terms[column][0] if column in left.terms else 0.0 for column in right.terms]
            is_share = left.terms.keys() <= right.terms.keys() and not left.constant
            return Ratio(left, right, (min(factors), max(factors)) if is_share and factors else None)
    return None

"""Many outputs of one mechanism, as a column for each of their parts."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hushql.owner.audit.outputs import Part

Floats = NDArray[np.float64]

MAX_PARTS = 500
_OTHERS = ("the number of further parts", "the sum of the further numbers")


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    categories: dict[str, int] | None
    """Each category's code, or None for a number."""


@dataclass
class Vocabulary:
    """The parts that the samples of one audit share.

    It only grows, and admits every part until it is full. So an output has the same columns whenever it is seen,
    and an event means the same on both sides.
    """

    features: dict[tuple[str, bool], Feature] = field(default_factory=dict)

    @property
    def overflowed(self) -> bool:
        return (_OTHERS[0], False) in self.features

    def feature(self, name: str, is_category: bool) -> Feature | None:
        if (name, is_category) not in self.features and (len(self.features) < MAX_PARTS or name in _OTHERS):
            self.features[name, is_category] = Feature(name, {} if is_category else None)
        return self.features.get((name, is_category))


@dataclass
class Sample:
    vocabulary: Vocabulary
    runs: int = 0
    _columns: dict[Feature, "array[float]"] = field(default_factory=dict)

    def add(self, parts: Iterable[Part]) -> None:
        further = [value for name, value in parts if not self._put(name, value)]
        if further:
            self._put(_OTHERS[0], float(len(further)))
            self._put(_OTHERS[1], sum(each for each in further if not isinstance(each, str)))
        self.runs += 1

    def _put(self, name: str, value: float | str) -> bool:
        feature = self.vocabulary.feature(name, isinstance(value, str))
        if feature is None:
            return False
        if isinstance(value, str):
            assert feature.categories is not None
            value = feature.categories.setdefault(value, len(feature.categories))
        column = self._columns.setdefault(feature, array("d"))
        if len(column) <= self.runs:
            column.extend([math.nan] * (self.runs - len(column)))
            column.append(value)
        return True

    def column(self, feature: Feature) -> Floats:
        """The part's value in each run, or NaN where an output lacks it."""
        known = self._columns.get(feature, array("d"))
        return np.concatenate([known, np.full(self.runs - len(known), np.nan)])

"""What each class of rows must satisfy: k-anonymity, and perhaps l-diversity and t-closeness."""

from dataclasses import dataclass

import numpy as np

from hushql.anonymity.coding import Coded, Codes, Floats, Mask, dense

SLACK = 1e-12
"""For the rounding of floats."""


@dataclass(frozen=True)
class Mix:
    """How many rows have each sensitive value in each class, sorted by class and then by value."""

    classes: Codes
    values: Codes
    counts: Floats
    width: int


def mix_of(classes: Codes, values: Codes, counts: Floats | None, sensitive: Coded) -> Mix:
    width = len(sensitive.values)
    numbers, pairs = dense(classes * width + values, (int(classes.max(initial=0)) + 1) * width)
    return Mix(pairs // width, pairs % width, np.bincount(numbers, counts).astype(np.float64), width)


def diversity(mix: Mix, sensitive: Coded, size: int) -> Codes:
    """The different values in each class. A missing one is none."""
    return np.bincount(mix.classes[mix.values < sensitive.present], minlength=size)


def distances(mix: Mix, overall: Floats, sensitive: Coded, size: int) -> Floats:
    """The earth mover's distance of each class from `overall`, which counts the rows with each value.

    Numbers are a step apart in their order, with a missing one last. Other values are all equally far apart.
    """
    sizes, whole = np.bincount(mix.classes, mix.counts, size), overall / overall.sum()
    shares = mix.counts / sizes[mix.classes]
    if not sensitive.is_number:
        return np.bincount(mix.classes, np.maximum(shares - whole[mix.values], 0), size).astype(np.float64)
    steps, places = np.cumsum(whole[whole > 0]), (np.cumsum(whole > 0) - 1)[mix.values]
    areas = np.concatenate([[0], np.cumsum(steps)])
    # A class's cumulative share is level between two of its values, where the whole's rises and may cross it once.
    levels = (np.cumsum(mix.counts) - (np.cumsum(sizes) - sizes)[mix.classes]) / sizes[mix.classes]
    is_first = np.diff(mix.classes, prepend=-1) > 0
    ends = np.where(np.append(is_first[1:], True), len(steps), np.append(places[1:], 0))
    cross = np.clip(np.searchsorted(steps, levels), places, ends)
    gaps = levels * (2 * cross - places - ends) + areas[places] + areas[ends] - 2 * areas[cross]
    return np.bincount(mix.classes, gaps + is_first * areas[places], size) / max(len(steps) - 1, 1)


@dataclass(frozen=True)
class Model:
    k: int
    sensitive: Coded | None = None
    l: int | None = None  # noqa: E741
    t: float | None = None

    def passing(self, classes: Codes, values: Codes, counts: Floats | None, overall: Floats | None = None) -> Mask:
        """Which classes may stay. `values` are the rows' sensitive codes, and `counts` how many rows each stands for.

        Without `overall`, t is measured against the rows that stay, so leaving out one class can fail another.
        """
        kept = np.asarray(np.bincount(classes, counts) >= self.k)
        if self.sensitive is None or not (self.l or self.t is not None):
            return kept
        mix = mix_of(classes, values, counts, self.sensitive)
        if self.l:
            kept &= diversity(mix, self.sensitive, len(kept)) >= self.l
        while self.t is not None and kept.any():
            own = kept[mix.classes]
            mix = Mix(mix.classes[own], mix.values[own], mix.counts[own], mix.width)
            whole = np.bincount(mix.values, mix.counts, mix.width).astype(np.float64) if overall is None else overall
            far = distances(mix, whole, self.sensitive, len(kept)) > self.t + SLACK
            kept &= ~far
            if overall is not None or not far.any():
                break
        return kept

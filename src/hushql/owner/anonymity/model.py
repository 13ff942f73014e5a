"""What each class of rows must satisfy: k-anonymity, and perhaps l-diversity and t-closeness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushql.owner.anonymity.coding import Coded, Codes, Floats, Mask, classes_of, dense, first_rows
from hushql.owner.anonymity.people import people_per_class, values_of_different_people

SLACK = 1e-12
"""How far a distance may exceed t, to allow for the rounding of floats."""


@dataclass(frozen=True)
class Rows:
    """What the model needs to know of some rows, beside their classes. An entry may stand for several equal rows."""

    counts: Floats
    secrets: Codes | None
    """The codes of the sensitive values, if there is such a column."""
    people: Codes | None
    """Each entry's person. If None, each row is a different person."""

    def take(self, places: Codes | Mask) -> "Rows":
        secrets, people = (None if each is None else each[places] for each in (self.secrets, self.people))
        return Rows(self.counts[places], secrets, people)

    def merged(self, columns: Sequence[Codes]) -> tuple[Codes, "Rows"]:
        """Merge the rows that are equal here and in `columns`. Returns each row's entry, and the entries."""
        known = [each for each in (*columns, self.secrets, self.people) if each is not None]
        entries = classes_of(known) if known else np.zeros(len(self.counts), dtype=np.intp)
        counts = np.bincount(entries, self.counts).astype(np.float64)
        return entries, replace(self.take(first_rows(entries)), counts=counts)

    def sizes(self, classes: Codes) -> Floats:
        """The size of each class, which is what k is compared with."""
        sizes = np.bincount(classes, self.counts) if self.people is None else people_per_class(classes, self.people)
        return np.asarray(sizes, dtype=np.float64)


@dataclass(frozen=True)
class SensitiveTally:
    """How many rows have each sensitive value in each class, sorted by class and then by value."""

    classes: Codes
    values: Codes
    counts: Floats


def tally_sensitive(classes: Codes, rows: Rows, sensitive: Coded) -> SensitiveTally:
    assert rows.secrets is not None
    width = len(sensitive.values)
    numbers, pairs = dense(classes * width + rows.secrets, (int(classes.max(initial=0)) + 1) * width)
    return SensitiveTally(pairs // width, pairs % width, np.bincount(numbers, rows.counts).astype(np.float64))


def diversity(classes: Codes, rows: Rows, tally: SensitiveTally, sensitive: Coded) -> Codes:
    """The number of different sensitive values in each class. NULL does not count, and each person gives only one."""
    size = int(tally.classes[-1]) + 1
    if rows.people is None:
        return np.bincount(tally.classes[tally.values < sensitive.present], minlength=size)
    assert rows.secrets is not None
    present = rows.secrets < sensitive.present
    return values_of_different_people(classes[present], rows.secrets[present], rows.people[present], size)


def distances(tally: SensitiveTally, overall: Floats, sensitive: Coded, size: int) -> Floats:
    """The earth mover's distance of each class from `overall`, which counts the rows with each value.

    Numbers are a step apart in their order, with a missing one last. Other values are all equally far apart.
    """
    sizes, whole = np.bincount(tally.classes, tally.counts, size), overall / overall.sum()
    shares = tally.counts / sizes[tally.classes]
    if not sensitive.is_number:
        return np.bincount(tally.classes, np.maximum(shares - whole[tally.values], 0), size).astype(np.float64)
    steps, places = np.cumsum(whole[whole > 0]), (np.cumsum(whole > 0) - 1)[tally.values]
    areas = np.concatenate([[0], np.cumsum(steps)])
    # A class's cumulative share is level between two of its values, where the whole's rises and may cross it once.
    levels = (np.cumsum(tally.counts) - (np.cumsum(sizes) - sizes)[tally.classes]) / sizes[tally.classes]
    is_first = np.diff(tally.classes, prepend=-1) > 0
    ends = np.where(np.append(is_first[1:], True), len(steps), np.append(places[1:], 0))
    cross = np.clip(np.searchsorted(steps, levels), places, ends)
    gaps = levels * (2 * cross - places - ends) + areas[places] + areas[ends] - 2 * areas[cross]
    return np.bincount(tally.classes, gaps + is_first * areas[places], size) / max(len(steps) - 1, 1)


@dataclass(frozen=True)
class Model:
    k: int
    sensitive: Coded | None = None
    l: int | None = None  # noqa: E741
    t: float | None = None

    def passing(self, classes: Codes, rows: Rows, overall: Floats | None = None) -> Mask:
        """Which classes may stay.

        Without `overall`, t is measured against the rows that stay, so leaving out one class can fail another.
        """
        kept = np.asarray(rows.sizes(classes) >= self.k)
        if self.sensitive is None or not (self.l or self.t is not None):
            return kept
        tally, width = tally_sensitive(classes, rows, self.sensitive), len(self.sensitive.values)
        if self.l:
            kept &= diversity(classes, rows, tally, self.sensitive) >= self.l
        while self.t is not None and kept.any():
            own = kept[tally.classes]
            tally = SensitiveTally(tally.classes[own], tally.values[own], tally.counts[own])
            whole = np.bincount(tally.values, tally.counts, width).astype(np.float64) if overall is None else overall
            far = distances(tally, whole, self.sensitive, len(kept)) > self.t + SLACK
            kept &= ~far
            if overall is not None or not far.any():
                break
        return kept

"""The choices of one level for each column, evaluated a column at a time.

Each step splits the classes by one more column. A class that is too small stays so, and its rows are suppressed
at once. Rows that no later column can tell apart are merged, so that later steps, which are many, are cheap. Rows of
different people are never merged, so that the people in a class can be counted at every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushql.owner.anonymity.coding import Codes, Floats, Mask, dense
from hushql.owner.anonymity.hierarchy import Hierarchy
from hushql.owner.anonymity.model import Model, Rows
from hushql.owner.anonymity.people import count_people, people_per_class

Levels = tuple[int, ...]


@dataclass(frozen=True)
class Suppressed:
    """How much is left out, or the most that may be."""

    rows: float
    people: int
    """The number of people who lose all their rows. It is 0 where there is no unit."""

    def within(self, limit: "Suppressed") -> bool:
        return self.rows <= limit.rows and self.people <= limit.people


@dataclass(frozen=True)
class Partial:
    """The rows that are left, once the first few columns have their levels."""

    levels: Levels
    classes: Codes
    rests: Codes
    """Each row's combination of the values in the later columns."""
    counts: Floats
    losses: Floats
    """For each class, the loss of one of its rows so far, summed over the columns."""
    suppressed: Suppressed
    loss: float
    """The loss so far, summed over the cells. No choice for the later columns lowers it."""


class Lattice:
    def __init__(self, hierarchies: Sequence[Hierarchy], rows: Rows, model: Model) -> None:
        self.hierarchies, self._model = hierarchies, model
        rests, self._last = rows.merged([])
        self._sizes = [len(self._last.counts)]
        self._parts: list[tuple[Codes, Codes]] = []
        for each in reversed(hierarchies):
            rests, known = dense(each.column.codes * self._sizes[0] + rests, len(each.column.values) * self._sizes[0])
            self._parts.insert(0, np.divmod(known, self._sizes[0]))
            self._sizes.insert(0, len(known))
        counts, size = np.bincount(rests).astype(np.float64), self._sizes[0]
        classes, nothing = np.zeros(size, dtype=np.intp), Suppressed(0, 0)
        self.start = Partial((), classes, np.arange(size), counts, np.zeros(1), nothing, 0)
        # For each step, the person in each combination of the later columns.
        self._people: list[Codes] = []
        if (people := self._last.people) is not None:
            self._everyone = count_people(people)
            for _, later in reversed(self._parts):
                self._people.insert(0, people)
                people = people[later]
        self.top = tuple(each.height for each in hierarchies)

    def children(self, partial: Partial, limit: Suppressed, ceiling: float) -> Iterator[Partial]:
        """The steps that suppress no more than `limit` and lose less than `ceiling`, from the coarsest.

        A step's loss is that of its labels, which is quick to find, plus a penalty for the rows that it suppresses.
        A finer step suppresses those rows too, and their labels lose no more, so its penalty is no less.
        """
        hierarchy, (values, rests) = self.hierarchies[len(partial.levels)], self._next(partial)
        counts, penalty = np.bincount(values, partial.counts, len(hierarchy.column.values)), 0.0
        for level in range(hierarchy.height, -1, -1):
            chosen = hierarchy.levels[level]
            labelled = partial.loss + float(counts @ chosen.losses[chosen.nodes])
            if labelled + penalty < ceiling:
                child = self._step(partial, level, values, rests)
                if not child.suppressed.within(limit):
                    return
                penalty = child.loss - labelled
                yield from [child] * (child.loss < ceiling)

    def _next(self, partial: Partial) -> tuple[Codes, Codes]:
        """Each row's value in the next column, and its combination of those after it."""
        values, rests = self._parts[len(partial.levels)]
        return values[partial.rests], rests[partial.rests]

    def _step(self, partial: Partial, level: int, values: Codes, rests: Codes) -> Partial:
        chosen = self.hierarchies[len(partial.levels)].levels[level]
        width, counts = len(chosen.labels), partial.counts
        classes = partial.classes * width + chosen.nodes[values]
        if len(partial.losses) * width > len(classes):
            classes, known = dense(classes, len(partial.losses) * width)
            losses = partial.losses[known // width] + chosen.losses[known % width]
        else:
            losses = np.add.outer(partial.losses, chosen.losses).ravel()
        sizes = np.bincount(classes, counts, len(losses))
        people = self._people[len(partial.levels)][rests] if self._people else None
        kept = (sizes if people is None else people_per_class(classes, people, len(losses))) >= self._model.k
        suppressed = partial.suppressed
        if dropped := float(sizes[~kept].sum()):
            stay = np.flatnonzero(kept[classes])
            classes, rests, counts = classes[stay], rests[stay], counts[stay]
            suppressed = Suppressed(suppressed.rows + dropped, self._people_lost(people, stay))
        loss = float(sizes[kept] @ losses[kept]) + suppressed.rows * len(self.hierarchies)
        return Partial((*partial.levels, level), classes, rests, counts, losses, suppressed, loss)

    def _people_lost(self, people: Codes | None, stay: Codes | Mask) -> int:
        return 0 if people is None else self._everyone - count_people(people[stay])

    def merged(self, partial: Partial) -> Partial:
        """Merge the rows that no later column can tell apart. This pays off before several steps from the same rows."""
        size = self._sizes[len(partial.levels)]
        numbers, known = dense(partial.classes * size + partial.rests, len(partial.losses) * size)
        counts = np.bincount(numbers, partial.counts).astype(np.float64)
        return replace(partial, classes=known // size, rests=known % size, counts=counts)

    def finished(self, partial: Partial) -> tuple[Suppressed, float]:
        """What a complete choice suppresses and loses, counting the classes that fail l or t."""
        if self._model.sensitive is None or not len(partial.classes):
            return partial.suppressed, partial.loss
        rows = replace(self._last.take(partial.rests), counts=partial.counts)
        failing = ~self._model.passing(partial.classes, rows)
        sizes = np.bincount(partial.classes, partial.counts) * failing
        extra = sizes @ (len(self.hierarchies) - partial.losses[: len(sizes)])
        lost = self._people_lost(rows.people, ~failing[partial.classes])
        return Suppressed(partial.suppressed.rows + float(sizes.sum()), lost), partial.loss + float(extra)

    def evaluate(self, levels: Levels) -> tuple[Suppressed, float]:
        partial = self.start
        for level in levels:
            partial = self._step(partial, level, *self._next(partial))
        return self.finished(partial)

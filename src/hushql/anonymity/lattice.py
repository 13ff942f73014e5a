"""The choices of one level for each column, evaluated a column at a time.

Each step splits the classes by one more column. A class that is too small stays so, and its rows are suppressed
at once. Rows that no later column can tell apart are merged, so that later steps, which are many, are cheap.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushql.anonymity.coding import Codes, Floats, dense
from hushql.anonymity.hierarchy import Hierarchy
from hushql.anonymity.model import Model

Levels = tuple[int, ...]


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
    suppressed: float
    loss: float
    """Summed over the cells. No choice for the later columns lowers it."""


class Lattice:
    def __init__(self, hierarchies: Sequence[Hierarchy], model: Model) -> None:
        self.hierarchies, self._model = hierarchies, model
        rows = len(hierarchies[0].column.codes)
        rests = model.sensitive.codes if model.sensitive else np.zeros(rows, dtype=np.intp)
        self._sizes = [len(model.sensitive.values) if model.sensitive else 1]
        self._parts: list[tuple[Codes, Codes]] = []
        for each in reversed(hierarchies):
            rests, known = dense(each.column.codes * self._sizes[0] + rests, len(each.column.values) * self._sizes[0])
            self._parts.insert(0, np.divmod(known, self._sizes[0]))
            self._sizes.insert(0, len(known))
        counts, size = np.bincount(rests).astype(np.float64), self._sizes[0]
        self.start = Partial((), np.zeros(size, dtype=np.intp), np.arange(size), counts, np.zeros(1), 0, 0)

    @property
    def top(self) -> Levels:
        return tuple(each.height for each in self.hierarchies)

    def step(self, partial: Partial, level: int) -> Partial:
        depth = len(partial.levels)
        chosen, (values, rests) = self.hierarchies[depth].levels[level], self._parts[depth]
        width, rests, counts = len(chosen.labels), rests[partial.rests], partial.counts
        classes, known = dense(
            partial.classes * width + chosen.nodes[values[partial.rests]], len(partial.losses) * width
        )
        losses = partial.losses[known // width] + chosen.losses[known % width]
        sizes = np.bincount(classes, counts)
        kept = sizes >= self._model.k
        suppressed = partial.suppressed + float(sizes[~kept].sum())
        loss = float(sizes[kept] @ losses[kept]) + suppressed * len(self.hierarchies)
        if suppressed > partial.suppressed:
            stay = np.flatnonzero(kept[classes])
            classes, rests, counts = classes[stay], rests[stay], counts[stay]
        return Partial((*partial.levels, level), classes, rests, counts, losses, suppressed, loss)

    def merged(self, partial: Partial) -> Partial:
        """Worth its cost before several steps from the same rows."""
        size = self._sizes[len(partial.levels)]
        numbers, known = dense(partial.classes * size + partial.rests, len(partial.losses) * size)
        counts = np.bincount(numbers, partial.counts).astype(np.float64)
        return Partial(
            partial.levels, known // size, known % size, counts, partial.losses, partial.suppressed, partial.loss
        )

    def finished(self, partial: Partial) -> tuple[float, float]:
        """The rows suppressed and the loss, once every column has its level and l and t have had their say."""
        if self._model.sensitive is None or not len(partial.classes):
            return partial.suppressed, partial.loss
        failing = ~self._model.passing(partial.classes, partial.rests, partial.counts)
        sizes = np.bincount(partial.classes, partial.counts) * failing
        extra = sizes @ (len(self.hierarchies) - partial.losses[: len(sizes)])
        return partial.suppressed + float(sizes.sum()), partial.loss + float(extra)

    def evaluate(self, levels: Levels) -> tuple[float, float]:
        partial = self.start
        for level in levels:
            partial = self.step(partial, level)
        return self.finished(partial)

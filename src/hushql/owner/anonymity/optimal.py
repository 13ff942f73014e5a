"""The full-domain generalization of least loss, by branch and bound.

The bounds rest on k alone, which a finer choice can only fail more. l and t are judged only at complete choices, so
the search stays exact although suppression makes t-closeness rise and fall with the levels.
"""

import math
import time
from itertools import permutations

from hushql.display.progress import Advance, progress
from hushql.owner.anonymity.lattice import Lattice, Levels, Partial, Suppressed

_LARGE = 100_000
"""With more choices than this the search may not finish, so it starts from a good guess."""
_WORTH_MERGING = 3_000
_TIE = 1 - 1e-12


class _OutOfTime(Exception):
    pass


def optimal(lattice: Lattice, limit: Suppressed, seconds: float) -> tuple[Levels, bool]:
    """The levels of least loss that suppress no more than `limit`, and whether the search finished in time.

    The highest levels must satisfy the model, so that there is always an answer.
    """
    with progress("Searching, up to the time limit", seconds) as advance:
        search = _Search(lattice, limit, seconds, advance)
        try:
            if math.prod(each + 1 for each in lattice.top) > _LARGE:
                search.guess()
            search.visit(lattice.start)
        except _OutOfTime:
            return search.best, False
    return search.best, True


class _Search:
    def __init__(self, lattice: Lattice, limit: Suppressed, seconds: float, advance: Advance) -> None:
        self._lattice, self._limit, self._advance = lattice, limit, advance
        self._now = time.monotonic()
        self._deadline = self._now + seconds
        self.best, self._loss = lattice.top, math.inf
        self._known: dict[Levels, float] = {}

    def visit(self, partial: Partial) -> None:
        lattice, depth = self._lattice, len(partial.levels)
        if depth == len(lattice.top):
            self._offer(partial.levels, *lattice.finished(partial))
            return
        partial = lattice.merged(partial) if depth and len(partial.classes) > _WORTH_MERGING else partial
        self._check_time()
        children = list(lattice.children(partial, self._limit, self._loss * _TIE))
        for child in sorted(reversed(children), key=lambda each: each.loss):
            if child.loss < self._loss * _TIE:
                self.visit(child)

    def guess(self) -> None:
        """Find a good choice quickly: lower the levels greedily, then try raising one column to lower the others."""
        self._descend(self._lattice.top, None)
        while True:
            start = self.best
            for up, down in permutations(range(len(start)), 2):
                if start[up] < self._lattice.top[up] and start[down]:
                    self._score(_moved(_moved(start, up, 1), down, -1))
            for up in (i for i, level in enumerate(start) if level < self._lattice.top[i]):
                self._descend(_moved(start, up, 1), up)
            if self.best == start:
                return

    def _descend(self, levels: Levels, fixed: int | None) -> None:
        while True:
            lower = [
                _moved(levels, i, -by) for i, level in enumerate(levels) if i != fixed for by in {1, level} if level
            ]
            best = min(lower, key=self._score, default=levels)
            if self._score(best) >= self._score(levels):
                return
            levels = best

    def _score(self, levels: Levels) -> float:
        if levels not in self._known:
            self._check_time()
            self._known[levels] = self._offer(levels, *self._lattice.evaluate(levels))
        return self._known[levels]

    def _offer(self, levels: Levels, suppressed: Suppressed, loss: float) -> float:
        loss = loss if suppressed.within(self._limit) else math.inf
        if loss < self._loss * _TIE:
            self.best, self._loss = levels, loss
        return loss

    def _check_time(self) -> None:
        before, self._now = self._now, time.monotonic()
        self._advance(self._now - before)
        if self._now > self._deadline:
            raise _OutOfTime


def _moved(levels: Levels, column: int, by: int) -> Levels:
    return (*levels[:column], levels[column] + by, *levels[column + 1 :])

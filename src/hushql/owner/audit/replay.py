"""The deterministic check: record each noisy step on one database, and play its output back on a neighbour.

The same steps must run, with the same scales, on inputs no further apart than their noise allows, for no more
than the charge. Given the same outputs, the two sides must then release the same, since nothing else may reach them.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

from hushql.algebra.tables import Row
from hushql.core.accounting import Accountant, Step
from hushql.core.mechanisms.discovery import KeySelection, whole_weight
from hushql.core.mechanisms.noise import Gaussian, Laplace, NoisyMax, NoisyTop
from hushql.core.mechanisms.popular import PopularKeys
from hushql.core.mechanisms.quantile import RankChoice
from hushql.core.mechanisms.selection import SparseVector
from hushql.core.request import Cost

_Runs = list[tuple[int, int, int]]


class Fault(Exception):
    """The two sides differ in a way that the guarantee forbids."""


@dataclass(frozen=True)
class Inputs:
    """What went into one noisy step."""

    kind: str
    """The step's name in a report."""
    settings: tuple[Any, ...]
    """All that the step's noise depends on besides its epsilon. The first is what one owner may move the input by."""
    epsilon: Fraction
    exact: Any
    distance: Callable[[Any, Any], int]
    """How far apart two exact inputs are, in the sense in which the first setting bounds it."""
    delta: Fraction = Fraction(0)


@dataclass(frozen=True)
class Taken:
    step: Inputs
    output: Any
    stability: Fraction
    """How many owners one unit may be worth."""
    smoothing: float
    """Above 0 under `elastic`, whose stability is twice a bound that may differ by a factor of e^smoothing."""

    @property
    def cost(self) -> Fraction:
        return self.step.epsilon * self.stability


class Tape(Accountant):
    """An accountant that records its steps. With `playback` it draws no noise, and gives those outputs instead."""

    def __init__(self, budget: Cost, playback: Sequence[Taken] | None = None) -> None:
        super().__init__(budget)
        self._playback = playback
        self.taken: list[Taken] = []

    def _draw(self, step: Step[Any]) -> Any:
        taken = Taken(_inputs(step), None, self.stability, self.smoothing)
        if self._playback is None:
            output = self.output(step, taken.step)
        elif len(self.taken) >= len(self._playback):
            raise Fault("one side takes more noisy steps")
        else:
            _check_same(recorded := self._playback[len(self.taken)], taken)
            output = recorded.output
        self.taken.append(replace(taken, output=output))
        return output

    def output(self, step: Step[Any], inputs: Inputs) -> Any:
        return step.draw()


def _inputs(step: Step[Any]) -> Inputs:
    match step:
        case Laplace(values, sensitivity, epsilon):
            return Inputs("laplace", (sensitivity, len(values)), epsilon, list(values), _total_change)
        case Gaussian(values, sensitivity, epsilon, delta):
            return Inputs("gaussian", (sensitivity, len(values)), epsilon, list(values), _euclidean_change, delta)
        case NoisyMax(scores, sensitivity, epsilon):
            return Inputs("noisy_max", (sensitivity, len(scores)), epsilon, list(scores), _span)
        case NoisyTop(scores, groups, count, span, epsilon):
            return Inputs("top", (span, groups, count), epsilon, list(scores), partial(_spans, groups))
        case SparseVector(scores, threshold, count, span, epsilon):
            return Inputs("sparse_vector", (span, len(scores), count, threshold), epsilon, list(scores), _span)
        case KeySelection(weights, types, epsilon, delta):
            return Inputs("keys", (whole_weight(epsilon), tuple(types)), epsilon, dict(weights), _weight_change, delta)
        case PopularKeys(owners, types, picks, epsilon):
            return Inputs("popular_keys", (1, tuple(types), picks), epsilon, dict(owners), _span_by_key)
        case RankChoice(ranks, pick, weights):
            runs = [list(zip(*(part.tolist() for part in ranks.runs(pick, each)), strict=True)) for each in weights]
            return Inputs(
                "rank", (Fraction(ranks.scale(pick)) * pick.epsilon, ranks.cells), pick.epsilon, runs, _rank_change
            )
    raise Fault(f"{type(step).__name__} is a noisy step that the replay does not know")


def _check_same(ours: Taken, theirs: Taken) -> None:
    if ours.step.kind != theirs.step.kind:
        raise Fault(f"one side takes the step {ours.step.kind}, and the other {theirs.step.kind}")
    drift = abs(math.log(ours.stability / theirs.stability))
    alike = (ours.step.settings, ours.cost, ours.step.delta) == (theirs.step.settings, theirs.cost, theirs.step.delta)
    if not alike or drift > ours.smoothing * (1 + 1e-4):
        raise Fault(f"the step {ours.step.kind} has another size or scale on each side")


def use_of_bounds(ours: Sequence[Taken], theirs: Sequence[Taken], charge: Cost) -> Fraction:
    """The most that a step's input moved, as a share of what its noise hides. Raises `Fault` past any limit."""
    if len(ours) != len(theirs):
        raise Fault("one side takes more noisy steps")
    if not charge.covers(sum((Cost(each.cost, each.step.delta) for each in ours), Cost())):
        raise Fault("the steps cost more than the charge")
    most = Fraction(0)
    for one, other in zip(ours, theirs, strict=True):
        moved = Fraction(one.step.distance(one.step.exact, other.step.exact))
        use = moved / (one.step.settings[0] * one.stability) * (2 if one.smoothing else 1)
        if use > 1:
            raise Fault(f"the input of the step {one.step.kind} moved {float(use):.6g} times its bound")
        most = max(most, use)
    return most


def _changes(ours: Sequence[int], theirs: Sequence[int]) -> list[int]:
    return [a - b for a, b in zip(ours, theirs, strict=True)]


def _total_change(ours: Sequence[int], theirs: Sequence[int]) -> int:
    return sum(map(abs, _changes(ours, theirs)))


def _euclidean_change(ours: Sequence[int], theirs: Sequence[int]) -> int:
    return math.isqrt(sum(change**2 for change in _changes(ours, theirs)))


def _weight_change(ours: Mapping[Row, int], theirs: Mapping[Row, int]) -> int:
    return sum(abs(ours.get(key, 0) - theirs.get(key, 0)) for key in {*ours, *theirs})


def _span(ours: Sequence[int], theirs: Sequence[int]) -> int:
    """From the greatest fall of a score to the greatest rise. Zero counts too, since a threshold never moves."""
    changes = [0, *_changes(ours, theirs)]
    return max(changes) - min(changes)


def _span_by_key(ours: Mapping[Row, int], theirs: Mapping[Row, int]) -> int:
    keys = list({*ours, *theirs})
    return _span([ours.get(key, 0) for key in keys], [theirs.get(key, 0) for key in keys])


def _spans(groups: Sequence[Sequence[int]], ours: Sequence[int], theirs: Sequence[int]) -> int:
    return sum(_span([ours[cell] for cell in group], [theirs[cell] for cell in group]) for group in groups)


def _rank_change(ours: Sequence[_Runs], theirs: Sequence[_Runs]) -> int:
    """The span of the changes in the candidates' losses, added up over the cells."""
    total = 0
    for one, other in zip(ours, theirs, strict=True):
        starts = [[run[0] for run in runs] for runs in (one, other)]
        changes = [
            one[bisect_right(starts[0], point) - 1][2] - other[bisect_right(starts[1], point) - 1][2]
            for point in {*starts[0], *starts[1]}
        ]
        total += max(changes) - min(changes)
    return total

"""The deterministic check: record each noisy step on one database, and play its output back on a neighbour.

The same steps must run, with the same scales, on inputs no further apart than their noise allows, for no more
than the charge. Given the same outputs, the two sides must then release the same, since nothing else may reach them.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from hushql.core.mechanisms.steps import watching


class Fault(Exception):
    """The two sides differ in a way that the guarantee forbids."""


@dataclass(frozen=True)
class Step:
    kind: str
    settings: tuple[Any, ...]
    """All that the step's noise depends on besides its epsilon. The first is what one owner may move the input by."""
    epsilon: Fraction
    exact: Any
    delta: Fraction = Fraction(0)


@dataclass(frozen=True)
class Taken:
    step: Step
    output: Any
    stability: Fraction
    """How many owners one unit may be worth."""
    smoothing: float
    """Above 0 under `elastic`, whose stability is twice a bound that may differ by a factor of e^smoothing."""

    @property
    def cost(self) -> Fraction:
        return self.step.epsilon * self.stability


@dataclass
class Tape:
    """Watches a draw. With `playback` it draws no noise, and gives those outputs instead."""

    playback: Sequence[Taken] | None = None
    taken: list[Taken] = field(default_factory=list)
    _scaling: tuple[Fraction, float] = (Fraction(1), 0.0)

    def __call__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if function.__name__ == "table":
            # This is no noisy step but a whole release, which tells by how much its steps are scaled.
            self._scaling = arguments[0].stability, arguments[0].smoothing
            return function(*arguments)
        step = _step(function.__name__, arguments)
        if self.playback is None:
            output = self.draw(step, function, arguments)
        elif len(self.taken) >= len(self.playback):
            raise Fault("one side takes more noisy steps")
        else:
            recorded = self.playback[len(self.taken)]
            _check_same(recorded, Taken(step, None, *self._scaling))
            output = recorded.output
        self.taken.append(Taken(step, output, *self._scaling))
        return output

    def draw(self, step: Step, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with watching(None):
            return function(*arguments)


def _step(name: str, arguments: tuple[Any, ...]) -> Step:
    match name, arguments:
        case "laplace" | "noisy_max", (values, sensitivity, epsilon):
            return Step(name, (sensitivity, len(values)), epsilon, list(values))
        case "gaussian", (values, sensitivity, epsilon, delta):
            return Step(name, (sensitivity, len(values)), epsilon, list(values), delta)
        case "best", (scores, groups, count, span, epsilon):
            return Step("top", (span, groups, count), epsilon, list(scores))
        case "first_above", (scores, threshold, count, span, epsilon):
            return Step("sparse_vector", (span, len(scores), count, threshold), epsilon, list(scores))
        case "select", (level, weights, types):
            return Step("keys", (level.one, tuple(types)), level.epsilon, dict(weights), level.delta)
        case "choose", (ranks, pick, weights):
            return Step("rank", (ranks.scale(pick), ranks.cells), pick.epsilon / ranks.cells, ranks.runs(pick, weights))
    raise Fault(f"{name} is a noisy step that the replay does not know")


def _check_same(ours: Taken, theirs: Taken) -> None:
    if ours.step.kind != theirs.step.kind:
        raise Fault(f"one side takes the step {ours.step.kind}, and the other {theirs.step.kind}")
    drift = abs(math.log(ours.stability / theirs.stability))
    alike = (ours.step.settings, ours.cost, ours.step.delta) == (theirs.step.settings, theirs.cost, theirs.step.delta)
    if not alike or drift > ours.smoothing * (1 + 1e-4):
        raise Fault(f"the step {ours.step.kind} has another size or scale on each side")


def use_of_bounds(ours: Sequence[Taken], theirs: Sequence[Taken], epsilon: Fraction, delta: Fraction) -> Fraction:
    """The most that a step's input moved, as a share of what it allows. Raises `Fault` past any limit."""
    if len(ours) != len(theirs):
        raise Fault("one side takes more noisy steps")
    if sum(each.cost for each in ours) > epsilon or sum(each.step.delta for each in ours) > delta:
        raise Fault("the steps cost more than the charge")
    most, start = Fraction(0), 0
    while start < len(ours):
        first = ours[start]
        # A rank is chosen once in every cell, and an owner's weight may all be in one of them.
        together = range(start, start + (first.step.settings[1] if first.step.kind == "rank" else 1))
        loss = sum(_loss(ours[i].step, theirs[i].step) for i in together)
        use = loss / sum(ours[i].cost for i in together) * (2 if first.smoothing else 1)
        if use > 1:
            raise Fault(f"the input of the step {first.step.kind} moved {float(use):.6g} times its bound")
        most, start = max(most, Fraction(use)), together.stop
    return most


def _loss(ours: Step, theirs: Step) -> Fraction:
    """The most that this step can change the log of an output's probability."""
    if ours.kind == "rank":
        return _rank_movement(ours.exact, theirs.exact) / Fraction(ours.settings[0])
    if ours.kind == "keys":
        moved = sum(abs(ours.exact.get(key, 0) - theirs.exact.get(key, 0)) for key in {*ours.exact, *theirs.exact})
    else:
        changes = [a - b for a, b in zip(ours.exact, theirs.exact, strict=True)]
        match ours.kind:
            case "laplace":
                moved = sum(map(abs, changes))
            case "gaussian":
                moved = math.isqrt(sum(change**2 for change in changes))
            case "top":
                moved = sum(_span([changes[cell] for cell in group]) for group in ours.settings[1])
            case _:
                moved = _span(changes)
    return ours.epsilon * Fraction(moved, ours.settings[0])


def _span(changes: list[int]) -> int:
    """Zero counts too, since a threshold is a score that never moves."""
    return max([0, *changes]) - min([0, *changes])


def _rank_movement(ours: list[tuple[int, int, int]], theirs: list[tuple[int, int, int]]) -> int:
    starts = [[run[0] for run in runs] for runs in (ours, theirs)]
    changes = [
        ours[bisect_right(starts[0], point) - 1][2] - theirs[bisect_right(starts[1], point) - 1][2]
        for point in {*starts[0], *starts[1]}
    ]
    return max(changes) - min(changes)

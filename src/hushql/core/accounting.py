"""Meters every noisy step against the charge.

The certificate checks what a plan claims to spend. The accountant checks what the mechanisms really spend, so a
mistake in how one shares out its epsilon stops the query and leaks nothing.
"""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Generic, TypeVar

from hushql.core.request import Cost
from hushql.errors import EngineError

Output = TypeVar("Output")


class Overdraft(EngineError):
    """A step would have cost more than was left of the charge. It was not taken."""


class Step(ABC, Generic[Output]):
    """One use of a mechanism, with its exact input. Only an accountant may draw it."""

    @property
    @abstractmethod
    def cost(self) -> Cost:
        """What the draw costs one owner, worked out from the noise's scale and the input's sensitivity."""

    @abstractmethod
    def draw(self) -> Output: ...


class Accountant:
    """Takes steps until their costs would pass the budget. `release` makes one for each charge."""

    def __init__(self, budget: Cost) -> None:
        self._budget, self.spent = budget, Cost()
        self.stability, self.smoothing = Fraction(1), 0.0

    def begin_release(self, stability: Fraction, smoothing: float = 0.0, delta: Fraction = Fraction(0)) -> None:
        """Starts a release in which one unit can change `stability` owners, which multiplies the cost of each step.

        Elastic sensitivity also states how its stability was smoothed, and pays its delta here.
        """
        self.stability, self.smoothing = stability, smoothing
        self._debit(Cost(delta=delta))

    def take(self, step: Step[Output]) -> Output:
        """The step's noisy output. If the budget does not cover it, this raises `Overdraft` and draws nothing."""
        cost = step.cost
        if cost.delta and self.stability != 1:
            raise _overdraft("a delta for one owner does not hold for a group of them")
        self._debit(Cost(cost.epsilon * self.stability, cost.delta))
        return self._draw(step)

    def _draw(self, step: Step[Output]) -> Output:
        return step.draw()

    def _debit(self, cost: Cost) -> None:
        if not (self._budget.covers(cost) and self._budget.covers(self.spent + cost)):
            raise _overdraft("it would have spent more than the charge")
        self.spent += cost


def _overdraft(reason: str) -> Overdraft:
    return Overdraft(f"A noisy step was stopped, because {reason}. This is a fault in hushql; please report it.")

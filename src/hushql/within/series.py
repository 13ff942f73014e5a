"""One query's way through its rounds: what they have shown, what comes next, and what to tell the analyst."""

import math
from dataclasses import replace
from decimal import Decimal
from functools import reduce

from hushql.answer.result import Result
from hushql.core.bounding.rounds import Releases
from hushql.core.certificate import MAX_EPSILON
from hushql.core.ledger.budget import EXACT
from hushql.display.digits import two_figures
from hushql.display.notes import Note, NoteKind
from hushql.display.text import listed
from hushql.within.combining import combined
from hushql.within.rounds import Rounds
from hushql.within.schedule import MAX_ROUNDS, Schedule
from hushql.within.target import width_of

_SPARE = 1.3
"""Advice allows this much more for the last round, since the next attempt's prediction will differ."""


class Series:
    """For as long as there is a `next` epsilon: release that round, finish what `add` gives, and `judge` the answer."""

    def __init__(self, rounds: Rounds, cap: Decimal, budget: Decimal) -> None:
        """It spends no more than `cap`, nor than the `budget` that is left."""
        self._rounds, self._cap, self._budget = rounds, cap, budget
        self._schedule = Schedule(rounds.within, rounds.trend)
        self._released: list[tuple[float, Releases]] = []
        self._width, self._has_all_groups = math.inf, False
        self.charges: list[Decimal] = []
        """The epsilon of each round that has been judged."""
        self.next: Decimal | None = rounds.first.epsilon

    def add(self, released: Releases) -> Releases:
        """Takes in what the next round released, and gives the tables that all the rounds make together."""
        assert self.next is not None
        plan = self._rounds.first
        counts = zip(self._rounds.censuses, released[len(plan.requests) :], strict=True)
        self._has_all_groups = all(census.finds_all(released[census.index], own) for census, own in counts)
        self._released.append((float(self.next), released))
        return combined(plan, self._released)

    def judge(self, result: Result) -> Result:
        """Decides on the next round. Gives the answer as it stands, with the cost of all the rounds and the verdict."""
        assert self.next is not None
        within = self._rounds.within
        self.charges.append(self.next)
        self._width = width_of(result, self._rounds.places)
        left = EXACT.subtract(min(self._cap, self._budget, Decimal(int(MAX_EPSILON))), self._spent)
        is_met = self._width <= within and self._has_all_groups
        if is_met:
            self.next = None
        elif self._width <= within or not result.rows:
            self.next = self._schedule.after_missing_groups(self.charges, left)
        else:
            self.next = self._schedule.after_width(self._width, self.charges, left)
        verdict = self._met(result) if is_met else self._short(result, self._advice())
        if len(self.charges) == MAX_ROUNDS:
            self.next = None
        own = result.own_notes
        notes = [verdict, *map(self._for_all_rounds, own), *result.notes[len(own) :]]
        return self._priced(replace(result, notes=notes), self.charges)

    def interrupted(self, result: Result, reason: str, charged: Decimal | None = None) -> Result:
        """The answer that `judge` gave, if the next round does not finish. That round may have been `charged`."""
        notes = [self._short(result, reason), *result.notes[1:]]
        return self._priced(replace(result, notes=notes), [*self.charges, *filter(None, [charged])])

    @property
    def _spent(self) -> Decimal:
        return reduce(EXACT.add, self.charges, Decimal(0))

    def _priced(self, result: Result, charges: list[Decimal]) -> Result:
        epsilon, delta = reduce(EXACT.add, charges), self._rounds.first.delta * len(charges)
        return replace(result, epsilon=float(epsilon), delta=float(delta))

    def _for_all_rounds(self, note: Note) -> Note:
        """The note, except that one on delta is about what all the rounds together may spend."""
        check = self._rounds.first.delta_check
        if check is None or note.kind is not NoteKind.DELTA:
            return note
        return Note(str(replace(check, delta=check.delta * MAX_ROUNDS)), note.kind)

    def _met(self, result: Result) -> Note:
        count, places = len(self.charges), self._rounds.places
        others = [name for place, name in enumerate(result.columns) if result.has_noise[place] and place not in places]
        text = f"The median cell is within {_percent(self._width)}, after {count} round{'s' * (count > 1)}."
        return Note(text + (f" That does not cover {listed(others)}." if others else ""), NoteKind.TARGET_MET)

    def _short(self, result: Result, ending: str) -> Note:
        if not result.rows:
            state = "it has no rows so far"
        elif self._width <= self._rounds.within:
            state = "its groups are, but others may be too small to have been found"
        elif math.isinf(self._width):
            state = "its median cell cannot yet be told from zero, or has too few people"
        else:
            state = f"its median cell is within {_percent(self._width)}"
        text = f"This answer is not within {self._rounds.within * 100:g}%: {state}. {ending}"
        return Note(text, NoteKind.TARGET_MISSED)

    def _advice(self) -> str:
        schedule = self._schedule
        if self.next is not None:
            return f"It stopped at the limit of {MAX_ROUNDS} rounds. Ask without within, and with more epsilon."
        if schedule.is_lower_bound:
            amount = f"over {two_figures(float(self._spent) + schedule.needed)}, if any is enough"
        else:
            amount = f"about {two_figures(float(self._spent) + schedule.needed * _SPARE)}"
        most = f"the budget had only {float(self._budget):g} left"
        most = most if self._budget < self._cap else f"the most allowed was {float(self._cap):g}"
        return f"It would take an epsilon of {amount}, and {most}, so it stopped after spending {float(self._spent):g}."


def _percent(ratio: float) -> str:
    return f"{two_figures(ratio * 100)}%"

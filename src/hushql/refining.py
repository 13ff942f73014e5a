"""Answers a query to a stated accuracy, with a series of ordinary charges that are called *rounds*.

Each round goes through `release`: it is certified, and charged on disk, before it reads a row. Its epsilon, and whether
there is one at all, is a function of the earlier rounds' released values and of public facts. So on neighbours, given
the same earlier outputs, the next round is the same mechanism at the same cost, and changes the odds of its output by
at most that cost. Every series stops before its costs pass the cap, so the product of those changes is at most
e^cap, whichever way the series goes. The deltas add up likewise. This is a privacy filter (Rogers, Roth, Ullman and
Vadhan, 2016).

**The guarantee of one such query is therefore the cap, and not the amount that it happened to spend.** That amount is
itself a noisy output. The ledger may still count only what was spent, because it is the same kind of filter: it stops
all the charges, however they were chosen, before they pass the budget.

Whether a later round fails or runs out of time can depend on private rows, as for any query. The answer so far is
delivered, but the round stays in the ledger without an answer, where the server counts it as a failure.
"""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

from hushql.answer.finish import finish
from hushql.answer.result import Result
from hushql.answer.runs import Read
from hushql.core.bounding.rounds import Releases
from hushql.core.ledger.account import Revoked
from hushql.core.ledger.ledger import Payment
from hushql.core.release import release
from hushql.core.request import Cost
from hushql.dataset import Opened
from hushql.deadline import paused
from hushql.engines import Engine
from hushql.engines.engine import Log
from hushql.errors import BudgetExceeded, EngineError, Error, PolicyError, Suspended
from hushql.planner.plan import Plan
from hushql.policy.amounts import Amount, read_delta, read_epsilon
from hushql.querying import answering, check_exact_answers, plan_query, recall_for
from hushql.within.rounds import Rounds
from hushql.within.schedule import first_round
from hushql.within.series import Series

_REFUSALS: dict[type[Error], str] = {
    BudgetExceeded: "the budget had too little left",
    PolicyError: "the policy changed",
    Revoked: "your token was revoked",
    Suspended: "you were suspended",
}
"""Why a later round may be turned down. None of these depends on private rows, so none is a failure."""
_UNFINISHED = "The next round gave no answer: it failed, ran out of time, or has yet to end."


def run_within(
    opened: Opened,
    payment: Payment,
    sql: str,
    epsilon: Amount,
    delta: Amount,
    mechanism: str,
    raw: bool,
    within: float,
    planned: Callable[[Plan], None],
    seconds: float | None = None,
) -> Result:
    """As `run_query`, but it spends only what it takes to be `within`, up to `epsilon` and `delta`.

    The time limit is for all the rounds together. Once one round has an answer, nothing is raised. If the answer's id
    is then not the payment's, the last round failed, and the ledger holds this answer already.
    """
    cap, most_delta = read_epsilon(epsilon), read_delta(delta, opened.policy.delta)
    with answering(opened, payment, sql, seconds) as read:
        budget = payment.remaining()
        amounts = first_round(within, min(cap, budget), most_delta)
        plan = plan_query(opened, sql, *amounts, mechanism, raw, recall=recall_for(opened, payment))
        planned(plan)
        if not plan.requests:
            check_exact_answers(plan, payment, read)
            return finish(plan, Releases(), read, None)[0]
        rounds, allowed = Rounds(plan, within), Cost(Fraction(cap), Fraction(most_delta))
        return _Refiner(opened.engine, payment, sql, rounds, Series(rounds, cap, budget), allowed, read).answer()


@dataclass
class _Refiner:
    engine: Engine
    payment: Payment
    sql: str
    rounds: Rounds
    series: Series
    cap: Cost
    read: Read
    spent: Cost = field(default_factory=Cost)

    def answer(self) -> Result:
        result = self._round(self.rounds.first.epsilon)
        while (epsilon := self.series.next) is not None:
            unfinished = self.series.interrupted(result, _UNFINISHED, epsilon)
            self.payment.continue_from(unfinished.to_stored())
            try:
                result = self._round(epsilon)
            except Exception as error:
                Log.beside(self.payment.path).write(
                    f"The round after query {result.id} gave no answer.\n{''.join(traceback.format_exception(error))}"
                )
                return unfinished if self.payment.id != result.id else self._uncharged(result, error)
        return result

    def _round(self, epsilon: Decimal) -> Result:
        plan, requests = self.rounds.at(epsilon)
        # The series is not trusted, so the cap is kept here.
        self.spent += Cost(Fraction(epsilon), Fraction(plan.delta))
        if not self.cap.covers(self.spent):
            raise EngineError("A round would have passed the most to spend. This is a fault in hushql.")
        charge, released = release(self.engine, self.payment, self._entry, requests, epsilon, plan.delta)
        [result] = finish(plan, self.series.add(released), self.read, charge)
        return self.series.judge(result)

    def _uncharged(self, result: Result, error: Exception) -> Result:
        """The answer so far, when the next round has ended before its charge."""
        for kind, reason in _REFUSALS.items():
            if isinstance(error, kind):
                return self.series.interrupted(result, f"The next round was not made, because {reason}.")
        # The earlier rounds may have used up the time for one person's sake. So this is a failure too, at no cost.
        unfinished = self.series.interrupted(result, _UNFINISHED)
        self.payment.continue_from(unfinished.to_stored())
        with suppress(Error), paused():
            self.payment.charge(self._entry, Decimal(0), Decimal(0))
        return unfinished

    @property
    def _entry(self) -> str:
        """What the history shows for the next round."""
        return f"/* within {self.rounds.within:g}, round {len(self.series.charges) + 1} */ {self.sql}"

"""What the data set or an analyst may spend, and the refusal of a charge that is past it."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal

from hushql.core.ledger import spending
from hushql.core.ledger.budget import EXACT, UNLIMITED, Balance, Budget
from hushql.core.ledger.spending import Calendar
from hushql.errors import BudgetExceeded
from hushql.policy.periods import Period

AHEAD = (
    "The ledger is dated later than the clock, which delays renewal. "
    "The owner should correct the clock, or run `hushql rewind` if it is right."
)


@dataclass(frozen=True)
class Allowance:
    epsilon: Decimal
    """For each period."""
    delta: Decimal
    """For all time. It is a chance that the guarantee fails, and such chances must not pile up unseen."""
    renews: Period = Period.NEVER
    lifetime: Decimal | None = None
    """The most epsilon over all periods."""

    def read(
        self, connection: sqlite3.Connection, payer: int, calendar: Calendar, epsilon: Decimal, delta: Decimal
    ) -> Budget:
        """The balances of a payer who has spent `epsilon` and `delta` in all."""
        in_period = spending.spent_in(connection, payer, self.renews, calendar, epsilon)
        return self.after(calendar, in_period, epsilon, delta)

    def after(self, calendar: Calendar, in_period: Decimal, epsilon: Decimal, delta: Decimal) -> Budget:
        """The balances once `in_period` has been spent in the present period, and `epsilon` and `delta` in all."""
        renews, (start, end) = self.renews is not Period.NEVER, self.renews.around(calendar.day)
        lifetime = Balance(min(self.lifetime or UNLIMITED, UNLIMITED if renews else self.epsilon), epsilon)
        return Budget(
            Balance(self.epsilon, in_period, lifetime.remaining),
            Balance(self.delta, delta),
            (),
            lifetime,
            self.renews,
            datetime.combine(end, time.min, UTC) if renews else None,
            is_ahead=calendar.now.date() < start,
        )


def check_affordable(budget: Budget, epsilon: Decimal, delta: Decimal, whose: str = "The") -> None:
    """Raises `BudgetExceeded` unless the budget covers the cost.

    The message gives only the limit that has least left. An analyst sees that amount in their own budget anyway.
    """
    if epsilon > budget.epsilon.remaining:
        if budget.renews_at and budget.epsilon.remaining < budget.lifetime.remaining:
            left = f"left this {budget.renews}. It {renewal(budget)}." + f" {AHEAD}" * budget.is_ahead
            raise _exceeded(whose, "epsilon", epsilon, budget.epsilon, left)
        if budget.renews_at or budget.lifetime.total < budget.epsilon.total:
            raise _exceeded(f"{whose} lifetime", "epsilon", epsilon, budget.lifetime, "left. That never renews.")
        raise _exceeded(whose, "epsilon", epsilon, budget.epsilon, "left.")
    if delta > budget.delta.remaining:
        raise _exceeded(
            whose, "delta", delta, budget.delta, "left. Delta never renews." if budget.renews_at else "left."
        )


def _exceeded(whose: str, name: str, cost: Decimal, balance: Balance, left: str) -> BudgetExceeded:
    advice = f"Ask for less {name}" if balance.remaining else f"Only the owner can allow more {name}"
    return BudgetExceeded(
        f"{whose} budget is exceeded: this query costs {name} {plain(cost)}, and {plain(balance.remaining)}"
        f" of {plain(balance.total)} is {left} {advice}. No budget was spent."
    )


def renewal(budget: Budget) -> str:
    return f"renews on {budget.renews_at:%Y-%m-%d at %H:%M} UTC"


def plain(amount: Decimal) -> str:
    """Formats an amount with every digit. It uses an exponent only for a very small or very large one."""
    amount = EXACT.normalize(amount)
    return f"{amount:f}" if -7 < amount.adjusted() < 16 else f"{amount:e}"

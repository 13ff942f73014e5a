"""Races and kills at the moment of a renewal overspend neither period."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count

import pytest

from hushql import BudgetExceeded
from hushql.core.ledger import Ledger, clock
from hushql.core.ledger.account import Account
from hushql.core.ledger.analysts import Analysts
from hushql.policy.periods import Period
from tests.core.ledger.processes import ended, killed_at, together
from tests.core.ledger.test_renewal import spend

BEFORE, AFTER = "2031-01-31T23:59:59", "2031-02-01T00:00:00"


@pytest.fixture
def ledger(tmp_path, set_clock):
    set_clock(BEFORE)
    return Ledger(tmp_path / "hushql.ledger", Decimal(3), Decimal(0), Period.MONTH)


def test_processes_whose_clocks_disagree_get_one_renewal(ledger, set_clock):
    def charge(number):
        set_clock(AFTER if number % 2 else BEFORE)
        spend(ledger, 1)

    spend(ledger, 3)
    assert together(10, charge) == 3
    assert ledger.budget().lifetime.spent == 6


def test_threads_that_race_across_midnight_get_each_periods_budget_once(ledger, monkeypatch):
    analysts, readings = Analysts(ledger), count()
    tokens = [analysts.add(name, 2, renews="day") for name in ("ann", "bob")]

    def charge(number):
        with suppress(BudgetExceeded):
            spend(ledger, 1, tokens[number % 2])

    def now():
        return datetime.fromisoformat(BEFORE if next(readings) < 8 else AFTER).replace(tzinfo=UTC)

    monkeypatch.setattr(clock, "now", now)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(charge, range(24)))
    charges = [(each.time.month, each.analyst) for each in ledger.budget().history]
    assert [month for month, _ in charges] == [1, 1, 1, 2, 2, 2]
    assert max(map(charges.count, charges)) == 2


def test_a_kill_at_any_statement_of_a_periods_first_charge_leaves_it_whole_or_undone(ledger, set_clock):
    token = Analysts(ledger).add("ann", 2, renews="month")
    spend(ledger, 2, token)
    set_clock(AFTER)
    for statement in count():
        assert ended(killed_at(statement, lambda: spend(ledger, 2, token))) == -signal.SIGKILL
        spent = [
            (each.epsilon.spent, each.lifetime.spent) for each in (ledger.budget(), Account(ledger, token).budget())
        ]
        if spent != [(0, 2), (0, 2)]:
            break
    assert (spent, statement > 20) == ([(2, 4), (2, 4)], True)
    with pytest.raises(BudgetExceeded):
        spend(ledger, 1, token)

"""A budget renews once in each period, whatever the owner changes and whatever the clock does."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from hushql import BudgetExceeded, DataError, Error
from hushql.core.ledger import Budget, Ledger
from hushql.core.ledger.account import Account, AnalystPayment, Terms
from hushql.core.ledger.analysts import Analysts
from hushql.policy.periods import Period


@pytest.fixture
def ledger(tmp_path, set_clock):
    """Opens one file, with epsilon 10 and delta 1e-6, under any period and lifetime cap."""
    set_clock("2031-01-15")

    def opened(renews="month", lifetime=None):
        cap = lifetime and Decimal(lifetime)
        return Ledger(tmp_path / "hushql.ledger", Decimal(10), Decimal("1e-6"), Period(renews), cap)

    return opened


def spend(ledger, epsilon, token=None, delta=0):
    payer = AnalystPayment(Account(ledger, token), Terms(None, "q", 0, 0), lambda: None) if token else ledger
    payer.record(payer.charge("q", Decimal(epsilon), Decimal(delta)), {})


def left(ledger):
    return ledger.budget().epsilon.remaining


@pytest.mark.parametrize(
    ("period", "first", "following"),
    [
        ("day", "2032-02-29", "2032-03-01"),
        ("week", "2031-12-29", "2032-01-05"),
        ("month", "2031-12-01", "2032-01-01"),
        ("quarter", "2031-04-01", "2031-07-01"),
        ("year", "2032-01-01", "2033-01-01"),
    ],
)
def test_a_budget_renews_at_midnight_in_utc_and_not_a_second_sooner(ledger, set_clock, period, first, following):
    set_clock(first)
    spend(ledger(period), 10)
    set_clock(str(datetime.fromisoformat(following) - timedelta(seconds=1)))
    with pytest.raises(BudgetExceeded, match=f"0 of 10 is left this {period}. It renews on {following} at 00:00 UTC"):
        spend(ledger(period), 1)
    set_clock(following)
    spend(ledger(period), 4)
    budget = ledger(period).budget()
    assert (budget.epsilon.spent, budget.epsilon.remaining, budget.lifetime.spent) == (4, 6, 14)


def test_what_is_left_over_is_not_carried_forward(ledger, set_clock):
    spend(ledger(), 1)
    set_clock("2031-06-01")
    assert left(ledger()) == 10


def test_the_lifetime_cap_holds_over_all_periods(ledger, set_clock):
    capped = ledger(lifetime=13)
    spend(capped, 10)
    set_clock("2031-02-01")
    assert left(capped) == 3
    with pytest.raises(BudgetExceeded, match=r"lifetime budget is exceeded.* 3 of 13 is left\. That never renews"):
        spend(capped, 4)
    spend(capped, 3)
    set_clock("2031-03-01")
    assert (left(capped), left(ledger("never", 13)), left(ledger(lifetime=14))) == (0, 0, 1)


def test_delta_never_renews(ledger, set_clock):
    token = Analysts(ledger()).add("ann", 5, "4e-7", renews="day")
    spend(ledger(), 1, token, "4e-7")
    spend(ledger(), 1, delta="6e-7")
    set_clock("2032-01-01")
    for payer, whose in ((token, "Your"), (None, "The")):
        with pytest.raises(BudgetExceeded, match=f"{whose} budget.*Delta never renews"):
            spend(ledger(), 1, payer, "1e-9")


def test_any_period_counts_all_the_charges_in_it_whatever_was_in_force_then(ledger, set_clock):
    for day, period, epsilon in (("2031-01-15", "never", 1), ("2031-05-01", "year", 2), ("2031-05-14", "day", 4)):
        set_clock(day)
        spend(ledger(period), epsilon)
    set_clock("2031-05-15")
    spent = {period: ledger(period).budget().epsilon.spent for period in Period}
    assert spent == {"day": 0, "week": 4, "month": 6, "quarter": 6, "year": 7, "never": 7}


def test_a_clock_that_is_set_back_spends_from_the_latest_period(ledger, set_clock):
    set_clock("2031-03-10")
    token = Analysts(ledger()).add("ann", 7, renews="month")
    spend(ledger(), 4, token)
    set_clock("2031-01-10")
    spend(ledger(), 3, token)
    for day in ("2031-01-10", "2031-02-01", "2031-03-01", "2031-03-31"):
        set_clock(day)
        assert (left(ledger()), Account(ledger(), token).budget().epsilon.remaining) == (3, 0)
        assert ledger().budget().is_ahead == (day < "2031-03")
    set_clock("2031-04-01")
    assert left(ledger()) == 10


def test_a_clock_that_ran_ahead_leaves_no_trace_unless_something_was_charged(ledger, set_clock):
    spend(ledger(), 9)
    set_clock("2040-01-01")
    assert left(ledger()) == 10
    with pytest.raises(BudgetExceeded):
        spend(ledger(), 11)
    set_clock("2031-01-16")
    assert (left(ledger()), ledger().rewind()) == (1, None)


def test_rewinding_lets_renewal_go_on_and_gives_nothing_back(ledger, set_clock):
    token = Analysts(ledger()).add("ann", 8, renews="month")
    spend(ledger(), 1, token)
    set_clock("2040-06-05")
    spend(ledger(), 6, token)
    set_clock("2031-01-20")
    with pytest.raises(BudgetExceeded, match=r"renews on 2040-07-01.*hushql rewind"):
        spend(ledger(), 5)
    assert [ledger().rewind(), ledger().rewind()] == [date(2040, 6, 5), None]
    found = []
    for day in ("2031-01-20", "2031-02-01", "2040-06-01"):
        set_clock(day)
        found.append((left(ledger()), Account(ledger(), token).budget().epsilon.remaining))
    assert found == [(3, 1), (10, 8), (4, 2)]


def test_no_month_is_given_twice_however_the_clock_jumps_and_the_owner_rewinds(ledger, set_clock):
    monthly, chance, months, rewinds = ledger(), random.Random(1), Counter(), 0
    for _ in range(80):
        set_clock(f"2031-0{chance.randint(1, 6)}-{chance.randint(10, 28)}")
        before = left(monthly)
        if chance.random() < 0.3 and (reached := monthly.rewind()):
            rewinds += 1
            assert left(monthly) <= before, reached
        with suppress(BudgetExceeded):
            month = monthly.budget().renews_at
            spend(monthly, 2)
            months[month] += 2
    assert rewinds > 3
    assert max(months.values()) == 10
    assert monthly.budget().lifetime.spent == months.total()


def test_an_analyst_has_a_period_and_a_lifetime_cap_of_their_own(ledger, set_clock):
    token = Analysts(ledger()).add("ann", 2, renews="day", lifetime=3)
    spend(ledger(), 2, token)
    with pytest.raises(BudgetExceeded, match=r"Your budget.*renews on 2031-01-16"):
        spend(ledger(), 1, token)
    set_clock("2031-01-16")
    with pytest.raises(BudgetExceeded, match=r"Your lifetime budget.* 1 of 3 is left"):
        spend(ledger(), 2, token)
    spend(ledger(), 8)
    with pytest.raises(BudgetExceeded, match=r"The budget.*renews on 2031-02-01"):
        spend(ledger(), 1, token)


def test_an_analyst_cannot_tell_what_others_spent_in_earlier_periods(tmp_path, set_clock):
    def seen(by_others):
        set_clock("2031-01-15")
        shared = Ledger(tmp_path / str(by_others), Decimal(10), Decimal(0), Period.MONTH, Decimal(30))
        token = Analysts(shared).add("ann", 25)
        spend(shared, by_others)
        set_clock("2031-02-15")
        with pytest.raises(BudgetExceeded) as refusal:
            spend(shared, 24, token)
        return Account(shared, token).budget().to_dict(), str(refusal.value)

    assert seen(1) == seen(9)


def test_changing_an_analyst_keeps_their_token_their_spending_and_what_is_not_given(ledger, set_clock):
    analysts = Analysts(ledger())
    token = analysts.add("ann", 2, "1e-7", lifetime=9, query_epsilon="0.5")
    spend(ledger(), 2, token)
    analysts.set("ANN", 3, renews="week")
    budget = Account(ledger(), token).budget()
    assert (budget.epsilon.remaining, budget.delta.total) == (1, Decimal("1e-7"))
    assert (budget.lifetime.remaining, budget.query_epsilon) == (7, Decimal("0.5"))
    analysts.set("ann", lifetime="none", query_epsilon="none")
    set_clock("2031-01-20")
    budget = Account(ledger(), token).budget()
    assert (budget.epsilon.remaining, budget.query_epsilon) == (3, None)
    assert budget["lifetime"] == {"total": None, "spent": 2, "remaining": None}
    analysts.revoke("ann")
    with pytest.raises(Error, match="ann is revoked"):
        analysts.set("ann", 4)
    assert Account(ledger(), analysts.add("ann", 3)).budget().epsilon.remaining == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "Say what to change"),
        ({"epsilon": 11}, "inside the data set's: epsilon 10,"),
        ({"epsilon": 51, "renews": "never"}, "inside the data set's: epsilon 50,"),
        ({"delta": "1e-5"}, "inside the data set's"),
        ({"renews": "monthly"}, "one of day, week, month"),
        ({"lifetime": 0}, "lifetime must be"),
        ({"query_epsilon": 3}, "more than the analyst's whole budget of 2"),
    ],
)
def test_a_wrong_change_changes_nothing(ledger, changes, message):
    analysts = Analysts(ledger(lifetime=50))
    analysts.add("ann", 2, renews="month")
    before = analysts.all()
    with pytest.raises(Error, match=message):
        analysts.set("ann", **changes)
    assert analysts.all() == before


def test_the_json_reads_back_and_keeps_the_shape_that_the_first_client_needs(ledger):
    token = Analysts(ledger()).add("ann", 2, renews="week", query_epsilon="0.1")
    spend(ledger(), 1, token)
    sent = json.loads(json.dumps(Account(ledger(), token).budget().to_dict(), allow_nan=False))
    assert Budget.from_dict(sent).to_dict() == sent
    assert Budget.from_dict(sent).renews_at == datetime(2031, 1, 20, tzinfo=UTC)
    assert list(sent["epsilon"]) == list(sent["delta"]) == ["total", "spent", "remaining"]
    assert list(sent["history"][0]) == ["id", "time", "sql", "epsilon", "delta", "answered"]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM spending",
        "UPDATE spending SET day = '2030-01-15'",
        "DELETE FROM calendar",
        "UPDATE calendar SET latest = '2031-02-15'",
        "UPDATE analyst_settings SET renews = 'day'",
    ],
)
def test_damage_renews_nothing(ledger, statement):
    token = Analysts(ledger()).add("ann", 10, renews="month")
    spend(ledger(), 10, token)
    with closing(sqlite3.connect(ledger().path)) as connection:
        connection.executescript(statement)
    with pytest.raises(DataError, match="is damaged"):
        spend(ledger(), 1, token)

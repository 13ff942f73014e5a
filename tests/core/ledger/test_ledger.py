"""Charges, answers and the budget, from one caller."""

import json
from datetime import UTC, datetime
from decimal import Decimal, localcontext

import pytest

from hushql import BudgetExceeded, Error
from hushql.core.ledger import Ledger

ZERO, TENTH, ONE = Decimal(0), Decimal("0.1"), Decimal(1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a b?#%.ledger"


def test_three_tenths_fit_in_a_budget_of_three_tenths_and_a_fourth_does_not(path):
    ids = [Ledger(path, Decimal("0.3"), ZERO).charge("q", TENTH, ZERO) for _ in range(3)]
    assert ids == [1, 2, 3]
    with pytest.raises(BudgetExceeded, match=r"costs epsilon 0\.1, and 0 of 0\.3 is left"):
        Ledger(path, Decimal("0.3"), ZERO).charge("q", TENTH, ZERO)
    assert list(path.parent.iterdir()) == [path]


def test_delta_is_a_budget_too_and_a_refusal_costs_nothing(path):
    ledger = Ledger(path, ONE, Decimal("1e-6"))
    ledger.charge("q", TENTH, Decimal("7e-7"))
    before = ledger.budget()
    with pytest.raises(BudgetExceeded, match=r"costs delta 4e-7, and 3e-7 of 0\.000001 is left"):
        ledger.charge("q", TENTH, Decimal("4e-7"))
    assert ledger.budget() == before


@pytest.mark.parametrize("large", [Decimal("1e9"), Decimal("1e300")])
def test_a_small_charge_counts_beside_a_large_one_in_any_decimal_context(path, large):
    with localcontext(prec=2, Emax=5):
        ledger = Ledger(path, Decimal(2 * int(large)), ZERO)
        ledger.charge("q", large, ZERO)
        ledger.charge("q", Decimal("1e-4"), ZERO)
        assert ledger.budget().epsilon.remaining == Decimal(f"{int(large) - 1}.9999")
        with pytest.raises(BudgetExceeded):
            ledger.charge("q", large, ZERO)


@pytest.mark.parametrize("amount", ["-0.1", "NaN", "Infinity"])
def test_a_charge_cannot_refund_or_poison_the_budget(path, amount):
    for amounts in [(Decimal(amount), ZERO), (TENTH, Decimal(amount))]:
        with pytest.raises(Error, match="finite and not negative"):
            Ledger(path, ONE, TENTH).charge("q", *amounts)
    assert not path.exists()


def test_the_totals_follow_the_policy_and_what_was_spent_stays_spent(path):
    Ledger(path, ONE, ZERO).charge("q", ONE, ZERO)
    assert Ledger(path, Decimal(3), ZERO).budget().epsilon.remaining == 2
    lowered = Ledger(path, TENTH, ZERO).budget().epsilon
    assert (lowered.spent, lowered.remaining) == (1, 0)


def test_looking_does_not_create_the_file(path):
    ledger = Ledger(path, ONE, ZERO)
    assert ledger.budget().epsilon.remaining == 1
    with pytest.raises(Error, match="no query 1"):
        ledger.answer(1)
    assert not path.exists()


def test_an_answer_is_kept_as_it_was_released(path):
    ledger = Ledger(path, ONE, ZERO)
    answer = {"columns": ["país"], "rows": [[0.1 + 0.2, None, 2**70]]}
    id = ledger.charge("q", TENTH, ZERO)
    ledger.record(id, answer)
    with pytest.raises(Error, match="already has an answer"):
        ledger.record(id, {})
    assert Ledger(path, ONE, ZERO).answer(id) == answer
    assert ledger.budget().epsilon.spent == TENTH


def test_a_missing_answer_says_why(path):
    ledger = Ledger(path, ONE, ZERO)
    with pytest.raises(Error, match="charged but has no answer"):
        ledger.answer(ledger.charge("q", TENTH, ZERO))
    for unknown in (0, 2, 10**30):
        with pytest.raises(Error, match=f"no query {unknown}"):
            ledger.answer(unknown)
    with pytest.raises(Error, match="no query 2"):
        ledger.record(2, {})


def test_the_budget_as_json(path):
    ledger = Ledger(path, Decimal(10), ZERO)
    start = datetime.now(UTC).replace(microsecond=0)
    ledger.record(ledger.charge("first", ONE, ZERO), {})
    ledger.charge("not UTF-8: \udce9", Decimal("0.5"), ZERO)
    budget = ledger.budget()
    document = json.loads(json.dumps(budget.to_dict()))
    assert all(datetime.fromisoformat(entry.pop("time")) >= start for entry in document["history"])
    assert document == {
        "epsilon": {"total": 10, "spent": 1.5, "remaining": 8.5},
        "delta": {"total": 0, "spent": 0, "remaining": 0},
        "lifetime": {"total": 10, "spent": 1.5, "remaining": 8.5},
        "renews": "never",
        "renews_at": None,
        "is_ahead": False,
        "query_epsilon": None,
        "history": [
            {"id": 1, "sql": "first", "epsilon": 1, "delta": 0, "answered": True},
            {"id": 2, "sql": r"not UTF-8: \udce9", "epsilon": 0.5, "delta": 0, "answered": False},
        ],
    }
    assert budget["epsilon"]["spent"] == 1.5

"""The owner's chores, from the command line."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import hushql
from hushql.core.ledger import Ledger, clock
from hushql.core.ledger.account import Account, AnalystPayment, Terms
from hushql.policy import load

COUNT = "SELECT count(*) FROM people"


@pytest.fixture
def on(data, monkeypatch):
    """Gives the policy a monthly budget of 3. `on(day)` sets the clock."""
    policy = data / "hushql.toml"
    policy.write_text(policy.read_text().replace("epsilon = 3", 'epsilon = 3\nrenews = "month"'))
    return lambda day: monkeypatch.setattr(clock, "now", lambda: datetime.fromisoformat(day).replace(tzinfo=UTC))


def charge(token, epsilon):
    account = Account(Ledger.for_policy(load("hushql.toml")), token)
    payment = AnalystPayment(account, Terms(None, "q", 0, 0), lambda: None)
    payment.record(payment.charge("q", Decimal(epsilon), Decimal(0)), {})


def words(printed):
    return " ".join(printed.out.split())


def test_a_spent_budget_says_when_it_renews_and_the_lifetime_total_goes_on(on, run):
    on("2031-01-31")
    assert run("query", COUNT, "--epsilon", 3).status == 0
    refused = run("query", COUNT, "--epsilon", 1)
    assert (refused.status, "It renews on 2031-02-01 at 00:00 UTC" in refused.err) == (4, True)
    on("2031-02-01")
    assert "epsilon this month 3 0 3 delta 0 0 0 lifetime epsilon no cap 3 no cap" in words(run("budget"))


def test_an_open_connection_follows_a_new_period_and_cap(on):
    on("2031-01-15")
    with hushql.connect() as db:
        charge(db.analysts.add("ann", 3), 2)
        on("2031-01-16")
        policy = Path("hushql.toml")
        policy.write_text(policy.read_text().replace('"month"', '"day"\nlifetime = 4.5'))
        assert db.budget().epsilon.remaining == Decimal("2.5")


def test_the_history_by_analyst_and_date(on, run):
    on("2031-01-15")
    ann, bob = (run("analyst", "add", name, "--epsilon", 1, "--renews", "month").out.strip() for name in ("ann", "bob"))
    for day, token in (("2031-01-31T23:59:59", ann), ("2031-02-01", ann), ("2031-02-02", bob)):
        on(day)
        charge(token, "0.75")

    def ids(*options):
        return [each["id"] for each in json.loads(run("budget", "--format", "json", *options).out)["history"]]

    assert (ids("--analyst", "Ann"), ids("--since", "2031-02-01")) == ([1, 2], [2, 3])
    assert ids("--analyst", "ann", "--since", "2031-02-01T00:30+01:00") == [1, 2]
    assert run("analyst", "set", "ann", "--epsilon", 2, "--query-epsilon", 0.1).status == 0
    shown = words(run("budget", "--analyst", "ann"))
    assert "epsilon this month 2 0.75 1.25" in shown
    assert shown.endswith("These charges add up to epsilon 1.5.")


def test_backing_up_and_rewinding_need_no_data(on, run):
    on("2040-01-01")
    charge(run("analyst", "add", "ann", "--epsilon", 1).out.strip(), 1)
    on("2031-01-15")
    assert "hushql rewind" in run("budget").err
    Path("people.parquet").unlink()
    assert "had reached 2040-01-01" in run("rewind").err
    assert "with 1 charge." in run("backup", "copy").err


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", COUNT], "--epsilon"),
        (["budget", "--since", "31/01/2031"], "such as 2027-01-31"),
        (["budget", "--analyst", "zed"], "no analyst 'zed'"),
        (["budget", "--since", "2031-01-01", "--show", 1], "one or the other"),
        (["analyst", "set", "zed", "--epsilon", 1], "no analyst 'zed'"),
        (["analyst", "add", "zed", "--epsilon", 1, "--renews", "hour"], "one of day, week"),
    ],
)
def test_a_mistake_is_named_and_makes_no_ledger(run, arguments, message):
    found = run(*arguments)
    assert (found.status, message in found.err, Path("hushql.ledger").exists()) == (2, True, False)


@pytest.mark.parametrize("line", ['renews = "monthly"', "renews = 30", "renews = []", "lifetime = 0"])
def test_a_wrong_key_of_the_policy_is_named(data, line):
    policy = data / "hushql.toml"
    policy.write_text(policy.read_text().replace("epsilon = 3", f"epsilon = 3\n{line}"))
    with pytest.raises(hushql.PolicyError, match=f"{line.split()[0]}.*must be"):
        load(policy)

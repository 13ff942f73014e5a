"""Every answer is paid for, once, and the budget is never overdrawn."""

import math
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

import hushql
from tests.hazards.world import POLICY, TABLES
from tests.support.database import connect, write
from tests.support.neighbours import observe

COUNT = "SELECT COUNT(*) FROM people"

# Importing takes most of a process's life, so the children are forked once that is done.
PRELUDE = f"""
import os, signal, sys
import hushql, hushql.session, opendp.measurements

def ask(db):
    try:
        said = db.query({COUNT!r}, 0.1).id
    except hushql.BudgetExceeded:
        said = "exceeded"
    os.write(1, f"{{said}}\\n".encode())
"""

RACE = """
count = int(sys.argv[2])
(ready, arrive), (start, fire) = os.pipe(), os.pipe()
for _ in range(count):
    if os.fork() == 0:
        os.close(fire)
        with hushql.connect(sys.argv[1]) as db:
            os.write(arrive, b".")
            os.close(arrive)
            os.read(start, 1)
            ask(db)
        os._exit(0)
os.close(arrive)
while os.read(ready, 1):
    pass
os.close(fire)
for _ in range(count):
    os.wait()
"""

KILLED = """
from hushql.core.ledger import Ledger
from hushql.core.mechanisms.noise import Laplace
from hushql.core.sampler import Sampler

owner, name, when = sys.argv[2].split()
real = getattr(globals()[owner], name)

def fatal(*arguments):
    if when == "after":
        real(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

db = hushql.connect(sys.argv[1])
ask(db)
setattr(globals()[owner], name, fatal)
ask(db)
"""


def run(script, policy, argument, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(policy.parent))
    done = subprocess.run([sys.executable, "-c", PRELUDE + script, policy, argument], stdout=subprocess.PIPE, text=True)
    return done.returncode, sorted(done.stdout.split())


def budget(policy):
    with hushql.connect(policy) as db:
        return db.budget()


def test_three_aggregates_and_unknown_keys_add_up_to_the_one_epsilon(db):
    seen = observe(db, "SELECT s, COUNT(*), SUM(x), AVG(n) FROM people GROUP BY s", 1)
    assert {each.step.kind for each in seen.steps} == {"keys", "laplace"}
    assert sum(each.cost for each in seen.steps) == seen.charged == 1


def test_a_tenth_fits_three_times_into_three_tenths(tmp_path):
    with connect(tmp_path, POLICY, TABLES, budget="0.3") as db:
        assert [db.query(COUNT, 0.1).id for _ in range(3)] == [1, 2, 3]
        with pytest.raises(hushql.BudgetExceeded):
            db.query(COUNT, 0.1)
        assert db.budget().epsilon.spent == Decimal("0.3")


@pytest.mark.parametrize(("racers", "answers"), [(16, 7), (20, 3)])
def test_racing_processes_get_exactly_the_answers_that_the_budget_allows(tmp_path, monkeypatch, racers, answers):
    policy = write(tmp_path, POLICY, TABLES, budget=f"0.{answers}")
    _, said = run(RACE, policy, str(racers), monkeypatch)
    assert said == [*map(str, range(1, answers + 1)), *["exceeded"] * (racers - answers)]
    assert budget(policy).epsilon.remaining == 0


@pytest.mark.parametrize(
    ("moment", "stored"),
    [
        ("Ledger charge before", [True]),
        ("Sampler draw before", [True, False]),
        ("Laplace draw after", [True, False]),
        ("Ledger record after", [True, True]),
    ],
)
def test_a_process_killed_mid_query_has_paid_before_it_read_any_row(tmp_path, monkeypatch, moment, stored):
    policy = write(tmp_path, POLICY, TABLES, budget="1")
    assert run(KILLED, policy, moment, monkeypatch) == (-signal.SIGKILL, ["1"])
    left = budget(policy)
    assert [entry.answered for entry in left.history] == stored
    assert left.epsilon.spent == Decimal("0.1") * len(stored)


@pytest.mark.parametrize("epsilon", [0, -1, math.nan, math.inf, 1e-320, None, True, "1e999"])
def test_an_impossible_epsilon_is_rejected_and_costs_nothing(db, epsilon):
    before = db.budget()
    with pytest.raises(hushql.Error, match="epsilon is missing" if epsilon is None else "epsilon must be"):
        db.query(COUNT, epsilon)
    assert db.budget() == before


def test_a_file_that_has_gone_since_connecting_costs_nothing(tmp_path):
    with connect(tmp_path, POLICY, TABLES) as db:
        (tmp_path / "people.parquet").unlink()
        with pytest.raises(hushql.DataError, match="no longer there"):
            db.query(COUNT, 1)
        assert db.budget().epsilon.spent == 0


def test_a_ledger_that_vanishes_under_a_connection_is_not_started_afresh(tmp_path):
    with connect(tmp_path, POLICY, TABLES) as db:
        db.query(COUNT, 1)
        (tmp_path / "hushql.ledger").unlink()
        with pytest.raises(hushql.DataError, match="has gone"):
            db.query(COUNT, 1)

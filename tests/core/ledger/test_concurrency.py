"""Racing and dying callers never get more than the budget allows."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal
from threading import Barrier

import pytest

from hushql import BudgetExceeded
from hushql.core.ledger import Ledger

TOTAL, TENTH, ZERO = Decimal("0.7"), Decimal("0.1"), Decimal(0)

PRELUDE = """
import os, signal, sqlite3, sys
from decimal import Decimal
from pathlib import Path
from hushql import BudgetExceeded
from hushql.core.ledger import Ledger

ledger = Ledger(Path(sys.argv[1]), Decimal("0.7"), Decimal(0))
"""

RACER = """
print("ready", flush=True)
sys.stdin.read()
try:
    print(ledger.charge("q", Decimal("0.1"), Decimal(0)))
except BudgetExceeded:
    print("exceeded")
"""

# The cache is too small for the charge, so its pages reach the file before the commit.
KILLED_AT_STATEMENT = """
def connect(*args, real=sqlite3.connect, **options):
    connection = real(*args, **options)
    connection.execute("PRAGMA cache_size = 1")
    connection.set_trace_callback(
        lambda sql: sql.strip().startswith(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL)
    )
    return connection

sqlite3.connect = connect
ledger.charge("q" * 200_000, Decimal("0.1"), Decimal(0))
"""

KILLED_AFTER_CHARGE = """
ledger.charge("q", Decimal("0.1"), Decimal(0))
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "hushql.ledger"


def command(script, *arguments):
    return [sys.executable, "-c", PRELUDE + script, *arguments]


def run_until_killed(script, *arguments):
    assert subprocess.run(command(script, *arguments)).returncode == -signal.SIGKILL


def test_sixteen_processes_on_a_new_ledger_get_exactly_seven_charges(path):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        racers = [stack.enter_context(subprocess.Popen(command(RACER, path), **pipes)) for _ in range(16)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.close()
        outcomes = sorted(racer.stdout.read().strip() for racer in racers)
    assert outcomes == [*"1234567", *["exceeded"] * 9]
    assert Ledger(path, TOTAL, ZERO).budget().epsilon.spent == TOTAL
    assert list(path.parent.iterdir()) == [path]


def test_sixteen_threads_on_one_object_get_exactly_seven_charges(path):
    ledger = Ledger(path, TOTAL, ZERO)
    barrier = Barrier(16)

    def race(thread):
        barrier.wait()
        try:
            id = ledger.charge("q", TENTH, ZERO)
        except BudgetExceeded:
            return False
        ledger.record(id, {"thread": thread})
        return ledger.answer(id) == {"thread": thread}

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(race, range(16))) == 7
    assert ledger.budget().epsilon.spent == TOTAL


def test_a_charge_outlives_a_process_killed_before_its_answer(path):
    run_until_killed(KILLED_AFTER_CHARGE, path)
    [entry] = Ledger(path, TOTAL, ZERO).budget().history
    assert (entry.epsilon, entry.answered) == (TENTH, False)


@pytest.mark.parametrize("statement", ["UPDATE", "COMMIT"])
def test_a_process_killed_inside_a_charge_leaves_the_ledger_as_it_was(path, statement):
    ledger = Ledger(path, TOTAL, ZERO)
    ledger.charge("q", TENTH, ZERO)
    before, size = ledger.budget(), path.stat().st_size
    run_until_killed(KILLED_AT_STATEMENT, path, statement)
    assert path.stat().st_size > size
    assert Ledger(path, TOTAL, ZERO).budget() == before
    assert ledger.charge("q", TENTH, ZERO) == 2


def test_a_process_killed_while_creating_the_ledger_leaves_no_damaged_one(path):
    run_until_killed(KILLED_AT_STATEMENT, path, "CREATE TABLE answers")
    assert Ledger(path, TOTAL, ZERO).charge("q", TENTH, ZERO) == 1

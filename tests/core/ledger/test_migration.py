"""The ledger that version 0.1.0 wrote becomes format 2 whole, or stays as it was."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from decimal import Decimal
from itertools import count
from pathlib import Path

import pytest

from hushql import BudgetExceeded, DataError
from hushql.core.ledger import Ledger, file
from hushql.core.ledger.analysts import Analysts
from hushql.policy.periods import Period
from tests.core.ledger.processes import ended, killed_at, together

FIRST = Path(__file__).parents[2] / "fixtures" / "0.1.0"
ONE, ZERO = Decimal(1), Decimal(0)
WATCHED = """CREATE TABLE watched (id INTEGER PRIMARY KEY REFERENCES charges, running_until REAL NOT NULL);
    INSERT INTO watched VALUES (6, 0); DELETE FROM answers WHERE id = 6"""


@pytest.fixture
def path(tmp_path, set_clock):
    set_clock("2026-12-28")
    return Path(shutil.copy(FIRST / "shop.ledger", tmp_path))


def opened(path, renews=Period.MONTH):
    return Ledger(path, Decimal(5), Decimal("1e-6"), renews)


def edit(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def contents(path):
    ledger = opened(path)
    budget = ledger.budget()
    return budget, Analysts(ledger).all(), [ledger.answer(each.id) for each in budget.history if each.answered]


@pytest.mark.parametrize(("script", "failed"), [("", ()), (WATCHED, (6,))], ids=["plain", "watched"])
def test_it_reads_the_same_before_and_after_and_only_writing_changes_the_file(path, script, failed):
    edit(path, script)
    found = path.read_bytes()
    before = budget, (_, bob), _ = contents(path)
    assert budget["epsilon"]["spent"] == json.loads((FIRST / "recorded.json").read_bytes())["epsilon"]["spent"]
    assert (len(budget.history), bob.unsettled.failed) == (6, failed)
    with pytest.raises(BudgetExceeded):
        opened(path).charge("q", Decimal(3), ZERO)
    assert path.read_bytes() == found
    Analysts(opened(path)).revoke("bob")
    assert (version(path), contents(path)) == (2, before)


def test_earlier_charges_count_in_their_own_periods(path, set_clock):
    analysts = Analysts(opened(path))
    assert analysts.set("ann", renews="week").epsilon.spent == 0
    assert analysts.set("ann", renews="month").epsilon.spent == Decimal("0.5")
    set_clock("2026-11-01")
    assert opened(path).budget().epsilon.spent == Decimal("2.1")
    set_clock("2027-01-01")
    assert opened(path).budget().epsilon.spent == 0


def test_a_kill_at_any_statement_leaves_the_old_ledger(path):
    before, formats = contents(path), set()
    for statement in count():
        status = ended(killed_at(statement, lambda: opened(path).charge("q", ONE, ZERO)))
        if status != -signal.SIGKILL:
            break
        assert contents(path) == before
        formats.add(version(path))
    assert (status, formats, version(path)) == (0, {1}, 2)
    assert statement > 30
    assert opened(path).budget().epsilon.spent == Decimal("3.1")


def test_processes_that_migrate_at_once_count_the_old_charges_once(path):
    assert together(6, lambda _: opened(path).charge("q", ONE, ZERO)) == 2
    assert opened(path).budget().epsilon.spent == Decimal("4.1")
    assert os.listdir(path.parent) == [path.name]


def test_a_read_only_ledger_can_be_read_but_not_charged(path, monkeypatch):
    before, connect = contents(path), sqlite3.connect
    # File permissions would not stop root.
    monkeypatch.setattr(sqlite3, "connect", lambda url, **options: connect(url.replace("=rw", "=ro"), **options))
    assert contents(path) == before
    with pytest.raises(DataError, match="you can read and write"):
        opened(path).charge("q", ONE, ZERO)


def test_a_process_that_knows_only_format_1_stops_at_its_next_transaction(path, monkeypatch):
    """Version 0.1.0 makes the same check of the format, in every transaction."""
    running = opened(path, Period.NEVER)
    running.budget()
    opened(path).charge("q", ONE, ZERO)
    monkeypatch.setattr(file, "FORMAT_VERSION", 1)
    with pytest.raises(DataError, match=r"has format 2.*Upgrade hushql"):
        running.charge("q", ONE, ZERO)


@pytest.mark.parametrize(
    "script", ["UPDATE charges SET epsilon = 'x' WHERE id = 2", "DELETE FROM charges WHERE id = 2"]
)
def test_a_damaged_ledger_is_not_migrated(path, script):
    edit(path, script)
    found = path.read_bytes()
    with pytest.raises(DataError, match="is damaged"):
        opened(path).charge("q", ONE, ZERO)
    assert path.read_bytes() == found

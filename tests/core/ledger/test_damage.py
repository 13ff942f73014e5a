"""A ledger that cannot be trusted stops everything, and is left as it was found."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from hushql import DataError
from hushql.core.ledger import Ledger

TOTAL, ZERO, ONE = Decimal(10), Decimal(0), Decimal(1)
PAGE = 4096


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "hushql.ledger"
    ledger = Ledger(path, TOTAL, ZERO)
    for _ in range(3):
        ledger.record(ledger.charge("q", ONE, ZERO), {"rows": list(range(2000))})
    return path


def edit(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def assert_stops_everything(path, message):
    found = path.read_bytes()
    ledger = Ledger(path, TOTAL, ZERO)
    for use in (
        lambda: ledger.charge("q", ONE, ZERO),
        lambda: ledger.record(1, {}),
        lambda: ledger.answer(1),
        ledger.budget,
    ):
        with pytest.raises(DataError, match=message):
            use()
    assert path.read_bytes() == found


@pytest.mark.parametrize("length", [0, 50, PAGE, -PAGE, -1])
def test_a_truncated_file(path, length):
    path.write_bytes(path.read_bytes()[:length])
    assert_stops_everything(path, "is damaged")


def test_any_overwritten_page(path):
    whole = path.read_bytes()
    for start in range(0, len(whole), PAGE):
        path.write_bytes(whole[:start] + b"\xff" * PAGE + whole[start + PAGE :])
        assert_stops_everything(path, "is damaged")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE charges SET epsilon_spent = '1'",
        "DELETE FROM charges WHERE id = 3",
        "DELETE FROM charges",
        "DROP TABLE charges",
        "PRAGMA user_version = 0",
    ],
)
def test_lost_or_altered_totals(path, statement):
    edit(path, statement)
    assert_stops_everything(path, "is damaged")


@pytest.mark.parametrize(
    "statement", ["UPDATE charges SET epsilon = 'x' WHERE id = 1", "DELETE FROM charges WHERE id = 1"]
)
def test_a_false_history_is_not_shown(path, statement):
    edit(path, statement)
    with pytest.raises(DataError, match="is damaged"):
        Ledger(path, TOTAL, ZERO).budget()


def test_an_unreadable_answer(path):
    edit(path, "UPDATE answers SET json = '{'")
    with pytest.raises(DataError, match="is damaged"):
        Ledger(path, TOTAL, ZERO).answer(1)


def test_a_newer_format(path):
    edit(path, "PRAGMA user_version = 3")
    assert_stops_everything(path, "Upgrade hushql")


def test_another_programs_database(tmp_path):
    edit(tmp_path / "notes.db", "CREATE TABLE notes (text); PRAGMA user_version = 1")
    assert_stops_everything(tmp_path / "notes.db", "not a hushql ledger")


def test_damage_while_the_ledger_is_in_use(path):
    ledger = Ledger(path, TOTAL, ZERO)
    ledger.charge("q", ONE, ZERO)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(DataError, match="is damaged"):
        ledger.charge("q", ONE, ZERO)


def test_a_link_to_a_ledger_that_has_gone_is_not_a_new_ledger(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "gone")
    with pytest.raises(DataError, match="cannot be used"):
        Ledger(tmp_path / "link", TOTAL, ZERO).charge("q", ONE, ZERO)
    assert not (tmp_path / "gone").exists()


@pytest.mark.parametrize("place", ["absent/hushql.ledger", "hushql.ledger/below", "."])
def test_a_place_where_no_ledger_can_be_written(path, place):
    with pytest.raises(DataError, match=r"cannot be (created|used)"):
        Ledger(path.parent / place, TOTAL, ZERO).charge("q", ONE, ZERO)

"""A backup is a whole ledger, and takes the place of nothing but an earlier backup."""

import os
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

from hushql import DataError, Error
from hushql.core.ledger import Ledger
from hushql.core.ledger.account import Account
from hushql.core.ledger.analysts import Analysts
from hushql.owner.backup import back_up
from hushql.policy.periods import Period

ONE, ZERO = Decimal(1), Decimal(0)


def opened(path):
    return Ledger(Path(path), Decimal(100), ZERO, Period.YEAR)


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = opened("hushql.ledger")
    made.record(made.charge("q", ONE, ZERO), {"rows": list(range(2000))})
    return made


def files():
    return {each.name: each.read_bytes() for each in Path().iterdir() if each.is_file()}


def test_a_restored_backup_has_the_answers_and_tokens_and_forgets_what_came_later(ledger):
    token, before = Analysts(ledger).add("ann", 1), ledger.budget()
    assert back_up(ledger, Path("file:copy?#")) == 1
    assert stat.S_IMODE(os.stat("file:copy?#").st_mode) == 0o600
    ledger.charge("q", ONE, ZERO)
    Analysts(ledger).revoke("ann")
    shutil.copyfile("file:copy?#", ledger.path)
    assert (ledger.budget(), ledger.answer(1)["rows"][-1], Account(ledger, token).check().name) == (before, 1999, "ann")


def test_each_backup_of_a_ledger_in_use_is_consistent(ledger):
    with ThreadPoolExecutor(2) as pool:
        charges = [pool.submit(ledger.charge, "q" * 9000, ONE, ZERO) for _ in range(12)]
        while True:
            is_last = all(each.done() for each in charges)
            copied, budget = back_up(ledger, Path("copy")), opened("copy").budget()
            assert len(budget.history) == budget.lifetime.spent == copied
            if is_last:
                break
    assert copied == 13


def test_a_ledger_of_format_1_is_copied_as_it_is(ledger):
    first = shutil.copy(Path(__file__).parents[1] / "fixtures" / "0.1.0" / "shop.ledger", ".")
    assert back_up(opened(first), Path("copy")) == 6
    assert [int.from_bytes(Path(each).read_bytes()[60:64]) for each in (first, "copy")] == [1, 1]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        *((name, "the ledger itself") for name in ("hushql.ledger", "soft", "hard", "here/hushql.ledger-journal")),
        *((name, "not an earlier backup") for name in ("hushql.toml", "another.ledger")),
        (".", "is a folder"),
        ("absent/copy", "Cannot write"),
    ],
)
def test_nothing_else_is_overwritten(ledger, target, message):
    os.symlink(ledger.path, "soft")
    os.link(ledger.path, "hard")
    os.symlink(".", "here")
    Path("hushql.toml").write_text("version = 1")
    opened("another.ledger").charge("q", Decimal(2), ZERO)
    before = files()
    with pytest.raises(Error, match=message):
        back_up(ledger, Path(target))
    assert files() == before


def test_a_full_disk_leaves_the_earlier_backup(ledger, monkeypatch):
    back_up(ledger, Path("copy"))
    before, connect = files(), sqlite3.connect

    def cramped(path, **options):
        connection = connect(path, **options)
        if not options:
            connection.execute("PRAGMA max_page_count = 3")
        return connection

    monkeypatch.setattr(sqlite3, "connect", cramped)
    with pytest.raises(Error, match=r"Cannot write copy.*full"):
        back_up(ledger, Path("copy"))
    assert files() == before


def test_a_damaged_or_absent_ledger_is_not_copied(ledger):
    whole = ledger.path.read_bytes()
    ledger.path.write_bytes(whole[:-8192] + b"\xff" * 8192)
    with pytest.raises(DataError, match="is damaged"):
        back_up(ledger, Path("copy"))
    with pytest.raises(Error, match="nothing to back up"):
        back_up(opened("absent"), Path("copy"))
    assert os.listdir() == ["hushql.ledger"]

"""A query that is asked again is not planned again, unless anything that its plan rests on may have changed."""

from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushql import querying
from hushql.asking import ask
from hushql.core.ledger.account import Account, AnalystPayment, Terms
from hushql.core.ledger.analysts import Analysts
from hushql.planner.memory import Memory
from hushql.sql import scope
from tests.support.database import connect

POLICY = """
[tables.people]
unit = "id"
columns.town = { values = "towns.name" }

[tables.towns]
public = true
"""
BY_TOWN = "SELECT town, count(*) FROM people GROUP BY town"
EXACT = 1e9


@pytest.fixture
def db(tmp_path):
    tables = {"people": {"id": range(30), "town": list("abc") * 10}, "towns": {"name": ["a", "b"]}}
    with connect(tmp_path, POLICY, tables) as opened:
        yield opened


@pytest.fixture
def planned(monkeypatch):
    """The epsilon of each plan that is made."""
    found, real = [], querying.make_plan
    monkeypatch.setattr(querying, "make_plan", lambda *given: found.append(given[1]) or real(*given))
    return found


def test_a_repeat_is_planned_once_but_charged_and_drawn_afresh(db, planned):
    """Four draws of scale 10,000 are all equal with a chance far under 1e-6."""
    answers = [db.query("SELECT count(DISTINCT id) FROM people", 1e-4, raw=True) for _ in range(4)]
    assert len(planned) == 1
    assert [each.id for each in answers] == [1, 2, 3, 4]
    assert len({str((each.rows, each.intervals)) for each in answers}) > 1


def test_other_arguments_get_a_plan_of_their_own(db, planned):
    spent = [db.query(BY_TOWN, epsilon, raw=raw).epsilon for epsilon, raw in [(1, False), (2, False), (2, True)] * 2]
    assert (planned, spent) == ([1, 2, 2], [1, 2, 2] * 2)


def test_a_new_public_table_is_read(db, tmp_path):
    assert db.query(BY_TOWN, EXACT).rows == [["a", 10], ["b", 10]]
    pq.write_table(pa.table({"name": ["c"]}), tmp_path / "new")
    (tmp_path / "new").rename(tmp_path / "towns.parquet")
    assert db.query(BY_TOWN, EXACT).rows == [["c", 10]]


def test_a_new_policy_is_followed(db, tmp_path):
    db.query(BY_TOWN, EXACT)
    policy = tmp_path / "hushql.toml"
    policy.write_text(policy.read_text().replace('"towns.name"', '["b"]'))
    assert db.query(BY_TOWN, EXACT).rows == [["b", 10]]


def test_a_new_publication_is_read(db):
    for town in "ab":
        db.report({"n": f"SELECT town FROM people WHERE town = '{town}' GROUP BY town"}, EXACT, publish="daily")
        assert db.query("SELECT (SELECT max(town) FROM daily.n), count(*) FROM people", EXACT).rows == [[town, 30]]


def test_the_clock_is_read_again(db, monkeypatch):
    for year in (2031, 2032):
        monkeypatch.setattr(scope, "datetime", type("Clock", (), {"now": lambda _, year=year: datetime(year, 6, 1)}))
        assert db.query("SELECT year(current_date), count(*) FROM people", EXACT).rows == [[year, 30]]
        assert db.report({"n": "SELECT year(now()), count(*) FROM people"}, EXACT)["n"].rows == [[year, 30]]


def test_analysts_do_not_share_plans(db, planned):
    opened = db._dataset.current()
    tokens = [Analysts(opened.ledger).add(name, 10) for name in ("ann", "bob")]
    for token in tokens * 2:
        payment = AnalystPayment(Account(opened.ledger, token), Terms(None, "", 60, 0), opened.check_current)
        payment.check()
        querying.store(payment, ask(opened, payment, BY_TOWN, 1, 0, "auto", False, False, None))
    assert len(planned) == 2


def test_the_memory_has_a_fixed_size():
    memory, made = Memory(), []
    for key, megabytes in [*((key, 10) for key in range(7)), (6, 10), (0, 10), ("huge", 99), ("huge", 99)]:
        memory.recall(key, lambda key=key: made.append(key), lambda _, size=megabytes * 2**20: size)
    assert made == [*range(7), 0, "huge", "huge"]

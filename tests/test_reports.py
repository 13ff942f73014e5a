"""Reports in the library. At epsilon 1e9, the chance that noise moves a count here is far below 1e-6."""

from datetime import date
from decimal import Decimal
from unittest.mock import patch

import pytest

import hushql
from hushql.core.ledger import Ledger
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "Ely"]
[tables.days]
public = true
"""
TABLES = {
    "people": {"id": range(1000), "town": ["Ayr", "Ayr", "Ayr", "Ely"] * 250, "pet": ["cat", "dog"] * 500},
    "days": {"day": [date(2024, 1, 31)], "price": [Decimal("1.50")]},
}
QUERIES = {
    "total": "SELECT count(*) AS n FROM people",
    "by_town": "SELECT town, count(*) AS n FROM people GROUP BY 1 ORDER BY 1",
    "days": "SELECT * FROM days",
}


@pytest.fixture
def db(tmp_path):
    with database.connect(tmp_path, POLICY, TABLES) as session:
        yield session


def test_a_report_is_one_charge_and_comes_back_whole(db):
    report = db.report(QUERIES, 1e9)
    assert {name: each.rows for name, each in report.items()} == {
        "total": [[1000]],
        "by_town": [["Ayr", 750], ["Ely", 250]],
        "days": [[date(2024, 1, 31), Decimal("1.50")]],
    }
    [entry] = db.budget().history
    assert (entry.id, entry.epsilon, entry.answered) == (report.id, report.epsilon, True)
    assert all(sql in entry.sql for sql in QUERIES.values())
    assert db.answer(report.id) == report
    assert (report["days"].is_exact, report["days"].epsilon, report["total"].is_exact) == (True, 0, False)
    answers = {name: report[name].to_dict() for name in QUERIES}
    assert report.to_dict() == {"id": 1, "epsilon": 1e9, "delta": 0, "answers": answers}


def test_a_report_of_public_tables_is_free(db):
    report = db.report({"days": QUERIES["days"]}, 1)
    assert (report.id, report.epsilon, report["days"].is_exact, db.budget().history) == (None, 0, True, ())


def test_every_refused_query_is_named_and_nothing_is_charged(db):
    with pytest.raises(hushql.QueryRefused) as caught:
        db.report({"pay": "SELECT sum(pay) FROM people", **QUERIES, "rows": "SELECT id FROM people"}, 1)
    assert list(caught.value.refusals) == ["pay", "rows"]
    text = str(caught.value)
    for name, each in caught.value.refusals.items():
        assert f"Refused: {name}: {each.reason}" in text
        assert each.advice in text
    assert "    SELECT sum(pay) FROM people\n               ^^^\n" in text
    assert not db.budget().history


def test_explain_says_who_uses_each_share_and_follows_the_weights(db):
    queries = {"total": QUERIES["total"], "by_pet": "SELECT pet, count(*) FROM people GROUP BY 1"}
    queries["few"] = "SELECT count(*) FROM people WHERE id < 100"
    even, weighted = (db.explain_report(queries, 1, weights={"few": each}) for each in (1, 10))
    assert any(part["queries"] == ["total", "by_pet"] for part in even.parts)
    assert [bool(each["people_needed"]) for each in even.queries.values()] == [False, True, False]
    before, after = (sum(p["epsilon"] for p in each.parts if "few" in p["queries"]) for each in (even, weighted))
    assert 0 < before < after < 1
    assert not db.budget().history


def test_a_report_of_200_queries_is_answered(db):
    """Most are of a public table, since those take less time."""
    queries = (f"SELECT {1000 + i} FROM days" if i % 20 else f"SELECT count(*) + {i} FROM people" for i in range(200))
    report = db.report({f"q{i}": sql for i, sql in enumerate(queries)}, 1e9)
    assert [each.rows for each in report.values()] == [[[1000 + i]] for i in range(200)]


def test_a_report_that_cannot_be_stored_is_still_given(db):
    with patch.object(Ledger, "record", side_effect=hushql.DataError("The disk is full.")):
        report = db.report(QUERIES, 1)
    assert report["total"].has_note(hushql.NoteKind.NOT_STORED)
    assert [(each.id, each.answered) for each in db.budget().history] == [(report.id, False)]

"""A published report's answers are tables that cost nothing to read."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import hushql
from hushql import NoteKind
from hushql.core.ledger import publications
from hushql.display.notes import Note
from hushql.owner.publishing import checked_name
from hushql.policy import load

REPORT = {
    "by_town": "SELECT town, count(*) AS n, sum(pay) AS pay FROM people GROUP BY town ORDER BY town DESC",
    "total": "SELECT count(*) AS n FROM people",
}


def rows(db, sql):
    return db.query(sql, 1).rows


def constants(number):
    return {"a": f"SELECT {number} AS x", "b": f"SELECT {number} AS y"}


def test_the_tables_hold_the_answers_in_order_and_are_free(db, policy):
    report = db.report(REPORT, 1, publish="Monthly")
    policy.write_text(policy.read_text().replace("epsilon = 1e12", "epsilon = 1"))
    found, first = db.query("SELECT * FROM monthly.By_Town", 1), report["by_town"]
    assert (found.columns, found.rows, found.types) == (first.columns, first.rows, first.types)
    assert (found.id, found.epsilon, len(db.budget().history)) == (None, 0, 1)
    extra = rows(db, "SELECT n_low, t.n_high, noisy, estimated FROM monthly.by_town t")
    assert extra == [
        [*ends[1], *marks] for ends, *marks in zip(first.intervals, first.noisy, first.estimated, strict=True)
    ]
    assert rows(db, "SELECT t.n + sum(b.n) FROM monthly.total t, monthly.by_town b GROUP BY t.n") == [
        [report["total"].rows[0][0] + sum(row[1] for row in first.rows)]
    ]


def test_an_answer_says_that_they_were_measured_with_noise_and_when(db):
    report = db.report(REPORT, 1, publish="monthly")
    alone, joined = "SELECT max(n) FROM monthly.by_town", "SELECT sum(n) FROM people JOIN monthly.by_town USING (town)"
    inside = db.report({"alone": alone, "joined": joined, "other": REPORT["total"]}, 1)
    for found in (db.query(alone, 1), db.query(joined, 1), inside["alone"], inside["joined"]):
        [note] = [each for each in found.notes if each.kind is NoteKind.PUBLISHED]
        assert f"monthly.by_town was measured with noise on {report.time:%Y-%m-%d at %H:%M} UTC" in note
        assert not found.has_note(NoteKind.EXACT)
        assert {f"monthly.by_town: {each}" for each in report["by_town"].notes} <= set(found.notes)
    assert not inside["other"].has_note(NoteKind.PUBLISHED)
    assert "measured with noise" in str(db.explain(alone, 1))


def test_a_join_with_private_rows_is_charged_and_the_owners_tools_take_it(db):
    db.report(REPORT, 1e9, publish="monthly")
    sql = "SELECT town, sum(p.pay / b.pay) AS share FROM people p JOIN monthly.by_town b USING (town) GROUP BY 1"
    found = db.query(sql, 1e9)
    assert found.epsilon == 1e9
    assert [share for town, share in found.rows if town != "Rye"] == pytest.approx([1, 1], rel=1e-4)
    assert db.evaluate("SELECT count(*) FROM people, monthly.total", 1, runs=2, mechanism="auto")


def test_types_and_odd_names_survive(db):
    sql = """SELECT founded, rate, town AS "a b", town AS "A B", NULL AS nothing, TRUE AS noisy, 1e0 AS position,
                    TIMESTAMP '2024-01-31 10:00:00.5' AS "at", 100000000000000000000 AS wide, upper(town) FROM towns"""
    report = db.report({"all kinds": sql, "empty": f"{sql} WHERE FALSE"}, 1, publish="odd")
    for name, first in report.items():
        found = db.query(f'SELECT * FROM odd."{name}"', 1)
        assert (found.rows, found.types) == (first.rows, first.types)
        assert found.columns == [*first.columns[:3], "A B_2", *first.columns[4:]]
    assert rows(db, 'SELECT founded, rate, "a b_2", "upper(town)", noisy, noisy_2 FROM odd."all kinds" LIMIT 1') == [
        [date(1205, 5, 21), Decimal("1.50"), "Ayr", "AYR", True, False]
    ]


def test_the_extra_columns_stay_out_of_stars_and_natural_joins(db):
    db.report(REPORT, 1, publish="monthly")
    assert db.query("SELECT t.* FROM monthly.total t(m)", 1).columns == ["m"]
    found = db.query("SELECT * FROM monthly.by_town NATURAL JOIN (SELECT 'Ayr' AS town, 0.5 AS n_low)", 1)
    assert (found.columns, len(found.rows)) == (["town", "n", "pay", "n_low"], 1)


def test_subtotals_can_be_told_from_their_parts(db):
    db.report({"t": "SELECT town, count(*) AS n FROM people GROUP BY ROLLUP (town)"}, 1e9, publish="monthly")
    assert rows(db, "SELECT subtotal, sum(n) FROM monthly.t GROUP BY 1") == [[False, 900], [True, 900]]


def test_publishing_again_replaces_every_table_and_keeps_the_old_report(db):
    first = db.report(REPORT, 1, publish="monthly")
    db.report({"other": REPORT["total"]}, 1, publish="monthly")
    assert [each.name for each in db.tables()] == ["people", "towns", "monthly.other"]
    with pytest.raises(hushql.QueryRefused, match="monthly has no table total"):
        rows(db, "FROM monthly.total")
    db.withdraw("MONTHLY")
    with pytest.raises(hushql.QueryRefused, match="nor a published report has a table monthly"):
        rows(db, "FROM monthly.other")
    with pytest.raises(hushql.Error, match="No report is published as monthly"):
        db.withdraw("monthly")
    db.publish("monthly", first.id)
    assert rows(db, "FROM monthly.total") == first["total"].rows
    assert [(each.report, each.status) for each in db.publications()] == [
        (1, "replaced"),
        (2, "withdrawn"),
        (1, "current"),
    ]
    assert db.budget().epsilon.spent == 2


def test_one_query_sees_one_version(db, policy, monkeypatch):
    for name in ("m", "n"):
        db.report(constants(1), 1, publish=name)
    real = publications.report_text

    def read_then_publish(ledger, id):
        monkeypatch.setattr(publications, "report_text", real)
        with hushql.connect(policy) as other:
            for name in ("m", "n"):
                other.report(constants(2), 1, publish=name)
        return real(ledger, id)

    monkeypatch.setattr(publications, "report_text", read_then_publish)
    sql = "SELECT a.x, b.y, c.x FROM m.a, m.b, n.a c"
    assert [rows(db, sql), rows(db, sql)] == [[[1, 1, 1]], [[2, 2, 2]]]


def test_a_new_publication_is_a_new_question(db):
    found = []
    for number in (1, None, 2):
        if number:
            db.report(constants(number), 1, publish="m")
        found.append(db.query("SELECT count(*) FROM people, m.a WHERE id > x", 1, reuse=True).id)
    assert found == [1, 1, 2]


def test_a_bad_name_is_refused_before_the_charge(db, policy):
    for name in ("", "a.b", "2024", "a b", "é", "x" * 61, "a\n", 7, "select", "Where", "main", "pg_catalog", "People"):
        with pytest.raises(hushql.Error, match="cannot be published as"):
            db.report(REPORT, 1, publish=name)
    assert not load(policy).ledger.exists()


def test_a_schema_of_the_policy_is_no_name():
    tables = {"orders": {"name": "Sales.orders", "unit": "id"}}
    policy = load({"version": 1, "budget": {"epsilon": 1}, "source": {"url": "duckdb:///a"}, "tables": tables})
    with pytest.raises(hushql.Error, match="schema of the policy's table orders"):
        checked_name("sales", policy)


def test_only_a_report_is_published_by_its_id(db):
    db.query(REPORT["total"], 1)
    for id, message in ((1, "only a report"), (2, "no query 2"), (None, "by its id")):
        with pytest.raises(hushql.Error, match=message):
            db.publish("monthly", id)
    assert db.publications() == []


def test_a_failure_to_publish_says_how_not_to_pay_again(db, monkeypatch):
    def locked(*_):
        raise hushql.DataError("The ledger is locked.")

    monkeypatch.setattr(publications, "publish", locked)
    with pytest.raises(hushql.DataError, match=r"was charged, but not published.*published add monthly --report 1"):
        db.report(REPORT, 1, publish="monthly")


def test_reading_makes_no_ledger(db, policy):
    with pytest.raises(hushql.QueryRefused, match="nor a published report"):
        rows(db, "FROM monthly.total")
    assert ([each.role for each in db.tables()], db.publications()) == (["unit", "public"], [])
    assert not load(policy).ledger.exists()


def test_a_damaged_publication_stops_only_the_queries_that_name_it(db, policy):
    db.report(constants(1), 1, publish="m")
    with closing(sqlite3.connect(load(policy).ledger)) as ledger, ledger:
        ledger.execute("UPDATE publications SET json = replace(json, '[[1]]', '[[7]]')")
    with pytest.raises(hushql.DataError, match="damaged"):
        rows(db, "FROM m.a")
    load(policy).ledger.write_bytes(b"")
    assert rows(db, "SELECT count(*) FROM towns") == [[2]]


def test_a_published_warning_is_not_taken_for_the_querys_own(db):
    weak = db.report({"t": "SELECT town, count(*) AS n FROM people GROUP BY town"}, 1e9)["t"]
    weak = weak.with_note(Note("It is mostly noise.", NoteKind.MOSTLY_NOISE))
    report = hushql.Report(None, 1, 0, {"t": weak}, {"t": ""}, datetime.now(UTC))
    publications.publish(db._ledger, "weak", None, report.to_stored())
    found = db.query("SELECT count(*) FROM people WHERE town IN (SELECT town FROM weak.t)", 1000, within=0.05)
    assert found.has_note(NoteKind.TARGET_MET)
    assert found.has_note(NoteKind.MOSTLY_NOISE)
    assert found.epsilon < 10


def test_a_rollup_with_no_rows_keeps_its_subtotal_column(db):
    db.report({"t": "SELECT town FROM people GROUP BY ROLLUP (town) HAVING count(*) > 1e6"}, 1e9, publish="monthly")
    assert rows(db, "SELECT town FROM monthly.t WHERE NOT subtotal") == []

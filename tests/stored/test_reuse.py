"""The same question again gives the stored answer, and any other question does not."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql import NoteKind, querying
from hushql.policy import load
from hushql.sql import scope
from hushql.stored.digest import question_digest
from tests.stored.conftest import PEOPLE

COUNT = "SELECT count(*) AS n FROM people"


def is_hit(db, sql=COUNT, epsilon=1, **arguments):
    return db.query(sql, epsilon, reuse=True, **arguments).has_note(NoteKind.REUSED)


def digest(db, sql):
    opened = db._dataset.latest
    return question_digest(querying.bind_sql(opened.engine, sql), {}, opened.policy, frozenset())


def rewrite(policy, old, new):
    assert old in policy.read_text()
    policy.write_text(policy.read_text().replace(old, new))


def test_the_latest_answer_comes_again_free_and_without_planning(db, monkeypatch):
    sql = "SELECT town, SUM(pay) AS total FROM people GROUP BY town"
    db.query(sql, 1)
    latest, before = db.query(sql, 1), db.budget()
    monkeypatch.setattr(querying, "make_plan", None)
    again = db.query("select TOWN,\n  sum(PAY) as Total -- again\n from People p group by 1;", "1.00", reuse=True)
    assert again == replace(latest, epsilon=0, columns=["town", "Total"], notes=[again.notes[0], *latest.notes])
    assert again.notes[0].kind is NoteKind.REUSED
    assert f"answer 2, which was measured on {before.history[1].time:%Y-%m-%d at %H:%M} UTC" in again.notes[0]
    assert db.budget() == before
    assert db.answer(2) == latest


def test_other_arguments_are_another_question(db, policy):
    rewrite(policy, "delta = 0", "delta = 0.1")
    others = [{}, {"epsilon": 2}, {"delta": 1e-6}, {"mechanism": "clip"}, {"raw": True}, {"within": 0.1}]
    assert [is_hit(db, **each) for each in others * 2] == [False] * len(others) + [True] * len(others)
    assert is_hit(db, within="0.10")


def test_different_queries_have_different_digests(db):
    values = ["1", "1.0", "1e0", "'1'", "TRUE", "NULL", "'NULL'", "'a'", "'A'", "0e0", "-0e0", "DATE '2024-01-01'"]
    values += ["'2024-01-01'", "TIMESTAMP '2024-01-01'", "concat('a', 'b''c')", "concat('a''b', 'c')"]
    pairs = "FROM people a JOIN people b ON a.id = b.id"
    queries = [
        *(f"SELECT count(*) AS n, {each} AS x FROM people" for each in values),
        *(f"SELECT count(*) AS n FROM people, (VALUES ({each})) v(x) WHERE x IS NULL" for each in values[:-2]),
        *(f"SELECT sum(a.pay - {each}.pay) AS n {pairs}" for each in "ab"),
        *(f"SELECT town FROM towns ORDER BY {each}" for each in ("rate", "rate DESC", "rate NULLS FIRST", "1 LIMIT 1")),
        *(COUNT, f"{COUNT} WHERE id <> 7777", f"{COUNT} WHERE id <> 7778", "SELECT count(*) AS m FROM people"),
    ]
    assert len({digest(db, sql) for sql in queries}) == len(queries)


def test_a_digest_is_the_same_in_another_process(db, policy):
    sql = """
        SELECT town, count(DISTINCT id), rank() OVER (ORDER BY sum(pay)) FROM people p JOIN towns USING (town)
        WHERE town IN ('Ayr', 'Ely', 'Rye') AND EXISTS (FROM people q WHERE q.id = p.id AND q.town = p.town)
          AND pay >= (SELECT avg(pay) FROM people q WHERE q.id = p.id AND q.town = p.town) GROUP BY ROLLUP (town)"""
    code = f"import hushql, {__name__} as t; print(t.digest(hushql.connect({str(policy)!r}), {sql!r}))"
    here = {"cwd": Path(__file__).parents[2], "env": os.environ | {"PYTHONHASHSEED": "1"}}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, **here).strip() == digest(db, sql)


def test_it_needs_no_budget(db, policy):
    first = db.query(COUNT, 1)
    rewrite(policy, "epsilon = 1e12", "epsilon = 1")
    assert db.query(COUNT, 1, reuse=True).rows == first.rows
    with pytest.raises(hushql.BudgetExceeded):
        db.query(COUNT, 0.5, reuse=True)


def test_only_what_bears_on_answers_counts_in_the_policy(db, policy):
    listed = policy.with_name("towns.toml")
    listed.write_text('values = ["Ayr", "Ely"]')
    rewrite(policy, '["Ayr", "Ely", "Rye"]', '{ file = "towns.toml" }')
    db.query(COUNT, 1)
    rewrite(policy, "[budget]\nepsilon = 1e12", "# More.\n[source]\ntimeout = 50\n[budget]\nepsilon = 2e12")
    listed.write_text('values = ["Ayr", "Ely"]  # Both.')
    assert is_hit(db)
    listed.write_text('values = ["Ayr"]')
    assert not is_hit(db)
    rewrite(policy, "max = 1000", "max = 999")
    assert not is_hit(db)


def test_a_new_password_is_not_a_new_policy(db):
    query = querying.bind_sql(db._engine, COUNT)

    def at(url):
        policy = {"version": 1, "budget": {"epsilon": 1}, "source": {"url": url}, "tables": {"people": {"unit": "id"}}}
        return question_digest(query, {}, load(policy), frozenset())

    assert at("postgresql://ann:s3cret@db/one") == at("postgresql://ann:other@db/one") != at("postgresql://ann@db/two")


def test_neighbours_get_the_same_stored_answer_and_the_same_misses(db, policy, tmp_path):
    folder = policy.parent
    rewrite(policy, "people.parquet", "people*.parquet")
    first = db.query(COUNT, 1)
    neighbour = shutil.copytree(folder, tmp_path / "neighbour")
    odd = {"id": [7777], "town": ["Ayr"], "pay": [1e9], "secret": ["x"]}
    pq.write_table(pa.table(odd), neighbour / "people-odd.parquet")
    with hushql.connect(neighbour / policy.name) as other:
        again = other.query(COUNT, 1, reuse=True)
        assert again == db.query(COUNT, 1, reuse=True) and again.rows == first.rows
        assert [is_hit(each, f"{COUNT} WHERE id <> 7777") for each in (db, other)] == [False, False]
        assert other.query(COUNT, 1e9).rows == [[901]]


def test_a_changed_public_table_is_read_afresh_only_by_a_public_query(db, policy):
    joined, public = f"{COUNT} JOIN towns USING (town)", "SELECT count(*) FROM towns"
    assert db.query(public, 1, reuse=True).rows == [[2]]
    assert not load(policy).ledger.exists()
    db.query(joined, 1)
    pq.write_table(pa.table({"town": ["Ayr"]}), policy.with_name("towns.parquet"))
    assert db.query(public, 1, reuse=True).rows == [[1]]
    assert is_hit(db, joined)


def test_a_frame_stands_apart_from_the_file_but_its_rows_have_no_say(db, policy):
    db.query(COUNT, 1)
    for rows, expected in ((900, False), (899, True)):
        with hushql.connect(policy, tables={"people": pa.table(PEOPLE).slice(0, rows)}) as framed:
            assert is_hit(framed) is expected


def test_current_date_is_another_question_on_another_day(db, monkeypatch):
    clock = [datetime(2030, 1, 1, 9)]
    monkeypatch.setattr(scope, "datetime", type("Clock", (), {"now": lambda zone: clock[0]}))
    sql, found = f"{COUNT} WHERE id > day(current_date)", []
    for hours in (0, 8, 8):
        clock[0] += timedelta(hours=hours)
        found.append(is_hit(db, sql))
    assert found == [False, True, False]


def test_a_query_that_failed_leaves_the_earlier_answer(db, monkeypatch):
    first = db.query(COUNT, 1)
    monkeypatch.setattr(querying, "finish", None)
    with pytest.raises(TypeError):
        db.query(COUNT, 1)
    assert db.query(COUNT, 1, reuse=True).id == first.id

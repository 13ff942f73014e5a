from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushql
from tests.hazards.world import answer, assert_same

ROWS = {
    "Who": [1, 1, 2, None],
    "kind": ["<script>$a$", "b", "b", "b"],
    "day": [date(2024, 1, 1)] * 4,
    "price": [Decimal("1.50")] * 4,
}


@pytest.fixture
def policy(tmp_path):
    kinds = {"kind": {"values": ("<script>$a$", "b")}, "price": {"min": 0.5, "max": 2}}
    budget = {"epsilon": 1e12, "ledger": tmp_path / "ledger"}
    return {"version": 1, "budget": budget, "tables": {"sales": {"unit": "who", "columns": kinds}}}


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame(ROWS, index=list("wxyz")).astype({"kind": "category"}),
        lambda: pl.DataFrame(ROWS),
        lambda: pl.LazyFrame(ROWS).cast({"kind": pl.Categorical}),
        lambda: pa.table(ROWS),
    ],
)
def test_a_frame_is_a_table(policy, make):
    with hushql.connect(policy, tables={"Sales": make()}) as db:
        result = db.query("SELECT kind, sum(price) FROM sales WHERE year(day) = 2024 GROUP BY 1 ORDER BY 1", 1e9)
        assert [[kind, round(total, 3)] for kind, total in result.rows] == [["<script>$a$", 1.5], ["b", 3]]
        assert [(each.problem, each.count) for each in db.check()] == [("rows with no owner", 1)]


def test_a_column_of_mixed_objects_is_text_until_it_is_declared(policy):
    policy["tables"]["sales"] = {"row_level": True, "columns": {"x": {"type": "integer"}}}
    with hushql.connect(policy, tables={"sales": pd.DataFrame({"x": [1, "2", "n/a", None]})}) as db:
        assert db.query("SELECT sum(x), count(*) FROM sales", 1e9).rows == [[3, 4]]


def test_a_notebook_shows_intervals_and_no_markup(policy):
    with hushql.connect(policy, tables={"sales": pa.table(ROWS)}) as db:
        html = db.query('SELECT kind, count(*) AS "<b>" FROM sales GROUP BY 1', 50, raw=True)._repr_html_()
    assert ("&lt;script&gt;" in html, "<script" in html, "<b>" in html) == (True, False, False)
    assert html.count("<span") == 2
    assert "Epsilon 50" in html


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"sale": pa.table(ROWS)}, "Did you mean sales"),
        ({"sales": [1, 2]}, "pandas, Polars or Arrow"),
        ({"sales": pd.DataFrame([[1, 2]], columns=["a", "A"])}, "a name of its own"),
        ({}, "has no data"),
        (pd.DataFrame(ROWS), "map names to frames"),
    ],
)
def test_a_bad_frame_is_explained(policy, tables, message):
    with pytest.raises(hushql.Error, match=message):
        hushql.connect(policy, tables=tables)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"layout": {"delimiter": ";;"}}, "one punctuation mark"),
        ({"layout": {"encoding": "base64"}}, "not an encoding"),
        ({"layout": {"header": False}}, "must list the columns"),
        ({"layout": {"skipp": 1}}, "Did you mean `skip`"),
        ({"columns": {"x": {"format": "%d/%m/%Y"}}}, "Declare the column's `type`"),
        ({"columns": {"x": {"type": "date", "format": "%d/%m"}}}, "day, month and year"),
        ({"columns": {"x": {"type": "float", "format": "1.234.5"}}}, "writes 1234.5"),
    ],
)
def test_a_bad_layout_is_explained(policy, section, message):
    policy["tables"]["sales"] = {"row_level": True, **section}
    with pytest.raises(hushql.PolicyError, match=message):
        hushql.connect(policy)


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x,), lambda x: np.array([x])], ids=["dict", "tuple", "array"])
def test_dictionaries_that_a_later_policy_declares_as_text_show_nobody_elses_keys(tmp_path, wrap):
    policy = 'version = 1\nbudget.epsilon = 1e12\n[tables.t]\nunit = "id"\n'
    usual = [wrap({"a": 1})] * 200
    with ExitStack() as stack:
        sides = []
        for name, values in (("one", usual), ("other", [*usual, wrap({"secret": 1})])):
            (path := tmp_path / name / "hushql.toml").parent.mkdir()
            path.write_text(policy)
            frame = pd.DataFrame({"id": range(len(values)), "x": pd.Series(values, dtype=object)})
            sides.append(stack.enter_context(hushql.connect(path, tables={"t": frame})))
            path.write_text(policy + 'columns.x.type = "text"')
        assert_same(*sides, "SELECT count(*) FROM t WHERE x LIKE '%secret%'")
        assert answer(sides[1], """SELECT count(*) FROM t WHERE x LIKE '%{"a": 1}%'""") == [[200]]


def connected(policy, values, columns):
    policy["tables"]["sales"] = {"unit": "id", "columns": {name: {"type": kind} for name, kind in columns.items()}}
    frame = pd.DataFrame({"id": range(len(values)), "x": pd.Series(values, dtype=object)})
    return hushql.connect(policy, tables={"sales": frame})


ODD_OBJECTS = [0.5, "n/a", b"\xff", Decimal("0.125"), Decimal("Infinity"), 10**5000, datetime(2024, 1, 1, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("value", "kind", "test"),
    [
        (7, "text", "x = '7'"),
        (Decimal("1.50"), "text", "x = '1.50'"),
        (True, "text", "x = 'true'"),
        (True, "integer", "x = 1"),
        (2**60 + 1, "integer", f"x = {2**60 + 1}"),
        (datetime(2024, 1, 1, 9), "timestamp", "hour(x) = 9"),
        (date(2024, 1, 2), "date", "day(x) = 2"),
        (timedelta(days=1, hours=2), "interval", "epoch(x) = 93600"),
    ],
    ids=str,
)
def test_one_persons_object_changes_nobody_elses_in_a_declared_column(policy, value, kind, test):
    sql = f"SELECT count(*) FROM sales WHERE {test}"
    with connected(policy, [value] * 200, {"x": kind}) as one:
        assert answer(one, sql) == [[200]]
        for odd in ODD_OBJECTS:
            with connected(policy, [odd, *[value] * 200], {"x": kind}) as other:
                assert one._engine.catalog.fields == other._engine.catalog.fields
                assert answer(other, sql) == [[200]]


@pytest.mark.parametrize("odd", [{"Kind": 0.5}, {"Kind": "a", "at": 3}, {"Kind": {"b": 1}}, "plain", None], ids=str)
def test_one_persons_dictionary_changes_nobody_elses_declared_parts(policy, tmp_path, odd):
    usual, columns = [{"Kind": 7, "at": {"n": 2}}] * 200, {"x.kind": "text", "x.at.n": "integer", "x.rare": "text"}
    sql = "SELECT sum(x.at.n), count(x.rare) FROM sales WHERE x.kind = '7'"
    with connected(policy, usual, columns) as one:
        policy["budget"]["ledger"] = tmp_path / "other"
        with connected(policy, [odd, *usual], columns) as other:
            assert one.tables() == other.tables()
            assert_same(one, other, sql)
            assert answer(other, sql) == [[400, 0]]


def test_an_identifier_is_one_person_as_an_integer_and_as_a_float(policy):
    policy["tables"]["sales"] = {"unit": "id", "columns": {"id": {"type": "text"}}}
    frame = pd.DataFrame({"id": pd.Series([7, 7.0, Decimal("7.00"), "a"], dtype=object)})
    with hushql.connect(policy, tables={"sales": frame}) as db:
        assert answer(db, "SELECT count(DISTINCT id) FROM sales") == [[2]]

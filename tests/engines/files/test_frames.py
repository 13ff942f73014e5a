from contextlib import ExitStack
from datetime import date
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

"""Epsilon is spent on as few measurements as the aggregates need."""

from fractions import Fraction

import pytest

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import TRUE, Column
from hushql.algebra.relations import Project
from hushql.algebra.tables import rows_of, values
from hushql.algebra.types import FLOAT
from hushql.planner.aggregates.measures import Estimate, make_total
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.age = { min = 0, max = 100 }
[tables.sales]
belongs_to = { buyer = "people.id" }
missing_unit = "row"
[tables.survey]
row_level = true
"""
TABLES = {
    "people": {"id": [1, 2], "age": [30, 50]},
    "sales": {"buyer": [1, 1, 2, None, None], "x": [1.0, 2.0, 4.0, 8.0, None], "item": list("abacd")},
    "survey": {"answer": [1, 1, 1, 5]},
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("measures"), POLICY, TABLES) as opened:
        yield opened


def spending(db, sql):
    """How many shares epsilon is split into, and how many of the totals have no proven bound."""
    explained = db.explain(sql, 1)
    return len(explained.parts), sum("Laplace noise" in step and "known bound" not in step for step in explained.steps)


def test_sum_mean_and_count_need_no_more_measurements_than_the_mean(db):
    assert spending(db, "SELECT sum(x), avg(x), count(*) FROM sales") == spending(db, "SELECT avg(x) FROM sales")


def test_an_aggregate_that_is_written_twice_is_measured_once(db):
    assert spending(db, "SELECT sum(x), 2 * sum(x) FROM sales HAVING sum(x) > 0") == (1, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM people",
        "SELECT sum(age) FROM people",
        "SELECT count(DISTINCT buyer) FROM sales",
        "SELECT count(*) FROM survey",
    ],
)
def test_a_proven_bound_leaves_all_of_epsilon_for_the_answer(db, sql):
    assert spending(db, sql) == (1, 0)


def test_rows_that_name_nobody_count_when_the_policy_says_so(db):
    assert db.query("SELECT count(*), count(DISTINCT item), round(sum(x)) FROM sales", 1e9).rows == [[5, 4, 15]]


def test_equal_rows_of_a_row_level_table_are_each_a_unit(db):
    assert db.query("SELECT count(*), sum(answer) FROM survey", 1e9).rows == [[4, 8]]


@pytest.mark.parametrize(("nulls", "shown"), [(1.5, 100), (-1.5, 100), (2.5, 102.5)])
def test_a_count_of_nulls_is_shown_only_if_it_stands_out(nulls, shown, db):
    total = make_total("rows", [Aggregation("count"), Aggregation("count", TRUE)], Fraction(1))
    first, other = total.parts
    value = Column(FLOAT)
    rows = values([first, other, total.noise_column], [(100.0, nulls, 1.0)])
    found = db._engine.run(Project(rows, {value: Estimate(total, (first, other), (other,)).value}))
    assert rows_of(found, [value]) == [(shown,)]

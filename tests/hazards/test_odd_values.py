"""One person's strange value raises no error, and moves no answer by more than its bound."""

import math
from datetime import date
from decimal import Decimal

import pytest

from tests.hazards.world import ODD, about, answer, assert_same, odd_rows

LARGEST = 2**63 - 1
VALUES = {
    "null": {"x": None, "n": None, "price": None},
    "nan": {"x": math.nan},
    "infinity": {"x": math.inf},
    "minus infinity": {"x": -math.inf},
    "largest": {"x": 1e308, "n": LARGEST, "price": Decimal("9" * 36), "score": LARGEST},
    "smallest": {"x": -1e308, "n": -LARGEST - 1, "price": Decimal("-" + "9" * 36), "score": -LARGEST},
}


@pytest.mark.parametrize("name", VALUES)
def test_an_extreme_value_leaves_every_answer_finite_and_bounded(world, db, name):
    other = world.plus(people=odd_rows("people", 3, **VALUES[name]))
    sql = "SELECT SUM(x), SUM(n), SUM(price), AVG(score), STDDEV(x), MAX(x) FROM people"
    assert_same(db, other, sql)
    assert all(math.isfinite(each) for each in other.query(sql, 100).rows[0])


@pytest.fixture(scope="module")
def extreme(world):
    return world.plus(people=odd_rows("people", s="é aéa\\", day=date.max, **VALUES["largest"]))


@pytest.mark.parametrize(
    "trap",
    [
        "CAST(s AS INT)",
        "CAST(n AS INT)",
        "CAST(x AS BIGINT)",
        "n + 1",
        "n * n",
        "price * price",
        "x * x",
        "n % 0",
        "n // 0",
        "ln(-x)",
        "year(day + 1)",
        "year(day + INTERVAL 1 MONTH)",
        "year(CAST(s AS DATE))",
        "length(substring(s, n, n))",
    ],
)
def test_an_error_aimed_at_one_person_gives_null(db, extreme, trap):
    value = f"CASE WHEN id = {ODD} THEN {trap} ELSE 0 END"
    assert_same(db, extreme, f"SELECT COUNT(*) FROM people WHERE {value} > 0")
    assert answer(extreme, f"SELECT COUNT(*), COUNT({value}) FROM people") == [[1001, 1000]]


@pytest.mark.parametrize(
    "trap",
    [
        r"s LIKE 'é%\' ESCAPE '\'",
        r"s ILIKE 'é%!' ESCAPE '!'",
        "s LIKE 'é%' ESCAPE 'ab'",
        "'a' LIKE s ESCAPE '\\'",
        "regexp_matches(s, '(')",
        r"regexp_replace(s, 'é', '\2') = ''",
        r"regexp_extract(s, '\C') = ''",
        r"regexp_replace(s, '\B', '-', 'g') = ''",
        "strftime(day, '%Q') = ''",
        "strftime(day, '') = ''",
        "repeat(s, n) = ''",
        "lpad(s, n, 'x') = ''",
        "rpad(s, n, 'x') = ''",
        "time_bucket(INTERVAL 0 DAY, day) = day",
        "day AT TIME ZONE s = day",
        "error(s)",
    ],
)
def test_what_could_fail_on_one_row_alone_is_refused_beforehand(db, extreme, trap):
    assert_same(db, extreme, f"SELECT COUNT(*) FROM people WHERE CASE WHEN id = {ODD} THEN {trap} END", "QueryRefused")


def test_a_sound_escape_works_on_text_that_ends_with_it(extreme):
    assert answer(extreme, r"SELECT COUNT(*) FROM people WHERE s LIKE '%\\' ESCAPE '\'") == [[1]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM people WHERE id <> 7777 AND CAST(s AS INT) > n * n",
        "SELECT COUNT(*) FROM (SELECT * FROM people WHERE id <> 7777) WHERE n + 1 > 0",
        "SELECT COUNT(*) FROM people JOIN orders ON person = id AND n + 1 > kind",
        "SELECT SUM(n * n) FILTER (WHERE id <> 7777) FROM people",
    ],
)
def test_work_that_the_optimiser_moves_past_a_guard_still_cannot_fail(db, extreme, sql):
    assert_same(db, extreme, sql)


def test_one_row_cannot_revive_a_branch_that_statistics_had_removed(world, db):
    sql = "SELECT COUNT(NOT (CAST(s AS INT) > 0 AND n = 99)) FROM people"
    assert answer(db, sql) == [[1000]]
    assert answer(world.plus(people=odd_rows("people", s="1", n=99)), sql) == [[1001]]


def test_clamping_makes_no_value_out_of_null_or_nan(world):
    rows = {"id": [1, 2, 3, 4], "x": [None, math.nan, 7.0, 99.0]}
    db = world.holding({"t": rows}, '[tables.t]\nunit = "id"\ncolumns.x = { min = 5, max = 10 }')
    assert answer(db, "SELECT COUNT(x), SUM(x), AVG(x) FROM t") == about([[2, 17, 8.5]])

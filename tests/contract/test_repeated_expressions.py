"""SQL that uses a value many times costs no more than its text, and SQL past a limit is refused for free.

Written out in full, each of these queries has billions of operators, so a test would never end.
At epsilon 1e9, the chance that noise moves a value past its tolerance is far below 1e-6.
"""

import pytest

import hushql
from tests.support import database

POLICY = '[tables.t]\nunit = "u"\ncolumns.g.values = [0, 1]'
TABLES = {"t": {"u": list(range(100)), "x": [i % 10 for i in range(100)], "g": [i % 2 for i in range(100)]}}
TOTAL, DEPTH = 450, 30


def doubling(first):
    return f"{first} AS a0" + "".join(f", a{i} + a{i} AS a{i + 1}" for i in range(DEPTH))


def nested(template, value):
    for _ in range(DEPTH):
        value = template.format(value)
    return value


NULLIFS, NULLIF_KEY = nested("nullif({}, 9)", "x"), nested("nullif({}, 9)", "g")
CHAIN = "WITH q0 AS (SELECT x AS y, g AS k FROM t)" + "".join(
    f", q{i + 1} AS (SELECT y + y AS y, k * k AS k FROM q{i})" for i in range(DEPTH)
)
ON_EVERY_ENGINE = {
    "aliases of a row": (
        f"SELECT sum(a{DEPTH}) FROM (SELECT {doubling('x')} FROM t) WHERE a{DEPTH} > 0",
        [[TOTAL << DEPTH]],
    ),
    "WITH queries": (f"{CHAIN} SELECT sum(y) FROM q{DEPTH} WHERE y > 0", [[TOTAL << DEPTH]]),
    "nullif": (f"SELECT sum({NULLIFS}) FROM t WHERE {NULLIFS} > 0", [[360]]),
}
IN_THE_PLANNER = {
    "aliases of an aggregate": (f"SELECT {doubling('sum(x)')} FROM t", [[TOTAL << i for i in range(DEPTH + 1)]]),
    "a key, written twice": (
        f"SELECT {NULLIF_KEY}, count(*) FROM t GROUP BY {NULLIF_KEY} ORDER BY 1",
        [[0, 50], [1, 50]],
    ),
    "a key, by its alias": (f"SELECT {NULLIF_KEY} AS k, count(*) FROM t GROUP BY k ORDER BY k", [[0, 50], [1, 50]]),
    "a key, by ALL": (
        f"SELECT {NULLIF_KEY}, {nested('nullif({}, 9)', 'count(*)')} FROM t GROUP BY ALL ORDER BY 1",
        [[0, 50], [1, 50]],
    ),
    "a key from WITH queries": (f"{CHAIN} SELECT k, count(*) FROM q{DEPTH} GROUP BY k ORDER BY k", [[0, 50], [1, 50]]),
    "a top group": (
        f"SELECT g, {doubling('sum(x)')} FROM t GROUP BY g ORDER BY a{DEPTH} DESC LIMIT 1",
        [[1, *(250 << i for i in range(DEPTH + 1))]],
    ),
    "a subquery": (
        f"SELECT count(*) FROM t WHERE x * 1e11 < (SELECT a{DEPTH} FROM (SELECT {doubling('sum(x)')} FROM t))",
        [[50]],
    ),
    "a constant": (f"SELECT sum(x * {nested('nullif({}, 9)', '2')}) FROM t", [[2 * TOTAL]]),
    "BETWEEN": (f"SELECT count(*) FROM t WHERE {nested('({}) BETWEEN true AND true', 'x > 4')}", [[50]]),
    "CASE": (f"SELECT sum({nested('CASE {} WHEN 0 THEN 0 WHEN 1 THEN 1 END', 'g')}) FROM t", [[50]]),
    "IN": (f"SELECT count(*) FROM t WHERE {nested('({}) IN (true, g < 2)', 'x > 4')}", [[50]]),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("own"), POLICY, TABLES) as made:
        yield made


def assert_rows(result, expected):
    assert result.rows == [pytest.approx(row, rel=1e-4) for row in expected]


@pytest.mark.parametrize(("sql", "expected"), ON_EVERY_ENGINE.values(), ids=ON_EVERY_ENGINE)
def test_no_engine_writes_a_repeated_value_out(backend, tmp_path, sql, expected):
    with backend.connect(tmp_path, POLICY, TABLES) as db:
        assert_rows(db.query(sql, 1e9), expected)


@pytest.mark.parametrize(("sql", "expected"), IN_THE_PLANNER.values(), ids=IN_THE_PLANNER)
def test_a_repeated_value_is_computed_once(db, sql, expected):
    assert_rows(db.query(sql, 1e9), expected)


def many(template, count):
    return f"SELECT {', '.join(map(template.format, range(count)))} FROM t"


def test_many_sums_are_all_answered(db):
    assert_rows(db.query(many("sum(x + {})", 40), 1e9), [[TOTAL + 100 * i for i in range(40)]])


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        (many("sum(x + {})", 201), "200 aggregates"),
        (many("median(x + {})", 51), "200 aggregates"),
        (many("sum(x) + {}", 1001), "1,000 columns"),
        (f"SELECT count(*) FROM t LEFT JOIN (VALUES (1)) AS v(k) ON {NULLIFS} = k", "10,000 in all"),
        (f"SELECT x{' + x' * 30} AS a, {', '.join(['a'] * 900)} FROM t", "20,000 operators"),
    ],
    ids=["sums", "medians", "columns", "in a join's condition", "operators"],
)
def test_sql_past_a_limit_is_refused_for_free(db, sql, limit):
    spent = db.budget().epsilon.spent
    with pytest.raises(hushql.QueryRefused, match=f"limit of .*{limit}"):
        db.query(sql, 1)
    assert db.budget().epsilon.spent == spent

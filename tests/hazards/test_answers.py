"""Ordinary questions that other private SQL tools have got wrong."""

import math

import numpy as np
import pytest

from hushql import QueryRefused
from hushql.display.notes import NoteKind
from tests.hazards.world import TABLES, about, answer, assert_same, odd_rows
from tests.support.database import connect, plain


def test_empty_public_keys_appear_each_with_noise_of_its_own(db):
    """Neighbouring draws correlate by more than 0.3 less than once in a million runs."""
    rows = db.query("SELECT shop, SUM(x) FROM people GROUP BY shop ORDER BY shop", 1, raw=True).rows
    assert [shop for shop, _ in rows] == list(range(500))
    empty = np.array([total for _, total in rows[2:]])
    assert len(set(empty)) > 490
    assert abs(np.corrcoef(np.sign(empty[1:]), np.sign(empty[:-1]))[0, 1]) < 0.3


@pytest.mark.parametrize("where", ["", "WHERE n > 100", "WHERE FALSE"])
def test_no_rows_still_give_one_noisy_row(world, db, where):
    nobody = db if where else world.holding({name: table.slice(0, 0) for name, table in TABLES.items()})
    sql = f"SELECT COUNT(*), SUM(x) FROM people {where}"
    answers = [nobody.query(sql, 0.001, raw=True) for _ in range(4)]
    assert [len(each.rows) for each in answers] == [1] * 4
    assert len({each.rows[0][0] for each in answers} - {None}) > 1
    # The sum has no known bound, so it is NULL just as it would be for a few people.
    assert all(each.has_note(NoteKind.TOO_FEW_PEOPLE) == (each.rows[0][1] is None) for each in answers)


def test_the_first_person_in_an_empty_table_is_protected(world):
    empty = {name: table.slice(0, 0) for name, table in TABLES.items()}
    nobody, one = world.holding(empty), world.holding(empty | {"people": odd_rows("people")})
    assert_same(nobody, one, "SELECT COUNT(*), AVG(x), MEDIAN(n) FROM people")
    assert_same(nobody, one, "SELECT s, COUNT(*) FROM people GROUP BY s")


def test_a_sum_without_declared_bounds_is_never_exact(db):
    assert all(db.query("SELECT SUM(x) FROM people", 1, raw=True).rows != [[5000]] for _ in range(2))


@pytest.mark.parametrize(("value", "total"), [("score + score", 11_000), ("score * score", 38_500), ("-score", -5500)])
def test_the_bound_follows_the_expression(world, db, value, total):
    sql = f"SELECT SUM({value}) FROM people"
    assert answer(db, sql) == about([[total]])
    assert_same(db, world.plus(people=odd_rows("people", score=10)), sql)


def test_counting_a_column_leaves_out_its_nulls(db):
    assert db.query("SELECT COUNT(*), COUNT(optional) FROM people", 1).rows == [pytest.approx([1000, 600], abs=80)]


def test_statistics_of_three_people_stay_inside_the_declared_bounds(world):
    db = world.holding(TABLES | {"people": TABLES["people"].slice(0, 3)})
    for epsilon in (0.01, 0.1, 1, 1, 10):
        ((spread, mean),) = db.query("SELECT STDDEV(score), AVG(score) FROM people", epsilon).rows
        assert 0 <= spread <= math.sqrt(50)
        assert 0 <= mean <= 10


def test_the_median_of_a_million_equal_values_is_that_value(world):
    db = world.holding({"t": {"id": np.arange(10**6), "x": np.full(10**6, 42)}}, '[tables.t]\nunit = "id"')
    for epsilon in (0.01, 100):
        assert db.query("SELECT MEDIAN(x) FROM t", epsilon).rows == about([[42]])


def test_a_key_outside_its_bounds_is_not_clamped_into_another_group(world):
    other = world.plus(people=odd_rows("people", 5, score=11))
    counts = dict(answer(other, "SELECT score, COUNT(*) FROM people GROUP BY score"))
    assert counts[10] == 100
    assert answer(other, "SELECT COUNT(*) FROM people WHERE score = 10") == [[100]]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    names = ["x", "net-pay", "order", "c1", "c2", "r1", "t", "owner", "nothing", 'a"b']
    rows = {"id": range(1000)} | {name: [i % (3 + k) for i in range(1000)] for k, name in enumerate(names)}
    rows["gap"] = [i % 3 or None for i in range(1000)]
    with connect(folder, '[tables.t]\nunit = "id"', {"t": rows}) as db, plain(folder) as duckdb:
        yield db, duckdb


def assert_as_plain(named, sql):
    db, duckdb = named
    assert answer(db, sql) == about(map(list, duckdb.execute(sql).fetchall()))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT x + 1 AS y, COUNT(*) FROM t GROUP BY y ORDER BY y",
        "SELECT COUNT(*), x * 2 FROM t GROUP BY 2 ORDER BY 2",
        'SELECT "order", SUM("net-pay"), SUM("a""b") FROM t GROUP BY "order" ORDER BY 1',
        "SELECT SUM(X) FROM T",
        "SELECT c2 AS c1, SUM(c1), SUM(r1 + t + owner + nothing) FROM t GROUP BY c2 ORDER BY 1",
    ],
)
def test_names_and_positions_mean_what_they_do_in_plain_sql(named, sql):
    assert_as_plain(named, sql)


GROUPS = "SELECT gap, SUM(id) AS total FROM t GROUP BY gap"


@pytest.mark.parametrize(
    "sql",
    [
        f"{GROUPS} ORDER BY gap DESC NULLS FIRST",
        f"{GROUPS} ORDER BY ALL DESC",
        f"{GROUPS} ORDER BY gap OFFSET 1",
        f"{GROUPS} ORDER BY gap FETCH FIRST 2 ROWS ONLY",
        f"{GROUPS} ORDER BY gap LIMIT 50 PERCENT",
        f"{GROUPS} QUALIFY rank() OVER (ORDER BY gap) = 2",
        f"SELECT DISTINCT ON (gap IS NULL) * FROM ({GROUPS}) ORDER BY gap IS NULL, gap",
        f"SELECT * EXCLUDE (total) FROM ({GROUPS}) ORDER BY 1",
        f"SELECT * REPLACE (-total AS total) FROM ({GROUPS}) ORDER BY 1",
        f"SELECT gap, lag(gap IGNORE NULLS) OVER (ORDER BY gap NULLS FIRST), total FROM ({GROUPS}) ORDER BY 1",
        f"SELECT gap, last_value(gap IGNORE NULLS) OVER (ORDER BY gap) FROM ({GROUPS}) ORDER BY 1",
        f"SELECT SUM(total) OVER (ORDER BY gap ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM ({GROUPS}) ORDER BY gap",
        f"SELECT SUM(total) OVER (ORDER BY gap RANGE 1 PRECEDING) FROM ({GROUPS}) ORDER BY gap",
        f"SELECT SUM(total) OVER (ORDER BY gap GROUPS 1 PRECEDING) FROM ({GROUPS}) ORDER BY gap",
        "SELECT gap, COUNT(*) FROM t GROUP BY ROLLUP (gap) ORDER BY 1, 2",
        "SELECT gap, COUNT(*) FROM t GROUP BY GROUPING SETS ((gap), ()) ORDER BY 1, 2",
        "SELECT COUNT(*) FROM t USING SAMPLE 10 ROWS",
        "SELECT COUNT(*) FROM t TABLESAMPLE (10 ROWS)",
        "SELECT SUM(DISTINCT x) FROM t",
        "SELECT AVG(DISTINCT x * x) FROM t",
        "SELECT COUNT(*) FILTER (x = 1), COUNT(DISTINCT c1) FILTER (WHERE c1 > 3) FROM t",
        "SELECT percentile_disc(0.25) WITHIN GROUP (ORDER BY c2 DESC) FROM t",
        "SELECT COUNT(*) FROM t WHERE 'A' COLLATE NOCASE = 'a'",
        "SELECT COUNT(*) FROM t a ANTI JOIN t b ON a.id = b.id AND b.x = 1",
        "SELECT COUNT(*) FROM t a ASOF JOIN t b ON a.id = b.id AND a.x > b.gap",
        "SELECT COUNT(*) FROM t a NATURAL JOIN t b",
        "SELECT COUNT(*) FROM t a POSITIONAL JOIN t b",
        "SELECT COUNT(a) FROM (SELECT x AS a, gap AS b FROM t UNION ALL BY NAME SELECT x AS b, gap AS a FROM t)",
        "SELECT COUNT(*) FROM t UNPIVOT (v FOR k IN (x, c1))",
        "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3) SELECT COUNT(*) FROM t, r",
    ],
)
def test_a_clause_is_honoured_or_refused_but_never_dropped(named, sql):
    before = named[0].budget().epsilon.spent
    try:
        assert_as_plain(named, sql)
    except QueryRefused:
        assert named[0].budget().epsilon.spent == before


@pytest.mark.parametrize("frame", ["1 FOLLOWING AND 1 PRECEDING", "CURRENT ROW AND 1 PRECEDING"])
def test_a_frame_that_runs_backwards_is_refused_before_the_charge(named, frame):
    with pytest.raises(QueryRefused):
        answer(named[0], f"SELECT SUM(total) OVER (ORDER BY gap ROWS BETWEEN {frame}) FROM ({GROUPS})")

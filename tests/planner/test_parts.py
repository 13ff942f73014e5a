"""Counts, and sums of one value, under several conditions are parts of one total, whether or not those overlap."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Project
from hushql.algebra.tables import rows_of, values
from hushql.algebra.types import BOOLEAN, FLOAT
from hushql.analysis.exclusion import are_exclusive
from tests.support import database
from tests.support.neighbours import assert_private

POLICY = """
[tables.sales]
unit = "buyer"
columns.shop.values = [0, 1]
[tables.people]
unit = "id"
unique = ["id"]
columns.age = { min = 0, max = 100 }
"""


def tables(heavy=0):
    rng, size = np.random.default_rng(5), 2000
    sales = {
        "buyer": np.concatenate([rng.integers(0, 1000, size), np.full(heavy, 5000)]),
        "shop": np.resize(rng.integers(0, 2, size), size + heavy),
        "kind": pa.array(["ab", "bc", "cd", None]).take(np.resize(rng.integers(0, 4, size), size + heavy)),
        "x": pa.array(np.resize(rng.normal(5, 4, size), size + heavy), mask=np.arange(size + heavy) % 9 == 0),
        "n": np.resize(rng.integers(1, 9, size), size + heavy),
    }
    ages = np.concatenate([np.resize([100, 95, 20, 60], 400), [100] * bool(heavy)]).astype(int)
    return {"sales": sales, "people": {"id": np.arange(len(ages)), "age": ages}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("parts")


@pytest.fixture(scope="module")
def db(home):
    with database.connect(home, POLICY, tables()) as opened:
        yield opened


def totals(db, sql):
    return sum("Laplace noise" in step for step in db.explain(sql, 1).steps)


def filtered(aggregate, *conditions):
    return ", ".join(f"{aggregate} FILTER (WHERE {each})" for each in conditions)


ONE_TOTAL = [
    f"SELECT {filtered('sum(n)', 'x < 5', 'x >= 5', 'x IS NULL')}, sum(n) FROM sales",
    "SELECT sum(CASE WHEN kind = 'ab' THEN n * 1.5 ELSE 0 END) / sum(n * 1.5) FROM sales",
    "SELECT sum(CASE WHEN kind = 'ab' THEN 0 ELSE n END), sum(CASE WHEN kind = 'ab' THEN n ELSE 0.0 END) FROM sales",
    "SELECT sum(CASE WHEN x > 5 THEN 1 ELSE 0 END), count_if(x <= 5), count(*) FROM sales GROUP BY shop ORDER BY shop",
    "SELECT avg(CASE WHEN x > 5 THEN 1.0 ELSE 0 END), avg((n > 2)::INT) FROM sales",
    f"""SELECT {filtered("sum(n)", "kind LIKE '%b%'", "kind LIKE '%c%'")} FROM sales""",
    f"SELECT {filtered('sum(x)', 'n > 1', 'n > 2', 'n > 3')}, sum(x) FROM sales GROUP BY shop ORDER BY shop",
    f"SELECT {filtered('sum(age)', 'age > 10', 'age > 50', 'age > 90')}, sum(age) FROM people",
    f"SELECT {filtered('sum(age)', 'age > 50', 'age > 90')}, sum(age) FROM people",
    f"SELECT {filtered('count(*)', 'age >= 60', 'age <= 60')}, count(*) FROM people",
    "SELECT sum(n) FILTER (WHERE n > 100), sum(n) FROM sales",
]


@pytest.mark.parametrize("sql", ONE_TOTAL)
def test_the_parts_of_one_total_agree_with_plain_sql(db, home, sql):
    assert totals(db, sql) == 1
    with database.plain(home) as plain:
        truth = [float(value or 0) for row in plain.execute(sql).fetchall() for value in row]
    assert [value or 0 for row in db.query(sql, 1e9).rows for value in row] == pytest.approx(truth, rel=1e-4)


def test_sums_of_different_values_keep_their_own_bounds(db):
    assert totals(db, "SELECT sum(x) FILTER (WHERE shop = 0), sum(n) FILTER (WHERE shop = 1) FROM sales") == 2


def test_bands_that_exclude_each_other_are_each_as_accurate_as_one_alone(db):
    def widths(*conditions):
        [row] = db.query(f"SELECT {filtered('sum(age)', *conditions)} FROM people", 1, raw=True).intervals
        return [high - low for low, high in row]

    [alone] = widths("age < 50")
    assert widths("age < 50", "age BETWEEN 50 AND 99", "age > 99") == pytest.approx([alone] * 3, rel=0.01)


def test_conditions_are_called_exclusive_exactly_if_no_value_meets_both(db):
    x = Column(FLOAT)
    simple = [call(name, *pair) for name in ("eq", "ne", "lt", "le") for pair in ((x, 1.0), (2.0, x), (1.0, x))]
    simple += [call("in", x, 1.0, 3.0), call("is_null", x)]
    simple += [call("not", each) for each in simple]
    joined = [call(name, *pair) for name in ("and", "or") for pair in itertools.combinations(simple[::5], 2)]
    tests = {Column(BOOLEAN): each for each in simple + joined}
    tried = values([x], [(None,), *((i / 2,) for i in range(8))])
    met = dict(
        zip(tests.values(), zip(*rows_of(db._engine.run(Project(tried, tests)), list(tests)), strict=True), strict=True)
    )
    for one, other in itertools.combinations(met, 2):
        overlap = any(a and b for a, b in zip(met[one], met[other], strict=True))
        if overlap or (one in simple and other in simple):
            assert are_exclusive([one, other]) is not overlap, (one, other)


def test_a_heavy_person_in_every_part_stays_within_the_bound(db, tmp_path):
    with database.connect(tmp_path, POLICY, tables(heavy=500)) as neighbour:
        for sql in ONE_TOTAL[6:8]:
            assert assert_private(db, neighbour, sql).status == "answered"


def test_an_empty_part_does_not_make_large_counts_look_like_noise(tmp_path):
    """The noise's scale is 1 and the counts are 100, so this fails by chance far less than once in a million."""
    policy = f'[tables.t]\nunit = "id"\nunique = ["id"]\ncolumns.k.values = {list(range(20))}'
    ids = np.arange(4000)
    sql = "SELECT k, count(*), count(*) FILTER (x = 0), count(*) FILTER (x = 1) FROM t GROUP BY k"
    with database.connect(tmp_path, policy, {"t": {"id": ids, "k": ids % 20, "x": ids // 2000}}) as db:
        result = db.query(sql, 1)
    assert result.noisy == result.estimated == [False] * 20

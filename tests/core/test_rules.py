"""Rules that random queries seldom or never reach, each on a pair of neighbours."""

from fractions import Fraction

import pytest

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Scan
from hushql.algebra.tables import values
from hushql.algebra.types import FLOAT, INTEGER
from hushql.core.request import DistinctCount, KeyList, Pool, Request, Total
from tests.core.plans import POLICY, Planned, count_of, scan, tables
from tests.support.database import connect
from tests.support.neighbours import assert_private

HALF = Fraction(1, 2)
ROWS, N = scan()


def listed(*keys):
    return (KeyList((N,), values([N.twin()], [(key,) for key in keys])),)


def replayed(folder, policy, sides, sql, *requests, **settings):
    with (
        connect(folder / "one", policy, sides[0], delta="0.5") as one,
        connect(folder / "other", policy, sides[1], delta="0.5") as other,
    ):
        sessions = [Planned(db, *requests) if requests else db for db in (one, other)]
        run = assert_private(*sessions, sql, **settings)
    assert run.status == "answered"
    return run


def test_a_total_over_all_groups_is_clipped_and_paid_for(tmp_path):
    pool = Pool(HALF, (Column(FLOAT),))
    total = Total("rows", {Column(INTEGER): Aggregation("count")}, Fraction(20), HALF, pool=pool)
    request = Request(ROWS, listed(*range(10)), None, (total,))
    run = replayed(tmp_path, POLICY, (tables(), tables(*[*range(10)] * 50)), "pooled", request)
    assert [len(each.step.exact) for each in run.steps] == [1, 10]


@pytest.mark.parametrize("table", ["t", "lone"])
def test_a_key_that_is_listed_twice_does_not_count_a_unit_twice(tmp_path, table):
    rows, n = scan(table)
    keys = (KeyList((n,), values([n.twin()], [(3,), (3,), (3,)])),)
    sides = tables(), tables(3) if table == "t" else tables() | {"lone": {"n": [1, 3]}}
    replayed(tmp_path, POLICY, sides, "repeated keys", count_of(rows, lists=keys))


def test_a_new_first_row_does_not_change_which_distinct_values_the_others_keep(tmp_path):
    """It changes every other row's number, and so would any order that was made from those."""
    policy = '[tables.parents]\nrow_level = true\nunique = ["id"]\n'
    policy += '[tables.children]\nbelongs_to = { parent = "parents.id" }'
    children = {"parent": [i for i in range(60) for _ in range(8)], "v": [i * 7919 % 97 for i in range(480)]}
    sides = [{"parents": {"id": [*first, *range(60)]}, "children": children} for first in ([], [7777])]
    v = Column(INTEGER)
    rows = Scan("children", {v: "v"})
    total = DistinctCount("values", {Column(INTEGER): Aggregation("count", v)}, Fraction(1), Fraction(1))
    keys = (KeyList((v,), values([v.twin()], [(key,) for key in range(97)])),)
    replayed(tmp_path, policy, sides, "distinct", Request(rows, keys, None, (total,)))


def test_discovery_under_a_delta_bounds_a_person_with_many_keys(tmp_path):
    sides = tables(), tables(*range(500))
    run = replayed(tmp_path, POLICY, sides, "SELECT n, count(*) FROM t GROUP BY n", delta=1e-6)
    assert any(each.step.kind == "keys" and each.step.delta for each in run.steps)


def test_elastic_hides_a_row_that_raises_the_greatest_frequency(tmp_path):
    sides = [{"e": {"k": [0] * hub + list(range(1, 20))}} for hub in (300, 301)]
    sql = "SELECT count(*) FROM e a JOIN e b ON a.k = b.k"
    run = replayed(tmp_path, "[tables.e]\nrow_level = true", sides, sql, mechanism="elastic", delta=1e-6)
    assert all(each.smoothing for each in run.steps)

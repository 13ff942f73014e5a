"""RANGE frames with an offset, and covariances, on every engine: right on edge values, and the same in any order."""

import math
import random
from fractions import Fraction
from itertools import product

import pyarrow as pa
import pytest

from benchmarks import spenders
from hushql.algebra.aggregates import MAX_DISTANCE, PAIRED, Aggregation, Frame, SortKey
from hushql.algebra.expressions import Column, TypeMismatch
from hushql.algebra.relations import Aggregate, Window, keep
from hushql.algebra.tables import values
from hushql.algebra.types import DATE, FLOAT, INTEGER, WIDE
from hushql.engines.compiler.ordering import SQUARABLE
from tests.contract.test_functions import both, run
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.edges import edges
from tests.support.effort import THOROUGH
from tests.support.neighbours import assert_private

ENDS = [(-2, 0), (-3, -1), (1, MAX_DISTANCE), (-MAX_DISTANCE, 2), (None, -1), (1, None)]
FUNCTIONS = {"sum": sum, "first_value": lambda found: found[0], "last_value": lambda found: found[-1]}


def in_frame(rows, key, order, frame):
    """The values in the frame of a row with that key, in the window's order."""
    sign, null = -1 if order.descending else 1, -math.inf if order.nulls_first else math.inf
    here = null if key is None else sign * key
    low, high = (
        -math.inf if frame.start is None else here + frame.start,
        math.inf if frame.end is None else here + frame.end,
    )
    placed = sorted((null if other is None else sign * other, value) for other, value in rows)
    return [value for place, value in placed if low <= place <= high]


@pytest.mark.parametrize("kind", [INTEGER, FLOAT], ids=str)
def test_a_range_frame_holds_the_rows_within_its_offsets(backend, tmp_path, kind):
    if backend.name == "spark" and kind == FLOAT and not THOROUGH:
        pytest.skip("Spark is slow to plan so many windows, so this needs HUSHQL_THOROUGH")
    rng, number = random.Random(0), int if kind == INTEGER else lambda whole: whole / 2
    usual = [None, *map(number, range(9))]
    # DuckDB works on 2,048 rows at a time, so the partitions must cross such a border.
    keys = [edges(kind) * 2, [None] * 3, *(rng.choices(usual, k=rng.randint(1, 12)) for _ in range(350))]
    groups = [[(key, rng.randrange(1000)) for key in each] for each in keys]
    rows = [(i, *row) for i, group in enumerate(groups) for row in group]
    with both(backend, tmp_path, [INTEGER, kind, INTEGER], rows) as (_, engine, scan, rows):
        place, group, key, value = scan.columns
        relation, asked = scan, []
        for i, (ends, descending) in enumerate(product(ENDS, (False, True))):
            frame = Frame("range", *(end and number(end) for end in ends))
            order, item = SortKey(key, descending, i % 3 == 0), Aggregation("sum", value)
            relation = Window(relation, Column(item.type), item, (group,), (order,), frame)
            asked.append(("sum", order, frame))
        found = run(engine, relation, tmp_path)
        picks, relation = [], keep(scan, [value, place, group, key])
        for name, (_, order, frame) in zip(["first_value", "last_value"] * 2, asked[::3], strict=True):
            relation = Window(relation, Column(INTEGER), Aggregation(name, value), (group,), (order,), frame)
            picks.append((name, order, frame))
        picked = run(engine, keep(relation, [place, *relation.columns[4:]]), tmp_path)
    for (i, key, _), sums, ends in zip(rows, found, picked, strict=True):
        for (name, order, frame), ours in zip(asked + picks, sums[4:] + ends[1:], strict=True):
            inside = in_frame(groups[i], key, order, frame)
            assert ours == (FUNCTIONS[name](inside) if inside else None), (name, order, frame, key, groups[i])


@pytest.mark.parametrize(
    ("kinds", "ends"),
    [
        *(([kind], (-1, 0)) for kind in (WIDE, DATE, FLOAT)),
        *(([INTEGER], ends) for ends in [(-0.5, 0), (2, 1), (0, MAX_DISTANCE + 1)]),
        ([FLOAT], (math.nan, 0)),
        ([INTEGER, INTEGER], (-1, 0)),
        ([], (-1, 0)),
    ],
)
def test_an_offset_that_could_overflow_its_key_cannot_be_built(kinds, ends):
    keys = list(map(Column, kinds))
    with pytest.raises(TypeMismatch):
        Window(
            values(keys, []),
            Column(INTEGER),
            Aggregation("count"),
            (),
            tuple(map(SortKey, keys)),
            Frame("range", *ends),
        )


def exactly(function, pairs):
    """The value, and the size against which its rounding is judged."""
    pairs = [[Fraction(max(-SQUARABLE, min(each, SQUARABLE))) for each in pair] for pair in pairs if None not in pair]
    if not pairs:
        return None, 0
    xs, ys = zip(*pairs, strict=True)
    ys = xs if function == "paired_var" else ys
    mean, other = sum(xs) / len(xs), sum(ys) / len(ys)
    if function == "paired_avg":
        return mean, max(map(abs, xs))
    covariance = sum((x - mean) * (y - other) for x, y in zip(xs, ys, strict=True)) / len(xs)
    return covariance, (max(xs) - min(xs)) * (max(ys) - min(ys))


def test_pairs_are_right_on_edge_values_and_the_same_in_any_order(backend, tmp_path):
    rng = random.Random(0)
    groups = [[(a, b), (b, a), (a, 1.0)] for a, b in product(edges(FLOAT), repeat=2)]
    groups += [[(0.1, rng.random()) for _ in range(7)], [(1e6 + rng.random(), rng.random() / 1e9) for _ in range(50)]]
    rows = [(i, *pair) for i, group in enumerate(groups) for pair in group * 2]
    rows += [
        (len(groups) + i, *pair) for i, group in enumerate(groups) for pair in rng.sample(group * 2, 2 * len(group))
    ]
    with both(backend, tmp_path, [INTEGER, FLOAT, FLOAT], rows) as (_, engine, scan, rows):
        _, key, x, y = scan.columns
        items = {Column(FLOAT): Aggregation(name, x, partner=y) for name in PAIRED}
        grouped, windows = run(engine, Aggregate(scan, (key,), items), tmp_path), scan
        for frame, item in product([Frame("range", -1, 0), Frame("rows", None, None)], items.values()):
            windows = Window(windows, Column(FLOAT), item, (key,), (SortKey(key),), frame)
        windowed = run(engine, windows, tmp_path)
    assert all(row[4:] == grouped[row[1]][1:] * 2 for row in windowed)
    for group, (_, *ours), (_, *again) in zip(groups, grouped, grouped[len(groups) :], strict=False):
        assert ours == again
        for name, value in zip(PAIRED, ours, strict=True):
            truth, size = exactly(name, group)
            if truth is None or not size:
                assert value == truth, (name, group)
            elif name != "paired_avg" or size < 2**62:
                assert abs(value - truth) <= 1e-9 * size + 1e-18, (name, group)


WITHIN_PEOPLE = """SELECT sum(w), avg(r), avg(l), avg(epoch(m)) FROM (
    SELECT sum(w) AS w, corr(x, y) AS r, last(y * 1e4 ORDER BY sold) AS l, avg(sold) AS m FROM (
        SELECT *, sum(units) OVER (PARTITION BY buyer ORDER BY day DESC RANGE INTERVAL 1 MONTH PRECEDING) AS w
        FROM sales)
    GROUP BY buyer HAVING count(y) > 1)"""
ACROSS_PEOPLE = [
    "SELECT corr(y, x), regr_intercept(y, x), epoch(avg(day)) FROM sales",
    "SELECT q, count(*) FROM (SELECT ntile(3) OVER (ORDER BY sum(price)) AS q FROM sales GROUP BY buyer) GROUP BY q",
]


@pytest.mark.parametrize("sql", [WITHIN_PEOPLE, *ACROSS_PEOPLE], ids=["within people", "correlation", "tiles"])
def test_a_query_agrees_with_duckdb_and_hides_one_person(remote, tmp_path, sql):
    if remote.name == "spark" and not THOROUGH:
        pytest.skip("Spark is slow to plan several releases, so this needs HUSHQL_THOROUGH")
    tables = spenders.tables(20)
    sales = pa.table(tables["sales"])
    odd = sales.slice(0, 4).to_pydict() | {"buyer": [-1] * 4, "x": [1.7e308, -1.7e308] * 2, "day": edges(DATE)[:4]}
    more = tables | {"sales": pa.concat_tables([sales, pa.table(odd, sales.schema)])}
    with remote.connect(tmp_path / "one", spenders.POLICY, tables) as one, database.plain(tmp_path / "one") as plain:
        assert unmatched(one.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])
        if sql == WITHIN_PEOPLE:
            with remote.connect(tmp_path / "other", spenders.POLICY, more) as other:
                assert assert_private(one, other, sql).status == "answered"

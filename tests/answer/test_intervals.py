"""Intervals hold the truth about 95% of the time, whatever the query does with the noisy values.

Each of 1,000 groups has noise of its own, so one query is 1,000 trials. A check fails by chance less than
once in a million runs if the real coverage is anywhere from 92% to 97.5%.
"""

import numpy as np
import pytest

from tests.core.chance import FALSE_ALARM, likely_counts
from tests.support import database

GROUPS, SIZE = 1000, 200
POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.g = { min = 0, max = 999 }
columns.x = { min = 0, max = 100 }
"""
AT_LEAST = likely_counts(GROUPS, 0.92, FALSE_ALARM)[0]
AT_MOST = likely_counts(GROUPS, 0.975, FALSE_ALARM)[-1]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder, ids = tmp_path_factory.mktemp("groups"), np.arange(GROUPS * SIZE)
    people = {"id": ids, "g": ids % GROUPS, "x": np.random.default_rng(1).uniform(0, 100, len(ids))}
    with database.connect(folder, POLICY, {"people": people}) as db, database.plain(folder) as plain:
        yield db, plain


def covered(both, value, epsilon, groups=GROUPS):
    db, plain = both
    sql = f"SELECT g, {value} FROM people WHERE g BETWEEN 0 AND {groups - 1} GROUP BY g ORDER BY g"
    spans = [span for _, span in db.query(sql, epsilon).intervals]
    truth = [true for _, true in plain.execute(sql).fetchall()]
    return sum(span is not None and span[0] <= true <= span[1] for span, true in zip(spans, truth, strict=True))


@pytest.mark.parametrize(
    "value",
    ["count(*)", "sum(x)", "avg(x)", "sum(x) FILTER (x > 50) / sum(x)", "sqrt(sum(x)) - count(*)", "stddev(x)"],
)
def test_intervals_are_neither_too_narrow_nor_too_wide(both, value):
    assert AT_LEAST <= covered(both, value, 1) <= AT_MOST


def test_a_median_is_inside_its_interval(both):
    assert covered(both, "median(x)", 8, groups=200) >= likely_counts(200, 0.92, FALSE_ALARM)[0]


def test_a_running_total_gathers_the_noise_of_the_rows_before_it(both):
    """The last is about 22 times as wide as the first; it would take a draw far rarer than 1e-6 to halve that."""
    result = both[0].query("SELECT g, sum(sum(x)) OVER (ORDER BY g) FROM people WHERE g >= 0 GROUP BY g ORDER BY g", 1)
    first, last = (result.intervals[i][1] for i in (0, -1))
    assert last[1] - last[0] > 10 * (first[1] - first[0])


def test_keys_and_extremes_have_no_interval(both):
    result = both[0].query("SELECT g < 5, max(x), count(*) FROM people GROUP BY 1", 1)
    assert {tuple(span is not None for span in row) for row in result.intervals} == {(False, False, True)}

"""A delta is spent only where it helps, and is shown beside the number of possible records."""

from decimal import Decimal

import pytest

from tests.support import database
from tests.support.neighbours import assert_private

WIDE = "SELECT product, count(*) FROM sales WHERE product < 400 GROUP BY product"


def width(result):
    low, high = result.intervals[0][1]
    return high - low


@pytest.fixture(scope="module")
def daily(tmp_path_factory):
    """Everyone has a row on each of 400 days, so Gaussian noise is about a quarter of Laplace's."""
    rows = {"id": [i // 400 for i in range(800_000)], "day": [i % 400 for i in range(800_000)]}
    policy = '[tables.t]\nunit = "id"\ncolumns.day = { min = 0, max = 399 }'
    with database.connect(tmp_path_factory.mktemp("daily"), policy, {"t": rows}, delta="0.9") as db:
        yield db


@pytest.fixture
def likeliest(monkeypatch):
    monkeypatch.setattr("hushql.core.mechanisms.noise.NoisyMax.draw", lambda step: step.scores.index(max(step.scores)))


def test_gaussian_noise_is_taken_when_people_spread_over_many_groups(daily, likeliest):
    """400 intervals at 95% hold the truth fewer than 350 times far less than once in a million."""
    sql = "SELECT day, count(*) FROM t GROUP BY day"
    result = daily.query(sql, 1, delta=1e-9, raw=True)
    assert "is Gaussian" in " ".join(result.notes)
    assert width(result) < width(daily.query(sql, 1, raw=True)) / 2
    assert sum(low <= 2000 <= high for _, (low, high) in result.intervals) >= 350


def test_laplace_noise_is_kept_when_they_do_not(daily, likeliest):
    result = daily.query("SELECT day, count(*) FROM t WHERE day = id % 400 GROUP BY day", 1, delta=1e-9)
    assert "is Gaussian" not in " ".join(result.notes)


def test_a_delta_that_cannot_help_is_not_charged(store):
    before = store.budget().delta.spent
    result = store.query("SELECT count(*) FROM sales", 1, delta=1e-9)
    assert (result.delta, store.budget().delta.spent) == (0, before)
    assert store.explain("SELECT count(*) FROM sales", 1, delta=1e-9).delta_check is None


def test_gaussian_sums_are_private(store, with_odd):
    sqls = [WIDE, WIDE.replace("count(*)", "sum(price)"), WIDE.replace("count(*)", "count(*), count(nullif(town, 1))")]
    runs = [assert_private(store, with_odd, sql, 100, seed, delta=1e-3) for sql in sqls for seed in range(3)]
    assert any(each.step.kind == "gaussian" for run in runs for each in run.steps)


def test_a_delta_finds_long_keys_that_pure_discovery_cannot(tmp_path):
    """The key's 150 people are over 25 noise scales from both thresholds."""
    name = "A Rather Long Product Description, 12 x 250 ml, In Assorted Colours"
    with database.connect(
        tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": range(150), "s": [name] * 150}}, delta="0.1"
    ) as db:
        sql = "SELECT s, count(*) FROM t GROUP BY s"
        assert name not in [row[0] for row in db.query(sql, 1).rows]
        result = db.query(sql, 1, delta="1e-9")
        assert name in [row[0] for row in result.rows]
        assert db.budget().delta.spent == Decimal("1e-9")
    assert result.notes.count(next(note for note in result.notes if "no finite domain for t.s" in note)) == 1


@pytest.mark.parametrize(("delta", "words"), [(1e-9, "which is small"), (1e-4, "Warning")])
def test_delta_is_held_against_the_policys_domains_and_not_the_rows(store, delta, words):
    sql = "SELECT product, sum(stars) FROM sales GROUP BY product"
    plan = store.explain(sql, 1, delta)
    assert plan.delta_check == {"delta": delta, "possible_records": 401 * 6, "unbounded": []}
    for notes in (plan.notes, store.query(sql, 1, delta).notes):
        assert any("2,406 possible records" in note and words in note for note in notes)

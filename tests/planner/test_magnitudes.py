"""Values that are far from zero, or very small, give the right answer or an interval that says how far off it is."""

import numpy as np
import pytest

from tests.support import database
from tests.support.neighbours import assert_private

COLUMNS = """
unit = "id"
columns.g = { min = 0, max = 2 }
columns.declared = { min = 1.7e9, max = 1700000009 }
columns.loosely = { min = 0, max = 4e9 }
columns.declared_tiny = { min = 0, max = 1e-11 }
"""
POLICY = f'[tables.people]{COLUMNS}unique = ["id"]\n[tables.events]{COLUMNS}'
PEOPLE = 1200


def table(ids):
    rng = np.random.default_rng(5)
    v, g = rng.integers(0, 10, len(ids)), ids % 3
    return {
        "id": ids,
        "g": g,
        "v": v,
        "millis": 1_234_567_890_123 + v,
        "seconds": 1.7e9 + rng.random(len(ids)) * 100,
        "apart": v + np.array([0, 1e9, -1e12])[g],
        "unlike": v * np.array([1e-3, 1, 1e6])[g],
        "declared": v + 1.7e9,
        "loosely": v + 1.7e9,
        "declared_tiny": v * 1e-12,
    }


def tables(people=PEOPLE):
    ids = np.arange(people)
    return {"people": table(ids), "events": table(np.repeat(ids, 1 + ids % 7))}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("magnitudes")


@pytest.fixture(scope="module")
def db(folder):
    with database.connect(folder, POLICY, tables()) as opened:
        yield opened


@pytest.fixture(scope="module")
def plain(db, folder):
    with database.plain(folder) as connection:
        yield connection


def assert_converges(db, plain, sql):
    truth = np.array(plain.execute(sql).fetchall(), dtype=float)
    np.testing.assert_allclose(np.array(db.query(sql, 1e9).rows, dtype=float), truth, rtol=1e-4)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT stddev(v + 1.7e9), variance(v + 1e8), stddev_pop(v - 1e12) FROM people",
        "SELECT var_pop(millis), stddev_samp(seconds), var_samp(v * 1e-9) FROM events",
        "SELECT g, stddev(apart), stddev(unlike) FROM events GROUP BY g ORDER BY g",
        "SELECT stddev(declared), stddev(loosely), stddev(declared_tiny) FROM people",
        "SELECT avg(s) FROM (SELECT stddev(millis) AS s FROM events GROUP BY id)",
    ],
)
def test_a_variance_does_not_depend_on_the_distance_from_zero(db, plain, sql):
    assert_converges(db, plain, sql)


@pytest.mark.parametrize("value", ["millis", "seconds", "apart", "declared", "v * 1e-12", "v * 1e25"])
def test_differences_of_quantiles_keep_their_digits(db, plain, value):
    spans = f"max({value}) - min({value}), median({value}) - min({value})"
    assert_converges(db, plain, f"SELECT g, {spans} FROM events GROUP BY g ORDER BY g")


def test_sums_of_tiny_values_are_not_rounded_away(db, plain):
    assert_converges(db, plain, "SELECT sum(v * 1e-9), avg(v * 1e-15), sum(declared_tiny) FROM events")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT stddev(v + 1e8) FROM people",
        "SELECT stddev(seconds) FROM events",
        "SELECT median(millis) FROM people",
        "SELECT sum(declared_tiny) FROM people",
    ],
)
def test_at_an_ordinary_epsilon_the_interval_holds_the_truth(db, plain, sql):
    """Intervals that hold it 95% of the time miss in over 6 of 9 runs about once in 4e7."""
    [(truth,)] = plain.execute(sql).fetchall()
    intervals = [db.query(sql, 1).intervals[0][0] for _ in range(9)]
    assert sum(ends is not None and ends[0] <= truth <= ends[1] for ends in intervals) >= 3


def test_a_declared_range_makes_them_accurate_at_an_ordinary_epsilon(db):
    """The noise on the variance of 8.2 has a scale of 0.2, so it is this far off under once in 1e6 runs."""
    [[deviation]] = db.query("SELECT stddev(declared) FROM people", 1).rows
    [[highest]] = db.query("SELECT quantile_disc(declared, 0.75) - 1.7e9 FROM people", 10).rows
    assert 2 < deviation < 3.6
    assert 6 <= highest <= 8


def test_values_past_the_limits_get_a_warning_or_null_and_no_interval(db):
    result = db.query("SELECT sum(v * 1e25), median(v * 1e25 + 1e25) FROM people", 100)
    assert result.intervals == [[None, None]]
    assert result.rows[0][1] is None
    assert any("which is the limit" in note for note in result.notes)


def test_the_later_releases_are_private(db, tmp_path):
    more = tables()
    for name, columns in more.items():
        more[name] = {key: np.append(values, 7777 if key == "id" else 2) for key, values in columns.items()}
    with database.connect(tmp_path, POLICY, more) as other:
        sql = "SELECT g, stddev(seconds), max(millis), sum(unlike) FROM events GROUP BY g ORDER BY g LIMIT 2"
        assert assert_private(db, other, sql, epsilon=10**6).status == "answered"

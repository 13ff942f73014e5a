"""Swamped cells are pulled towards their average, and clear ones are left alone. The draws here are seeded."""

import numpy as np
import pytest

from hushql.answer.denoise import Noisy, shrunk
from tests.support import database

RNG = np.random.default_rng


def noised(truth, scale, seed=0):
    return truth + RNG(seed).laplace(scale=scale, size=len(truth))


def test_cells_far_under_the_noise_take_the_measured_average():
    truth = RNG(1).choice([4.0, 8.0], 10_000)
    values, changed = shrunk(noised(truth, 800), 800, Noisy(truth.sum() + 3000, 2 * 3000.0**2))
    assert changed.all()
    assert values == pytest.approx(6.3, abs=0.1)


def test_cells_whose_total_is_noise_too_become_zero():
    values, _ = shrunk(noised(np.ones(1000), 800), 800, Noisy(9000, 2 * 10_000.0**2))
    assert not values.any()


def test_a_few_large_cells_among_empty_ones_stay_as_measured():
    truth = np.concatenate([np.full(5, 300.0), np.zeros(995)])
    noisy = noised(truth, 10)
    values, changed = shrunk(noisy, 10, None)
    assert (values[:5] == noisy[:5]).all()
    assert not changed[:5].any()
    assert np.abs(values - truth).sum() < np.abs(noisy - truth).sum() / 20


@pytest.mark.parametrize("truth", [np.full(1000, 200.0), np.linspace(0, 500, 1000), np.zeros(5)])
def test_cells_above_the_noise_or_too_few_to_judge_are_unchanged(truth):
    noisy = noised(truth, 10)
    values, changed = shrunk(noisy, 10, None)
    assert (values == noisy).all()
    assert not changed.any()


@pytest.mark.parametrize("level", [0.01, 0.3, 1, 3])
def test_shrinking_beats_both_the_raw_values_and_zero(level):
    truth = RNG(2).exponential(10 * level, 5000)
    noisy = noised(truth, 10)
    values, _ = shrunk(noisy, 10, Noisy(truth.sum(), 2 * 160.0**2))
    assert np.mean((values - truth) ** 2) <= min(np.mean((noisy - truth) ** 2), np.mean(truth**2))


def test_a_query_marks_and_explains_its_estimates_unless_raw(tmp_path):
    """Cells of 2 under noise of 21: raw ones take over 50 values, and the outcome is wrong under once in 1e6 runs."""
    policy = "[tables.t]\nrow_level = true\ncolumns.k = { min = 0, max = 9999 }"
    sql = "SELECT k, count(*) FROM t GROUP BY k"
    with database.connect(tmp_path, policy, {"t": {"k": np.arange(20_000) % 10_000}}) as db:
        assert [part["epsilon"] for part in db.explain(sql, 0.048).parts] == pytest.approx([0.045, 0.003])
        result, raw = db.query(sql, 0.048), db.query(sql, 0.048, raw=True)
    assert np.median([abs(count - 2) for _, count in result.rows]) <= 1
    assert sum(result.noisy) > 9980
    assert sum(result.estimated) > 9900
    assert all(noisy for noisy, estimated in zip(result.noisy, result.estimated, strict=True) if estimated)
    assert any(raw.noisy)
    assert not any(raw.estimated)
    assert "Noise swamps" in " ".join(result.notes)
    assert len({count for _, count in raw.rows}) > 50
    assert "Noise swamps" not in " ".join(raw.notes)

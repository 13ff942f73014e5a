"""The estimate from margins gives way where the released cells show that the keys are related."""

import numpy as np
import pytest

from hushql.answer.margins import contradicts
from tests.support import database

SIDE = 40
ROW, COLUMN = np.indices((SIDE, SIDE))
SHAPES = {
    "band": abs(ROW - COLUMN) < 6,
    "triangle": ROW + COLUMN < SIDE,
    "scattered": np.random.default_rng(0).random((SIDE, SIDE)) < 0.2,
}


def is_contradicted(truth, seed, margin_error=0.0):
    """Tests cells with noise of scale 1 against the product of the margins. The draws here are seeded."""
    rng = np.random.default_rng(seed)
    rows, columns = (truth.sum(axis) * rng.lognormal(0, margin_error, SIDE) for axis in (1, 0))
    estimate = np.outer(rows, columns).ravel() / truth.sum()
    return contradicts(truth.ravel() + rng.laplace(size=truth.size), 1.0, estimate, rows, columns)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_related_keys_are_found_although_the_mean_cell_is_under_the_noise(shape):
    assert all(is_contradicted(0.7 * shape / shape.mean(), seed) for seed in range(20))


@pytest.mark.parametrize("margin_error", [0.0, 0.2])
def test_independent_keys_pass_even_with_noisy_margins(margin_error):
    skewed = 30 / np.sqrt((1 + ROW) * (1 + COLUMN))
    assert sum(is_contradicted(skewed, seed, margin_error) for seed in range(100)) <= 1


@pytest.mark.parametrize("rows_each", [1, 3])
def test_a_sparse_table_of_related_keys_shows_its_cells_with_intervals(tmp_path, rows_each):
    """A quarter of the cells have 4 people each, under noise of 4 or more. With 3 rows each, they must be scaled up.

    An answer is estimated or measured in full, or has too few intervals that hold, in under 5% of runs. All of five are
    less than once in 1e6.
    """
    policy = '[tables.t]\nunit = "id"\ncolumns.a = { min = 0, max = 99 }\ncolumns.b = { min = 0, max = 99 }'
    policy += '\nunique = ["id"]' * (rows_each == 1)
    person = np.repeat(np.arange(10_000), rows_each)
    a, b = person % 100, person % 100 // 25 * 25 + person // 100 % 25

    def is_honest(result):
        truth = [4 * rows_each * (None not in (a, b) and a // 25 == b // 25) for a, b, _ in result.rows]
        held = [ends and ends[0] <= true <= ends[1] for true, (_, _, ends) in zip(truth, result.intervals, strict=True)]
        is_noted = any("keys are related" in note for note in result.notes)
        return is_noted and not any(result.estimated) and np.mean(held) > 0.9 and np.mean(result.noisy) > 0.8

    with database.connect(tmp_path, policy, {"t": {"id": person, "a": a, "b": b}}) as db:
        assert any(is_honest(db.query("SELECT a, b, count(*) FROM t GROUP BY a, b", 1)) for _ in range(5))

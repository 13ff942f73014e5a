"""The junction tree against the whole table that it stands for."""

import numpy as np
import pytest

from hushql.synthesis.model import Factor, Model, Reading, cells_of, dealt

SIZES = [2, 3, 4, 3, 2]
LOOP = [(0, 1), (1, 2), (2, 3), (0, 3), (4,)]


def whole(factors):
    logs = sum(f.effects.reshape([size if i in f.columns else 1 for i, size in enumerate(SIZES)]) for f in factors)
    return np.exp(logs) / np.exp(logs).sum()


def marginal(table, columns):
    return np.einsum(table, range(len(SIZES)), columns)


@pytest.fixture
def factors():
    pick = np.random.default_rng(1)
    return [Factor(columns, pick.normal(size=[SIZES[each] for each in columns])) for columns in LOOP]


def test_rows_follow_the_product_of_factors_that_form_a_loop(factors):
    codes = Model(SIZES, factors).sample(100_000, np.random.default_rng(2))
    drawn = np.bincount(cells_of(codes, (0, 1, 2, 3, 4), SIZES, 100_000), minlength=np.prod(SIZES)) / 100_000
    assert np.abs(drawn - whole(factors).ravel()).sum() < 0.02


def test_exact_marginals_are_fitted_and_noisy_ones_are_held_back(factors):
    def fitted(variance):
        truth = whole(factors)
        readings = [Reading(Factor(f.columns, 0 * f.effects), marginal(truth, f.columns), variance, 1) for f in factors]
        Model(SIZES, own := [each.factor for each in readings]).fit(readings, 100)
        return whole(own)

    assert np.abs(fitted(1e-14) - whole(factors)).sum() < 1e-4
    assert np.ptp(fitted(1e4)) < 1e-5


def test_each_choice_is_dealt_as_often_as_expected_and_never_if_impossible():
    groups, chances = np.repeat([2, 0], [100, 10]), np.array([[0, 0.3, 0.7], [1, 1, 1], [5, 0, 15]])
    choices = dealt(groups, chances, np.random.default_rng(3))
    assert [np.bincount(choices[groups == each]).tolist() for each in (0, 2)] == [[0, 3, 7], [25, 0, 75]]

"""Each mechanism's output distribution on a tiny case. See `chance.py` for the false-alarm rate."""

import itertools
import math
from collections import Counter
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import opendp.prelude as dp
import pytest

from hushql.algebra.types import INTEGER
from hushql.core.mechanisms import margins, noise, selection
from hushql.core.mechanisms.discovery import KeySelection, whole_weight
from tests.core.chance import fits, rejects

DRAWS, ONE = 3000, Fraction(1)


def flip_chance(gap, scale):
    """Permute-and-flip takes the worse of two if it comes first and its coin falls right."""
    return math.exp(-gap / scale) / 2


def test_each_of_two_choices_spends_half_of_epsilon():
    draws = Counter(tuple(noise.NoisyTop([0, 3], [[0, 1]], 2, 1, ONE).draw()) for _ in range(DRAWS))
    right, sharp = flip_chance(3, 2), flip_chance(3, 1)
    assert fits([draws[0, 1]], DRAWS, [right])
    assert rejects([draws[0, 1]], DRAWS, [right], [sharp])


def test_each_group_has_a_choice_of_its_own():
    draws = Counter(tuple(noise.NoisyTop([0, 1, 1, 0], [[0, 1], [2, 3]], 1, 1, ONE).draw()) for _ in range(DRAWS))
    worse = flip_chance(1, 1)
    assert fits([draws[0, 3], draws[1, 2]], DRAWS, [worse**2, (1 - worse) ** 2])


def laplace_masses(scale):
    points = np.arange(-200, 201)
    masses = np.exp(-np.abs(points) / scale)
    return points, masses / masses.sum()


def sparse_vector_chances(scores, threshold, own, each):
    """Of every pattern of yes and no, with the threshold's noise shared and the rest independent."""
    (shifts, weights), (draws, masses) = laplace_masses(own), laplace_masses(each)
    passing = [np.array([masses[score + draws > threshold + shift].sum() for shift in shifts]) for score in scores]
    return [
        float(weights @ math.prod(p if yes else 1 - p for p, yes in zip(passing, pattern, strict=True)))
        for pattern in itertools.product([False, True], repeat=len(scores))
    ]


def test_the_sparse_vector_draws_one_threshold_and_fresh_noise_for_each_score():
    draws = Counter(tuple(selection.SparseVector([-6, 6], 0, 2, 1, ONE).draw()) for _ in range(DRAWS))
    counts, share = [draws[()], draws[1,], draws[0,], draws[0, 1]], 1 / (1 + 2 ** (2 / 3))
    right = sparse_vector_chances([-6, 6], 0, 1 / share, 2 / (1 - share))
    assert fits(counts, DRAWS, right)
    assert rejects(counts, DRAWS, right, sparse_vector_chances([-6, 6], 0, 1, 1))


def test_the_sparse_vector_stops_at_its_count():
    assert selection.SparseVector([9, 0, 9, 9], 5, 2, 1, Fraction(10**6)).draw() == [0, 2]


@pytest.mark.parametrize(("epsilon", "delta"), [("0.01", "1e-12"), ("1", "1e-6"), ("30", "0.01")])
def test_opendp_agrees_that_the_gaussian_scale_is_enough_and_no_more(epsilon, delta):
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="i64")
    made = dp.m.make_gaussian(*space, noise.Gaussian([], 1000, Fraction(epsilon), Fraction(delta)).scale)
    needed = dp.c.make_zCDP_to_approxDP(made).map(1000).epsilon(float(delta))
    assert 0.99 * float(epsilon) < needed <= float(epsilon)


def test_gaussian_noise_has_that_scale():
    step = noise.Gaussian([0] * 10_000, 10**6, ONE, Fraction(1, 10**6))
    sigma, draws = step.scale, np.abs(step.draw())
    counts = [int((draws > sigma * each).sum()) for each in (1, 2)]
    right, wide = ([2 * NormalDist().cdf(-each / factor) for each in (1, 2)] for factor in (1, 1.3))
    assert fits(counts, 10_000, right)
    assert rejects(counts, 10_000, right, wide)


def test_under_a_delta_a_key_passes_with_the_chance_that_the_argument_says():
    weights = {(10**12 + i,): whole_weight(ONE) for i in range(10_000)}
    found = len(weights.keys() & set(KeySelection(weights, [INTEGER], ONE, Fraction(1, 5)).draw()))
    # P(0) is half of delta / (e - 1), and a whole owner multiplies it by e.
    assert fits([found], 10_000, [0.1])
    assert rejects([found], 10_000, [0.1], [0.2])


def test_margins_add_up_the_rows_and_the_columns_under_noise_of_the_stated_scale():
    _, rows, columns = margins.margin_steps([1, 2, 3, 4, 5, 6], 3, 1, Fraction(10**6))
    assert (rows.draw(), columns.draw()) == ([6, 15], [5, 7, 9])
    parts = margins.margin_steps([0] * 6000, 2, 10**6, ONE)
    assert sum(10**6 / part.scale for part in parts) == pytest.approx(1)
    for part in parts[:2]:
        beyond = sum(abs(value) > part.scale for value in part.draw())
        assert fits([beyond], len(part.values), [math.exp(-1)])


def test_noise_that_could_saturate_compares_nothing():
    assert selection.SparseVector([10**6] * 50, 0, 10**6, 2**30, Fraction(1, 10**6)).draw() == []

"""The noise has the distribution that the guarantee assumes. Each test errs at most once in a million runs."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

from hushql.core.mechanisms import noise
from tests.core.chance import fits, rejects
from tests.support.database import connect

DRAWS = 6000


@dataclass
class Sample:
    counts: list
    draws: int
    chances: object
    """The events' probabilities, given the ratio of a supposed scale to the right one."""


def laplace_sample(errors, scale, step=1):
    """`errors` should be multiples of `step`, each with chance proportional to exp(-|error| / scale)."""
    errors = np.array(errors)
    cuts = [math.ceil(each * scale / step) for each in (0.25, 1, 2, 4)]
    high, low = ([np.sum(sign * errors >= (cut - 0.5) * step) for cut in cuts] for sign in (1, -1))

    def chances(ratio):
        fall = step / (scale * ratio)
        tails = [math.exp(-fall * cut) / (1 + math.exp(-fall)) for cut in cuts]
        return [*tails, *tails, *(2 * each for each in tails)]

    return Sample([*high, *low, *np.add(high, low)], len(errors), chances)


def laplace(_):
    given = list(range(DRAWS))
    return laplace_sample(np.subtract(noise.Laplace(given, 3, Fraction(1, 2)).draw(), given), 6)


SCORES = [-40] * 20 + [0] + [-40] * 20
"""At scale 10. With so many poor candidates, the chance of the best depends sharply on the scale."""


def choices(choose, chance_of_best):
    found = np.array([choose() for _ in range(1200)])

    def chances(ratio):
        best = chance_of_best(math.exp(-4 / ratio), len(SCORES) - 1)
        return [(1 - best) / 2, best, (1 - best) / 2]

    return Sample([np.sum(found < 20), np.sum(found == 20), np.sum(found > 20)], len(found), chances)


def permute_and_flip(_):
    """The best is equally likely to be at each place in the order, and wins if all before it lose their flips."""
    return choices(
        noise.NoisyMax(SCORES, 5, Fraction(1, 2)).draw,
        lambda flip, others: sum((1 - flip) ** before for before in range(others + 1)) / (others + 1),
    )


def softmax(_):
    return choices(lambda: noise.softmax(SCORES, 10.0), lambda weight, others: 1 / (1 + others * weight))


def query_errors(folder, aggregate, true):
    policy = f"""
    [tables.t]
    unit = "id"
    unique = ["id"]
    columns.k = {{ min = 1, max = {DRAWS} }}
    columns.x = {{ min = 0, max = 10 }}
    """
    people = range(1, DRAWS + 1, 2)
    with connect(folder, policy, {"t": {"id": people, "k": people, "x": [7.25] * len(people)}}) as db:
        rows = db.query(f"SELECT k, {aggregate} FROM t GROUP BY k", 0.5, raw=True).rows
    assert len(rows) == DRAWS
    return [value - true * (key % 2) for key, value in rows]


def count_query(folder):
    errors = query_errors(folder, "COUNT(*)", 1)
    assert all(each == int(each) for each in errors)
    return laplace_sample(errors, 2)


def sum_query(folder):
    return laplace_sample(query_errors(folder, "SUM(x)", 7.25), 20 * (1 + DRAWS / 2**30), step=10 / 2**30)


@pytest.fixture(scope="module", params=[laplace, permute_and_flip, softmax, count_query, sum_query])
def sample(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("noise"))


def test_the_noise_is_as_wide_as_epsilon_requires(sample):
    assert fits(sample.counts, sample.draws, sample.chances(1))


@pytest.mark.parametrize("error", [0.7, 1.3])
def test_the_same_check_rejects_a_scale_that_is_thirty_percent_off(sample, error):
    assert rejects(sample.counts, sample.draws, sample.chances(1), sample.chances(1 / error))


@pytest.mark.parametrize("epsilon", [Fraction(3), Fraction(7, 10), Fraction(11, 10**4), Fraction(10**9, 7)])
def test_rounding_never_narrows_the_noise(epsilon):
    for sensitivity in (1, 2**30 + 1, 2**60 + 1):
        assert 1 <= Fraction(noise.scale_for(sensitivity, epsilon)) * epsilon / sensitivity < 1 + 2e-15


def test_a_value_past_64_bits_saturates_rather_than_raising():
    assert noise.Laplace([10**30, -(10**30)], 1, Fraction(10**9)).draw() == [noise.LIMIT, -noise.LIMIT]
    assert noise.NoisyMax([-(10**30), 10**30], 1, Fraction(1)).draw() == 1

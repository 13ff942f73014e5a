"""The candidate that each search scores highest."""

from collections import Counter
from fractions import Fraction

import pytest

from hushql.privacy import noise
from hushql.privacy.bound import choose_bound, choose_distinct_bound
from hushql.privacy.request import Search

ONE = Fraction(1)
SEARCH = Search(Fraction(100), ONE, ONE)


@pytest.fixture(autouse=True)
def likeliest(monkeypatch):
    monkeypatch.setattr(noise, "noisy_max", lambda scores, *_: scores.index(max(scores)))


@pytest.mark.parametrize(("cells", "bound"), [(1, 1024), (10, 64), (100, 4)])
def test_the_more_cells_get_noise_the_more_owners_are_cut(cells, bound):
    assert choose_bound(Counter({4: 1000, 64: 30, 1024: 3}), SEARCH, ONE, ONE, cells).bound == bound


def test_with_nobody_to_measure_the_search_admits_it():
    choice = choose_bound(Counter(), SEARCH, ONE, ONE, 1)
    assert (choice.blind, choice.epsilon) == (True, ONE / 2)


def test_a_distinct_count_keeps_each_owners_values_while_they_are_new():
    assert choose_distinct_bound(lambda kept: 1000 * min(kept, 8), SEARCH, ONE, 1).bound == 8

"""What each search chooses, what it spends, and how little one owner changes that."""

import math
from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from hushql.core.accounting import Accountant
from hushql.core.bounding import search as bound
from hushql.core.bounding.search import EDGES, choose_distinct_bound
from hushql.core.mechanisms import noise
from hushql.core.request import Cost, Search
from hushql.planner.aggregates.tail import extrapolate
from tests.core.chance import fits, rejects
from tests.support.database import connect
from tests.support.neighbours import assert_private

ONE = Fraction(1)
SEARCH = Search(Fraction(100), ONE, ONE, 1, extrapolate)
USUAL, REST = Search(Fraction(1, 5), ONE, ONE, 1, extrapolate), Fraction(4, 5)


def choose_bound(owners, search, resolution, epsilon, cells):
    return bound.choose_bound(Accountant(Cost(search.epsilon + epsilon)), owners, search, resolution, epsilon, cells)


def buckets(norms):
    return Counter(EDGES[bisect_left(EDGES, norm)] for norm in norms)


POWER_LAW = [1e6 / rank ** (2 / 3) for rank in range(1, 5001)]
UNIFORM = range(1, 5001)


def above(norms, edge):
    return sum(norm > edge for norm in norms)


@pytest.fixture
def steps(monkeypatch):
    """Takes the likeliest outcome of every noisy step, or the candidates in `picks` first. Lists the epsilons."""

    class Steps:
        def __init__(self):
            self.picks, self.spent = [], []

        def noisy_max(self, step):
            self.spent.append(step.epsilon)
            return (0, *EDGES).index(self.picks.pop(0)) if self.picks else step.scores.index(max(step.scores))

        def laplace(self, step):
            self.spent.append(step.epsilon)
            return step.values

    found = Steps()
    monkeypatch.setattr(noise.NoisyMax, "draw", lambda step: found.noisy_max(step))
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: found.laplace(step))
    return found


@pytest.mark.parametrize(("cells", "chosen"), [(1, 1024), (10, 64), (100, 4)])
def test_the_more_cells_get_noise_the_more_owners_are_cut(steps, cells, chosen):
    assert choose_bound(Counter({4: 1000, 64: 30, 1024: 3}), SEARCH, ONE, ONE, cells).bound == chosen


def test_a_heavy_tail_is_followed_past_the_pick_and_its_loss_is_estimated_warily(steps):
    steps.picks = [196_608]
    choice = choose_bound(buckets(POWER_LAW), USUAL, ONE, REST, 1)
    assert above(POWER_LAW, 196_608) == 11
    assert 1 <= above(POWER_LAW, choice.bound) <= 3
    assert 1 < choice.lost / sum(max(0, norm - choice.bound) for norm in POWER_LAW) < 12


@pytest.mark.parametrize(("cells", "noise_weight"), [(16, 1), (4, 4)])
def test_a_heavy_tail_is_followed_less_far_where_noise_costs_more(steps, cells, noise_weight):
    search = Search(USUAL.epsilon, ONE, ONE, noise_weight, extrapolate)
    assert 10 <= above(POWER_LAW, choose_bound(buckets(POWER_LAW), search, ONE, REST, cells).bound) <= 25


@pytest.mark.parametrize("pick", [5120, 7168, 20_480])
def test_a_pick_past_the_end_of_a_light_tail_stands_and_loses_little(steps, pick):
    steps.picks = [pick]
    choice = choose_bound(buckets(UNIFORM), USUAL, ONE, REST, 1)
    assert choice.bound == pick
    assert choice.lost < pick / 4


def test_with_nobody_to_measure_the_search_admits_it(steps):
    assert choose_bound(Counter(), SEARCH, ONE, ONE, 1).has_too_few


@pytest.mark.parametrize(
    ("picks", "too_few"),
    [([5120], False), *(([first, second], second < 5120) for first in (0, 2) for second in (0, 2, 5120))],
)
def test_a_pick_under_most_owners_is_given_up_and_every_path_costs_the_same(steps, picks, too_few):
    steps.picks = list(picks)
    choice = choose_bound(buckets(UNIFORM), USUAL, ONE, REST, 1)
    assert (choice.has_too_few, choice.bound == 5120) == (too_few, not too_few)
    assert sum(steps.spent) + choice.epsilon == 1
    assert choice.epsilon >= REST / 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("epsilon", [Fraction(1, 10**9), ONE, Fraction(10**11)])
@pytest.mark.parametrize("pick", [1, 3, 1024, EDGES[-1]])
@pytest.mark.parametrize("count", [-noise.LIMIT, 0, noise.LIMIT])
def test_any_noisy_outcome_gives_a_candidate_and_a_finite_loss(steps, monkeypatch, epsilon, pick, count):
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: [count] * len(step.values))
    steps.picks = [pick, pick]
    choice = choose_bound(Counter(), replace(USUAL, epsilon=epsilon / 5), ONE, epsilon * REST, 3)
    assert choice.bound in EDGES[EDGES.index(pick) :]
    assert 0 <= choice.lost < math.inf


@pytest.mark.parametrize("epsilon", [10**9, 10**11])
@pytest.mark.parametrize("norms", [POWER_LAW, UNIFORM, [7], [*[1] * 999, 10**12]])
def test_with_ample_epsilon_nothing_is_clipped(epsilon, norms):
    """With real noise, which is wrong here with a chance under exp(-1e7)."""
    choice = choose_bound(buckets(norms), replace(USUAL, epsilon=Fraction(epsilon, 5)), ONE, epsilon * REST, 1)
    assert (above(norms, choice.bound), choice.lost, choice.has_too_few) == (0, 0, False)


@pytest.mark.parametrize("amount", [1, 40, 10**9])
def test_one_more_owner_moves_each_noisy_step_no_more_than_it_allows(tmp_path, amount):
    policy, amounts = '[tables.sales]\nunit = "buyer"', [round(norm / 1000) for norm in POWER_LAW]
    fewer, more = ({"sales": {"buyer": np.arange(len(each)), "amount": each}} for each in (amounts, [*amounts, amount]))
    with connect(tmp_path / "fewer", policy, fewer) as one, connect(tmp_path / "more", policy, more) as other:
        runs = [assert_private(one, other, "SELECT sum(amount) FROM sales", seed=seed) for seed in range(12)]
    assert {sum(each.cost for each in run.steps) for run in runs} == {1}
    assert len({tuple(each.step.kind for each in run.steps) for run in runs}) >= 3


def test_a_tiny_search_gives_up_as_often_as_its_noise_says(monkeypatch):
    """One owner and one candidate, with real noise. This fails by chance at most once in a million runs."""
    monkeypatch.setattr(bound, "EDGES", (1,))
    search, epsilon, draws = Search(Fraction(6), ONE, ONE), Fraction(10), 2000

    def chances(picking, counting):
        # The candidate gains on giving up by the owner, less the 0.1 that is affordable, and starts 4.5 nats behind.
        lead = picking * 0.9 - 4.5
        picked = 1 - math.exp(-lead) / 2 if lead > 0 else math.exp(lead) / 2
        # The empty bin above it must then not pass both 3.1 and the sum of the other two.
        ratio, reach = math.exp(-counting), range(-40, 41)
        mass = {k: ratio ** abs(k) * (1 - ratio) / (1 + ratio) for k in reach}
        refuted = sum(mass[a] * mass[b] * mass[c] for a in range(4, 41) for b in reach for c in reach if a > 1 + b + c)
        return [picked * (1 - refuted), picked * refuted, 1 - picked]

    # What is left for the noise tells the paths apart: a second search that inherits the histogram's epsilon, or not.
    paths = {Fraction(10): 0, Fraction(35, 6): 1, Fraction(6): 2}
    real = noise.NoisyMax.draw
    monkeypatch.setattr(noise.NoisyMax, "draw", lambda step: first.pop()(step) if first else 0)
    counts = [0, 0, 0]
    for _ in range(draws):
        first = [real]
        counts[paths[choose_bound(Counter({1: 1}), search, ONE, epsilon, 1).epsilon]] += 1
    assert fits(counts, draws, chances(5, 1))
    assert rejects(counts, draws, chances(5, 1), chances(6, 1))


def test_a_distinct_count_keeps_each_owners_values_while_they_are_new(steps):
    assert (
        choose_distinct_bound(Accountant(Cost(SEARCH.epsilon)), lambda kept: 1000 * min(kept, 8), SEARCH, ONE, 1).bound
        == 8
    )

"""Popular keys are picked with the chances that make delta 0. Each test errs at most once in a million runs.

Invention is made likely, and keys are booleans, so that every path is common.
"""

import math
import random
from collections import Counter
from fractions import Fraction

import pytest

from hushql.algebra.types import BOOLEAN, TEXT
from hushql.core.mechanisms import discovery
from hushql.core.mechanisms.discovery import KeySelection, whole_weight
from hushql.core.mechanisms.popular import PopularKeys, choice_of_picks
from hushql.core.request import Popular
from tests.core.chance import fits, rejects

STOP = 2
PRIOR = {None: 1 / 16, False: 15 / 32, True: 15 / 32}
DRAWS = 1800


def chances(owners, picks, taken=frozenset()):
    """The chance of each set of keys, by the module's docstring, with an epsilon of 1 for each pick."""
    if not picks:
        return Counter({taken: 1.0})
    counts = {key: 0 if key in taken else owners.get(key, 0) for key in PRIOR}
    weights = {key: min(PRIOR[key] * math.exp(n), STOP * math.exp(n / 4)) for key, n in counts.items()}
    whole = STOP + sum(weights.values())
    found = Counter({taken: STOP / whole})
    for key, weight in weights.items():
        for keys, chance in chances(owners, picks - 1, taken | {key}).items():
            found[keys] += weight / whole * chance
    return found


@pytest.mark.parametrize(("owners", "picks"), [({True: 1}, 1), ({True: 6, None: 3}, 2)], ids=str)
def test_keys_are_picked_as_often_as_their_owners_say_even_if_they_have_none(monkeypatch, owners, picks):
    monkeypatch.setattr(discovery, "INVENTION", Fraction(1, STOP))
    step = PopularKeys({(key,): count for key, count in owners.items()}, [BOOLEAN], picks, Fraction(picks))
    seen = Counter(frozenset(key for (key,) in step.draw()) for _ in range(DRAWS))
    right, wrong = chances(owners, picks), chances({key: count + 1 for key, count in owners.items()}, picks)
    counts = [seen[keys] for keys in right]
    assert sum(counts) == DRAWS
    assert fits(counts, DRAWS, list(right.values()))
    assert rejects(counts, DRAWS, list(right.values()), [wrong[keys] for keys in right])
    for keys in right:
        assert abs(math.log(right[keys] / wrong[keys])) <= picks


def test_a_key_too_long_for_the_prior_is_never_picked():
    step = PopularKeys({("x" * 1001,): 10**9, ("y",): 1000}, [TEXT], 2, Fraction(1))
    assert step.draw() == [("y",)]


@pytest.mark.parametrize("seed", range(20))
def test_one_more_owner_raises_each_options_score_by_at_most_one_owner(seed):
    rng, epsilon = random.Random(seed), Fraction(seed + 1, 2)
    one, keys = whole_weight(epsilon), [("ab" * rng.randint(0, 3) + str(i),) for i in range(12)]
    owners = {key: rng.randint(0, math.ceil(150 / epsilon)) for key in keys[3:]}
    weights = {key: rng.randint(0, count * one) for key, count in owners.items()}

    def scores():
        wanted = Popular(8, epsilon / 4, Fraction(1, 2))
        return choice_of_picks(wanted, KeySelection(weights, [TEXT], epsilon), owners, 2 * epsilon).scores

    for _ in range(40):
        before, theirs = scores(), rng.sample(keys, rng.randint(1, len(keys)))
        for key in theirs:
            owners[key], weights[key] = owners.get(key, 0) + 1, weights.get(key, 0) + one // len(theirs)
        assert all(0 <= new - old <= one for old, new in zip(before, scores(), strict=True))

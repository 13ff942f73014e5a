"""Keys are released with the chances that make delta 0. Each test errs at most once in a million runs.

Invention is made as likely as the argument allows, and keys are booleans, so that every path is common.
"""

import math
from bisect import bisect_left
from collections import Counter
from fractions import Fraction

import pytest

from hushql.algebra.types import BOOLEAN, INTEGER
from hushql.core.mechanisms import discovery, noise
from hushql.core.mechanisms.discovery import KeySelection, whole_weight
from tests.core.chance import fits, rejects
from tests.support.database import connect

INVENTION = Fraction(1, 2)
PRIOR = {None: 1 / 16, False: 15 / 32, True: 15 / 32}
DRAWS = 1500


@pytest.fixture(autouse=True)
def inventive(monkeypatch):
    monkeypatch.setattr(discovery, "INVENTION", INVENTION)


def invented(key):
    return 1 - math.exp(-INVENTION * PRIOR[key])


def tail(level):
    """The chance that Laplace noise of scale 1 is at least this."""
    return math.exp(-level) / 2 if level > 0 else 1 - math.exp(level) / 2


def released(key, weight):
    """The chance that a key is shown at epsilon 1, if its weight is at most twice its threshold."""
    level = -math.log(INVENTION * PRIOR[key])
    return invented(key) + (1 - invented(key)) * (tail(level - weight) - tail(level))


@pytest.mark.parametrize("weights", [{False: 0, True: 1, None: 0}, {False: 2, True: 1.5, None: 4}], ids=str)
def test_a_key_is_released_as_often_as_its_weight_says_even_if_nobody_has_it(weights):
    present = {(key,): int(weight * whole_weight(Fraction(1))) for key, weight in weights.items() if weight}
    releases = [KeySelection(present, [BOOLEAN], Fraction(1)).draw() for _ in range(DRAWS)]
    counts = [sum((key,) in each for each in releases) for key in weights]
    counts.append(sum((False,) in each and (True,) in each for each in releases))

    def chances(more):
        alone = [released(key, weight + more) for key, weight in weights.items()]
        return [*alone, alone[0] * alone[1]]

    assert fits(counts, DRAWS, chances(0))
    assert rejects(counts, DRAWS, chances(0), chances(1))


def test_an_invented_keys_weight_has_the_tail_of_a_real_ones(monkeypatch):
    one, keys = whole_weight(Fraction(1)), [(i,) for i in range(4000)]
    monkeypatch.setattr(discovery, "information", lambda keys: [0.0] * len(keys))
    real = KeySelection(dict.fromkeys(keys, one // 2), [INTEGER], Fraction(1))
    [level] = real.thresholds(keys[:1])
    monkeypatch.setattr(discovery, "_invented", lambda _: [])
    shown = real.draw()
    monkeypatch.setattr(discovery, "_invented", lambda _: keys)
    for found in (shown, KeySelection({}, [INTEGER], Fraction(1)).draw()):
        counts = [sum(weight >= level + scales * one for weight in found.values()) for scales in (0.5, 1, 2)]
        assert min(found.values()) >= level
        assert fits(counts, len(found), [math.exp(-scales) for scales in (0.5, 1, 2)])
    assert rejects(counts[1:2], len(found), [math.exp(-1)], [math.exp(-1) / 2])


def chances_of_outputs(monkeypatch, key, weight, epsilon, delta):
    """The exact chance of each noisy weight, and of None for no key. It tries the draws, with an owner as two steps."""
    step, ratio, found = KeySelection({(key,): weight}, [BOOLEAN], epsilon, delta), math.exp(-epsilon / 2), Counter()
    reach = math.ceil(52 / epsilon) + weight

    def output(drawn, geometric, invents=False):
        monkeypatch.setattr(noise.Laplace, "draw", lambda _: [drawn])
        monkeypatch.setattr(discovery, "geometric", lambda count, _: [geometric] * count)
        monkeypatch.setattr(discovery, "_invented", lambda _: [(key,)] * invents)
        return step.draw().get((key,))

    for drawn in range(-reach, reach):
        chance = (1 - invented(key)) * ratio ** abs(drawn) * (1 - ratio) / (1 + ratio)
        shown = output(drawn, 0)
        dropped = ratio ** bisect_left(range(weight * bool(shown)), True, key=lambda each: not output(drawn, each))
        found[shown] += chance * (1 - dropped)
        found[None] += chance * dropped
    for geometric in range(reach + 9):
        found[output(0, geometric, invents=True)] += invented(key) * ratio**geometric * (1 - ratio)
    return found


@pytest.mark.parametrize(("key", "epsilon", "delta"), [(True, 1, 0), (None, 4, 0), (None, 1, 0.5)])
def test_one_person_changes_the_chance_of_a_key_and_its_weight_by_at_most_e_to_the_epsilon(
    monkeypatch, key, epsilon, delta
):
    monkeypatch.setattr(discovery, "whole_weight", lambda _: 2)
    for people in (0, 0.5, 1, 3, 9):
        fewer, more = (
            chances_of_outputs(monkeypatch, key, round(2 * each), Fraction(epsilon), Fraction(delta))
            for each in (people, people + 1)
        )
        for one, other in ((fewer, more), (more, fewer)):
            assert sum(one.values()) == pytest.approx(1)
            assert sum(max(0, one[each] - math.exp(epsilon) * other[each]) for each in one) <= delta + 1e-9
        assert more[None] < fewer[None]


def test_noise_that_saturates_shows_nothing_of_a_weight(monkeypatch):
    monkeypatch.setattr(noise.Laplace, "draw", lambda _: [2**63 - 1] * 2)
    monkeypatch.setattr(discovery, "geometric", lambda count, _: [0] * count)
    monkeypatch.setattr(discovery, "_invented", lambda _: [])
    assert set(KeySelection({(True,): 5, (False,): 6}, [BOOLEAN], Fraction(1)).draw().values()) == {noise.LIMIT}


def test_a_query_can_show_a_key_that_nobody_has(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_invented", lambda _: [("nobody",)])
    with connect(tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": range(100), "s": ["a"] * 100}}) as db:
        monkeypatch.setattr(discovery, "INVENTION", Fraction(1, 10**9))
        rows = db.query("SELECT s, COUNT(*) FROM t GROUP BY s ORDER BY s", 1e9).rows
    assert rows == [["a", 100], ["nobody", 0]]

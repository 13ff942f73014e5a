"""Keys are released with the chances that make delta 0. Each test errs at most once in a million runs.

Invention is made as likely as the argument allows, and keys are booleans, so that every path is common.
"""

import math
from bisect import bisect_left
from fractions import Fraction

import pytest

from hushql.algebra.types import BOOLEAN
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
    """f(w) in the module's docstring, at epsilon 1."""
    level = -math.log(INVENTION * PRIOR[key])
    return invented(key) + (1 - invented(key)) * (tail(level - weight) - tail(level))


@pytest.mark.parametrize("weights", [{False: 0, True: 1, None: 0}, {False: 2, True: 3, None: 4}], ids=str)
def test_a_key_is_released_as_often_as_its_weight_says_even_if_nobody_has_it(weights):
    present = {(key,): weight * whole_weight(Fraction(1)) for key, weight in weights.items() if weight}
    releases = [KeySelection(present, [BOOLEAN], Fraction(1)).draw() for _ in range(DRAWS)]
    counts = [sum((key,) in each for each in releases) for key in weights]
    counts.append(sum((False,) in each and (True,) in each for each in releases))

    def chances(more):
        alone = [released(key, weight + more) for key, weight in weights.items()]
        return [*alone, alone[0] * alone[1]]

    assert fits(counts, DRAWS, chances(0))
    assert rejects(counts, DRAWS, chances(0), chances(1))


@pytest.mark.parametrize("epsilon", [Fraction(1, 10), Fraction(1), Fraction(5)], ids=str)
@pytest.mark.parametrize("key", PRIOR)
def test_one_person_changes_a_keys_chance_by_at_most_e_to_the_epsilon(monkeypatch, key, epsilon):
    """Exactly: it finds which draws release the key, and adds up their probabilities."""
    one, draws = whole_weight(epsilon), range(-(2**30), 2**30)
    scale = float(one / epsilon)
    monkeypatch.setattr(discovery, "_invented", lambda _: [])

    def passes(weight, drawn):
        monkeypatch.setattr(noise.Laplace, "draw", lambda _: [drawn])
        return bool(KeySelection({(key,): weight}, [BOOLEAN], epsilon).draw())

    top = draws[bisect_left(draws, True, key=lambda drawn: not passes(2**40, drawn))]

    def chance(people):
        weight = round(people * one)
        bottom = draws[bisect_left(draws, True, key=lambda drawn: drawn >= top or passes(weight, drawn))]
        return invented(key) + (1 - invented(key)) * (tail((bottom - 0.5) / scale) - tail((top - 0.5) / scale))

    for people in (0, 0.5, 1, 2, 3, 10, 30):
        fewer, more = chance(people), chance(people + 1)
        assert more / fewer <= math.exp(epsilon)
        assert (1 - fewer) / (1 - more) <= math.exp(epsilon)
    assert chance(1) > chance(0)


def test_a_query_can_show_a_key_that_nobody_has(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_invented", lambda _: [("nobody",)])
    with connect(tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": range(100), "s": ["a"] * 100}}) as db:
        monkeypatch.setattr(discovery, "INVENTION", Fraction(1, 10**9))
        rows = db.query("SELECT s, COUNT(*) FROM t GROUP BY s ORDER BY s", 1e9).rows
    assert rows == [["a", 100], ["nobody", 0]]

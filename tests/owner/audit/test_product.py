"""The quick form of `make audit`, and that the audit of a query catches faults that are planted in hushql.

No audit of sound code here raises a false alarm more than once in a million runs.
"""

from dataclasses import replace
from fractions import Fraction

import pytest

from benchmarks.audit import CASES, audited, small_world
from hushql.core import sampler
from hushql.core.accounting import Accountant
from hushql.core.mechanisms import discovery, noise, totals
from hushql.core.units.methods import Units
from hushql.planner.strategies import MECHANISMS


@pytest.fixture(scope="module")
def db():
    with small_world() as opened:
        yield opened


@pytest.mark.parametrize("name", CASES)
def test_no_violation_is_found(db, name):
    case = CASES[name]
    found = audited(db, case, 100, "heaviest")
    assert not found.violated, str(found)
    assert case.step in found.steps if case.step else not found.steps


def test_every_strategy_has_a_case():
    assert {case.mechanism for case in CASES.values()} == set(MECHANISMS) - {"clip"}


def faults(found):
    return "".join(each.replay_fault or "" for each in found.comparisons)


def test_too_little_noise_is_caught_by_the_statistics_alone(db, monkeypatch):
    """At a real epsilon of 8 the sides hardly overlap, so a miss is far rarer than 1e-6."""
    real = noise.Laplace.draw
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: real(replace(step, epsilon=step.epsilon * 8)))
    found = audited(db, CASES["count"], 500, "typical")
    assert found.violated
    assert not faults(found)


def test_an_antijoin_whose_stability_is_ignored_is_caught_by_the_replay(db, monkeypatch):
    monkeypatch.setattr(Units, "most", Fraction(1))
    assert "times its bound" in faults(audited(db, CASES["cap, antijoin"], 100))


def test_a_scale_that_follows_the_data_is_caught(db, monkeypatch):
    def peek(accountant, exact, epsilon, sums, needs_bound):
        largest = max(edge for edge, *_ in exact.pooled)
        return totals.Finding(largest), epsilon - Fraction(1, largest)

    monkeypatch.setattr(totals, "bound_for", peek)
    assert "another size or scale" in faults(audited(db, CASES["ladder"], 100))


def test_keys_from_the_data_are_caught_by_removing_the_rarest(db, monkeypatch):
    real = Accountant.take

    def exact_keys(accountant, step):
        return (
            dict(sorted(step.weights.items())) if isinstance(step, discovery.KeySelection) else real(accountant, step)
        )

    monkeypatch.setattr(Accountant, "take", exact_keys)
    found = db.audit(CASES["discovered keys"].sql, 40, runs=100, neighbours="rarest")
    assert [(each.unit, each.violated) for each in found.comparisons] == [("id = 0", True)]


def test_an_exact_value_beside_the_noisy_ones_is_caught(db, monkeypatch):
    real = totals.measure

    def leaky(accountant, total, found, width):
        columns, bound = real(accountant, total, found, width)
        return columns | {total.bound_column: found[0].clipped(1)[0][0]}, bound

    monkeypatch.setattr(sampler, "measure", leaky)
    found = audited(db, CASES["count"], 300)
    assert "release different values" in faults(found)
    assert found.worst.audit.violated

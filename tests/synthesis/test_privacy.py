"""Every stage of a synthesis goes through one accountant, and no person moves its input past the bound."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import hushql
from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Numbered, Project
from hushql.algebra.types import INTEGER
from hushql.core.accounting import Accountant, Overdraft
from hushql.core.mechanisms import marginals
from hushql.core.request import Cost, Method, Request
from hushql.core.stages import Stages
from hushql.synthesis import steps
from tests.support import database
from tests.support.neighbours import Rows, assert_private
from tests.synthesis import shop

ORDERS = "SELECT town, pay, price FROM orders JOIN people ON person = id"
PEOPLE = "SELECT joined, pay > (SELECT median(pay) FROM people) AS rich FROM people"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    sides = (shop.tables(300), shop.tables(300, odd=("Nowhere", 1e308, 2_000)))
    one, other = (database.connect(tmp_path_factory.mktemp("side"), shop.POLICY, each) for each in sides)
    with one, other:
        yield one, other


@pytest.mark.parametrize(("side", "sql"), [(1, ORDERS), (0, PEOPLE)])
def test_an_odd_person_changes_nothing_but_through_the_noise(pair, sql, side):
    run = assert_private(pair[side], pair[1 - side], Rows(sql), epsilon=30, seed=side)
    assert run.status == "answered"
    assert ("noisy_max" if side else "rank") in {each.step.kind for each in run.steps}


def test_the_auditor_replays_it_and_convicts_a_bound_that_is_not_kept(pair, monkeypatch):
    def audit():
        return pair[1].audit("SELECT town, plan FROM orders, people WHERE person = id", 20, remove=300)

    found = audit()
    assert (found.violated, found.mechanism, found.steps) == (False, "synthetic", ["keys", "laplace"])
    honest = marginals.joint_weights
    monkeypatch.setattr("hushql.core.stages.joint_weights", lambda units, codes, bound: honest(units, codes, 2 * bound))
    assert "times its bound" in audit().worst.replay_fault


def test_a_step_past_the_charge_is_stopped(pair, monkeypatch):
    monkeypatch.setattr(steps.Purse, "take", lambda purse, epsilon: Fraction(epsilon) * 2)
    with pytest.raises(Overdraft, match="The query was charged"):
        pair[0].synthesize("SELECT plan, town FROM people", 1)


def stages_of(db):
    return Stages(db._engine, db._engine.run, Decimal(10**9), Accountant(Cost(Fraction(10**9))))


def test_a_person_weighs_at_most_the_bound_and_a_stray_code_raises_nothing(pair):
    scan, [person] = pair[1]._engine.catalog.scan("orders", "person")
    codes = Project(scan, {Column(INTEGER): call("subtract", call("multiply", person, 10**6), 299 * 10**6)})
    counts = stages_of(pair[1]).marginals(codes, [2], 2).measure((0,), Fraction(10**8))
    # The odd person's 2,000 rows are past the last code. A third of the others have one row.
    assert counts == pytest.approx([500, 2], abs=1e-3)


def test_a_choice_takes_the_worst_fit_whatever_is_expected(pair):
    scan, [age] = pair[0]._engine.catalog.scan("people", "age")
    table = stages_of(pair[0]).marginals(Project(scan, {Column(INTEGER): call("remainder", age, 1)}), [1], 1)
    for expected, worst in [([300, 200, 350], 1), ([np.nan, np.inf, -1], 1)]:
        assert table.choose([((0,), np.array([each]), 0) for each in expected], Fraction(10**8)) == worst


def test_a_stage_is_certified(pair):
    stages, (scan, [age]) = stages_of(pair[0]), pair[0]._engine.catalog.scan("people", "age")
    with pytest.raises(hushql.QueryRefused, match="row numbers"):
        stages.marginals(Numbered(scan, Column(INTEGER)), [2, 2], 1)
    with pytest.raises(hushql.EngineError, match="mixes units"):
        stages.release([Request(scan, (), None, (), method=Method.STABLE)])
    for bound in (0, -1, 1.5, 2**40):
        with pytest.raises(hushql.EngineError, match="malformed"):
            stages.marginals(Project(scan, {age: age}), [2], bound)

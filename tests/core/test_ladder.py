"""The ladder's entries add up to the true sums, and one owner moves them by at most 1, whatever the guide asks."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import hushql
from hushql.core.accounting import Accountant
from hushql.core.bounding.clip import STEPS
from hushql.core.bounding.rounds import EDGES, Finding, Round
from hushql.core.bounding.search import choose_distinct_bound
from hushql.core.mechanisms import noise
from hushql.core.request import Cost
from hushql.estimation.guide import Guide
from hushql.owner.audit.replay import use_of_bounds
from tests.support.database import connect
from tests.support.neighbours import assert_private, observe

POLICY = '[tables.sales]\nunit = "buyer"\ncolumns.shop = { values = [0, 1, 2] }'
BY_SHOP = "SELECT shop, sum(amount) FROM sales GROUP BY shop"
OCTAVES = tuple(2**octave for octave in range(91))


def sales(*extra):
    """Three hundred buyers of very different sizes and both signs, and one more who adds `extra` to the shops."""
    rng = np.random.default_rng(3)
    amounts = np.rint(rng.choice([1, 1, -1], 900) * 10 ** rng.uniform(0, 6, 900)).astype(int).tolist()
    buyers, shops = [*np.arange(900) // 3, *[999] * len(extra)], [*np.arange(900) % 3, *range(len(extra))]
    return {"sales": {"buyer": buyers, "shop": shops, "amount": [*amounts, *extra]}}


def guide_asks(monkeypatch, *rounds):
    """Has every guide measure these rounds and then clip at 1. Returns the list that gathers the readings."""
    readings = []

    def guide(_, task):
        readings.extend(task.measure(replace(each, epsilon=task.epsilon * each.epsilon)) for each in rounds)
        return Finding(1)

    monkeypatch.setattr(Guide, "__call__", guide)
    return readings


@pytest.mark.parametrize("rungs", [OCTAVES[:30], EDGES[:120], (5, 7, 2**20, 3 * 2**22)])
def test_rungs_times_entries_are_the_true_sums(tmp_path, monkeypatch, rungs):
    """The noise is real, and is under 1e-8 of an owner."""
    third = Fraction(1, 4)
    apart, netted, pooled = (Round(rungs, third, *each) for each in ((len(rungs), 0), (len(rungs), 99_999), (0, 0)))
    readings, amounts = guide_asks(monkeypatch, apart, netted, pooled), np.reshape(sales()["sales"]["amount"], (-1, 3))
    with connect(tmp_path, POLICY, sales()) as db:
        db.query(BY_SHOP, 1e11)
    positive, negative = np.maximum(amounts, 0).sum(axis=0), np.maximum(-amounts, 0).sum(axis=0)
    assert np.array(rungs) @ readings[0].by_cell == pytest.approx(np.array([positive, negative]), rel=1e-5)
    assert np.array(rungs) @ readings[1].by_cell[0] == pytest.approx(positive - negative, rel=1e-5)
    assert readings[2].pooled @ np.array(rungs) == pytest.approx([positive.sum(), negative.sum()], rel=1e-5)
    assert not readings[1].by_cell[1].any()


@pytest.mark.parametrize(
    "extra",
    [(1,), (7, -1), (2**20,), (2**20 + 1,), (2**20 - 3, 1, -1), (7 * 2**50 + 1, 1, 1), (-(2**62), 2**62, 12_345)],
    ids=str,
)
def test_one_more_owner_moves_any_round_by_at_most_one(tmp_path, monkeypatch, extra):
    """The owner lies on a rung, just beside one, or far above them all."""
    rng, share = random.Random(0), Fraction(1, 20)
    ladders = [EDGES, OCTAVES, (1,), *(tuple(sorted(rng.sample(EDGES[:100], size))) for size in (1, 2, 5, 20))]
    rounds = [Round(each, share, len(each)) for each in ladders]
    rounds += [Round(each, share, rng.randint(0, len(each)), rng.randint(0, len(each))) for each in ladders]
    guide_asks(monkeypatch, *rounds)
    with connect(tmp_path / "a", POLICY, sales()) as one, connect(tmp_path / "b", POLICY, sales(*extra)) as other:
        ours = assert_private(one, other, BY_SHOP).steps
        theirs = observe(other, BY_SHOP, 1, playback=ours).steps
    # On a ladder that starts at 1 the owner's whole weight shows, so a smaller bound would fail here.
    assert use_of_bounds(ours[:1], theirs[:1], Cost(Fraction(1))) > 0.999


@pytest.mark.parametrize("epsilon", [0.01, 1, 30, 1e9])
@pytest.mark.parametrize(
    "sql",
    [
        BY_SHOP,
        "SELECT count(*), avg(amount * 0.37) FROM sales",
        "SELECT abs(amount % 100), sum(amount) FROM sales GROUP BY 1",
        "SELECT shop, count(DISTINCT amount) FROM sales GROUP BY shop",
        "SELECT count(DISTINCT amount % 7) FROM sales",
    ],
)
def test_the_real_guide_sees_only_noisy_readings(tmp_path, sql, epsilon):
    with connect(tmp_path / "a", POLICY, sales()) as one, connect(tmp_path / "b", POLICY, sales(10**12, -5)) as other:
        assert assert_private(one, other, sql, epsilon).status == "answered"


def test_every_entry_gets_noise_whether_or_not_anybody_is_there(tmp_path, monkeypatch):
    """A draw is exactly 0 with a chance of 1e-12, and there are 546."""
    readings = guide_asks(monkeypatch, Round(OCTAVES, Fraction(1, 2), len(OCTAVES)))
    with connect(tmp_path, POLICY, sales()) as db:
        db.query(BY_SHOP, 0.004)
    assert readings[0].by_cell.shape == (2, 91, 3)
    assert readings[0].by_cell.all()
    assert readings[0].scale == pytest.approx(500 * (1 + 3 * 18 / STEPS), rel=1e-12)


@pytest.mark.parametrize("rungs", [(9,), (4, 2), (4, 4), (0, 1), (np.int64(4),), (4.0,)])
def test_rungs_must_be_ascending_edges(tmp_path, monkeypatch, rungs):
    guide_asks(monkeypatch, Round(rungs, Fraction(1, 2)))
    with connect(tmp_path, POLICY, sales()) as db, pytest.raises(hushql.EngineError, match="malformed"):
        db.query(BY_SHOP, 1)


def test_a_bound_must_be_an_edge_and_the_ladder_ends_with_it(tmp_path, monkeypatch):
    tasks, bounds = [], [4, np.int64(4)]
    monkeypatch.setattr(Guide, "__call__", lambda _, task: tasks.append(task) or Finding(bounds.pop()))
    with connect(tmp_path, POLICY, sales()) as db:
        with pytest.raises(hushql.EngineError, match="malformed"):
            db.query(BY_SHOP, 1)
        db.query(BY_SHOP, 1)
    with pytest.raises(hushql.EngineError, match="malformed"):
        tasks[-1].measure(Round(OCTAVES, Fraction(1, 10**6)))


def test_a_guide_cannot_overspend(tmp_path, monkeypatch):
    readings = guide_asks(monkeypatch, *[Round(OCTAVES, Fraction(2, 5))] * 3)
    with connect(tmp_path, POLICY, sales()) as db, pytest.raises(hushql.EngineError, match="more than the charge"):
        db.query(BY_SHOP, 1)
    assert len(readings) == 2


def test_a_distinct_count_keeps_each_owners_values_while_they_are_new(monkeypatch):
    monkeypatch.setattr(noise.NoisyMax, "draw", lambda step: step.scores.index(max(step.scores)))
    epsilon = Fraction(100)
    found, _ = choose_distinct_bound(Accountant(Cost(epsilon)), lambda kept: 1000 * min(kept, 8), epsilon, 1)
    assert found.bound == 8

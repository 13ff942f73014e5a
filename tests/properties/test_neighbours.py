"""On databases that differ by one unit, any query has the same status, and moves no more than its noise hides."""

import random

import pyarrow.compute as pc
import pytest

from hushql.core.bounding.clip import Buckets
from hushql.core.mechanisms import ladder
from tests.properties import world
from tests.properties.queries import Generator
from tests.support import database
from tests.support.neighbours import assert_private

CASES = 25


def check_batch(seed, folder):
    rng = random.Random(seed)
    policy, base = world.policy(rng, row_owners=True), world.untidy(rng)
    sides = [base, world.merged(base, world.one_more_unit(rng, base, policy))]
    rng.shuffle(sides)
    one, other = (database.connect(folder / str(i), policy, world.tables(rows, rng)) for i, rows in enumerate(sides))
    answered = 0
    with one, other:
        if seed % 2:
            one.prepare()
        for case in range(CASES):
            sql = Generator(rng, tame=False).query()
            try:
                answered += assert_private(one, other, sql, rng.choice([1, 1000]), seed=case).status == "answered"
            except Exception as error:
                raise AssertionError(f"{error}\n{sql}") from error
    return answered


def test_one_more_unit_changes_no_more_than_is_certified(batch, tmp_path, record_property):
    answered = check_batch(batch, tmp_path)
    record_property("answered", answered)
    assert answered >= CASES // 4, "too few queries were answered for this to mean much"


def test_the_check_fails_if_an_owner_weighs_more_than_one(tmp_path, monkeypatch):
    clipped, weights = Buckets.clipped, ladder._weights

    def unclipped(buckets, bound):
        _, steps, sensitivity = clipped(buckets, bound)
        rows = buckets.rows.filter(pc.field("part") >= 0)
        return [exact * steps // bound for exact in buckets._sums(rows, "exact")], steps, sensitivity

    monkeypatch.setattr(Buckets, "clipped", unclipped)
    monkeypatch.setattr(ladder, "_weights", lambda *given: [(*at, 2 * weight) for *at, weight in weights(*given)])
    with pytest.raises(AssertionError, match="laplace moved"):
        for seed in range(4):
            check_batch(seed, tmp_path / str(seed))

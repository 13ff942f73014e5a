"""On neighbours, with the same noisy values forced, `within` makes the same charges in the same order."""

from fractions import Fraction

import numpy as np
import pytest

from hushql.core import release
from hushql.core.request import Cost
from hushql.owner.audit.replay import Tape, use_of_bounds
from tests.within.conftest import people

CAP = 5


def observe(db, sql, monkeypatch, playback=None):
    tape = Tape(Cost(Fraction(CAP)), playback)
    monkeypatch.setattr(release, "Accountant", lambda _: tape)
    result = db.query(sql, CAP, within=0.05)
    return tape.taken, [(each.sql, each.epsilon, each.delta) for each in db.budget().history], result


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT town, sum(pay) FROM people GROUP BY town",
        "SELECT pet, count(*) FROM people GROUP BY pet",
        "SELECT avg(pay) FROM people",
    ],
)
def test_the_odd_person_changes_no_charge(connect, monkeypatch, sql):
    rows, odd = people(1000), {"id": 7777, "town": "Ayr", "age": 100, "pet": "axolotl", "pay": 1e9}
    more = {name: np.append(values, odd[name]) for name, values in rows.items()}
    steps, charges, result = observe(connect(rows=more, name="with"), sql, monkeypatch)
    replayed, *theirs = observe(connect(rows=rows, name="without"), sql, monkeypatch, steps)
    assert [charges, result] == theirs
    assert len(charges) > 1
    use_of_bounds(steps, replayed, Cost(Fraction(sum(epsilon for _, epsilon, _ in charges))))

"""The replay catches a fault that is planted in `within`. It uses no statistics, so it raises no false alarm."""

from decimal import Decimal

import pytest

import hushql
from benchmarks.audit import CASES, small_world
from hushql.core import sampler
from hushql.within.series import Series


def test_a_charge_that_follows_the_exact_count_is_caught(monkeypatch):
    measure, judge, exact = sampler.measure, Series.judge, []

    def watched(accountant, total, found, width):
        exact.append(found[0].clipped(1)[0][0])
        return measure(accountant, total, found, width)

    def peeking(series, result):
        result = judge(series, result)
        series.next = Decimal("0.2" if exact[-1] == max(exact) else "0.1") if len(series.charges) == 1 else None
        return result

    monkeypatch.setattr(sampler, "measure", watched)
    monkeypatch.setattr(Series, "judge", peeking)
    with small_world() as db:
        found = db.audit(CASES["count"].sql, 1, runs=100, neighbours="typical", within=0.05)
        assert found.comparisons[0].replay_fault
        with pytest.raises(hushql.Error, match="within is for one query"):
            db.audit({"people": CASES["count"].sql}, 1, within=0.05)

"""The time limit covers the whole of a query, and its error says whether the query was charged."""

import time
from fractions import Fraction
from types import SimpleNamespace

import pytest

import hushql
from hushql import deadline, querying
from hushql.core import release
from hushql.core.mechanisms import noise
from hushql.deadline import check_time, paused, time_limit
from tests.support.database import connect

POLICY = '[source]\ntimeout = 100\n[tables.people]\nunit = "id"\n'
COUNT = "SELECT count(*) FROM people"


@pytest.fixture
def clock(monkeypatch):
    """The limits' clock, which a test puts forward by adding to `skipped`."""
    clock = SimpleNamespace(skipped=0, monotonic=lambda: time.monotonic() + clock.skipped)
    monkeypatch.setattr(deadline, "time", clock)
    return clock


@pytest.mark.parametrize(
    ("module", "step", "ask", "spent"),
    [
        (querying, "plan_sql", "explain", 0),
        (querying, "plan_sql", "query", 0),
        (release, "check_requests", "query", 0),
        (noise, "scale_for", "query", 1),
        (querying, "release", "query", 1),
    ],
)
def test_the_policys_timeout_covers_each_step(tmp_path, monkeypatch, clock, module, step, ask, spent):
    real = getattr(module, step)

    def slow(*arguments):
        done = real(*arguments)
        clock.skipped += 101
        return done

    with connect(tmp_path, POLICY, {"people": {"id": range(100)}}) as db:
        monkeypatch.setattr(module, step, slow)
        with pytest.raises(hushql.EngineError, match="was charged" if spent else "No budget was spent"):
            getattr(db, ask)(COUNT, 1)
        assert db.budget().epsilon.spent == spent


@pytest.mark.parametrize("cores", [1, 2])
def test_drawing_noise_stops_between_batches(monkeypatch, clock, cores):
    batches = []

    def draw(values):
        batches.append(len(values))
        clock.skipped = 2
        return list(values)

    monkeypatch.setattr(noise.os, "cpu_count", lambda: cores)
    monkeypatch.setattr(noise, "_laplace", lambda scale: draw)
    values = list(range(100_001))
    with time_limit(1), pytest.raises(hushql.EngineError, match="timed out"):
        noise.Laplace(values, 1, Fraction(1)).draw()
    assert sum(batches) <= 5_000 * cores
    assert noise.Laplace(values, 1, Fraction(1)).draw() == values


def test_a_pause_does_not_count_and_an_inner_limit_cannot_lengthen_an_outer(clock):
    with time_limit(10), time_limit(1000):
        with paused():
            clock.skipped += 50
            check_time()
        check_time()
        clock.skipped += 11
        with pytest.raises(hushql.EngineError):
            check_time()

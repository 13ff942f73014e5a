"""Every engine moves times between zones as Python does, and the operators' ranges are exact."""

from datetime import datetime, timedelta
from itertools import combinations_with_replacement

import pytest

import hushql
from hushql.algebra import zones
from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.ranges import Range, number, range_of
from hushql.algebra.relations import Project
from hushql.algebra.tables import rows_of
from hushql.algebra.types import TIMESTAMP

OPERATORS = ("to_local", "from_local")
ZONES = ("America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Europe/Dublin", "CET", "Etc/GMT+5")
CHANGES = ("2024-03-10", "2024-11-03", "2024-04-06", "2024-10-05", "2011-12-29", "2024-03-31", "2024-10-27")
TICK = timedelta(microseconds=1)


def around(day, halves=96):
    starts = [datetime.fromisoformat(day) + timedelta(minutes=30 * i) for i in range(halves)]
    return [each for start in starts for each in (start - TICK, start)]


def test_every_engine_agrees_where_clocks_change(backend, tmp_path):
    times = [datetime.max, datetime(2100, 7, 1), *(each for day in CHANGES for each in around(day))]
    with backend.connect(tmp_path, "[tables.t]\npublic = true", {"t": {"x": times}}) as db:
        scan, (x,) = db._engine.catalog.scan("t", "x")
        uses = [(operator, zone) for operator in OPERATORS for zone in ZONES]
        relation = Project(scan, {x: x} | {Column(TIMESTAMP): call(name, x, zone) for name, zone in uses})
        db._engine.check(relation)
        rows = list(rows_of(db._engine.run(relation), relation.columns))
    assert len(rows) == len(times)
    assert not [
        (use, time, found)
        for time, *results in rows
        for use, found in zip(uses, results, strict=True)
        if found != zones.shifted(use[0], time, use[1])
    ]


def test_a_zone_that_the_engine_lacks_is_refused_without_a_row(backend, tmp_path, monkeypatch):
    monkeypatch.setitem(zones.zone_names(), "mars/olympus", "Mars/Olympus")
    with backend.connect(tmp_path, "[tables.t]\npublic = true", {"t": {"x": [datetime.min]}}) as db:
        if backend.name != "duckdb":
            monkeypatch.setattr(db._engine._local, "check", lambda _: None)
        scan, (x,) = db._engine.catalog.scan("t", "x")
        with pytest.raises(hushql.QueryRefused, match="does not know the time zone Mars/Olympus"):
            db._engine.check(Project(scan, {Column(TIMESTAMP): call("to_local", x, "Mars/Olympus")}))


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("day", CHANGES[:2])
def test_the_range_is_exact(operator, day):
    x, times = Column(TIMESTAMP), around(day, 18)
    moved = [number(zones.shifted(operator, each, ZONES[0])) for each in times]
    for i, j in combinations_with_replacement(range(len(times)), 2):
        found = range_of(call(operator, x, ZONES[0]), {x: Range(number(times[i]), number(times[j]))})
        assert found == Range(min(moved[i : j + 1]), max(moved[i : j + 1]))

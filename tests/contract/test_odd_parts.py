"""One person's odd row does not name a column, exhaust memory, or leave the calendar."""

import json
from datetime import date, datetime

import duckdb
import pandas as pd
import pytest

import hushql
from hushql.algebra.types import DATE, TIMESTAMP
from hushql.engines.files.jsonlines import records_in
from hushql.engines.files.values import parsed

POLICY = 'version = 1\n[budget]\nepsilon = 1e9\n[tables.t]\nunit = "id"\ncolumns."event.kind" = { type = "text" }'


@pytest.mark.parametrize("value", ["event.secret", "event.secrte", "event", "lists", "lists.secret"])
def test_the_keys_of_private_dictionaries_do_not_show(tmp_path, value):
    refusals = []
    for extra in ([], [{"kind": "b", "secret": 1}]):
        events = [{"kind": "a"}] * 3 + extra
        frame = pd.DataFrame({"id": range(len(events)), "event": events, "lists": [[each] for each in events]})
        (folder := tmp_path / str(len(extra))).mkdir()
        (folder / "hushql.toml").write_text(POLICY)
        with hushql.connect(folder / "hushql.toml", tables={"t": frame}) as db:
            assert db.query("SELECT count(*) FROM t WHERE event.kind = 'a'", 1e6).rows == [[3]]
            with pytest.raises(hushql.QueryRefused) as refusal:
                db.query(f"SELECT count({value}) FROM t", 1)
        refusals.append(str(refusal.value))
    assert refusals[0] == refusals[1]


def test_a_long_key_is_not_repeated_for_each_part_under_it(tmp_path):
    line = json.dumps({"k" * 10_000: dict.fromkeys(range(1_000), 0), "event": {"kind": "a"}})
    (path := tmp_path / "t.jsonl").write_text(line)
    (record,) = records_in(str(path), None, True)
    assert record["event.kind"] == "a"
    assert sum(map(len, record)) < len(line)


@pytest.mark.parametrize(
    ("spelt", "kind", "zone", "wanted"),
    [
        ("0001-01-01 00:00:00", TIMESTAMP, "Asia/Tokyo", datetime.min),
        ("9999-12-31 23:00:00", TIMESTAMP, "America/New_York", datetime.max),
        ("0001-01-01 00:00:00Z", DATE, "America/New_York", date.min),
        ("9999-12-31 23:00:00Z", DATE, "Asia/Tokyo", date.max),
        ("nonsense", TIMESTAMP, "Asia/Tokyo", None),
    ],
)
def test_a_time_read_in_a_zone_stays_in_the_calendar(spelt, kind, zone, wanted):
    with duckdb.connect() as plain:
        sql = f"SELECT {parsed('x', kind, None, zone)} IS NOT DISTINCT FROM $2 FROM (SELECT $1 AS x)"
        assert plain.execute(sql, [spelt, wanted]).fetchall() == [(True,)]


def test_one_persons_key_is_not_in_everybodys_text(tmp_path):
    (tmp_path / "hushql.toml").write_text(POLICY.replace('"event.kind"', "event"))
    frame = pd.DataFrame({"id": range(5), "event": [{"kind": "a"}] * 3 + [{"kind": "b", "secret": 1}, None]})
    with hushql.connect(tmp_path / "hushql.toml", tables={"t": frame}) as db:
        sql = "SELECT count_if(event LIKE '%secret%'), count_if(event->>'kind' = 'a'), count(event) FROM t"
        assert db.query(sql, 1e6).rows == [[1, 3, 4]]

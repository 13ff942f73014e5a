"""A quoted timestamp with an offset counts the rows that the database would count, on every engine.

At epsilon 1e9, the chance that noise changes a count is far below 1e-6.
"""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest

import hushql
from tests.support import database

POLICY = '[tables.t]\nunit = "u"'
HOURS = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(72)]
COLUMNS = {
    "u": list(range(72)),
    "moment": pa.array(HOURS, pa.timestamp("us", "UTC")),
    "local": pa.array(HOURS, pa.timestamp("us")),
}
MIDNIGHT = "'2024-01-02 00:00:00-05'"


@pytest.mark.parametrize("unit", ["us", "ms"])
def test_an_offset_counts_only_beside_a_column_with_a_zone(backend, tmp_path, unit):
    columns = {"moment": pa.array(HOURS, pa.timestamp(unit, "UTC")), "local": pa.array(HOURS, pa.timestamp(unit))}
    counts = ", ".join(f"count_if({column} < {MIDNIGHT})" for column in (*columns, "moment::TIMESTAMP"))
    with backend.connect(tmp_path, POLICY, {"t": COLUMNS | columns}) as db:
        assert db.query(f"SELECT {counts} FROM t", 1e9).rows == [[29, 24, 24]]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zones")
    with database.connect(folder, POLICY, {"t": COLUMNS}) as db, database.plain(folder) as plain:
        plain.execute("SET TimeZone = 'UTC'")
        yield db, plain


@pytest.mark.parametrize(
    "rows",
    [
        "t WHERE moment >= '2024-01-02T00:00:00+05:30'",
        "t WHERE moment < '2024-01-02 00:00:00 America/New_York'",
        "t WHERE moment < '2024-01-02T03:00:00Z'",
        f"t WHERE moment BETWEEN {MIDNIGHT} AND '2024-01-03 00:00:00+0100'",
        f"t WHERE moment IN ({MIDNIGHT}, '2024-01-01 02:00:00+03') AND hour(moment) = 5",
        f"t WHERE moment + INTERVAL 1 DAY < {MIDNIGHT}",
        f"t WHERE greatest(moment, {MIDNIGHT}) = moment",
        f"t WHERE date_diff('hour', {MIDNIGHT}, moment) > 3",
        f"t WHERE moment < TIMESTAMP {MIDNIGHT}",
        f"(SELECT u, min(moment) AS first FROM t GROUP BY u) WHERE first < {MIDNIGHT}",
        f"(SELECT u FROM t GROUP BY u HAVING max(moment) < {MIDNIGHT})",
        f"(SELECT moment FROM t UNION ALL SELECT moment FROM t) AS v(w) WHERE w < {MIDNIGHT}",
        f"t a WHERE (SELECT max(moment) FROM t b WHERE a.u = b.u) < {MIDNIGHT}",
        f"(SELECT local AS moment FROM t) WHERE moment < {MIDNIGHT}",
        f"t WHERE moment::TIMESTAMP < {MIDNIGHT} OR moment = {MIDNIGHT}",
        f"t WHERE moment::DATE + INTERVAL 1 HOUR < {MIDNIGHT}",
        f"t WHERE CASE WHEN moment > '2024-01-01' THEN local END < {MIDNIGHT}",
        f"t WHERE CASE WHEN local > '2024-01-01' THEN moment END < {MIDNIGHT}",
        f"t WHERE local + INTERVAL (minute(moment)) HOUR < {MIDNIGHT}",
        f"(SELECT u, moment::TIMESTAMP AS w FROM t GROUP BY u, moment) WHERE w < {MIDNIGHT}",
        f"(SELECT u, moment::TIMESTAMP AS w FROM t GROUP BY ALL) WHERE w < {MIDNIGHT}",
        f"(SELECT u FROM t GROUP BY u HAVING max(moment)::TIMESTAMP < {MIDNIGHT})",
        f"(SELECT u FROM t GROUP BY u HAVING max(local) FILTER (moment > '2024-01-01') < {MIDNIGHT})",
    ],
)
def test_the_count_is_the_databases(both, rows):
    db, plain = both
    sql = f"SELECT count(*) FROM {rows}"
    assert db.query(sql, 1e9).rows == [list(plain.execute(sql).fetchall()[0])]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (f"moment < {MIDNIGHT} + INTERVAL 1 DAY", "would be lost"),
        ("moment < '2024-01-02 00:00:00 Nowhere/Else'", "not a known moment"),
        (f"moment IN (SELECT x FROM (VALUES ({MIDNIGHT})) AS v(x))", "drop the time zone"),
    ],
)
def test_a_zone_that_cannot_be_honoured_is_refused(both, condition, cause):
    with pytest.raises(hushql.QueryRefused, match=cause):
        both[0].query(f"SELECT count(*) FROM t WHERE {condition}", 1)


def connect(folder, table, frames=None):
    budget = {"epsilon": 1e12, "ledger": str(folder / "ledger")}
    return hushql.connect({"version": 1, "budget": budget, "tables": {"t": {"unit": "u", **table}}}, frames)


def test_a_frames_zone_is_honoured(tmp_path):
    frame = {**COLUMNS, "moment": pa.array(HOURS, pa.timestamp("ns", "Asia/Tokyo"))}
    with connect(tmp_path, {}, {"t": frame}) as db:
        assert db.query(f"SELECT count(*) FROM t WHERE moment < {MIDNIGHT}", 1e9).rows == [[29]]


def test_one_moment_is_the_same_however_a_text_file_spells_it(tmp_path):
    same = ["2024-01-02 05:00:00", "2024-01-02T05:00:00Z", "2024-01-02 00:00:00-05", "2024-01-02 07:00:00 +0200"]
    same += ["2024-01-02 00:00:00 America/New_York", "2024-01-02 05:00:00 UTC"]
    odd = ["2024-01-02 05:00:00 Nowhere/Else", "9999-12-31 23:00:00-05", "294247-01-10 04:00:54 EST", "infinity"]
    (tmp_path / "t.csv").write_text("u,moment\n" + "".join(f"{i},{each}\n" for i, each in enumerate(same + odd)))
    with connect(tmp_path, {"path": str(tmp_path / "t.csv"), "columns": {"moment": {"type": "timestamp"}}}) as db:
        assert db.query(f"SELECT count_if(moment = {MIDNIGHT}), count(moment) FROM t", 1e9).rows == [[6, 6]]

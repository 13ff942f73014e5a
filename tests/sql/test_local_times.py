"""With `source.time_zone`, a day is the business's day, as it is in DuckDB with that zone set.

At epsilon 1e9, the chance that noise changes a count is far below 1e-6.
"""

from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest

import hushql
from tests.support import database
from tests.support.agreement import unmatched

# Every 50 minutes, across both of 2024's changes of the clocks in New York and on Lord Howe Island.
STARTS = [datetime(2024, 3, 9), datetime(2024, 4, 5, 12), datetime(2024, 10, 31, 20), datetime(2024, 11, 2, 20)]
TIMES = [start + timedelta(minutes=50 * step) for start in STARTS for step in range(60)]
COLUMNS = {
    "u": range(len(TIMES)),
    "moment": pa.array(TIMES, pa.timestamp("us", "UTC")),
    "plain": pa.array(TIMES, pa.timestamp("us")),
    "day": [each.date() for each in TIMES],
    "written": [
        f"{each}{['', 'Z', '-05', ' +05:30', '+0100'][i % 5]}".replace(" +", "+") for i, each in enumerate(TIMES)
    ],
}


def policy(zone):
    return f'[source]\ntime_zone = "{zone}"\n[tables.t]\nunit = "u"\nunique = ["u"]\n[tables.p]\npublic = true'


@pytest.fixture(scope="module", params=["America/New_York", "Australia/Lord_Howe", "UTC"])
def both(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    with (
        database.connect(folder, policy(request.param), {"t": COLUMNS, "p": COLUMNS}) as db,
        database.plain(folder) as plain,
    ):
        plain.execute(f"SET TimeZone = '{request.param}'")
        yield db, plain


@pytest.mark.parametrize(
    "values",
    [
        "moment::DATE, date(moment), moment::TIMESTAMP, hour(moment), dayname(moment), last_day(moment)",
        "strftime(moment, '%d %H:%M'), epoch(moment), epoch(plain), epoch(date_trunc('day', moment))",
        "date_trunc('week', moment)::TIMESTAMP, date_trunc('day', moment) = day, moment < plain, moment >= day",
        "epoch(moment - INTERVAL 1 DAY), epoch(moment + INTERVAL 24 HOUR), epoch(moment + INTERVAL '2 months 2 hours')",
        "epoch(date_trunc('day', moment) + INTERVAL 5 HOUR), epoch(date_trunc('day', moment) - INTERVAL 1 DAY)",
        "moment < '2024-03-10 02:30', moment >= '2024-11-03 01:30', moment < '2024-11-03 01:30:00-04'",
        "plain < TIMESTAMPTZ '2024-11-03 05:30:00Z', plain < TIMESTAMPTZ '2024-04-06 01:00:00+09', moment > "
        "DATE '2024-03-10'",
        "date_trunc('day', moment) >= '2024-03-10 00:00:00-08', date_trunc('month', moment) = '2024-11-01'",
        "moment AT TIME ZONE 'Asia/Kolkata', epoch(plain AT TIME ZONE 'europe/paris'), timezone('UTC', moment)",
        "plain AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo', (plain AT TIME ZONE 'Asia/Tokyo')::DATE",
        "date_trunc('day', moment) AT TIME ZONE 'UTC', hour(moment AT TIME ZONE 'America/New_York')",
        "epoch(plain::TIMESTAMPTZ), epoch(day::TIMESTAMPTZ), epoch(written::TIMESTAMPTZ)",
        "epoch(coalesce(CASE WHEN u % 2 = 0 THEN plain END, moment)), hour(greatest(moment, day))",
        "date_diff('day', TIMESTAMPTZ '2024-03-01 23:00', moment), date_diff('minute', DATE '2024-03-10', moment)",
        "hour(min(moment) OVER (PARTITION BY day)), hour(lag(moment) OVER (ORDER BY u)), hour((SELECT "
        "max(moment) FROM p))",
        "count(*) OVER (ORDER BY moment RANGE INTERVAL 24 HOUR PRECEDING)",
        "time_bucket(INTERVAL 1 DAY, moment, 'Asia/Tokyo') AT TIME ZONE 'UTC'",
    ],
)
def test_each_value_is_the_databases(both, values):
    db, plain = both
    sql = f"SELECT u, {values} FROM p ORDER BY u"
    assert db.query(sql, 1).rows == list(map(list, plain.execute(sql).fetchall()))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT moment::DATE, count(*) FROM t GROUP BY 1",
        "SELECT year(moment), month(moment), day(moment), count(*) FROM t WHERE moment >= '2024-11-01' AND "
        "moment < '2024-11-05' GROUP BY ALL HAVING count(*) > 0",
        "SELECT year(moment), month(moment), count(*) FROM t WHERE moment >= '2024-10-31 22:00' AND moment < "
        "'2024-11-01 09:00' GROUP BY ALL HAVING count(*) > 0",
        "SELECT hour(w), count(*) FROM (SELECT moment FROM t UNION ALL SELECT plain FROM t) v(w) GROUP BY 1",
        "SELECT d::DATE, count(*) FROM t JOIN range(TIMESTAMPTZ '2024-03-09', TIMESTAMPTZ '2024-03-11', "
        "INTERVAL 1 DAY) r(d) ON d = date_trunc('day', moment) GROUP BY 1",
        "SELECT epoch(d) FROM range(TIMESTAMPTZ '2024-11-03', TIMESTAMPTZ '2024-11-04', INTERVAL 1 HOUR) r(d)",
    ],
)
def test_the_groups_are_the_databases(both, sql):
    db, plain = both
    assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


@pytest.fixture(scope="module")
def new_york(tmp_path_factory):
    with database.connect(
        tmp_path_factory.mktemp("york"), policy("America/New_York"), {"t": COLUMNS, "p": COLUMNS}
    ) as db:
        yield db


def test_a_range_of_moments_makes_its_local_days_public(new_york):
    for key in ("date_trunc('day', moment)", "moment::DATE", "time_bucket(INTERVAL 1 DAY, moment)"):
        sql = f"SELECT {key}, count(*) FROM t WHERE moment >= '2024-03-09' AND moment < '2024-03-13' GROUP BY 1"
        days = [str(row[0])[:10] for row in new_york.query(sql, 0.1).rows]
        assert days == ["2024-03-09", "2024-03-10", "2024-03-11", "2024-03-12"]


def test_a_moment_is_shown_as_a_local_time_and_a_difference_is_the_time_that_passed(new_york):
    sql = "SELECT moment, moment - TIMESTAMPTZ '2024-03-08', concat(moment) FROM p WHERE u = 59"
    assert new_york.query(sql, 1).rows == [
        [datetime(2024, 3, 10, 21, 10), timedelta(hours=68, minutes=10), "2024-03-10 21:10:00"]
    ]


def test_today_is_the_zones(tmp_path):
    days = []
    for zone in ("Pacific/Pago_Pago", "Pacific/Kiritimati"):
        with database.connect(tmp_path / zone, policy(zone), {"t": COLUMNS, "p": COLUMNS}) as db:
            days += db.query("SELECT current_date", 1).rows[0]
    assert isinstance(days[0], date)
    assert days[0] < days[1]


def test_two_zones_in_a_row_convert_a_text_files_timestamps(tmp_path):
    (tmp_path / "t.csv").write_text("u,seen\n1,2024-01-02 03:00:00\n")
    table = {"path": str(tmp_path / "t.csv"), "public": True, "columns": {"seen": {"type": "timestamp"}}}
    with hushql.connect(
        {"version": 1, "budget": {"epsilon": 1, "ledger": str(tmp_path / "l")}, "tables": {"t": table}}
    ) as db:
        sql = "SELECT seen AT TIME ZONE 'UTC' AT TIME ZONE 'America/Lima', seen AT TIME ZONE 'America/Lima' FROM t"
        assert db.query(sql, 1).rows == [[datetime(2024, 1, 1, 22)] * 2]


def test_only_the_local_months_that_can_occur_are_listed(new_york):
    within = "moment >= '2024-11-01' AND moment < '2025-02-01'"
    sql = f"SELECT year(moment), month(moment), count(*) FROM t WHERE {within} GROUP BY ALL"
    assert [row[:2] for row in new_york.query(sql, 1e9).rows] == [[2024, 11], [2024, 12], [2025, 1]]
    cohorts = f"(SELECT u, min(moment) AS first FROM t WHERE {within} GROUP BY u)"
    months = "date_trunc('month', first), date_trunc('month', moment)"
    sql = f"SELECT {months}, count(*) FROM t JOIN {cohorts} USING (u) WHERE {within} GROUP BY ALL"
    assert len(new_york.query(sql, 1e9).rows) == 6


def test_every_bucket_of_a_width_is_public_and_is_the_next_ones_neighbour(new_york):
    sql = "SELECT width_bucket(u, 0, 1000, 2), count(*) FROM t GROUP BY 1"
    assert new_york.query(sql, 1e9).rows == [[0, 0], [1, 240], [2, 0], [3, 0]]
    sql = """SELECT time_bucket(INTERVAL 2 DAY, plain) AS b, lag(count(*)) OVER (ORDER BY b) IS NULL
        FROM t WHERE u < 60 GROUP BY 1 ORDER BY 1"""
    # Noise that is not negligible, but finds both buckets with a chance of failure far below 1e-6.
    assert [row[1] for row in new_york.query(sql, 30).rows] == [True, False]

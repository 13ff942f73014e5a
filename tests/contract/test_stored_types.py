"""Times of day, intervals, addresses and domains are read as their database reads them."""

import re
import secrets
from datetime import time, timedelta

import duckdb
import pytest

import hushql
from tests.support.neighbours import assert_private

pytestmark = pytest.mark.xdist_group("postgres")

SHIFTS = """CREATE TABLE t AS SELECT i AS who, TIME '00:00' + i * INTERVAL '37 minutes 0.25 seconds' AS starts,
i * INTERVAL '5 hours' + i % 3 * INTERVAL '1 day' AS took, i * INTERVAL '1 month' AS term,
TIMESTAMP '2024-01-01' + i * INTERVAL '7 hours' AS seen, CAST(i % 24 AS text) || ':30' AS typed
FROM generate_series(1, 36) AS s(i);"""
ADDRESSES = """CREATE TABLE t AS SELECT i AS who, ip, '08:00:2b:01:02:03'::macaddr AS mac, network(ip) AS net
FROM unnest(ARRAY['10.0.0.1', '10.200.3.4', '10.0.0.0/8', '100.1.1.1', '172.31.9.9', '172.32.0.1', '::1', '::',
'2001:db8::7', '2001:db8:0:1:2:3:4:5', '2001:db9::', 'fe80::1/64', '::ffff:10.0.0.1', NULL]::inet[])
WITH ORDINALITY AS u(ip, i);"""


@pytest.fixture(params=["duckdb", "postgres"])
def create(request, tmp_path):
    """Runs the SQL in a new database, and gives hushql over its table t, and a way to ask the database itself."""
    opened = []

    def make(sql, **table):
        name = f"s{secrets.token_hex(4)}"
        if request.param == "postgres":
            server = request.getfixturevalue("server")
            grants = f"GRANT USAGE ON SCHEMA {name} TO reader; GRANT SELECT ON t TO reader"
            server.execute(f"CREATE SCHEMA {name}; SET search_path = {name}; {sql} {grants}")
            url, plain = server.url(), server.execute
        else:
            with duckdb.connect(tmp_path / f"{name}.db") as connection:
                connection.execute(f"CREATE SCHEMA {name}; USE {name}.{name}; {sql}")
            url, memory = f"duckdb:///{tmp_path / name}.db", duckdb.connect()
            memory.execute(f"CREATE SCHEMA {name}; USE {name}; {sql}")

            def plain(query):
                return memory.execute(query).fetchall()

        budget, tables = {"epsilon": 1e15, "ledger": tmp_path / name}, {"t": {"name": f"{name}.t", **table}}
        opened.append(hushql.connect({"version": 1, "budget": budget, "source": {"url": url}, "tables": tables}))
        return opened[-1], lambda query: [list(row) for row in plain(re.sub(r"FROM t\b", f"FROM {name}.t", query))]

    yield make
    for db in opened:
        db.close()


def test_times_and_intervals_give_what_the_database_gives(create):
    db, plain = create(SHIFTS, public=True)
    values = (
        *("starts", "took", "starts > '09:30'", "starts BETWEEN TIME '01:14:00.5' AND '05:00'", "starts::text"),
        *("extract(hour FROM starts)", "extract(minute FROM starts)", "extract(epoch FROM starts)::float8"),
        *("starts + INTERVAL '20 hours'", "starts - INTERVAL '3 hours'", "DATE '2024-02-28' + starts"),
        *("seen::time", "seen::time < starts", "typed::time", "greatest(starts, '12:00')", "seen + took"),
        *("took > INTERVAL '2 days'", "took <= '30 hours'", "extract(epoch FROM took)::float8", "took * 2"),
        *("term = INTERVAL '1 year'", "term > INTERVAL '100 days'"),
    )
    sql = f"SELECT {', '.join(values)} FROM t ORDER BY t.starts"
    assert db.query(sql, 1).rows == plain(sql)
    rounded = "starts - TIME '00:30', date_trunc('hour', starts), time_bucket(INTERVAL 15 MINUTE, starts)"
    answer = db.query(f"SELECT {rounded}, date_diff('hour', TIME '00:59', starts) FROM t WHERE who = 3", 1)
    assert answer.rows == [[timedelta(minutes=81, seconds=0.75), time(1), time(1, 45), 1]]
    assert answer.to_dict()["rows"] == [[4860.75, "01:00:00", "01:45:00", 1]]
    assert hushql.Result.from_stored(answer.to_stored()).rows == answer.rows
    assert answer.to_arrow().column(1).to_pylist() == [time(1)]
    assert [each["type"] for each in db.tables()[0].columns[1:3]] == ["time", "interval"]


def test_private_times_and_intervals_can_be_grouped_and_averaged(create):
    db, plain = create(SHIFTS, unit="who", columns={"typed": {"type": "time", "values": [time(1, 30), "2:30"]}})
    by_hour = db.query("SELECT extract(hour FROM starts), count(*) FROM t GROUP BY 1 ORDER BY 1", 1e9).rows
    assert [row for row in by_hour if row[1]] == plain(
        "SELECT extract(hour FROM starts), count(*) FROM t GROUP BY 1 ORDER BY 1"
    )
    assert db.query("SELECT typed, count(*) FROM t GROUP BY 1", 1e9).rows == [[time(1, 30), 2], [time(2, 30), 2]]
    answer = db.query("SELECT avg(starts), sum(took) FROM t", 1e9)
    [[start, took]] = answer.rows
    assert (start.hour, start.minute, round(took / timedelta(hours=1))) == (11, 24, 4194)
    assert "11:24:3" in str(answer)
    with pytest.raises(hushql.QueryRefused, match="needs a number"):
        db.query("SELECT avg(starts) FROM t", 1, within=0.1)


def test_what_a_time_of_day_cannot_do_is_refused(create):
    db, _ = create(SHIFTS, public=True, columns={"term": {"type": "interval with months"}})
    values = ("starts + 1", "starts * 2", "starts > took", "starts = seen", "year(starts)", "starts::int")
    for value in (*values, "seen + starts", "starts = '25:00'", "starts UNION SELECT took", "seen + term"):
        with pytest.raises(hushql.QueryRefused, match=r"time|interval"):
            db.query(f"SELECT {value.replace('UNION', 'FROM t UNION')} FROM t", 1)


def test_check_reports_intervals_with_months_unless_they_are_declared(create):
    db, _ = create(SHIFTS, unit="who")
    assert [(each.column, each.count) for each in db.check()] == [("term", 36)]
    assert not create(SHIFTS, unit="who", columns={"term": {"type": "interval with months"}})[0].check()


def test_no_time_or_interval_can_fail_a_query(create):
    longest = "INTERVAL '178956970 years 2147483647 days' + INTERVAL '2000000000 hours'"
    odd = f"INSERT INTO t VALUES (99, '24:00:00', {longest}, -({longest}), NULL, '99999999999999999999:1');"
    one, other = (create(sql, unit="who")[0] for sql in (SHIFTS, SHIFTS + odd))
    for value in ("avg(took)", "max(starts + term)", "count(seen + took), count(typed::time), count(starts::text)"):
        assert assert_private(one, other, f"SELECT {value} FROM t").status == "answered"


@pytest.mark.parametrize("create", ["duckdb"], indirect=True)
def test_text_is_read_as_a_declared_time_or_interval(create):
    day = timedelta(days=1, hours=2)
    spellings = {"1 day 02:00:00": day, "1 day, 2:00:00": day, "1 days +02:00:00": day, "26:00": day, "93600": day}
    spellings |= {"1 mon": timedelta(30), "soon": None, "": None, "9999999 years " * 7: None, "9" * 40 + " days": None}
    rows = ", ".join(f"({i}, '{text}')" for i, text in enumerate(spellings))
    sql = f"CREATE TABLE t AS SELECT * FROM (VALUES {rows}) v(i, took);"
    db, _ = create(sql, public=True, columns={"took": {"type": "interval"}})
    assert db.query("SELECT took FROM t ORDER BY i", 1).rows == [[each] for each in spellings.values()]


def test_files_with_times_and_floats_in_one_column_are_not_mixed(tmp_path):
    for name, value in {"a": "TIME '09:00'", "b": "1.5::DOUBLE"}.items():
        duckdb.execute(f"COPY (SELECT 1 AS n, {value} AS v) TO '{tmp_path / name}.parquet'")
    tables = {"t": {"path": str(tmp_path / "*.parquet"), "public": True}}
    with (
        hushql.connect({"version": 1, "budget": {"epsilon": 1, "ledger": tmp_path / "l"}, "tables": tables}) as db,
        pytest.raises(hushql.QueryRefused, match="conflicting"),
    ):
        db.query("SELECT v FROM t", 1)


@pytest.mark.parametrize("create", ["postgres"], indirect=True)
def test_addresses_give_what_postgresql_gives(create):
    db, plain = create(ADDRESSES, public=True)
    networks = ("10.0.0.0/8", "172.16.0.0/12", "0.0.0.0/0", "2001:db8::/32", "2001:db8::/125", "fe80::/10", "::/80")
    values = (
        *("host(ip)", "family(ip)", "masklen(ip)", "ip = '10.0.0.1/32'", "ip = '2001:0DB8:0::0007'::inet"),
        *("ip IN ('::FFFF:a00:1', 'fe80::1/64')", "mac = '08-00-2B-01-02-03'", "net = '10.0.0.1/32'", "ip = net"),
        *(test.format(each) for each in networks for test in ("ip << '{}'", "ip <<= '{}'", "inet '{}' >>= ip")),
    )
    sql = f"SELECT {', '.join(values)} FROM t ORDER BY who"
    assert db.query(sql, 1).rows == plain(sql)
    with pytest.raises(hushql.QueryRefused, match="another order"):
        db.query("SELECT count(*) FROM t WHERE ip < '11.0.0.0'", 1)


@pytest.mark.parametrize("create", ["postgres"], indirect=True)
def test_a_domain_is_its_base_type_however_deep(create):
    db, plain = create(
        """CREATE TYPE size AS ENUM ('small', 'large'); CREATE DOMAIN a AS size; CREATE DOMAIN b AS a;
        CREATE DOMAIN c AS money; CREATE DOMAIN d AS c; CREATE DOMAIN e AS time(3); CREATE DOMAIN f AS e;
        CREATE TABLE t (who int, s b, paid d, opens f, zoned timetz, span interval day to second(2), bits varbit);
        INSERT INTO t VALUES (1, 'large', 12.5, '09:00', '09:00+02', '1 day', '101'), (2, 'small', 1, NULL, NULL,
        NULL, NULL);""",
        public=True,
    )
    theirs = plain("SELECT s::text, paid::numeric, opens, zoned::time, span, bits FROM t ORDER BY t.s")
    assert db.query("SELECT s, paid, opens, zoned, span, bits FROM t ORDER BY s", 1).rows == theirs

"""A SQLite file is read at one snapshot, is never written, and no value in it can fail a query or change a type."""

import json
import sqlite3
import tomllib
from contextlib import closing
from datetime import date, datetime, time
from pathlib import Path

import pytest

import hushql
from hushql.engines.files import sqlite
from tests.cli import conftest as commands
from tests.support.neighbours import assert_private

run = commands.run

COLUMNS = "who INTEGER, n INT, x DECIMAL(9,2), s TEXT, flag BOOLEAN, day DATE, at DATETIME, clock TIME, doc JSON, free"
PEOPLE = f"""CREATE TABLE t ({COLUMNS}); WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 20)
INSERT INTO t
SELECT i, i, i / 4.0, 'a', i % 2, '2024-01-31', '2024-01-31 10:00:00', '09:30:00', '{{"k": 1}}', i FROM s;"""
ODD = ("CAST(x'ff00c3' AS TEXT)", "x'00ff'", "9e999", "-9223372036854775808", "1e308", "0.1", "''", "'99999-99-99'")


def made(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)
    return path


def connect(path, **table):
    budget, source = {"epsilon": 1e15, "ledger": f"{path}.ledger"}, {"url": f"sqlite:///{path}"}
    return hushql.connect({"version": 1, "budget": budget, "source": source, "tables": {"t": table or {"unit": "who"}}})


def count(db, rest=""):
    return db.query(f"SELECT count(*) FROM t {rest}", 1e9).rows[0][0]


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16be"])
def test_each_column_has_the_type_that_its_schema_names(tmp_path, encoding):
    path = made(tmp_path / "a #?%.db", f"PRAGMA encoding = '{encoding}'; PRAGMA page_size = 1024; {PEOPLE}")
    with connect(path, public=True) as db:
        [row] = db.query("SELECT *, doc->>'k' FROM t WHERE who = 3", 1).rows
    day = date(2024, 1, 31)
    assert row == [3, 3, 0.75, "a", True, day, datetime.combine(day, time(10)), time(9, 30), '{"k": 1}', "3", "1"]


def test_any_value_in_any_column_harms_only_its_own_row(tmp_path):
    rows = "".join(f"INSERT INTO t VALUES (99{f', {value}' * 9});" for value in ODD)
    with connect(made(tmp_path / "a.db", PEOPLE)) as one, connect(made(tmp_path / "b.db", PEOPLE + rows)) as other:
        assert one.tables() == other.tables()
        sql = "SELECT sum(n), sum(x), count(upper(s)), count(flag), count(day), count(at), count(clock), count(free),"
        assert assert_private(one, other, f"{sql} count(doc->>'k') FROM t").status == "answered"
        assert count(other) == 20 + len(ODD)
        assert {each.column for each in other.check()} == {"n", "x", "flag", "day", "at", "clock"}


def test_a_time_may_be_text_or_a_number(tmp_path):
    texts = ("'2024-01-31 10:00:00'", "'2024-01-31T10:00:00.000Z'", "'2024-01-31 12:00:00+02:00'", "'2024-01-31T10:00'")
    numbers = ("julianday('2024-01-31 10:00')", *(1706695200 * 1000**power for power in range(4)), "'1706695200'")
    rows = ", ".join(f"({value}, {value})" for value in (*texts, *numbers, 20240131))
    sql = f"CREATE TABLE t (at TIMESTAMP, day); INSERT INTO t VALUES {rows}"
    with connect(made(tmp_path / "a.db", sql), public=True, columns={"day": {"type": "date"}}) as db:
        found = db.query("SELECT at, day, count(*) FROM t GROUP BY ALL ORDER BY 1", 1).rows
    assert found == [[datetime(2024, 1, 31), date(2024, 1, 31), 1], [datetime(2024, 1, 31, 10), date(2024, 1, 31), 10]]


@pytest.mark.parametrize(
    ("kind", "values", "people"),
    [
        ("", "(7), (7.0), (8)", 2),
        ("TEXT COLLATE NOCASE", "('Al'), ('aL'), ('É'), ('é')", 3),
        ("TEXT COLLATE RTRIM", "('a'), ('a  '), ('A')", 2),
        ("TEXT", "(CAST(x'ff' AS TEXT)), (CAST(x'fe' AS TEXT)), ('A'), ('a')", 4),
        ("NUMERIC", "(9007199254740992), (9007199254740993)", 2),
    ],
)
def test_identifiers_are_equal_when_sqlite_holds_them_so(tmp_path, kind, values, people):
    with connect(made(tmp_path / "a.db", f"CREATE TABLE t (who {kind}); INSERT INTO t VALUES {values}")) as db:
        assert db.query("SELECT count(DISTINCT who) FROM t", 1e9).rows == [[people]]


def test_an_applications_own_collation_is_not_taken_for_bytes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as app:
        app.create_collation("own", lambda a, b: 0)
        app.executescript("CREATE TABLE t (who INT, s TEXT COLLATE own); INSERT INTO t VALUES (1, 'a')")
    with connect(tmp_path / "a.db") as db, pytest.raises(hushql.QueryRefused, match="application's own"):
        count(db, "WHERE s = 'b'")


def test_each_query_sees_what_is_committed_to_the_log(tmp_path):
    path = made(tmp_path / "a.db", f"PRAGMA journal_mode = wal; {PEOPLE}")
    with closing(sqlite3.connect(path)) as app, connect(path) as db:
        content = path.read_bytes()
        app.execute("INSERT INTO t (who) VALUES (21)")
        assert count(db) == 20
        app.commit()
        assert count(db) == 21
        before = sqlite.versions(path)
        with sqlite.reading(path):
            assert (sqlite.versions(path), path.read_bytes()) == (before, content)


def test_a_file_that_never_stops_changing_is_read_at_one_moment(tmp_path, monkeypatch):
    sql = "PRAGMA journal_mode = wal; CREATE TABLE a (who INT); CREATE TABLE b (who INT)"
    path, columns_of = made(tmp_path / "a.db", sql), sqlite.columns_of

    def while_writing(*arguments):
        made(path, "BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT")
        return columns_of(*arguments)

    monkeypatch.setattr(sqlite, "columns_of", while_writing)
    policy = {"version": 1, "source": {"url": f"sqlite:///{path}"}, "budget": {"epsilon": 1, "ledger": tmp_path / "l"}}
    with hushql.connect({**policy, "tables": {"a": {"public": True}, "b": {"public": True}}}) as db:
        [[first, second]] = db.query("SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b)", 1).rows
    assert first == second > 0


@pytest.mark.parametrize(
    ("content", "fault"),
    [(None, "does not exist"), (lambda _: b"id\n1\n" * 99, "not a SQLite file"), (lambda b: b[:150], "damaged")],
)
def test_a_file_that_cannot_be_opened_is_named_with_the_cause(tmp_path, content, fault):
    if content:
        (tmp_path / "a.db").write_bytes(content(made(tmp_path / "b.db", PEOPLE).read_bytes()))
    with pytest.raises(hushql.DataError, match=fault):
        connect(tmp_path / "a.db")
    assert (tmp_path / "a.db").exists() == bool(content)


def test_init_finds_times_in_milliseconds_even_near_1970(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    made("a.db", "CREATE TABLE t (who INT, born DATETIME); INSERT INTO t VALUES (1, 86400000), (2, 7e11), (3, -9e11)")
    run("init", "a.db", "--unit", "who", "--epsilon", "1e10")
    with hushql.connect("hushql.toml") as db:
        assert count(db, "WHERE born = '1970-01-02'") == 1


def test_a_file_in_a_folder_that_cannot_be_written_is_read_unless_it_changes(tmp_path, monkeypatch):
    path, opening = made(tmp_path / "a.db", f"PRAGMA journal_mode = wal; {PEOPLE}"), sqlite._connected

    def with_no_log(file, options):
        """Root may write anywhere, so this fails as SQLite does for another user."""
        if "immutable" in options:
            return opening(file, options)
        error = sqlite3.OperationalError()
        error.sqlite_errorcode = sqlite3.SQLITE_READONLY_DIRECTORY
        raise error

    monkeypatch.setattr(sqlite, "_connected", with_no_log)
    with connect(path) as db:
        assert count(db) == 20
    with pytest.raises(hushql.DataError, match="writing to it"), sqlite.reading(path):
        made(path, "INSERT INTO t (s) VALUES (zeroblob(9000))")


def test_init_declares_what_the_schema_does_not_say(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    made(
        "shop.db",
        """CREATE TABLE Users (id BLOB PRIMARY KEY, born TEXT, score INTEGER, photo BLOB, age, seen TEXT);
        CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, who REFERENCES users, lost REFERENCES gone);
        CREATE TABLE "Order Lines" (of TEXT REFERENCES ORDERS (ID), shelf REFERENCES users (age));
        CREATE VIRTUAL TABLE search USING fts5(words); CREATE VIEW stale AS SELECT * FROM gone;
        INSERT INTO users VALUES (x'01', '1990-01-02', 1.5, x'00', 30, '2024-01-31T10:00:00Z');
        INSERT INTO orders VALUES (1, x'01', NULL); INSERT INTO "Order Lines" VALUES (1, 30), (1, 30);""",
    )
    done = run("init", "shop.db", "--unit", "users.id", "--epsilon", "1e10")
    assert (done.status, "stale is left out" in done.err) == (0, True), done.err
    policy = tomllib.loads(Path("hushql.toml").read_text())
    assert (policy["source"], set(policy["tables"])) == (
        {"url": "sqlite:///shop.db"},
        {"users", "orders", "order_lines"},
    )
    types = {name: each["type"] for name, each in policy["tables"]["users"]["columns"].items()}
    assert types == {"id": "text", "born": "date", "score": "float", "age": "integer", "seen": "timestamp"}
    sql = """SELECT count(*) FROM users u JOIN orders o ON o.who = u.id JOIN "Order Lines" l ON l.of = o.id
        WHERE year(born) = 1990 AND score > 1.2"""
    assert json.loads(run("query", sql, "--epsilon", 1e9, "--format", "json").out)["rows"] == [[2]]
    assert run("prepare").status == 0
    made("shop.db", """PRAGMA journal_mode = wal; INSERT INTO "Order Lines" VALUES (1, 30)""")
    assert json.loads(run("query", sql, "--epsilon", 1e9, "--format", "json").out)["rows"] == [[3]]

"""`hushql prepare` makes queries read a copy, and never one that is out of date."""

import datetime as dt
import os
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.engines.duckdb import DuckDB
from hushql.engines.files import sqlite
from hushql.owner.preparing import copies
from tests.support import database
from tests.support.neighbours import assert_private, observe

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
[tables.orders]
belongs_to = { person = "people.id" }
unique = ["order_id"]
[tables.lines]
belongs_to = { order_id = "orders.order_id" }
unique = ["line_id"]
[tables.parts]
belongs_to = { line_id = "lines.line_id" }
"""
TOTAL = "SELECT count(*), sum(weight) FROM parts"


def tables(*more_orders, weight=2):
    orders = [(i, i % 50) for i in range(200)] + list(more_orders)
    return {
        "people": {"id": range(60)},
        "orders": dict(zip(("order_id", "person"), zip(*orders, strict=True), strict=True)),
        "lines": {"line_id": range(410), "order_id": [i // 2 for i in range(410)]},
        "parts": {"line_id": [*range(410), None, 999], "weight": [weight] * 412},
    }


def exact(db, sql):
    return [
        tuple(round(each) if isinstance(each, float | Decimal) else each for each in row)
        for row in db.query(sql, 1e9).rows
    ]


def copy_files(folder):
    return sorted(folder.glob("*.prepared/*"))


@pytest.fixture
def statements(monkeypatch):
    """The statements that DuckDB is given."""
    seen, execute = [], DuckDB._execute

    def recording(self, database, statement, released):
        seen.append(statement.sql)
        return execute(self, database, statement, released)

    monkeypatch.setattr(DuckDB, "_execute", recording)
    return seen


def test_a_prepared_table_is_read_without_its_parents(tmp_path, statements):
    with database.connect(tmp_path, POLICY, tables()) as db:
        before = db.explain(TOTAL, 1).to_dict()
        assert db.prepare().tables == {"people": "is quick as it is"} | dict.fromkeys(
            ("orders", "lines", "parts"), "was prepared"
        )
        assert exact(db, TOTAL) == [(400, 800)]
        assert db.explain(TOTAL, 1).to_dict() == before
        assert db.prepare().tables["parts"] == "is up to date"
    assert any('owned."parts"' in sql for sql in statements)
    assert not any('"orders"' in sql or '"lines"' in sql for sql in statements)
    files = copy_files(tmp_path)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (files[0].parent, *files)] == [0o700, 0o600, 0o600, 0o600]


@pytest.mark.parametrize(
    "sql",
    [
        TOTAL,
        "SELECT count(*) FROM lines l JOIN orders o USING (order_id) WHERE o.order_id > 3",
        "SELECT sum(n * n) FROM (SELECT count(*) AS n FROM lines GROUP BY order_id)",
        "SELECT count(*) FROM lines l WHERE NOT EXISTS (FROM parts p WHERE p.line_id = l.line_id AND l.line_id < 9)",
    ],
)
def test_a_person_who_repeats_others_keys_gives_the_same_sums_as_without(tmp_path, sql):
    thief = [(i, 55) for i in range(100)] * 2 + [(204, 55)]
    with (
        database.connect(tmp_path / "without", POLICY, tables()) as without,
        database.connect(tmp_path / "slow", POLICY, tables(*thief)) as slow,
        database.connect(tmp_path / "quick", POLICY, tables(*thief)) as quick,
    ):
        without.prepare(), quick.prepare()
        assert observe(quick, sql, 1000).result == observe(slow, sql, 1000).result
        assert assert_private(without, quick, sql).status == "answered"


def test_a_change_to_a_table_or_its_parent_is_seen_at_once(tmp_path):
    with database.connect(tmp_path, POLICY, tables()) as db:
        db.prepare()
        assert exact(db, TOTAL) == [(400, 800)]
        path = tmp_path / "parts.parquet"
        before = path.stat()
        pq.write_table(pa.table(tables(weight=3)["parts"]), path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert path.stat().st_size == before.st_size
        assert exact(db, TOTAL) == [(400, 1200)]
        assert db.prepare().tables["lines"] == "is up to date"
        pq.write_table(pa.table(tables((204, 1))["orders"]), tmp_path / "orders.parquet")
        answer = db.query(TOTAL, 1e9)
        assert round(answer.rows[0][0]) == 402
        assert "prepar" not in str(answer.to_dict())
        stale = [each.table for each in db.check() if "out of date" in each.problem and each.is_warning]
        assert stale == ["orders", "lines", "parts"]
        assert "Run `hushql prepare`" in next(tmp_path.glob("*.log")).read_text()
        db.prepare()
        assert len(copy_files(tmp_path)) == 3


def test_a_change_to_the_policy_is_seen_at_once(tmp_path):
    with database.connect(tmp_path, POLICY, tables()) as db:
        db.prepare()
        policy = tmp_path / "hushql.toml"
        policy.write_text(policy.read_text() + 'missing_unit = "row"\n')
        assert exact(db, TOTAL) == [(401, 802)]


def test_a_key_whose_type_another_table_changes_is_read_afresh(tmp_path):
    policy = '[tables.a]\nunit = "id"\n[tables.b]\nunit = "id"\n'
    with database.connect(tmp_path, policy, {"a": {"id": [1.0, 1.5, 2.0]}, "b": {"id": [1.0]}}) as db:
        db.prepare()
        assert exact(db, "SELECT count(*) FROM a") == [(3,)]
        pq.write_table(pa.table({"id": [1]}), tmp_path / "b.parquet")
        prepared = exact(db, "SELECT count(*) FROM a")
        copies.remove_copies(db._dataset.latest.policy)
        assert prepared == exact(db, "SELECT count(*) FROM a") == [(2,)]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_lost_or_cut_copy_is_passed_over_and_made_again(tmp_path, damage):
    with database.connect(tmp_path, POLICY, tables()) as db:
        db.prepare()
        exact(db, TOTAL)
        for each in copy_files(tmp_path):
            damage(each)
        assert exact(db, TOTAL) == [(400, 800)]
        assert db.prepare().tables["parts"] == "was prepared"


def test_every_type_comes_back_from_a_copy_as_it_was(tmp_path):
    columns = {
        "wide": pa.array([Decimal(10**37 + 1), None], pa.decimal128(38, 0)),
        "unsigned": pa.array([2**64 - 1, 0], pa.uint64()),
        "money": [Decimal("0.10"), Decimal("-9.99")],
        'Odd: "name"': ["é\0'", ""],
        "day": [dt.date.min, dt.date.max],
        "moment": pa.array([dt.datetime(2024, 1, 1, 1, 1, 1, 1), None], pa.timestamp("us", "UTC")),
        "real": [float("nan"), 5e-324],
        "event": [{"kind": "a"}, None],
        "list": [[1], []],
    }
    with database.connect(tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": [1, 2], **columns}}) as db:

        def read():
            with db._engine.snapshot():
                catalog = db._engine.catalog
                rows = db._engine.run(catalog.scan("t", *catalog.fields["t"])[0])
            return repr(catalog), rows.sort_by("o0").to_pylist()

        before = read()
        assert db.prepare().tables == {"t": "was prepared"}
        assert read() == before


def test_text_is_parsed_once_and_still_checked(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("id,pay\n" + "".join(f"{i},{i}\n" for i in range(10)) + "11,oops\n")
    policy = (
        'version = 1\n[budget]\nepsilon = 1e12\n[tables.t]\npath = "t.csv"\nunit = "id"\ncolumns.pay.type = "integer"'
    )
    (path := tmp_path / "hushql.toml").write_text(policy)
    monkeypatch.setattr(copies, "_LARGE_TEXT", 10)
    with hushql.connect(path) as db:
        *problems, advice = db.check()
        assert "hushql prepare" in advice.fix
        db.prepare()
        assert db.check() == problems != []
    monkeypatch.setattr("hushql.engines.duckdb.database.from_files", None)
    with hushql.connect(path) as db:
        assert exact(db, "SELECT count(*), sum(pay) FROM t") == [(11, 45)]


def test_frames_and_views_are_never_copied(tmp_path):
    with duckdb.connect(tmp_path / "shop.db") as shop:
        for name, columns in tables().items():
            shop.from_arrow(pa.table(columns)).create("stored_parts" if name == "parts" else name)
        shop.execute("CREATE VIEW parts AS FROM stored_parts WHERE year(current_date) > 2000")
    path = database.write(tmp_path, '[source]\nurl = "duckdb:///shop.db"\n' + POLICY, {})
    with hushql.connect(path) as db:
        done = db.prepare().tables
        assert (done["lines"], "view" in done["parts"]) == ("was prepared", True)
        assert exact(db, "SELECT count(*) FROM lines") == [(400,)]
    with hushql.connect(path, {"orders": pa.table(tables((204, 1))["orders"])}) as db:
        assert exact(db, "SELECT count(*) FROM lines") == [(402,)]
        assert "frame" in db.prepare().tables["lines"]


KILLED = """
import os, signal, sys, hushql
from hushql.engines.duckdb.database import Listing
changed = Listing.changed
def dying(listing):
    if len(list(__import__("pathlib").Path().glob("*.prepared/*"))) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return changed(listing)
Listing.changed = dying
hushql.connect().prepare()
"""


def test_a_killed_run_is_taken_up_by_the_next_in_another_process(tmp_path):
    path = database.write(tmp_path, POLICY, tables())
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, env=environment).returncode == -signal.SIGKILL
    with hushql.connect(path) as db:
        assert exact(db, TOTAL) == [(400, 800)]
        done = db.prepare().tables
    assert [done[name] for name in ("orders", "lines")] == ["is up to date", "was prepared"]
    assert [each.suffix for each in copy_files(tmp_path)] == [".copy"] * 3


def test_a_file_that_changes_meanwhile_leaves_no_copy(tmp_path, monkeypatch):
    copying = copies.copying

    def meddling(*arguments):
        (tmp_path / "orders.parquet").touch()
        return copying(*arguments)

    monkeypatch.setattr(copies, "copying", meddling)
    with database.connect(tmp_path, POLICY, tables()) as db, pytest.raises(hushql.DataError, match="being written"):
        db.prepare()
    assert copy_files(tmp_path) == []


def test_a_report_parses_text_and_joins_parents_once(tmp_path, statements):
    path = database.write(tmp_path, POLICY, tables())
    duckdb.read_parquet(str(tmp_path / "parts.parquet")).write_csv(str(tmp_path / "parts.csv"))
    types = 'columns.weight.type = "integer"\ncolumns.line_id.type = "integer"\n'
    path.write_text(path.read_text().replace("parts.parquet", "parts.csv") + types)
    queries = {f"from_{low}": f"{TOTAL} WHERE line_id >= {low}" for low in (100, 200, 300)}
    with hushql.connect(path) as db:
        report = db.report(queries, 1e9)
    assert [round(report[name].rows[0][0]) for name in queries] == [300, 200, 100]
    assert [sum(f'policy."{name}"' in sql for sql in statements) for name in ("parts", "lines", "orders")] == [1, 1, 1]


def test_a_sqlite_table_is_copied_once_until_it_changes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as app:
        app.executescript("""PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER, pay REAL);
            INSERT INTO t VALUES (1, 2), (2, 'x'); CREATE VIEW v AS SELECT * FROM t WHERE date('now') > '2000'""")
        os.utime(tmp_path / "app.db-wal", (0, 0))
        policy = '[source]\nurl = "sqlite:///app.db"\n[tables.t]\nunit = "id"\n[tables.v]\nunit = "id"'
        with hushql.connect(database.write(tmp_path, policy, {})) as db:
            assert "view" in db.prepare().tables["v"]
            assert db.prepare().tables["t"] == "is up to date"
            assert exact(db, "SELECT count(*), sum(pay) FROM t") == [(2, 2)]
            app.execute("UPDATE t SET pay = 5")
            assert exact(db, "SELECT count(*), sum(pay) FROM t") == [(2, 10)]


def test_partitions_stay_together_and_a_new_one_is_seen(tmp_path):
    def write(years):
        rows = f"SELECT id, year FROM range(20) r(id), unnest({years}) y(year)"
        duckdb.execute(f"COPY ({rows}) TO '{tmp_path / 'ev'}' (FORMAT parquet, PARTITION_BY year, APPEND)")

    write([2023, 2024])
    policy = '[tables.ev]\npath = "ev"\nunit = "id"\nlayout.partitions = ["year"]\n'
    policy += 'columns.year.type = "integer"\ncolumns.id.type = "integer"'
    with hushql.connect(database.write(tmp_path, policy, {})) as db:
        db.prepare()
        assert pq.read_table(copy_files(tmp_path)[0])["0:year"].to_pylist() == [2023] * 20 + [2024] * 20
        write([2025])
        assert exact(db, "SELECT count(*) FROM ev WHERE year > 2023") == [(40,)]


def test_a_sqlite_table_with_timestamps_is_read_from_its_copy_in_the_same_types(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as app:
        app.executescript("CREATE TABLE t (id INTEGER, seen DATETIME); INSERT INTO t VALUES (1, '2024-01-01 10:00')")
    policy = '[source]\nurl = "sqlite:///app.db"\n[tables.t]\nunit = "id"'
    with hushql.connect(database.write(tmp_path, policy, {})) as db:
        before = repr(db._engine.catalog)
        db.prepare()
        assert db.prepare().tables == {"t": "is up to date"}
        assert repr(db._engine.catalog) == before


def test_a_sqlite_commit_that_was_still_being_synced_is_not_missed_for_good(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as app:
        app.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1), (2)")
        policy = database.write(tmp_path, '[source]\nurl = "sqlite:///app.db"\n[tables.t]\nunit = "id"', {})
        # The start of this file tells readers how much of the log is committed. SQLite writes it after the sync.
        with (tmp_path / "app.db-shm").open("r+b", buffering=0) as index:
            syncing = os.pread(index.fileno(), 96, 0)
            app.execute("DELETE FROM t WHERE id = 2")
            synced, now = os.pread(index.fileno(), 96, 0), time.time()
            os.pwrite(index.fileno(), syncing, 0)
            monkeypatch.setattr(sqlite, "time", SimpleNamespace(time=lambda: now))
            with hushql.connect(policy) as db:
                db.prepare()
                assert exact(db, "SELECT count(*) FROM t") == [(2,)]
                os.pwrite(index.fileno(), synced, 0)
                now += 60
                assert exact(db, "SELECT count(*) FROM t") == [(1,)]


@pytest.mark.parametrize("path", [".", "**/*.parquet"])
def test_a_copy_inside_its_tables_folder_is_not_read_as_more_rows(tmp_path, path):
    pq.write_table(pa.table(tables()["orders"]), tmp_path / "orders.pq")
    (tmp_path / "ev").mkdir()
    pq.write_table(pa.table({"x": range(30)}), tmp_path / "ev/a.parquet")
    policy = f'version = 1\n[budget]\nepsilon = 1e12\n[tables.ev]\npath = "{path}"\nrow_level = true\n'
    policy += '[tables.orders]\npath = "../orders.pq"\nunit = "person"'
    (tmp_path / "ev/hushql.toml").write_text(policy)
    with hushql.connect(tmp_path / "ev/hushql.toml") as db:
        assert db.prepare().tables["orders"] == "was prepared"
        assert exact(db, "SELECT count(*) FROM ev") == [(30,)]


def test_a_report_is_right_when_only_the_lowest_table_has_its_copy(tmp_path):
    with database.connect(tmp_path, POLICY, tables()) as db:
        db.prepare()
        for path in tmp_path.glob(f"*.prepared/{copies.prefix_of('lines')}*"):
            path.unlink()
        report = db.report({f"from_{low}": f"{TOTAL} WHERE line_id >= {low}" for low in (100, 200, 300)}, 1e9)
    assert [round(report[f"from_{low}"].rows[0][0]) for low in (100, 200, 300)] == [300, 200, 100]

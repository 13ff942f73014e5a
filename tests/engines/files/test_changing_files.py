"""An open connection takes up changed files by its next query, and charges nothing while they cannot be read."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.core.ledger import Ledger
from tests.hazards.world import answer
from tests.support.archives import workbook

COUNT = "SELECT count(*) FROM t"


def write(path, people, **more):
    """In place, as most programs do."""
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"id": range(people), "x": [1] * people, **more}), path)
    elif path.suffix == ".xlsx":
        path.write_bytes(workbook([["id", "x"], *([i, 1] for i in range(people))]))
    elif path.suffix == ".jsonl":
        path.write_text("".join(f'{{"id": {i}, "x": 1}}\n' for i in range(people)))
    else:
        path.write_text("id,x\n" + "".join(f"{i},1\n" for i in range(people)) + more.get("end", ""))


def swap(path, people, **more):
    write(new := path.with_stem(".new"), people, **more)
    new.replace(path)


def connect(folder, path, frames=None, **more):
    tables = {"t": {"path": str(folder / path), "unit": "id", "columns": {"x": {"max": 5, "min": 0}}}, **more}
    if not path.endswith(".parquet"):
        tables["t"]["columns"]["x"]["type"] = "integer"
    budget = {"epsilon": 1e15, "ledger": folder / "ledger"}
    return hushql.connect({"version": 1, "budget": budget, "tables": tables}, frames)


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl", "xlsx"])
def test_files_that_come_change_and_go_are_seen_by_the_next_query(tmp_path, kind):
    write(first := tmp_path / f"a.{kind}", 3)
    with connect(tmp_path, f"*.{kind}") as db:
        assert answer(db, COUNT) == [[3]]
        write(tmp_path / f"b.{kind}", 4)
        assert answer(db, COUNT) == [[7]]
        write(first, 5)
        assert answer(db, COUNT) == [[9]]
        first.unlink()
        assert answer(db, COUNT) == [[4]]


def test_a_change_that_keeps_the_size_and_the_time_is_seen(tmp_path):
    write(path := tmp_path / "t.csv", 1, end="\n1,1\n")
    with connect(tmp_path, "t.csv") as db:
        before = path.stat()
        write(path, 1, end="\n1,4\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert answer(db, "SELECT count(*) FROM t WHERE x = 4") == [[1]]


def test_a_replaced_database_file_is_seen(tmp_path):
    def make(people):
        with duckdb.connect(tmp_path / "new.duckdb") as file:
            file.execute(f"CREATE TABLE t AS SELECT range AS id FROM range({people})")
        (tmp_path / "new.duckdb").replace(tmp_path / "data.duckdb")

    make(3)
    policy = 'version = 1\nsource.url = "duckdb:///data.duckdb"\nbudget.epsilon = 1e15\ntables.t.unit = "id"'
    (tmp_path / "hushql.toml").write_text(policy)
    with hushql.connect(tmp_path / "hushql.toml") as db:
        assert answer(db, COUNT) == [[3]]
        make(5)
        assert answer(db, COUNT) == [[5]]


def test_a_frame_stays_as_it_was_given_when_a_file_changes(tmp_path):
    write(tmp_path / "t.csv", 3)
    numbers = np.arange(4)
    with connect(tmp_path, "t.csv", {"f": pa.table({"n": numbers})}, f={"public": True}) as db:
        numbers[:] = 0
        write(tmp_path / "t.csv", 5)
        assert (answer(db, COUNT), answer(db, "SELECT sum(n) FROM f")) == ([[5]], [[6]])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-20]),
        lambda path: path.write_bytes(b""),
        lambda path: pq.write_table(pa.table({"id": [1]}), path) or path.with_name("a.parquet").unlink(),
        lambda path: write(path, 1, x=["one"]),
    ],
    ids=["half written", "empty", "a lost column", "a retyped column"],
)
@pytest.mark.parametrize("pattern", ["b.parquet", "*.parquet"])
def test_a_file_that_does_not_fit_costs_nothing_until_it_is_mended(tmp_path, spoil, pattern):
    write(tmp_path / "a.parquet", 0, id=pa.array([], pa.int64()), x=pa.array([], pa.int64()))
    write(path := tmp_path / "b.parquet", 3)
    with connect(tmp_path, pattern) as db:
        spoil(path)
        with pytest.raises((hushql.DataError, hushql.PolicyError)):
            db.query("SELECT sum(x) FROM t", 1)
        assert db.budget().epsilon.spent == 0
        write(path, 4)
        assert answer(db, COUNT) == [[4]]


def moments(last):
    return {"at": pa.array([0, 0, last], pa.timestamp("ms"))}


WITH_AND_WITHOUT_A_COPY = [
    ("t.parquet", moments(0)),
    ("t.parquet", moments(2**62)),
    ("t.csv", {}),
    ("t.csv", {"end": '9,"\n'}),
]


def after_the_charge(monkeypatch, action):
    charge = Ledger.charge
    monkeypatch.setattr(Ledger, "charge", lambda *given, **more: (charge(*given, **more), action())[0])


@pytest.mark.parametrize(("name", "rows"), WITH_AND_WITHOUT_A_COPY)
def test_what_a_change_does_is_the_same_whether_or_not_a_row_needed_a_copy(tmp_path, monkeypatch, name, rows):
    write(path := tmp_path / name, 3, **rows)
    with connect(tmp_path, name) as db:
        path.touch()
        assert answer(db, COUNT) == [[3]]
        after_the_charge(monkeypatch, lambda: write(path, 5))
        with pytest.raises(hushql.EngineError):
            db.query(COUNT, 1)
        monkeypatch.undo()
        assert answer(db, COUNT) == [[5]]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets DuckDB read a file that has been replaced")
@pytest.mark.parametrize(("name", "rows"), WITH_AND_WITHOUT_A_COPY)
def test_a_running_query_finishes_on_the_file_that_it_started_with(tmp_path, monkeypatch, name, rows):
    write(path := tmp_path / name, 3, **rows)
    with connect(tmp_path, name) as db, ThreadPoolExecutor(1) as pool:

        def replace_and_ask():
            monkeypatch.undo()
            swap(path, 5)
            assert pool.submit(answer, db, COUNT).result() == [[5]]

        after_the_charge(monkeypatch, replace_and_ask)
        assert answer(db, COUNT) == [[3]]


def test_old_copies_are_removed_and_unchanged_tables_are_not_read_again(tmp_path):
    for name in ("t", "other"):
        write(tmp_path / f"{name}.jsonl", 3)
    with connect(tmp_path, "t.jsonl", other={"path": str(tmp_path / "other.jsonl"), "unit": "id"}) as db:
        scratch = Path(db._engine._latest._scratch.name)
        before = set(scratch.glob("*/*"))
        write(tmp_path / "t.jsonl", 5)
        assert answer(db, COUNT) == [[5]]
        after = set(scratch.glob("*/*"))
        assert (len(before), len(after), len(before & after)) == (2, 2, 1)
    assert not scratch.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux names an open file")
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_running_query_finishes_on_a_file_whose_folder_is_deleted(tmp_path, kind):
    for name, people in (("a", 3), ("b", 4)):
        (tmp_path / "t" / name).mkdir(parents=True)
        write(tmp_path / f"t/{name}/part.{kind}", people)
    (tmp_path / "other.txt").write_text("not in the policy")
    with connect(tmp_path, f"t/**/*.{kind}") as db, (tmp_path / "other.txt").open() as other:
        with db._engine.opened() as database:
            shutil.rmtree(tmp_path / "t/b")
            assert len(db._engine.run(database.catalog.scan("t", "x")[0])) == 7
            with pytest.raises(duckdb.PermissionException):
                database.connection.execute(f"SELECT content FROM read_text('/proc/self/fd/{other.fileno()}')")
        assert answer(db, COUNT) == [[3]]


def test_a_database_file_with_a_json_column_can_be_opened(tmp_path):
    with duckdb.connect(tmp_path / "data.duckdb") as file:
        file.execute("""CREATE TABLE t AS SELECT range AS id, '{"a": "b"}'::JSON AS j FROM range(3)""")
    policy = 'version = 1\nsource.url = "duckdb:///data.duckdb"\nbudget.epsilon = 1e15\ntables.t.unit = "id"'
    (tmp_path / "hushql.toml").write_text(policy)
    with hushql.connect(tmp_path / "hushql.toml") as db:
        assert answer(db, f"{COUNT} WHERE j ->> 'a' = 'b'") == [[3]]

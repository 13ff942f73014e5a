"""Partitioned folders work as their writers leave them, and no folder or file changes what an analyst is shown."""

import os
import shutil
from contextlib import ExitStack, closing
from datetime import UTC, datetime, time, timedelta

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.engines.duckdb import DuckDB
from hushql.policy import load
from tests.hazards.world import answer, assert_same
from tests.support.lakes import EVENTS, assert_plain, drafted, initialised, spoil

KEYS = ["year", "region", "day"]


def by_duckdb(folder, kind="parquet", rows=EVENTS, keys=KEYS):
    with duckdb.connect() as connection:
        connection.register("events", rows)
        connection.execute(f"COPY events TO '{folder}' (FORMAT {kind}, PARTITION_BY ({', '.join(keys)}))")


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        pq.write_table(pa.table(rows), file)


def connect(folder, path, **table):
    budget, table = {"epsilon": 1e12, "ledger": folder / "ledger"}, {"path": str(folder / path), **table}
    return hushql.connect({"version": 1, "budget": budget, "tables": {"ev": table}})


WRITERS = {
    "DuckDB": by_duckdb,
    "DuckDB, CSV": lambda folder: by_duckdb(folder, "csv"),
    "pandas": lambda folder: EVENTS.to_pandas().to_parquet(folder, partition_cols=KEYS),
    "Polars, which stores the keys too": lambda folder: pl.from_arrow(EVENTS).write_parquet(folder, partition_by=KEYS),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_init_check_and_query_work_unedited(tmp_path, writer):
    WRITERS[writer](folder := tmp_path / "ev")
    for junk in ("_SUCCESS", "._SUCCESS.crc", "_temporary/0/year=1/part-0.parquet", "_temporary/part-0.csv"):
        (folder / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / junk).write_text("junk")
    with initialised(tmp_path, "ev") as db:
        assert db.check() == []
        assert_plain(db)


def test_a_folder_of_folders_has_a_table_for_each(tmp_path):
    lake, people = tmp_path / "lake [1]", pa.table({"UserId": range(240), "plan": ["free", "pro"] * 120})
    write(lake / "shop/users.parquet/part-00000-abc.snappy.parquet", people[:100])
    write(lake / "shop/users.parquet/part-00001-abc.snappy.parquet", people[100:])
    write(lake / "visits/2024/01/a.parquet", people.select(["UserId"]))
    by_duckdb(lake / "ev", keys=["region"])
    with initialised(tmp_path, lake.name, unit="users.userid") as db:
        assert sorted(each.name for each in db.tables()) == ["ev", "users", "visits"]
        sql = "SELECT plan, region, count(*) FROM ev JOIN users USING (UserId) GROUP BY ALL ORDER BY 1, 2"
        assert_plain(db, [sql], users=people)


@pytest.mark.parametrize("given", ["ev.parquet", "ev.parquet/*.parquet", "ev.parquet/part-00000-abc.snappy.parquet"])
def test_sparks_output_is_named_after_its_folder(tmp_path, given):
    write(tmp_path / "ev.parquet/part-00000-abc.snappy.parquet", EVENTS)
    assert list(drafted(tmp_path, given).tables) == ["ev"]


@pytest.mark.parametrize("path", ["ev", "ev/**/*.parquet", "ev/*/*/*/*", "ev/year=*/**/*.parquet"])
def test_a_policy_written_by_hand_has_the_keys_as_text_unless_it_gives_a_type(tmp_path, path):
    by_duckdb(tmp_path / "ev")
    write(tmp_path / "ev/year=soon/secret=1/more=2/a.parquet", EVENTS.drop_columns(KEYS)[:0])
    with connect(tmp_path, path, unit="userid", columns={"year": {"type": "integer"}}) as db:
        columns = [(each["name"], each["type"]) for each in db.tables()[0].columns]
        assert columns[-3:] == [("day", "text"), ("region", "text"), ("year", "integer")]
        assert_plain(db, ["SELECT year, region, count(*) FROM ev GROUP BY 1, 2 ORDER BY 1, 2"])


def test_a_public_tables_folders_give_their_own_types(tmp_path):
    by_duckdb(tmp_path / "ev")
    with connect(tmp_path, "ev", public=True) as db:
        assert_plain(db)


@pytest.mark.parametrize(
    ("folder", "tests"),
    [
        ("year=2023", ["year = 2024", "year > 2023 AND amount > 1", "year IN (2024, 2025) AND region IS NULL"]),
        ("region=north", ["region = 'NA'", "region <> 'north'", "region LIKE 'a%'"]),
        (
            "day=2024-01-01",
            ["day >= DATE '2024-01-02'", "day = '2024-01-02'", "day BETWEEN '2024-01-02' AND '2024-02-01'"],
        ),
    ],
)
def test_a_filter_on_a_key_reads_no_other_folder(tmp_path, folder, tests):
    by_duckdb(tmp_path / "ev")
    drafted(tmp_path, "ev")
    spoil(path for path in (tmp_path / "ev").rglob("*.parquet") if folder in str(path))
    with hushql.connect(tmp_path / "hushql.toml") as db:
        assert_plain(db, [f"SELECT sum(amount) FROM ev WHERE {test}" for test in tests])
        with pytest.raises(hushql.EngineError):
            db.query("SELECT sum(amount) FROM ev", 1)


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_columns_that_were_added_later_are_null_in_the_earlier_files(tmp_path, kind):
    old, new = EVENTS[:200].drop_columns("amount"), EVENTS[200:]
    with duckdb.connect() as connection:
        for year, rows in ((2023, old), (2024, new)):
            (folder := tmp_path / f"ev/batch={year}").mkdir(parents=True)
            connection.register("events", rows)
            connection.execute(f"COPY events TO '{folder}/a.{kind}'")
    sql = "SELECT count(*), count(amount), sum(amount), sum(price) FROM ev"
    whole = pa.concat_tables([old, new], promote_options="default")
    with initialised(tmp_path, "ev") as db:
        assert db.check() == []
        assert_plain(db, [sql], ev=whole)
        assert answer(db, "SELECT count(*) FROM ev WHERE batch = 2024") == [[280]]
    types = {name: {"type": "float"} for name in ("amount", "price")}
    with connect(tmp_path, "ev", unit="userid", columns=types) as db:
        assert_plain(db, [sql], ev=whole)


def test_a_csv_part_without_its_header_is_not_taken_for_new_columns(tmp_path):
    (tmp_path / "a.csv").write_text("id,name\n1,Ann\n")
    (tmp_path / "b.csv").write_text("2,Bob\n")
    with pytest.raises(hushql.DataError, match="headers differ"):
        connect(tmp_path, "*.csv", unit="id")


USUAL = {"UserId": [7777], "amount": [1.5], "seen": [datetime(2024, 1, 1)], "n": [1], "info": [{"kind": "a"}]}
ODD_FOLDERS = {
    "odd values": [
        "year=1/region=%00%FF'%2",
        "year=2/region=[*]?",
        "year=2/region=a\\b",
        "year=/region=",
        "year=3/region=\udcff",
    ],
    "a value of the wrong type": ["year=soon/region=north", "year=1e999/region=north"],
    "another key": [f"year=2023/region=north/secret={i}" for i in range(9)],
    "another depth or spelling": ["", "year=2023", "misc/REGION=x/YEAR=5"],
}
ODD_FILES = {
    "wider types": {"UserId": [7777.0], "amount": ["lots"], "seen": [datetime(2024, 1, 1, tzinfo=UTC)], "n": [0.5]},
    "nested types": {"amount": [[1]], "n": pa.array([[2**62]], pa.list_(pa.timestamp("ms"))), "info": [3]},
    "other columns": {"secret": [1], "info": [{"secret": 1}], "filename": [9], "region": [4]},
    "odd names": {"": [1], "a\0b": [b"x"], "file_row_number": [1], "\u212a": [1], "e": [{"": 1, "a'b": 2}]},
}


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    """A folder with the policy that `init` wrote, in a time zone, and a connection to it."""
    folder = tmp_path_factory.mktemp("usual")
    for i in range(4):
        rows = {name: each * 50 for name, each in USUAL.items()} | {"UserId": range(50 * i, 50 * i + 50)}
        write(folder / f"ev/year={2023 + i % 2}/region={'ns'[i // 2]}/a.parquet", rows)
    drafted(folder, "ev")
    with (folder / "hushql.toml").open("a") as policy:
        policy.write('[source]\ntime_zone = "Asia/Tokyo"\n')
    with hushql.connect(folder / "hushql.toml") as db:
        yield folder, db


def copy_of(folder, to):
    return shutil.copytree(folder, to / "copy", ignore=shutil.ignore_patterns("hushql.ledger*"))


@pytest.mark.parametrize("oddity", [*ODD_FOLDERS, *ODD_FILES])
def test_one_person_alone_in_a_folder_changes_nothing_but_their_own_rows(usual, tmp_path, oddity):
    folder, one = copy_of(usual[0], tmp_path), usual[1]
    for each in ODD_FOLDERS.get(oddity, ["year=1/region=a"]):
        rows = USUAL | ODD_FILES.get(oddity, {})
        write(folder / "ev" / each / "0.parquet", {name.swapcase(): rows[name] for name in reversed(rows)})
    with hushql.connect(folder / "hushql.toml") as other:
        assert one.tables() == other.tables()
        sums = "sum(amount + n + year + hour(seen) + length(region) + length(info.kind))"
        assert_same(one, other, f"SELECT {sums} FROM ev")
        assert_same(one, other, "SELECT count(secret) FROM ev", "QueryRefused")
        assert answer(other, "SELECT count(DISTINCT UserId), count(*) FILTER (hour(seen) = 0) >= 200 FROM ev") == [
            [201, True]
        ]
        assert other.check()


def test_one_persons_odd_csv_parts_change_nothing_but_their_own_rows(tmp_path):
    by_duckdb(tmp_path / "ev", "csv", keys=["year"])
    drafted(tmp_path, "ev")
    folder = copy_of(tmp_path, tmp_path.parent / f"{tmp_path.name}-other")
    odd = {"year=0/a.csv": 'SECRET,AMOUNT,userid,year\nx,lots,7777,1\n"', "a.csv": "7777,Bob\n", "k=1/a.csv": ""}
    for name, content in odd.items():
        (folder / "ev" / name).parent.mkdir(exist_ok=True)
        (folder / "ev" / name).write_text(content)
    with hushql.connect(tmp_path / "hushql.toml") as one, hushql.connect(folder / "hushql.toml") as other:
        assert one.tables() == other.tables()
        assert_same(one, other, "SELECT count(*), sum(amount + year) FROM ev")
        assert answer(other, "SELECT count(*) FROM ev WHERE year = 1 AND amount IS NULL") == [[1]]
        assert ("malformed rows", 1) in [(each.problem, each.count) for each in other.check()]


def test_the_only_person_does_not_decide_whether_there_is_a_table(usual, tmp_path):
    with ExitStack() as stack:
        sides = []
        for name in ("nobody", "one"):
            (tmp_path / name / "ev").mkdir(parents=True)
            if name == "one":
                write(tmp_path / "one/ev/year=1/region=a/a.parquet", USUAL)
            sides.append(stack.enter_context(hushql.connect(shutil.copy(usual[0] / "hushql.toml", tmp_path / name))))
        assert_same(*sides, "SELECT sum(amount) FROM ev WHERE year = 1")


def test_check_tells_the_owner_what_queries_pass_over(usual, tmp_path):
    folder = copy_of(usual[0], tmp_path)
    write(folder / "ev/year=soon/shop=1/a.parquet", USUAL | {"tip": [1]})
    policy = folder / "hushql.toml"
    policy.write_text(policy.read_text().replace("columns.amount", 'columns.amout.type = "float"\ncolumns.amount'))
    with hushql.connect(policy) as db:
        assert {(each.column, each.problem, each.is_warning) for each in db.check()} == {
            ("year", "values that are not integer", False),
            ("amout", "is in no file that can give it", False),
            ("tip", "is in the files, but not in the policy", True),
            (None, "files with no folder for region", True),
            (None, "folders with another key, shop", True),
        }


def test_a_new_folder_is_seen_by_the_next_query_however_many_there_are(tmp_path):
    by_duckdb(tmp_path / "ev", keys=["UserId"])
    with initialised(tmp_path, "ev") as db:
        assert_plain(db, ["SELECT count(DISTINCT UserId), sum(amount * UserId) FROM ev"])
        os.rename(tmp_path / "ev/UserId=5", tmp_path / "ev/UserId=5000")
        assert answer(db, "SELECT count(*) FROM ev WHERE UserId = 5000") == [[2]]


@pytest.mark.parametrize("keys", [["k"], None], ids=["partitioned", "one file"])
@pytest.mark.parametrize("kind", ["parquet", "csv", "pandas"])
def test_times_and_intervals_are_read_as_such(tmp_path, kind, keys):
    lengths = pa.array([timedelta(hours=9 * (i % 4)) for i in range(200)], pa.duration("ns"))
    rows = pa.table({"UserId": range(200), "k": [1, 2] * 100, "opens": [time(9, 30), time(17)] * 100, "took": lengths})
    path = tmp_path / ("ev" if keys else f"ev.{kind.replace('pandas', 'parquet')}")
    if kind == "pandas":
        rows.to_pandas().to_parquet(path, partition_cols=keys)
    elif keys:
        by_duckdb(path, kind, rows, keys)
    else:
        with duckdb.connect() as connection:
            connection.from_arrow(rows).query("t", f"COPY t TO '{path}'")
    with initialised(tmp_path, path.name) as db:
        assert db.check() == []
        tests = "count(*) FILTER (opens > TIME '12:00:00'), count(*) FILTER (took > INTERVAL 1 DAY)"
        assert_plain(db, [f"SELECT {tests}, sum(epoch(took)) FROM ev"], ev=rows)


def test_no_stored_value_fails_in_any_declared_type(tmp_path):
    ends = pa.array([-(2**63), 2 - 2**63, 2**63 - 2, 2**63 - 1])
    kinds = [*(pa.timestamp(unit, zone) for unit in ("ms", "us", "ns") for zone in (None, "UTC")), pa.duration("s")]
    odd = [*(ends.view(kind) for kind in kinds), pa.array([-(2**31), 2**31 - 2] * 2, pa.date32())]
    odd += [pa.ListArray.from_arrays(range(5), each) for each in (odd[2], odd[3], odd[4])]
    odd += [pa.array([1e308, float("nan")] * 2), pa.array([b"\xff", b"\0"] * 2), pa.array([True] * 4)]
    types = ["text", "integer", "float", "decimal(9,2)", "boolean", "date", "timestamp", "time", "interval"]
    for i, values in enumerate(odd):
        write(tmp_path / f"ev/k={i}/a.parquet", {"id": [7] * 4} | {f"c{j}": values for j in range(len(types))})
    columns = {f"c{j}": {"type": kind} for j, kind in enumerate(types)}
    table = {"path": str(tmp_path / "ev"), "unit": "id", "layout": {"partitions": ["k"]}, "columns": columns}
    policy = {"version": 1, "source": {"time_zone": "Asia/Tokyo"}, "tables": {"ev": table}}
    with closing(DuckDB(load(policy | {"budget": {"epsilon": 1, "ledger": tmp_path / "ledger"}}))) as engine:
        assert len(engine.run(engine.catalog.scan("ev", *columns)[0])) == 4 * len(odd)


@pytest.mark.parametrize(
    ("kind", "contents"),
    [
        ("csv", [b"\n", b'""\n', b"7777,7777\n", b"userid,\xe9\n7777,1\n", b"\nuserid\n7777\n"]),
        ("json", [b"[1,", b'[{"userid": 7777}']),
        ("parquet", [{}, {}]),
    ],
)
def test_one_persons_file_that_holds_no_table_fails_no_query(tmp_path, kind, contents):
    (first := tmp_path / "one").mkdir()
    by_duckdb(first / "ev", kind, keys=["year"])
    drafted(first, "ev")
    folder = copy_of(first, tmp_path)
    for i, content in enumerate(contents):
        path = folder / f"ev/year=2023/0{i}.{kind}"
        write(path, content) if kind == "parquet" else path.write_bytes(content)
    with hushql.connect(first / "hushql.toml") as one, hushql.connect(folder / "hushql.toml") as other:
        assert one.tables() == other.tables()
        assert_same(one, other, "SELECT count(*), sum(amount + year) FROM ev")
        assert [(each.problem, each.count) for each in other.check()] == [("files that hold no table", len(contents))]


@pytest.mark.parametrize("listed", [{"layout": {"partitions": ["k"]}}, {}], ids=["listed", "not listed"])
def test_names_match_in_any_case_beyond_ascii(tmp_path, listed):
    write(tmp_path / "ev/k=1/a.parquet", {"id": range(50), "Été": [1] * 50})
    write(tmp_path / "ev/k=2/a.parquet", {"id": [7777], "ÉTÉ": [2]})
    with connect(tmp_path, "ev", unit="id", columns={"été": {"type": "integer"}}, **listed) as db:
        assert answer(db, "SELECT sum(été) FROM ev") == [[52]]
        assert [each.problem for each in db.check()] == ["columns that only the folders name"] * (not listed)


@pytest.mark.parametrize("link", ["latest", "year=9999"])
def test_a_link_to_a_folder_does_not_count_its_rows_twice(tmp_path, link):
    by_duckdb(tmp_path / "ev")
    (tmp_path / "ev" / link).symlink_to("year=2024")
    with initialised(tmp_path, "ev") as db:
        assert_plain(db)
        assert [each.problem for each in db.check()] == ["files that are not read"]

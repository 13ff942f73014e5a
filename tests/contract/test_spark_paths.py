"""Spark reads each Parquet file in its own types, and takes up changed files by the next query."""

import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from tests.hazards.world import answer
from tests.support.lakes import EVENTS, QUERIES, REGIONS, assert_plain, drafted, spoil

paths = pytest.importorskip("hushql.engines.spark.paths", reason="PySpark is not installed")
pytestmark = pytest.mark.xdist_group("spark")


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def connect(session, folder, path, **table):
    budget, table = {"epsilon": 1e12, "ledger": folder / "ledger"}, {"path": str(folder / path), **table}
    return hushql.connect({"version": 1, "budget": budget, "tables": {"t": table}}, spark=session)


def test_files_that_differ_keep_their_own_values_in_any_time_zone(spark, tmp_path):
    own, noon = spark.newSession(), datetime(2024, 1, 2, 12, 0, 0, 5)
    own.conf.set("spark.sql.session.timeZone", "America/Lima")
    pairs = {
        "id": ([1], [2]),
        "wide": (pa.array([1], pa.int32()), [3_000_000_000]),
        "real": ([1], pa.array([1.4], pa.float32())),
        "money": ([Decimal("123.4")], [Decimal("0.125")]),
        "day": ([date(2024, 1, 1)], [noon.replace(tzinfo=UTC)]),
        "far": ([noon], pa.array([2**62], pa.timestamp("ms"))),
        "gap": (pa.nulls(1), ["a"]),
        "took": (pa.array([1500], pa.duration("ms")), pa.array([2], pa.duration("s"))),
        "code": ([7], ["007"]),
    }
    write(tmp_path / "t/k=1/a [1].parquet", **{name: a for name, (a, _) in pairs.items()}, raw=["é".encode()])
    write(
        tmp_path / "t/k=2/b.parquet",
        **{name.upper(): b for name, (_, b) in reversed(pairs.items())},
        more=[1],
        raw=["b"],
    )
    with connect(
        own, tmp_path, "t", public=True, columns={"code": {"type": "text"}, "took": {"type": "interval"}}
    ) as db:
        assert db.query(f"SELECT {', '.join(pairs)}, k, more, raw FROM t ORDER BY id", 1).rows == [
            [1, 1, 1.0, Decimal("123.4"), datetime(2024, 1, 1), noon, None, timedelta(seconds=1.5), "7", 1, None, "é"],
            [2, 3_000_000_000, 1.4, Decimal("0.125"), noon, datetime.max, "a", timedelta(seconds=2), "007", 2, 1, "b"],
        ]
    assert not own.catalog.listTables()


@pytest.mark.parametrize("is_here", [True, False], ids=["on this machine", "elsewhere"])
def test_a_new_file_is_seen_and_a_bad_one_costs_nothing(spark, tmp_path, monkeypatch, is_here):
    monkeypatch.setattr(paths, "isfile", lambda _: is_here)
    write(tmp_path / "a.parquet", id=[1, 2], x=[1, 1])
    with connect(spark, tmp_path, "*.parquet", unit="id", missing_unit="row") as db:
        write(new := tmp_path / "b.parquet", id=[3], x=["one"])
        with pytest.raises(hushql.QueryRefused, match="conflicting types"):
            db.query("SELECT sum(x) FROM t", 1)
        new.write_bytes(new.read_bytes()[:-20])
        with pytest.raises(hushql.DataError):
            db.query("SELECT sum(x) FROM t", 1)
        assert db.budget().epsilon.spent == 0
        write(new, id=[3.0, None, 0.5], x=[1.4, 1.4, 1.4])
        assert db.query("SELECT sum(x) FROM t", 1e9).rows == [[pytest.approx(4.8, rel=1e-4)]]


@pytest.fixture(scope="module")
def lake(spark, tmp_path_factory):
    """A partitioned folder as Spark writes it, with the policy that `init` writes."""
    folder, own = tmp_path_factory.mktemp("lake"), spark.newSession()
    own.conf.set("spark.sql.session.timeZone", "UTC")
    own.createDataFrame(EVENTS).coalesce(1).write.partitionBy("year", "region", "day").parquet(str(folder / "ev"))
    drafted(folder, "ev")
    return folder


def copy_of(lake, folder):
    return shutil.copytree(lake, folder / "copy", ignore=shutil.ignore_patterns("hushql.ledger*", "*.crc"))


def test_duckdb_reads_the_folder_that_spark_wrote(lake):
    assert (lake / "ev/_SUCCESS").exists() and list(lake.glob("ev/*/region=__HIVE_DEFAULT_PARTITION__/*/.*.crc"))
    with hushql.connect(lake / "hushql.toml") as db:
        assert db.check() == []
        assert_plain(db)


def test_odd_folders_and_files_change_nothing_but_their_own_rows(spark, lake, tmp_path):
    folder = copy_of(lake, tmp_path)
    far = pa.array([[2**62]], pa.list_(pa.timestamp("ms")))
    write(
        folder / "ev/year=soon/secret=1/region=%C3%A9+%/more=2/a.parquet", userid=[7777.0], amount=["2.5"], secret=[1]
    )
    write(folder / "ev/a.parquet", UserId=[7777], amount=[1], price=[date.min], seen=far, region=[4])
    with hushql.connect(lake / "hushql.toml") as usual, hushql.connect(folder / "hushql.toml", spark=spark) as db:
        assert db.tables() == usual.tables()
        sql = "SELECT count(*) FROM ev WHERE amount IN (1, 2.5) AND region IN ('é+%', '4')"
        assert answer(db, f"{sql} AND userid = 7777 AND year IS NULL AND price IS NULL") == [[2]]
        assert_plain(db, [f"SELECT count(region) FROM ev WHERE region IN ('NA', '{REGIONS[1]}')", QUERIES[1]])


def test_a_filter_on_a_key_reads_no_other_folder(spark, lake, tmp_path):
    folder = copy_of(lake, tmp_path)
    spoil([*folder.glob("ev/year=2023/**/*.parquet"), *folder.glob("ev/*/*/day=2024-01-01/*.parquet")])
    with hushql.connect(folder / "hushql.toml", spark=spark) as db:
        assert_plain(
            db, ["SELECT count(amount) FROM ev WHERE year = 2024 AND day > DATE '2024-01-01' AND region = 'NA'"]
        )
        with pytest.raises(hushql.EngineError):
            db.query("SELECT count(amount) FROM ev", 1)


def test_a_delta_tables_files_are_refused(spark, tmp_path):
    write(tmp_path / "t/k=1/a.parquet", id=[1])
    (tmp_path / "t/_delta_log").mkdir()
    (tmp_path / "t/_delta_log/0.json").write_text("{}")
    for path in ("t", "t/k=1/*.parquet"):
        with pytest.raises(hushql.DataError, match="give that table's `name`"):
            connect(spark, tmp_path, path, unit="id")

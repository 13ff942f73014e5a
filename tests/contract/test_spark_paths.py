"""Spark reads each Parquet file in its own types, and takes up changed files by the next query."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql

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
        "code": ([7], ["007"]),
    }
    write(tmp_path / "t/k=1/a [1].parquet", **{name: a for name, (a, _) in pairs.items()})
    write(tmp_path / "t/k=2/b.parquet", **{name.upper(): b for name, (_, b) in reversed(pairs.items())}, more=[1])
    with connect(own, tmp_path, "t", public=True, columns={"code": {"type": "text"}}) as db:
        assert db.query(f"SELECT {', '.join(pairs)}, k FROM t ORDER BY id", 1).rows == [
            [1, 1, 1.0, Decimal("123.4"), datetime(2024, 1, 1), noon, None, "7", 1],
            [2, 3_000_000_000, 1.4, Decimal("0.125"), noon, datetime.max, "a", "007", 2],
        ]
        with pytest.raises(hushql.QueryRefused, match="files lack"):
            db.query("SELECT more FROM t", 1)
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

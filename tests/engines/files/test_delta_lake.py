"""A Delta table is read at its newest version, and as its log says."""

import base64
import json
import struct
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import hushql
from hushql.engines.duckdb import DuckDB
from hushql.policy import load
from tests.hazards.world import answer, assert_same
from tests.support.lakes import EVENTS, QUERIES, assert_plain, drafted, initialised, spoil

deltalake = pytest.importorskip("deltalake", reason="The delta extra is not installed")


def commit(folder, *actions):
    version = len(list(folder.glob("_delta_log/*.json")))
    (folder / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.parametrize("settings", [{}, {"delta.columnMapping.mode": "name"}], ids=["plain", "column mapping"])
def test_init_check_and_query_work_unedited_and_read_no_removed_file(tmp_path, settings):
    rows = EVENTS.append_column("info", pa.array([{"size": i % 3} for i in range(len(EVENTS))]))
    deltalake.write_deltalake(
        folder := tmp_path / "lake/ev", rows, partition_by=["year", "region", "day"], configuration=settings
    )
    table = deltalake.DeltaTable(folder)
    before = set(table.file_uris())
    table.delete("amount < 2")
    table.create_checkpoint()
    assert before - set(table.file_uris())
    with initialised(tmp_path, "lake") as db:
        assert db.check() == []
        assert_plain(db, [*QUERIES, "SELECT sum(info.size) FROM ev"], ev=rows.filter(pc.field("amount") >= 2))


def test_a_filter_on_a_partition_reads_no_other(tmp_path):
    deltalake.write_deltalake(tmp_path / "ev", EVENTS, partition_by=["year"])
    drafted(tmp_path, "ev")
    spoil(tmp_path.glob("ev/year=2023/*"))
    with hushql.connect(tmp_path / "hushql.toml") as db:
        assert_plain(db, ["SELECT sum(amount) FROM ev WHERE year = 2024"])
        with pytest.raises(hushql.EngineError):
            db.query("SELECT sum(amount) FROM ev", 1)


def test_each_query_takes_the_newest_version_and_keeps_to_it(tmp_path):
    deltalake.write_deltalake(folder := tmp_path / "ev", EVENTS.drop_columns("amount"))
    with initialised(tmp_path, "ev") as db:
        deltalake.write_deltalake(folder, EVENTS, mode="append", schema_mode="merge")
        assert answer(db, "SELECT count(*), count(amount) FROM ev") == [[960, 480]]
        engine = DuckDB(load(tmp_path / "hushql.toml"))
        with engine.snapshot():
            deltalake.DeltaTable(folder).delete()
            assert len(engine.run(engine.catalog.scan("ev", "userid")[0])) == 960
        engine.close()
        assert answer(db, "SELECT count(*), count(amount) FROM ev") == [[0, 0]]


def deletion_vector(rows):
    """The protocol's inline form: a 64-bit roaring bitmap with one short array, in Z85."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
    z85 = str.maketrans(
        digits + "!#$%&()*+-;<=>?@^_`{|}~", "0123456789" + digits[10:].swapcase() + ".-:+=^!/*?&<>()[]{}@%$#"
    )
    spelt = base64.b85encode(bitmap, pad=True).decode().translate(z85)
    return {"storageType": "i", "pathOrInlineDv": spelt, "sizeInBytes": len(bitmap), "cardinality": len(rows)}


def test_rows_that_a_deletion_vector_removes_are_not_read(tmp_path):
    rows = EVENTS.filter(pc.field("region") == "a/b=c é+%20")
    deltalake.write_deltalake(
        folder := tmp_path / "ev",
        rows,
        partition_by=["region"],
        configuration={"delta.enableDeletionVectors": "true"},
        writer_properties=deltalake.WriterProperties(max_row_group_size=16),
    )
    actions = map(json.loads, next(folder.glob("_delta_log/*.json")).read_text().splitlines())
    [added], gone = [each["add"] for each in actions if "add" in each], [0, 3, 17, 40, 41, 90]
    with initialised(tmp_path, "ev") as db:
        removed = {"path": added["path"], "dataChange": True}
        commit(folder, {"remove": removed}, {"add": added | {"deletionVector": deletion_vector(gone)}})
        kept = rows.take([i for i in range(len(rows)) if i not in gone])
        assert_plain(db, [QUERIES[0], "SELECT count(*), sum(UserId) FROM ev WHERE UserId > 33 AND amount > 1"], ev=kept)


def test_one_person_alone_in_a_partition_changes_nothing_else(tmp_path):
    moment = pa.array([datetime(2024, 1, 1, 12, tzinfo=UTC)] * 200)
    usual = pa.table({"UserId": range(200), "region": ["north"] * 200, "moment": moment})
    odd = pa.table({"UserId": [7777], "region": ["'\\[*]%FF"], "moment": [datetime(9999, 12, 31, 23, tzinfo=UTC)]})
    for name, rows in (("one", usual), ("other", pa.concat_tables([odd, usual]))):
        deltalake.write_deltalake(tmp_path / name / "ev", rows, partition_by=["region", "moment"])
    with initialised(tmp_path / "one", "ev") as one, initialised(tmp_path / "other", "ev") as other:
        assert one.tables() == other.tables()
        assert_same(one, other, "SELECT sum(length(region) + hour(moment)) FROM ev")
        assert answer(other, "SELECT count(*) FROM ev WHERE hour(moment AT TIME ZONE 'Asia/Tokyo') = 21") == [[200]]


@pytest.mark.parametrize("log", [".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_the_files_of_other_tables_with_a_log_are_refused(tmp_path, log):
    for name in (log, "data/k=1/a.parquet"):
        (tmp_path / "ev" / name).parent.mkdir(parents=True)
        (tmp_path / "ev" / name).touch()
    with pytest.raises(hushql.DataError, match="Iceberg or Hudi"):
        drafted(tmp_path, "ev")


def test_what_cannot_be_read_rightly_is_refused(tmp_path, monkeypatch):
    deltalake.write_deltalake(folder := tmp_path / "ev", EVENTS)
    with pytest.raises(hushql.DataError, match="Give that folder alone"):
        drafted(tmp_path, "ev/**/*.parquet")
    with monkeypatch.context() as patch, pytest.raises(hushql.DataError, match=r"hushql\[delta\]"):
        patch.setitem(sys.modules, "deltalake", None)
        drafted(tmp_path, "ev")
    with initialised(tmp_path, "ev") as db:
        features = {"readerFeatures": ["timestampNtz", "novel"], "writerFeatures": ["timestampNtz", "novel"]}
        commit(folder, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
        with pytest.raises(hushql.DataError, match=r"uses novel|needs a feature"):
            db.query("SELECT count(*) FROM ev", 1)
        assert db.budget().epsilon.spent == 0


def test_names_with_capitals_beyond_ascii_are_read(tmp_path):
    rows = pa.table({"userid": range(50), "Число": [2] * 50, "État": ["a"] * 50})
    deltalake.write_deltalake(tmp_path / "ev", rows, partition_by=["État"])
    with initialised(tmp_path, "ev") as db:
        assert answer(db, "SELECT sum(Число) FROM ev WHERE État = 'a'") == [[100]]

import json
import pickle
import sys
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import hushql
from hushql.answer.result import Result
from hushql.display.spreadsheet import result_csv
from tests.support.database import connect

EVERY_TYPE = [
    True,
    10**37 + 1,
    0.1,
    Decimal("123456789012345678901234.50"),
    "2024-02-29",
    date(1, 1, 1),
    datetime(9999, 12, 31, 23, 59, 59, 999999),
    None,
]


def answer(columns, rows, intervals=None):
    intervals = intervals or [[None] * len(row) for row in rows]
    return Result(7, list(columns), rows, intervals, [False] * len(rows), 1.0, 0.0, "clip", ["A note."])


def test_json_has_the_documented_shape():
    result = answer(["nation", "revenue"], [["PERU", Decimal("5512.50")]], [[None, [5400.1, 5624.9]]])
    assert json.loads(json.dumps(result.to_dict())) == {
        "id": 7,
        "columns": ["nation", "revenue"],
        "rows": [["PERU", 5512.5]],
        "intervals": [[None, [5400.1, 5624.9]]],
        "noisy": [False],
        "estimated": [False],
        "aggregated": [False, True],
        "epsilon": 1.0,
        "delta": 0.0,
        "mechanism": "clip",
        "notes": ["A note."],
        "note_kinds": ["other"],
        "types": [],
    }


def test_an_answer_has_its_columns_types_with_or_without_rows(tmp_path):
    rows = {"id": [1], "town": ["Oslo"], "day": [date(2024, 1, 1)], "price": [Decimal("1.50")], "ok": [True]}
    with connect(tmp_path, '[tables.t]\nunit = "id"\n[tables.open]\npublic = true', {"t": rows, "open": rows}) as db:
        full, empty = (db.query(f"SELECT * FROM open WHERE id = {each}", 1) for each in (1, 2))
        assert full.types == empty.types == ["integer", "text", "date", "decimal(3,2)", "boolean"]
        assert full.to_arrow().schema == empty.to_arrow().schema == pa.table(rows).schema
        noisy = db.query("SELECT town, count(*), sum(price) FROM t GROUP BY town", 1)
        assert noisy.to_arrow().schema.types == [pa.string(), pa.int64(), pa.float64()]


def test_a_notes_kind_is_kept_in_the_ledger(tmp_path):
    with connect(tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": [1], "town": ["Oslo"]}}) as db:
        result = db.query("SELECT town, count(*) FROM t GROUP BY town", 1)
        stored = db.answer(result.id)
    assert stored == result
    assert [note.kind for note in stored.notes] == [note.kind for note in result.notes]
    assert stored.has_note(hushql.NoteKind.LEFT_OUT)
    assert not stored.has_note(hushql.NoteKind.EXACT)
    assert pickle.loads(pickle.dumps(stored)).has_note(hushql.NoteKind.LEFT_OUT)


def test_json_is_strict_and_keeps_whole_numbers_exact():
    row = [date(2024, 3, 1), Decimal(10**30 + 1), 1.0]
    intervals = [[datetime(2024, 2, 1, 12), date(2024, 4, 1)], None, [0.0, float("inf")]]
    data = json.loads(json.dumps(answer("abc", [row], [intervals]).to_dict(), allow_nan=False))
    assert data["rows"] == [["2024-03-01", 10**30 + 1, 1.0]]
    assert data["intervals"] == [[["2024-02-01T12:00:00", "2024-04-01"], None, [0.0, None]]]


def test_changing_the_json_leaves_the_result_alone():
    result = answer("n", [[1]])
    data = result.to_dict()
    data["notes"].clear()
    data["rows"][0].clear()
    assert result == answer("n", [[1]])


def test_a_stored_answer_comes_back_with_its_types():
    result = answer("abcdefgh", [EVERY_TYPE], [[[value, value] for value in EVERY_TYPE[:-1]] + [None]])
    assert repr(Result.from_stored(json.loads(json.dumps(result.to_stored())))) == repr(result)


@pytest.mark.parametrize(
    "read",
    [
        lambda result: list(result.to_arrow().to_pylist()[0].values()),
        lambda result: result.to_pandas().iloc[0].tolist(),
        lambda result: list(result.to_polars().row(0)),
    ],
    ids=["arrow", "pandas", "polars"],
)
def test_frames_hold_every_type(read):
    assert read(answer("abcdefgh", [EVERY_TYPE])) == EVERY_TYPE


def test_a_null_does_not_round_the_integers_of_a_pandas_column():
    assert answer("n", [[2**62 + 1], [None]]).to_pandas()["n"].tolist() == [2**62 + 1, None]


def test_repeated_names_lose_no_column():
    result = answer(["n", "n", "n_2"], [[1, 2, 3]])
    assert result.to_arrow().column_names == ["n", "n", "n_2"]
    assert result.to_pandas().columns.tolist() == ["n", "n", "n_2"]
    assert result.to_polars().to_dicts() == [{"n": 1, "n_3": 2, "n_2": 3}]


def test_an_empty_answer_keeps_its_columns():
    result = answer("ab", [])
    assert result.to_arrow().shape == result.to_pandas().shape == result.to_polars().shape == (0, 2)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_missing_library_says_how_to_get_it(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(hushql.Error, match=f"pip install {library}"):
        getattr(answer("n", [[1]]), f"to_{library}")()


def test_printing_gives_the_table():
    assert "12,340 ± 60" in str(answer("n", [[12_338]], [[[12_277, 12_399]]]))


@pytest.mark.parametrize(
    "read",
    [
        lambda result: result.to_arrow(intervals=True).to_pydict(),
        lambda result: result.to_pandas(intervals=True).to_dict("list"),
        lambda result: result.to_polars(intervals=True).to_dict(as_series=False),
    ],
    ids=["arrow", "pandas", "polars"],
)
def test_frames_with_intervals_have_the_columns_of_the_csv_and_keep_their_types(read):
    hour, day = timedelta(hours=1), date(2024, 3, 1)
    result = replace(
        answer(
            ["n_low", "n", "wait", "first"],
            [["a", 10, hour, day], ["b", 1, hour, day]],
            [[None, [8, 12], [hour / 2, 2 * hour], [day, day]], [None, None, [hour, hour], [day, day]]],
        ),
        types=["text", "integer", "interval", "date"],
        noisy=[False, True],
        estimated=[False, True],
    )
    frame = read(result)
    assert ",".join(frame) == result_csv(result).splitlines()[0]
    assert (frame["n_low_2"], frame["n_high"]) == ([8, None], [12, None])
    assert (frame["wait_low"], frame["first_high"]) == ([hour / 2, hour], [day, day])
    assert frame["noisy"] == frame["estimated"] == [False, True]


@pytest.mark.parametrize("types", [[], ["text", "integer"]])
def test_an_empty_frame_with_intervals_has_its_mark(types):
    schema = replace(answer("kn", []), types=types).to_arrow(intervals=True).schema
    assert (schema.names, schema.field("noisy").type) == (["k", "n", "noisy"], pa.bool_())

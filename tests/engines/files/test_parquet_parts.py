"""A table of several Parquet files gets its types from all their footers, and no stored value fails a query."""

from contextlib import ExitStack
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.owner.drafting.proposal import propose
from hushql.owner.drafting.text import policy_text
from hushql.sniffing.layout import Hints
from tests.hazards.world import about, answer, assert_same

POLICY = 'version = 1\nbudget.epsilon = 1e15\n[tables.t]\npath = "*.parquet"\nunit = "id"\n'


def part(x, first=0):
    return {"id": range(first, first + len(x)), "x": x}


@pytest.fixture
def load(tmp_path_factory):
    with ExitStack() as stack:

        def make(*parts, declared="", **options):
            folder = tmp_path_factory.mktemp("parts")
            for name, each in zip("abc", parts, strict=False):
                pq.write_table(pa.table(each), folder / f"{name}.parquet", **options)
            (folder / "hushql.toml").write_text(POLICY + declared)
            return stack.enter_context(hushql.connect(folder / "hushql.toml"))

        yield make


def values(db):
    """The value that those made by `many(…, 0)` share, then that of `many(…, 1)`."""
    return [value for _, value in answer(db, "SELECT id % 10, CAST(x AS VARCHAR) FROM t GROUP BY ALL ORDER BY 1")]


def many(array, number):
    return {"id": [number + 10 * i for i in range(30)], "x": pa.concat_arrays([array] * 30)}


def test_a_value_too_wide_for_the_first_file_fails_no_query(load):
    narrow = part(pa.array([1] * 100, pa.int32()))
    one, other = load(narrow, part([1], 100)), load(narrow, {"id": [100, 7777], "x": [1, 3_000_000_000]})
    assert_same(one, other, "SELECT SUM(x) FROM t WHERE id = 7777")
    assert answer(other, "SELECT count(*) FROM t WHERE x = 3000000000") == [[1]]


def test_floats_after_integers_are_not_rounded(load):
    assert answer(load(part([1] * 1000), part([1.4] * 1000, 1000)), "SELECT SUM(x) FROM t") == about([[2400]])


NOON = datetime(2024, 1, 2, 12, 0, 0, 5000)


@pytest.mark.parametrize(
    ("a", "b", "declared", "expected"),
    [
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64()), None, ["-1", str(2**64 - 1)]),
        (pa.array([Decimal("123.4")]), pa.array([Decimal("0.125")]), None, ["123.400", "0.125"]),
        (pa.array([2**62]), pa.array([Decimal("0.5")]), None, [f"{2**62}.0", "0.5"]),
        (pa.array([0.1], pa.float32()), pa.array([1e300]), None, ["0.1", "1e+300"]),
        (pa.array([date(2024, 1, 1)]), pa.array([NOON]), None, ["2024-01-01 00:00:00", "2024-01-02 12:00:00.005"]),
        (
            pa.array([2**31 - 9], pa.date32()),
            pa.array([NOON.replace(tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
            None,
            ["9999-12-31 23:59:59.999999", "2024-01-02 12:00:00.005"],
        ),
        (
            pa.array([datetime(1500, 1, 1)], pa.timestamp("ms")),
            pa.array([NOON], pa.timestamp("ns")),
            None,
            ["1500-01-01 00:00:00", "2024-01-02 12:00:00.005"],
        ),
        (pa.nulls(1), pa.array(["a"]), None, [None, "a"]),
        (pa.nulls(1), pa.array([7], pa.int8()), "integer", [None, "7"]),
        (pa.array([7]), pa.array(["007"]), "text", ["7", "007"]),
        (pa.array(["7"]), pa.array([1.5]), "integer", ["7", None]),
        (pa.array([2**60 + 1]), pa.array([2.0]), "integer", [str(2**60 + 1), "2"]),
        (pa.array([[1]]), pa.array([True]), "text", ["[1]", "true"]),
    ],
)
def test_each_file_keeps_its_own_values(load, a, b, declared, expected):
    db = load(many(a, 0), many(b, 1), declared=f'columns.x.type = "{declared}"' if declared else "")
    assert values(db) == expected


def test_columns_are_matched_by_name_in_any_order_and_case(load):
    db = load({"id": [1], "x": [10], "y": [1]}, {"Y": [2], "X": [20], "ID": [2]})
    assert answer(db, "SELECT sum(x), sum(y) FROM t") == about([[30, 3]])


def test_identifiers_that_one_file_holds_as_floats_stay_whole(load):
    db = load({"id": [2**60, 2**60 + 1, 5]}, {"id": [5.0, None, 0.5, 0.5]}, declared='missing_unit = "row"')
    assert answer(db, "SELECT count(*), count(DISTINCT id) FROM t") == [[5, 3]]


def test_an_identifier_declared_as_text_never_has_two_spellings(load):
    declared = 'columns.id.type = "text"'
    assert answer(load({"id": [7.0]}, declared=declared), "SELECT count(*) FROM t WHERE id = '7'") == [[1]]
    with pytest.raises(hushql.DataError, match="two spellings"):
        load({"id": [7]}, {"id": [7.0]}, declared=declared)


@pytest.mark.parametrize(
    "other",
    [pa.array(["1"]), pa.array([True]), pa.array([[1]]), pa.array([date.min]), pa.array([1], pa.decimal128(38, 0))],
)
def test_types_with_nothing_in_common_name_both_files_and_the_fix(load, other):
    with pytest.raises(hushql.DataError, match=r"decimal\(2,1\) in .*a\.parquet, but .*b\.parquet.*columns\.x\.type"):
        load(part([Decimal("1.5")]), part(other), declared="columns.x.max = 5")


@pytest.mark.parametrize(
    ("a", "b"),
    [(["a"], [float("nan")]), (pa.array([1], pa.decimal128(38, 10)), pa.array([2], pa.decimal128(38, 2)))],
)
def test_such_a_column_that_the_policy_does_not_name_stops_only_the_queries_that_use_it(load, a, b):
    db = load(part(a), part(b, 1))
    with pytest.raises(hushql.QueryRefused, match=r'(?s)conflicting types.*type = "text"'):
        db.query("SELECT count(x) FROM t", 1)
    assert db.budget().epsilon.spent == 0
    assert answer(db, "SELECT count(*) FROM t") == [[2]]


def test_init_declares_such_a_column_as_text(tmp_path):
    for name, x in (("a", [1]), ("b", ["one"])):
        pq.write_table(pa.table(part(x)), tmp_path / f"{name}.parquet")
    draft = propose([str(tmp_path / "*.parquet")], [], True, [], Hints(), tmp_path)
    assert 'columns.x.type = "text"' in policy_text(draft, Decimal(1))
    assert any("b.parquet" in note for note in draft.notes)


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_that_one_file_lacks_is_null_there(load, order):
    parts = [part([1]), {"id": [1]}][::order]
    for declared in ("", "columns.x.max = 5", 'columns.x.type = "float"'):
        assert answer(load(*parts, declared=declared), "SELECT count(*), count(x), sum(x) FROM t") == about([[2, 1, 1]])


def test_a_file_without_the_unit_does_not_make_a_unit_of_each_row(load):
    with pytest.raises(hushql.DataError, match=r"a\.parquet has the column id, but .*b\.parquet does not"):
        load(part([1]), {"x": [1]}, declared='missing_unit = "row"')


def test_strings_without_their_annotation_are_text(load):
    usual = pa.table(many(pa.array(["Zoë".encode()]), 0))
    assert answer(load(usual), "SELECT count(*) FROM t WHERE x = 'Zoë' AND length(x) = 3") == [[30]]
    odd = pa.concat_tables([usual, pa.table({"id": [1], "x": [b"\xff"]})])
    assert_same(load(usual), load(odd), "SELECT count(*) FROM t WHERE upper(x) = 'ZOË'")
    assert values(load(many(pa.array([b"\xff"]), 0), many(pa.array(["é"]), 1))) == ["\\xFF", "é"]


def raw(numbers, kind):
    size = kind.bit_width // 8
    return pa.array([each.to_bytes(size, "little", signed=True) for each in numbers], pa.binary(size)).view(kind)


END, START = "9999-12-31 23:59:59.999999", "0001-01-01 00:00:00"
INT96, AS_TEXT = {"use_deprecated_int96_timestamps": True}, {"declared": 'columns.x.type = "text"'}


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (raw([5, -(2**63)], pa.timestamp("ms")), {"write_statistics": False}, ["1970-01-01 00:00:00.005", START]),
        (raw([5, 10**14], pa.timestamp("s", "UTC")), {}, ["1970-01-01 00:00:05", END]),
        (raw([5, 10**14], pa.timestamp("s")), INT96, ["1970-01-01 00:00:05", END]),
        (raw([5, -(10**18)], pa.timestamp("us")), INT96, ["1970-01-01 00:00:00.000005", END]),
        (raw([5, -(2**127)], pa.decimal128(38, 2)), {}, ["0.05", None]),
        (raw([5, 2**31 - 1], pa.decimal128(4, 2)), {"store_decimal_as_integer": True}, ["0.05", None]),
        (raw([5, -5], pa.time32("ms")), AS_TEXT, ["00:00:00.005", None]),
        (pa.array(['{"a":  1}', "{"], pa.json_()), {}, ['{"a":  1}', None]),
    ],
)
def test_a_value_that_duckdb_would_raise_on_changes_nobody_elses(load, stored, options, expected):
    usual, odd = pa.table(many(stored[:1], 0)), pa.table(many(stored[1:], 1))
    one, other = load(usual, **options), load(pa.concat_tables([usual, odd[:1]]), **options)
    assert_same(one, other, "SELECT count(x), count(CAST(x AS VARCHAR)) FROM t WHERE id = 1")
    assert values(load(usual, pa.concat_tables([odd, usual]), **options)) == expected


@pytest.mark.parametrize(("first", "second", "name"), [("X", "x", "x_1"), ("x", "x", "x_1"), ("a", "a.b", '"a.b"')])
@pytest.mark.parametrize("stored", [raw([5, 2**62], pa.timestamp("ms")), pa.array(["1", "{"], pa.json_())])
def test_such_a_value_fails_nothing_in_a_column_whose_name_collides(load, first, second, name, stored):
    rows = pa.table([[1, 7], [{"b": 1, "c": 2}] * 2, stored], names=["id", first, second])
    one, other = load(rows[:1]), load(rows)
    assert_same(one, other, f"SELECT count(CAST({name} AS VARCHAR)) FROM t WHERE id = 7")
    late = f"SELECT count(*) FROM t WHERE CAST({name} AS VARCHAR) < '2020'"
    assert answer(one, late) == answer(other, late) == [[1]]


@pytest.mark.parametrize("far", ["x", "list", "struct"])
@pytest.mark.parametrize("others", [[], [{"id": [9]}]], ids=["alone", "beside another schema"])
def test_such_a_value_fails_nothing_beside_a_struct(load, far, others):
    def rows(count):
        x, inner, part = (raw([5, 2**62 if far == each else 5], pa.timestamp("ms")) for each in ("x", "list", "struct"))
        struct = pa.StructArray.from_arrays([pa.array([1, 1]), part], ["n", "at"])
        return pa.table({"id": [1, 7], "x": x, "list": pa.ListArray.from_arrays([0, 1, 2], inner), "s": struct})[:count]

    assert_same(load(rows(1), *others), load(rows(2), *others), "SELECT count(x), sum(s.n) FROM t")


def test_a_nested_column_with_such_parts_is_refused_by_its_type_alone(load):
    nested = part(pa.array([[0]], pa.list_(pa.timestamp("ms"))))
    assert answer(load(nested), "SELECT count(*) FROM t") == [[1]]
    with pytest.raises(hushql.DataError, match="is nested"):
        load(nested, **AS_TEXT)
    with pytest.raises(hushql.DataError, match=r"x_1 of .* is nested"):
        load({"X": [1], **nested}, declared='columns.x_1.type = "text"')


@pytest.mark.parametrize("kind", [pa.timestamp("s"), pa.timestamp("ms", "UTC")])
def test_a_far_timestamp_in_a_frame_fails_nothing(tmp_path, kind):
    budget, frame = {"epsilon": 1e10, "ledger": tmp_path / "ledger"}, pa.table(part(raw([0, 2**62], kind)))
    with hushql.connect({"version": 1, "budget": budget, "tables": {"t": {"unit": "id"}}}, {"t": frame}) as db:
        assert answer(db, "SELECT count(*) FILTER (year(x) = 9999) FROM t") == [[1]]
        assert db.check() == []

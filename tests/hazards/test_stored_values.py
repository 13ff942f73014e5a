"""How one person's value happens to be stored shows in no key, and changes no other row."""

import math
from contextlib import ExitStack
from datetime import date

import duckdb
import pyarrow as pa
import pytest

import hushql
from tests.hazards.world import about, answer, assert_same, odd_rows
from tests.support.database import connect

POLICY = """
version = 1
source.url = "duckdb:///data.duckdb"
budget.epsilon = 1e15
[tables.t]
unit = "id"
"""


@pytest.fixture
def pair(tmp_path):
    """Two DuckDB files of one column: a thousand people with the usual value, and those after one odd one."""
    with ExitStack() as stack:

        def make(kind, usual, odd, declared=""):
            for name, first in (("one", ""), ("other", f"INSERT INTO t VALUES (7777, {odd});")):
                (tmp_path / name).mkdir()
                with duckdb.connect(tmp_path / name / "data.duckdb") as file:
                    file.execute(f"CREATE TABLE t (id INTEGER, v {kind}); {first}")
                    file.execute(f"INSERT INTO t SELECT i, {usual} FROM range(1000) AS r(i)")
                (tmp_path / name / "hushql.toml").write_text(POLICY + declared)
                yield stack.enter_context(hushql.connect(tmp_path / name / "hushql.toml"))

        yield make


def keys(db, key="v"):
    """As text, in which 0.0 and -0.0 differ."""
    return {str(value): count for value, count in answer(db, f"SELECT {key}, COUNT(*) FROM t GROUP BY 1")}


@pytest.mark.parametrize(
    ("kind", "odd"),
    [("VARCHAR COLLATE NOCASE", "BoB"), ("VARCHAR COLLATE NOACCENT", "bób"), ("ENUM ('BoB', 'bob')", "BoB")],
)
def test_one_persons_spelling_does_not_become_a_groups_key(pair, kind, odd):
    one, other = pair(kind, "'bob'", f"'{odd}'")
    assert_same(one, other, "SELECT v, COUNT(*) FROM t GROUP BY v")
    groups = {"bob": 1000, odd: 1} if kind.startswith("ENUM") else {"bob": 1001}
    assert keys(other) == groups
    assert answer(other, "SELECT COUNT(*) FILTER (v = 'bob'), COUNT(DISTINCT v) FROM t") == [
        [groups["bob"], len(groups)]
    ]


def test_an_enum_is_plain_text_so_a_stranger_to_it_raises_nothing(pair):
    one, other = pair("ENUM ('z', 'a')", "'z'", "'a'")
    assert_same(one, other, "SELECT COUNT(*) FROM t WHERE CASE WHEN id = 7777 THEN v = 'q' END")
    assert answer(other, "SELECT COUNT(*) FROM t WHERE v < 'q'") == [[1]]


@pytest.mark.parametrize("key", ["v", "-v", "CAST(v AS VARCHAR)", "concat(v, '')"])
def test_minus_zero_is_never_a_key(pair, key):
    _, other = pair("DOUBLE", "0", "'-0.0'")
    assert keys(other, key) == {"0.0": 1001}


def test_a_decimal_key_has_the_declared_scale_however_it_was_written(pair):
    one, other = pair("VARCHAR", "'1.0'", "'1.000'", 'columns.v.type = "decimal(9,3)"')
    assert [*keys(one)] == [*keys(other)]
    assert keys(other, "CAST(v AS VARCHAR)") == {"1.000": 1001}


@pytest.mark.parametrize(
    ("kind", "odd", "year"),
    [
        ("DATE", "infinity", 9999),
        ("DATE", "-infinity", 1),
        ("DATE", "5881580-07-10", 9999),
        ("TIMESTAMP", "infinity", 9999),
        ("TIMESTAMP_NS", "-infinity", 1),
        ("TIMESTAMP_S", "infinity", 9999),
        ("TIMESTAMPTZ", "infinity", 9999),
    ],
)
def test_an_endless_date_counts_as_the_end_of_the_calendar(pair, kind, odd, year):
    one, other = pair(kind, f"'{date(2024, 5, 1)}'", f"'{odd}'")
    assert_same(one, other, "SELECT v, MAX(v), SUM(epoch(v + INTERVAL 1 DAY)) FROM t GROUP BY v")
    assert keys(other, "year(v)") == {"2024": 1000, str(year): 1}
    last = "9999-12-31" + " 23:59:59.999999" * (kind != "DATE")
    for test in (f"v > '{last}'", "v < '0001-01-01'", f"v = '{last}'", "v = '0001-01-01'", "v > '2030-01-01'"):
        early, late = (f"SELECT count(*) FROM t WHERE {each}" for each in (test, f"coalesce({test}, false)"))
        assert answer(other, early) == answer(other, late)


@pytest.mark.parametrize(
    ("kind", "odd"), [("HUGEINT", 2**127 - 1), ("UBIGINT", 2**64 - 1), ("FLOAT", "nan"), ("DECIMAL(38,20)", 10**17)]
)
def test_the_extreme_of_a_wider_stored_type_is_bounded(pair, kind, odd):
    assert_same(*pair(kind, "1", f"'{odd}'"), "SELECT v, SUM(v), SUM(v * v) FROM t GROUP BY v")


def test_nan_in_parquet_is_null_whatever_the_files_statistics_say(world):
    other = world.plus(people=odd_rows("people", x=math.nan))
    assert answer(other, "SELECT COUNT(*) FROM people WHERE x > 100") == [[0]]
    assert answer(other, "SELECT COUNT(*) FROM people WHERE x < 100") == [[1000]]
    assert answer(other, "SELECT COUNT(*) FROM people WHERE x IS NULL") == [[1]]
    assert answer(other, "SELECT SUM(x) FROM people") == about([[5000]])


def test_identifiers_of_different_widths_are_compared_in_the_widest(tmp_path):
    tables = {"a": {"id": pa.array([1, 2**63 + 5, 2**63 + 5], pa.uint64())}, "b": {"id": [1]}}
    with connect(tmp_path, '[tables.a]\nunit = "id"\n[tables.b]\nunit = "id"', tables) as db:
        assert db.query("SELECT count(*), count(DISTINCT id) FROM a", 1e9).rows == [[3, 2]]
        assert db.query("SELECT count(*) FROM a JOIN b USING (id)", 1e9).rows == [[1]]


@pytest.mark.parametrize(
    ("usual", "odd", "test"),
    [
        (pa.scalar(0, pa.timestamp("ms")), pa.array([93 * 10**14, -(2**63)]), "year(v) IN (1, 9999)"),
        (pa.scalar(0, pa.timestamp("ms", "UTC")), pa.array([2**63 - 1, -93 * 10**14]), "year(v) IN (1, 9999)"),
        (pa.scalar("a"), pa.array([b"\xff", b"b\xc3"]), "v <> 'a'"),
    ],
)
def test_a_parquet_value_that_duckdb_cannot_decode_fails_no_query(tmp_path, usual, odd, test):
    values, policy = pa.repeat(usual, 100), '[tables.t]\nunit = "id"'
    more = {"id": [*range(100), 7777, 7777], "v": pa.concat_arrays([values, odd.view(usual.type)])}
    with (
        connect(tmp_path / "one", policy, {"t": {"id": range(100), "v": values}}) as one,
        connect(tmp_path / "other", policy, {"t": more}) as other,
    ):
        assert_same(one, other, "SELECT count(v) FROM t WHERE id = 7777")
        assert answer(other, f"SELECT count(*) FILTER ({test}), count(*) FROM t") == [[2, 102]]

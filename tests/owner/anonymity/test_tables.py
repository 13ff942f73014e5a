"""Hierarchies, odd values and bad arguments, through the Python functions."""

import math
import pickle
from datetime import date
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushql
from hushql.anonymity import anonymize, risk

AGES = "21;20s;*\n22;20s;*\n35;30s;*\n36;30s;*\n"
PEOPLE = pa.table({"Age": [21, 22, 35, 36], "name": list("abcd")})


def ages(tmp_path, text, table=PEOPLE, name="age.csv", encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding)
    return sorted(anonymize(table, "age", 2, tmp_path, suppress=0).table["Age"].to_pylist(), key=str)


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("age.csv", AGES, "utf-8-sig"),
        ("age_hierarchy.txt", AGES.replace(";", ", "), "utf-16"),
        ("adult_hierarchy_AGE.csv", f"sep=;\n{AGES.replace('*', '*;')}\n;;\n".replace("\n", "\r\n"), "cp1252"),
    ],
)
def test_a_hierarchy_is_found_and_read_however_it_was_saved(tmp_path, name, text, encoding):
    (tmp_path / "adult_hierarchy_parent_age.csv").write_text("x;*\n")
    assert ages(tmp_path, text, name=name, encoding=encoding) == ["20s", "20s", "30s", "30s"]


@pytest.mark.parametrize("column", [["21", "22.0", " 35", "036"], [21.0, 22.0, 35.0, 36.0]])
def test_numbers_match_however_they_were_read(tmp_path, column):
    assert ages(tmp_path, AGES, pa.table({"Age": column})) == ["20s", "20s", "30s", "30s"]


def test_two_spellings_of_one_leaf_are_shown_as_one(tmp_path):
    assert len(set(ages(tmp_path, AGES, pa.table({"Age": ["21", "21.0"]})))) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AGES.replace("36;30s;*\n", ""), r"'36', in data row 4 of column Age, is not in .*age\.csv"),
        (AGES.replace("35;30s", "35"), r"age\.csv, line 3: it fills 2 level"),
        (AGES + "22;30s;*\n", r"age\.csv, line 5: '22' is under '30s', but under '20s' on line 2"),
        (AGES + "50;50s;old\n", r"age\.csv, line 5: .* not a tree"),
        ("", "is empty"),
    ],
)
def test_a_bad_hierarchy_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(hushql.DataError, match=message):
        ages(tmp_path, text)


def test_missing_values_are_a_class_of_their_own_until_the_root(tmp_path):
    assert ages(tmp_path, AGES, pa.table({"Age": [21, 22, None, math.nan]})) == ["20s", "20s", None, None]
    assert ages(tmp_path, AGES, pa.table({"Age": [21, 22, None]})) == ["*"] * 3
    assert ages(tmp_path, AGES + "?;20s;*\n", pa.table({"Age": [21, 22, None]})) == ["20s"] * 3
    assert risk(pa.table({"x": [None, math.nan, 0.0, -0.0]}), "x").k == 2


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([21, 23, 31, 33, 66, 68], {"[20, 24]", "[30, 34]", "[65, 69]"}),
        ([-0.31, -0.32, 0.51, 0.52, 1.91, 1.92], {"[-0.4, -0.3)", "[0.5, 0.6)", "[1.9, 2)"}),
        ([date(2024, 1, 5), date(2024, 2, 9), date(2025, 7, 1), date(2025, 8, 2)], {"2024-Q1", "2025-Q3"}),
        (["02138", "02139", "02141", "02142"], {"0213*", "0214*"}),
        (["red", "green", "blue"], {"*"}),
        ([math.inf, 1e300, 5.0, -math.inf], {"*"}),
        ([None, None], {None}),
    ],
)
def test_a_hierarchy_is_built_to_suit_the_column(values, shown):
    assert set(anonymize(pa.table({"x": values}), "x", 2, suppress=0).table["x"].to_pylist()) == shown


def test_a_frame_comes_back_shuffled_and_without_what_it_held_beside_its_rows():
    """The shuffle leaves the order as it was once in 99! times."""
    frame = pd.DataFrame(
        {"town": ["Ayr"] * 99 + ["Ely"], "n": range(100), "illness": pd.Categorical(["flu"] * 99 + ["rare"])},
        index=[f"person {i}" for i in range(100)],
    )
    found = anonymize(frame, ["town"], 2).table
    assert list(found.index) == sorted(found["n"]) == list(range(99)) != list(found["n"])
    assert "rare" not in repr(found["illness"].dtype) + repr(found["illness"].unique())
    assert isinstance(anonymize(pl.from_arrow(PEOPLE), "age", 2, drop="name").table, pl.DataFrame)


def test_a_column_that_may_identify_is_pointed_out():
    table = pa.table({"town": ["Ayr"] * 30, "email": [f"{i}@x" for i in range(30)]})
    assert any("email differs in nearly every row" in note for note in anonymize(table, "town", 2).notes)
    assert anonymize(table, "town", 2, drop=["email"]).table.column_names == ["town"]


def test_a_faulty_search_lets_no_table_out(monkeypatch):
    module = import_module("hushql.owner.anonymity.anonymize")
    monkeypatch.setattr(module, "_datafly", lambda *_: (0,))
    monkeypatch.setattr(module, "kept_rows", lambda *_: np.ones(4, dtype=bool))
    with pytest.raises(hushql.EngineError, match="withheld"):
        anonymize(PEOPLE, "age", 2, algorithm="datafly")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 5}, "k must be a whole number from 1 to 4"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"qi": "agee"}, "Did you mean Age"),
        ({"qi": []}, "at least one quasi-identifier"),
        ({"suppress": 5}, "0.05 for 5%"),
        ({"algorithm": "best"}, "one of optimal"),
        ({"l": 2}, "Say which"),
        ({"l": 5, "sensitive": "name"}, "from 1 to 4"),
        ({"t": math.nan, "sensitive": "name"}, "from 0 to 1"),
        ({"sensitive": "age"}, "not a quasi-identifier"),
        ({"drop": "age"}, "to be dropped"),
        ({"hierarchies": "nowhere"}, "not a folder"),
        ({"time_limit": 0}, "time limit"),
        ({"data": PEOPLE.slice(0, 0)}, "no rows"),
        ({"data": "people.csv"}, "pandas, Polars or Arrow"),
        ({"data": pa.table({"age": [[1], [2]]})}, "cannot be grouped"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(hushql.Error, match=message):
        anonymize(**{"data": PEOPLE, "qi": "age", "k": 2, **options})


def test_a_nested_dictionary_carries_no_suppressed_value():
    tags = pa.array([["a"]] * 29 + [["secret"]], pa.list_(pa.dictionary(pa.int32(), pa.string())))
    found = anonymize(pa.table({"q": ["a"] * 29 + ["b"], "tags": tags}), "q", 2)
    assert found.suppressed == 1
    assert b"secret" not in pickle.dumps(found.table)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pd.cut([25, 26, 35, 36], [20, 30, 40]), "(20, 30]"),
        (np.array([1.5, 1.5, 2, 2], "float16"), 1.5),
        (pd.array([2**60 + 1, None] * 2, "Int64"), 2**60 + 1),
    ],
)
def test_an_unusual_pandas_column_keeps_its_values(column, value):
    assert value in anonymize(pd.DataFrame({"x": column}), "x", 2).table["x"].dropna().tolist()

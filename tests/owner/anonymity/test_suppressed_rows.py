"""A row with `*` for every quasi-identifier is reported apart, and is in no class."""

from dataclasses import replace

import pyarrow as pa
import pytest

from hushql.anonymity import anonymize, risk

THREE = {"age": ["20s"] * 3 + ["30s"] * 3, "zip": ["021**"] * 3 + ["*"] * 3, "pay": ["1", "2", "9", "1", "1", "2"]}


def with_row(*row):
    return pa.table({name: [*values, added] for (name, values), added in zip(THREE.items(), row, strict=True)})


@pytest.mark.parametrize("stars", [("*", "*"), ("*", "*****"), (" *", "* ")])
def test_a_suppressed_row_is_no_class(stars):
    found = risk(with_row(*stars, "1"), "age,zip")
    assert (found.k, found.classes, found.rows, found.suppressed_rows) == (3, 2, 7, 1)
    assert replace(found, rows=6, suppressed_rows=0) == risk(pa.table(THREE), "age,zip")
    assert "suppressed rows" in str(found)


@pytest.mark.parametrize("row", [("*", "021**"), ("*", None)])
def test_a_row_that_still_shows_something_is_a_class(row):
    found = risk(with_row(*row, "1"), "age,zip")
    assert (found.k, found.classes, found.suppressed_rows) == (1, 3, 0)


def test_a_suppressed_sensitive_value_changes_neither_l_nor_t():
    numbers = pa.table(THREE | {"pay": list(map(int, THREE["pay"]))})
    found, plain = risk(with_row("*", "*", "*"), "age,zip", "pay"), risk(numbers, "age,zip", "pay")
    assert (found.l, found.t) == (plain.l, plain.t)


def test_where_all_rows_are_suppressed_each_hides_in_the_whole_table():
    found = anonymize(pa.table({"a": list("wxyz"), "b": list("wxyz")}), "a,b", 2)
    again = risk(found.table, "a,b")
    assert again == found.after
    assert (again.k, again.classes, again.suppressed_rows, again.highest_risk) == (4, 0, 4, 0.25)
    assert all(any("* in every row" in note for note in each.notes) for each in (found, again))
    assert risk(pa.table({"a": ["*", "**", "*"], "who": [1, 2, 2]}), "a", unit="who").k == 2


def test_a_class_that_mondrian_takes_to_the_root_is_reported_as_risk_would():
    table = pa.table({"town": ["Ayr"] * 5 + ["Ely", "Rye"], "ill": list("aaabbab")})
    tree = [[town, "*"] for town in ("Ayr", "Ely", "Rye")]
    found = anonymize(table, "town", 2, {"town": tree}, algorithm="mondrian", sensitive="ill", t=0.1)
    assert risk(found.table, "town", "ill") == found.after
    assert (found.after.k, found.after.suppressed_rows, found.after.t <= 0.1) == (5, 2, True)

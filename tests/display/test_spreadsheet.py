import csv
import io
from datetime import date
from decimal import Decimal

import pytest

from hushql.answer.result import Result
from hushql.display.spreadsheet import result_csv, rows_csv


def parsed(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t1", "  =1+1", "\n=1", "\uff1d1"])
def test_text_never_runs_as_a_formula(text):
    assert parsed(rows_csv([text], [[text]])) == [[f"'{text}"], [f"'{text}"]]


def test_other_values_are_written_in_full():
    row = [-5, -0.125, Decimal("-1.50"), None, date(2024, 1, 2), 'a, "b"\nc', "a\r=1"]
    assert parsed(rows_csv("abcdefg", [row]))[1:] == [
        ["-5", "-0.125", "-1.50", "", "2024-01-02", 'a, "b"\nc', r"a\r=1"]
    ]


def test_intervals_and_the_mark_follow_the_querys_columns_under_new_names():
    rows = [[10, "a", 2.5], [1, "b", None]]
    intervals = [[[7, 13], None, [2.25, 2.75]], [[-2, 4], None, None]]
    result = Result(1, ["n", "noisy", "n"], rows, intervals, [False, True], 1.0, 0.0, "clip", [])
    assert result_csv(result).splitlines() == [
        "n,noisy,n,n_low,n_high,n_2_low,n_2_high,noisy_2",
        "10,a,2.5,7,13,2.25,2.75,false",
        "1,b,,-2,4,,,true",
    ]


def test_estimates_add_a_column():
    result = Result(1, ["n"], [[1], [2]], [[None], [None]], [True, True], 1.0, 0.0, "clip", [], [False, True])
    assert result_csv(result).splitlines() == ["n,noisy,estimated", "1,true,false", "2,true,true"]

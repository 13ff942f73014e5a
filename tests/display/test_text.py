from datetime import date, datetime
from decimal import Decimal

import pytest

from hushql.display.text import table


def cell(value, interval=None):
    return table(["x"], [[value]], [[interval]]).splitlines()[2].strip()


@pytest.mark.parametrize(
    ("value", "interval", "shown"),
    [
        (12_338, [12_277, 12_399], "12,340 ± 60"),
        (12_338, [12_324, 12_352], "12,338 ± 14"),
        (1000, [999, 1001], "1,000 ± 1"),
        (1000, [999.9, 1000.1], "1,000 ± 1"),
        (25.51234, [25.47, 25.555], "25.51 ± 0.04"),
        (Decimal("-5512345.67"), [Decimal("-5637000"), Decimal("-5387000")], "-5,510,000 ± 130,000"),
        (-0.2, [-50.2, 49.8], "0 ± 50"),
        (4, [0, 37], "4 (0 to 37)"),
        (1.52, [1.29, 2.41], "1.5 (1.2 to 2.5)"),
        (12_345, [12_345, 12_345], "12,345 ± 0"),
        (10**14 + 5, [10**14 + 2, 10**14 + 8], "100,000,000,000,005 ± 3"),
        (10**37 + 5, [10**37 + 2, 10**37 + 8], "1e+37 ± 1e+28"),
        (1.23456e-20, [1.2e-20, 1.27e-20], "1.23e-20 ± 4e-22"),
        (1 / 3, [1 / 3 - 1e-15, 1 / 3 + 1e-15], "0.3333333333 ± 1e-10"),
        (0.1 + 0.2, [0.1 + 0.2] * 2, "0.3 ± 0"),
        (2 / 3, [1 / 3, float("inf")], "0.6667 (0.3333 to inf)"),
        (2 / 3, [None, 4 / 3], "0.6667 (NULL to 1.333)"),
        (None, [1, 2], "NULL"),
        (date(2024, 3, 5), [date(2024, 3, 1), date(2024, 3, 9)], "2024-03-05 (2024-03-01 to 2024-03-09)"),
        (
            datetime(2024, 3, 5, 1, 2, 3, 456),
            [datetime(2024, 3, 5), datetime(2024, 3, 6)],
            "2024-03-05 01:02:03 (2024-03-05 00:00:00 to 2024-03-06 00:00:00)",
        ),
    ],
)
def test_a_noisy_cell_keeps_only_meaningful_digits(value, interval, shown):
    assert cell(value, interval) == shown


def test_the_widest_interval_does_not_overflow():
    assert cell(0.0, [-1.7e308, 1.7e308]) == "0 ± 1.7e+308"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.7590038311043448, "0.759"),
        (5_940_123.456, "5,940,000"),
        (-1.23456789e40, "-1.235e+40"),
        (-0.0, "0"),
        (2011, "2011"),
        (123_456_789, "123,457,000"),
        (datetime(2024, 3, 5, 1, 2, 3, 456), "2024-03-05 01:02:03"),
        ("192.168.100.200 took 12.345678901234567 s.", "192.168.100.200 took 12.35 s."),
    ],
)
def test_a_noisy_cell_with_no_interval_is_rounded_too(value, shown):
    assert table(["x"], [[value]], has_noise=[True]).splitlines()[2] == shown


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (2024, "2024"),
        (1234.56789012, "1234.56789012"),
        (Decimal("0.00000010"), "0.00000010"),
        (True, "true"),
        (None, "NULL"),
        ("NULL", "'NULL'"),
        ("", "''"),
        ("[bold]x[/bold] :smile:", "[bold]x[/bold] :smile:"),
        ("می\u200cرود", "می\u200cرود"),
        ("long " * 200 + "end", "long " * 200 + "end"),
    ],
)
def test_an_exact_cell_is_shown_in_full(value, shown):
    assert cell(value) == shown


@pytest.mark.parametrize("character", "\x1b\x9b\x07\r\n\t\x7f\u202e\u2066\u200f\u061c\u2028\ud800", ids=ascii)
def test_text_cannot_steer_the_terminal(character):
    header, _, row = table([f"a{character}b"], [[f"a{character}b"]]).split("\n")
    assert header == row == ascii(f"a{character}b").strip("'")


def test_columns_line_up_and_doubtful_rows_are_marked():
    rows = [["日本", 2023, 12_338], ["Peru", 2024, 4], [None, None, None]]
    intervals = [[None, None, [12_277, 12_399]], [None, None, [0, 37]], [None, None, None]]
    assert table(["country", "year", "n"], rows, intervals, [False, True, False]).splitlines() == [
        "country  year                 n",
        "-------  ----  ----------------",
        "日本     2023  12,340 ± 60",
        "Peru     2024       4 (0 to 37)  ?",
        "NULL     NULL    NULL",
        "",
        "? This row cannot be told from noise.",
    ]


def test_there_is_no_legend_without_a_mark():
    assert table(["n"], [[1]], [[None]], [False]) == "n\n-\n1"


def test_an_empty_answer_says_so():
    assert table(["n"], []) == "n\n-\n(no rows)"


def test_an_estimate_has_a_mark_and_a_legend_line_of_its_own():
    lines = table(["n"], [[1], [2], [3]], noisy=[False, True, True], estimated=[False, False, True]).splitlines()
    assert lines[2:5] == ["1", "2  ?", "3  ~"]
    assert [line[0] for line in lines[6:]] == ["?", "~"]
    assert "?" not in table(["n"], [[1]], noisy=[True], estimated=[True])

"""The figures, on answers that are written out by hand."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from hushql import Result
from hushql.owner.evaluation.score import Score, Truth, zero_figures


def scored(truth, measured, *runs, intervals=None):
    score = Score(Truth(truth, measured))
    for rows in runs:
        spans = intervals or [[None] * len(row) for row in rows]
        score.add(Result(None, [], rows, spans, [], 1, 0, "clip", []))
    return score.figures()


def test_the_median_is_over_cells_and_then_over_runs():
    truth = [("a", 100), ("b", -100), ("c", 100), ("d", 0)]
    runs = [[["c", 100 + 9 * gap], ["b", -100 - gap], ["a", 100], ["d", 50]] for gap in (1, 2, 30)]
    figures = scored(truth, [1], *runs)
    assert (figures["median_relative_error"], figures["p99_relative_error"]) == (0.02, 0.3)


def test_a_missing_row_or_a_null_scores_as_zero_would_and_an_extra_row_is_not_scored():
    figures = scored([("a", 3), (None, Decimal(4))], [1], [[None, None], ["z", 99]])
    assert (figures["median_relative_error"], figures["miss_rate"]) == (1, 0.5)
    assert figures["rmse"] == pytest.approx((25 / 2) ** 0.5)


def test_coverage_counts_only_cells_with_an_interval_and_a_true_value():
    truth = [("a", 0), ("b", 5), ("c", 5), ("d", None)]
    spans = [[None, [0, 1]], [None, [6, 7]], [None, None], [None, [0, 1]]]
    assert scored(truth, [1], [[key, 1] for key in "abcd"], intervals=spans)["coverage"] == 0.5


@pytest.mark.parametrize(
    ("rows", "error", "missed"),
    [([[220], [-110]], 0.1, 0), ([[0], [220], [1], [-110]], 0.1, 0), ([[220]], 0.55, 0.5)],
)
def test_rows_with_one_key_are_paired_by_size(rows, error, missed):
    figures = scored([(-100,), (200,)], [0], rows)
    assert (figures["median_relative_error"], figures["miss_rate"]) == (pytest.approx(error), missed)


def test_with_no_noisy_column_the_error_is_the_share_of_rows_missed():
    figures = scored([("a",), ("a",), ("b",), ("c",)], [], [["a"], ["b"], ["c"], ["x"]])
    assert (figures["median_relative_error"], figures["miss_rate"], figures["rmse"]) == (0.25, 0.25, None)


def test_moments_differ_by_days():
    assert scored([(date(2020, 1, 1),)], [0], [[date(2020, 1, 4)]])["rmse"] == 3
    assert scored([(datetime(2020, 1, 1),)], [0], [[datetime(2020, 1, 1, 12)]])["rmse"] == 0.5


def test_noisy_text_and_booleans_are_right_or_wrong():
    figures = scored([("big", False)], [0, 1], [["small", False]])
    assert (figures["median_relative_error"], figures["rmse"]) == (0.5, None)


def test_huge_errors_do_not_overflow():
    assert zero_figures(Truth([(1e300,)], [0]))["rmse"] == 1e300
    assert scored([(1e-300,)], [0], [[1e300]])["median_relative_error"] is None

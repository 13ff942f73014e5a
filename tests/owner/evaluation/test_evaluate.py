"""`db.evaluate`. Unless a test says otherwise, noise fails it with a chance far below 1e-6."""

import json
import math
from datetime import date, timedelta

import numpy as np
import pytest

import hushql
from hushql.owner.evaluation import compare
from hushql.planner.strategies import MECHANISMS
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.g = { min = 0, max = 3 }
columns.x = { min = 0, max = 9 }

[tables.labels]
public = true
"""
COUNT = "SELECT count(*) FROM people"
BY_G = "SELECT g, count(*) FROM people GROUP BY g"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    ids = np.arange(1000)
    people = {
        "id": ids,
        "g": np.searchsorted([100, 300, 600], ids, "right"),
        "x": ids % 10,
        "day": [date(2020, 1, 1) + timedelta(int(i % 10)) for i in ids],
        "word": ["common"] * 997 + ["a", "b", "c"],
    }
    tables = {"people": people, "labels": {"k": [3, 4], "label": ["a", "b"]}}
    with database.connect(tmp_path_factory.mktemp("evaluate"), POLICY, tables, budget=1) as opened:
        opened.query(COUNT, 1)
        yield opened


def figures(db, sql, epsilon=1e9, runs=3):
    evaluation = db.evaluate(sql, epsilon, runs, "auto")
    json.dumps(evaluation.to_dict(), allow_nan=False)
    return evaluation.mechanisms["auto"], evaluation.mechanisms["zero"], " ".join(evaluation.notes)


def test_it_is_free_with_the_budget_spent_and_takes_a_delta_that_the_policy_lacks(db):
    before = db.budget()
    evaluation = db.evaluate(COUNT, 5, runs=2, delta=1e-6)
    assert before.epsilon.remaining == 0
    assert db.budget() == before
    assert set(evaluation.mechanisms) == {*MECHANISMS, "zero"}
    assert "not private" in evaluation.notes[0]
    assert "Not private" in str(evaluation)


def test_a_count_has_the_error_of_its_laplace_noise(db):
    """Over 1,000 runs each limit is more than 5.5 standard errors away: together they fail under 1e-6 of the time."""
    auto, zero, _ = figures(db, COUNT, 0.05, runs=1000)
    assert auto["median_relative_error"] == pytest.approx(20 * math.log(2) / 1000, rel=0.35)
    assert auto["rmse"] == pytest.approx(20 * math.sqrt(2), rel=0.3)
    assert 0.9 < auto["coverage"] < 0.99
    assert (auto["mechanism"], auto["coverage_runs"]) == ("clip", 1000)
    assert (zero["median_relative_error"], zero["rmse"], zero["coverage"]) == (1, 1000, None)


@pytest.mark.parametrize("epsilon", [[1e9, 0.01], "1e9, 0.01", np.array([1e9, 0.01]), ["1e9,0.01", 0.01]])
def test_several_epsilons_keep_their_order(db, epsilon):
    data = db.evaluate(BY_G, epsilon, runs=9, mechanism="clip").to_dict()
    assert [each["epsilon"] for each in data["by_epsilon"]] == [1e9, 0.01]
    fine, rough = (each["mechanisms"] for each in data["by_epsilon"])
    assert data["mechanisms"] == fine
    assert fine["clip"]["rmse"] == 0 < rough["clip"]["rmse"]


@pytest.mark.parametrize(
    ("given", "rows"),
    [("zero", ["zero"]), ("clip, auto", ["clip", "auto", "zero"]), (["zero", "clip"], ["clip", "zero"])],
)
def test_zero_is_always_the_last_row(db, given, rows):
    assert list(db.evaluate(COUNT, 1, 1, given).mechanisms) == rows


def test_a_mechanism_that_refuses_has_its_reason_beside_the_others(db, monkeypatch):
    prepare = compare.plan_sql

    def picky(engine, sql, epsilon, delta, mechanism, raw):
        if mechanism == "auto":
            raise hushql.QueryRefused("not \x1b[2J this.", "Try clip.")
        return prepare(engine, sql, epsilon, delta, mechanism, raw)

    monkeypatch.setattr(compare, "plan_sql", picky)
    evaluation = db.evaluate(COUNT, 1e9, 1, "auto,clip")
    assert evaluation.mechanisms["auto"] == {"refused": "not \x1b[2J this. Try clip."}
    assert evaluation.mechanisms["clip"]["rmse"] == 0
    assert "auto: not \\x1b[2J this." in str(evaluation)


@pytest.mark.parametrize("mechanism", ["all", "zero"])
@pytest.mark.parametrize("sql", ["SELECT nope FROM people", "SELECT id FROM people", "SELEC"])
def test_what_no_mechanism_answers_is_refused(db, sql, mechanism):
    with pytest.raises(hushql.QueryRefused):
        db.evaluate(sql, 1, 1, mechanism)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("epsilon", each) for each in ([], [1, 0], "1,", None, math.nan)),
        *(("runs", each) for each in (0, 2.5, True, "3", 10**7)),
        *(("mechanism", each) for each in ("best", "all,best", [], None)),
        ("delta", 1),
    ],
)
def test_a_bad_argument_is_named(db, name, value):
    with pytest.raises(hushql.Error, match=f"^{name} "):
        db.evaluate(COUNT, **{"epsilon": 1, name: value})


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*), g, avg(x), count(*) FROM people GROUP BY g",
        "SELECT g AS a, g AS b, sum(x) FROM people GROUP BY g ORDER BY count(*) DESC LIMIT 2",
        "SELECT count(*) FROM people WHERE g <> 1 OR x > 10 GROUP BY g",
        "SELECT min(day), max(day) FROM people",
        "SELECT g, count(*) > 250 FROM people GROUP BY g",
        "SELECT nullif(g, 0), avg(x) FILTER (g > 1) FROM people GROUP BY 1",
        "SELECT count(*) FROM people UNION ALL SELECT sum(x) FROM people",
        "SELECT label, k FROM labels",
    ],
)
def test_with_next_to_no_noise_there_is_next_to_no_error(db, sql):
    auto, zero, _ = figures(db, sql)
    assert auto["median_relative_error"] < 1e-4
    assert (auto["miss_rate"], zero["median_relative_error"]) == (0, 1)


def test_a_count_of_groups_that_noise_chose_is_scored_as_a_number(db):
    _, zero, _ = figures(db, "SELECT count(*) FROM (SELECT g FROM people GROUP BY g HAVING count(*) > 150)")
    assert zero["rmse"] == 3


def test_a_selection_has_a_miss_rate(db):
    """Three of the four words are one person's each. At epsilon 1 such a word shows under once in a million runs."""
    auto, _, notes = figures(db, "SELECT word || ' is a rather long key' FROM people GROUP BY 1", 1)
    assert (auto["miss_rate"], auto["median_relative_error"], auto["rmse"]) == (0.75, 0.75, None)
    assert "No column is noisy" in notes


@pytest.mark.parametrize(
    ("sql", "rmse", "note"),
    [(f"{COUNT} WHERE id < 0", 0, "zero or NULL"), (f"{BY_G} HAVING count(*) > 5000", None, "no rows")],
)
def test_an_answer_of_nothing_has_no_relative_error(db, sql, rmse, note):
    auto, zero, notes = figures(db, sql)
    assert (auto["median_relative_error"], zero["median_relative_error"], auto["rmse"]) == (None, None, rmse)
    assert note in notes


def test_a_large_answer_says_how_many_runs_had_intervals(db, monkeypatch):
    monkeypatch.setattr(compare, "_COVERAGE_CELLS", 125)  # Five cells a run: four keys and NULL.
    added, add = [], compare.Score.add
    monkeypatch.setattr(compare.Score, "add", lambda score, result: added.append(result) or add(score, result))
    auto, _, _ = figures(db, BY_G, runs=30)
    assert [bool(each.intervals[0][1]) for each in added if each.rows] == [True] * 25 + [False] * 5
    assert auto["coverage_runs"] == 25
    assert "Coverage is measured on the first 25 of the 30 runs." in auto["notes"]


def test_a_mechanism_keeps_its_notes_and_how_often_it_warned(db):
    """Noise of scale 10,000 would have to pass 50,000 in most of the 20 runs to stop the warnings."""
    auto, _, _ = figures(db, BY_G, 0.0001, runs=20)
    assert auto["mostly_noise"] > 0.5
    assert any("outside the policy's values" in note for note in auto["notes"])


def test_the_chart_has_a_point_for_each_error_that_a_log_scale_can_show(db):
    spec = db.evaluate(BY_G, [0.01, 1e9], 9, "clip").plot().to_dict()
    points = [(each["mechanism"], each["epsilon"]) for each in spec["data"]["values"]]
    assert points == [("clip", 0.01), ("zero", 0.01), ("zero", 1e9)]
    assert [spec["layer"][0]["encoding"][axis]["scale"]["type"] for axis in "xy"] == ["log", "log"]
    assert spec["title"]["subtitle"][1].endswith(": clip.")

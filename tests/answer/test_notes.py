"""An answer says how far it can be trusted. Each outcome here is wrong by chance less than once in a million."""

import numpy as np
import pytest

from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town = { min = 0, max = 299 }
[tables.sales]
unit = "buyer"
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    ids = np.arange(50_000)
    people = {"id": ids, "town": ids % 2, "name": [f"n{i % 3}" for i in ids], "x": ids % 100}
    sales = {"buyer": ids[:3000], "amount": 1e6 / (1 + ids[:3000])}
    with database.connect(tmp_path_factory.mktemp("notes"), POLICY, {"people": people, "sales": sales}) as opened:
        yield opened


def notes(db, sql, epsilon=1):
    return " ".join(db.query(sql, epsilon).notes)


def test_empty_groups_are_marked_and_full_ones_are_not(db):
    result = db.query("SELECT town, count(*) FROM people GROUP BY town ORDER BY town", 1, raw=True)
    assert result.noisy[:2] == [False, False]
    assert sum(result.noisy) > 240
    assert "mostly noise" in result.notes[0]


def test_a_clear_answer_states_its_bound_and_raises_no_alarm(db):
    assert notes(db, "SELECT count(*) FROM people") == (
        "One person adds at most 1 to count(*). More is clipped; intervals cover only the noise."
    )


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT name, count(*) FROM people GROUP BY name", "Only values of name that enough people share"),
        ("SELECT max(x) FROM people", "is an extreme quantile"),
        ("SELECT count(*) FROM people WHERE x > (SELECT avg(x) FROM people)", "inner aggregate was measured"),
        ("SELECT name FROM people GROUP BY name HAVING count(*) > 5", "near the cut-off"),
        ("SELECT town, count(*) FROM people GROUP BY town", "outside the policy's values or range are left out"),
    ],
)
def test_what_was_left_out_or_approximated_is_said(db, sql, words):
    assert words in notes(db, sql)


def test_a_heavy_tail_brings_the_clipping_warning(db, monkeypatch):
    monkeypatch.setattr("hushql.core.mechanisms.noise.NoisyMax.draw", lambda step: step.scores.index(max(step.scores)))
    assert "Clipping the heaviest people" in notes(db, "SELECT sum(amount) FROM sales")


def test_a_sum_over_too_few_people_admits_it_and_has_no_interval(db, monkeypatch):
    monkeypatch.setattr("hushql.core.mechanisms.noise.NoisyMax.draw", lambda step: step.scores.index(max(step.scores)))
    result = db.query("SELECT coalesce(sum(amount), 0) FROM sales WHERE buyer < 2", 1)
    assert "too few people to choose a bound" in " ".join(result.notes)
    assert (result.intervals, result.noisy) == ([[None]], [True])

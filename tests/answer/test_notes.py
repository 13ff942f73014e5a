"""An answer says how far it can be trusted. Each outcome here is wrong by chance less than once in a million."""

import numpy as np
import pytest

from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town = { min = 0, max = 299 }
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    ids = np.arange(50_000)
    people = {"id": ids, "town": ids % 2, "name": [f"n{i % 3}" for i in ids], "x": ids % 100}
    with database.connect(tmp_path_factory.mktemp("notes"), POLICY, {"people": people}) as opened:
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

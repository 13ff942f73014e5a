"""A duration is a `timedelta` in Python, seconds in JSON and CSV, and has a unit where people read it."""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from hushql.display.durations import duration_text
from hushql.display.spreadsheet import result_csv
from hushql.display.text import cell_text
from tests.support import database

START = datetime(2024, 1, 1)
ROWS = {"u": range(600), "sent": [START] * 600, "came": [START + timedelta(hours=70 + u % 5) for u in range(600)]}
SQL = "SELECT u % 2 = 0 AS even, avg(came - sent) AS wait FROM t GROUP BY 1"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("waits"), '[tables.t]\nunit = "u"', {"t": ROWS}) as session:
        yield session


def test_a_mean_wait_keeps_its_type_in_every_form(db):
    """At epsilon 1e9, the chance that noise moves it by a minute is far below 1e-6."""
    result = db.query(SQL, 1e9)
    wait, (low, high) = result.rows[0][1], result.intervals[0][1]
    assert abs(wait - timedelta(days=3)) < timedelta(minutes=1)
    assert low <= wait <= high
    assert result.types == ["boolean", "interval"]
    assert db.answer(result.id) == result
    assert result.to_dict()["rows"][0][1] == wait.total_seconds()
    assert result_csv(result).splitlines()[1].startswith(f"false,{wait.total_seconds()},")
    assert result.in_seconds().in_seconds() == result.in_seconds()
    assert result.to_arrow().schema[1].type == pa.duration("us")
    assert " days" in str(result)
    assert "wait (days)" in result.plot().to_json()


def test_it_can_be_published_and_asked_for_within_a_target(db):
    db.report({"waits": SQL}, 1e9, publish="post")
    assert db.query("SELECT count(*) FROM post.waits WHERE wait_low > INTERVAL 71 HOUR", 1).rows == [[2]]
    assert "median cell is within" in db.query(SQL, 1e6, within=0.05).notes[0]


@pytest.mark.parametrize(
    ("duration", "text"),
    [
        (timedelta(), "00:00:00"),
        (timedelta(days=1), "1 day"),
        (-timedelta(hours=1), "-01:00:00"),
        (timedelta(days=3, hours=14, milliseconds=5), "3 days 14:00:00.005000"),
    ],
)
def test_an_exact_one_is_written_in_full(duration, text):
    assert duration_text(duration) == text


def test_a_noisy_one_is_rounded_in_a_unit_that_suits_it():
    value, error = timedelta(minutes=200), timedelta(minutes=24)
    assert cell_text(value, [value - error, value + error]) == ("3.3 hours", "± 0.4")

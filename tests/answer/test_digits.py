"""Wherever people read an answer, noisy values are rounded and exact ones are not."""

import json
import re

import pytest

from hushql.answer.result import Result
from hushql.server.http.bodies import result_body
from tests.support import database

POLICY = """
[tables.staff]
unit = "id"
columns.rate.values = [0.1234567890123456]

[tables.prices]
public = true
"""
LONG = re.compile(r"\d{11,}")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    staff = {"id": range(3000), "pay": [i / 7 for i in range(3000)], "rate": [0.1234567890123456] * 3000}
    with database.connect(
        tmp_path_factory.mktemp("digits"), POLICY, {"staff": staff, "prices": {"p": [0, 0, 1]}}
    ) as db:
        yield db


def readings(result):
    """What the terminal, a notebook and the console show, the last after a stay in the ledger."""
    stored = Result.from_stored(json.loads(json.dumps(result.to_stored())))
    return [str(result), result._repr_html_(), json.dumps(result_body(stored, "shown")["shown"])]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(pay) / 7 + 1 / 3 FROM staff",
        "SELECT 'mean: ' || CAST(avg(pay) / 7 + 1 / 3 AS TEXT) FROM staff",
        "SELECT top, count(*) FROM (SELECT max(pay) / 7 + 1 / 3 AS top FROM staff) GROUP BY top",
    ],
)
def test_a_noisy_value_with_no_interval_is_rounded_only_for_people(db, sql):
    result = db.query(sql, epsilon=100)
    assert result.intervals[0][0] is None
    assert LONG.search(str(result.to_dict()["rows"]))
    labels = [point["tip"] for points in result.plot().to_dict()["datasets"].values() for point in points]
    assert not any(map(LONG.search, [*readings(result), *labels]))


def test_keys_and_exact_values_stay_in_full(db):
    sql = "SELECT rate, (SELECT avg(p) FROM prices), count(*) FROM staff GROUP BY rate"
    for text in readings(db.query(sql, epsilon=1)):
        assert "0.1234567890123456" in text
        assert "0.3333333333333333" in text
    assert "0.1234567890123456" in str(db.query("SELECT mode(rate) FROM staff", epsilon=100))

"""A newcomer's thirty questions: each is answered correctly, or refused with advice that works."""

import pytest

import hushql
from tests.sql import clinic
from tests.support import database
from tests.support.agreement import unmatched

# Words of the advice, and the query that follows it.
REWRITTEN = {
    "top spenders": (
        "aggregate its rows",
        "SELECT quantile_cont(total, 0.95) FROM (SELECT sum(fee) AS total FROM appointments GROUP BY patient_id)",
    ),
    "double bookings": (
        "aggregate one side across everyone",
        "SELECT sum(n * (n - 1) / 2) FROM (SELECT count(*) AS n FROM appointments GROUP BY doctor_id, starts)",
    ),
    "drugs never prescribed": (
        "NOT EXISTS",
        "SELECT code FROM drugs d WHERE NOT EXISTS (SELECT 1 FROM prescriptions p WHERE p.code = d.code)",
    ),
}
SAME_ANSWER = ("double bookings", "drugs never prescribed")


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    with database.connect(folder, clinic.POLICY, clinic.tables(600)) as db, database.plain(folder) as plain:
        yield db, plain


@pytest.mark.parametrize("question", [each for each in clinic.QUESTIONS if each not in REWRITTEN])
def test_the_answer_is_right(both, question):
    db, plain = both
    sql = clinic.QUESTIONS[question]
    assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


@pytest.mark.parametrize("question", REWRITTEN)
def test_the_advice_works(both, question):
    (db, plain), (advice, rewritten) = both, REWRITTEN[question]
    with pytest.raises(hushql.QueryRefused) as caught:
        db.query(clinic.QUESTIONS[question], 1)
    assert advice in caught.value.advice
    truth = plain.execute(clinic.QUESTIONS[question] if question in SAME_ANSWER else rewritten).fetchall()
    assert unmatched(db.query(rewritten, 1e9).rows, truth) == ([], [])

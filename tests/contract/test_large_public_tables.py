"""The limit on one person's work leaves no ordinary person out because a public table is large.

At epsilon 1e12, the chance that noise changes a count is far below 1e-6.
"""

from datetime import date, timedelta

import pytest

import hushql
from tests.support import database
from tests.support.neighbours import assert_private

POLICY = """
[tables.people]
unit = "u"
unique = ["u"]
[tables.visits]
unit = "u"
[tables.calendar]
public = true
[tables.bands]
public = true
"""
DAYS = [date(1990, 1, 1) + timedelta(i) for i in range(20_000)]


def tables(rows=4_000):
    """Person 0 has that many visits, and ten others have ten each. Some values are NULL, and some match nothing."""
    ids = range(100 + rows)
    return {
        "people": {"u": [1, 2], "joined": DAYS[:2]},
        "visits": {
            "u": [1 + i % 10 if i < 100 else 0 for i in ids],
            "id": list(ids),
            "x": [i * 37 % 3001 - 1500 if i % 11 else None for i in ids],
            "d": [DAYS[-200] + timedelta(i % 300) if i % 13 else None for i in ids],
        },
        "calendar": {"day": DAYS, "y": [day.year for day in DAYS]},
        "bands": {
            "lo": [*range(-1000, 199_000, 10), None],
            "hi": [*range(-988, 199_012, 10), None],
            "k": [i % 2 for i in range(20_001)],
        },
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("public")


@pytest.fixture(scope="module")
def everywhere(backend, folder):
    with backend.connect(folder, POLICY, tables()) as made:
        yield made


@pytest.fixture(scope="module")
def db(folder):
    with database.connect(folder, POLICY, tables()) as made:
        yield made


def assert_exact(db, folder, source):
    sql = f"SELECT count(*), sum(id % 7) FROM {source}"
    with database.plain(folder) as plain:
        assert db.query(sql, 1e12).rows == [list(plain.execute(sql).fetchone())]


def to_the_end(function, frame):
    window = f"{function} OVER (PARTITION BY u ORDER BY x {frame} AND UNBOUNDED FOLLOWING)"
    return f"(SELECT id, {window} AS w FROM visits) WHERE w % 3 = 0"


@pytest.mark.parametrize(
    "source",
    [
        "visits JOIN calendar ON day BETWEEN d AND d + 6",
        "visits LEFT JOIN bands ON x BETWEEN lo AND hi",
        "visits WHERE x > ALL (SELECT lo - 199000 FROM bands WHERE lo IS NOT NULL)",
        to_the_end("max(id)", "RANGE BETWEEN CURRENT ROW"),
    ],
)
def test_every_engine_counts_everyone(everywhere, folder, source):
    assert_exact(everywhere, folder, source)


@pytest.mark.parametrize(
    "source",
    [
        "calendar JOIN visits ON day > d - 365 AND day <= d",
        "visits JOIN calendar ON day BETWEEN d - INTERVAL 1 MONTH AND d + INTERVAL 36 HOUR",
        "visits JOIN calendar ON day BETWEEN date_trunc('month', d) AND d",
        "visits JOIN calendar ON d BETWEEN day - 3 AND day + 3",
        "visits JOIN bands ON lo BETWEEN x - 12.5 AND 30 + x AND k = id % 2",
        "visits JOIN bands ON x / 7 >= lo AND x / 7 < hi",
        "visits WHERE EXISTS (SELECT 1 FROM calendar WHERE day > d)",
        "visits WHERE NOT EXISTS (SELECT 1 FROM calendar WHERE day > d AND x > 0)",
        "visits WHERE NOT EXISTS (SELECT 1 FROM calendar WHERE day BETWEEN d AND d + 6)",
        "visits WHERE id < 9 OR EXISTS (SELECT 1 FROM bands WHERE k = id % 3 AND lo <= x)",
        "visits WHERE EXISTS (SELECT 1 FROM bands WHERE k = id % 3 AND k <> x % 2)",
        "visits WHERE (x < ANY (SELECT lo - 199000 FROM bands)) IS NULL",
        "(SELECT u AS id, joined FROM people) JOIN calendar ON day >= joined",
    ],
)
def test_ranges_and_inequalities_count_everyone(db, folder, source):
    assert_exact(db, folder, source)


@pytest.mark.parametrize("function", ["sum(id)", "first_value(id)", "last_value(id)"])
@pytest.mark.parametrize("start", ["CURRENT ROW", "2 PRECEDING", "1 FOLLOWING"])
def test_a_frame_that_runs_to_the_end_counts_everyone(db, folder, function, start):
    assert_exact(db, folder, to_the_end(function, f"ROWS BETWEEN {start}").replace("BY x", "BY x DESC, id"))


@pytest.mark.parametrize(
    "source",
    [
        "visits JOIN calendar ON day <= d",
        "visits WHERE EXISTS (SELECT 1 FROM bands WHERE (lo + x) % 7 = 0)",
        "(SELECT max(y) OVER (PARTITION BY u ORDER BY day ROWS 99 PRECEDING) w FROM visits, calendar WHERE y = 2000) "
        "WHERE w > 0",
    ],
)
def test_what_would_leave_out_ordinary_people_is_refused(db, source):
    with pytest.raises(hushql.QueryRefused, match="pairs of one private row"):
        db.query(f"SELECT count(*) FROM {source}", 1)


@pytest.mark.parametrize(
    "select",
    [
        "SELECT a.id AS w FROM copies a JOIN copies b USING (u)",
        "SELECT stddev(id) OVER (PARTITION BY u ORDER BY day) AS w FROM copies",
    ],
)
def test_the_note_counts_the_copies_that_a_later_step_pairs(db, select):
    copies = f"SELECT u, id, day FROM visits, calendar WHERE day < '{DAYS[10]}'"
    notes = db.explain(f"WITH copies AS ({copies}) SELECT count(w) FROM ({select})", 1).notes
    assert any("a person with over 316 rows" in note for note in notes)


def test_the_note_gives_the_limit_in_rows(db, tmp_path):
    sql = f"SELECT count(*) FROM visits JOIN calendar ON day <= d WHERE day < '{DAYS[4000]}'"
    assert any("a person with over 2,500 rows" in note for note in db.explain(sql, 1).notes)
    with database.connect(tmp_path, POLICY, tables(rows=0)) as without:
        assert assert_private(db, without, sql, 1).status == "answered"

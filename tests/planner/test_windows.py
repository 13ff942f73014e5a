"""A window keeps every listed key, pairs only adjacent periods, and shows the doubt of the rows that it reads.

A full month has 3,000 people, and a thin one has 1. Unless a test says otherwise the noise's scale is under 20, so a
full month is over 150 scales from zero and each test fails by chance less than once in 1e6 runs.
"""

from datetime import date

import numpy as np
import pytest

from hushql.display.notes import NoteKind
from tests.support import database
from tests.support.agreement import unmatched

POLICY = '[tables.sales]\nunit = "buyer"\nunique = ["buyer"]\ncolumns.shop.values = ["a", "b"]'
FULL = [date(2010, 11, 1), date(2010, 12, 1), date(2011, 1, 1), date(2011, 4, 1), date(2011, 5, 1), date(2011, 6, 1)]
THIN = date(2011, 2, 1)
"""March has nobody."""
MONTH = "date_trunc('month', day)"
RANGE = "WHERE day >= DATE '2010-11-01' AND day < DATE '2011-07-01'"
LISTED = f"(SELECT {MONTH} AS m, count(*) AS n FROM sales {RANGE} GROUP BY 1)"
FOUND = f"(SELECT {MONTH} AS m, count(*) AS n FROM sales GROUP BY 1)"
WINDOWS = [
    "lag(n) OVER (ORDER BY m)",
    "lead(n, 2, -1) OVER (ORDER BY m)",
    "avg(n) OVER (ORDER BY m ROWS 2 PRECEDING)",
    "sum(n) OVER (ORDER BY m ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)",
    "sum(n + 1) OVER (ORDER BY m)",
    "rank() OVER (ORDER BY n DESC)",
    "first_value(n) OVER (PARTITION BY year(m) ORDER BY m DESC)",
    "count(*) OVER ()",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("windows")


@pytest.fixture(scope="module")
def db(folder):
    months = [*(month for month in FULL for _ in range(3000)), THIN]
    buyer = np.arange(len(months))
    sales = {
        "buyer": buyer,
        "day": [month.replace(day=1 + i % 28) for i, month in enumerate(months)],
        "stored": months,
        "shop": np.where(buyer % 2, "a", "b"),
    }
    with database.connect(folder, POLICY, {"sales": sales}) as opened:
        yield opened


def missing(result, place=-1):
    return [i for i, row in enumerate(result.rows) if row[place] is None]


@pytest.mark.parametrize("groups", [LISTED, FOUND], ids=["listed", "discovered"])
def test_with_next_to_no_noise_windows_are_plain_sqls(db, folder, groups):
    sql = f"SELECT m, {', '.join(WINDOWS)} FROM {groups}"
    with database.plain(folder) as plain:
        assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


def test_windows_keep_every_listed_key(db):
    assert len(db.query(f"SELECT m, {', '.join(WINDOWS)} FROM {LISTED}", 0.1).rows) == 8


def test_lag_gives_the_value_that_is_shown_for_the_month_before_even_where_all_is_noise(db):
    by_shop = f"SELECT shop, {MONTH} AS m, count(*) AS n FROM sales {RANGE} GROUP BY ALL"
    sql = f"SELECT n, lag(n) OVER (PARTITION BY shop ORDER BY m) FROM ({by_shop}) ORDER BY shop, m"
    result = db.query(sql, 1e-4)
    values = [n for n, _ in result.rows]
    assert [before for _, before in result.rows] == [None, *values[:7], None, *values[8:15]]
    assert not any(result.estimated)


def test_groups_that_are_joined_for_a_window_keep_every_listed_key(db):
    other = LISTED.replace("count(*) AS n", "count(stored) AS k")
    assert len(db.query(f"SELECT m, lag(n + k) OVER (ORDER BY m) FROM {LISTED} JOIN {other} USING (m)", 0.2).rows) == 8


@pytest.mark.parametrize(
    "key",
    [
        f"CAST({MONTH} AS DATE)",
        "stored",
        "last_day(day)",
        "strftime(day, '%Y-%m')",
        "CAST(stored AS TEXT)",
        "year(day) * 100 + month(day)",
    ],
)
def test_lag_is_null_after_a_month_that_was_not_discovered(db, key):
    """February's one person, or a key that nobody has, is discovered less than once in 1e6 runs."""
    result = db.query(f"SELECT {key} AS m, lag(count(*), 1, 0) OVER (ORDER BY m) FROM sales GROUP BY 1 ORDER BY 1", 1)
    assert (len(result.rows), result.rows[0][1], missing(result)) == (6, 0, [3])
    assert any("NULL" in note for note in result.notes if note.kind is NoteKind.LEFT_OUT)


def test_no_frame_reaches_across_a_month_that_was_not_discovered(db):
    nulls = {
        "lead(n) OVER (ORDER BY m)": [2, 5],
        "lag(n, 2) OVER (ORDER BY m DESC)": [1, 2, 4, 5],
        "lag(n) OVER (ORDER BY year(m), month(m))": [0, 3],
        "avg(n) OVER (ORDER BY m ROWS 2 PRECEDING)": [3, 4],
        "sum(n) OVER (ORDER BY m ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)": [2, 3],
        "sum(n) OVER (ORDER BY m)": [],
    }
    result = db.query(f"SELECT m, {', '.join(nulls)} FROM {FOUND} ORDER BY m", 1)
    assert [missing(result, 1 + place) for place in range(len(nulls))] == list(nulls.values())
    assert any("window" in note for note in result.notes if note.kind is NoteKind.LEFT_OUT)


def test_months_that_look_like_quarters_are_not_taken_for_neighbours(db):
    sql = f"SELECT {MONTH} AS m, lag(count(*)) OVER (ORDER BY m) FROM sales WHERE month(day) IN (1, 2, 4) GROUP BY 1"
    assert missing(db.query(sql, 1)) == [0, 1]


def test_months_that_an_inner_aggregate_left_out_are_not_skipped(db):
    """One of the empty or thin cells passes for full in under 5% of runs, so in all of five under once in 1e6."""
    inner = f"SELECT shop, {MONTH} AS m, count(*) AS n FROM sales {RANGE} GROUP BY ALL"
    sql = f"SELECT m, lag(max(n)) OVER (ORDER BY m) FROM ({inner}) GROUP BY m ORDER BY m"
    assert any(missing(db.query(sql, 0.1)) == [0, 3] for _ in range(5))


def test_listed_months_that_are_not_adjacent_are_compared_as_the_query_asks(db):
    sql = "SELECT month(day) m, lag(count(*)) OVER (ORDER BY m) FROM sales WHERE m IN (1, 4, 6) GROUP BY 1 ORDER BY 1"
    assert missing(db.query(sql, 1)) == [0]


@pytest.mark.parametrize(
    ("windows", "marked"),
    [
        ("lag(n) OVER (ORDER BY m), lag(n + 1) OVER (ORDER BY m)", [5]),
        ("lead(n) OVER (ORDER BY m)", [2]),
        ("avg(n) OVER (ORDER BY m ROWS 2 PRECEDING)", [5, 6]),
        ("sum(n) OVER (ORDER BY m), rank() OVER (ORDER BY n DESC)", []),
        ("rank() OVER (ORDER BY m)", [5, 6, 7]),
    ],
)
def test_a_value_from_a_faint_neighbour_is_marked(db, windows, marked):
    """February or March stands out by chance in about 10% of runs, so in all of seven under once in 1e6."""
    runs = (db.query(f"SELECT m, n, {windows} FROM {LISTED} ORDER BY m", 0.1) for _ in range(7))
    assert any(np.flatnonzero(result.noisy).tolist() == sorted([3, 4, *marked]) for result in runs)


def test_a_neighbours_value_has_that_neighbours_interval(db):
    result = db.query(f"SELECT n, lag(n) OVER (ORDER BY m), n - lag(n) OVER (ORDER BY m) FROM {LISTED} ORDER BY m", 0.1)
    (own, _, _), (_, before, change) = result.intervals[:2]
    assert before == own
    assert change[1] - change[0] > own[1] - own[0]


def test_quarters_under_a_rollup_are_adjacent(db):
    window = "lag(count(*)) OVER (PARTITION BY grouping(q) ORDER BY q)"
    result = db.query(f"SELECT date_trunc('quarter', day) AS q, {window} FROM sales GROUP BY ROLLUP (q)", 1)
    assert missing(result) == [0, 3]

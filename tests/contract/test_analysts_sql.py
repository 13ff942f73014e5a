"""Series, recursion, pivots, lateral joins, durations and local times give DuckDB's rows on every engine, privately."""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from tests.support import database
from tests.support.agreement import unmatched
from tests.support.effort import THOROUGH
from tests.support.neighbours import assert_private

POLICY = """
[tables.users]
unit = "id"
unique = ["id"]
[tables.visits]
belongs_to = { who = "users.id" }
[tables.pages]
public = true
"""
ZONE = "America/New_York"
ORDINARY = [(i % 12, datetime(2024, 3, 8) + timedelta(hours=5 * i), timedelta(minutes=7 * i)) for i in range(40)]
EXTREME = [(99, datetime.min, datetime.max - datetime.min), (99, datetime.max, datetime.min - datetime.max)]

QUERIES = [
    """SELECT day::DATE, coalesce(n, 0), epoch(longest)
    FROM generate_series(DATE '2024-03-06', DATE '2024-03-18', INTERVAL 1 DAY) c(day)
    LEFT JOIN (SELECT date_trunc('day', began) AS d, count(*) AS n, avg(ended - began) AS longest FROM visits
    WHERE began < '2024-03-10' GROUP BY 1 HAVING count(*) > 0) ON d = day""",
    """WITH RECURSIVE below AS (SELECT page, page AS top FROM pages WHERE parent IS NULL
    UNION ALL SELECT p.page, top FROM pages p JOIN below b ON p.parent = b.page)
    SELECT top, count(*) FROM visits JOIN below USING (page)
    WHERE page > (SELECT page FROM pages WHERE parent = 2) - 9 GROUP BY 1""",
    """SELECT name, sum(value) FROM (UNPIVOT (PIVOT (SELECT who, page FROM visits) ON page IN (0 AS home, 1 AS help)
    USING count(*) GROUP BY who) ON home, help) GROUP BY 1""",
    """SELECT hour(time_bucket(INTERVAL 6 HOUR, began::TIMESTAMP)), sum(year(age(ended, DATE '2000-03-12')))
    FROM public.users u, LATERAL (SELECT began, ended FROM visits WHERE who = u.id ORDER BY began DESC LIMIT 2)
    GROUP BY 1 HAVING count(*) > 0""",
]


def tables(visits):
    who, began, spans = zip(*visits, strict=True)
    ended = [a + b for a, b in zip(began, spans, strict=True)]
    times = {"began": pa.array(began, pa.timestamp("us", "UTC")), "ended": pa.array(ended, pa.timestamp("us", "UTC"))}
    return {
        "users": {"id": sorted(set(who))},
        "visits": {"who": who, "page": [i % 5 for i in range(len(who))], **times},
        "pages": {"page": range(5), "parent": [None, None, 0, 2, 1]},
    }


def connect(backend, folder, visits):
    return backend.connect(folder, f'[source]\ntime_zone = "{ZONE}"{POLICY}', tables(visits))


@pytest.fixture(scope="module")
def sides(backend, tmp_path_factory):
    one, other = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("other")
    with (
        connect(backend, one, ORDINARY) as db,
        connect(backend, other, ORDINARY + EXTREME) as neighbour,
        database.plain(one) as plain,
    ):
        plain.execute(f"SET TimeZone = '{ZONE}'")
        yield db, neighbour, plain


@pytest.mark.parametrize("sql", QUERIES, ids=["calendar", "recursion", "pivots", "lateral"])
def test_it_agrees_with_duckdb_and_a_person_at_the_ends_of_time_stays_hidden(backend, sides, sql):
    db, neighbour, plain = sides
    assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql.replace("public.", "")).fetchall(), 1e-3) == ([], [])
    # Spark is slow, so there one query must do.
    if THOROUGH or backend.name != "spark" or sql is QUERIES[0]:
        assert assert_private(db, neighbour, sql).status == "answered"


TEMPLATES = 'YYYY-MM-DD HH24:MI:SS|FMMonth FMDD, YY|MONTH mon Dy DAY|IYYY-"W"IW ID D DDD WW W|"Q"Q 100% HH12 HH am|'
TIMES = ["2021-01-03 00:07:09", "2024-09-25 12:30:00", "0987-05-31 23:59:59"]
POSTGRES_FUNCTIONS = [f"to_char(t, '{each}')" for each in TEMPLATES.split("|")[:-1]]
POSTGRES_FUNCTIONS += ["width_bucket(x, 0, 10, 5)", "width_bucket(x, 10, 0.5, 4)"]
POSTGRES_SQL = f"""SELECT {", ".join(POSTGRES_FUNCTIONS)} FROM (VALUES {", ".join(f"(TIMESTAMP '{t}')" for t in TIMES)},
(NULL)) a(t), (VALUES (-1), (0), (1.99), (2), (10), (11), (NULL)) b(x)"""


def test_to_char_and_width_bucket_are_postgresqls(sides, server):
    import psycopg

    with psycopg.connect(server.url()) as plain:
        expected = plain.execute(POSTGRES_SQL).fetchall()
    sql = f"{POSTGRES_SQL} JOIN pages ON page = 0"
    assert unmatched(sides[0].query(sql, 1).rows, expected) == ([], [])

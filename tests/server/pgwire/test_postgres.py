"""The port beside a real PostgreSQL: as the judge of the dialect, and as the engine."""

from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks import postgres
from tests.contract.conftest import Backend
from tests.server.pgwire.conftest import BY_TOWN, EXACTLY, TOWNS, new_site
from tests.support.effort import require

QUERIES = Path(__file__).with_name("dialect.sql").read_text().split(";\n")[:-1]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A site whose tables are in PostgreSQL, and a connection to that."""
    import psycopg

    require(postgres.programs(), "PostgreSQL is not installed")
    with postgres.running() as server:
        site = new_site(tmp_path_factory.mktemp("real"))
        schema = Backend("postgres", server).moved(site.policy).read_text().partition('name = "')[2].partition(".")[0]
        with psycopg.connect(server.url(), autocommit=True, options=f"-c search_path={schema}") as direct:
            yield site, direct


def answer(db, sql):
    cursor = db.execute(sql)
    rows = [[round(float(x), 4) if type(x) in (int, float, Decimal) else x for x in row] for row in cursor]
    return [each.name for each in cursor.description], rows


@pytest.mark.xdist_group("wire")
def test_queries_mean_what_they_mean_in_postgres(real, ann):
    with ann.connect() as db:
        for sql in QUERIES:
            assert answer(db, sql) == answer(real[1], sql), sql


@pytest.mark.xdist_group("wire")
def test_postgres_as_the_engine(real):
    with real[0].serving() as site, (ann := site.add()).connect() as db:
        assert db.execute("SELECT relname, reltuples FROM pg_class ORDER BY 1").fetchall() == [
            (name, -1) for name in ("days", "orders", "people", "people_key")
        ]
        assert db.execute("SELECT * FROM pg_stats").fetchall() == []
        assert db.execute("SELECT * FROM people LIMIT 0").fetchall() == []
        assert db.execute("SELECT n / 2 FROM days WHERE word = %s", ["a\\b"]).fetchall() == [(3,)]
        assert db.execute(BY_TOWN).fetchall() == TOWNS
        assert ann.charges == [EXACTLY]

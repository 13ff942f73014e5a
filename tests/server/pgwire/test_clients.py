"""Real clients list the tables, get a typed answer and a refusal, and are charged once or not at all."""

import asyncio
import shutil
import subprocess
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import asyncpg
import pandas as pd
import pytest
import sqlalchemy as sa

from tests.server.pgwire.conftest import BY_TOWN, DAYS, EXACTLY, TOWNS
from tests.support.effort import require

JDBC = Path("/usr/share/java/postgresql.jar")
FIRST_DAY = tuple(column[0] for column in DAYS.values())


def psql(analyst, *commands):
    require(shutil.which("psql"), "psql is not installed")
    options = [part for each in commands for part in ("-c", each)]
    done = subprocess.run(["psql", "-X", analyst.url, *options], capture_output=True, text=True, timeout=300)
    return [" ".join(line.split()) for line in done.stdout.splitlines()], done.stderr


def test_psql(ann):
    browsing = (r"\dt", r"\d", r"\dt+ monthly.*", r"\d people", r"\d+ orders", r"\dn", r"\l", r"\df", r"\du")
    lines, errors = psql(ann, *browsing, "SHOW TABLES", "SELECT * FROM people LIMIT 0")
    assert errors == ""
    assert lines.count("public | people | table | hushql") == 2
    assert {"pay | numeric(3,2) | | |", "born | date | | |", "monthly | hushql", "monthly.by_town"} <= set(lines)
    assert '"orders_belongs_to" FOREIGN KEY (person) REFERENCES people(id)' in lines
    assert "id | town | pay | born" in lines
    assert ann.charges == []

    lines, errors = psql(ann, f"SET hushql.epsilon = 1e8; {BY_TOWN}", BY_TOWN, "SELECT twon FROM people")
    assert lines.count("Ayr | 300") == 2
    assert "NOTICE:  This is the stored answer" in errors
    assert "there is no column twon.\nLINE 1: SELECT twon FROM people\n               ^\nHINT:  Did you mean" in errors
    assert ann.charges == [1e8]


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(ann, binary):
    import psycopg

    with ann.connect(autocommit=False, options="-c hushql.reuse=off") as db, db.cursor(binary=binary) as cursor:
        listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = %s ORDER BY 1"
        assert cursor.execute(listed, ["public"]).fetchall() == [("days",), ("orders",), ("people",)]
        mark = "%b" if binary else "%t"
        same = " AND ".join(f"{name} = {mark}" for name in DAYS)
        assert cursor.execute(f"SELECT * FROM days WHERE {same}", FIRST_DAY).fetchall() == [FIRST_DAY]
        with pytest.raises(psycopg.errors.InsufficientPrivilege) as refusal, db.transaction():
            cursor.execute("SELECT * FROM people")
        assert refusal.value.diag.message_hint.endswith("No budget was spent.")
        assert ann.charges == []

        asked = f"SELECT count(*), sum(pay), avg(pay) FROM people WHERE town = ANY({mark}) AND born < {mark}"
        [row] = cursor.execute(asked, [["Bath", "x' OR true --"], date(2000, 1, 9)], prepare=True).fetchall()
        assert [each.name for each in cursor.description] == ["count", "sum", "avg"]
        assert list(map(type, row)) == [int, Decimal, float]
        assert list(map(float, row)) == pytest.approx([2, 3, 1.5], rel=1e-3)
    assert ann.charges == [EXACTLY]


def test_a_named_cursor_is_charged_once_at_its_first_page(ann):
    with ann.connect(autocommit=False, options="-c hushql.reuse=off") as db, db.cursor("pages") as cursor:
        cursor.execute("SELECT town, count(*) FROM people WHERE id >= %s GROUP BY 1 ORDER BY 1", [0])
        assert ([each.name for each in cursor.description], ann.charges) == (["town", "count"], [])
        assert [cursor.fetchmany(1) for _ in range(3)] == [TOWNS[:1], TOWNS[1:], []]
    assert ann.charges == [EXACTLY]


def test_asyncpg(ann):
    async def use():
        async with asyncpg.create_pool(ann.url, min_size=1, server_settings={"hushql.reuse": "off"}) as pool:
            tables = await pool.fetch("SELECT tablename FROM pg_tables WHERE schemaname = $1 ORDER BY 1", "monthly")
            assert list(map(tuple, tables)) == [("by_town",)]
            same = " AND ".join(f"{name} = ${place}" for place, name in enumerate(DAYS, 1))
            assert tuple(await pool.fetchrow(f"SELECT * FROM days WHERE {same}", *FIRST_DAY)) == FIRST_DAY
            later = "SELECT at + $1, at - day, date_trunc($2, at) FROM days WHERE n = ANY($3) LIMIT $4"
            row = await pool.fetchrow(later, timedelta(days=1, seconds=0.75), "month", [1, 99], 5)
            since_midnight = FIRST_DAY[5] - datetime(2024, 1, 31)
            assert tuple(row) == (datetime(2024, 2, 1, 9, 30, 6), since_midnight, datetime(2024, 1, 1))
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await pool.fetch("SELECT id FROM people")

            async with pool.acquire() as db, db.transaction():
                asked = await db.prepare("SELECT town, count(*) FROM people WHERE id >= $1 GROUP BY 1 ORDER BY 1")
                assert [each.name for each in asked.get_parameters()] == ["int8"]
                assert ann.charges == []
                assert [tuple(row) async for row in asked.cursor(0, prefetch=1)] == TOWNS

    asyncio.run(use())
    assert ann.charges == [EXACTLY]


def test_sqlalchemy_and_pandas(ann):
    engine = sa.create_engine(ann.url.replace("postgresql:", "postgresql+psycopg:"), pool_pre_ping=True)
    try:
        found, tables = sa.inspect(engine), sa.MetaData()
        tables.reflect(engine)
        people, orders = tables.tables["people"], tables.tables["orders"]
        assert sorted(tables.tables) == ["days", "orders", "people"]
        assert [str(each.type) for each in people.columns] == ["BIGINT", "TEXT", "NUMERIC(3, 2)", "DATE"]
        assert found.get_schema_names() == ["information_schema", "monthly", "public"]
        assert (found.get_table_names("monthly"), found.get_view_names()) == (["by_town"], [])
        assert (found.has_table("people"), found.has_table("nobody")) == (True, False)
        assert pd.read_sql_table("by_town", engine, schema="monthly").values.tolist() == list(map(list, TOWNS))
        with pytest.raises(sa.exc.ProgrammingError, match="Refused"), engine.connect() as db:
            db.execute(sa.select(people))
        assert ann.charges == []

        frame = pd.read_sql(BY_TOWN, engine)
        assert (frame.values.tolist(), frame["n"].dtype) == (list(map(list, TOWNS)), "int64")
        assert ann.charges == [EXACTLY]
        joined = sa.select(sa.func.count()).select_from(orders.join(people)).where(people.c.town.like("B%"))
        with engine.begin() as db:
            assert db.scalar(joined) == 200
    finally:
        engine.dispose()


def test_jdbc(ann):
    require(shutil.which("java") and JDBC.exists(), "Java or PostgreSQL's JDBC driver is not installed")
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=Asia/Tokyo", "-cp", JDBC]
    arguments = [f"jdbc:postgresql://127.0.0.1:{ann.port}/hushql", ann.name, ann.token]
    done = subprocess.run([*java, Path(__file__).with_name("Browse.java"), *arguments], capture_output=True, text=True)
    assert done.stderr == ""
    assert [line.strip() for line in done.stdout.splitlines()] == [
        "server: 15 public true",
        "catalogs: hushql",
        "schemas: information_schema monthly pg_catalog public",
        "tables: by_town days orders people",
        "columns: id int8 town text pay numeric born date",
        "places: 2",
        *("primary keys:", "foreign keys: person people", "indexes:", "functions:", "procedures:", "own types:"),
        "types: true false",
        "described: text java.lang.Long",
        "answer: Ayr 150 Bath 50",
        *["day: 1 1.50 0.5 2024-01-31 2024-01-31 09:30:05.25 true"] * 7,
        "refusal: 42501",
    ]
    assert ann.charges == [EXACTLY]

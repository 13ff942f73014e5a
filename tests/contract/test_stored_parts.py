"""The parts of structs, stored JSON, and local times in text, as each engine's scan gives them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.algebra.ranges import Range, number
from hushql.algebra.tables import rows_of
from tests.support import database

PUBLIC = "[tables.t]\npublic = true"
EVENT = pa.struct({"Kind": pa.string(), "a": pa.struct({"b": pa.int32()}), "tags": pa.list_(pa.string())})
EVENTS = {"n": [0, 1], "event": pa.array([{"Kind": "buy", "a": {"b": 7}, "tags": ["x"]}, None], EVENT)}


def scanned(db, *names):
    scan, _ = db._engine.catalog.scan("t", "n", *names)
    db._engine.check(scan)
    return [row[1:] for row in sorted(rows_of(db._engine.run(scan), scan.columns))]


def connected(folder, table, source="", **options):
    policy = f"version = 1\n[budget]\nepsilon = 1\n[source]\n{source}\n[tables.t]\n{table}"
    (folder / "hushql.toml").write_text(policy)
    return hushql.connect(folder / "hushql.toml", **options)


def test_a_struct_has_a_column_for_each_part(backend, tmp_path):
    declared = '\ncolumns."event.kind".values = ["buy"]'
    if backend.name == "postgres":
        backend.server.execute(
            "CREATE SCHEMA parts; CREATE TYPE parts.a AS (b int); CREATE DOMAIN parts.d AS parts.a; "
            'CREATE TYPE parts.e AS ("Kind" text, a parts.d, tags text[]); '
            "CREATE TABLE parts.t (n int, event parts.e); "
            "INSERT INTO parts.t VALUES (0, ROW('buy', ROW(7), '{x}')), (1, NULL); "
            "GRANT USAGE ON SCHEMA parts TO reader; GRANT SELECT ON parts.t TO reader"
        )
        db = connected(tmp_path, f'name = "parts.t"\npublic = true{declared}', f'url = "{backend.server.url()}"')
    else:
        db = backend.connect(tmp_path, PUBLIC + declared, {"t": EVENTS})
    with db:
        assert scanned(db, "event.kind", "event.a.b") == [("buy", 7), (None, None)]
        assert set(db._engine.catalog.fields["t"]) == {"n", "event.kind", "event.a.b"}


@pytest.mark.parametrize("source", ["frame", "database", "lines"])
def test_other_sources_have_parts_too(tmp_path, source):
    events = pa.table(EVENTS)
    if source == "frame":
        db = connected(tmp_path, "public = true", tables={"t": events})
    elif source == "database":
        with duckdb.connect(tmp_path / "d.duckdb") as connection:
            connection.from_arrow(events).create("t")
        db = connected(tmp_path, "public = true", 'url = "duckdb:///d.duckdb"')
    else:
        (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, events.to_pylist())))
        db = connected(tmp_path, 'path = "t.jsonl"\npublic = true')
    with db:
        assert scanned(db, "event.kind", "event.a.b") == [("buy", 7), (None, None)]


@pytest.mark.parametrize("files", [1, 2])
def test_a_far_time_in_a_struct_spoils_nothing(backend, tmp_path, files):
    if backend.name == "postgres":
        pytest.skip("PostgreSQL reads no files")
    (tmp_path / "t").mkdir()
    for n in range(files):
        times = pa.array([2**62, 0], pa.int64()).view(pa.timestamp("us" if n else "ms"))
        lists = pa.ListArray.from_arrays([0, 1, 2], times)
        fields = {"at": times, "k": pa.array([1, 2], pa.int64() if n else pa.int32()), "all": lists}
        fields["price"] = pa.array([Decimal("1.5"), None])
        event = pa.StructArray.from_arrays(list(fields.values()), names=list(fields))
        pq.write_table(pa.table({"n": [2 * n, 2 * n + 1], "event": event}), tmp_path / "t" / f"{n}.parquet")
    source = 'url = "spark://local"' * (backend.name == "spark")
    with connected(tmp_path, 'path = "t/*.parquet"\npublic = true', source) as db:
        wanted = [(datetime.max, 1, Decimal("1.5")), (datetime(1970, 1, 1), 2, None)]
        assert scanned(db, "event.at", "event.k", "event.price") == wanted * files


@pytest.mark.xdist_group("postgres")
def test_jsonb_whose_text_would_be_too_long_is_null(server, tmp_path):
    server.execute(
        "CREATE SCHEMA docs; CREATE TABLE docs.t (n int, a json, b jsonb); INSERT INTO docs.t VALUES "
        """(0, '{"k":1}', '{"k":1}'), (1, NULL, ('[' || repeat('1e131071,', 9000) || '1]')::jsonb), """
        "(2, NULL, ('[' || repeat('0e-16383,', 70000) || '1]')::jsonb), "
        "(3, NULL, (repeat('[', 5000) || repeat(']', 5000))::jsonb); "
        "GRANT USAGE ON SCHEMA docs TO reader; GRANT SELECT ON docs.t TO reader"
    )
    with connected(tmp_path, 'name = "docs.t"\npublic = true', f'url = "{server.url()}"') as db:
        assert scanned(db, "a", "b") == [('{"k":1}', '{"k": 1}'), *[(None, None)] * 3]


def test_declared_types_and_limits_are_read_in_the_sources_zone(backend, tmp_path):
    late = datetime(2024, 7, 2, 1, tzinfo=UTC)
    table = {"n": [0], "spelt": ["2024-07-01 21:00:00"], "day": [late], "plain": [late.replace(tzinfo=None)]}
    policy = f'{PUBLIC}\ncolumns.day.type = "date"\ncolumns.plain.min = 2024-01-01\n'
    policy += 'columns.spelt = { type = "timestamp", min = 2024-01-01, values = [2024-07-01T21:00:00] }\n'
    path = backend.moved(database.write(tmp_path, policy, {"t": table}))
    path.write_text(path.read_text() + "[source]\n" * (backend.name == "duckdb") + 'time_zone = "america/new_york"')
    with hushql.connect(path) as db:
        assert scanned(db, "spelt", "day", "plain") == [(datetime(2024, 7, 2, 1), date(2024, 7, 1), *table["plain"])]
        fields = db._engine.catalog.fields["t"]
    assert fields["spelt"].values == (datetime(2024, 7, 2, 1),)
    assert fields["spelt"].range == Range(number(datetime(2024, 1, 1, 5)))
    assert fields["plain"].range == Range(number(datetime(2024, 1, 1)))


def test_text_without_a_zone_is_local_time(tmp_path):
    times = ["2024-07-01 21:00", "2024-07-02T01:00:00Z", "2024-07-02 03:00:00 +02", "01/07/2024 09:00 PM"]
    times += ["9999-12-31 23:00", "infinity", "294247-01-01"]
    (tmp_path / "t.csv").write_text("n,a,b\n" + "".join(f"{n},{each},{each}\n" for n, each in enumerate(times)))
    table = 'path = "t.csv"\npublic = true\ncolumns.a = { type = "timestamp", format = "%d/%m/%Y" }\n'
    table += 'columns.b = { type = "date", format = "%d/%m/%Y" }'
    with connected(tmp_path, table, 'time_zone = "America/New_York"') as db:
        usual = [(datetime(2024, 7, 2, 1), date(2024, 7, 1))] * 4
        assert scanned(db, "a", "b") == [*usual, (datetime.max, date.max), (None, None), (None, None)]

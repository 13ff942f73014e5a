"""The engine reads the policy's files and no others, and its own words never reach the analyst."""

import traceback

import duckdb
import pytest

import hushql
from hushql.engines.duckdb.scalars import DuckDBScalars
from tests.support import database
from tests.support.database import connect

SECRET = "a private diagnosis"


@pytest.fixture
def small(tmp_path):
    with connect(tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": [1], "s": [SECRET]}}) as db:
        yield db


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("FROM read_csv('{folder}/other.csv')", "Permission"),
        ("FROM read_text('{folder}/hushql.toml')", "Permission"),
        ("COPY policy.t TO '{folder}/copy.csv'", "Permission"),
        ("ATTACH '{folder}/new.duckdb'", "Permission"),
        ("SET enable_external_access = true", "locked"),
        ("SET autoinstall_known_extensions = true", "locked"),
        ("SET lock_configuration = false", "locked"),
    ],
)
def test_even_raw_sql_could_not_reach_past_the_policys_files(small, tmp_path, statement, why):
    (tmp_path / "other.csv").write_text("a\n1\n")
    with small._engine._latest.database.connection.cursor() as cursor, pytest.raises(duckdb.Error, match=why):
        cursor.execute(statement.format(folder=tmp_path)).fetchall()


def test_the_engine_fetches_no_extension_and_sees_no_python_variable(small):
    for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
        assert small._engine._latest.database.connection.execute(f"SELECT current_setting('{setting}')").fetchall() == [
            (False,)
        ]
    frame = small.query("SELECT 1", 1).to_arrow()  # noqa: F841
    with pytest.raises(duckdb.Error, match="frame"):
        small._engine._latest.database.connection.execute("FROM frame").fetchall()


def test_an_engine_error_that_quotes_a_value_goes_to_the_owners_log_alone(small, tmp_path, monkeypatch, capfd):
    guarded = DuckDBScalars.cast
    monkeypatch.setattr(DuckDBScalars, "cast", lambda *arguments: guarded(*arguments).replace("TRY_CAST", "CAST"))
    with pytest.raises(hushql.EngineError) as caught:
        small.query("SELECT SUM(CAST(s AS INT)) FROM t", 1)
    assert (caught.value.__context__, caught.value.__cause__) == (None, None)
    assert SECRET not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
    log = tmp_path / "hushql.ledger.log"
    assert SECRET in log.read_text()
    assert log.stat().st_mode & 0o077 == 0
    assert small.budget().epsilon.spent == 1


def test_a_damaged_file_is_reported_without_the_engines_words(small, tmp_path):
    (tmp_path / "t.parquet").write_text(SECRET)
    with pytest.raises(hushql.DataError, match="cannot be read as Parquet") as caught:
        hushql.connect(tmp_path / "hushql.toml")
    assert caught.value.__context__ is None


def test_no_text_of_the_analysts_is_part_of_the_engines_sql(small):
    engine, seen = small._engine, []
    run = engine.run
    engine.run = lambda rows, *rest, **more: seen.append(engine.render(rows).sql) or run(rows, *rest, **more)
    small.query("""SELECT COUNT(*) AS "xyzzy" FROM t AS xyzzy WHERE s LIKE 'xyzzy''--' /* xyzzy */""", 1)
    assert seen
    assert "xyzzy" not in "".join(seen)


def test_the_owners_memory_limit_reaches_the_engine(tmp_path):
    with database.connect(
        tmp_path, '[source]\nmemory = "0.5 GB"\n[tables.t]\nrow_level = true', {"t": {"n": [1]}}
    ) as db:
        assert db._engine._latest.database.connection.execute("SELECT current_setting('memory_limit')").fetchone() == (
            "476.8 MiB",
        )
    for size in ('"4"', '"1MB"', "4"):
        with pytest.raises(hushql.PolicyError, match="at least 100 MB"):
            database.connect(tmp_path, f"[source]\nmemory = {size}\n[tables.t]\nrow_level = true", {"t": {"n": [1]}})


def test_rows_that_discovery_shares_with_the_sums_are_dropped_afterwards(tmp_path):
    with database.connect(tmp_path, '[tables.t]\nunit = "id"', {"t": {"id": range(9), "n": [1] * 9}}) as db:
        assert db.query("SELECT n, count(*) FROM t GROUP BY n", 1e9).rows == [[1, 9]]
        assert not db._engine._latest.database.connection.execute("FROM duckdb_tables()").fetchall()

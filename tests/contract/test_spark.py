"""What is particular to Spark: the caller's session, its catalogue and its faults."""

import pytest

import hushql
from benchmarks.postgres import free_port

pytestmark = pytest.mark.xdist_group("spark")

ROWS = """SELECT id AS who, TIMESTAMP '2024-01-01 00:30:00Z' AS seen, CAST(0.1 AS FLOAT) AS score,
    collate(if(id % 2 = 0, 'BoB', 'bob'), 'UTF8_LCASE') AS `na``me`, 9223372036854775807 AS n FROM range(10)"""
SETTINGS = {"spark.sql.ansi.enabled": "false", "spark.sql.session.timeZone": "America/Lima"}


@pytest.fixture
def policy(tmp_path):
    return {"version": 1, "budget": {"epsilon": 1e12, "ledger": tmp_path / "ledger"}, "tables": {"t": {"unit": "who"}}}


def test_the_callers_settings_change_no_answer_and_are_left_alone(spark, policy):
    own = spark.newSession()
    for name, value in SETTINGS.items():
        own.conf.set(name, value)
    own.sql(ROWS).createOrReplaceTempView("t")
    before = own.sql("SET").collect(), own.catalog.listTables()
    sql = """SELECT "na`me", count(*) FILTER (year(seen) = 2024 AND score = 0.1 AND n + who IS NULL) FROM t
        WHERE "na`me" <> '${spark.master}\\' GROUP BY 1 ORDER BY 1"""
    with hushql.connect(policy, spark=own) as db:
        assert db.query(sql, 1e9).rows == [["bob", 9]]
    assert (own.sql("SET").collect(), own.catalog.listTables(), len(own.sparkContext.getJobTags())) == (*before, 0)


def test_a_failed_task_gives_no_text_and_no_refund(spark, policy, capfd):
    spark.sql("SELECT if(id = 3, raise_error('private words'), id) AS who FROM range(5)").createOrReplaceTempView("bad")
    policy["tables"]["t"]["name"] = "bad"
    with hushql.connect(policy, spark=spark) as db:
        with pytest.raises(hushql.EngineError) as raised:
            db.query("SELECT count(*) FROM t", 1)
        assert db.budget().epsilon.spent == 1
    assert "private words" not in str(raised.value) + "".join(capfd.readouterr())


def test_the_owners_timeout_stops_a_job(spark, policy):
    spark.sql("SELECT id % 7 AS who FROM range(20000000000)").createOrReplaceTempView("endless")
    policy["tables"]["t"]["name"], policy["source"] = "endless", {"timeout": 1}
    with hushql.connect(policy, spark=spark) as db, pytest.raises(hushql.EngineError):
        db.query("SELECT count(*) FROM t", 1)


def test_a_missing_table_or_server_is_named(spark, policy):
    with pytest.raises(hushql.DataError, match="cannot read t"):
        hushql.connect(policy, spark=spark)
    with pytest.raises(hushql.DataError, match="cannot be reached") as raised:
        hushql.connect({**policy, "source": {"url": f"sc://127.0.0.1:{free_port()}/;token=guess-word"}})
    assert "guess-word" not in str(raised.value)

"""How PostgreSQL stores a table, and who may see it, never gives a silent wrong answer or a charge for nothing."""

import secrets

import pytest

import hushql

pytestmark = pytest.mark.xdist_group("postgres")

ROWS = "CREATE TABLE t AS SELECT i AS who FROM generate_series(1, 20) AS i;"
SECURED = ROWS + "ALTER TABLE t ENABLE ROW LEVEL SECURITY;"
COUNT = "SELECT count(*) FROM x"


@pytest.fixture
def connect(server, tmp_path):
    """Runs the SQL in a new schema, and connects as a new role, which the SQL calls {me}."""

    def make(sql, name="t", options="", timeout=60, others=(), **table):
        me = f"r{secrets.token_hex(4)}"
        server.execute(
            f"""CREATE ROLE {me} LOGIN PASSWORD '{server.password}'; CREATE SCHEMA {me}; SET search_path = {me};
            {sql.replace("{me}", me)}; GRANT USAGE ON SCHEMA {me} TO PUBLIC;
            GRANT SELECT ON ALL TABLES IN SCHEMA {me} TO {me}"""
        )
        tables = {"x": {"name": f"{me}.{name}", "unit": "who", **table}}
        tables |= {each: {"name": f"{me}.{each}", "unit": "who", **table} for each in others}
        source, budget = (
            {"url": server.url(me) + options, "timeout": timeout},
            {"epsilon": 1e15, "ledger": tmp_path / "l"},
        )
        return hushql.connect({"version": 1, "budget": budget, "source": source, "tables": tables})

    return make


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("", "t"),
        ("CREATE POLICY p ON t USING (who < 5)", "t"),
        ("CREATE POLICY p ON t TO reader USING (true)", "t"),
        ("CREATE POLICY p ON t FOR UPDATE USING (true)", "t"),
        ("CREATE POLICY p ON t USING (true); CREATE POLICY q ON t AS RESTRICTIVE USING (who < 5)", "t"),
        ("ALTER TABLE t OWNER TO {me}; ALTER TABLE t FORCE ROW LEVEL SECURITY", "t"),
        ("CREATE VIEW u WITH (security_invoker = on) AS TABLE t; CREATE VIEW v AS TABLE u", "v"),
        ("CREATE VIEW v AS TABLE t; ALTER VIEW v OWNER TO reader; GRANT SELECT ON t TO reader", "v"),
        ("CREATE TABLE p (who int) PARTITION BY LIST (who); ALTER TABLE p ENABLE ROW LEVEL SECURITY", "p"),
    ],
)
def test_row_level_security_that_may_hide_rows_is_named_before_the_charge(connect, sql, name):
    with connect(SECURED + sql, name) as db:
        with pytest.raises(hushql.DataError, match=r"row-level security.*BYPASSRLS"):
            db.query(COUNT, 1)
        assert not db.budget().history
        assert ["row-level security" in each.problem for each in db.check()] == [True]


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("CREATE POLICY p ON t FOR SELECT TO {me} USING (true); CREATE POLICY q ON t USING (who < 5)", "t"),
        ("CREATE POLICY p ON t USING (true); ALTER ROLE {me} SET row_security = off", "t"),
        ("ALTER ROLE {me} BYPASSRLS", "t"),
        ("ALTER TABLE t OWNER TO {me}", "t"),
        ("CREATE VIEW v AS TABLE t", "v"),
    ],
)
def test_row_level_security_that_admits_every_row_is_no_obstacle(connect, sql, name):
    with connect(SECURED + sql, name) as db:
        assert (db.query(COUNT, 1e9).rows, db.check()) == ([[20]], [])


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("CREATE MATERIALIZED VIEW v AS TABLE t WITH NO DATA", "not been populated.*REFRESH"),
        ("CREATE MATERIALIZED VIEW m AS TABLE t WITH NO DATA; CREATE VIEW v AS TABLE m", '"m" has not been populated'),
        ("CREATE VIEW v AS TABLE t; ALTER VIEW v OWNER TO reader", "permission denied for table t"),
        (
            """ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE FUNCTION f() RETURNS SETOF t STABLE LANGUAGE sql
            AS 'TABLE {me}.t'; CREATE VIEW v AS SELECT * FROM f()""",
            "row-level security",
        ),
    ],
)
def test_a_view_that_cannot_be_read_is_named_before_the_charge(connect, sql, cause):
    with connect(f"{ROWS}{sql}; CREATE TABLE fine AS TABLE t", "v", others=["fine"], unique=["who"]) as db:
        for use in (lambda: db.query(COUNT, 1), db.check):
            with pytest.raises(hushql.DataError, match=cause):
                use()
        assert not db.budget().history
        assert db.query("SELECT count(*) FROM fine", 1e9).rows == [[20]]


@pytest.mark.parametrize(
    ("value", "declared", "test"),
    [
        ("'1234.5'::money", "decimal(12,2)", "v = 1234.5"),
        ("'-1234.5'::money", "float", "v = -1234.5"),
        ("'1234.5'::money", None, "v > 1234.25"),
        ("'2024-01-01 00:30+01'::timestamptz", "date", "v = '2023-12-31'"),
        ("'2024-01-01'::date", "timestamp", "v = '2024-01-01 00:00:00'"),
        ("true", "integer", "v = 1"),
        ("1.00", "boolean", "v"),
        ("1e15::float8", "integer", "v = 1000000000000000"),
    ],
)
def test_a_declared_type_reads_the_stored_value(connect, value, declared, test):
    columns = {"v": {"type": declared}} if declared else {}
    with connect(f"{ROWS} CREATE TABLE v AS SELECT who, {value} AS v FROM t", "v", columns=columns) as db:
        assert db.query(f"{COUNT} WHERE {test}", 1e9).rows == [[20]]


@pytest.mark.parametrize(("kind", "declared"), [("interval", "float"), ("int", "date"), ("time", "timestamp")])
def test_a_declared_type_that_no_value_could_have_is_refused(connect, kind, declared):
    with pytest.raises(hushql.PolicyError, match=f"cannot be read as {declared}"):
        connect(f"CREATE TABLE t (who int, v {kind})", columns={"v": {"type": declared}})


@pytest.mark.parametrize(
    ("ours", "theirs", "declared"),
    [
        ("'ab'::char(5)", "'ab  '::varchar", {}),
        ("1.0", "1.00", {"who": {"type": "text"}}),
        ("10.00::numeric(9, 2)", "10", {"who": {"type": "text"}}),
        ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "'{A0EEBC999C0B4EF8BB6D6BB9BD380A11}'::text", {}),
    ],
)
def test_equal_identifiers_are_one_person(connect, ours, theirs, declared):
    sql = f"CREATE TABLE t AS SELECT {ours} AS who; CREATE TABLE u AS SELECT {theirs} AS who"
    with connect(sql, others=["u"], columns=declared) as db:
        assert db.query(f"{COUNT} JOIN u USING (who)", 1e9).rows == [[1]]


def test_long_numeric_identifiers_stay_apart(connect):
    odd = "VALUES ('NaN'::numeric), ('Infinity'), (1e99)"
    sql = f"{ROWS} CREATE TABLE v AS SELECT who + 1e20 AS who FROM t UNION ALL {odd}"
    with connect(sql, "v") as db:
        assert db.query("SELECT count(DISTINCT who) FROM x WHERE who > 7", 1e9).rows == [[20]]


BLIND = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"


@pytest.mark.parametrize("kind", ["text COLLATE blind", "interval", "jsonb"])
def test_an_identifier_whose_equality_is_not_known_is_refused(connect, kind):
    with pytest.raises(hushql.PolicyError, match="One person could count as several"):
        connect(f"{BLIND} CREATE TABLE t (who {kind})", columns={"who": {"type": "text"}})


def test_a_nondeterministic_collation_is_never_compared_by_its_bytes(connect):
    with connect(f"{BLIND}{ROWS} ALTER TABLE t ADD v text COLLATE blind DEFAULT 'Bob'") as db:
        for rest in ("WHERE v = 'bob'", "WHERE trim(v) IN ('bob')", "WHERE v LIKE 'b%'", "GROUP BY v"):
            with pytest.raises(hushql.QueryRefused, match="ILIKE"):
                db.query(f"{COUNT} {rest}", 1)
        assert db.query(f"{COUNT} WHERE v ILIKE 'bob'", 1e9).rows == [[20]]


@pytest.mark.parametrize(("own", "timeout", "most"), [("'5s'", 60, 5000), ("'1min'", 7, 7000), ("0", 7, 7000)])
def test_the_shorter_of_the_roles_timeout_and_the_policys_holds(connect, own, timeout, most):
    view = "CREATE VIEW v AS SELECT setting::int AS who FROM pg_settings WHERE name = 'statement_timeout'"
    with connect(f"ALTER ROLE {{me}} SET statement_timeout = {own}; {view}", "v", timeout=timeout) as db:
        assert db.query(f"{COUNT} WHERE who BETWEEN 1 AND {most}", 1e9).rows == [[1]]


def test_every_transaction_ends_before_its_connection_closes(connect, monkeypatch):
    import psycopg

    states, close = [], psycopg.Connection.close
    with connect(ROWS + "CREATE VIEW v AS SELECT 1 / (who - 7) AS who FROM t", "v", others=["t"]) as db:
        monkeypatch.setattr(
            psycopg.Connection, "close", lambda self: (states.append(self.info.transaction_status.name), close(self))
        )
        db.query("SELECT count(*) FROM t", 1)
        with pytest.raises(hushql.EngineError):
            db.query(COUNT, 1)
    assert states == ["IDLE", "IDLE"]


@pytest.mark.parametrize(
    ("sql", "options", "cause"),
    [
        ("ALTER ROLE {me} CONNECTION LIMIT 0", "", "limit of connections"),
        ("ALTER ROLE {me} NOLOGIN", "", "may not log in"),
        ("", "?sslmode=require", "requires SSL"),
        ("", "?channel_binding=require", "channel binding"),
    ],
)
def test_a_server_that_turns_the_connection_down_says_why(connect, sql, options, cause):
    with pytest.raises(hushql.DataError, match=cause):
        connect(ROWS + sql, options=options)

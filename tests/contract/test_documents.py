"""Queries into JSON and structs give DuckDB's answers, are private, or are refused with advice that works."""

import json

import duckdb
import pyarrow as pa
import pytest

import hushql
from hushql.cli import main
from tests.support import database
from tests.support.neighbours import assert_private

PLANS = ["free", "pro", "team"]
DOCUMENTS = [
    {"plan": PLANS[i % 3], "n": i % 7, "s": str(i % 5), "a": {"b": [i % 2, 9], "c.d": "x"}, "on": i % 4 == 0}
    for i in range(60)
]
EVENTS = [{"kind": PLANS[i % 3], "amount": i % 9, "a": {"b": i % 2}, "tags": ["x"]} for i in range(60)]
ROWS = {"id": [i // 2 for i in range(60)], "p": [json.dumps(each) for each in DOCUMENTS]}
POLICY = '[tables.t]\nunit = "id"'
STRUCT_POLICY = POLICY + '\ncolumns."event.kind".values = ["free", "pro", "team"]'

OF_JSON = [
    "SELECT p->>'plan', sum((p->>'n')::INT) FROM t WHERE p->>'plan' IN ('free', 'pro') GROUP BY p->>'plan'",
    "SELECT count(*) FROM (SELECT p::JSON->'a' AS a FROM t) WHERE a->'b'->>0 = '1' AND a->>'$.b[#-1]' = '9'",
    "SELECT count(p->'a'), count(p->'a'->>'z'), sum((p->'s')::INT), sum(CAST(p->'n' AS DOUBLE)) FROM t",
    """SELECT count(p->'a'->>'c.d'), count(p->>'a.b'), count(p->>'$.a."c.d"'), count(p->>'/a/c.d') FROM t""",
    "SELECT count(p->'a'->'b'->>-1), count(p->'a'->'b'->>'0'), count(p->>0) FROM t",
    "SELECT count(*) FROM t WHERE json_extract_string(p, '$.plan') = 'pro' AND (p->>'on')::BOOLEAN",
    "SELECT sum(json_extract(p, '$.a.b[0]')::INT), count(json_extract_path_text(p, 'plan')) FROM t",
    """SELECT count(*) FROM t WHERE (p->'plan') = '"pro"' OR (p->'n') = 3""",
    "SELECT count(*) FROM t WHERE json_valid(p) AND json_exists(p, 'n') AND NOT json_exists(p, 'z')",
    "WITH j AS (SELECT p::JSON AS d FROM t) SELECT sum(d.n::INT), sum(d['a']['b'][1]::INT) FROM j",
    "SELECT avg(n) FROM (SELECT id, max((p->>'n')::INT) AS n FROM t GROUP BY id)",
]
OF_STRUCTS = [
    "SELECT event.kind, sum(event.amount) FROM t GROUP BY event.kind",
    "SELECT e.event.kind, count(*) FROM t e WHERE e.event.a.b = 1 GROUP BY 1",
    "SELECT (event).kind, sum(event['a']['b']), sum(struct_extract(event, 'amount')) FROM t GROUP BY ALL",
    "SELECT sum(event.a.b) FROM (SELECT * FROM t) WHERE event.KIND = 'pro'",
    "WITH u AS (SELECT id, event AS e FROM t) SELECT e.kind, sum(u.e.amount) FROM u GROUP BY 1",
    "SELECT sum(a.b) FROM (SELECT event.a FROM (SELECT event FROM t))",
    "SELECT kind, count(*) FROM (SELECT event.kind FROM t) GROUP BY 1",
    "SELECT event->>'kind', count(*) FROM t GROUP BY 1",
    "SELECT count(*) FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.id = t.id AND u.event.amount > t.event.amount)",
]


def assert_answers(db, plain, sql):
    found, wanted = sorted(db.query(sql, 1e9).rows), sorted(plain.execute(sql).fetchall())
    assert found == [pytest.approx(list(row), abs=1e-3) for row in wanted]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    with (
        database.connect(folder, STRUCT_POLICY, {"t": {**ROWS, "event": EVENTS}}) as db,
        database.plain(folder) as plain,
    ):
        yield db, plain


def test_a_bad_document_is_as_private_as_no_row(backend, tmp_path):
    bad = ["{", '{"n":"\\ud800"}', '{"n":1e999999}', '{"n":"\\u0000"}', "[" * 9000 + "]" * 9000, '{"n":1,"n":2}']
    more = {"id": ROWS["id"] + [99] * len(bad), "p": ROWS["p"] + bad}
    with (
        backend.connect(tmp_path / "one", POLICY, {"t": ROWS}) as one,
        backend.connect(tmp_path / "other", POLICY, {"t": more}) as other,
    ):
        sql = "SELECT count(DISTINCT id) FROM t WHERE (p::JSON->'a'->'b'->>-1)::DOUBLE > 8 AND p->>'plan' = 'pro'"
        assert assert_private(one, other, sql).status == "answered"
        assert other.query(sql, 1e9).rows == [[20]]


@pytest.mark.parametrize(
    "sql", [*OF_JSON, *OF_STRUCTS, "SELECT sum(event.amount) FROM (SELECT event FROM t UNION ALL SELECT event FROM t)"]
)
def test_the_answer_is_duckdbs(both, sql):
    assert_answers(*both, sql)


def test_nested_objects_in_json_lines_are_structs_and_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (json.dumps({"id": n, "event": event}) for n, event in zip(ROWS["id"], EVENTS, strict=True))
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    command = "hushql init t.jsonl --unit t.id --epsilon 1e12 --public-values t.event.kind"
    monkeypatch.setattr("sys.argv", command.split())
    with pytest.raises(SystemExit, match="0"):
        main()
    with hushql.connect() as db, duckdb.connect() as plain:
        plain.execute("CREATE TABLE t AS FROM 't.jsonl'")
        for sql in [*OF_STRUCTS, "SELECT count(*) FROM t WHERE (event->'a'->'b') = 1 AND event->'tags'->>0 = 'x'"]:
            assert_answers(db, plain, sql)


def test_a_struct_that_is_excluded_takes_its_parts_with_it(tmp_path):
    table = pa.table({"x": [1], "x.1": [2], "event": EVENTS[:1]})
    with database.connect(tmp_path, "[tables.t]\npublic = true", {"t": table}) as db:
        assert db.query("SELECT * EXCLUDE (event, x) FROM t", 1).rows == [[2]]
        assert db.query("SELECT * FROM (SELECT x FROM t)", 1).rows == [[1]]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("p->'plan' = 'pro'", "Use ->>"),
        ("p->'plan' IN ('pro', 'free')", "Use ->>"),
        ("CASE p->'plan' WHEN 'pro' THEN 1 END", "Use ->>"),
        ("p->>'n'::INT", "parentheses"),
        ("p->>p", "constant"),
        ("p->>'$.a[*]'", "Wildcards"),
        ("p->>'$..a'", "Wildcards"),
        ("p[1]", "substring"),
        ("id->>'a'", "not integer"),
        ("event", "such as event."),
        ("event.a", "such as event.a.b"),
        ("event.knid", "Did you mean event.kind"),
        ("event.tags[1]", "Lists and maps"),
        ("event.amount.x", "no parts"),
        ("archive.t.event.kind", "no table archive"),
        ("nowhere.kind", "no table nowhere"),
    ],
)
def test_what_cannot_be_read_is_refused_with_advice(both, value, words):
    with pytest.raises(hushql.QueryRefused, match=words):
        both[0].query(f"SELECT count({value}) FROM t", 1)


def test_documents_count_towards_the_limit_on_text(both):
    grown = "replace(replace(p, 'a', '{0}'), 'b', '{0}')".format("ab" * 15)
    with pytest.raises(hushql.QueryRefused, match="text functions"):
        both[0].query("SELECT " + ", ".join(f"count({grown}->>'k{i}')" for i in range(4)) + " FROM t", 1)

"""Report files, as people write them."""

from decimal import Decimal

import pytest

import hushql
from hushql.sql.named import MAX_QUERIES, NamedQueries, history_lines

FILE = """-- Monthly figures; see the wiki.

-- name: revenue
-- Before tax; weight: below.
--Weight = 2.5
SELECT ';', "a;b", $$;
-- name: quoted
$$ /* ; */ FROM t  -- ends here; really
;;
/* -- name: old
SELECT 0; */
SELECT weight, -- weight: in grams
  1; -- name: Größe by-year
WITH a AS (SELECT 3) FROM a
-- the end"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_is_split_only_at_real_semicolons(tmp_path, encoding, newline):
    (tmp_path / "r.sql").write_text(FILE, encoding=encoding, newline=newline)
    named = NamedQueries.of(tmp_path / "r.sql", {"query_2": 3})
    assert {name: sql.replace(newline, "\n") for name, sql in named.sql.items()} == {
        "revenue": "SELECT ';', \"a;b\", $$;\n-- name: quoted\n$$ /* ; */ FROM t",
        "query_2": "SELECT weight, -- weight: in grams\n  1",
        "Größe by-year": "WITH a AS (SELECT 3) FROM a",
    }
    assert list(named.weights.values()) == [Decimal("2.5"), 3, 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no query"),
        ("-- nothing yet\n;", "no query"),
        ("-- name: a\nSELECT 1;\n-- name: A\nSELECT 2", "line 4: Two queries are named A"),
        ("-- name: sales.total\nSELECT 1", "line 2: 'sales.total' cannot be"),
        ("-- name:\nSELECT 1", "'' cannot be"),
        ("-- name: a\n-- name: b\nSELECT 1", "more than one `-- name:`"),
        ("-- name: a\nSELECT 1\n-- name: b\nSELECT 2", "near line 4.*semicolon"),
        ("SELECT 1\n-- weight: 2\n;", "inside a query"),
        ("SELECT 1; -- name: a", "No query follows `-- name: a`"),
        ("SELECT 1;\nSELECT 'a;\nSELECT 2", "after line 2"),
        *((f"-- weight: {each}\nSELECT 1", "weight of query_1") for each in ("0", "-1", "1,5", "nan", "1e999", "high")),
    ],
)
def test_a_mistake_is_named_with_its_line(text, words):
    with pytest.raises(hushql.Error, match=words):
        NamedQueries.parse(text)


@pytest.mark.parametrize(
    ("source", "weights", "words"),
    [
        (["SELECT 1"], None, "must map names to SQL"),
        ({1: "SELECT 1"}, None, "cannot be a query's name"),
        ({"a\nb": "SELECT 1"}, None, "cannot be a query's name"),
        ({"a" * 61: "SELECT 1"}, None, "cannot be a query's name"),
        ({"a": None}, None, "must be a string"),
        ({"a": "SELECT 1"}, [2], "weights must map"),
        ({"a": "SELECT 1"}, {"a": True}, "weight of a"),
        ("no-such-file.sql", None, "Cannot read no-such-file.sql"),
    ],
)
def test_a_bad_argument_is_named(source, weights, words):
    with pytest.raises(hushql.Error, match=words):
        NamedQueries.of(source, weights)


def test_the_limits_are_checked_before_any_sql_is_bound():
    assert len(NamedQueries.parse("nonsense;" * MAX_QUERIES).sql) == 200
    with pytest.raises(hushql.QueryRefused, match="201 queries, past the limit of 200"):
        NamedQueries.parse("nonsense;" * (MAX_QUERIES + 1))
    with pytest.raises(hushql.QueryRefused, match="256 KiB"):
        NamedQueries.of({"a": "x" * 200_000, "b": "x" * 200_000})


def test_the_text_in_the_history_is_a_report_file_and_hides_no_sql():
    named = NamedQueries.of({"a": "SELECT 1 -- one;", "b": "SELECT\n2;"}, {"b": 0.5})
    assert NamedQueries.parse(str(named)) == NamedQueries({"a": "SELECT 1", "b": "SELECT\n2"}, named.weights)
    assert history_lines(str(named)) == ["A report of 2 queries:", "  a: SELECT 1", "  b: SELECT 2"]
    assert history_lines("-- name: a.b\nSELECT 1;") == ["-- name: a.b SELECT 1;"]

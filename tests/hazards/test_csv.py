"""One row of a CSV file decides no type, and changes how no other row is read."""

import gzip
from contextlib import ExitStack

import pytest

import hushql
from tests.hazards.world import about, answer, assert_same

POLICY = """
version = 1
budget.epsilon = 1e15
[tables.t]
path = "t.csv*"
unit = "id"
columns.id.type = "integer"
columns.n.type = "integer"
"""
USUAL = b"".join(b'%d,2,"a, b"\n' % i for i in range(1000))
TOTALS = "SELECT COUNT(*), SUM(n), COUNT(*) FILTER (s = 'a, b') FROM t WHERE id <> 7777"

MALFORMED = {
    "too few fields": b"7777\n",
    "too many fields": b"7777,1,a,b,c\n",
    "a footer": b"Total: 1000 rows\n",
    "another delimiter": b"7777;1;a\n",
    "an open quote": b'7777,1,"a\n',
    "an open quote after a space": b'7777, "1,a\n',
    "text after a quote": b'7777,1,"a"b\n',
    "another line ending": b"7777,1,a\r\n",
    "not UTF-8": b"7777,1,\xe9\xff\0\n",
    "a very long line": b"7777,1," + b"x" * 3_000_000 + b"\n",
    "rows inside a field": b'7777,1,"' + b"5,5,a\n" * 100 + b'"\n',
    "rows inside a very long field": b'7777,1,"' + b"5,5,a\n" * 500_000 + b'"\n',
}


@pytest.fixture
def load(tmp_path_factory):
    with ExitStack() as stack:

        def make(body, name="t.csv", encode=lambda text: text):
            folder = tmp_path_factory.mktemp("csv")
            (folder / name).write_bytes(encode(b"id,n,s\n" + body))
            (folder / "hushql.toml").write_text(POLICY)
            return stack.enter_context(hushql.connect(folder / "hushql.toml"))

        yield make


@pytest.mark.parametrize("value", [b"n/a", b"40.6", b"1e99", b""])
def test_a_late_value_that_is_no_integer_is_null_and_the_type_stays(load, value):
    other = load(USUAL * 30 + b"7777,%s,a\n" % value)
    assert_same(load(USUAL * 30), other, "SELECT n, SUM(n) FROM t GROUP BY n")
    found = answer(other, "SELECT n, COUNT(*) FROM t GROUP BY n ORDER BY n")
    assert repr(found) == "[[2, 30000], [None, 1]]"


def test_an_undeclared_column_is_text_even_if_every_row_is_a_number(load):
    with pytest.raises(hushql.QueryRefused, match="text"):
        load(b"1,1,1\n2,2,2\n").query("SELECT SUM(s) FROM t", 1)


@pytest.mark.parametrize("fault", MALFORMED)
@pytest.mark.parametrize("place", ["first", "last"])
def test_a_malformed_row_leaves_the_others_as_they_were(load, fault, place):
    db = load(MALFORMED[fault] + USUAL if place == "first" else USUAL + MALFORMED[fault])
    assert answer(db, TOTALS) == about([[1000, 2000, 1000]])


def test_an_open_quote_in_a_compressed_file_leaves_the_others_as_they_were(load):
    db = load(MALFORMED["an open quote"] + USUAL.rstrip(), "t.csv.gz", gzip.compress)
    assert answer(db, TOTALS) == about([[1000, 2000, 1000]])


def test_a_field_may_hold_line_breaks_and_quotes(load):
    db = load(b'7777,1,"say\n""hi"""\n' + USUAL)
    assert answer(db, """SELECT COUNT(*) FROM t WHERE s = 'say\n"hi"'""") == [[1]]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_an_unmarked_file_in_another_encoding_is_an_error_rather_than_an_empty_table(load, encoding):
    with pytest.raises(hushql.DataError, match="UTF-8"):
        load(USUAL, encode=lambda text: text.decode().encode(encoding))


def test_an_identifier_that_does_not_parse_is_not_many_missing_ones(tmp_path):
    def opened(name, extra):
        (tmp_path / f"{name}.csv").write_text("id,x\n1,1\n2,1\n,1\n,1\n" + extra)
        (tmp_path / f"{name}.toml").write_text(
            f'version = 1\n[budget]\nepsilon = 1e10\n[tables.t]\npath = "{name}.csv"\nunit = "id"\n'
            'missing_unit = "row"\ncolumns.id.type = "integer"\n'
        )
        return hushql.connect(tmp_path / f"{name}.toml")

    with opened("one", "") as one, opened("other", "C536379,1\n" * 500) as other:
        assert_same(one, other, "SELECT count(*) FROM t")
        assert other.query("SELECT count(*) FROM t", 1e9).rows == [[4]]

"""A CSV record spans lines only if the layout allows it. `init` says whether to, and `check` says if that is wrong."""

import random
import tomllib
from collections import Counter

import pytest

import hushql
from hushql.engines.files.locate import locate
from hushql.engines.files.reader import open_files, workspace
from hushql.policy import Layout
from tests.engines.files.test_saved import drafted, save
from tests.hazards.world import answer, assert_same

BEFORE, AFTER = ("".join(f"{i},2,a\n" for i in range(start, start + 50)) for start in (0, 50))
CLEAN = f'id,n,s\n{BEFORE}{AFTER}100,2,5"\n'
UNCLOSED = f'id,n,s\n{BEFORE}7777,1,"a\n{AFTER}100,2,5"\n'
REAL = f'id,n,s\n{BEFORE}7777,1,"Flat 1\nHigh St, Ayr, UK"\n{AFTER}'


def connect(folder, content, multiline):
    folder.mkdir(exist_ok=True)
    layout = {} if multiline is None else {"multiline": multiline}
    table = {"path": save(folder, "t.csv", content), "unit": "id", "layout": layout}
    budget = {"epsilon": 1e15, "ledger": folder / "ledger"}
    return hushql.connect({"version": 1, "budget": budget, "tables": {"t": table}})


def test_an_unclosed_quote_harms_only_its_own_line(tmp_path):
    with connect(tmp_path / "one", CLEAN, False) as one, connect(tmp_path / "other", UNCLOSED, False) as other:
        assert_same(one, other, "SELECT count(*) FROM t")
        assert answer(other, "SELECT count(*) FROM t") == [[101]]


@pytest.mark.parametrize("multiline", [None, True])
def test_a_policy_that_allows_it_or_does_not_say_reads_a_record_of_two_lines(tmp_path, multiline):
    with connect(tmp_path, REAL, multiline) as db:
        assert answer(db, "SELECT count(*), count(*) FILTER (s LIKE 'Flat%UK') FROM t") == [[101, 1]]


def test_random_lines_are_read_together_as_they_are_read_alone(tmp_path):
    rng = random.Random(0)
    lines = ["".join(rng.choices(['"', '"', ",", ",", "a", " ", "\t"], k=rng.randint(2, 8))) for _ in range(120)]
    with workspace() as (connection, scratch):

        def rows(*some):
            files = locate(save(tmp_path, "t.csv", "\n".join(["a,b", *some, ""])))
            source = open_files(connection, files, Layout(multiline=False), scratch)
            return Counter(connection.execute(f"FROM {source.sql}").fetchall())

        together = rows(*lines)
        assert together.total() > 10
        assert together == sum(map(rows, lines), Counter())


@pytest.mark.parametrize(
    ("content", "multiline"),
    [
        (CLEAN, False),
        (UNCLOSED, False),
        ('id,n,s\n1,1,"a\n2,1,5"\n3,1,a\n', False),
        (f'id,n,s\n7777,"1\n{BEFORE}100,2",a\n', False),
        (f'id,n,s\n"7777,1,a\n{BEFORE}100",2,a\n', False),
        (REAL, True),
        (f'id,s,n\n{BEFORE}7777,"one\n\n2, 3, 4",1\n', True),
        ('s,n\n"one\ntwo",1\nthree,2\nfour,3\n', True),
    ],
)
def test_init_allows_it_only_for_records_that_really_span_lines(tmp_path, content, multiline):
    drafted(tmp_path, save(tmp_path, "t.csv", content), skip=0)
    assert tomllib.loads((tmp_path / "hushql.toml").read_text())["tables"]["t"]["layout"]["multiline"] is multiline


@pytest.mark.parametrize(
    ("content", "multiline", "found"),
    [
        (CLEAN, None, {}),
        (REAL, True, {}),
        (REAL, None, {"records that span lines, with no `layout.multiline`": 1}),
        (REAL, False, {"malformed rows": 1, "records that `layout.multiline = false` cuts": 1}),
        (UNCLOSED, None, {"rows inside an unclosed quote": 51}),
        (UNCLOSED, True, {"rows inside an unclosed quote": 51}),
        (UNCLOSED, False, {"malformed rows": 1}),
    ],
)
def test_check_says_where_the_layout_does_not_fit_the_rows(tmp_path, content, multiline, found):
    with connect(tmp_path, content, multiline) as db:
        assert {each.problem: each.count for each in db.check()} == found

"""What becomes of subtotals after they are bound: their order, their labels, their charts and their privacy."""

import pytest

import hushql
from hushql.answer.result import Result
from hushql.owner.evaluation.score import Score, Truth
from tests.support import database
from tests.support.neighbours import assert_private

POLICY = '[tables.sales]\nunit = "who"\ncolumns.amount = { min = 0, max = 9 }\n'
SALES = [(who, ["Ayr", "Ely", None][who % 3], 2023 + who % 2, 1 + who % 4) for who in range(60)]
ROLLUP = "SELECT town, year, count(*) AS n FROM sales GROUP BY ROLLUP (town, year)"


def connected(folder, rows):
    columns = dict(zip(("who", "town", "year", "amount"), map(list, zip(*rows, strict=True)), strict=True))
    return database.connect(folder, POLICY, {"sales": columns})


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("sales"), SALES) as db:
        yield db


@pytest.fixture(scope="module")
def rolled(db):
    return db.query(ROLLUP, 1e9)


def drawn(result):
    chart = result.plot().to_dict()
    return [each["tip"].split(":")[0] for rows in chart["datasets"].values() for each in rows], chart["title"]


def test_each_subtotal_follows_its_parts_and_is_told_from_a_null_key(rolled):
    years = ((2023, 10), (2024, 10), (None, 20))
    assert rolled.rows == [*([town, *year] for town in ("Ayr", "Ely", None) for year in years), [None, None, 60]]
    assert rolled.rolled_up == [[], [], [1]] * 3 + [[0, 1]]
    assert rolled.subtotal == [False, False, True] * 3 + [True]
    keys = [line.split()[:2] for line in str(rolled).splitlines()[-3:]]
    assert keys == [["NULL", "2024"], ["NULL", "(all)"], ["(all)", "(all)"]]


def test_a_stored_answer_keeps_its_subtotals(db, rolled):
    assert db.answer(rolled.id) == rolled


def test_subtotals_are_followed_through_labels_and_an_outer_query(db):
    inner = "SELECT coalesce(town, '-') AS town, grouping(town) AS g, count(*) AS n FROM sales GROUP BY ROLLUP (town)"
    result = db.query(f"WITH r AS ({inner}) SELECT n, g, town FROM r WHERE town <> 'Ely' ORDER BY n DESC", 1e9)
    assert result.rows == [[60, 1, "-"], [20, 0, "Ayr"], [20, 0, "-"]]
    assert (result.subtotal, result.rolled_up) == ([True, False, False], [[2], [], []])
    assert result.aggregated == result.has_noise == [True, False, False]
    assert [spans[1] for spans in result.intervals] == [None] * 3


def test_a_chart_leaves_out_the_subtotals_but_not_a_null_key(rolled):
    names, title = drawn(rolled)
    assert set(names) == {f"{town} · {year}" for town in ("Ayr", "Ely", "NULL") for year in (2023, 2024)}
    assert "Not drawn: 4 rows of totals." in title["subtitle"]


def test_separate_breakdowns_are_drawn_side_by_side(db):
    names, _ = drawn(db.query("SELECT town, year, count(*) FROM sales GROUP BY GROUPING SETS (town, year, ())", 1e9))
    assert set(names) == {"Ayr · (all)", "Ely · (all)", "NULL · (all)", "(all) · 2023", "(all) · 2024"}


def test_a_total_is_never_scored_against_a_null_key():
    score = Score(Truth([(None, 90), (None, 100)], [1], rolled_up=[[], [0]]))
    score.add(Result(1, ["k", "n"], [[None, 90]], [[None, None]], [False], 1, 0, "clip", [], rolled_up=[[]]))
    assert score.figures()["rmse"] == pytest.approx(100 / 2**0.5)


def test_evaluate_matches_every_level(db):
    found = db.evaluate(ROLLUP, 1e9, runs=1, mechanism="clip")
    assert found.records()[0]["rmse"] == found.records()[0]["miss_rate"] == 0
    assert "paired by size" not in str(found)


def test_a_set_that_having_rules_out_is_not_measured(db):
    select = "SELECT who % 2 = 0 AS a, amount > 2 AS b, count(*) FROM sales GROUP BY "
    ruled_out = db.explain(select + "CUBE (a, b) HAVING grouping(a, b) = 3", 1)
    assert ruled_out.parts == db.explain("SELECT count(*) FROM sales", 1).parts


def test_each_set_counts_its_aggregates_again(db):
    keys = ", ".join(f"who % {n} = 0" for n in range(2, 8))
    with pytest.raises(hushql.QueryRefused, match=r"limit of 200 aggregates .* each grouping set"):
        db.explain(f"SELECT median(amount) FROM sales GROUP BY CUBE ({keys})", 1)


def test_a_long_from_clause_is_refused_before_it_is_copied(db):
    rows = "(SELECT * FROM " * 30 + "sales" + ")" * 30
    with pytest.raises(hushql.QueryRefused, match="each of these 64 grouping sets repeats the FROM"):
        db.explain(f"SELECT count(*) FROM {rows} GROUP BY CUBE ({'town, ' * 5}year)", 1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT town, year, grouping(town, year), count(*), sum(amount) FROM sales GROUP BY CUBE (town, year)",
        "SELECT g, sum(n) FROM (SELECT grouping(town) g, count(*) n FROM sales GROUP BY who, ROLLUP (town)) GROUP BY g",
    ],
)
def test_a_person_in_many_groups_of_every_level_is_hidden(db, tmp_path, sql):
    odd = [(7777, town, year, 9) for town in ("Ayr", None, "Nowhere") for year in (1999, 2023, None)] * 20
    with connected(tmp_path, SALES + odd) as other:
        assert assert_private(db, other, sql).status == "answered"


def test_a_reports_page_labels_and_sets_off_the_subtotals(db, tmp_path):
    db.report({"towns": ROLLUP}, 1e9).save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count('<tr class="subtotal"><td>(all)</td>') == 1

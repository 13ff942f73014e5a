"""One plan for several queries: what is shared is measured once, and epsilon goes where it does the most good."""

import pytest

from tests.support.database import connect
from tests.support.neighbours import observe

POLICY = """[tables.t]
unit = "id"
unique = ["id"]
columns.n = { min = 0, max = 9 }
columns.shop = { min = 1, max = 60 }
columns.size.values = ["S", "L"]
[tables.sales]
unit = "id"
"""
COUNT, SUM = "SELECT count(*) FROM t", "SELECT sum(n) FROM t"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    ids = range(100)
    people = {"id": ids, "n": [i % 10 for i in ids], "shop": [1 + i % 60 for i in ids], "size": ["S", "L"] * 50}
    sales = {"id": ids, "town": ["a", "b"] * 50, "amount": [float(i) for i in ids]}
    with connect(tmp_path_factory.mktemp("several"), POLICY, {"t": people, "sales": sales}) as session:
        yield session


def split(db, *queries, weights=None):
    """The epsilon of each measurement, under its keys and the positions of the queries that use it."""
    named = {f"q{i}": sql for i, sql in enumerate(queries)}
    parts = db.explain_report(named, 1, weights=weights and dict(zip(named, weights, strict=True))).parts
    assert sum(each["epsilon"] for each in parts) == pytest.approx(1)
    users = ("".join(name[1:] for name in each["queries"]) for each in parts)
    return [(" ".join(each["grouped_by"]), own, each["epsilon"]) for each, own in zip(parts, users, strict=True)]


def test_a_sum_is_measured_once_however_it_is_written(db):
    spelled = "WITH w AS (SELECT n AS m, id FROM t) SELECT 2 * sum(m) FROM w"
    assert split(db, SUM, spelled, f"SELECT x FROM ({SUM}) AS s(x)") == [("", "012", 1)]
    report = db.report({"once": SUM, "twice": spelled}, 1)
    assert report["twice"].rows == [[2 * report["once"].rows[0][0]]]


def test_sums_under_different_conditions_are_not_merged(db):
    assert split(db, SUM, f"{SUM} WHERE id <> 7") == [("", "0", 0.5), ("", "1", 0.5)]


def test_the_order_of_conditions_does_not_matter(db):
    assert len(split(db, f"{SUM} WHERE n > 1 AND shop < 9", f"{SUM} WHERE shop < 9 AND n > 1")) == 1


def test_a_total_is_added_up_from_few_cells_and_measured_beside_many(db):
    assert split(db, COUNT, "SELECT size, count(*) FROM t GROUP BY 1") == [("size", "01", 1)]
    assert [keys for keys, *_ in split(db, COUNT, "SELECT shop, count(*) FROM t GROUP BY 1")] == ["", "shop"]


def test_keys_are_discovered_once(db):
    parts = split(db, *(f"SELECT town, {each} FROM sales GROUP BY 1" for each in ("sum(amount)", "median(amount)")))
    assert [users for _, users, _ in parts].count("01") == 1


def test_a_heavier_or_harder_query_gets_more_and_none_is_starved(db):
    [(*_, light), (*_, heavy)] = split(db, COUNT, SUM, weights=[1, 4])
    assert 2 * light < heavy < 4 * light
    [(*_, easy), (*_, hard), *_] = split(db, COUNT, "SELECT shop, sum(n) FROM t GROUP BY 1")
    assert 1 / 3 < easy < 0.4 < hard


def test_each_answer_has_only_its_own_notes_and_marks(db):
    queries = {"people": COUNT, "nothing": "SELECT sum(n) FILTER (WHERE n = 0) AS zeros FROM t", "exact": "SELECT 1"}
    people, nothing, exact = observe(db, queries, 1).result["answers"].values()
    assert (people["noisy"], nothing["noisy"]) == ([False], [True])
    assert [any("sum(n)" in note for note in each["notes"]) for each in (people, nothing)] == [False, True]
    assert (exact["mechanism"], exact["epsilon"]) == ("exact", 0)

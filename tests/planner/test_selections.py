"""Top-k, the sparse vector and MODE. Each gap here is over 25 noise scales, so a miss is rarer than 1e-6."""

import pytest

import hushql
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

BUYERS = "count(DISTINCT buyer)"
TOP = f"SELECT product, {BUYERS} AS n FROM sales GROUP BY product ORDER BY n DESC LIMIT 10"
ABOVE = f"SELECT product FROM sales GROUP BY product HAVING {BUYERS} > 900 LIMIT 12"


def test_the_top_groups_are_chosen_and_then_measured(store):
    plan, result = store.explain(TOP, 1), store.query(TOP, 1)
    assert "noisy top-k" in str(plan)
    assert sum(part["epsilon"] for part in plan.parts) == pytest.approx(1)
    assert sorted(product for product, _ in result.rows) == list(range(10))
    assert all(span is not None for _, span in result.intervals)
    assert [n for _, n in result.rows] == sorted((n for _, n in result.rows), reverse=True)


def test_a_value_that_is_not_shown_is_not_measured(store):
    sql = f"SELECT product FROM sales GROUP BY product ORDER BY {BUYERS} DESC LIMIT 2 OFFSET 1"
    assert [part["epsilon"] for part in store.explain(sql, 1).parts] == [1]
    assert store.query(sql, 100).rows == [[1], [2]]


def test_another_aggregate_beside_the_chosen_groups_keeps_their_order(store):
    sql = f"SELECT product, avg(stars) FROM sales GROUP BY product ORDER BY {BUYERS} DESC LIMIT 3"
    assert [(product, round(stars)) for product, stars in store.query(sql, 100).rows] == [(0, 1), (1, 2), (2, 3)]


def test_groups_above_a_threshold_are_found_by_the_sparse_vector(store):
    assert "the sparse vector technique" in str(store.explain(ABOVE, 1))
    assert store.query(ABOVE, 1).rows == [[product] for product in range(10)]


def test_chosen_groups_can_feed_an_outer_query(store, plain):
    sql = f"SELECT count(*) FROM sales WHERE product IN (SELECT product FROM ({TOP}))"
    assert store.query(sql, 100).rows[0][0] == pytest.approx(plain.execute(sql).fetchall()[0][0], rel=0.05)


@pytest.mark.parametrize(
    ("sql", "epsilon"),
    [
        (TOP.replace("LIMIT 10", "LIMIT 100"), 1),
        (TOP.replace("DESC", "ASC"), 1),
        (TOP, 1e9),
        ("SELECT age, count(*) FROM people GROUP BY age ORDER BY 2 DESC LIMIT 3", 1),
        ("SELECT stars, count(*) FROM sales GROUP BY stars ORDER BY 2 DESC LIMIT 3", 1),
    ],
)
def test_a_histogram_is_kept_where_it_does_better(store, sql, epsilon):
    assert "a noisy histogram" in store.explain(sql, epsilon).steps[-2]
    assert not any("choosing" in step for step in store.explain(sql, epsilon).steps)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT mode(product), mode(colour) FROM sales",
        "SELECT stars, mode(product), count(*) FROM sales GROUP BY stars",
        "SELECT colour, mode(product) FROM sales GROUP BY colour",
        "SELECT mode(colour) FROM sales WHERE price < 0",
        "SELECT mode(product) FILTER (product > 4) FROM sales",
    ],
)
def test_a_mode_converges(store, plain, sql):
    assert unmatched(store.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


def test_a_group_with_no_rows_has_no_mode(store):
    sql = "SELECT town < 0, mode(product) FROM sales GROUP BY 1 ORDER BY 1"
    assert store.query(sql, 1e9).rows == [[False, 0], [True, None]]


@pytest.mark.parametrize(
    "sql",
    [
        TOP,
        ABOVE,
        "SELECT product FROM sales GROUP BY product ORDER BY count(*) DESC LIMIT 3",
        "SELECT product, sum(price) FROM sales GROUP BY product ORDER BY 2 DESC LIMIT 3",
        "SELECT product, count(*) FROM sales GROUP BY product HAVING sum(price) >= 2000 LIMIT 3",
        "SELECT mode(product) FROM sales",
        "SELECT stars, mode(product) FROM sales GROUP BY stars",
        "SELECT mode(colour) FROM sales",
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_person_who_buys_everything_moves_no_choice_too_far(store, with_odd, sql, seed):
    run = assert_private(store, with_odd, sql, seed=seed)
    assert any(each.step.kind in ("top", "sparse_vector") for each in run.steps)


@pytest.fixture(scope="module")
def two_groups(tmp_path_factory):
    """300 people, each with 100 in two of 400 groups."""
    policy = '[tables.s]\nunit = "u"\ncolumns.p = { min = 0, max = 399 }\ncolumns.code = { min = 0, max = 9000 }'
    rows = {"u": [i // 2 for i in range(600)], "p": [200, 300] * 300, "x": [100.0] * 600, "code": [7] * 600}
    with database.connect(tmp_path_factory.mktemp("two"), policy, {"s": rows}) as db:
        yield db


def test_an_outer_query_counts_no_chosen_group_that_is_empty(two_groups):
    """Each of six empty groups passes the sift with a chance of 1 in 40, so all ten runs fail less than once in 1e8."""
    sql = "SELECT count(*) FROM (SELECT p, count(*) c FROM s GROUP BY p ORDER BY c DESC LIMIT 8)"
    assert "noisy top-k" in str(two_groups.explain(sql, 100))
    assert min(two_groups.query(sql, 100).rows[0][0] for _ in range(10)) == 2


def test_empty_groups_do_not_push_out_negative_ones_in_a_subquery(two_groups):
    sql = "SELECT count(*) FROM s WHERE p IN (SELECT p FROM s GROUP BY p ORDER BY sum(-x) DESC LIMIT 2)"
    assert "noisy top-k" not in str(two_groups.explain(sql, 1500))


def test_a_threshold_that_finds_few_groups_says_that_it_may_have_missed_some(two_groups):
    result = two_groups.query("SELECT p FROM s GROUP BY p HAVING sum(x) > 1e15 LIMIT 3", 1000)
    assert any("Other groups may be above the threshold" in note for note in result.notes)


def test_a_mode_over_too_many_groups_and_values_is_refused(two_groups):
    with pytest.raises(hushql.QueryRefused, match="groups times values"):
        two_groups.query("SELECT p, mode(code) FROM s GROUP BY p", 1)


def test_a_mode_has_no_interval_and_is_marked_when_nobody_is_behind_it(two_groups):
    """An empty group goes unmarked once in 80 runs, so all five do less than once in 1e9."""
    sql = "SELECT count(*), mode(code) FILTER (x < 0) FROM s"
    results = [two_groups.query(sql, 5) for _ in range(5)]
    assert all(result.intervals[0][1] is None for result in results)
    assert any(result.noisy[0] for result in results)


def test_a_variance_of_zero_is_inside_its_interval(two_groups):
    """At the claimed 95%, fewer than 11 of 20 has a chance under 1e-6."""
    spans = [two_groups.query("SELECT var_pop(x) FROM s", 30).intervals[0][0] for _ in range(20)]
    assert sum(span is None or span[0] < 1e-3 for span in spans) >= 11


@pytest.mark.parametrize(("epsilon", "least", "most"), [(1e-4, 0.5, 1), (100, 0, 0)])
def test_evaluate_counts_a_wrong_mode_as_a_miss(store, epsilon, least, most):
    figures = store.evaluate("SELECT mode(product) AS best FROM sales", epsilon, 20, "auto").mechanisms["auto"]
    assert least <= figures["miss_rate"] <= most

"""Top-k, the sparse vector and MODE. Each gap here is over 25 noise scales, so a miss is rarer than 1e-6."""

import pytest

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

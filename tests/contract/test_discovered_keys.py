"""On every engine: counts that come from discovery, and popular keys, on neighbouring databases."""

import pytest

from tests.support.neighbours import assert_private

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
[tables.sales]
unit = "id"
"""
PEOPLE, PRODUCTS = range(300), range(40)


def tables(towns=(), products=()):
    """Everyone buys most products. One more person has those towns, which breaks `unique`, and those products."""
    sales = [(i, f"p{k}") for i in PEOPLE for k in PRODUCTS if (i + k) % 50 >= k // 2] + [(-1, k) for k in products]
    ids, names = zip(*sales, strict=True)
    return {
        "people": {"id": [*PEOPLE, *[-1] * len(towns)], "town": [*(f"t{i % 3}" for i in PEOPLE), *towns]},
        "sales": {"id": ids, "product": names},
    }


@pytest.fixture(scope="module")
def sides(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovered")
    odd = tables(["t0"] * 50 + ["t1", "own", None], [f"p{k}" for k in range(60)] * 30)
    with (
        backend.connect(folder / "one", POLICY, tables(), delta="0.9") as one,
        backend.connect(folder / "other", POLICY, odd, delta="0.9") as other,
    ):
        yield one, other


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_count_of_people_takes_one_step_with_all_of_epsilon(sides, delta):
    [taken] = assert_private(*sides, "SELECT town, count(*) FROM people GROUP BY town", delta=delta).steps
    assert (taken.step.kind, taken.cost, len(taken.step.exact)) == ("keys", 1, 3)


def test_a_person_with_many_rows_and_products_adds_one_to_each_popular_key(sides):
    sql = "SELECT product, count(*) FROM sales GROUP BY product ORDER BY 2 DESC LIMIT 2"
    steps = (each.step for seed in range(9) for each in assert_private(*sides, sql, seed=seed).steps)
    picking = next(each for each in steps if each.kind == "popular_keys")
    assert picking.exact[("p0",)] - picking.exact[("p39",)] == 114

"""Each algorithm against the definitions, on seeded random tables, and the optimum on ARX's Adult."""

import os
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.anonymity import QI, adult
from hushql.owner.anonymity import anonymize, optimal, risk
from tests.owner.anonymity.definitions import classes, distance, losses, passing


def case(seed):
    rng = random.Random(seed)
    trees = []
    for _ in range(rng.randint(1, 4)):
        lines = [[f"v{i}"] for i in range(rng.randint(2, 7))]
        for level in range(rng.randint(0, 2)):
            parents = {line[-1]: f"n{level}{rng.randrange(3)}" for line in lines}
            lines = [[*line, parents[line[-1]]] for line in lines]
        trees.append([[*line, "*"] for line in lines])
    rows = [tuple(rng.choice(tree[: rng.randint(2, 7)])[0] for tree in trees) for _ in range(rng.randint(8, 50))]
    pool = rng.choice([["a", "b", "c", None], [1, 2, 5, 9, None], [1, 2]])
    secrets = [*pool[:2], *(rng.choice(pool[: 1 + int(row[0][1])]) for row in rows[2:])]
    model = {"k": rng.randint(1, 5), "diverse": rng.choice([None, 2]), "t": rng.choice([None, 0.1, 0.25, 0.4])}
    table = pa.table({**{f"q{i}": own for i, own in enumerate(zip(*rows, strict=True))}, "secret": secrets})
    return table, rows, secrets, trees, model, rng.choice([0, 0.125, 0.5])


def run(table, trees, model, **options):
    qi = table.column_names[:-1]
    given = dict(zip(qi, trees, strict=False))
    found = anonymize(table, qi, model["k"], given, sensitive="secret", l=model["diverse"], t=model["t"], **options)
    groups = classes(zip(*found.table.select(qi).to_pydict().values(), strict=True), found.table["secret"].to_pylist())
    assert passing(groups, **model) == groups
    assert found.table.num_rows + found.suppressed == table.num_rows
    return found


def test_the_optimum_is_that_of_brute_force(batch, monkeypatch):
    # Half of the batches take the paths that only large tables would.
    monkeypatch.setattr(optimal, "_LARGE", 10**6 * (batch % 2))
    monkeypatch.setattr(optimal, "_WORTH_MERGING", 10**6 * (batch % 2))
    for seed in range(25 * batch, 25 * batch + 25):
        table, rows, secrets, trees, model, share = case(seed)
        found = run(table, trees, model, suppress=share)
        valid = losses(rows, secrets, trees, int(share * len(rows)), **model)
        assert found.proven
        assert found.loss == pytest.approx(min(valid.values())) == valid[tuple(found.levels.values())], seed


def test_the_random_tables_include_ones_where_t_is_not_monotone():
    def has_gap(seed):
        _, rows, secrets, trees, model, share = case(seed)
        valid = losses(rows, secrets, trees, int(share * len(rows)), **model)
        above = (
            (*own[:i], own[i] + 1, *own[i + 1 :])
            for own in valid
            for i in range(len(own))
            if own[i] + 1 < len(trees[i][0])
        )
        return any(each not in valid for each in above)

    assert any(map(has_gap, range(200)))


def test_the_heuristics_meet_the_model(batch):
    for seed in range(10 * batch, 10 * batch + 10):
        table, _, _, trees, model, _ = case(seed)
        assert run(table, trees, model, algorithm="datafly").suppressed <= model["k"]
        assert run(table, trees[: seed % 5], model, algorithm="mondrian").suppressed == 0


@pytest.mark.parametrize("seed", range(20))
def test_risk_has_the_distance_of_the_definition(seed):
    table, rows, secrets, *_ = case(seed)
    found, groups = risk(table, table.column_names[:-1], "secret"), classes(rows, secrets).values()
    assert (found.k, found.classes) == (min(map(len, groups)), len(groups))
    assert found.t == pytest.approx(float(max(distance(own, secrets) for own in groups)))


def test_datafly_raises_the_column_with_the_most_values_and_suppresses_the_rest():
    table = pa.table({"sex": list("ffmmfm"), "zip": ["01", "02", "03", "04", "11", "12"]})
    found = anonymize(table, "sex,zip", 2, algorithm="datafly")
    assert (found.levels, found.suppressed) == ({"sex": 0, "zip": 1}, 2)
    assert (found.distortion, found.precision) == pytest.approx((1 / 4, 1 - (4 / 2 + 2 * 2) / 12))


def test_mondrian_covers_each_rows_own_values():
    rng = np.random.default_rng(0)
    table = pa.table({"age": rng.integers(-20, 90, 500), "town": rng.choice(list("abcdef"), 500), "id": range(500)})
    found = anonymize(table, ["age", "town"], 7, algorithm="mondrian")
    for ours, theirs in zip(found.table.sort_by("id").to_pylist(), table.to_pylist(), strict=True):
        ends = [int(each) for each in ours["age"].strip("[]").split(", ")]
        assert ends[0] <= theirs["age"] <= ends[-1]
        assert theirs["town"] in ours["town"].strip("{}").split(", ")
    assert found.loss < 0.1


def test_a_search_that_runs_out_of_time_gives_a_valid_table_and_says_so():
    rng = np.random.default_rng(0)
    table = pa.table({f"q{i}": rng.integers(0, 90, 2000) for i in range(15)})
    found = anonymize(table, table.column_names, 5, time_limit=0.001)
    assert (found.proven, found.after.k >= 5) == (False, True)
    assert "not proven" in found.notes[0]


@pytest.fixture(scope="module")
def arx():
    folder = Path(os.environ.get("HUSHQL_DATA", "")) / "adult-arx"
    if not (folder / "adult.csv").is_file():
        pytest.skip("HUSHQL_DATA does not name a folder with adult-arx in it")
    return adult(folder), folder


# The optima are those that ARX 3.9.2 finds.
@pytest.mark.parametrize(
    ("k", "strict", "lenient"),
    [(2, 0.59, 0.1754), (5, 0.6608, 0.2618), (10, 0.6608, 0.3315), (50, 0.715, 0.4869), (100, 0.715, 0.5429)],
)
def test_adult_has_the_known_optimum(arx, k, strict, lenient):
    found = [anonymize(arx[0], QI, k, arx[1], suppress=share).loss for share in (0, 0.05)]
    assert [round(each, 4) for each in found] == [strict, lenient]

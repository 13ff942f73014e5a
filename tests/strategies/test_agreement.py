"""On data that keeps its declarations, a mixing query agrees with plain DuckDB unless its notes say otherwise."""

import random

import hushql
from tests.strategies import graph
from tests.support import database
from tests.support.neighbours import assert_private

CASES = 10


def test_random_joins_agree_with_plain_duckdb(batch, tmp_path):
    rng, compared = random.Random(batch), 0
    world = graph.tables(graph.honest(rng))
    with database.connect(tmp_path, graph.POLICY, world, delta="0.5") as db, database.plain(tmp_path) as plain:
        while compared < CASES:
            rows = graph.relation(rng, rng.choice([1, 2, 2, 3]))
            sql = f"SELECT count(*), count(a), count(*) FILTER (a < b) FROM ({rows})"
            mechanism = rng.choice(["auto", "auto", "cap", "elastic", "pinq", "wpinq"])
            try:
                result = db.query(sql, 1e11, delta=1e-9, mechanism=mechanism)
            except hushql.QueryRefused:
                continue
            if any("different question" in note for note in result.notes):
                assert mechanism in ("pinq", "wpinq")
                continue
            assert result.rows == [list(row) for row in plain.execute(sql).fetchall()], f"{mechanism}: {sql}"
            compared += 1


def test_every_kind_of_release_over_mixed_rows_is_private(batch, tmp_path):
    rng, answered = random.Random(batch), 0
    world = graph.unruly(rng)
    sides = [world, rng.choice(graph.neighbours(world, rng.choice(["e", "e", "n", None])))]
    one, other = (database.connect(tmp_path / str(i), graph.POLICY, graph.tables(each)) for i, each in enumerate(sides))
    with one, other:
        while answered < CASES:
            value = rng.choice(
                ["count(*)", "count(DISTINCT b)", "sum(b)", "avg(b % 2)", "median(b)", "max(b)", "stddev(b)"]
            )
            key = rng.choice(["", "a, ", "a = 1, "])
            sql = f"SELECT {key}{value} FROM ({graph.relation(rng, rng.choice([1, 2]))}) GROUP BY ALL"
            mechanism = rng.choice(["auto", "cap", "pinq", "wpinq"])
            answered += assert_private(one, other, sql, 1000, answered, mechanism).status == "answered"

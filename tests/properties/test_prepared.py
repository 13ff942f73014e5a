"""Prepared copies and shared readings change no exact value, whatever is wrong with the keys."""

import random
from unittest.mock import patch

from hushql.engines.duckdb import sharing
from tests.properties import world
from tests.properties.queries import Generator
from tests.support import database
from tests.support.neighbours import observe

CASES = 10


def test_random_queries_measure_the_same_sums(batch, tmp_path):
    rng = random.Random(batch)
    policy, rows = world.policy(rng, row_owners=batch % 4 == 3), world.untidy(rng)
    taken = [(order[0], 77, *order[2:]) for order in rows["orders"][::2]]
    rows = world.merged(rows, world.one_more_unit(rng, rows, policy), {"orders": taken * 2})
    tables, answered = world.tables(rows, rng), 0
    with (
        database.connect(tmp_path / "a", policy, tables) as slow,
        database.connect(tmp_path / "b", policy, tables) as db,
    ):
        assert db.prepare().tables["items"] == "was prepared"
        for case in range(CASES):
            sql = Generator(rng, tame=False).query()
            if case % 2:
                sql = {"random": sql, "items": "SELECT product, sum(price) FROM items WHERE quantity > 1 GROUP BY 1"}
            wanted, prepared = observe(slow, sql, 1000, case), observe(db, sql, 1000, case)
            with patch.object(sharing, "_JOININGS", 1):
                shared = observe(slow, sql, 1000, case)
            assert wanted.result == prepared.result == shared.result, sql
            answered += wanted.status == "answered"
    assert answered >= CASES // 5, "too few queries were answered for this to mean much"

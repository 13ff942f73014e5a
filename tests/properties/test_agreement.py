"""With next to no noise, whatever is answered is answered as plain DuckDB would, NULLs included."""

import random

import duckdb

import hushql
from tests.properties import world
from tests.properties.queries import Generator
from tests.support import database
from tests.support.agreement import unmatched

CASES = 25
STATED_DIFFERENCE = "NOT IN leaves out a NULL even if its subquery is empty."
"""Whether a subquery over many people is empty is private, so such an answer may differ, and says so."""


def test_random_queries_agree_with_plain_duckdb(batch, tmp_path, record_property):
    rng = random.Random(batch)
    policy, tables = world.policy(rng, row_owners=False), world.tables(world.ordinary(rng), rng)
    compared, wrong = 0, []
    with database.connect(tmp_path, policy, tables) as db, database.plain(tmp_path) as plain:
        for _ in range(CASES):
            sql = Generator(rng, tame=True).query()
            try:
                answer = db.query(sql, 1e11)
                truth = plain.execute(sql).fetchall()
            except (hushql.QueryRefused, duckdb.Error):
                continue
            except Exception as error:
                raise AssertionError(sql) from error
            if any(STATED_DIFFERENCE in note for note in answer.notes):
                continue
            compared += 1
            # A standard deviation near zero is the square root of a trace of noise.
            extra, missing = unmatched(answer.rows, truth, slack=0.05 if "stddev" in sql else 1e-3)
            if extra or missing:
                wrong.append(f"{sql}\n  only in hushql: {extra[:4]}\n  only in DuckDB: {missing[:4]}")
    record_property("answered", compared)
    assert not wrong, "\n".join(wrong)
    assert compared >= CASES // 4, "too few queries were answered for this to mean much"

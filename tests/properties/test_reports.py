"""Random reports whose queries group the same rows in different ways, so that they are planned together."""

import random

import duckdb

import hushql
from tests.properties import world
from tests.properties.queries import Generator
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

CASES = 3
EXCUSES = (hushql.NoteKind.NOT_IN_PARTS, hushql.NoteKind.TOO_FEW_PEOPLE)


def random_report(rng, tame):
    """Each query starts with count(*), and the first has no keys."""
    generator = Generator(rng, tame)
    rows, columns = generator.rows(rng.choice([0, 0, 1]))
    plain = [each for each in columns if each.names not in ("person", "order")]
    keys = [generator.anything(plain).sql for _ in range(3)]
    items = [generator.aggregate(columns).sql for _ in range(3)]
    queries = {}
    for number in range(4):
        own = rng.sample(keys, rng.choice([1, 1, 2])) if number else []
        grouping = f" GROUP BY {', '.join(str(i + 2) for i in range(len(own)))} HAVING count(*) > 0" if own else ""
        selected = ", ".join(["count(*)", *own, *rng.sample(items, rng.randrange(3))])
        queries[f"q{number}"] = generator.with_definitions(f"SELECT {selected} {rows}{grouping}")
    return queries


def test_a_report_agrees_with_plain_duckdb_and_adds_up_under_noise(batch, tmp_path):
    rng = random.Random(batch)
    policy, tables = world.policy(rng, row_owners=False), world.tables(world.ordinary(rng), rng)
    answered = 0
    with database.connect(tmp_path, policy, tables) as db, database.plain(tmp_path) as plain:
        while answered < CASES:
            queries = random_report(rng, tame=True)
            try:
                truth = {name: plain.execute(sql).fetchall() for name, sql in queries.items()}
                exact, noisy = db.report(queries, 1e11), db.report(queries, 300)
            except (hushql.QueryRefused, duckdb.Error):
                continue
            answered += 1
            [[total, *_]] = noisy["q0"].rows
            for name, sql in queries.items():
                assert unmatched(exact[name].rows, truth[name], 0.05 if "stddev" in sql else 1e-3) == ([], []), queries
                counts = [row[0] for row in noisy[name].rows]
                if total is not None and not any(map(noisy[name].has_note, EXCUSES)):
                    # Each count is rounded, and so is each that HAVING has left out.
                    assert abs(sum(filter(None, counts)) - total) <= 2 + len(counts), (name, queries)


def test_one_more_unit_changes_no_more_than_is_certified(batch, tmp_path):
    rng = random.Random(batch)
    policy, base = world.policy(rng, row_owners=True), world.untidy(rng)
    sides = [base, world.merged(base, world.one_more_unit(rng, base, policy))]
    one, other = (database.connect(tmp_path / str(i), policy, world.tables(rows, rng)) for i, rows in enumerate(sides))
    answered = 0
    with one, other:
        while answered < CASES:
            queries = random_report(rng, tame=False)
            try:
                answered += assert_private(one, other, queries, rng.choice([1, 1000]), answered).status == "answered"
            except Exception as error:
                raise AssertionError(f"{error}\n{queries}") from error

"""The random queries again, where two tenants use the same ids and every key has two columns."""

import random
import re

import duckdb
import pyarrow as pa

import hushql
from tests.properties import world
from tests.properties.queries import Generator
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

CASES = 10
OWNED = ("people", "orders", "items", "visits")


class OneTenant(Generator):
    """Each table is narrowed to the first tenant, whose ids then name people and orders by themselves."""

    def table(self, holding=None):
        text, columns = super().table(holding)
        name, alias = text.split()
        listed = ", ".join(world.SCHEMAS[name])
        return (f"(SELECT {listed} FROM {name} WHERE tenant = 'a') {alias}" if name in OWNED else text), columns


def with_tenants(policy):
    policy = re.sub(r'\bunit = ("\w+")', r'unit = ["tenant", \1]', policy)
    policy = re.sub(r'unique = \[("id"|"order_id")\]', r'unique = [["tenant", \1]]', policy)
    return re.sub(r'= ("(\w+)\.\w+") }', r'= \1, tenant = "\2.tenant" }', policy)


def tables(first, second, rng):
    def marked(table, tenant):
        return table.append_column("tenant", pa.array([tenant] * table.num_rows, pa.string()))

    ours, theirs = world.tables(first, rng), world.tables(second, rng)
    return ours | {name: pa.concat_tables([marked(ours[name], "a"), marked(theirs[name], "b")]) for name in OWNED}


def test_another_tenants_rows_do_not_change_an_answer(batch, tmp_path):
    rng = random.Random(batch)
    policy, rows = (
        with_tenants(world.policy(rng, row_owners=False)),
        tables(world.ordinary(rng), world.ordinary(rng), rng),
    )
    compared = 0
    with database.connect(tmp_path, policy, rows) as db, database.plain(tmp_path) as plain:
        for _ in range(CASES):
            sql = OneTenant(rng, tame=True).query()
            try:
                answer, truth = db.query(sql, 1e11).rows, plain.execute(sql).fetchall()
            except (hushql.QueryRefused, duckdb.Error):
                continue
            compared += 1
            assert unmatched(answer, truth, slack=0.05 if "stddev" in sql else 1e-3) == ([], []), sql
    assert compared >= CASES // 4, "too few queries were answered for this to mean much"


def test_one_more_unit_changes_no_more_than_is_certified(batch, tmp_path):
    rng = random.Random(batch)
    policy, base, second = with_tenants(world.policy(rng, row_owners=True)), world.untidy(rng), world.untidy(rng)
    more = world.merged(base, world.one_more_unit(rng, base, policy))
    answered = 0
    with (
        database.connect(tmp_path / "one", policy, tables(base, second, rng)) as one,
        database.connect(tmp_path / "other", policy, tables(more, second, rng)) as other,
    ):
        for case in range(CASES):
            sql = OneTenant(rng, tame=False).query()
            try:
                answered += assert_private(one, other, sql, rng.choice([1, 1000]), seed=case).status == "answered"
            except AssertionError as error:
                raise AssertionError(f"{error}\n{sql}") from error
    assert answered >= CASES // 4, "too few queries were answered for this to mean much"

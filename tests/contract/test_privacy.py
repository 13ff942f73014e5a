"""On every engine: canonical keys, rows that do not affect each other, and neighbouring databases."""

import random
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest

import hushql
from benchmarks.audit import CASES, POLICY, audited, tables
from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, Project
from hushql.algebra.tables import arrow_type, rows_of
from hushql.algebra.types import BOOLEAN, INTEGER
from tests.engines.test_row_locality import COLUMNS, KIND, PLAIN, SCAN, expression, makers, odd_value
from tests.properties import world
from tests.properties.queries import Generator
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.effort import THOROUGH
from tests.support.neighbours import assert_private

ROUNDS = range(20 if THOROUGH else 1)


def test_a_key_does_not_keep_one_members_spelling(backend, tmp_path):
    rows = {"x": [-0.0, *[0.0] * 9], "d": pa.array([Decimal("1.0")] * 10, pa.decimal128(5, 3)), "s": ["BoB", "bob"] * 5}
    with backend.connect(tmp_path, "[tables.t]\nrow_level = true", {"t": rows}) as db:
        found = db.query("SELECT x, d, s, count(*) FROM t GROUP BY ALL ORDER BY s", 1e9).rows
    assert repr(found) == "[[0.0, Decimal('1.000'), 'BoB', 5], [0.0, Decimal('1.000'), 'bob', 5]]"


def is_allowed(engine, case):
    try:
        engine.check(Project(SCAN, {Column(case.type): case}))
    except hushql.QueryRefused:
        return False
    return True


def outcome(engine, cases):
    values = {Column(each.type): each for each in cases}
    counted = Aggregate(Project(SCAN, {KIND: KIND, **values}), (KIND, *values), {Column(INTEGER): Aggregation("count")})
    tests = [each for each in cases if each.type == BOOLEAN][:2]
    passing = (Aggregate(Filter(SCAN, each), (KIND,), {Column(INTEGER): Aggregation("count")}) for each in tests)
    return [{row for row in rows_of(engine.run(each), each.columns) if row[0] < 2} for each in (counted, *passing)]


@pytest.mark.parametrize("seed", ROUNDS)
def test_odd_rows_change_no_other_rows_result(backend, tmp_path, seed):
    rng = random.Random(seed)
    plain = [(*(rng.choice(PLAIN[each.type]) for each in COLUMNS), kind) for kind in range(2)] * 500
    odd = [(*(odd_value(rng, each.type) for each in COLUMNS), 2) for _ in range(20)]

    def opened(name, rows):
        arrays = (
            pa.array(each, arrow_type(c.type)) for c, each in zip(SCAN.names, zip(*rows, strict=True), strict=True)
        )
        table = dict(zip(SCAN.names.values(), arrays, strict=True))
        return closing(backend.connect(tmp_path / name, "[tables.t]\nrow_level = true", {"t": table})._engine)

    with opened("one", plain) as one, opened("other", plain + odd) as other:
        cases = [expression(rng, makers(), rng.choice([BOOLEAN, *PLAIN]), rng.randint(2, 3)) for _ in range(40)]
        cases = [each for each in cases if is_allowed(one, each)]
        assert len(cases) > 15
        assert outcome(one, cases) == outcome(other, cases)


@pytest.mark.parametrize("seed", ROUNDS)
def test_one_more_unit_changes_no_more_than_is_certified(backend, tmp_path, seed):
    rng = random.Random(seed)
    policy, base = world.policy(rng, row_owners=True), world.untidy(rng)
    sides = [base, world.merged(base, world.one_more_unit(rng, base, policy))]
    one, other = (backend.connect(tmp_path / str(i), policy, world.tables(rows, rng)) for i, rows in enumerate(sides))
    with one, other:
        queries = [Generator(rng, tame=False).query() for _ in range(3 if backend.name == "spark" else 25)]
        runs = [assert_private(one, other, sql, 1000, seed=i) for i, sql in enumerate(queries)]
    assert any(run.steps for run in runs)


@pytest.mark.parametrize("seed", ROUNDS)
def test_random_queries_agree_with_hushql_on_duckdb(remote, tmp_path, seed):
    rng = random.Random(seed)
    policy, rows, compared = world.policy(rng, row_owners=False), world.tables(world.ordinary(rng), rng), 0
    with database.connect(tmp_path / "a", policy, rows) as duck, remote.connect(tmp_path / "b", policy, rows) as other:
        for sql in (Generator(rng, tame=True).query() for _ in range(5 if remote.name == "spark" else 20)):
            try:
                ours = other.query(sql, 1e11).rows
            except hushql.QueryRefused:
                continue
            assert unmatched(ours, duck.query(sql, 1e11).rows, slack=0.05) == ([], []), sql
            compared += 1
    assert compared


@pytest.fixture(scope="module")
def worlds(remote, tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with (
        database.connect(folder / "a", POLICY, tables(), delta="0.9") as duck,
        remote.connect(folder / "b", POLICY, tables(), delta="0.9") as other,
    ):
        yield duck, other


@pytest.mark.parametrize(
    "name",
    ["cap, antijoin", "elastic", "pinq", "wpinq", "wpinq, shave", "top-k", "sparse vector", "median", "gaussian"],
)
def test_each_strategy_and_selection_gets_the_same_exact_sums(worlds, name):
    """Played back from DuckDB, each noisy step must meet an input that no more than one unit could explain."""
    case = CASES[name]
    assert assert_private(*worlds, case.sql, case.epsilon, 0, case.mechanism, case.delta).steps


@pytest.mark.parametrize(
    "name", ["ladder, by cell", "ladder, then a clip", "owned values", "discovered keys", "popular keys"]
)
def test_the_ladder_and_discovery_pass_the_audit(remote, worlds, name):
    if not THOROUGH and (remote.name == "spark" or name != "ladder, by cell"):
        pytest.skip("An audit reads the database many times, so this needs HUSHQL_THOROUGH")
    found = audited(worlds[1], CASES[name], 100, "heaviest")
    assert not found.violated, str(found)
    assert CASES[name].step in found.steps


def test_the_owners_tools_run(worlds):
    duck, other = worlds
    assert other.check() == duck.check() != []
    assert other.evaluate(CASES["histogram"].sql, 1e9, 5, "auto").mechanisms["auto"]["rmse"] == 0
    assert not audited(other, CASES["count"], 100, "heaviest").violated


@pytest.mark.parametrize("pattern", ["a{02,01}", "(^|$)" * 40, "a{0,99}" * 600, "a?" * 900], ids=range(4))
def test_a_pattern_that_only_some_rows_reach_is_refused_or_harmless(worlds, pattern):
    def outcome(person):
        test = f"CASE WHEN id = {person} THEN regexp_matches(pet, '{pattern}') END"
        try:
            return bool(worlds[1].query(f"SELECT count(*) FROM people WHERE {test}", 1).rows)
        except hushql.QueryRefused:
            return False

    assert outcome(5) == outcome(9999)


def test_text_that_the_statement_does_not_need_is_no_fault(worlds):
    assert worlds[1].query("SELECT count((CASE WHEN pet = 'x' THEN NULL END)::INT) FROM people", 1e9).rows == [[0]]

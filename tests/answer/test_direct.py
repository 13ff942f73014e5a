"""Finishing a query on arrays gives what the engine gives."""

from contextlib import closing
from decimal import Decimal
from functools import partial

import numpy as np
import pytest

from hushql.answer import finish as finishing
from hushql.answer.arithmetic import NeedsEngine
from hushql.answer.finish import finish
from hushql.core.accounting import Accountant
from hushql.core.release import check_requests, read_public
from hushql.core.sampler import Sampler
from hushql.engines.duckdb import DuckDB
from hushql.policy import load
from hushql.querying import plan_sql
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
columns.g = { min = 0, max = 7 }
columns.x = { min = -9, max = 9 }
columns.big = { values = [9007199254740993, 9007199254740994] }
columns.word = { values = ["a", "B", "é", "", "none"] }
"""
N, S, P = "count(*)", "sum(x)", "sum(pay)"
ON_ARRAYS = [
    f"SELECT g, {N}, avg(x), stddev(x) FROM people GROUP BY g",
    f"SELECT word, {P}, 100.0 * {P} / {N}, {P} - 0.125, {P} * {N} FROM people GROUP BY 1 ORDER BY 1 DESC",
    f"SELECT g, round({P}, 1), round({N}, -1), round({S} / 7, 2), round({S} / 2), {P}::BIGINT FROM people GROUP BY g",
    f"SELECT g, {S} // 3, {N} // (g - 2), {S} / (g - 2), ln({S}), abs({S}), sign({S}) FROM people GROUP BY g",
    f"SELECT g, floor({S} / 3), ceil({S} / 3), ({S} / 2)::BIGINT, ({P} / 9)::DECIMAL(4, 1) FROM people GROUP BY g",
    f"SELECT g, coalesce(nullif({S}, 0), g), least({S}, g), {S} < g OR sqrt({S}) > 2 FROM people GROUP BY g",
    f"SELECT g, CASE WHEN {S} > 0 AND ln({S}) < 2 THEN {N} WHEN g = 3 THEN 0 END FROM people GROUP BY g ORDER BY 2",
    f"SELECT g, sqrt({S}) AS r FROM people GROUP BY g ORDER BY r DESC NULLS FIRST",
    f"SELECT word, {N} FROM people GROUP BY word ORDER BY word DESC LIMIT 3 OFFSET 1",
    f"SELECT word, g FROM people GROUP BY word, g HAVING {N} > 12 AND word IS NOT NULL ORDER BY {N}",
    f"SELECT big, {N} FROM people GROUP BY big",
    f"SELECT g, {S} FROM people GROUP BY g ORDER BY 2 DESC LIMIT 3",
    "SELECT g, median(x), quantile_cont(pay, 0.7) FROM people GROUP BY g",
    f"SELECT g, {N} FROM people GROUP BY g HAVING {N} > 1e9",
    f"SELECT {P}, coalesce({P}, 5) FROM people WHERE id < 2",
]
PAST_FLOATS = [
    f"SELECT big + 2, {N} FROM people GROUP BY big",
    f"SELECT g * 4503599627370497, {N} FROM people GROUP BY g",
    f"SELECT {N} * 4503599627370497 FROM people",
    f"SELECT g * 0.1, {N} FROM people GROUP BY g",
]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    ids = np.arange(600)
    people = {"id": ids, "g": ids % 6, "x": ids % 19 - 9, "big": 2**53 + 1 + ids % 2}
    people |= {"word": [["a", "B", "é", "", None][i % 5] for i in ids], "pay": [Decimal(int(i)) / 4 for i in ids]}
    opened = DuckDB(load(database.write(tmp_path_factory.mktemp("direct"), POLICY, {"people": people})))
    yield opened
    opened.close()


def measured(engine, sql, epsilon):
    plan = plan_sql(engine, sql, Decimal(epsilon), Decimal(0), "auto", False)
    certificate, checked = check_requests(engine, plan.requests, plan.epsilon, plan.delta)
    return plan, Sampler(engine.run, checked).draw(Accountant(certificate.cost))


def both_ways(engine, monkeypatch, sql, epsilon, read):
    """The answers from one release: as it is usually finished, where `read` is the engine, and by the engine alone."""
    plan, released = measured(engine, sql, epsilon)
    [usual] = finish(plan, released, read, None)

    def refuse(*_):
        raise NeedsEngine

    monkeypatch.setattr(finishing, "finish_directly", refuse)
    return usual, finish(plan, released, partial(read_public, engine), None)[0]


def figures(result):
    cells = [*(cell for row in result.rows for cell in row)]
    return cells + [end for row in result.intervals for ends in row for end in ends or [None]]


@pytest.mark.parametrize("epsilon", [3, 10**9])
@pytest.mark.parametrize("sql", ON_ARRAYS)
def test_arrays_give_the_engines_answer(engine, monkeypatch, sql, epsilon):
    usual, by_engine = both_ways(engine, monkeypatch, sql, epsilon, read=None)
    # Two libraries' logarithms may differ in the last digit.
    assert figures(usual) == [pytest.approx(x, rel=1e-14) if isinstance(x, float) else x for x in figures(by_engine)]
    assert list(map(type, figures(usual))) == list(map(type, figures(by_engine)))
    assert (usual.noisy, usual.estimated, usual.types) == (by_engine.noisy, by_engine.estimated, by_engine.types)


@pytest.mark.parametrize("sql", PAST_FLOATS)
def test_no_digit_of_an_exact_value_is_lost(engine, monkeypatch, sql):
    usual, by_engine = both_ways(engine, monkeypatch, sql, 3, partial(read_public, engine))
    assert usual.rows == by_engine.rows


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Each of 6,000 groups has ten people. Each `buyer` is in a few groups, or in very many."""
    rows = np.arange(60_000)
    people = {"id": rows, "g": rows % 6_000}
    tables = {"people": people, "sales": people | {"id": np.random.default_rng(0).zipf(1.1, 60_000) % 9_000}}
    policy = "".join(f'[tables.{name}]\nunit = "id"\ncolumns.g = {{ min = 0, max = 5999 }}\n' for name in tables)
    policy = policy.replace('"id"', '"id"\nunique = ["id"]', 1)
    with closing(DuckDB(load(database.write(tmp_path_factory.mktemp("large"), policy, tables)))) as opened:
        yield opened


def test_the_ends_alone_give_the_intervals_of_all_the_draws(large, monkeypatch):
    plan, released = measured(large, "SELECT g, 5 - 2 * count(*) FROM sales WHERE g >= 0 GROUP BY g", 30)
    [quick] = finish(plan, released, None, None)
    monkeypatch.setattr("hushql.answer.direct.is_monotone", lambda *_: False)
    assert quick == finish(plan, released, None, None)[0]
    assert len({high - low for _, (low, high) in quick.intervals}) > 3


def test_shared_draws_hold_the_truth_even_where_a_value_turns(large):
    """Of 6,000 intervals that each hold with a chance over 0.95, a tenth would have to miss."""
    people = "count(DISTINCT id)"
    sql = f"SELECT {people}, abs({people} - 10) FROM people WHERE g >= 0 GROUP BY g"
    [result] = finish(*measured(large, sql, 1), None, None)
    ends = np.array(result.intervals)
    assert ((ends[:, 0, 0] <= 10) & (ends[:, 0, 1] >= 10)).mean() > 0.9
    assert (ends[:, 1, 0] <= 1).mean() > 0.9
    assert np.median(np.diff(ends[:, 0])) in range(5, 12)

"""No value makes an operator or a cast raise, and each does what the algebra declares."""

import random
from itertools import product

import pytest

from hushql.algebra.build import cast
from hushql.algebra.expressions import Call, Column, Literal, holds, substitute
from hushql.algebra.operators import MAX_TEXT, OPERATORS, can_cast
from hushql.algebra.types import FLOAT, INTEGER, TEXT
from hushql.engines.duckdb.scalars import DuckDBScalars, type_name
from tests.support.edges import NEARLY_VALUES, TYPES, edges
from tests.support.effort import THOROUGH
from tests.support.operators import REACHABLE, uses

INFIX = {"and": "AND", "or": "OR", "eq": "=", "ne": "<>", "lt": "<", "le": "<=", "same": "IS NOT DISTINCT FROM"}
INFIX |= {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "quotient": "//", "remainder": "%"}
PLAIN = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in INFIX.items()},
    **{name: f'"{name}"({{all}})' for name in ("left", "right")},
    "not": "NOT {0}",
    "is_null": "{0} IS NULL",
    "in": "{0} IN ({rest})",
    "case": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "within": "CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END",
    "concat": "{0} || {1}",
    "position": "position({1} IN {0})",
    "like": "{0} LIKE {1} ESCAPE {2}",
    "ilike": "{0} ILIKE {1} ESCAPE {2}",
    "add_months": "{0} + INTERVAL ({1}) MONTH",
    "add_seconds": "{0} + INTERVAL ({1}) SECOND",
    "to_local": "{0} AT TIME ZONE 'UTC' AT TIME ZONE {1}",
    "from_local": "{0} AT TIME ZONE {1} AT TIME ZONE 'UTC'",
    "add_microseconds": "{0} + to_microseconds({1})",
    "owner": "{0}",
    "shown": "{0}",
}


def columns_in(use):
    return [each for each in use.arguments if isinstance(each, Column)]


def plain_sql(use):
    def spelt(argument):
        if isinstance(argument, Column):
            return f"c{columns_in(use).index(argument)}"
        if argument.type != TEXT:
            return str(argument.value)
        return "('" + argument.value.replace("\0", "' || chr(0) || '") + "')"

    parts = [spelt(each) for each in use.arguments]
    if use.operator == "cast":
        return f"TRY_CAST(c0 AS {type_name(use.type)})"
    template = PLAIN.get(use.operator, use.operator + "({all})")
    return f"TRY({template.format(*parts, all=', '.join(parts), rest=', '.join(parts[1:]))})"


def excused(use, row):
    """Where hushql differs from DuckDB on purpose."""
    if use.operator == "cast":
        return use.arguments[0].type == FLOAT and use.type == TEXT and row == (0,)
    far = any(type(each) is int and abs(each) >= 2**31 for each in row)
    return far and use.operator in ("left", "right", "substring", "split_part")


def faults(bench, use, rows):
    columns, operator = columns_in(use), OPERATORS.get(use.operator)
    (found,) = bench.evaluate([use], columns, rows)
    expected = bench.expected(plain_sql(use), use.type, columns, rows)
    for row, ours, theirs in zip(rows, found, expected, strict=True):
        if ours is not None and not holds(use.type, ours):
            yield "not sanitized", row, ours
        if ours is not None and None in row and (operator is None or operator.strict):
            yield "not strict", row, ours
        if ours is None and None not in row and operator and operator.total:
            yield "not total", row, ours
        if holds(use.type, theirs) and ours != theirs and not excused(use, row):
            yield f"DuckDB gives {theirs!r}", row, ours
    yield from literal_faults(bench, use, dict(enumerate(zip(rows, found, strict=True))))


def literal_faults(bench, use, results):
    """The optimiser folds and rewrites around constants, so each argument is also tried as one."""
    columns, rng = columns_in(use), random.Random(0)
    chosen = rng.sample(list(results.values()), min(len(results), 3000 if THOROUGH else 4))
    literals = [{c: Literal(v, c.type) for c, v in zip(columns, row, strict=True)} for row, _ in chosen]
    singles = {pair for each in literals for pair in each.items()} if len(columns) > 1 else ()
    variants = literals + [dict([pair]) for pair in singles]
    rows = [row for row, _ in results.values()]
    for start in range(0, len(variants), 200):
        batch = variants[start : start + 200]
        found = bench.evaluate([substitute(use, each) for each in batch], columns, rows)
        for variant, outputs in zip(batch, found, strict=True):
            fixed = [(columns.index(column), each.value) for column, each in variant.items()]
            for (row, wanted), output in zip(results.values(), outputs, strict=True):
                if output != wanted and all(repr(row[i]) == repr(value) for i, value in fixed):
                    yield f"as a literal it gives {output!r}", row, wanted


def report(bench, calls, more=()):
    return [
        f"{plain_sql(use)} of {', '.join(str(c.type) for c in columns_in(use))}: {fault}"
        for use in calls
        for fault in faults(
            bench, use, list(product(*([*edges(c.type), *more * (c.type == TEXT)] for c in columns_in(use))))
        )
    ]


def some(calls):
    """Decimals come in so many widths that a quick run takes the extremes and a sample."""
    if THOROUGH or len(calls) <= 16:
        return calls
    plain = [use for use in calls if use.arguments[0].type in (INTEGER, FLOAT, TEXT)]
    return list(dict.fromkeys([*plain, *random.Random(0).sample(calls, 6)]))


@pytest.mark.parametrize("name", REACHABLE)
def test_an_operator_never_raises_and_agrees_with_duckdb(bench, name):
    assert uses(name)
    assert not (found := report(bench, some(uses(name)))), "\n".join(found[:12])


@pytest.mark.parametrize("name", REACHABLE)
def test_an_operator_has_its_declared_type_inside_the_engine(bench, name):
    """Or the operator around it would be bound for another type. A constant NULL can change DuckDB's mind."""
    sql, columns = DuckDBScalars(), [each for use in some(uses(name)) for each in columns_in(use)]
    variants = [
        substitute(use, {each: Literal(None, each.type) for each in nulls})
        for use in some(uses(name))
        for nulls in dict.fromkeys([(), tuple(columns_in(use)), *product(columns_in(use))])
    ]
    row = ", ".join(f"NULL::{type_name(each.type)} AS {sql(each)}" for each in columns)
    types = ", ".join(f"typeof({sql(each)})" for each in variants)
    (found,) = bench.plain.execute(f"SELECT {types} FROM (SELECT {row})", list(sql.parameters)).fetchall()
    assert {(type_name(use.type), kind) for use, kind in zip(variants, found, strict=True)} == {
        (type_name(use.type),) * 2 for use in variants
    }


@pytest.mark.parametrize("source", TYPES, ids=type_name)
def test_a_cast_never_raises_and_agrees_with_duckdb(bench, source):
    casts = [cast(Column(source), target) for target in TYPES if target != source and can_cast(source, target)]
    assert not (found := report(bench, casts, tuple(NEARLY_VALUES))), "\n".join(found[:12])


@pytest.mark.parametrize("name", ["concat", "replace", "regexp_replace"])
def test_text_cannot_be_grown_without_limit(bench, name):
    text = Column(TEXT)
    rest = {"concat": [text], "replace": ["a", "aaa"], "regexp_replace": ["a", "aaa", "g"]}[name]
    grown = Call(name, (text, *(each if each is text else Literal(each, TEXT) for each in rest)), TEXT)
    assert bench.evaluate([grown], [text], [("a" * 40_000,)]) == [("a" * MAX_TEXT,)]

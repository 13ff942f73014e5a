"""Aggregate and window functions never raise, and the order of the rows makes no difference to them."""

import math
import random
from contextlib import suppress
from itertools import combinations_with_replacement

import pytest

from hushql.algebra.aggregates import NEIGHBOURS, RANKINGS, SUM_LIMIT, Aggregation, Frame, SortKey
from hushql.algebra.expressions import Column, TypeMismatch, holds
from hushql.algebra.relations import Aggregate, Window
from hushql.algebra.tables import rows_of, values
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE, decimal
from hushql.engines.duckdb.scalars import type_name
from tests.support.edges import TYPES, edges
from tests.support.effort import THOROUGH

SETTINGS = {
    **dict.fromkeys(("count", "min", "max", "sum", "avg", "var_samp", "var_pop", "mode", "first"), (None,)),
    **dict.fromkeys(("quantile_cont", "quantile_disc"), (0.0, 0.3, 0.5, 1.0)),
    "string_agg": ("', ",),
}
WINDOW_SETTINGS = {
    **dict.fromkeys((*RANKINGS, *NEIGHBOURS), (None,)),
    **dict.fromkeys(("ntile", "lag", "lead", "nth_value"), (2, 2**31)),
    **{name: settings[-2:][:1] for name, settings in SETTINGS.items() if name not in ("first", "string_agg")},
}
FRAMES = [Frame(), Frame("rows", -1, 1), Frame("range", 0, None), Frame("rows", 1, 2**31)]


def functions(settings, argument):
    found = []
    for name, options in settings.items():
        for setting in options:
            for distinct in (False, True):
                with suppress(TypeMismatch):
                    found.append(Aggregation(name, None if name in RANKINGS else argument, distinct, setting))
    return found


def groups_of(kind):
    """Every pair of edge values, each of them many times over, and all of them together."""
    each = edges(kind)
    return [*combinations_with_replacement(each, 2), *([value] * 40 for value in each), each * 2]


def in_three_orders(rows):
    return [rows, rows[::-1], random.Random(0).sample(rows, len(rows))]


def plain_call(item):
    arguments = ["c1"] * bool(item.argument) + [repr(item.setting)] * (item.setting is not None)
    if item.function == "string_agg":
        return f"string_agg({'DISTINCT ' * item.distinct}c1, ''', ' ORDER BY c1)"
    if item.function == "first":
        return "min(c1)"
    return f"{item.function}({'DISTINCT ' * item.distinct}{', '.join(arguments)})"


def plain(bench, sql, columns, rows, results):
    bench.plain.register("given", values(columns, rows).rows)
    typed = ", ".join(f"c{i}::{type_name(each.type)} AS c{i}" for i, each in enumerate(columns))
    return rows_of(bench.plain.sql(f"WITH t AS (SELECT {typed} FROM given) {sql}").to_arrow_table(), results)


def ordinary(kind):
    """Inside the range where no sum saturates."""
    return [each for each in edges(kind) if not kind.numeric or each is None or abs(each) < SUM_LIMIT]


def agree(item, ours, theirs):
    """DuckDB adds floats, and interpolates even decimals, with a float's rounding."""
    rounded = isinstance(ours, float) or item.function == "quantile_cont"
    if rounded and item.type.numeric and None not in (ours, theirs):
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-15)
    return ours == theirs


@pytest.mark.parametrize("kind", TYPES, ids=type_name)
def test_an_aggregate_is_sanitized_and_the_same_in_any_row_order(bench, kind):
    key, value = Column(INTEGER), Column(kind)
    items = {Column(item.type): item for item in functions(SETTINGS, value)}
    rows = [(number, each) for number, group in enumerate(groups_of(kind)) for each in group]
    first, *others = (
        sorted(bench.run(Aggregate(values([key, value], order), (key,), items))) for order in in_three_orders(rows)
    )
    assert all(other == first for other in others)
    for _, *results in first:
        for item, result in zip(items.values(), results, strict=True):
            assert result is None or holds(item.type, result), item


@pytest.mark.parametrize("kind", TYPES, ids=type_name)
def test_an_aggregate_agrees_with_duckdb(bench, kind):
    key, value = Column(INTEGER), Column(kind)
    items = {Column(item.type): item for item in functions(SETTINGS, value)}
    # The first value comes three times, so that it is the mode.
    pairs = combinations_with_replacement(ordinary(kind), 2)
    rows = [(number, each) for number, (a, b) in enumerate(pairs) for each in (a, a, b, a)]
    found = sorted(bench.run(Aggregate(values([key, value], rows), (key,), items)))
    sql = f"SELECT c0, {', '.join(map(plain_call, items.values()))} FROM t GROUP BY c0 ORDER BY c0"
    for ours, theirs in zip(found, plain(bench, sql, [key, value], rows, [key, *items]), strict=True):
        for item, a, b in zip(items.values(), ours[1:], theirs[1:], strict=True):
            assert agree(item, a, b), (item, rows[4 * ours[0] + 1 :][:2])


def windows(kind):
    """Each function under a frame of its own, or under every frame in a thorough run."""
    key, value, tie = Column(INTEGER), Column(kind), Column(INTEGER)
    items = functions(WINDOW_SETTINGS, value)
    for shift in range(len(FRAMES)) if THOROUGH else [TYPES.index(kind)]:
        yield [key, value, tie], [(item, FRAMES[(i + shift) % len(FRAMES)]) for i, item in enumerate(items)]


def run_window(bench, columns, rows, item, frame):
    key, _, tie = columns
    return bench.run(Window(values(columns, rows), Column(item.type), item, (key,), (SortKey(tie),), frame))


def comparable(rows):
    return sorted(rows, key=lambda row: [(each is None, each if each is not None else 0) for each in row])


WINDOW_TYPES = TYPES if THOROUGH else [INTEGER, WIDE, decimal(18, 4), decimal(38, 14), FLOAT, TEXT]


@pytest.mark.parametrize("kind", WINDOW_TYPES, ids=type_name)
def test_a_window_function_is_sanitized_and_the_same_however_ties_arrive(bench, kind):
    rows = [(number, each, i // 3) for number, group in enumerate(groups_of(kind)) for i, each in enumerate(group)]
    for columns, calls in windows(kind):
        for item, frame in calls:
            first, other = (run_window(bench, columns, order, item, frame) for order in in_three_orders(rows)[::2])
            assert comparable(first) == comparable(other), (item, frame)
            assert all(row[-1] is None or holds(item.type, row[-1]) for row in first), (item, frame)


def plain_frame(frame):
    def end(offset, side):
        if offset is None:
            return f"UNBOUNDED {side}"
        return f"{abs(offset)} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"

    return f"{frame.unit} BETWEEN {end(frame.start, 'PRECEDING')} AND {end(frame.end, 'FOLLOWING')}"


@pytest.mark.parametrize("kind", WINDOW_TYPES, ids=type_name)
def test_a_window_function_agrees_with_duckdb_where_nothing_ties(bench, kind):
    rows = [(i % 2, each, i) for i, each in enumerate(ordinary(kind) * 2)]
    for columns, calls in windows(kind):
        for item, frame in calls:
            if item.function == "mode":
                continue  # Its values tie, whatever the rows do.
            found = sorted(run_window(bench, columns, rows, item, frame), key=lambda row: row[2])
            over = f"PARTITION BY c0 ORDER BY c2 {plain_frame(frame)}"
            sql = f"SELECT {plain_call(item)} OVER ({over}) FROM t ORDER BY c2"
            expected = plain(bench, sql, columns, rows, [Column(item.type)])
            assert all(agree(item, a[-1], b) for a, (b,) in zip(found, expected, strict=True)), (item, frame)

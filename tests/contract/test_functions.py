"""On edge values, each operator, cast, aggregate and window function gives what it gives on DuckDB, or is refused."""

import math
import random
import re
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

import pyarrow as pa
import pytest

import hushql
from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import Column, Literal, holds, substitute
from hushql.algebra.operators import can_cast
from hushql.algebra.relations import Aggregate, Project, Scan, Window
from hushql.algebra.tables import arrow_type, rows_of
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE, decimal
from tests.engines.test_aggregates import FRAMES, SETTINGS, WINDOW_SETTINGS, functions, groups_of, ordinary
from tests.engines.test_operators import columns_in, plain_sql
from tests.support import database
from tests.support.edges import NEARLY_VALUES, TYPES, edges
from tests.support.effort import THOROUGH
from tests.support.operators import REACHABLE, uses

KINDS = (
    TYPES
    if THOROUGH
    else [each for each in TYPES if not each.exact or each in (INTEGER, WIDE, decimal(9, 2), decimal(38, 14))]
)
REFUSED = r"regexp_(extract|replace) |the pattern's|in strftime|a float as text|NUL character|remainder of floats"
REFUSED += r"|SUM\(DISTINCT|nth_value over"
PLAINLY_SPELT = {"1", " -7 ", "2.5", "9.96", "-0", "true", "t", "2024-02-29", "9223372036854775808", "1e-400"}


def shapes():
    """The calls, by the types of their columns. One statement tries all of a shape."""
    found = defaultdict(list)
    casts = [cast(Column(a), b) for a, b in product(KINDS, KINDS) if a != b and can_cast(a, b)]
    patterns = [call("regexp_matches", Column(TEXT), each) for each in (r"^[\w ]{1,3}$|\D.b+", r"[^a-c\d]\.?$")]
    more = [*patterns, call("strftime", Column(TYPES[-1]), "%a %B %d %H:%M:%S %y %j %%")]
    for use in [*(use for name in REACHABLE for use in uses(name)), *casts, *more]:
        kinds = tuple(each.type for each in columns_in(use))
        if (
            THOROUGH
            or set(kinds) <= set(KINDS)
            or (use.operator == "multiply" and kinds[0] == decimal(9, 2) == kinds[1])
        ):
            found[kinds].append(use)
    return found


SHAPES = shapes()


@contextmanager
def both(remote, folder, kinds, rows):
    """Engines over the same rows, and a scan of them with a number for each row first."""
    rows = [row for row in rows if not any(isinstance(each, str) and "\0" in each for each in row)]
    arrays = [pa.array(each, arrow_type(kind)) for each, kind in zip(zip(*rows, strict=True), kinds, strict=True)]
    tables = {"t": {"n": range(len(rows)), **{f"x{i}": each for i, each in enumerate(arrays)}}}
    policy = "[tables.t]\npublic = true"
    stored = {Column(decimal(38, 0) if kind == WIDE else kind): f"x{i}" for i, kind in enumerate(kinds)}
    scan = Scan("t", {Column(INTEGER): "n", **stored})
    scan = Project(scan, {Column(kind): cast(c, kind) for c, kind in zip(scan.columns, [INTEGER, *kinds], strict=True)})
    with (
        database.connect(folder / "duck", policy, tables) as duck,
        remote.connect(folder / "other", policy, tables) as other,
    ):
        yield duck._engine, other._engine, scan, rows


def allowed(engine, relation):
    try:
        engine.check(relation)
    except hushql.QueryRefused as refusal:
        assert re.search(REFUSED, refusal.reason), refusal
        return False
    return True


def run(engine, relation, folder):
    try:
        return sorted(rows_of(engine.run(relation), relation.columns), key=lambda row: row[0])
    except hushql.EngineError:
        reason = (folder / "other" / "hushql.ledger.log").read_text()
    pytest.fail(reason[:1500], pytrace=False)


def close(ours, theirs, kind):
    """Floats, and the last digits of what passes through one, may differ by rounding."""
    if ours is None or theirs is None or not kind.numeric:
        return ours == theirs or (
            ours is None and kind in (FLOAT, WIDE) and abs(theirs) > (1.79e308 if kind == FLOAT else 9.9e37)
        )
    least = 1e-322 if kind == FLOAT else 1.1e-13 * (kind.scale > 12)
    return ours == theirs or (
        (kind == FLOAT or abs(theirs) >= 2**63 or least) and math.isclose(ours, theirs, rel_tol=1e-13, abs_tol=least)
    )


@pytest.mark.parametrize("kinds", SHAPES, ids=lambda kinds: "-".join(f"{each}{each.digits or ''}" for each in kinds))
def test_operators(remote, tmp_path, kinds):
    rows = list(product(*([*edges(kind), *NEARLY_VALUES * (kinds == (TEXT,))] for kind in kinds)))
    with both(remote, tmp_path, kinds, rows) as (duck, other, scan, rows):
        number, *columns = scan.columns
        calls = [substitute(use, dict(zip(columns_in(use), columns, strict=True))) for use in SHAPES[kinds]]
        calls = [each for each in calls if allowed(other, Project(scan, {Column(each.type): each}))]
        # An optimiser works constants out beforehand, where a guard may not protect them.
        rng = random.Random(0)
        fixed = [
            (each, {c: Literal(v, c.type) for c, v in zip(columns, rng.choice(rows), strict=True)}) for each in calls
        ]
        partly = [substitute(use, dict([rng.choice(list(values.items()))])) for use, values in fixed]
        relation = Project(scan, {number: number} | {Column(each.type): each for each in [*calls, *partly]})
        wanted, found = run(duck, relation, tmp_path), run(other, relation, tmp_path)
    faults = {
        i: f"{plain_sql(use)} {[getattr(a, 'value', '') for a in use.arguments]} of {row}: {a!r}, not {b!r}"
        for row, ours, theirs in zip(rows, found, wanted, strict=True)
        for i, (use, a, b) in enumerate(zip([*calls, *partly], ours[1:], theirs[1:], strict=True))
        if not (a is None or holds(use.type, a)) or not (close(a, b, use.type) or is_exotic(use, row, a))
    }
    assert not faults, "\n".join(list(faults.values())[:25])


def is_exotic(use, row, ours):
    """Only DuckDB reads such spellings as 0x1F and epoch, and it gives up on 60 places, or on 1e-400 as a fraction."""
    spelt = getattr(use.arguments[0], "value", row[0])
    is_parse = use.operator == "cast" and use.arguments[0].type == TEXT
    if is_parse and spelt == "1e-400" and use.type.exact and use.type.digits == use.type.scale:
        return ours == 0
    return is_parse and spelt not in PLAINLY_SPELT and (ours is None or len(spelt) > 60)


def agree(item, ours, theirs):
    if (
        None not in (ours, theirs)
        and item.type.numeric
        and item.function in ("quantile_cont", "var_samp", "var_pop", "avg")
    ):
        return math.isclose(
            ours, theirs, rel_tol=1e-9, abs_tol=1.01 * 10**-item.type.scale if item.type.exact else 1e-15
        )
    if None not in (ours, theirs) and item.function == "quantile_cont":
        return abs(ours - theirs).total_seconds() < 1e-3
    return close(ours, theirs, item.type)


@pytest.mark.parametrize("kind", [each for each in KINDS if each != WIDE], ids=str)
def test_aggregates_and_windows(remote, tmp_path, kind):
    groups = [*groups_of(kind), ordinary(kind) * 2]
    usual = {i for i, group in enumerate(groups) if all(each in ordinary(kind) for each in group)}
    rows = [(i, each, place // 3) for i, group in enumerate(groups) for place, each in enumerate(group[:30])]
    with both(remote, tmp_path, [INTEGER, kind, INTEGER], rows) as (duck, other, scan, rows):
        _, key, value, tie = scan.columns
        items = [
            each
            for each in functions(SETTINGS, value)
            if allowed(other, Aggregate(scan, (), {Column(each.type): each}))
        ]
        items += [
            replace(each, order=(SortKey(tie, True),))
            for each in items
            if each.function in ("first", "string_agg") and not each.distinct
        ]
        grouped, windows, calls = Aggregate(scan, (key,), {Column(each.type): each for each in items}), scan, []
        for i, item in enumerate(functions(WINDOW_SETTINGS, value)):
            frame = FRAMES[(i + KINDS.index(kind)) % len(FRAMES)]
            if allowed(other, wider := Window(windows, Column(item.type), item, (key,), (SortKey(tie),), frame)):
                windows, calls = wider, [*calls, item]
        faults = {}
        for relation, own, group in ((grouped, items, 0), (windows, calls, 1)):
            for ours, theirs in zip(run(other, relation, tmp_path), run(duck, relation, tmp_path), strict=True):
                for item, a, b in zip(own, ours[-len(own) :], theirs[-len(own) :], strict=True):
                    if not (a is None or holds(item.type, a)) or (ours[group] in usual and not agree(item, a, b)):
                        faults[item, group] = (
                            f"{item.function} {item.setting} {group} of {groups[ours[group]][:9]}: {a!r}, not {b!r}"
                        )
    assert not faults, "\n".join(faults.values())


def test_the_clips_edges(remote, tmp_path):
    norms = sorted(
        {2**power + step for power in (0, 2, 3, 29, 52, 61, 62, 63, 90, 119) for step in (0, 1, 2**power // 3)}
    )
    with both(remote, tmp_path, [WIDE], [(each,) for each in norms]) as (_, other, scan, _):
        number, norm = scan.columns
        found = run(other, Project(scan, {number: number, Column(WIDE): call("edge", norm)}), tmp_path)
    assert all(norm <= edge <= norm * 1.25 for norm, (_, edge) in zip(norms, found, strict=True))
    assert all(edge // (edge & -edge) < 8 for _, edge in found)

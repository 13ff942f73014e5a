"""What an expression gives on one row does not depend on any other row.

DuckDB simplifies expressions from a file's column statistics, which one odd row changes for everyone.
"""

import random
from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal
from functools import cache

import pyarrow as pa
import pytest

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, when
from hushql.algebra.expressions import Call, Column, Literal, substitute
from hushql.algebra.operators import can_cast
from hushql.algebra.relations import Aggregate, Filter, Project, Scan, Union
from hushql.algebra.tables import arrow_type, rows_of
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, decimal
from hushql.engines.duckdb import DuckDB, scalars
from hushql.policy import load
from tests.support.database import write
from tests.support.edges import NEARLY_VALUES, TYPES, edges
from tests.support.effort import THOROUGH
from tests.support.operators import REACHABLE, uses

BATCH = 20
CASES = 3000 if THOROUGH else 160
ROWS = 3000

PLAIN = {
    BOOLEAN: [False, True],
    INTEGER: [0, 1, 7],
    decimal(9, 2): [Decimal(0), Decimal("1.50")],
    decimal(38, 14): [Decimal(0), Decimal(3)],
    FLOAT: [0.0, 0.5, -2.0],
    TEXT: ["y", "1", ""],
    DATE: [date(2024, 1, 31)],
    TIMESTAMP: [datetime(2024, 1, 31, 12), datetime(2024, 3, 1)],
}
COLUMNS = {Column(kind): f"x{i}" for i, kind in enumerate([*PLAIN, INTEGER, FLOAT, TEXT])}
KIND = Column(INTEGER)
"""Tells apart the two plain rows, which are repeated, and the odd one."""
SCAN = Scan("t", {**COLUMNS, KIND: "kind"})


@cache
def makers():
    """For each type, the calls that give it, by operator."""
    found = defaultdict(lambda: defaultdict(list))
    for name in REACHABLE:
        for use in uses(name):
            found[use.type][name].append(use)
    return found


def expression(rng, makers, kind, depth):
    if depth == 0 or rng.random() < 0.1:
        if kind in TYPES and rng.random() < 0.3:
            return Literal(rng.choice(PLAIN.get(kind, []) * 3 + edges(kind)), kind)
        fitting = [each for each in COLUMNS if each.type == kind]
        return cast(rng.choice(fitting or [each for each in COLUMNS if can_cast(each.type, kind)]), kind)
    if kind == BOOLEAN and rng.random() < 0.7:
        name = rng.choice(["and", "or", "not", "is_null", "eq", "lt"])
        operand = rng.choice(list(PLAIN)) if name in ("is_null", "eq", "lt") else BOOLEAN
        count = 1 if name in ("not", "is_null") else 2
        return call(name, *(expression(rng, makers, operand, depth - 1) for _ in range(count)))
    if not makers[kind] or rng.random() < 0.2:
        source = rng.choice([each for each in TYPES if can_cast(each, kind)])
        return cast(expression(rng, makers, source, depth - 1), kind)
    use = rng.choice(rng.choice(list(makers[kind].values())))
    holes = [each for each in use.arguments if isinstance(each, Column)]
    return substitute(use, {each: expression(rng, makers, each.type, depth - 1) for each in holes})


def odd_value(rng, kind):
    wild = {
        FLOAT: [float("nan"), float("inf"), float("-inf")],
        TEXT: NEARLY_VALUES,
        DATE: [2**31 - 1, 1 - 2**31, 2**31 - 2],
        TIMESTAMP: [2**63 - 1, 1 - 2**63, 2**62],
    }
    return rng.choice(rng.choice([edges(kind), wild.get(kind, edges(kind))]))


def engine_over(folder, rows):
    arrays = [pa.array(each, arrow_type(c.type)) for c, each in zip(SCAN.names, zip(*rows, strict=True), strict=True)]
    table = pa.table(arrays, names=list(SCAN.names.values()))
    return DuckDB(load(write(folder, "[tables.t]\nrow_level = true", {"t": table})))


def outcome(engine, case):
    """How many of each plain row give each value, and for a predicate, how many pass it as a filter."""
    value, rows = Column(case.type), Column(INTEGER)
    sources = [SCAN, Filter(SCAN, case)] if case.type == BOOLEAN else [SCAN]
    heading = (Column(INTEGER), KIND.twin(), value.twin(), rows.twin())
    branches = []
    for number, source in enumerate(sources):
        counted = Aggregate(Project(source, {KIND: KIND, value: case}), (KIND, value), {rows: Aggregation("count")})
        branches.append(Project(counted, {heading[0]: Literal(number, INTEGER)} | {c: c for c in counted.columns}))
    return {row for row in rows_of(engine.run(Union(heading, tuple(branches))), heading) if row[1] < 2}


def leaks(folder, plain, odd, cases):
    rows = [(*each, kind) for kind, each in enumerate(plain)] * (ROWS // len(plain))
    one, other = engine_over(folder / "one", rows), engine_over(folder / "other", [*rows, (*odd, 2)])
    try:
        return [case for case in cases if outcome(one, case) != outcome(other, case)]
    finally:
        one.close()
        other.close()


@pytest.mark.parametrize("seed", range(CASES // BATCH))
def test_one_odd_row_changes_no_other_rows_result(tmp_path, seed):
    rng = random.Random(seed)
    plain = [[rng.choice(PLAIN[each.type]) for each in COLUMNS] for _ in range(1 + seed % 2)]
    odd = [odd_value(rng, each.type) for each in COLUMNS]
    kinds = [rng.choice([BOOLEAN, rng.choice(list(PLAIN))]) for _ in range(BATCH)]
    assert leaks(tmp_path, plain, odd, [expression(rng, makers(), kind, rng.randint(2, 4)) for kind in kinds]) == []


@pytest.mark.parametrize("letter", ["k", "i", "s"])
def test_text_operators_mean_the_same_whether_or_not_all_text_is_ascii(tmp_path, letter):
    """The Kelvin sign, the dotted capital I and the long s change case to ASCII letters."""
    flag, text = (next(each for each in COLUMNS if each.type == kind) for kind in (INTEGER, TEXT))
    plain = [letter if each.type == TEXT else PLAIN[each.type][0] for each in COLUMNS]
    odd = [{flag: 1, text: "é"}.get(each) for each in COLUMNS]
    names = ["like", "ilike", "regexp_matches", "regexp_full_match", "eq", "lt", "contains", "position", "ltrim"]
    cases = []
    for subject in (text, when(call("eq", flag, 1), letter * 2, letter)):
        cases += [call(name, subject) for name in ("lower", "upper", "length")]
        for name in names:
            forms = {"like": ["%{}", ""], "regexp_matches": ["(?i){}"]}.get(name.removeprefix("i"), ["{}"])
            cases += [call(name, subject, *(form.format(twin) for form in forms)) for twin in "\u212a\u0130\u017f"]
    assert leaks(tmp_path, [plain], odd, cases) == []


def test_the_check_catches_one_try_around_a_whole_predicate(tmp_path, monkeypatch):
    flag, text = (next(each for each in COLUMNS if each.type == kind) for kind in (INTEGER, TEXT))
    case = call("not", call("and", call("lt", 0, cast(text, INTEGER)), call("eq", flag, 1)))
    plain = [PLAIN[each.type][0] for each in COLUMNS]
    odd = [{flag: 1, text: "1"}.get(each) for each in COLUMNS]
    assert leaks(tmp_path / "guarded", [plain], odd, [case]) == []

    guarded = scalars.DuckDBScalars._call

    def careless(sql, use: Call):
        return f"TRY({guarded(sql, use).replace('TRY_CAST', 'CAST')})" if use is case else guarded(sql, use)

    monkeypatch.setattr(scalars.DuckDBScalars, "_call", careless)
    assert leaks(tmp_path / "careless", [plain], odd, [case]) == [case]

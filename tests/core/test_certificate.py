"""A plan that would leak is refused before the charge, whatever the planner believed about it."""

import math
from dataclasses import replace
from fractions import Fraction

import pyarrow as pa
import pytest

from hushql import QueryRefused
from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import Column
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Limit,
    Numbered,
    Released,
    Scan,
    Union,
    Values,
    walk,
)
from hushql.algebra.tables import arrow_type, table_of
from hushql.algebra.types import FLOAT, INTEGER, TEXT, TIMESTAMP, WIDE
from hushql.core.bounding.clip import Norm, sums_for
from hushql.core.certificate import certify
from hushql.core.release import read_public
from hushql.core.request import (
    Cost,
    Discovery,
    DistinctCount,
    GaussianOption,
    KeyCount,
    KeyList,
    Margins,
    Method,
    Pick,
    Popular,
    Quantile,
    Request,
    Search,
    TopCells,
)
from hushql.engines.duckdb import engine
from hushql.estimation.guide import Guide
from tests.core.plans import POLICY, Planned, count_of, counted, scan, tables
from tests.support.database import connect

SEARCH = Search(Guide((1, 64)))
HALF, TINY = Fraction(1, 2), Fraction(1, 10**6)
ROWS, N = scan()
OTHERS, M = scan()
OPEN, KEY = scan("open")
LONE, _ = scan("lone")
CUT = Capped(LONE, None, 1)
FIRST = count_of(OTHERS, HALF)
COUNTED = counted(HALF)
TOP = TopCells("rows", COUNTED.parts, Fraction(1), HALF, count=1, floored=True)


def reading(index):
    return count_of(Join(ROWS, Released(tuple(each.twin() for each in FIRST.heading), index, 0)), HALF)


def carrying(kind, value):
    return Values((Column(kind),), table_of([pa.array([value], arrow_type(kind))], 1))


def median(*epsilons):
    picks = tuple(Pick(each, Fraction(0)) for each in epsilons)
    return Request(ROWS, (), None, (COUNTED,), (Quantile("median", N, 0, 9, HALF, picks, COUNTED, ()),))


def popular(epsilon, borrowed):
    return Request(ROWS, (), Discovery((N,), HALF / 2, popular=Popular(3, epsilon, borrowed)), (COUNTED,))


SOUND = {
    "two halves": [FIRST, count_of(ROWS, HALF)],
    "one request made twice": [FIRST, FIRST],
    "a search": [Request(ROWS, (), None, (counted(1, SEARCH),))],
    "discovery": [Request(ROWS, (), Discovery((N,), HALF), (COUNTED,))],
    "popular keys": [popular(HALF / 2, HALF)],
    "picks": [median(HALF / 2, HALF / 2)],
    "a public key list": [count_of(ROWS, lists=(KeyList((N,), OPEN),))],
    "a limit on public rows": [count_of(Join(ROWS, Limit(OPEN, (SortKey(KEY),), 3)))],
    "an earlier release": [FIRST, reading(0)],
}
OVERSPENT, PRIVATE, MIXED = "cost more than the charge", "show private rows", "other people's rows"
UNSOUND = {
    "two parts overspend": ([FIRST, count_of(ROWS, HALF + TINY)], OVERSPENT),
    "one request is made three times": ([FIRST] * 3, OVERSPENT),
    "a search overspends": (
        [Request(ROWS, (), None, (counted(1 + TINY, SEARCH),))],
        OVERSPENT,
    ),
    "discovery overspends": ([Request(ROWS, (), Discovery((N,), HALF + TINY), (COUNTED,))], OVERSPENT),
    "the choice of popular keys overspends": ([popular(TINY + HALF / 2, HALF)], OVERSPENT),
    "popular keys borrow more than there is": ([popular(HALF / 2, 1)], "popular keys are malformed"),
    "a count of keys with no discovery": (
        [Request(ROWS, (), None, (KeyCount("people", COUNTED.parts, Fraction(1), HALF),))],
        "count of keys is malformed",
    ),
    "a second pick overspends": ([median(HALF, TINY)], OVERSPENT),
    "a negative part hides an overspend": ([count_of(ROWS, 2), count_of(OTHERS, -1)], "too small"),
    "a private key list": ([count_of(ROWS, lists=(KeyList((N,), OTHERS),))], PRIVATE),
    "keys filtered by private rows": (
        [count_of(ROWS, lists=(KeyList((N,), Join(OPEN, OTHERS, "semi", call("eq", KEY, M))),))],
        PRIVATE,
    ),
    "a limit on private rows": ([count_of(Limit(ROWS, (SortKey(N),), 10))], MIXED),
    "numbered private rows": ([count_of(Numbered(ROWS, Column(INTEGER)))], "row numbers"),
    "public rows that private ones remove": ([count_of(Join(OPEN, ROWS, "anti", call("eq", KEY, N)))], MIXED),
    "a union with public rows": ([count_of(Union((N.twin(),), (ROWS, OPEN)))], MIXED),
    "a join of people with lone rows": ([count_of(Join(ROWS, LONE))], MIXED),
    "a later release": ([reading(1), FIRST], "not been made"),
    "its own release": ([reading(0)], "not been made"),
    "a release counted from the end": ([FIRST, reading(-1)], "not been made"),
    "a scan of the wrong type": ([count_of(scan(kind=TEXT)[0])], "other types"),
    "a column from elsewhere": ([count_of(Filter(ROWS, call("eq", N, M)))], "no input gives"),
    "the clip's arithmetic": (
        [count_of(Filter(ROWS, call("lt", 0, call("fixed_point", cast(N, FLOAT)))))],
        "clip's operators",
    ),
    "the clip's sum": (
        [count_of(Aggregate(ROWS, (), {Column(WIDE): Aggregation("clip_sum", cast(N, WIDE))}))],
        "clip's operators",
    ),
    "a bound on each cell, with noise on all": ([replace(FIRST, totals=(TOP,))], "selection is malformed"),
    "a delta that is not charged": ([Request(ROWS, (), Discovery((N,), HALF, TINY), (COUNTED,))], OVERSPENT),
    "a choice within a column that is no key": (
        [Request(ROWS, (), None, (), selection=replace(TOP, within=(N,)))],
        "selection is malformed",
    ),
    "mixed rows with no cap": ([replace(count_of(Join(ROWS, OTHERS)), method=Method.STABLE)], "any number of rows"),
    "a moment outside the calendar": ([count_of(Join(ROWS, carrying(TIMESTAMP, 2**62)))], "could fail an operator"),
    "an endless float": ([count_of(Join(ROWS, carrying(FLOAT, math.inf)))], "could fail an operator"),
    "a released column that no array can hold": (
        [replace(FIRST, totals=(replace(COUNTED, parts={Column(WIDE): Aggregation("count")}),))],
        "another type",
    ),
    "a part that is not a number": (
        [replace(FIRST, rows=ROWS, totals=(replace(COUNTED, parts={N.twin(): Aggregation("max", cast(N, TEXT))}),))],
        "not a number",
    ),
    "a distinct count of nothing": (
        [replace(FIRST, totals=(DistinctCount("values", COUNTED.parts, Fraction(1), HALF),))],
        "distinct count",
    ),
    "a key list of another type": ([count_of(ROWS, lists=(KeyList((N,), carrying(FLOAT, 1.0)),))], "other types"),
    "a key that the rows lack": ([count_of(ROWS, lists=(KeyList((M,), OPEN),))], "its rows lack"),
    "margins of one list": ([replace(FIRST, totals=(replace(COUNTED, margins=Margins(TINY)),))], "two-way"),
    "a quantile with no count of its rows": ([replace(median(HALF), totals=(counted(HALF),))], "quantile is malformed"),
    "a search on weighted rows": (
        [replace(SOUND["a search"][0], rows=CUT, method=Method.WEIGHTED)],
        "only add noise to sums",
    ),
    "a bound of zero": ([replace(FIRST, totals=(counted(1, Fraction(0)),))], "malformed"),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with connect(tmp_path_factory.mktemp("certificate"), POLICY, tables()) as session:
        yield session


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_plan_is_released_and_charged(db, name):
    before = db.budget().epsilon.spent
    Planned(db, *SOUND[name]).query(name, 1)
    assert db.budget().epsilon.spent == before + 1


@pytest.mark.parametrize("name", UNSOUND)
def test_an_unsound_plan_is_refused_for_free(db, name):
    requests, reason = UNSOUND[name]
    before = db.budget()
    with pytest.raises(QueryRefused, match=reason):
        Planned(db, *requests).query(name, 1)
    assert db.budget() == before


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (Request(CUT, (), Discovery(LONE.columns, HALF, TINY), (COUNTED,), method=Method.STABLE), "by the stability"),
        (Request(ROWS, (), None, (replace(COUNTED, gaussian=GaussianOption(TINY)),)), "cannot use delta"),
        (Request(CUT, (), None, (COUNTED,), method=Method.ELASTIC), "elastic is misused"),
    ],
)
def test_a_delta_is_allowed_only_where_its_argument_holds(db, request_, reason):
    with pytest.raises(QueryRefused, match=reason):
        certify([request_], Cost(Fraction(1), TINY), db._engine.catalog)


def test_only_a_single_choice_may_bound_each_cell_by_itself():
    norms = [[each.norm for each in sums_for(wanted)] for wanted in (TOP, replace(TOP, within=(N,)), COUNTED)]
    assert norms == [[Norm.MAX], [Norm.SUM], [Norm.SUM]]


def test_a_statement_that_cannot_be_rendered_costs_nothing(db, monkeypatch):
    real, before = engine.render, db.budget()

    def render(relation, *rest):
        if any(isinstance(node, Scan) for node in walk(relation)):
            raise RecursionError
        return real(relation, *rest)

    monkeypatch.setattr(engine, "render", render)
    with pytest.raises(QueryRefused, match="limit of nesting"):
        db.query("SELECT count(*) FROM t", 1)
    assert db.budget() == before


def test_finishing_an_answer_cannot_read_private_rows(db):
    with pytest.raises(QueryRefused, match=PRIVATE):
        read_public(db._engine, Aggregate(ROWS, (), {Column(INTEGER): Aggregation("count")}))


def test_a_join_of_an_unknown_kind_cannot_be_built():
    with pytest.raises(ValueError, match="malformed Join"):
        Join(ROWS, OPEN, "right")

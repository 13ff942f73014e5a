"""A plan that mixes people gives a wrong answer if the planner lets it through, but never a leak."""

import pytest

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, Join, Window
from hushql.algebra.types import BOOLEAN, INTEGER
from tests.core.plans import POLICY, Planned, count_of, scan, tables
from tests.support.database import connect
from tests.support.neighbours import assert_private

ROWS, N = scan()
OTHERS, M = scan()
FOUND, MARK = Column(INTEGER), Column(BOOLEAN)
ODD = call("eq", M, 99)

MIXING = {
    **{f"{kind} join": Join(ROWS, OTHERS, kind, ODD) for kind in ("inner", "semi", "anti")},
    **{f"{kind} join": Filter(Join(ROWS, OTHERS, kind, ODD), call("is_null", M)) for kind in ("left", "full")},
    "mark join": Filter(Join(ROWS, OTHERS, "mark", ODD, MARK), MARK),
    "group": Filter(Aggregate(ROWS, (N,), {FOUND: Aggregation("count")}), call("eq", FOUND, 10)),
    "join with a total": Join(
        ROWS, Aggregate(OTHERS, (), {FOUND: Aggregation("max", M)}), "inner", call("lt", 9, FOUND)
    ),
    "window": Filter(Window(ROWS, FOUND, Aggregation("max", N), ()), call("lt", 9, FOUND)),
    "rank": Filter(Window(ROWS, FOUND, Aggregation("rank"), (), (SortKey(N, descending=True),)), call("eq", FOUND, 1)),
}


@pytest.fixture(scope="module")
def neighbours(tmp_path_factory):
    with (
        connect(tmp_path_factory.mktemp("one"), POLICY, tables()) as one,
        connect(tmp_path_factory.mktemp("other"), POLICY, tables(99, *range(10))) as other,
    ):
        yield one, other


@pytest.mark.parametrize("name", MIXING)
def test_one_person_moves_the_count_by_one_where_plain_sql_would_move_it_by_many(neighbours, name):
    fewer, more = sorted(db._engine.run(MIXING[name]).num_rows for db in neighbours)
    assert more - fewer >= 9
    one, other = (Planned(db, count_of(MIXING[name])) for db in neighbours)
    assert assert_private(one, other, name).status == "answered"

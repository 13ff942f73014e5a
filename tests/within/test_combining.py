"""The rounds' measurements, combined."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from hushql.answer.draws import ReleasedTable
from hushql.core.accounting import Accountant
from hushql.core.release import check_requests
from hushql.core.sampler import Sampler
from hushql.within.combining import combined
from hushql.within.rounds import Rounds


def drawn(db, sql, *epsilons):
    """The plan, and a round at each epsilon."""
    rounds, found = Rounds(db._plan(sql, 1, 0, "auto", False), 0.05), []
    for epsilon in map(Decimal, epsilons):
        certificate, checked = check_requests(db._engine, rounds.at(epsilon)[1], epsilon, Decimal(0))
        found.append((float(epsilon), Sampler(db._engine.run, checked).draw(Accountant(certificate.cost))))
    return rounds.first, found


def measured(plan, released):
    """The last request's first total, and the scale of its noise."""
    index = len(plan.requests) - 1
    table, total = ReleasedTable(plan.requests[index], released[index], {}), plan.requests[index].totals[0]
    return table[next(iter(total.parts))], table[total.noise_column]


def test_counts_are_weighted_by_their_precision_and_matched_by_key(connect):
    plan, rounds = drawn(connect(), "SELECT town, count(*) FROM people WHERE id < 999 OR id % 2 = 0 GROUP BY 1", 3, 4)
    (first, _), (second, _) = (measured(plan, each) for _, each in rounds)
    rounds[0][1][0] = rounds[0][1][0].take([1, 0])
    values, scales = measured(plan, combined(plan, rounds))
    assert values == pytest.approx((9 * first + 16 * second) / 25)
    assert scales == pytest.approx([1 / 5] * 2, rel=1e-3)


def test_a_cell_that_an_earlier_round_lacks_stays_as_measured(connect):
    plan, rounds = drawn(connect(), "SELECT town, count(*) FROM people GROUP BY town", 3, 4)
    rounds[0][1][0] = rounds[0][1][0].slice(0, 1)
    (values, scales), (latest, scale) = measured(plan, combined(plan, rounds)), measured(plan, rounds[1][1])
    assert (values[1], scales[1]) == pytest.approx((latest[1], scale[1]))
    assert scales[0] < scale[0]


def test_the_ladder_keeps_its_latest_width_and_is_hardly_moved_by_a_wild_round(connect):
    plan, rounds = drawn(connect(), "SELECT sum(pay) FROM people", 1, 5)
    table, (latest, scale) = rounds[0][1][0], measured(plan, rounds[1][1])
    rounds[0][1][0] = table.set_column(0, table.column_names[0], pa.array([1e12]))
    values, scales = measured(plan, combined(plan, rounds))
    assert scales == scale
    assert latest < values < latest + scale


def test_residuals_from_different_pilots_are_not_combined(connect):
    plan, rounds = drawn(connect(), "SELECT avg(pay) FROM people", 3, 4)
    assert len(plan.requests) == 2
    assert list(combined(plan, rounds)) == list(rounds[1][1])


def test_derived_columns_agree_with_the_combined_values(connect):
    sql = "SELECT town, sum(age) AS total, sum(age) / sum(sum(age)) OVER () FROM people GROUP BY town"
    db = connect()
    _, totals, shares = zip(*db.query(sql, 50, within=0.005).rows, strict=True)
    assert len(db.budget().history) > 1
    assert shares == pytest.approx(np.array(totals) / sum(totals))

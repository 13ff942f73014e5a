"""Parts add up to their totals, within one answer and across a report's."""

from collections import defaultdict

import numpy as np
import pytest

from hushql import NoteKind
from hushql.answer.balance import Equal, Errors, balanced, balanced_within_signs
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

POLICY = """[tables.t]
unit = "id"
columns.kind.values = [0, 1, 2]
columns.listed.values = [0, 1]
columns.shop = { min = 0, max = 49 }
columns.amount = { min = 0, max = 100 }
"""


def rows(people):
    rng, ids = np.random.default_rng(3), np.repeat(np.arange(people), 2)
    return {
        "id": ids,
        "kind": rng.integers(3, size=len(ids)),
        "listed": ids % 3,
        "shop": ids % 5,
        "region": np.array(["north", "south"])[ids % 2],
        "channel": rng.choice(["web", "shop"], len(ids)),
        # In the south, each person has a town of their own.
        "town": [f"town {each if each % 2 else each % 4}" for each in ids],
        "amount": rng.integers(100, size=len(ids)) / 1.0,
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("adding")


@pytest.fixture(scope="module")
def db(folder):
    with database.connect(folder, POLICY, {"t": rows(2000)}) as session:
        yield session


@pytest.fixture
def no_false_alarm(monkeypatch):
    """Empty rest cells pass for full in one answer out of 200. With this they do so less than once in 1e9."""
    monkeypatch.setattr("hushql.answer.rest._STANDS_OUT", 30)
    monkeypatch.setattr("hushql.answer.rest._HINT", 30)


def gaps(result, width):
    """For each subtotal and each key that it is a total over, how far it is from the sum of its parts."""
    values = {tuple(row[:width]): np.array(row[width:], float) for row in result.labelled_rows}
    sums = defaultdict(list)
    for keys, own in values.items():
        for place in (i for i, key in enumerate(keys) if key != "(all)"):
            sums[(*keys[:place], "(all)", *keys[place + 1 :]), place].append(own)
    return {at: np.abs(sum(own) - values[at[0]]).max() / len(own) for at, own in sums.items() if at[0] in values}


@pytest.mark.parametrize("keys", ["kind, shop", "region, channel", "kind, region"])
def test_a_cube_adds_up_in_every_direction(db, no_false_alarm, keys):
    """Shops 5 to 49 are empty, so their counts would be negative half of the time."""
    result = db.query(f"SELECT {keys}, count(*), sum(amount) FROM t GROUP BY CUBE ({keys})", 10)
    assert len(found := gaps(result, 2)) >= 6
    assert max(found.values()) <= 1
    assert min(min(row[2:]) for row in result.rows) >= 0
    assert not result.has_note(NoteKind.NOT_IN_PARTS)


def test_a_union_of_a_breakdown_and_its_total_agrees_with_itself(db, no_false_alarm):
    *parts, total = db.query(
        "SELECT shop, sum(amount) FROM t GROUP BY 1 UNION ALL SELECT NULL, sum(amount) FROM t ORDER BY 1", 1
    ).rows
    assert sum(value for _, value in parts) == pytest.approx(total[1], rel=1e-6)


def test_the_answers_of_a_report_agree(db, no_false_alarm):
    by = {
        key: f"SELECT {key}, sum(amount), avg(amount), count(amount) FROM t GROUP BY 1" for key in ("shop", "channel")
    }
    report = db.report({"all": "SELECT 0, sum(amount) FROM t", **by}, 10)
    totals = [sum(row[1] for row in each.rows) for each in report.values()]
    assert totals == pytest.approx([totals[0]] * 3, rel=1e-6)
    assert all(mean == pytest.approx(total / count, rel=1e-3) for _, total, mean, count in report["channel"].rows)


def test_a_subtotal_includes_the_groups_that_were_not_discovered_and_says_so(db, no_false_alarm):
    result = db.query("SELECT region, town, count(*) FROM t GROUP BY ROLLUP (region, town)", 10)
    found = {tuple(row[:2]): row[2] for row in result.labelled_rows}
    assert set(found) == {
        ("north", "town 0"),
        ("north", "town 2"),
        *((x, "(all)") for x in ("north", "south", "(all)")),
    }
    # The noise has a scale of about 2, so it passes 200 with a chance far under 1e-6.
    assert found["south", "(all)"] == pytest.approx(2000, abs=200)
    assert max(gaps(result, 2).values()) <= 1
    assert any("values of town" in note for note in result.notes if note.kind is NoteKind.NOT_IN_PARTS)


def test_a_total_includes_the_rows_outside_the_listed_values(db):
    report = db.report({"all": "SELECT count(*) FROM t", "by": "SELECT listed, count(*) FROM t GROUP BY 1"}, 1e9)
    assert (report["all"].rows, sorted(report["by"].rows)) == ([[4000]], [[0, 1334], [1, 1334]])
    assert all(each.has_note(NoteKind.NOT_IN_PARTS) for each in report.values())


def test_what_does_not_add_up_is_measured_at_each_level(db, folder):
    sql = "SELECT kind, count(DISTINCT id), median(amount), avg(amount), count(*) FROM t GROUP BY ROLLUP (kind)"
    with database.plain(folder) as plain:
        assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


def test_breakdowns_that_cannot_be_reconciled_say_so(tmp_path):
    with database.connect(tmp_path, POLICY + "columns.id.max_frequency = 2", {"t": rows(30)}) as db:
        result = db.query("SELECT kind, count(*) FROM t GROUP BY ROLLUP (kind)", 1, mechanism="cap")
    assert result.has_note(NoteKind.NOT_IN_PARTS)


def test_a_person_alone_in_a_rest_cell_changes_no_more_than_is_certified(tmp_path):
    base = rows(30)
    odd = {"id": 99, "kind": 7, "listed": 0, "shop": 77, "region": "moon", "channel": "web", "town": "x", "amount": 1e9}
    more = {name: [*values, *[odd[name]] * 50] for name, values in base.items()}
    sql = "SELECT kind, region, town, count(*), sum(amount) FROM t GROUP BY kind, CUBE (region, town)"
    with (
        database.connect(tmp_path / "one", POLICY, {"t": base}) as one,
        database.connect(tmp_path / "other", POLICY, {"t": more}) as other,
    ):
        assert assert_private(other, one, sql, 100).status == "answered"


def test_balancing_is_weighted_least_squares():
    rng, cells = np.random.default_rng(0), np.arange(12)
    equal = [Equal(cells, cells // 4, 12 + cells[:3], cells[:3]), Equal(cells, cells % 4, 15 + cells[:4], cells[:4])]
    values, blocks = rng.normal(size=(19, 2)), np.repeat([0, 1, 2], [12, 3, 4])
    errors = Errors(rng.uniform(0.1, 9, 19), rng.normal(size=19), blocks)
    covariance = np.diag(errors.variances) + np.outer(errors.common, errors.common) * (blocks == blocks[:, None])
    sums = np.vstack([cells // 4 == np.arange(3)[:, None], cells % 4 == np.arange(4)[:, None]])
    matrix = np.hstack([sums, -np.eye(7)])
    expected = values - covariance @ matrix.T @ np.linalg.solve(matrix @ covariance @ matrix.T, matrix @ values)
    assert balanced(values, errors, equal) == pytest.approx(expected, abs=1e-6)
    positive = balanced_within_signs(values[:, 0] + 0.5, errors, equal, np.ones(19))
    assert positive.min() == 0 < positive.max()
    assert matrix @ positive == pytest.approx(0, abs=1e-6)

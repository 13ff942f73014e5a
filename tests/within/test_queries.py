"""`within` as an analyst uses it. Each round's noise is forced to about zero, so no test here can fail by chance."""

from decimal import Decimal

import pytest

import hushql
from hushql import refining
from hushql.core.mechanisms.noise import Laplace
from hushql.display.notes import NoteKind
from hushql.errors import BudgetExceeded, EngineError, QueryRefused
from hushql.within.series import Series
from tests.within.conftest import people

COUNT = "SELECT count(*) FROM people"
TOWNS = "SELECT town, count(*) FROM people GROUP BY town"


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.setattr(Laplace, "draw", lambda step: list(step.values))


def charges(db):
    return [each.epsilon for each in db.budget().history]


def width(result, row=0):
    low, high = result.intervals[row][-1]
    return (high - low) / 2 / result.rows[row][-1]


def test_it_spends_little_more_than_the_target_needs(connect):
    db = connect()
    result = db.query(TOWNS, 2, within=0.01)
    # Laplace noise reaches 3 / epsilon, so 1% of 1,500 people needs 0.2.
    assert 0.2 <= result.epsilon == float(sum(charges(db))) <= 0.4
    assert width(result) <= 0.01
    assert result.notes[0].kind is NoteKind.TARGET_MET


def test_every_round_is_in_the_history_and_gives_the_final_answer(connect):
    db = connect()
    result = db.query(TOWNS, 2, within=0.05)
    history = db.budget().history
    assert [each.sql for each in history] == [f"/* within 0.05, round {n} */ {TOWNS}" for n in (1, 2)]
    assert all(each.answered and db.answer(each.id) == result for each in history)


def test_it_stops_early_and_names_a_cap_that_is_enough(connect):
    db = connect()
    result = db.query(TOWNS, 1, within=0.001)
    assert result.notes[0].kind is NoteKind.TARGET_MISSED
    assert result.epsilon < 0.1
    assert [row[1] for row in result.rows] == [1500, 1500]
    advised = float(result.notes[0].split("epsilon of about ")[1].split(",")[0])
    assert advised < 5
    assert db.query(TOWNS, advised, within=0.001).has_note(NoteKind.TARGET_MET)


def test_a_budget_under_the_cap_is_the_most(connect):
    db = connect(budget="0.5")
    assert db.query(COUNT, 100, within=0.05).has_note(NoteKind.TARGET_MET)
    assert "the budget had only" in db.query(COUNT, 100, within=0.001).notes[0]
    db.query(COUNT, db.budget().epsilon.remaining)
    with pytest.raises(BudgetExceeded):
        db.query(COUNT, 100, within=0.05)


def test_the_largest_group_alone_is_not_the_answer(connect):
    db = connect(rows=people(6000))
    result = db.query("SELECT pet, count(*) FROM people GROUP BY pet ORDER BY pet", 20, within=0.2)
    assert [row[0] for row in result.rows] == ["cat", "dog", "eel"]
    assert result.has_note(NoteKind.TARGET_MET)
    assert result.epsilon < 5


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("SELECT count(*) FROM people WHERE age > 90", "cannot yet be told from zero"),
        ("SELECT count(*), count(age), sum(pay) FILTER (WHERE id < 3) FROM people", "too few people"),
        ("SELECT town, count(*) FROM people GROUP BY town HAVING count(*) > 1e6", "no rows"),
    ],
)
def test_an_answer_with_nothing_to_see_is_not_within_any_target(connect, sql, says):
    result = connect().query(sql, 0.5, within=0.05)
    assert result.notes[0].kind is NoteKind.TARGET_MISSED
    assert says in result.notes[0]
    assert result.epsilon <= 0.5


def test_a_column_with_no_interval_is_left_out_of_the_target(connect):
    db = connect()
    result = db.query("SELECT max(age) AS oldest, count(*) FROM people", 5, within=0.05)
    assert result.notes[0].kind is NoteKind.TARGET_MET
    assert "does not cover oldest" in result.notes[0]
    before = charges(db)
    with pytest.raises(QueryRefused, match="needs a number with an interval"):
        db.query("SELECT max(age) FROM people", 5, within=0.05)
    assert charges(db) == before


def test_a_public_query_is_exact_and_free(connect):
    result = connect().query("SELECT sum(n) FROM days", 1, within=0.05)
    assert (result.rows, result.id, result.epsilon) == ([[3]], None, 0)


def test_each_round_gets_a_tenth_of_delta(connect):
    db = connect(delta="0.001")
    result = db.query("SELECT pet, count(*) FROM people GROUP BY pet", 5, 1e-6, within=0.1)
    assert {each.delta for each in db.budget().history} == {Decimal("1e-7")}
    assert result.delta == float(db.budget().delta.spent)
    assert any("1e-06" in note for note in result.notes if note.kind is NoteKind.DELTA)


@pytest.mark.parametrize("bad", [0, -0.1, float("nan"), float("inf"), 1, True, "5%", "", 5])
def test_a_bad_target_is_refused_free(connect, bad):
    db = connect()
    with pytest.raises(hushql.Error, match=r"within must be a ratio .* For (5%, write 0.05|1%, write 0.01)"):
        db.query(COUNT, 1, within=bad)
    assert not charges(db)


def before_round_two(monkeypatch, action, step="release"):
    real, calls = getattr(refining, step), []

    def patched(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            action()
        return real(*arguments)

    monkeypatch.setattr(refining, step, patched)


def fail():
    raise EngineError("Ada earns 90000")


@pytest.mark.parametrize(("step", "cost"), [("finish", Decimal("0.05")), ("release", 0)])
def test_a_later_round_that_fails_leaves_the_answer_so_far(connect, monkeypatch, step, cost):
    db = connect()
    before_round_two(monkeypatch, fail, step)
    result = db.query(TOWNS, 2, within=0.05)
    assert [(each.epsilon, each.answered) for each in db.budget().history] == [(Decimal("0.01"), True), (cost, False)]
    assert (result.id, result.epsilon, len(result.rows)) == (1, float(sum(charges(db))), 2)
    assert result.notes[0].kind is NoteKind.TARGET_MISSED
    assert "Ada" not in str(result.notes)
    assert db.answer(1) == result


def test_a_budget_that_another_query_takes_meanwhile_leaves_the_answer_so_far(connect, monkeypatch):
    db = connect(budget="1")
    before_round_two(monkeypatch, lambda: db._ledger.charge(COUNT, Decimal("0.98"), Decimal(0)))
    result = db.query(TOWNS, 2, within=0.05)
    assert "the budget had too little left" in result.notes[0]
    assert (result.epsilon, db.answer(1)) == (0.01, result)


def test_a_changed_policy_ends_the_rounds_and_does_not_start_them_again(connect, monkeypatch, tmp_path):
    db, policy = connect(), tmp_path / "data" / "hushql.toml"
    before_round_two(monkeypatch, lambda: policy.write_text(policy.read_text() + "# Changed.\n"))
    assert "the policy changed" in db.query(TOWNS, 2, within=0.05).notes[0]
    assert charges(db) == [Decimal("0.01")]


def test_a_faulty_schedule_cannot_pass_the_cap(connect, monkeypatch):
    db, judge = connect(), Series.judge

    def greedy(series, result):
        result = judge(series, result)
        series.next = Decimal("0.4")
        return result

    monkeypatch.setattr(Series, "judge", greedy)
    assert db.query(COUNT, 1, within=0.05).epsilon == float(sum(charges(db))) == 0.81

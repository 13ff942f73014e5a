"""Several charges for one request. The count of 2,000 people takes two rounds to be within 1%."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest

import hushql
from hushql import refining
from hushql.core.ledger.account import Account
from hushql.core.ledger.failures import MAX_FAILURES
from hushql.core.mechanisms.noise import Laplace
from hushql.deadline import time_limit
from hushql.display.notes import NoteKind
from tests.server.conftest import send, serving_here

SQL = "SELECT count(*) FROM people"
BODY = {"sql": SQL, "epsilon": 2, "within": 0.01}


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.setattr(Laplace, "draw", lambda step: list(step.values))


@pytest.fixture
def second_round(monkeypatch):
    """A second round sets `arrived` after its charge, waits for `go`, and raises `error` if that is set."""
    step, real = SimpleNamespace(arrived=Event(), go=Event(), error=None), refining.finish

    def finish(plan, *rest):
        if plan.epsilon > 0.1:
            step.arrived.set()
            assert step.go.wait(30)
            if step.error:
                raise step.error("Ada earns 90000")
        return real(plan, *rest)

    monkeypatch.setattr(refining, "finish", finish)
    return step


def failures(site, token):
    return len(Account(site.ledger, token).check().unsettled.failed)


def test_earlier_rounds_are_no_failures_and_the_analysts_budget_is_the_most(new_site):
    site = new_site(100)
    token = site.add("ann", 1.8)
    with serving_here(site) as url, hushql.connect(url, token=token) as db:
        results = [db.query(SQL, 2, within=0.01) for _ in range(MAX_FAILURES + 1)]
        assert all(each.has_note(NoteKind.TARGET_MET) for each in results)
        assert "the budget had only" in db.query(SQL, 2, within=0.001).notes[0]
        assert db.answer(1) == db.answer(results[0].id) == results[0]
        assert all(each.answered for each in db.budget().history)
        with pytest.raises(hushql.Error, match="For 5%, write"):
            db.query(SQL, 2, within=5)
    assert failures(site, token) == 0


def test_a_retry_waits_for_the_last_round_and_is_not_charged(new_site, second_round):
    site = new_site(100)
    token = site.add("ann", 10)
    with serving_here(site) as url, ThreadPoolExecutor() as pool:
        first = pool.submit(send, url, "POST", "/v1/query", token, BODY, "k")
        assert second_round.arrived.wait(30)
        assert send(url, "POST", "/v1/query", token, BODY, "k")[0] == 409
        assert site.get(token, "answers/1")[0] == 422
        second_round.go.set()
        assert first.result()[1]["id"] == 2
        assert send(url, "POST", "/v1/query", token, BODY, "k") == first.result()
        assert "another query" in send(url, "POST", "/v1/query", token, BODY | {"within": 0.02}, "k")[1]["message"]
    assert len(site.ledger.budget().history) == 2


def test_later_rounds_that_fail_are_counted_although_an_answer_is_given(new_site, second_round):
    site, second_round.error = new_site(100), MemoryError
    token = site.add("ann", 10)
    second_round.go.set()
    with serving_here(site) as url:
        for count in range(1, MAX_FAILURES + 1):
            status, answer = send(url, "POST", "/v1/query", token, BODY, f"k{count}")
            assert (status, answer["rows"], answer["note_kinds"][0]) == (200, [[2000]], "target_missed")
            assert "Ada" not in str(answer)
            assert send(url, "POST", "/v1/query", token, BODY, f"k{count}") == (200, answer)
            assert failures(site, token) == count
        assert site.ask(token)[1]["error"] == "Suspended"


def test_time_that_runs_out_between_rounds_is_a_failure_at_no_cost(new_site, monkeypatch):
    site, real = new_site(100), refining.release
    token = site.add("ann", 10)

    def release(engine, payment, *rest):
        with time_limit(None if payment.id is None else -1):
            return real(engine, payment, *rest)

    monkeypatch.setattr(refining, "release", release)
    with serving_here(site) as url:
        status, answer = send(url, "POST", "/v1/query", token, BODY)
    assert (status, answer["epsilon"], failures(site, token)) == (200, 0.05, 1)
    assert site.ledger.budget().history[1].epsilon == 0


def test_the_next_charge_does_not_show_when_a_round_ended(new_site, monkeypatch):
    site, real, charged = new_site(100), refining.release, []
    token = site.add("ann", 10)

    def release(engine, payment, *rest):
        found = real(engine, payment, *rest)
        charged.append(payment.hidden_until)
        return found

    monkeypatch.setattr(refining, "release", release)
    with serving_here(site, least_seconds=0.3) as url:
        assert send(url, "POST", "/v1/query", token, BODY)[1]["note_kinds"][0] == "target_met"
        assert charged[0] + 0.3 <= charged[1] <= time.time()
    assert failures(site, token) == 0


def test_reuse_gives_the_final_answer_to_the_same_target_only(new_site):
    site = new_site(100)
    with serving_here(site) as url, hushql.connect(url, token=site.add("ann", 10)) as db:
        first = db.query(SQL, 2, within=0.01)
        again = db.query(SQL, 2, within=0.01, reuse=True)
        assert (again.id, again.intervals, again.epsilon) == (first.id, first.intervals, 0)
        assert db.query(SQL, 2, within=0.1, reuse=True).epsilon > 0

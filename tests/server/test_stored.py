"""Reuse and published tables, as analysts meet them."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import hushql
from hushql import querying
from hushql.core.ledger import failures
from hushql.server import service
from tests.server.conftest import send, serving_here, wait_until

COUNT = "SELECT count(*) FROM people"


def reuse(url, token, key=None, **more):
    return send(url, "POST", "/v1/query", token, {"sql": COUNT, "epsilon": 0.1, "reuse": True, **more}, key)


def test_nobody_is_given_another_askers_answer_or_a_sign_of_it(new_site):
    site = new_site(10)
    ann, bob = site.add("ann", 0.1), site.add("bob", 1)
    with serving_here(site) as url, hushql.connect(site.policy) as owner:
        first = reuse(url, ann)[1]
        assert owner.query(COUNT, 0.1, reuse=True).id == 2
        second = reuse(url, bob)[1]
        assert (second["id"], second["epsilon"], second["notes"]) == (3, 0.1, first["notes"])
        again = hushql.connect(url, token=ann).query(COUNT, 0.1, reuse=True)
        assert (again.id, again.rows, again.epsilon) == (1, first["rows"], 0)
        assert owner.query(COUNT, 0.1, reuse=True).id == 2


def test_identical_requests_at_once_are_charged_once(new_site, monkeypatch):
    site, planned, real = new_site(10), Barrier(4, timeout=30), querying.release
    ann = site.add("ann", 0.1)

    def release_together(*arguments):
        planned.wait()
        return real(*arguments)

    monkeypatch.setattr(querying, "release", release_together)
    with serving_here(site) as url, ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda key: reuse(url, ann, key), "abcd"))
    assert [(status, body["id"], body["rows"]) for status, body in found] == [(200, 1, found[0][1]["rows"])] * 4
    assert sorted(body["epsilon"] for _, body in found) == [0, 0, 0, 0.1]


def test_an_answer_is_not_reused_before_its_least_time_is_up(new_site, monkeypatch):
    """The ledger's clock stands still, so the first answer is stored and yet hidden until the test moves it on."""
    site, clock, looks, real = new_site(10), [time.time()], [], failures.unsettled
    ann = site.add("ann", 1)
    monkeypatch.setattr(failures, "time", type("Clock", (), {"time": lambda: clock[0]}))
    monkeypatch.setattr(failures, "unsettled", lambda *arguments: looks.append(1) or real(*arguments))
    with serving_here(site, least_seconds=0.01) as url, ThreadPoolExecutor(1) as pool:
        site.ask(ann)
        looks.clear()
        waiting = pool.submit(reuse, url, ann)
        wait_until(lambda: len(looks) > 10 or waiting.done())
        was_early, clock[0] = waiting.done(), time.time()
        assert (was_early, waiting.result()[1]["id"]) == (False, 1)
        site.ask(ann)
        assert reuse(url, ann)[1]["id"] == 1
        clock[0] = time.time()
        assert reuse(url, ann)[1]["id"] == 2


def test_a_reused_answer_does_not_wait_for_the_least_time(new_site, monkeypatch):
    site, waits, real = new_site(10), [], service.anyio.sleep
    ann = site.add("ann", 1)
    with serving_here(site):
        site.ask(ann)
    monkeypatch.setattr(service.anyio, "sleep", lambda seconds: waits.append(seconds) or real(0))
    with serving_here(site, least_seconds=1000) as url:
        assert (reuse(url, ann)[1]["id"], max(waits, default=0)) == (1, 0)
        assert reuse(url, ann, epsilon=0.2)[1]["id"] == 2 and max(waits) > 900


def test_a_key_keeps_its_own_answer_and_suspension_stops_reuse(new_site, finishing):
    site = new_site(10)
    ann = site.add("ann", 1)
    with serving_here(site) as url:
        paid = reuse(url, ann, "k")
        site.ask(ann)
        assert reuse(url, ann, "k") == paid
        assert reuse(url, ann, "k", reuse=False)[0] == 409
        finishing.error = RuntimeError
        assert [reuse(url, ann, epsilon=0.2)[0] for _ in range(3)] == [500] * 3
        assert reuse(url, ann)[1]["error"] == "Suspended"


def test_analysts_read_what_the_owner_publishes_and_cannot_publish(new_site):
    site, queries = new_site(10), {"total": COUNT}
    ann = site.add("ann", 0.1)
    with serving_here(site) as url, hushql.connect(site.policy) as owner:
        client = hushql.connect(url, token=ann)
        assert send(url, "POST", "/v1/report", ann, {"queries": queries, "epsilon": 0.1, "publish": "m"})[0] == 422
        with pytest.raises(hushql.Error, match="Only the data's owner"):
            client.report(queries, 0.1, publish="m")
        with pytest.raises(hushql.Error, match="is an analyst's"):
            owner.publish("m", client.report(queries, 0.1).id)
        for _ in range(2):
            report = owner.report(queries, 1, publish="m")
            assert client.query("FROM m.total", 1).rows == report["total"].rows
        assert client.tables() == owner.tables()
        assert site.get(ann, "schema")[1]["tables"][-1]["name"] == "m.total"
        owner.withdraw("m")
        assert site.ask(ann, "FROM m.total")[0] == 422

"""One analyst cannot crowd out another, nor learn during the least time how a query ended."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import anyio
import pytest

import hushql
from hushql.core.ledger.account import Account
from hushql.core.ledger.analysts import Analysts
from hushql.server import service, slots
from hushql.server.limits import LIGHT_THREADS
from hushql.server.slots import Busy, Slots
from tests.server.conftest import serving_here, wait_until


def admitted(count, names):
    """Who holds a slot while nobody lets go, the order in which the rest are then served, and who is turned away."""
    shared, served, refused = Slots(count, count), [], []

    async def request(name, go):
        try:
            async with shared.held_by(name):
                served.append(name)
                await go.wait()
        except Busy:
            refused.append(name)

    async def main():
        go = anyio.Event()
        async with anyio.create_task_group() as group:
            for name in names:
                group.start_soon(request, name, go)
            await anyio.sleep(0.05)
            first = len(served)
            go.set()
        return "".join(served[:first]), "".join(served[first:]), "".join(refused)

    return anyio.run(main)


@pytest.mark.parametrize(
    ("count", "names", "outcome"),
    [
        (1, "aab", ("a", "b", "a")),
        (2, "aaab", ("ab", "a", "a")),
        (4, "aaaaabbcd", ("aabc", "dbaa", "a")),
        (16, "a" * 16, ("a" * 8, "a" * 8, "")),
    ],
)
def test_only_an_analysts_own_requests_get_them_turned_away(count, names, outcome):
    first, later, refused = admitted(count, names)
    assert (first, later[0], sorted(later), refused) == (outcome[0], outcome[1][0], sorted(outcome[1]), outcome[2])


def test_only_an_analyst_who_holds_a_slot_gives_up_waiting(monkeypatch):
    monkeypatch.setattr(slots, "_PATIENCE_SECONDS", 0)
    assert admitted(2, "aabc") == ("ab", "c", "a")


def test_a_flood_of_free_queries_leaves_room_for_another_analyst(new_site, finishing):
    site = new_site(10)
    ann, bo = site.add("ann", 1), site.add("bo", 1)
    finishing.go.clear()
    with serving_here(site, queries=4), ThreadPoolExecutor(8) as pool:
        flood = [pool.submit(site.ask, ann, "FROM days") for _ in range(8)]
        wait_until(lambda: sum(each.done() for each in flood) == 4 and len(finishing.arrived) == 2)
        other = site.ask(bo, route="explain")[0]
        finishing.go.set()
        assert (other, sorted(each.result()[0] for each in flood)) == (200, [200] * 4 + [429] * 4)


def test_a_flood_of_slow_reads_leaves_threads_for_another_analyst(new_site, monkeypatch):
    site, go, reading, real = new_site(10), Event(), [], Account.budget
    ann, bo = site.add("ann", 1), site.add("bo", 1)

    def budget(account):
        if account.check().name == "ann":
            reading.append(account)
            assert go.wait(30)
        return real(account)

    monkeypatch.setattr(Account, "budget", budget)
    with serving_here(site), ThreadPoolExecutor(50) as pool:
        flood = [pool.submit(site.get, ann, "budget") for _ in range(50)]
        wait_until(lambda: len(reading) >= LIGHT_THREADS // 2)
        seen = site.get(bo, "budget")[0], site.ask(bo)[0], len(reading)
        go.set()
        assert (seen, {each.result()[0] for each in flood}) == ((200, 200, LIGHT_THREADS // 2), {200})


@pytest.fixture
def wait(monkeypatch):
    """Stands in for the wait of `--min-time`, which has `begun` once the work is done, and lasts until `over`."""
    state = SimpleNamespace(begun=[], over=Event())

    async def sleep(seconds):
        state.begun.append(seconds)
        await anyio.to_thread.run_sync(state.over.wait, 30)

    monkeypatch.setattr(service, "anyio", SimpleNamespace(**vars(anyio) | {"sleep": sleep}))
    return state


@pytest.mark.parametrize("sql", ["SELECT count(*) FROM people", "FROM days"])
@pytest.mark.parametrize(
    ("change", "status"),
    [(lambda site: Analysts(site.ledger).revoke("ann"), 401), (lambda site: site.policy.write_text("version ="), 503)],
    ids=["revoked", "invalid policy"],
)
def test_a_change_during_the_least_time_withholds_the_answer(new_site, wait, sql, change, status):
    site = new_site(10)
    ann = site.add("ann", 1)
    with serving_here(site, least_seconds=100), ThreadPoolExecutor() as pool:
        asked = pool.submit(site.ask, ann, sql)
        wait_until(lambda: wait.begun)
        change(site)
        wait.over.set()
        assert (asked.result()[0], "rows" in asked.result()[1]) == (status, False)


@pytest.mark.parametrize("error", [None, hushql.EngineError])
def test_no_other_request_shows_how_a_query_ended_before_the_least_time(new_site, finishing, wait, error):
    site = new_site(10)
    ann = site.add("ann", 1)

    def look():
        return site.get(ann, "budget"), site.get(ann, "answers/1"), site.ask(ann, route="explain")[0]

    finishing.error = error
    finishing.go.clear()
    with serving_here(site, least_seconds=100), ThreadPoolExecutor() as pool:
        for _ in range(3):
            pool.submit(site.ask, ann)
        wait_until(lambda: len(finishing.arrived) == 3)
        while_running = look()
        finishing.go.set()
        wait_until(lambda: len(wait.begun) == 3)
        afterwards = look()
        wait.over.set()
    assert afterwards == while_running
    assert [each.answered for each in site.ledger.budget().history] == [not error] * 3

"""An analyst sees at most three charged failures until the owner has looked."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

import hushql
from hushql.core.ledger import Ledger
from hushql.core.ledger.account import Account, AnalystPayment, Terms
from hushql.core.ledger.analysts import Analysts
from tests.server.conftest import serving_here, wait_until
from tests.support.forked import serving_until_killed

COUNT = "SELECT count(*) FROM people"


def charge(ledger, token):
    """What a server does for a query before it reads a private row."""
    payment = AnalystPayment(Account(ledger, token), Terms(None, "", 60, 0), lambda: None)
    payment.charge(COUNT, Decimal("0.1"), Decimal(0))
    return payment


def failed(ledger):
    return {each.name: each.unsettled.failed for each in Analysts(ledger).all()}


def test_three_failures_of_any_kind_suspend_until_the_owner_resumes(new_site, finishing):
    site = new_site(10)
    ann, bo = site.add("ann", 5), site.add("bo", 5)

    def owner(*arguments):
        command = [sys.executable, "-m", "hushql", "analyst", *arguments, "--policy", site.policy]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    with serving_here(site) as url:
        messages = set()
        for id, kind in [(2, hushql.EngineError), (4, MemoryError), (6, hushql.QueryRefused)]:
            finishing.error = None
            assert site.ask(ann, key=str(id))[0] == 200
            finishing.error = kind
            status, body = site.ask(ann)
            messages.add((status, body["message"].replace(f"query {id}", "query N")))
        [(status, message)] = messages
        assert (status, "was charged as query N" in message, "Ada" in message) == (500, True, False)
        finishing.error = None
        refused = [site.ask(ann), site.ask(ann, "FROM days"), site.ask(ann, route="explain")]
        assert {(status, body["error"]) for status, body in refused} == {(403, "Suspended")}
        with pytest.raises(hushql.errors.Suspended, match="3 of your queries"):
            hushql.connect(url, token=ann).query(COUNT, 0.1)
        assert site.get(ann, "budget")[1]["epsilon"]["spent"] == 0.6
        assert (site.get(ann, "answers/1")[0], site.ask(ann, key="2")[0], site.ask(bo)[0]) == (200, 200, 200)
    with serving_here(site):
        assert site.ask(ann)[0] == 403
        assert "ann,5,0.6,4.4,0,0,false,true,2 4 6" in owner("list", "--format", "csv").stdout
        assert "2, 4, 6" in owner("resume", "Ann").stderr
        assert site.ask(ann)[0] == 200


def test_failures_that_cost_nothing_do_not_count(new_site, finishing):
    site = new_site(10)
    ann, finishing.error = site.add("ann", 5), hushql.EngineError
    with serving_here(site):
        replies = [site.ask(ann, "FROM days") for _ in range(4)]
    assert {(status, "No budget was spent" in body["message"]) for status, body in replies} == {(500, True)}
    assert failed(site.ledger) == {"ann": ()}


@pytest.mark.parametrize(
    ("error", "statuses"), [(hushql.EngineError, [403] * 9 + [500] * 3), (None, [200] * 12)], ids=["failing", "sound"]
)
def test_many_queries_at_once_to_two_servers_show_no_more_failures(new_site, finishing, error, statuses):
    site = new_site(10)
    ann, finishing.error = site.add("ann", 5), error
    finishing.go.clear()
    with serving_here(site) as one, serving_here(site) as other, ThreadPoolExecutor(12) as pool:
        body = {"sql": COUNT, "epsilon": 0.1}
        asked = [pool.submit(site.send, url, "POST", "/v1/query", ann, body) for url in [one, other] * 6]
        wait_until(lambda: len(finishing.arrived) >= 3)
        time.sleep(0.3)
        running = len(finishing.arrived)
        finishing.go.set()
        assert (running, sorted(each.result()[0] for each in asked)) == (3, statuses)
    assert len(site.ledger.budget().history) == 12 - statuses.count(403)


def test_queries_that_a_dead_server_left_count_when_the_next_one_starts(new_site):
    site = new_site(10)
    ann = site.add("ann", 5)
    payments = [charge(site.ledger, ann) for _ in range(3)]
    with serving_until_killed(site.policy, 4) as url:
        assert site.send(url, "POST", "/v1/query", ann, {"sql": COUNT, "epsilon": 0.1})[1]["error"] == "Suspended"
    # Had the first server been alive after all, its answers would correct the count.
    payments[1].record(2, {})
    assert failed(site.ledger) == {"ann": (1, 3)}


def test_without_a_restart_they_count_once_their_time_has_passed(new_site, monkeypatch):
    site = new_site(10)
    charge(site.ledger, site.add("ann", 5))
    assert failed(site.ledger) == {"ann": ()}
    later = time.time() + 121
    monkeypatch.setattr(time, "time", lambda: later)
    assert failed(site.ledger) == {"ann": (1,)}


def test_a_new_token_does_not_lift_a_suspension(new_site):
    site = new_site(10)
    ann = site.add("ann", 5)
    for _ in range(3):
        charge(site.ledger, ann).record_failure()
    Analysts(site.ledger).revoke("ann")
    with pytest.raises(hushql.errors.Suspended):
        charge(site.ledger, site.add("ann", 5))


def test_a_ledger_of_the_first_release_suspends_nobody_and_is_not_written_by_reading(tmp_path):
    fixture = Path(__file__).parent.parent / "fixtures" / "0.1.0"
    path, ann = tmp_path / "shop.ledger", json.loads((fixture / "recorded.json").read_bytes())["tokens"]["ann"]
    shutil.copy(fixture / "shop.ledger", path)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "DELETE FROM answers; INSERT INTO requests SELECT id, 1, NULL, '' FROM charges LIMIT 4"
        )
    before, ledger = path.read_bytes(), Ledger(path, Decimal(100), Decimal(1))
    Analysts(ledger).count_interrupted()
    assert [each.answered for each in Account(ledger, ann).budget().history] == [False] * 5
    assert (failed(ledger), path.read_bytes()) == ({"ann": (), "bob": ()}, before)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: charge(ledger, ann).record_failure(), range(3)))
    assert failed(ledger) == {"ann": (7, 8, 9), "bob": ()}

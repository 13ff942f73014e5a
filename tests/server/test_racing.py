import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import count

from benchmarks.server import serving
from hushql.core.ledger.analysts import Analysts
from tests.support.forked import serving_until_killed

COUNT = {"sql": "SELECT count(*) FROM people", "epsilon": 0.1}


def spent(site):
    return {each.name: each.epsilon.spent for each in Analysts(site.ledger).all()}


def test_twenty_clients_overspend_no_budget(new_site):
    site = new_site("1.5")
    tokens = {"ann": site.add("ann", 0.4), "bo": site.add("bo", 1.3)}

    def ask_until_refused(name):
        answers = 0
        while (status := site.send(url, "POST", "/v1/query", tokens[name], COUNT)[0]) != 403:
            assert status in (200, 429)
            answers += status == 200
        return answers

    with serving(site.policy) as (url, _), ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(ask_until_refused, ["ann", "bo"] * 10))
        left = [site.send(url, "GET", "/v1/budget", each)[1]["epsilon"]["remaining"] for each in tokens.values()]
    assert (sum(answers), site.ledger.budget().epsilon.spent, left) == (15, Decimal("1.5"), [0, 0])
    assert spent(site) == {"ann": Decimal(sum(answers[::2])) / 10, "bo": Decimal(sum(answers[1::2])) / 10}
    assert sum(answers[::2]) <= 4
    assert sum(answers[1::2]) <= 13


def test_the_ledger_matches_what_was_delivered_after_twenty_kills(new_site):
    site, rng, keys, delivered, lost = new_site(1000), random.Random(0), count(), {}, []
    tokens = {name: site.add(name, 500) for name in ("ann", "bo")}

    def resume_everyone():
        """A kill counts against each query that was running."""
        for name in tokens:
            Analysts(site.ledger).resume(name)

    def ask_until_killed(url, name, answered):
        for key in map(str, keys):
            try:
                status, body = site.send(url, "POST", "/v1/query", tokens[name], COUNT, key)
            except (OSError, http.client.HTTPException):
                return lost.append((name, key))
            if status == 200 and body:
                delivered[body["id"]] = name, body["rows"]
                answered.set()

    for _ in range(20):
        with ThreadPoolExecutor(20) as pool, serving_until_killed(site.policy, 20) as url:
            resume_everyone()
            answered = threading.Event()
            clients = [pool.submit(ask_until_killed, url, name, answered) for name in [*tokens] * 10]
            assert answered.wait(60)
            time.sleep(rng.random() * 0.2)
        assert not any(each.exception() for each in clients)
    history = site.ledger.budget().history
    assert all((history[id - 1].analyst, site.ledger.answer(id)["rows"]) == seen for id, seen in delivered.items())
    assert len(delivered) < len(history) <= len(delivered) + len(lost)
    assert spent(site) == {name: sum(each.epsilon for each in history if each.analyst == name) for name in tokens}
    with serving(site.policy) as (url, _):
        resume_everyone()
        retried = [site.send(url, "POST", "/v1/query", tokens[name], COUNT, key)[0] for name, key in lost[:40] * 2]
    assert retried[:40] == retried[40:]
    assert set(retried) <= {200, 409}
    assert len(site.ledger.budget().history) <= len(history) + retried[:40].count(200)

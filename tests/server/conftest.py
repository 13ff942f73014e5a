import http.client
import json
import socket
import time
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal
from threading import Event, Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import uvicorn

from benchmarks.server import serving
from hushql import querying
from hushql.core.ledger import Ledger
from hushql.core.ledger.analysts import Analysts
from hushql.policy import load
from hushql.server.http.app import make_app
from hushql.server.http.serving import open_dataset
from hushql.server.limits import Limits
from hushql.server.service import Service
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "<script>document.title='run'</script>", "=cmd()"]
[tables.days]
public = true
"""
TOWNS = ["Ayr", "Ayr", "<script>document.title='run'</script>", "=cmd()"]


def make_site(folder, budget):
    days = {"day": [date(2024, 1, 31)], "price": [Decimal("1.50")], "n": [1]}
    path = database.write(folder, POLICY, {"people": {"id": range(2000), "town": TOWNS * 500}, "days": days}, budget)
    policy = load(path)
    ledger = Ledger.for_policy(policy)

    def add(name, epsilon):
        return Analysts(ledger).add(name, Decimal(str(epsilon)), Decimal(0))

    return SimpleNamespace(policy=path, ledger=ledger, add=add, send=send)


def send(url, method, path, token=None, body=None, key=None):
    headers = {"Content-Type": "application/json", "Authorization": token and f"Bearer {token}", "Idempotency-Key": key}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as line:
        content = json.dumps(body) if isinstance(body, dict) else body
        line.request(method, path, content, {name: value for name, value in headers.items() if value})
        response = line.getresponse()
        text = response.read()
    return response.status, json.loads(text) if text[:1] == b"{" else text


@contextmanager
def serving_here(site, **limits):
    """Serves from a thread of this process, so that a test can hold or break a step. Sets `site.ask` and `site.get`."""
    with closing(open_dataset(site.policy)) as dataset, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def ask(token, sql="SELECT count(*) FROM people", key=None, route="query"):
            return send(url, "POST", f"/v1/{route}", token, {"sql": sql, "epsilon": 0.1}, key)

        site.ask, site.get = ask, lambda token, route: send(url, "GET", f"/v1/{route}", token)
        server = uvicorn.Server(
            uvicorn.Config(make_app(Service(dataset, Limits(**limits))), log_config=None, ws="none")
        )
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("it never happened")


@pytest.fixture
def finishing(monkeypatch):
    """Each query is put in `arrived` just before its last step, waits for `go`, and raises `error` if that is set."""
    step, real = SimpleNamespace(arrived=[], go=Event(), error=None), querying.finish

    def finish(plan, released, read, charge):
        step.arrived.append(charge)
        assert step.go.wait(30)
        if step.error:
            raise step.error("Ada earns 90000")
        return real(plan, released, read, charge)

    step.go.set()
    monkeypatch.setattr(querying, "finish", finish)
    return step


@pytest.fixture
def new_site(tmp_path):
    """Data, a policy and a ledger, with no server yet."""
    return lambda budget: make_site(tmp_path, budget)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    made = make_site(tmp_path_factory.mktemp("site"), 1000)
    with serving(made.policy) as (made.url, _):
        yield made

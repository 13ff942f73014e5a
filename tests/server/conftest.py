import http.client
import json
from contextlib import closing
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from benchmarks.server import serving
from hushql.ledger import Ledger
from hushql.ledger.analysts import Analysts
from hushql.policy import load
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
    ledger = Ledger(policy.ledger, policy.epsilon, policy.delta)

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


@pytest.fixture
def new_site(tmp_path):
    """Data, a policy and a ledger, with no server yet."""
    return lambda budget: make_site(tmp_path, budget)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    made = make_site(tmp_path_factory.mktemp("site"), 1000)
    with serving(made.policy) as (made.url, _):
        yield made

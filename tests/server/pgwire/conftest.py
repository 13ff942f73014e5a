import socket
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from importlib.util import find_spec
from itertools import count

import pytest
from anyio.from_thread import start_blocking_portal

import hushql
from hushql.core.ledger import Ledger
from hushql.core.ledger.account import Account
from hushql.core.ledger.analysts import Analysts
from hushql.policy import load
from hushql.server.http.serving import open_dataset
from hushql.server.limits import Limits
from hushql.server.pgwire.port import serving
from hushql.server.service import Service
from tests.support import database
from tests.support.effort import require

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "Bath"]
columns.pay = { min = 0, max = 5 }
[tables.orders]
belongs_to = { person = "people.id" }
[tables.days]
public = true
"""
PEOPLE = {
    "id": range(400),
    "town": ["Ayr", "Ayr", "Ayr", "Bath"] * 100,
    "pay": [Decimal("1.50")] * 400,
    "born": [date(2000, 1, 1) + timedelta(days) for days in range(400)],
}
DAYS = {
    "n": [1, 2, 7, None],
    "word": ["a_b", "axb", "a\\b", None],
    "price": [Decimal("1.50"), Decimal("2.50"), Decimal("-0.05"), None],
    "ratio": [0.5, 2.5, 3.0, None],
    "day": [date(2024, 1, 31), date(2024, 2, 29), date(1999, 12, 31), None],
    "at": [datetime(2024, 1, 31, 9, 30, 5, 250000), datetime(2024, 3, 1), datetime(1999, 12, 31, 23, 59, 59), None],
    "is_open": [True, False, True, None],
}
TABLES = {"people": PEOPLE, "orders": {"id": range(800), "person": [*range(400)] * 2}, "days": DAYS}
EXACTLY = 1e9
BY_TOWN = "SELECT town, count(*) AS n FROM people GROUP BY town ORDER BY town"
TOWNS = [("Ayr", 300), ("Bath", 100)]
_numbers = count()


@dataclass
class Analyst:
    name: str
    token: str
    port: int
    ledger: Ledger

    @property
    def url(self):
        return f"postgresql://{self.name}:{self.token}@127.0.0.1:{self.port}/hushql"

    @property
    def charges(self):
        return [float(each.epsilon) for each in Account(self.ledger, self.token).budget().history]

    def connect(self, **more):
        import psycopg

        return psycopg.connect(self.url, **{"autocommit": True} | more)


@dataclass
class Site:
    policy: object
    port: int = 0

    @property
    def ledger(self):
        return Ledger.for_policy(load(self.policy))

    def add(self, epsilon="1e12", query_epsilon=EXACTLY):
        name = f"ann{next(_numbers)}"
        token = Analysts(self.ledger).add(name, epsilon, 0, query_epsilon=query_epsilon)
        return Analyst(name, token, self.port, self.ledger)

    @contextmanager
    def serving(self, **limits):
        """Serves from a thread of this process, so that a test can hold a step."""
        with closing(open_dataset(self.policy)) as dataset, start_blocking_portal() as portal:
            listening = socket.create_server(("127.0.0.1", 0))
            port = listening.getsockname()[1]
            with portal.wrap_async_context_manager(serving(Service(dataset, Limits(**limits)), listening, None)):
                yield Site(self.policy, port)


def new_site(folder, **budget):
    return Site(database.write(folder, POLICY, TABLES, **budget))


@pytest.fixture(scope="session", autouse=True)
def _psycopg():
    require(find_spec("psycopg"), "psycopg is not installed")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    made = new_site(tmp_path_factory.mktemp("site"))
    with hushql.connect(made.policy) as db:
        db.report({"by_town": BY_TOWN}, epsilon=EXACTLY, publish="monthly")
    with made.serving() as served:
        yield served


@pytest.fixture
def ann(site):
    return site.add()

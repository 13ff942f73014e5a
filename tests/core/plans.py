"""Plans built by hand, as a faulty planner might build them."""

from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Scan
from hushql.algebra.types import INTEGER
from hushql.core.ledger.ledger import Payment
from hushql.core.release import release
from hushql.core.request import Request, Total

POLICY = '[tables.t]\nunit = "id"\n[tables.lone]\nrow_level = true\n[tables.open]\npublic = true'


def tables(*odd):
    """A hundred people with an `n` under 10, and a person with each of the odd values."""
    people = {"id": [*range(100), *[7777] * len(odd)], "n": [*(i % 10 for i in range(100)), *odd]}
    return {"t": people, "lone": {"n": [1]}, "open": {"n": range(10)}}


def scan(table="t", kind=INTEGER):
    n = Column(kind)
    return Scan(table, {n: "n"}), n


def counted(epsilon=1, bound=Fraction(1)):
    return Total("rows", {Column(INTEGER): Aggregation("count")}, bound, Fraction(epsilon))


def count_of(rows, epsilon=1, lists=()):
    return Request(rows, lists, None, (counted(epsilon),))


class Planned:
    """A session that answers every query by releasing the given requests."""

    def __init__(self, db, *requests):
        self._db, self._requests, self.budget = db, requests, db.budget

    def query(self, sql, epsilon, *_):
        payment = Payment(self._db._ledger, lambda: None)
        _, released = release(self._db._engine, payment, sql, self._requests, Decimal(epsilon), Decimal(0))
        return SimpleNamespace(to_dict=lambda: {"released": [each.to_pylist() for each in released]})

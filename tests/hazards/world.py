"""A thousand ordinary people, and the same people with one odd one."""

from contextlib import ExitStack
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.database import connect
from tests.support.neighbours import assert_private

ODD = 7777
EXACT = 1e9
"""An epsilon at which the noise vanishes."""

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.score = { min = 0, max = 10 }
columns.shop.values = "shops.shop"
[tables.orders]
belongs_to = { person = "people.id" }
unique = ["order_id"]
[tables.items]
belongs_to = { order_id = "orders.order_id" }
[tables.shops]
public = true
"""

_PEOPLE = range(1000)
TABLES = {
    "people": pa.table(
        {
            "id": list(_PEOPLE),
            "n": [i % 10 for i in _PEOPLE],
            "x": [i % 10 + 0.5 for i in _PEOPLE],
            "price": pa.array([Decimal(i % 4) for i in _PEOPLE], pa.decimal128(38, 2)),
            "score": [i % 10 + 1 for i in _PEOPLE],
            "optional": [i if i % 5 > 1 else None for i in _PEOPLE],
            "s": ["abc"[i % 3] for i in _PEOPLE],
            "day": [date(2024, 1, 1) + timedelta(i % 300) for i in _PEOPLE],
            "shop": [i % 2 for i in _PEOPLE],
        }
    ),
    "orders": pa.table(
        {
            "order_id": list(range(1600)),
            "person": [i // 2 for i in range(1600)],
            "amount": [float(i % 7) for i in range(1600)],
            "kind": [i % 4 for i in range(1600)],
        }
    ),
    "items": pa.table({"order_id": list(range(1600)), "quantity": [i % 3 + 1 for i in range(1600)]}),
    "shops": pa.table({"shop": list(range(500))}),
}


def odd_rows(table, count=1, **columns):
    """The odd person's rows: like the first ordinary row, but for the given values, or lists of them."""
    given = {**TABLES[table].slice(0, 1).to_pylist()[0], "id": ODD, "person": ODD, **columns}

    def array(field):
        value = given[field.name]
        many = hasattr(value, "__len__") and not isinstance(value, str)
        return pa.array(value, field.type) if many else pa.repeat(pa.scalar(value, field.type), count)

    return pa.table([array(field) for field in TABLES[table].schema], schema=TABLES[table].schema)


class World:
    def __init__(self, folders):
        self._folders, self._open = folders, ExitStack()
        self.ordinary = self.holding(TABLES)

    def holding(self, tables, policy=POLICY):
        return self._open.enter_context(connect(self._folders.mktemp("world"), policy, tables))

    def plus(self, **added):
        """The odd person's rows come first in each file."""
        added = {"people": odd_rows("people"), **added}
        return self.holding(TABLES | {name: pa.concat_tables([rows, TABLES[name]]) for name, rows in added.items()})

    def close(self):
        self._open.close()


def assert_same(one, other, sql, status="answered"):
    """The same status and charge on both, and exact values no further apart than the noise allows."""
    run = assert_private(one, other, sql)
    assert run.status == status, run.result
    assert run.charged == (1 if status == "answered" else 0)
    return run.result


def answer(db, sql):
    return db.query(sql, EXACT).rows


def about(rows):
    return [[None if each is None else pytest.approx(each, rel=1e-4, abs=1e-3) for each in row] for row in rows]

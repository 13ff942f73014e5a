"""Customers and their orders, with relations that a synthetic table should keep."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.plan.values = ["free", "=paid"]
[tables.orders]
belongs_to = { person = "people.id" }
unique = ["number"]
[tables.towns]
public = true
unique = ["town"]
"""
TOWNS = ["Ayr", "Ely", "Rye"]


def tables(count, odd=None):
    """`odd` is one more person's town, pay and number of orders."""
    pick = np.random.default_rng(5)
    towns = pick.integers(3, size=count)
    people = {
        "id": list(range(count)),
        "town": [TOWNS[each] for each in towns],
        "plan": ["=paid" if each else "free" for each in towns],
        "age": (20 + 20 * towns + pick.integers(20, size=count)).tolist(),
        "pay": np.where(pick.random(count) < 0.4, 0, pick.lognormal(8, 0.5, count).round(2)).tolist(),
        "joined": [date(2020, 1, 1) + timedelta(int(each)) for each in pick.integers(700, size=count)],
        "email": [f"p{each}@example.org" for each in range(count)],
    }
    buyers = [person for person in range(count) for _ in range(1 + person % 3)]
    if odd:
        for name, values in people.items():
            values.append({"id": count, "town": odd[0], "pay": odd[1], "joined": date.max}.get(name, values[0]))
        buyers += [count] * odd[2]
    prices = [Decimal("9.99") if number % 2 else Decimal(number % 5_000) / 100 for number in range(len(buyers))]
    orders = {"number": range(len(buyers)), "person": buyers, "price": pa.array(prices, pa.decimal128(8, 2))}
    return {"people": people, "orders": orders, "towns": {"town": TOWNS, "name": ["north", "south", "south"]}}

from datetime import date
from decimal import Decimal

import pytest

import hushql
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "Ely", "Rye"]
columns.pay = { min = 0, max = 1000 }
[tables.towns]
public = true
"""
PEOPLE = {"id": range(900), "town": ["Ayr", "Ely", "Ely"] * 300, "pay": [100.5, 200.0, 300.0] * 300}
TOWNS = {"town": ["Ayr", "Ely"], "founded": [date(1205, 5, 21), None], "rate": [Decimal("1.50"), Decimal("2.25")]}


@pytest.fixture
def policy(tmp_path):
    return database.write(tmp_path / "data", POLICY, {"people": PEOPLE, "towns": TOWNS}, budget="1e12")


@pytest.fixture
def db(policy):
    with hushql.connect(policy) as session:
        yield session

import numpy as np
import pytest

from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "Elgin"]
columns.age = { min = 0, max = 100 }
[tables.days]
public = true
"""


def people(count=3000):
    ids = np.arange(count)
    return {
        "id": ids,
        "town": np.where(ids % 2, "Ayr", "Elgin"),
        "age": 20 + ids % 50,
        "pet": np.select([ids % 10 == 0, ids % 10 == 1], ["dog", "eel"], "cat"),
        "pay": 100.0 + ids % 400,
    }


@pytest.fixture
def connect(tmp_path):
    def opened(budget="1e6", delta="0", rows=None, name="data"):
        tables = {"people": rows or people(), "days": {"n": [1, 2]}}
        return database.connect(tmp_path / name, POLICY, tables, budget, delta)

    return opened

"""hushql's auditor, turned on every strategy and mechanism in hushql. The status is 1 if it finds a violation.

The data is small and has one very heavy person, so that each bound is reached. Arguments: runs, then cases.
"""

import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import hushql
from hushql.audit import QueryAudit

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.age = { min = 0, max = 100 }
columns.town = { min = 0, max = 2 }
[tables.orders]
belongs_to = { buyer = "people.id" }
unique = ["number"]
[tables.items]
belongs_to = { number = "orders.number" }
columns.product = { min = 0, max = 63 }
columns.shelf = { min = 0, max = 4 }
[tables.follows]
unit = "fan"
columns.fan.max_frequency = 2
columns.idol.max_frequency = 3
[tables.edges]
row_level = true
columns.src.max_frequency = 3
columns.dst.max_frequency = 3
[tables.banned]
row_level = true
unique = ["node"]
"""
_PATHS = "SELECT count(*) FROM edges a JOIN edges b ON a.dst = b.src"


@dataclass(frozen=True)
class Case:
    sql: str | dict[str, str]
    """One query, or a report."""
    step: str | None = "laplace"
    """A noisy step that the audit must meet, or the case has stopped testing what it was written for."""
    epsilon: float = 1
    delta: float = 0
    mechanism: str = "auto"
    within: float | None = None


CASES = {
    "count": Case("SELECT count(*) FROM people"),
    "histogram": Case("SELECT town, count(*) FROM people GROUP BY town"),
    "ladder": Case("SELECT sum(price) FROM items"),
    "ladder, by cell": Case("SELECT shelf, sum(price) FROM items GROUP BY shelf", epsilon=3),
    "ladder, then a clip": Case("SELECT product, sum(price) FROM items GROUP BY product"),
    "owned values": Case("SELECT count(DISTINCT number * 64 + product) FROM items"),
    "mean": Case("SELECT avg(price), count(*) FROM items JOIN orders USING (number)"),
    "centred mean": Case("SELECT avg(age) FROM people"),
    "variance": Case("SELECT stddev(age) FROM people"),
    "distinct count": Case("SELECT count(DISTINCT price) FROM items", "noisy_max", epsilon=2),
    "median": Case("SELECT median(age) FROM people", "rank"),
    "extreme": Case("SELECT max(age) FROM people", "rank"),
    "antijoin": Case("SELECT count(*) FROM people WHERE NOT EXISTS (SELECT 1 FROM orders WHERE buyer = id)"),
    "inner aggregate": Case("SELECT count(*) FROM people WHERE age > (SELECT avg(age) FROM people)"),
    "discovered keys": Case("SELECT pet, count(*) FROM people GROUP BY pet", "keys", epsilon=2),
    "keys of a sum": Case("SELECT pet, sum(age) FROM people GROUP BY pet", "keys", epsilon=2),
    "popular keys": Case(
        "SELECT price, count(*) FROM items GROUP BY price ORDER BY 2 DESC LIMIT 1", "popular_keys", epsilon=0.7
    ),
    "keys with delta": Case("SELECT pet, count(*) FROM people GROUP BY pet", "keys", delta=1e-3),
    "gaussian": Case("SELECT product, count(*) FROM items GROUP BY product", "gaussian", epsilon=4, delta=0.02),
    "top-k": Case("SELECT product FROM items GROUP BY product ORDER BY count(*) DESC LIMIT 2", "top"),
    "sparse vector": Case(
        "SELECT product FROM items JOIN orders USING (number) GROUP BY product "
        "HAVING count(DISTINCT buyer) > 390 LIMIT 2",
        "sparse_vector",
    ),
    "mode": Case("SELECT town, mode(age) FROM people GROUP BY town", "top"),
    "margins": Case("SELECT age, town, count(*) FROM people GROUP BY ALL", epsilon=0.5),
    "pooled total": Case("SELECT product, shelf, sum(price) FROM items GROUP BY ALL"),
    "cap": Case(_PATHS, mechanism="cap"),
    "cap, antijoin": Case("SELECT count(*) FROM edges WHERE dst NOT IN (SELECT node FROM banned)", mechanism="cap"),
    "cap, people": Case("SELECT count(*) FROM follows f JOIN people p ON f.idol = p.id"),
    "elastic": Case(_PATHS, delta=1e-3, mechanism="elastic"),
    "pinq": Case("SELECT count(*) FROM banned a JOIN banned b ON a.node = b.node + 4", mechanism="pinq"),
    "wpinq": Case(_PATHS, mechanism="wpinq"),
    "wpinq, shave": Case(
        "SELECT n, count(*) FROM (SELECT count(*) AS n FROM edges WHERE src IS NOT NULL GROUP BY src) GROUP BY n",
        mechanism="wpinq",
    ),
    "report": Case(
        {
            "total": "SELECT sum(price) FROM items",
            "by_shelf": "SELECT shelf, sum(price) FROM items GROUP BY shelf",
            "by_pet": "SELECT pet, count(*) FROM people GROUP BY pet",
            "people": "SELECT count(*) FROM people",
        },
        "keys",
        epsilon=4,
    ),
    "report, differencing": Case(
        {"all": "SELECT count(*) FROM people", "others": "SELECT count(*) FROM people WHERE id <> 1"}
    ),
    "within": Case("SELECT count(*) FROM people", within=0.05),
    "zero": Case("SELECT count(*) FROM people", None, mechanism="zero"),
}


def tables() -> dict[str, dict[str, object]]:
    rng, ids = np.random.default_rng(7), np.arange(500)
    buyers = np.concatenate([ids[:440], np.zeros(30, dtype=int)])
    number, product = np.nonzero(rng.random((len(buyers), 64)) < 0.88)
    price = rng.integers(1, 40, len(number)) * np.where(buyers[number] == 0, -50.5, 1)
    nodes = np.arange(60)
    return {
        "people": {
            "id": ids,
            "age": np.where(ids == 1, 100, rng.integers(18, 60, len(ids))),
            "town": ids % 3,
            "pet": ["axolotl", *["cat"] * 420, *["dog"] * 58, *["eel"] * 21],
        },
        "orders": {"number": np.arange(len(buyers)), "buyer": buyers},
        "items": {"number": number, "product": product, "shelf": number % 5, "price": price},
        "follows": {"fan": np.concatenate([ids, ids]), "idol": np.concatenate([ids + 1, ids * 0])},
        # The last rows break the declared frequencies.
        "edges": {"src": [*nodes, *nodes, *[5] * 6], "dst": [*(nodes + 1) % 60, *(nodes * 7) % 60, *range(20, 26)]},
        "banned": {"node": [*nodes[::4], 21, 21]},
    }


@contextmanager
def small_world() -> Iterator[hushql.Session]:
    with tempfile.TemporaryDirectory() as scratch:
        policy = {"version": 1, "budget": {"epsilon": 1, "ledger": f"{scratch}/ledger"}, **tomllib.loads(POLICY)}
        with hushql.connect(policy, tables()) as db:
            yield db


def audited(db: hushql.Session, case: Case, runs: int, neighbours: str | None = None) -> QueryAudit:
    """The chance of a false alarm over all cases is at most 1e-6."""
    arguments = case.sql, case.epsilon, case.delta, case.mechanism, runs, neighbours
    return db.audit(*arguments, false_alarm=1e-6 / len(CASES), within=case.within)


def main(runs: str = "1000", *names: str) -> bool:
    print("| Case | Mechanism | Claim | Neighbours | Epsilon at least | Bound used in replay | Verdict |")
    print("|---|---|---|---|---|---|---|")
    violated = False
    with small_world() as db:
        for name in names or CASES:
            found = audited(db, CASES[name], int(runs))
            use = max(each.replay_use for each in found.comparisons)
            figures = f"{found.epsilon:g} | {len(found.comparisons)} | {found.epsilon_lower_bound:.2f} | {use:.0%}"
            print(f"| {name} | {found.mechanism} | {figures} | {'VIOLATION' if found.violated else 'none found'} |")
            print(f"{found}\n" * found.violated, end="", flush=True)
            violated |= found.violated
    return violated


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Tiny databases of edges, nodes and people, all their neighbours, and random queries that mix their rows."""

import itertools
from collections import Counter

import duckdb
import pyarrow as pa

from hushql.algebra.relations import Values
from hushql.engines.duckdb.statement import render

POLICY = """
[tables.e]
row_level = true
columns.a.max_frequency = 2
columns.b.max_frequency = 3
[tables.n]
row_level = true
unique = ["a"]
[tables.p]
unit = "a"
columns.a.max_frequency = 2
columns.b.max_frequency = 2
[tables.pub]
public = true
"""
VALUES = (0, 1, 2, None)
ROWS = list(itertools.product(VALUES, VALUES))
PUBLIC = [(0, 1), (0, 2), (1, 1), (None, 0)]


def arrow(rows):
    return pa.table([pa.array([row[i] for row in rows], pa.int64()) for i in (0, 1)], names=["a", "b"])


def tables(world):
    return {name: arrow(rows) for name, rows in {**world, "pub": PUBLIC}.items()}


def unruly(rng):
    """Rows that break every declaration, and repeat."""
    common = rng.sample(ROWS, rng.choice([2, 5, 16]))
    return {name: tuple(rng.choices(common, k=rng.randrange(7))) for name in "enp"}


def honest(rng):
    def within(limits, null):
        rows = []
        for row in rng.choices([row for row in ROWS if null or row[0] is not None], k=7):
            if all(row[i] is None or sum(each[i] == row[i] for each in rows) < limits[i] for i in (0, 1)):
                rows.append(row)
        return tuple(rows)

    return {"e": within((2, 3), True) + ((None, None),) * 3, "n": within((1, 9), False), "p": within((2, 2), False)}


def neighbours(world, unit):
    """Every way to add or remove a row of a table; or, for people, a person with up to three rows."""
    if unit is not None:
        rows = world[unit]
        changed = [rows[:i] + rows[i + 1 :] for i in range(len(rows))] + [(*rows, row) for row in ROWS]
        return [{**world, unit: each} for each in dict.fromkeys(changed)]
    found = []
    for person in VALUES[:-1]:
        others = tuple(row for row in world["p"] if row[0] != person)
        bags = (bag for size in (1, 2, 3) for bag in itertools.combinations_with_replacement(VALUES[1:], size))
        found += [others] if others != world["p"] else [others + tuple((person, b) for b in bag) for bag in bags]
    return [{**world, "p": each} for each in found]


class Runner:
    """Runs the engine's own SQL on one small database after another."""

    def __init__(self):
        self._db, self._loaded = duckdb.connect(config={"threads": 1}), {}
        self._db.execute("CREATE SCHEMA policy")

    def __call__(self, relation, world):
        for name, rows in {**world, "pub": PUBLIC}.items():
            if self._loaded.get(name) != rows:
                listed = ", ".join(f"({a}, {b})".replace("None", "NULL") for a, b in (*rows, (0, 0)))
                self._db.execute(
                    f"CREATE OR REPLACE TABLE policy.{name} AS "
                    f"SELECT a::BIGINT AS a, b::BIGINT AS b FROM (VALUES {listed}) t(a, b) LIMIT {len(rows)}"
                )
                self._loaded[name] = rows
        statement = render(relation)
        for name, node in statement.supplied.items():
            assert isinstance(node, Values)
            self._db.register(name, node.rows.rename_columns([f"c{i}" for i in range(len(node.heading))]))
        return self._db.execute(statement.sql, statement.parameters).fetchall()

    def bag(self, relation, world):
        return Counter(self(relation, world))


def relation(rng, depth):
    """SQL for a relation with the columns a and b."""
    if depth == 0:
        return f"SELECT a, b FROM {rng.choice(['e', 'e', 'e', 'n', 'n', 'p', 'pub'])}"
    left, right = (f"({relation(rng, rng.choice([0, depth - 1]))})" for _ in range(2))
    ours, theirs = rng.choice(["l.a", "l.a", "l.b"]), rng.choice(["r.a", "r.a", "r.b", "r.b + 1"])
    on = f"{ours} {rng.choice(['=', '=', '=', '=', 'IS NOT DISTINCT FROM'])} {theirs}"
    on += rng.choice(["", "", "", " AND l.b = r.b", " AND l.b <= r.b", " AND r.b > 0"])
    a, b = rng.sample(["l.a", "l.b", "r.a", "r.b"], 2)
    exists = f"EXISTS (SELECT 1 FROM {right} r WHERE {on})"
    joined = f"{left} l {rng.choice(['', '', 'LEFT', 'LEFT', 'RIGHT', 'FULL'])} JOIN {right} r ON {on}"
    combined = rng.choice(["UNION", "INTERSECT", "EXCEPT"]) + rng.choice(["", " ALL"])
    return rng.choice(
        [
            f"SELECT {a} AS a, {b} AS b FROM {joined}",
            f"SELECT {a} AS a, {b} AS b FROM {joined}",
            f"SELECT {a} AS a, {b} AS b FROM {joined} WHERE {theirs} IS NULL",
            f"SELECT {a} AS a, count({b}) AS b FROM {joined} GROUP BY 1",
            f"SELECT DISTINCT {a} AS a, {b} AS b FROM {joined}",
            f"SELECT a, b FROM {left} l WHERE {rng.choice(['', 'NOT'])} {exists}",
            f"SELECT a, ({exists})::BIGINT AS b FROM {left} l",
            f"SELECT a, b FROM {left} l WHERE {ours} NOT IN (SELECT {theirs} FROM {right} r WHERE l.b = r.b)",
            f"SELECT {ours} AS a, {rng.choice(['count(*)', 'max(b)'])} AS b FROM {left} l GROUP BY 1",
            f"SELECT a, (SELECT count(*) FROM {right} r WHERE {ours} = {theirs} AND r.b > l.b) AS b FROM {left} l",
            f"SELECT (a + b) % 2 AS a, a AS b FROM {left} WHERE b <> 1",
            f"{left} {combined} {right}",
        ]
    )


PATHS = "SELECT x.a, y.b FROM e x JOIN e y ON x.b = y.a"
TRIANGLES = "SELECT x.a, y.b FROM e x JOIN e y ON x.b = y.a JOIN e z ON y.b = z.a AND z.b = x.a"
CLASSICS = [
    PATHS,
    TRIANGLES,
    "SELECT a, b FROM e WHERE a NOT IN (SELECT a FROM n WHERE b = 1)",
    "SELECT a, b FROM n WHERE EXISTS (SELECT 1 FROM e WHERE e.a = n.a)",
    "SELECT n.a, count(e.b) AS b FROM n LEFT JOIN e ON n.a = e.a GROUP BY n.a",
    "SELECT x.a, y.a AS b FROM p x JOIN p y ON x.b = y.b",
    "SELECT pub.b AS a, e.b FROM pub LEFT JOIN e ON pub.a = e.a",
    "SELECT e.a, n.b FROM e FULL JOIN n ON e.b = n.a",
]

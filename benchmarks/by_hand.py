"""TPC-H queries rewritten for tools that total one table of owned rows, and the search for their bounds."""

from dataclasses import dataclass

import duckdb
import numpy as np

from benchmarks.errors import median_error

FORMS = ("rows", "totals")
"""A tool gets the joined rows, or one row for each customer and group, which is quicker but may need more noise."""


@dataclass(frozen=True)
class Rewrite:
    work: str
    rows: str
    """SQL for the owner, the keys and a value."""
    keys: dict[str, str]
    """SQL for each key's public list of values."""
    aggregates: int = 1
    """How many the query as written has."""

    def facts(self, form: str) -> str:
        totals = f"SELECT * EXCLUDE (value), sum(value) AS value FROM ({self.rows}) GROUP BY ALL"
        return self.rows if form == "rows" else totals

    def groups(self) -> str:
        lists = [f"(SELECT unnest({values}) AS {key})" for key, values in self.keys.items()]
        return f"FROM {', '.join(lists) or '(SELECT 0 AS no_key)'}"


_ITEMS = "lineitem JOIN orders ON l_orderkey = o_orderkey"
_IN_1994 = "BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'"
_ASIA = "nation JOIN region ON r_regionkey = n_regionkey AND r_name = 'ASIA'"

REWRITES = {
    "q01_count": Rewrite(
        "Join orders for the customer; list 6 groups",
        f"""SELECT o_custkey AS owner, l_returnflag, l_linestatus, 1 AS value FROM {_ITEMS}
        WHERE l_shipdate <= DATE '1998-09-02'""",
        {"l_returnflag": "['A', 'N', 'R']", "l_linestatus": "['F', 'O']"},
    ),
    "q04": Rewrite(
        "Do the EXISTS outside the tool; list 5 groups",
        """SELECT o_custkey AS owner, o_orderpriority, 1 AS value FROM orders
        WHERE o_orderdate BETWEEN DATE '1993-07-01' AND DATE '1993-09-30'
        AND EXISTS (FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)""",
        {"o_orderpriority": "['1-URGENT', '2-HIGH', '3-MEDIUM', '4-NOT SPECIFIED', '5-LOW']"},
    ),
    "q05": Rewrite(
        "Join six tables; compute the revenue; list 5 groups",
        f"""SELECT o_custkey AS owner, n_name, l_extendedprice * (1 - l_discount) AS value
        FROM {_ITEMS}, customer, supplier, {_ASIA} WHERE c_custkey = o_custkey AND s_suppkey = l_suppkey
        AND s_nationkey = c_nationkey AND n_nationkey = s_nationkey AND o_orderdate {_IN_1994}""",
        {"n_name": f"(SELECT list(n_name) FROM {_ASIA})"},
    ),
    "q06": Rewrite(
        "Join orders for the customer; compute the revenue",
        f"""SELECT o_custkey AS owner, l_extendedprice * l_discount AS value FROM {_ITEMS}
        WHERE l_shipdate {_IN_1994} AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
        {},
    ),
    "q12": Rewrite(
        "Join orders; turn the two sums into a key, so that they share epsilon; list 4 groups",
        f"""SELECT o_custkey AS owner, l_shipmode, (o_orderpriority IN ('1-URGENT', '2-HIGH'))::INTEGER AS urgent,
        1 AS value FROM {_ITEMS} WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
        AND l_shipdate < l_commitdate AND l_receiptdate {_IN_1994}""",
        {"l_shipmode": "['MAIL', 'SHIP']", "urgent": "[0, 1]"},
        aggregates=2,
    ),
    "q13": Rewrite(
        "Do the outer join and the inner count outside the tool; list the counts 0 to 63",
        """SELECT c_custkey AS owner, count(o_orderkey) AS c_count, 1 AS value FROM customer
        LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%' GROUP BY c_custkey""",
        {"c_count": "range(64)"},
    ),
}


def true_cells(db: duckdb.DuckDBPyConnection, rewrite: Rewrite, sql: str) -> dict[tuple, float]:
    """Each group's total, checked against the query as written."""
    totals = db.execute(f"SELECT {', '.join([*rewrite.keys, 'sum(value)'])} FROM ({rewrite.rows}) GROUP BY ALL")
    cells = {tuple(key): float(total) for *key, total in totals.fetchall()}
    written = [float(cell) for row in db.execute(sql).fetchall() for cell in row[-rewrite.aggregates :] if cell]
    np.testing.assert_allclose(sorted(cells.values()), sorted(written), err_msg="The rewrite asks another question.")
    return cells


def best_bounds(db: duckdb.DuckDBPyConnection, rewrite: Rewrite, form: str, epsilon: float) -> tuple[int, int]:
    """The rows to keep for each customer and the upper bound on a value that give the least simulated error.

    Both peers keep a random sample of a customer's rows, clamp the values, and add Laplace noise of scale
    rows * upper / epsilon. The simulation weights each row by its chance of being kept.
    """
    keys = ", ".join(rewrite.keys) or "0 AS no_key"
    sized = f"SELECT {keys}, value, count(*) OVER (PARTITION BY owner) AS size FROM ({rewrite.facts(form)})"
    alike = f"SELECT *, count(*) AS copies FROM ({sized}) GROUP BY ALL"
    place = f"dense_rank() OVER (ORDER BY {', '.join(rewrite.keys) or 'no_key'}) - 1"
    found = db.execute(f"SELECT {place}, size, value::DOUBLE, copies FROM ({alike})")
    places, sizes, values, copies = found.fetchnumpy().values()
    truth = np.bincount(places, values * copies)
    noise = np.random.default_rng(0).laplace(size=(1000, len(truth))) / epsilon

    def error(bounds: tuple[int, int]) -> float:
        rows, upper = bounds
        kept = np.bincount(places, np.minimum(values, upper) * np.minimum(1, rows / sizes) * copies)
        return median_error(kept + rows * upper * noise, truth)

    return min(((rows, upper) for rows in _ladder(sizes.max()) for upper in _ladder(values.max())), key=error)


def _ladder(top: float) -> list[int]:
    """Whole numbers from the top down to a sixteenth of it, at most 16 an octave."""
    return sorted({int(np.ceil(top * 2 ** (-step / 16))) for step in range(65)})

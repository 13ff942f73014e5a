"""On every engine, grouping sets give plain SQL's rows, for all people, for each person and for a public table."""

from tests.support import database
from tests.support.agreement import unmatched

POLICY = (
    '[tables.sales]\nunit = "who"\ncolumns.till.values = [0, 1]\n[tables.towns]\npublic = true\nunique = ["town"]\n'
)
TABLES = {
    "sales": {
        "who": [i // 2 for i in range(60)],
        "town": ["Ayr", "Ely", None] * 20,
        "amount": list(range(60)),
        "till": [0, 1] * 30,
    },
    "towns": {"town": ["Ayr", "Ely"], "size": [3, 4]},
}
QUERIES = [
    "SELECT town, amount > 9 AS large, grouping(town, large), sum(amount) FROM sales GROUP BY ROLLUP (town, large)",
    "SELECT town, till, amount % 2, grouping(town), count(*) FROM sales GROUP BY till, CUBE (town, amount % 2) "
    "HAVING count(*) > 0",
    "SELECT g, count(*) FROM (SELECT grouping(town) AS g FROM sales GROUP BY who, ROLLUP (town)) GROUP BY g",
    "SELECT town, size, sum(size) FROM towns GROUP BY CUBE (town, size)",
]


def test_they_agree_with_plain_duckdb(backend, tmp_path):
    with backend.connect(tmp_path, POLICY, TABLES) as db, database.plain(tmp_path) as plain:
        for sql in QUERIES:
            assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])

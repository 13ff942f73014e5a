import numpy as np
import pytest

from tests.support import database

POLICY = """
[tables.t]
row_level = true
columns.k = { min = 0, max = 9999 }

[tables.p]
public = true
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    tables = {"t": {"k": np.arange(20_000) % 10_000}, "p": {"a": [1, 1, 2], "b": [3, 4, 5]}}
    with database.connect(tmp_path_factory.mktemp("finish"), POLICY, tables) as db:
        yield db


@pytest.mark.parametrize(
    ("sql", "aggregated"),
    [
        ("SELECT max(k), 1 FROM t", [True, False]),
        ("SELECT count(*) / 2, a + 1 FROM p GROUP BY a", [True, False]),
        ("SELECT a, b FROM p", [False, False]),
        ("SELECT DISTINCT a, sum(b) FROM p GROUP BY a", [False, True]),
        ("SELECT n, count(*) FROM (SELECT count(*) AS n FROM p GROUP BY a) GROUP BY n", [False, True]),
        ("SELECT a, sum(b) OVER (ORDER BY b) FROM p", [False, True]),
        ("SELECT 0, 0 UNION ALL SELECT a, sum(b) FROM p GROUP BY a", [False, True]),
    ],
)
def test_aggregates_are_told_from_keys_without_intervals(db, sql, aggregated):
    assert db.query(sql, 1).aggregated == aggregated


def test_the_estimated_mark_survives_a_window_a_limit_and_the_ledger(db):
    """Cells of 2 under noise of 21. Under 1% are left as measured, so all 5 are under once in 1e6 runs."""
    result = db.query("SELECT k, sum(count(*)) OVER (ORDER BY k) FROM t GROUP BY k ORDER BY k LIMIT 5", 0.048)
    assert any(result.estimated)
    assert db.answer(result.id) == result

"""A published table is joined to private rows on every engine, although no engine stores it."""

from datetime import date, datetime
from decimal import Decimal

import pytest

POLICY = """
[tables.orders]
unit = "person"
columns.day = { min = 2024-01-01, max = 2024-01-02 }
[tables.rates]
public = true
"""
DAYS = [date(2024, 1, 1), date(2024, 1, 2)]
ORDERS = {"person": range(300), "day": [DAYS[0], DAYS[1], DAYS[1]] * 100}
RATES = {"day": DAYS, "rate": [Decimal("1.50"), None], "label": ["it's", "b"], "seen": [datetime(2024, 1, 1, 9)] * 2}


def test_published_tables_join_private_and_public_ones(backend, tmp_path):
    with backend.connect(tmp_path, POLICY, {"orders": ORDERS, "rates": RATES}) as db:
        queries = {
            "days": "SELECT day, count(*) AS n FROM orders GROUP BY 1",
            "rates": "SELECT *, NULL AS x FROM rates",
        }
        db.report(queries, 1e9, publish="monthly")
        joined = db.query(
            "SELECT label, sum(coalesce(rate, 1) / n) FROM orders JOIN monthly.days USING (day) "
            "JOIN monthly.rates r USING (day) WHERE n_high > 0 AND seen > '2024-01-01' GROUP BY 1",
            1e9,
        )
        assert dict(joined.rows) == pytest.approx({"b": 1, "it's": 1.5}, rel=1e-4)
        free = db.query("SELECT label, n FROM rates JOIN monthly.days USING (day)", 1)
        assert (free.rows, free.epsilon) == ([["b", 200], ["it's", 100]], 0)

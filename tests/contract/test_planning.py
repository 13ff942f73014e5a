"""The steps that grade empty groups and keep the digits of large values run on a database server too."""

import numpy as np
import pytest

from tests.support import database
from tests.support.agreement import unmatched

POLICY = """
[tables.events]
unit = "id"
[tables.days]
public = true
"""
QUERIES = [
    "SELECT year, sum(v * 1e-9) * 1e9 FROM events JOIN days USING (day) GROUP BY year ORDER BY year LIMIT 9",
    "SELECT stddev(millis), max(millis) - min(millis) FROM events",
]


@pytest.mark.xdist_group("postgres")
@pytest.mark.parametrize("remote", ["postgres"], indirect=True)
def test_limits_variances_and_extremes_agree_with_plain_duckdb(remote, tmp_path):
    ids, days = np.arange(200), np.arange(50)
    tables = {
        "events": {"id": ids // 2, "day": 40 + ids % 3, "v": ids % 10, "millis": 1_234_567_890_123 + ids % 10},
        "days": {"day": days, "year": 1960 + days},
    }
    with remote.connect(tmp_path, POLICY, tables) as db, database.plain(tmp_path) as plain:
        for sql in QUERIES:
            assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])

"""Every engine can list a cohort table's cells, and find the gaps between the months that were discovered."""

from datetime import date

import pytest

from tests.support.effort import THOROUGH

DAYS = [date(2011, month, 5) for month in (1, 2, 4)]
SALES = {"buyer": [buyer for buyer in range(500) for _ in DAYS], "day": DAYS * 500}
POLICY = '[tables.sales]\nunit = "buyer"'


@pytest.fixture
def db(remote, tmp_path):
    if remote.name == "spark" and not THOROUGH:
        pytest.skip("Spark is slow to plan these, so they need HUSHQL_THOROUGH")
    with remote.connect(tmp_path, POLICY, {"sales": SALES}) as opened:
        yield opened


def test_lag_is_null_after_a_missing_month(db):
    """A month of 500 people is missed at this epsilon, or one is invented, about once in 1e6 runs."""
    sql = "SELECT strftime(day, '%Y-%m') AS m, lag(count(*)) OVER (ORDER BY m) FROM sales GROUP BY 1 ORDER BY 1"
    assert [before is None for _, before in db.query(sql, 100).rows] == [True, False, True]


def test_a_cohort_table_has_no_negative_ages(db):
    sql = """
        SELECT month(first), date_diff('month', first, day), count(DISTINCT buyer)
        FROM (SELECT *, min(day) OVER (PARTITION BY buyer) AS first FROM sales
              WHERE day BETWEEN '2011-01-01' AND '2011-02-28')
        GROUP BY 1, 2 ORDER BY 1, 2
    """
    assert db.query(sql, 1e9).rows == [[1, 0, 500], [1, 1, 500], [2, 0, 0]]

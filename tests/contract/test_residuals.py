"""A pilot's result reaches the rows of the main release on every engine."""

import numpy as np
import pytest

from tests.support.effort import THOROUGH

POLICY = '[tables.sales]\nunit = "buyer"\ncolumns.shop.values = [0, 1]\n'


def test_means_under_filters_agree_with_the_truth(backend, tmp_path):
    """The tolerance is over 100 scales of noise, so the false-alarm rate is far under 1e-6."""
    if backend.name == "spark" and not THOROUGH:
        pytest.skip("Spark is slow to plan two releases, so this needs HUSHQL_THOROUGH")
    row = np.arange(4000)
    sales = {"buyer": row // 2, "shop": row % 2, "price": 100.0 + row % 4}
    sql = "SELECT avg(price) FILTER (WHERE price < 102), avg(price) FROM sales GROUP BY shop ORDER BY shop"
    with backend.connect(tmp_path, POLICY, {"sales": sales}) as db:
        answer = db.query(sql, 999)
    assert np.ravel(answer.rows) == pytest.approx([100, 101, 101, 102], abs=0.05)

"""A synthetic table on each remote engine, whose stages use discovery, windows and the joint table."""

from datetime import date
from decimal import Decimal

import pytest

from tests.support.effort import THOROUGH
from tests.synthesis import shop


def test_it_keeps_the_counts_and_relations_of_a_join(remote, tmp_path):
    if remote.name == "spark" and not THOROUGH:
        pytest.skip("Its dozen statements take Spark most of a minute. Set HUSHQL_THOROUGH")
    with remote.connect(tmp_path, shop.POLICY, shop.tables(300, odd=("Ayr", 1e308, 1))) as db:
        rows = db.synthesize("SELECT town, plan, pay, price, joined FROM orders, people WHERE person = id", 1e9)
    rows = rows.to_pandas()
    assert (len(rows), set(rows.town), rows.joined.max()) == (601, set(shop.TOWNS), date.max)
    assert ((rows.plan == "free") == (rows.town == "Ayr")).mean() > 0.95
    assert (rows.price == Decimal("9.99")).mean() == pytest.approx(0.5, abs=0.02)
    assert (rows.pay == 0).mean() == pytest.approx(0.4, abs=0.1)

"""An analyst's query epsilon is what a request costs when it gives none."""

from decimal import Decimal

import pytest

import hushql
from hushql.core.ledger.analysts import Analysts
from tests.server.conftest import send, serving_here

SQL = "SELECT count(*) FROM people"


def test_it_prices_queries_and_reports_and_can_change_while_the_server_runs(new_site):
    site = new_site(10)
    analysts = Analysts(site.ledger)
    token = analysts.add("ann", 5, renews="year", query_epsilon="0.25")
    with serving_here(site) as url, hushql.connect(url, token=token) as db:
        priced = [db.explain(SQL), db.query(SQL), db.explain_report({"n": SQL}), db.report({"n": SQL})]
        assert [each.epsilon for each in priced] == [0.25] * 4
        assert db.query(SQL, 1).epsilon == 1
        first = send(url, "POST", "/v1/query", token, {"sql": SQL}, "key")
        analysts.set("ann", query_epsilon="0.5")
        assert (db.query(SQL).epsilon, db.budget().query_epsilon) == (0.5, Decimal("0.5"))
        analysts.set("ann", query_epsilon="none")
        assert send(url, "POST", "/v1/query", token, {"sql": SQL}, "key") == first
        for ask in (db.query, db.explain):
            with pytest.raises(hushql.Error, match="epsilon is missing"):
                ask(SQL)
        assert db.budget().lifetime.spent == Decimal("2.25")
        assert [len(db.budget(since=day).history) for day in ("2000-01-01T00:00+01:00", "2999-01-01")] == [5, 0]
        assert send(url, "GET", "/v1/budget?since=yesterday", token)[0] == 422

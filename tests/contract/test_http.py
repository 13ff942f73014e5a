"""The HTTP routes, with PostgreSQL as the engine."""

import pytest

import hushql
from tests.contract.conftest import Backend
from tests.server.conftest import make_site, serving_here


@pytest.mark.xdist_group("postgres")
def test_an_analyst_lists_asks_and_is_refused_and_sees_nothing_of_the_database(server, tmp_path):
    site = make_site(tmp_path, "1e10")
    Backend("postgres", server).moved(site.policy)
    token, sql = site.add("ann", 10**9), "SELECT town, count(*) AS n FROM people GROUP BY town ORDER BY n DESC LIMIT 1"
    with serving_here(site) as url, hushql.connect(url, token=token) as db:
        assert [column["name"] for column in db.tables()[0].columns] == ["id", "town"]
        assert db.explain(sql, 1).statements == []
        assert db.query(sql, 1e8).rows == [["Ayr", 1000]]
        with pytest.raises(hushql.QueryRefused):
            db.query("SELECT id FROM people", 1)
        said = [site.get(token, route) for route in ("schema?form=shown", "examples", "answers/1?form=drawn")]
        assert [each.epsilon for each in db.budget().history] == [10**8]
    assert [status for status, _ in said] == [200] * 3
    assert "people by town" in str(said)
    assert "postgres" not in str(said)

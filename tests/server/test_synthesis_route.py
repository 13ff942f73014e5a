"""A synthetic table passes through the same tokens, keys and budgets as a query does."""

import pytest

import hushql
from tests.server.conftest import TOWNS, serving_here

BODY = {"sql": "SELECT town FROM people", "epsilon": 1, "rows": 5}


@pytest.fixture
def site(new_site):
    made = new_site(10)
    made.token = made.add("ann", 2)
    with serving_here(made) as made.url:
        made.post = lambda body, key=None: made.send(made.url, "POST", "/v1/synthesize", made.token, body, key)
        yield made


def test_a_retry_and_the_history_give_the_same_rows_free(site):
    status, table = site.post(BODY, "one")
    assert (status, table["columns"], len(table["rows"]), table["delta"]) == (200, ["town"], 5, 0)
    assert site.post(BODY, "one") == site.get(site.token, "answers/1") == (200, table)
    assert site.get(site.token, "answers/1?form=drawn")[1]["rows"] == table["rows"]
    assert site.post({**BODY, "rows": 6}, "one")[0] == site.ask(site.token, BODY["sql"], key="one")[0] == 409
    assert site.get(site.add("bo", 1), "answers/1")[0] == site.get(site.token, "answers/1?form=typed")[0] == 422
    for bad in ({"rows": 0}, {"raw": True}, {"mechanism": "cap"}, {"sql": "SELECT id FROM people"}):
        assert site.post(BODY | bad)[0] == 422
    assert site.post(BODY | {"epsilon": 1.5})[0] == 403
    assert site.get(site.token, "budget")[1]["epsilon"]["spent"] == 1


def test_the_client_draws_the_rows_from_the_model(site):
    with hushql.connect(site.url, token=site.token) as client:
        table = client.synthesize(BODY["sql"], 1, rows=200_000)
        assert set(table.to_arrow()["town"].unique().to_pylist()) - {None} == set(TOWNS)
        assert client.answer(table.id).sample(3).to_arrow().num_rows == 3
        with pytest.raises(hushql.QueryRefused, match="identifiers"):
            client.synthesize("FROM people", 1)
    status, sent = site.get(site.token, f"answers/{table.id}")
    assert (status, len(sent["rows"]), sent["row_count"]) == (200, 100_000, 200_000)
    assert "100,000 rows in place of 200,000" in sent["notes"][-1]

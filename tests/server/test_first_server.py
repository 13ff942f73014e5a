"""What the client makes of the replies of a server of version 0.1."""

import json
from decimal import Decimal
from unittest.mock import Mock

import pytest

import hushql
from hushql.client import Client


def answering(monkeypatch, status, body):
    monkeypatch.setattr(Client, "_connected", Mock())
    monkeypatch.setattr(Client, "_exchange", lambda *_: (status, json.dumps(body).encode()))
    return Client("http://127.0.0.1", "token")


def test_its_budget_is_one_that_never_renews(monkeypatch):
    entry = {"id": 1, "time": "2026-03-01T09:00:00+00:00", "sql": "…", "epsilon": 0.5, "delta": 0, "answered": True}
    epsilon, delta = {"total": 2, "spent": 0.5, "remaining": 1.5}, {"total": 0, "spent": 0, "remaining": 0}
    client = answering(monkeypatch, 200, {"epsilon": epsilon, "delta": delta, "history": [entry]})
    budget = client.budget()
    assert (budget.epsilon.remaining, budget.lifetime.spent, budget.renews) == (Decimal("1.5"), Decimal("0.5"), "never")
    assert (len(budget.history), len(client.budget(since="2026-04-01").history)) == (1, 0)


def test_a_query_says_that_the_server_is_too_old(monkeypatch):
    message = "query.form: Input should be 'json', 'typed' or 'shown'. Send JSON such as …"
    with pytest.raises(hushql.Error, match=r"runs hushql 0\.1.*No budget was spent"):
        answering(monkeypatch, 422, {"error": "Error", "message": message}).query("SELECT 1", 1)

"""Policies and ledgers that earlier versions wrote still open, and mean what they meant.

Each folder of `fixtures` is named after the version that wrote it, and is never edited. `drafted.toml` is from
`hushql init`, and `recorded.json` is what that version read from `shop.ledger`, with the tokens of its analysts.

At epsilon 1e9, the chance that noise moves any value here past its tolerance is far below 1e-6.
"""

import json
import shutil
import tomllib
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import hushql
from benchmarks.server import serving
from hushql.core.ledger import Ledger, clock
from hushql.core.ledger.analysts import Analysts
from hushql.policy import load, schema
from tests.server.conftest import send

VERSIONS = sorted((Path(__file__).parent / "fixtures").glob("[0-9]*"))
POLICY = Path("every_key.toml")


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def recorded(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    monkeypatch.setenv("SHOP_FILE", "shop.duckdb")
    with duckdb.connect("shop.duckdb") as shop:
        shop.execute("CREATE SCHEMA sales; CREATE TABLE sales.catalogue AS FROM 'products.csv'")
    found = json.loads(Path("recorded.json").read_bytes())
    # A budget that renews reads as it did only in the same period.
    monkeypatch.setattr(clock, "now", lambda: datetime.fromisoformat(found["history"][-1]["time"]))
    return found


def holds(now, then):
    """A later version may add fields."""
    return all(new.items() >= old.items() for new, old in zip(now, then, strict=True))


def analysts():
    return Analysts(Ledger.for_policy(load(POLICY)))


def test_the_newest_policy_uses_every_key():
    newest = max(VERSIONS, key=lambda folder: list(map(int, folder.name.split("."))))
    policy = tomllib.loads((newest / POLICY).read_text(encoding="utf-8"))
    tables = policy["tables"].values()
    sections = {
        schema.PolicyFile: [policy],
        schema.SourceSection: [policy["source"]],
        schema.BudgetSection: [policy["budget"]],
        schema.TableSection: tables,
        schema.LayoutSection: [table.get("layout", {}) for table in tables],
        schema.ColumnSection: [column for table in tables for column in table.get("columns", {}).values()],
    }
    for model, given in sections.items():
        assert set().union(*given) == set(model.model_fields)


@pytest.mark.usefixtures("recorded")
@pytest.mark.parametrize(("policy", "revenue"), [("drafted.toml", 312), (POLICY, 302)], ids=["drafted", "clamped"])
def test_a_policy_reads_the_same_rows(policy, revenue):
    sql = """SELECT COUNT(*), SUM(total), COUNT(*) FILTER (town = 'Łódź' AND label = 'jam' AND day(joined) < 18)
        FROM orders JOIN customers USING (customer_id) JOIN products USING (product_id)"""
    with hushql.connect(policy) as db:
        assert db.query(sql, 1e9).rows == [pytest.approx([24, revenue, 4], abs=0.01)]


@pytest.mark.usefixtures("recorded")
def test_a_sheet_keeps_its_layout_and_types():
    with hushql.connect(POLICY) as db:
        found = db.query("SELECT COUNT(*), SUM(score) FILTER (happy), COUNT(hour(asked)) FROM survey", 1e9)
    assert found.rows == [pytest.approx([3, 1.5, 3], abs=0.01)]


def test_the_whole_ledger_reads_as_it_did(recorded):
    with hushql.connect(POLICY) as db:
        budget = db.budget()
        assert holds([budget["epsilon"], budget["delta"]], [recorded["epsilon"], recorded["delta"]])
        assert holds(budget["history"], recorded["history"])
        assert holds([db.answer(each.id).to_dict() for each in budget.history if each.answered], recorded["answers"])
        assert db.answer(2).rows[0][:3] == [date(2024, 1, 13), Decimal("1.50"), datetime(2024, 2, 1, 12)]
        assert isinstance(db.answer(2).rows[0][1], Decimal)
        with pytest.raises(hushql.Error, match="charged but has no answer"):
            db.answer(4)
    assert holds([each.to_dict() for each in analysts().all()], recorded["analysts"])


def test_published_reports_can_still_be_queried(recorded):
    with hushql.connect(POLICY) as db:
        assert holds([each.to_dict() for each in db.publications()], recorded.get("publications", []))
        for table, rows in recorded.get("published", {}).items():
            assert db.query(f"SELECT town, n FROM {table} ORDER BY town", 1).rows == rows


def test_charging_goes_on_from_where_it_stopped(recorded):
    pairs = "SELECT COUNT(*) FROM survey a JOIN survey b USING (happy)"
    with hushql.connect(POLICY) as db:
        assert db.query(pairs, "0.9", delta="9e-7", mechanism="elastic").id == len(recorded["history"]) + 1
        with pytest.raises(hushql.BudgetExceeded):
            db.query(pairs, 1, delta="1e-9", mechanism="elastic")
        budget = db.budget()
    assert (budget.epsilon.spent, budget.delta.spent) == (3, Decimal("1e-6"))
    assert holds(budget["history"][:-1], recorded["history"])


def test_tokens_revocations_and_retries_still_hold(recorded):
    tokens, request = recorded["tokens"], recorded["request"]
    with serving(POLICY) as (url, _):

        def ask(name, key=None, **changes):
            return send(url, "POST", "/v1/query", tokens[name], request["body"] | changes, key)

        status, again = ask("ann", request["key"])
        assert status == 200
        assert holds([again], [each for each in recorded["answers"] if each["id"] == 5])
        assert ask("ann", request["key"], epsilon=1)[0] == 409
        assert ask("bob")[0] == 401
        assert [ask("ann", epsilon=each)[0] for each in (1.6, 1.5, 0.1)] == [403, 200, 403]
    analysts().add("bob", Decimal(1), Decimal(0))
    assert [each.epsilon.remaining for each in analysts().all()] == [0, Decimal("0.75")]


def test_the_first_client_gets_only_the_fields_that_it_knows(recorded):
    """It asks for answers in the typed form, and sends a key with every request."""
    with serving(POLICY) as (url, _):
        status, answer = send(url, "GET", "/v1/answers/5?form=typed", recorded["tokens"]["ann"])
        first, later = (
            send(url, "POST", "/v1/explain", recorded["tokens"]["ann"], recorded["request"]["body"], key)[1]
            for key in ("any", None)
        )
    assert " ".join(first) == "mechanism epsilon delta steps parts sensitivity candidates delta_check notes statements"
    assert later["expected_errors"]
    assert status == 200
    assert " ".join(answer) == "id columns rows intervals noisy epsilon delta mechanism notes estimated aggregated"

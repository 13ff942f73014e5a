"""The next request follows the policy's file, in a server and in a session."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pytest

import hushql
from hushql import querying
from tests.server.conftest import serving_here, wait_until

COUNT = "SELECT count(*) FROM people"
DAYS = '[tables.days]\npath = "days.parquet"\npublic = true\n'


def edit(site, old, new):
    """Keeps the file's time, as a quick second edit or a copy may."""
    status, text = site.policy.stat(), site.policy.read_text()
    assert old in text
    site.policy.write_text(text.replace(old, new))
    os.utime(site.policy, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_tightened_policy_holds_for_every_route(new_site):
    site = new_site("9.0")
    ann = site.add("ann", 5)
    with serving_here(site):
        assert [site.ask(ann)[0], site.ask(ann, "FROM days")[0]] == [200, 200]
        edit(site, "epsilon = 9.0", "epsilon = 0.1")
        assert (site.ask(ann)[0], site.get(ann, "budget")[1]["epsilon"]["remaining"]) == (403, 0)
        edit(site, DAYS, "")
        assert [each["name"] for each in site.get(ann, "schema")[1]["tables"]] == ["people"]
        assert [site.ask(ann, "FROM days", route=each)[0] for each in ("query", "explain")] == [422, 422]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda site: edit(site, "version = 1", "version ="), "not valid TOML"),
        (lambda site: edit(site, 'unit = "id"', 'unit = "nobody"'), "nobody"),
        (lambda site: edit(site, "people.parquet", "absent.parquet"), "absent.parquet"),
        (lambda site: site.policy.unlink(), "no such policy"),
    ],
    ids=["malformed", "unknown column", "unknown file", "deleted"],
)
def test_nothing_is_answered_until_an_invalid_policy_is_mended(new_site, damage, reason):
    site = new_site(10)
    ann, text = site.add("ann", 5), site.policy.read_text()

    def everything():
        asked = [site.ask(ann), site.ask(ann, "FROM days"), site.ask(ann, route="explain")]
        return [*asked, *(site.get(ann, route) for route in ("budget", "schema", "answers/1"))]

    with serving_here(site):
        site.ask(ann)
        damage(site)
        assert {(status, reason in str(body)) for status, body in everything()} == {(503, False)}
        assert reason in site.ledger.path.with_suffix(".ledger.log").read_text()
        site.policy.write_text(text)
        assert {status for status, _ in everything()} == {200}
    assert len(site.ledger.budget().history) == 2


def test_another_ledger_has_its_own_analysts(new_site):
    site = new_site(10)
    ann = site.add("ann", 5)
    with serving_here(site):
        edit(site, "[budget]", '[budget]\nledger = "other"')
        assert site.ask(ann)[0] == 401
        site.ledger.path.rename(site.policy.with_name("other"))
        assert site.ask(ann)[0] == 200


def test_a_running_query_keeps_its_engine_which_is_closed_afterwards(new_site, finishing):
    site = new_site(10)
    finishing.go.clear()
    with hushql.connect(site.policy) as db, ThreadPoolExecutor() as pool:
        earlier, running = db._engine, pool.submit(db.query, COUNT, 1)
        wait_until(lambda: finishing.arrived)
        edit(site, "epsilon = 10", "epsilon = 20")
        total = db.budget().epsilon.total
        finishing.go.set()
        assert (total, running.result().id) == (20, 1)
        gc.collect()
        with pytest.raises(duckdb.Error, match="closed"):
            earlier._latest.database.connection.execute("SELECT 1")


@pytest.mark.parametrize("through_server", [False, True])
def test_a_query_planned_under_the_old_policy_is_charged_under_the_new(new_site, monkeypatch, through_server):
    site, real = new_site(10), querying.plan_sql
    ann = site.add("ann", 5)

    def edit_then_plan(*arguments):
        monkeypatch.setattr(querying, "plan_sql", real)
        edit(site, "epsilon = 10", "epsilon = 0.5")
        return real(*arguments)

    monkeypatch.setattr(querying, "plan_sql", edit_then_plan)
    with (
        serving_here(site) as url,
        hushql.connect(url, token=ann) if through_server else hushql.connect(site.policy) as db,
        pytest.raises(hushql.BudgetExceeded, match=r"of 0\.5 is left"),
    ):
        db.query(COUNT, 1)
    assert site.ledger.budget().history == ()


def test_a_session_follows_its_file_from_any_folder_and_keeps_its_frames(new_site, monkeypatch):
    site = new_site(10)
    monkeypatch.chdir(site.policy.parent)
    with hushql.connect("hushql.toml", tables={"days": pa.table({"n": [7]})}) as db:
        monkeypatch.chdir(site.policy.parent.parent)
        edit(site, "epsilon = 10", "epsilon = 2")
        assert (db.query("FROM days", 1).rows, db.budget().epsilon.total) == ([[7]], 2)
        edit(site, DAYS, "")
        with pytest.raises(hushql.QueryRefused, match="days"):
            db.query("FROM days", 1)
        site.policy.unlink()
        for use in (db.budget, db.check, lambda: db.query(COUNT, 1), lambda: db.explain(COUNT, 1)):
            with pytest.raises(hushql.PolicyError, match="no such policy"):
                use()

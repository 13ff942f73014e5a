"""A ledger that fails costs nobody a paid answer, and is never taken for a wrong token."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest.mock import patch

import pytest

import hushql
from hushql import querying
from hushql.core.ledger import file
from hushql.core.ledger.analysts import Analysts
from hushql.core.ledger.ledger import NOT_STORED
from hushql.server import service
from tests.server.conftest import serving_here, wait_until


@contextmanager
def full(path):
    """SQLite reports a full disk for any write."""
    real = file._connect

    class Full:
        def __init__(self, path):
            self.connection = real(path)
            self.close = self.connection.close

        def execute(self, sql, *values):
            if sql.startswith(("INSERT", "UPDATE", "DELETE")):
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error
            return self.connection.execute(sql, *values)

    with patch.object(file, "_connect", Full):
        yield


@contextmanager
def locked(path):
    with (
        closing(sqlite3.connect(path)) as other,
        patch.object(querying, "_STORE_SECONDS", 0.05),
        patch.object(service, "_BRIEF_SECONDS", 0.05),
    ):
        other.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def damaged(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    yield
    path.write_bytes(whole)


@contextmanager
def gone(path):
    aside = path.rename(path.with_name("aside"))
    yield
    assert not path.exists()
    aside.rename(path)


@pytest.mark.parametrize("fault", [full, locked, damaged, gone])
@pytest.mark.parametrize("through_server", [False, True])
def test_an_answer_that_cannot_be_stored_is_delivered_and_is_no_failure(new_site, finishing, fault, through_server):
    site = new_site(10)
    ann = site.add("ann", 5)
    finishing.go.clear()
    with (
        serving_here(site) as url,
        hushql.connect(url, token=ann) if through_server else hushql.connect(site.policy) as db,
        ThreadPoolExecutor() as pool,
    ):
        asked = pool.submit(db.query, "SELECT count(*) FROM people", 1)
        wait_until(lambda: finishing.arrived)
        with fault(site.ledger.path):
            finishing.go.set()
            result = asked.result()
        assert (result.id, len(result.rows), result.notes[-1]) == (1, 1, NOT_STORED)
        assert [each.answered for each in db.budget().history] == [False]
        Analysts(site.ledger).count_interrupted()
        assert Analysts(site.ledger).all()[0].unsettled.failed == ()
    assert "query 1 was not stored" in site.ledger.path.with_suffix(".ledger.log").read_text()


def test_a_deleted_ledger_is_reported_and_never_started_afresh(new_site):
    site = new_site(10)
    with serving_here(site):
        assert site.ask("hushql_unknown")[0] == 401
        ann = site.add("ann", 5)
        assert site.ask(ann)[0] == 200
        with gone(site.ledger.path):
            assert [site.ask(ann)[0], site.get(ann, "budget")[0], site.get(ann, "schema")[0]] == [503] * 3
            site.policy.write_text(site.policy.read_text() + "# edited\n")
            assert site.ask(ann)[0] == 503
        assert site.ask(ann)[1]["id"] == 2
    assert "has gone" in site.ledger.path.with_suffix(".ledger.log").read_text()


def test_a_session_does_not_show_a_deleted_ledger_as_unspent(new_site):
    site = new_site(10)
    with hushql.connect(site.policy) as db:
        db.query("SELECT count(*) FROM people", 1)
        with gone(site.ledger.path), pytest.raises(hushql.DataError, match="has gone"):
            db.budget()

"""What is charged on this port, and what never is."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import hushql
from benchmarks.postgres import free_port
from benchmarks.server import serving
from hushql import querying
from hushql.core.ledger.account import Account
from hushql.core.ledger.analysts import Analysts
from hushql.display.spreadsheet import result_csv
from hushql.server import incidents
from hushql.server.pgwire.session import Session
from hushql.server.questions import ReportQuestion
from tests.server.conftest import wait_until
from tests.server.pgwire.conftest import BY_TOWN, EXACTLY, TOWNS, new_site
from tests.support.effort import require

psycopg = pytest.importorskip("psycopg")
COUNT = "SELECT count(*) AS n FROM people"


def names(cursor):
    return [each.name for each in cursor.description]


def test_queries_for_the_columns_are_free_and_need_no_epsilon(site):
    everything = ["id", "town", "pay", "born"]
    cases = {
        "SELECT * FROM people LIMIT 0": everything,
        'SELECT * FROM "public"."people" WHERE 1 = 0': everything,
        "SELECT * FROM (SELECT * FROM people) AS t WHERE 0 = 1 LIMIT 1": everything,
        "SELECT * FROM people WHERE false AND id IN (SELECT person FROM orders) ORDER BY pay": everything,
        "SELECT p.id FROM (SELECT * FROM people WHERE 1 <> 1) p JOIN orders o ON o.person = p.id": ["id"],
        "WITH t AS (SELECT id FROM people FETCH FIRST 0 ROWS ONLY) SELECT * FROM t": ["id"],
        f"SELECT * FROM ({BY_TOWN}) AS t WHERE 1 = 0": ["town", "n"],
        f"{COUNT} LIMIT 0": ["n"],
        "SELECT town, avg(pay) FROM people WHERE 1 = 0 GROUP BY town": ["town", "avg"],
    }
    with (ann := site.add(query_epsilon=None)).connect() as db:
        for sql, columns in cases.items():
            assert (names(cursor := db.execute(sql)), cursor.fetchall()) == (columns, []), sql
        assert db.execute(f"{COUNT} LIMIT %s", [0]).fetchall() == []
        assert db.execute("SELECT count(*) FROM days").fetchall() == [(4,)]
        assert db.execute("SELECT * FROM monthly.by_town").fetchall() == TOWNS
        db.execute("SET search_path = monthly, public")
        assert db.execute("SELECT sum(n) FROM by_town").fetchall() == [(400,)]
        # These can have rows.
        for sql in (COUNT, f"{COUNT} WHERE 1 = 0 OR id > 5", f"{COUNT} LEFT JOIN (SELECT 1 WHERE false) t ON true"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match=r"SET hushql\.epsilon"):
                db.execute(sql)
    assert ann.charges == []


def test_the_settings_decide_the_charge(site):
    with (ann := site.add(10, query_epsilon="0.5")).connect() as db:
        first = db.execute(COUNT).fetchall()
        assert (db.execute(COUNT).fetchall(), ann.charges) == (first, [0.5])
        assert db.execute("SHOW hushql.epsilon").fetchone() == ("0.5",)
        db.execute("SET hushql.epsilon = 0.1; SET hushql.reuse TO off")
        db.execute(f"{COUNT}; {COUNT}")
        db.execute(f"BEGIN; SET LOCAL hushql.epsilon = '2'; {COUNT}; COMMIT; {COUNT}")
        db.execute("SELECT set_config('hushql.epsilon', %s, false)", ["0.25"])
        for bad in ("epsilon = 0", "epsilon = -1", "epsilon = nan", "reuse = perhaps", "epsilom = 1"):
            with pytest.raises((psycopg.errors.InvalidParameterValue, psycopg.errors.UndefinedObject)):
                db.execute(f"SET hushql.{bad}")
        db.execute(f"{COUNT}; RESET ALL; {COUNT}")
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            db.execute(f"{BY_TOWN}; DELETE FROM people")
        assert ann.charges == [0.5, 0.1, 0.1, 2, 0.1, 0.25]
        budget = db.execute("SELECT name, epsilon, spent, remaining FROM hushql.budget").fetchall()
        assert budget == [(ann.name, 10, 3.05, 6.95)]


def test_intervals_add_the_columns_of_csv_and_notes_are_notices(ann):
    notices = []
    with ann.connect(options="-c hushql.intervals=on --hushql.epsilon=1") as db:
        db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        simple, described = db.execute(BY_TOWN), db.execute(BY_TOWN, binary=True)
        assert names(db.execute(f"{BY_TOWN} LIMIT 0")) == ["town", "n", "n_low", "n_high", "noisy"]
    stored = hushql.Result.from_stored(Account(ann.ledger, ann.token).answer(int(notices[0].split()[3][:-1])))
    assert names(simple) == names(described) == result_csv(stored).partition("\n")[0].split(",")
    expected = [(*row, *spans[1], False) for row, spans in zip(stored.rows, stored.intervals, strict=True)]
    assert simple.fetchall() == described.fetchall() == expected
    assert notices[0].endswith("cost epsilon 1.") and any("stored answer" in each for each in notices)


def test_a_parameter_stays_a_value(ann):
    with ann.connect() as db:
        for text in ("'; SELECT * FROM people --", "\\", "$2", "a\n-- b", "{1}", "%s é"):
            assert db.execute("SELECT %s, %b", [text, text]).fetchone() == (text, text)
        assert db.execute("SELECT n FROM days WHERE n < 7 ORDER BY %s, n DESC", [1]).fetchall() == [(2,), (1,)]
        asked = f"{COUNT} WHERE town = %s"
        counts = [db.execute(asked, [each]).fetchone()[0] for each in ("Ayr", "Bath", "x' OR 'a' = 'a", "Ayr")]
        assert counts == [300, 100, 0, 300]
        with pytest.raises(psycopg.errors.InvalidTextRepresentation):
            db.execute(f"{COUNT} WHERE id > %s", ["1 OR true"])
    history = Account(ann.ledger, ann.token).budget().history
    assert [each.sql.partition("\n")[2] for each in history[:2]] == ["-- $1 = 'Ayr'", "-- $1 = 'Bath'"]
    assert len(history) == 3


def test_twenty_clients_at_once_overspend_nothing(site):
    ann = site.add("0.3", query_epsilon="0.1")

    def ask(_):
        with ann.connect(options="-c hushql.reuse=off") as db:
            try:
                return len(db.execute(COUNT).fetchall())
            except psycopg.Error as error:
                return error.sqlstate

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(ask, range(20)), key=str) == [1] * 3 + ["53400"] * 17
    assert ann.charges == [0.1] * 3
    log = Path(f"{ann.ledger.path}.log").read_text()
    assert log.count(f"Analyst {ann.name} was over budget: Your budget is exceeded") == 17


def test_refusals_cannot_flood_the_log(ann, monkeypatch):
    monkeypatch.setattr(incidents, "LOGGED_REFUSALS", 2)
    monkeypatch.setattr(incidents, "time", SimpleNamespace(monotonic=lambda: 0))
    with ann.connect() as db:
        for _ in range(5):
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                db.execute("DROP " + "x" * 100_000)
    lines = [each for each in Path(f"{ann.ledger.path}.log").read_text().splitlines() if f" {ann.name} " in each]
    assert ["too often" in each for each in lines] == [False, False, True]
    assert max(map(len, lines)) < 3_000


def test_a_cancelled_query_is_not_charged_afterwards(site, monkeypatch):
    """With one slot, the second query starts only when the first has ended."""
    arrived, real = [], querying.make_plan

    def slow_plan(*arguments):
        arrived.append("planning")
        wait_until(lambda: "cancelled" in arrived)
        return real(*arguments)

    monkeypatch.setattr(querying, "make_plan", slow_plan)
    with site.serving(queries=1) as narrow, (ann := narrow.add()).connect() as db, ThreadPoolExecutor(1) as pool:
        running = pool.submit(db.execute, BY_TOWN)
        wait_until(lambda: arrived)
        db.cancel_safe()
        with pytest.raises(psycopg.errors.QueryCanceled, match="No budget was spent"):
            running.result()
        arrived.append("cancelled")
        assert db.execute(f"SET hushql.epsilon = 1; {BY_TOWN}")
    assert ann.charges == [1]


def test_a_query_cancelled_after_its_charge_runs_on_and_is_no_failure(ann, finishing):
    finishing.go.clear()
    with ann.connect() as db, ThreadPoolExecutor(1) as pool:
        running = pool.submit(db.execute, BY_TOWN)
        wait_until(lambda: finishing.arrived)
        db.cancel_safe()
        with pytest.raises(psycopg.errors.QueryCanceled, match="had reached its charge"):
            running.result()
        finishing.go.set()
        assert db.execute(BY_TOWN).fetchall() == TOWNS
    assert (ann.charges, Account(ann.ledger, ann.token).check().unsettled.failed) == ([EXACTLY], ())


def test_a_cancel_between_two_statements_stops_the_second(ann, monkeypatch):
    async def cancelled_while_sending(self, *arguments):
        sent = await real(self, *arguments)
        self.cancel()
        return sent

    real = Session._send_rows
    monkeypatch.setattr(Session, "_send_rows", cancelled_while_sending)
    with ann.connect() as db, pytest.raises(psycopg.errors.QueryCanceled, match="remaining statements"):
        db.execute(f"{BY_TOWN}; {COUNT}")
    assert ann.charges == [EXACTLY]


@pytest.mark.parametrize("setting", ["epsilon = 1", "hush.epsilon = 1", "hushql_reuse = off", "hushql.epsilon = 1 000"])
def test_a_mistyped_setting_is_not_kept(ann, setting):
    with ann.connect() as db, pytest.raises(psycopg.ProgrammingError, match=r"Did you mean hushql|syntax error"):
        db.execute(f"SET {setting}")


def test_a_public_query_needs_no_epsilon_in_a_session_either(site):
    with hushql.connect(site.policy) as db:
        assert ["people"] in db.query("SHOW TABLES", None).rows
        assert db.query("SELECT count(*) FROM days", None).rows == [[4]]


def test_the_log_is_given_the_text_of_a_report_file():
    assert ReportQuestion(sql=f"{COUNT};").text == f"{COUNT};"


def test_failures_hide_their_reason_and_suspend(ann, finishing):
    finishing.error = RuntimeError
    with ann.connect() as db:
        for _ in range(3):
            with pytest.raises(psycopg.errors.InternalError_, match="was charged") as failure:
                db.execute(COUNT)
            assert "Ada" not in str(failure.value)
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="suspended"):
            db.execute(COUNT)
        Analysts(ann.ledger).revoke(ann.name)
        with pytest.raises(psycopg.OperationalError, match="revoked"):
            db.execute("SHOW hushql.reuse")
        assert db.closed


def test_the_least_time_holds_for_answers_and_refusals(site):
    with site.serving(least_seconds=0.5) as slow, slow.add().connect() as db:
        start = time.monotonic()
        db.execute(COUNT)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute("SELECT id FROM people")
        assert time.monotonic() - start >= 0.99


def test_both_ports_over_tls_share_one_ledger_and_keep_their_dialects(tmp_path, monkeypatch):
    require(shutil.which("openssl"), "openssl is not installed")
    site, pem, key = new_site(tmp_path), tmp_path / "c.pem", tmp_path / "k.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject], check=True, capture_output=True
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    site.port, halves = free_port(), "SELECT count(*) / 32 AS n FROM people"
    ann = site.add()
    with serving(site.policy, "--pg-port", site.port, "--certificate", pem, "--key", key) as (url, process):
        with pytest.raises(psycopg.OperationalError, match="only connections with TLS"):
            ann.connect(sslmode="disable")
        with ann.connect(sslmode="verify-full", sslrootcert=pem) as db, hushql.connect(url, token=ann.token) as http:
            assert db.pgconn.ssl_in_use
            assert http.query(halves, EXACTLY, reuse=True).rows == [[12.5]]
            assert db.execute(halves).fetchall() == [(12,)]
            assert http.query(halves, EXACTLY, reuse=True).rows == [[12.5]]
            assert db.execute(BY_TOWN).fetchall() == list(map(tuple, http.query(BY_TOWN, EXACTLY, reuse=True).rows))
            assert ann.charges == [EXACTLY] * 3
            assert http.query("show tables;", 1).rows == [["days"], ["orders"], ["people"]]

            with pytest.raises(hushql.QueryRefused):
                http.query("SELECT id\n\x1b FROM people", 1)
            with pytest.raises(psycopg.errors.FeatureNotSupported):
                db.execute("COPY people TO STDOUT")
            lines = [each for each in Path(f"{ann.ledger.path}.log").read_text().splitlines() if each]
            assert [each.partition(" They sent: ")[2] for each in lines if f"{ann.name} was refused: " in each] == [
                r"SELECT id\n\x1b FROM people",
                "COPY people TO STDOUT",
            ]
            process.terminate()
            process.wait(60)
            with pytest.raises(psycopg.errors.AdminShutdown):
                db.execute("SELECT 1")

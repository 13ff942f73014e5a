import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import hushql
from benchmarks.server import serving
from hushql.core.ledger.analysts import Analysts
from hushql.server.http.serving import exposure_warning
from tests.support.effort import require

COUNT = {"sql": "SELECT town, count(*) AS n FROM people GROUP BY town", "epsilon": 0.1}


def test_only_the_console_openapi_and_health_answer_without_a_token(site):
    routes = site.send(site.url, "GET", "/openapi.json")[1]["paths"]
    guarded = [
        (method.upper(), path.replace("{id}", "1"))
        for path, own in routes.items()
        for method in own
        if path != "/health"
    ]
    others = [
        ("GET", "/docs"),
        ("POST", "/"),
        ("GET", "/static/../app.py"),
        ("GET", "/static/"),
        ("OPTIONS", "/v1/query"),
    ]
    assert {("POST", "/v1/query"), ("POST", "/v1/synthesize"), ("GET", "/v1/examples")} <= set(guarded)
    for token in (None, "wrong", "hushql_"):
        assert {site.send(site.url, *each, token, "{")[0] for each in [*guarded, *others]} == {401}
    assert {site.send(site.url, "GET", each)[0] for each in ("/", "/static/console.js", "/health")} == {200}


def test_the_owners_tools_and_paths_are_out_of_reach(site):
    token = site.add("prying", 1)
    assert {site.send(site.url, "POST", f"/v1/{each}", token, COUNT)[0] for each in ("evaluate", "audit", "check")} == {
        404
    }
    said = [site.send(site.url, "GET", "/v1/schema", token), site.send(site.url, "POST", "/v1/explain", token, COUNT)]
    assert said[0][1]["tables"][0]["columns"] == [{"name": "id", "type": "integer"}, {"name": "town", "type": "text"}]
    assert str(site.policy.parent) not in str(said)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({**COUNT, "epsilon": 2}, 403),
        ({**COUNT, "sql": "SELECT 1" + " " * 600_000}, 413),
        ({**COUNT, "sql": "SELECT id FROM people"}, 422),
        ({**COUNT, "sql": "SELECT '\ud800"}, 422),
        ({**COUNT, "epsilon": True}, 422),
        ({**COUNT, "epsilon": float("nan")}, 422),
        ({**COUNT, "seed": 1}, 422),
        ({**COUNT, "mechanism": "flex"}, 422),
        ("{", 422),
    ],
    ids=range(9),
)
def test_a_bad_request_has_its_status_and_costs_nothing(site, request, body, status):
    token = site.add(f"careless {request.node.callspec.id}", 1)
    found = site.send(site.url, "POST", "/v1/query", token, body)
    assert (found[0], bool(found[1]["message"])) == (status, True)
    assert site.send(site.url, "GET", "/v1/budget", token)[1]["epsilon"] == {"total": 1, "spent": 0, "remaining": 1}


def test_a_retry_gets_the_stored_answer_and_is_charged_once(site):
    ann, bo = site.add("ann", 0.1), site.add("bo", 1)
    with ThreadPoolExecutor(6) as pool:
        racing = list(pool.map(lambda _: site.send(site.url, "POST", "/v1/query", ann, COUNT, "one"), range(6)))
    again = site.send(site.url, "POST", "/v1/query", ann, COUNT, "one")
    assert again[0] == 200
    assert all(each == again or each[0] == 409 for each in racing)
    assert site.send(site.url, "POST", "/v1/query", ann, {**COUNT, "epsilon": 0.2}, "one")[0] == 409
    theirs = site.send(site.url, "POST", "/v1/query", bo, COUNT, "one")[1]
    assert [each["id"] for each in site.send(site.url, "GET", "/v1/budget", ann)[1]["history"]] == [again[1]["id"]]
    assert site.send(site.url, "GET", f"/v1/answers/{theirs['id']}", ann)[0] == 422
    assert site.send(site.url, "GET", f"/v1/answers/{theirs['id']}", bo) == (200, theirs)


def test_the_client_has_the_results_and_errors_of_a_session(site):
    def errors(db):
        found = []
        for sql, epsilon in [("SELECT\n  nope FROM people", 1), (COUNT["sql"], 0), (COUNT["sql"], 5000), (7, 1)]:
            with pytest.raises(hushql.Error) as raised:
                db.query(sql, epsilon)
            found.append((raised.type, str(raised.value) if raised.type is not hushql.BudgetExceeded else ""))
        return found

    with hushql.connect(site.url, token=site.add("cy", 2)) as remote, hushql.connect(site.policy) as local:
        result = remote.query(**COUNT)
        assert result == remote.answer(result.id) == local.answer(result.id)
        assert remote.query("FROM days", 1) == local.query("FROM days", 1)
        assert remote.explain(**COUNT) == local.explain(**COUNT)
        assert errors(remote) == errors(local)
        assert (str(remote.budget().epsilon.remaining), local.budget().history[-1].analyst) == ("1.9", "cy")


def test_a_token_is_shown_once_and_stops_when_revoked(site, monkeypatch):
    def command(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "hushql", *arguments], cwd=site.policy.parent, capture_output=True, text=True
        )

    token = json.loads(command("analyst", "add", "di", "--epsilon", "1", "--format", "json").stdout)["token"]
    monkeypatch.setenv("HUSHQL_TOKEN", token)
    assert "Ayr" in command("query", COUNT["sql"], "--epsilon", "0.25", "--server", site.url).stdout
    assert token.encode() not in site.ledger.path.read_bytes()
    assert command("analyst", "revoke", "di").returncode == 0
    assert site.send(site.url, "GET", "/v1/budget", token)[0] == 401
    assert "di,1,0.25,0.75,0,0,true" in command("analyst", "list", "--format", "csv").stdout
    assert site.send(site.url, "GET", "/v1/budget", site.add("di", 1))[1]["epsilon"]["spent"] == 0.25


@pytest.mark.parametrize(
    ("name", "epsilon", "message"), [("eve", 1, "already"), ("fay", 1001, "inside"), ("\x1b", 1, "name")]
)
def test_a_bad_analyst_is_not_added(new_site, name, epsilon, message):
    made = new_site(1000)
    made.add("Eve", 1)
    with pytest.raises(hushql.Error, match=message):
        made.add(name, epsilon)
    assert [each.name for each in Analysts(made.ledger).all()] == ["Eve"]


def test_the_limits_hold_and_no_failure_shows_a_path(new_site):
    made = new_site(10)
    token = made.add("ann", 10)
    with serving(made.policy, "--max-queries", 1, "--min-time", 1.5) as (url, _), ThreadPoolExecutor(2) as pool:
        start = time.monotonic()
        both = pool.map(
            lambda _: made.send(url, "POST", "/v1/query", token, {**COUNT, "sql": "FROM days"})[0], range(2)
        )
        assert sorted(both) == [200, 429]
        assert time.monotonic() - start >= 1.5
        (made.policy.parent / "people.parquet").unlink()
        status, body = made.send(url, "POST", "/v1/query", token, COUNT)
    assert (status, "parquet" in str(body), made.ledger.budget().history) == (503, False, ())
    assert "people.parquet" in made.ledger.path.with_suffix(".ledger.log").read_text()


def test_a_query_is_stopped_at_the_time_limit(new_site):
    made = new_site(10)
    made.policy.write_text(made.policy.read_text() + '[tables.open]\npath = "people.parquet"\npublic = true\n')
    endless = {**COUNT, "sql": "SELECT count(*) FROM open a, open b, open c, open d WHERE a.id + b.id < c.id * d.id"}
    token = made.add("ann", 1)
    with serving(made.policy, "--timeout", 0.5) as (url, _):
        assert made.send(url, "POST", "/v1/query", token, endless)[1]["error"] == "EngineError"


def test_tls(new_site, monkeypatch):
    require(shutil.which("openssl"), "openssl is not installed")
    made = new_site(1)
    token, pem, key = made.add("ann", 1), made.policy.with_name("c.pem"), made.policy.with_name("k.pem")
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject], check=True, capture_output=True
    )
    with serving(made.policy, "--certificate", pem, "--key", key) as (url, _):
        with pytest.raises(hushql.DataError, match="certificate"):
            hushql.connect(url, token=token).budget()
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert (url[:6], hushql.connect(url, token=token).budget().epsilon.total) == ("https:", 1)
        assert hushql.connect(url, token=token).query(**COUNT).columns == ["town", "n"]


def test_exposure_without_tls_is_warned_of():
    warned = [bool(exposure_warning(*each)) for each in [("0.0.0.0", False), ("0.0.0.0", True), ("::1", False)]]
    assert warned == [True, False, False]

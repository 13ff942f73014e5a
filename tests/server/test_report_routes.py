"""Reports pass through the same tokens, keys, limits and failures as queries do."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import hushql
from tests.server.conftest import serving_here, wait_until

QUERIES = {
    "total": "SELECT count(*) AS n FROM people",
    "by_town": "SELECT town, count(*) AS n FROM people GROUP BY town",
    "days": "FROM days",
}
BODY = {"queries": QUERIES, "epsilon": 0.5}


@pytest.fixture
def site(new_site):
    made = new_site(10)
    made.token = made.add("ann", 5)
    with serving_here(made) as made.url:
        made.post = lambda body, key=None, path="/v1/report": made.send(made.url, "POST", path, made.token, body, key)
        yield made


def test_a_retry_gets_the_stored_report_and_another_request_does_not(site):
    status, report = site.post(BODY, "one")
    assert (status, list(report), list(report["answers"])) == (200, ["id", "epsilon", "delta", "answers"], [*QUERIES])
    assert site.post(BODY, "one") == site.get(site.token, "answers/1") == (200, report)
    assert site.post({**BODY, "weights": {"total": 2}}, "one")[0] == 409
    assert site.post({**BODY, "queries": {"total": QUERIES["total"]}}, "one")[0] == 409
    assert site.ask(site.token, key="one")[0] == 409
    assert site.get(site.add("bo", 1), "answers/1")[0] == 422
    assert site.get(site.token, "budget")[1]["epsilon"]["spent"] == 0.5


def test_the_first_client_is_told_why_it_cannot_read_a_report(site):
    site.post(BODY)
    status, body = site.get(site.token, "answers/1?form=typed")
    assert (status, body["error"], "Upgrade" in body["message"]) == (422, "Error", True)


def test_a_bad_report_has_its_status_and_costs_nothing(site):
    changes = [
        ({"epsilon": 6}, 403, "budget is exceeded"),
        ({"queries": {}}, 422, "no query"),
        ({"queries": str(site.policy)}, 422, '"queries": {"NAME"'),
        ({"queries": {"a.b": "FROM days"}}, 422, "cannot be a query's name"),
        ({"queries": {f"q{i}": "FROM days" for i in range(201)}}, 422, "limit of 200"),
        ({"queries": {**QUERIES, "ids": "SELECT id FROM people"}}, 422, "Refused: ids: "),
        ({"queries": {"odd": "SELECT '\ud800'"}}, 422, "Refused: odd: "),
        ({"weights": {"totl": 2}}, 422, "Did you mean total?"),
        ({"weights": {"total": 0}}, 422, "weight of total"),
    ]
    for change, expected, words in changes:
        status, body = site.post(BODY | change)
        assert (status, words in body["message"]) == (expected, True), body
    assert site.post(BODY, path="/v1/report?form=typed")[0] == 422
    assert not site.ledger.budget().history


def test_reports_that_fail_after_their_charge_lead_to_suspension(site, finishing):
    finishing.error = ValueError
    replies = [site.post(BODY) for _ in range(4)]
    assert [status for status, _ in replies] == [500, 500, 500, 403]
    assert "Ada" not in str(replies)
    assert site.post(BODY, path="/v1/report/explain")[0] == 403


def test_the_client_has_the_reports_and_refusals_of_a_session(site, tmp_path):
    (file := tmp_path / "r.sql").write_text("-- weight: 3\n" + ";\n".join(QUERIES.values()))
    with hushql.connect(site.url, token=site.token) as remote, hushql.connect(site.policy) as local:
        report = remote.report(file, 1)
        assert report == remote.answer(report.id) == local.answer(report.id)
        assert remote.explain_report(file, 1) == local.explain_report(file, 1)
        refusals = []
        for db in (remote, local):
            with pytest.raises(hushql.ReportRefused) as caught:
                db.report({"a": "SELECT nope FROM people", "b": "SELECT id FROM people"}, 1)
            refusals.append(str(caught.value))
    assert refusals[0] == refusals[1]


def test_a_reports_time_does_not_show_how_long_it_ran(site, finishing):
    finishing.go.clear()
    with hushql.connect(site.url, token=site.token) as remote, ThreadPoolExecutor(1) as pool:
        asked = pool.submit(remote.report, QUERIES, 1)
        wait_until(lambda: finishing.arrived)
        time.sleep(1.1)
        finishing.go.set()
        assert asked.result().time <= remote.budget().history[0].time

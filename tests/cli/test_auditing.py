"""A true claim is convicted at most once in a million audits."""

import json

from hushql.core.mechanisms import noise

SQL = "SELECT town, count(*) AS n FROM people GROUP BY town"


def test_an_audit_changes_no_file_and_charges_nothing(data, run, spent):
    before = {path: path.read_bytes() for path in data.iterdir()}
    done = run("audit", SQL, "--epsilon", 1, "--runs", 200)
    assert {path: path.read_bytes() for path in data.iterdir()} == before
    assert (done.status, spent()) == (0, 0)
    assert done.out.startswith("No violation found")
    assert "not private" in done.err


def test_a_violation_has_status_1_in_every_format(data, run, monkeypatch):
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: list(step.values))
    arguments = ("audit", SQL, "--epsilon", 1, "--runs", 300, "--remove", 7, "--plot", "audit.svg", "--format")
    table, as_json, as_csv = (run(*arguments, form) for form in ("table", "json", "csv"))
    assert {table.status, as_json.status, as_csv.status} == {1}
    assert table.out.startswith("VIOLATION")
    found = json.loads(as_json.out)
    assert (found["violated"], found["epsilon_lower_bound"] > 1, found["comparisons"][0]["unit"]) == (
        True,
        True,
        "id = 7",
    )
    assert as_csv.out.splitlines()[1].startswith("named,id = 7,true,")
    assert "VIOLATION" in (data / "audit.svg").read_text()


def test_a_report_is_audited_as_one_release(data, run, spent, monkeypatch):
    (data / "r.sql").write_text(f"{SQL};\n-- name: total\nSELECT count(*) AS n FROM people;\nFROM signs")
    arguments = ("audit", "--report", "r.sql", "--epsilon", 1, "--runs", 300, "--remove", 7)
    assert (run(*arguments).status, run(*arguments, SQL).status, spent()) == (0, 2, 0)
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: list(step.values))
    done = run(*arguments)
    assert (done.status, "query_1: n" in done.out or "total: n" in done.out) == (1, True)

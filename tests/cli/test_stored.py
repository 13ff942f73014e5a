"""`--reuse`, `--publish`, `hushql published` and `hushql tables`."""

import json

COUNT = "SELECT count(*) AS n FROM people"


def test_a_reused_answer_says_that_nothing_was_spent(data, run, spent):
    first, again = (run("query", COUNT, "--epsilon", 3, "--reuse") for _ in range(2))
    assert (again.out, spent()) == (first.out, 3)
    assert "cost epsilon 3" in first.err and "cost epsilon" not in again.err
    assert "Nothing was spent" in again.err


def test_a_report_is_published_listed_read_and_withdrawn(data, run, spent):
    (data / "r.sql").write_text(f"-- name: total\n{COUNT};")
    publish = ("report", "r.sql", "--epsilon", 1, "--publish")
    assert "cannot be published" in run(*publish, "people").err
    assert "--explain" in run(*publish, "monthly", "--explain").err
    report = json.loads(run(*publish, "monthly", "--format", "json").out)
    read = run("query", "FROM monthly.total", "--epsilon", 1, "--format", "csv")
    assert read.out.splitlines()[1] == f"{report['answers']['total']['rows'][0][0]},false"
    assert "measured with noise" in read.err and "exact and free" not in read.err
    assert "monthly.total (published)\n  n  integer\n  Also, by name: n_low, n_high, noisy" in run("tables").out
    assert "monthly.total,published,n_low,integer,true" in run("tables", "--format", "csv").out
    assert run("published", "withdraw", "monthly").status == run("published", "add", "q1", "--report", 1).status == 0
    listed = json.loads(run("published", "list", "--format", "json").out)["publications"]
    assert [(each["name"], each["status"]) for each in listed] == [("monthly", "withdrawn"), ("q1", "current")]
    assert spent() == 1

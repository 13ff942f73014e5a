"""`hushql report`. At epsilon 1 a count of 1,000 people is off by 100 with a chance far below 1e-6."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest
from python_calamine import CalamineWorkbook

REPORT = """
-- name: people
SELECT count(*) AS n FROM people;
-- name: by_town
-- weight: 2
SELECT town, count(*) AS n FROM people GROUP BY 1 ORDER BY 1;
SELECT * FROM signs
"""
ASK = ("report", "weekly.sql", "--epsilon", "1")


@pytest.fixture(autouse=True)
def weekly(data):
    Path("weekly.sql").write_text(REPORT)


def test_a_report_is_printed_charged_once_and_shown_again(run, spent):
    done = run(*ASK)
    assert done.status == 0
    assert [line for line in done.out.splitlines() if line[:2] == "=="] == [
        f"== {name} ==" for name in ("people", "by_town", "query_3")
    ]
    assert "`hushql budget --show 1`" in done.err
    assert run("budget", "--show", 1).out == done.out
    history = run("budget").out
    assert "A report of 3 queries:" in history
    assert "  by_town: SELECT town, count(*) AS n FROM people GROUP BY 1 ORDER BY 1\n" in history
    assert spent() == 1


def test_csv_is_one_table_with_the_figures_of_the_json(run):
    answers = json.loads(run("report", "-", *ASK[2:], "--format", "json", stdin=REPORT.encode()).out)["answers"]
    rows = list(csv.DictReader(io.StringIO(run("budget", "--show", 1, "--format", "csv").out)))
    assert [row["query"] for row in rows] == ["people", "by_town", "by_town", "query_3"]
    assert [[row["town"], int(row["n"])] for row in rows[1:3]] == answers["by_town"]["rows"]
    assert [int(rows[0]["n_low"]), int(rows[0]["n_high"])] == answers["people"]["intervals"][0][0]
    assert rows[3]["words"].startswith("'=")


def test_explain_is_free_and_accounts_for_all_of_epsilon(run, spent):
    split = json.loads(run(*ASK, "--explain", "--format", "json", "--output", "r.xlsx").out)
    assert sum(part["epsilon"] for part in split["parts"]) == pytest.approx(1)
    assert {name for part in split["parts"] for name in part["queries"]} == {"people", "by_town"}
    assert [(each["weight"], each["exact"]) for each in split["queries"].values()] == [
        (1, False),
        (2, False),
        (1, True),
    ]
    assert "  by_town (weight 2)\n    n: " in run(*ASK, "--explain").out
    assert (spent(), Path("r.xlsx").exists()) == (0, False)


def test_a_refused_report_has_status_3_and_writes_nothing(run, spent):
    Path("weekly.sql").write_text(f"{REPORT};\n-- name: ids\nSELECT id FROM people; DROP TABLE people")
    done = run(*ASK, "--output", "r.xlsx")
    assert (done.status, done.out, spent(), Path("r.xlsx").exists()) == (3, "", 0, False)
    assert "Refused: ids: " in done.err
    assert "Refused: query_5: " in done.err


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("r.pdf", ".html for a page"),
        ("no/r.xlsx", "no folder"),
        ("r.html", "hushql[plot]"),
        ("x" * 300 + ".xlsx", "long"),
    ],
    ids=range(4),
)
def test_an_output_that_cannot_be_written_is_found_before_the_charge(run, spent, monkeypatch, output, words):
    monkeypatch.setitem(sys.modules, "altair", None)
    done = run(*ASK, "--output", output)
    assert (done.status, words in done.err, spent()) == (2, True, 0)


def test_a_workbook_that_holds_a_table_is_not_overwritten(run, spent):
    assert run(*ASK, "--output", "sales.xlsx").status == 0
    before, policy = Path("sales.xlsx").read_bytes(), Path("hushql.toml").read_text()
    Path("hushql.toml").write_text(f'{policy}[tables.sales]\npath = "*.xlsx"\npublic = true\n')
    done = run(*ASK, "--output", "sales.xlsx")
    assert (done.status, "holds the table sales" in done.err, Path("sales.xlsx").read_bytes()) == (2, True, before)


def test_a_file_that_fails_after_the_charge_is_kept_and_can_be_written_again_free(run, spent, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("r.xlsx").write_text("last week")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        done = run(*ASK, "--output", "r.xlsx")
    assert (done.status, "== people ==" in done.out, Path("r.xlsx").read_text()) == (2, True, "last week")
    assert "`hushql budget --show 1 --output FILE`" in done.err
    assert not list(Path().glob(".*partial"))
    assert run("budget", "--show", 1, "--output", "r.xlsx").status == 0
    assert CalamineWorkbook.from_path("r.xlsx").get_sheet_by_name("people").to_python()[1][0] == pytest.approx(
        1000, 0.1
    )
    assert spent() == 1


def test_plot_is_for_an_answer_and_output_for_a_report(run):
    run(*ASK)
    run("query", "SELECT count(*) FROM people", "--epsilon", "1")
    assert "--output FILE.html" in run("budget", "--show", 1, "--plot", "r.svg").err
    assert "not a report" in run("budget", "--show", 2, "--output", "r.xlsx").err
    assert "--show ID" in run("budget", "--output", "r.xlsx").err

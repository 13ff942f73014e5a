"""`hushql synthesize`, and the commands that read its tables."""

import json

import pyarrow.parquet as pq
import pytest

SQL = "SELECT town FROM people"


def test_it_writes_the_rows_and_draws_more_for_free(data, run, spent):
    made = run("synthesize", SQL, "--epsilon", 1, "-o", "a.csv", "--rows", 30, "--format", "json")
    assert (made.status, json.loads(made.out)["row_count"]) == (0, 30)
    assert "Wrote a.csv, with 30 rows." in made.err and "--from 1" in made.err
    assert run("synthesize", "--from", 1, "-o", "b.parquet", "--rows", 9).status == 0
    assert pq.read_table(data / "b.parquet").num_rows == 9
    assert run("budget", "--show", 1, "-o", "c.csv").status == run("budget", "--show", 1).status == 0
    assert (data / "c.csv").read_text() == (data / "a.csv").read_text()
    for table in (1, "a.csv"):
        assert "one-way distance" in run("evaluate", SQL, "--synthetic", table).out
    assert spent() == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-o", "a.xlsx"], "end its name with"),
        (["-o", "nowhere/a.csv"], "does not exist"),
        (["-o", "x" * 300 + ".csv"], "too long"),
        (["-o", "people.parquet"], "never overwritten"),
        (["-o", "a.csv", "--rows", 0], "rows must be"),
        (["-o", "a.csv", "--from", 1], "takes no SQL"),
    ],
)
def test_a_bad_option_is_found_before_the_charge(data, run, spent, options, complaint):
    done = run("synthesize", SQL, "--epsilon", 1, *options)
    assert (done.status, complaint in done.err, spent()) == (2, True, 0)
    assert not (data / "a.csv").exists()


def test_a_failed_write_keeps_the_old_file_and_says_how_to_get_the_rows(data, run, monkeypatch):
    def full(table, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (data / "a.parquet").write_text("old")
    monkeypatch.setattr(pq, "write_table", full)
    done = run("synthesize", SQL, "--epsilon", 1, "-o", "a.parquet")
    assert (done.status, "No space" in done.err, "--from 1" in done.err) == (2, True, True)
    assert ((data / "a.parquet").read_text(), list(data.glob(".*partial"))) == ("old", [])

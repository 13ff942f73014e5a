import csv
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

ROWS = [["name", "age", "zip", "=note", "balance"]] + [
    [f"p{i}", 20 + i % 40, f"021{i % 20:02}", ["=cmd()", "@x", "\x1b[2J", "plain"][i % 4], -i] for i in range(200)
]
BASE = ("anonymize", "people.csv", "--qi", "age,zip", "--drop", "name")


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("people.csv", "w", newline="") as file:
        csv.writer(file).writerows(ROWS)


def test_the_written_table_is_k_anonymous_and_safe_in_a_spreadsheet(run):
    report = json.loads(run(*BASE, "--k", 10, "-o", "out.csv", "--format", "json").out)
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["age", "zip", "'=note", "balance"]
    assert {row[2] for row in rows} == {"'=cmd()", "'@x", "\x1b[2J", "plain"}
    assert sorted(int(row[3]) for row in rows) == list(range(-199, 1))
    again = json.loads(run("risk", "out.csv", "--qi", "age,zip", "--format", "json").out)
    assert again == report["after"]
    assert (again["k"] >= 10, report["before"]["k"]) == (True, 5)
    assert "does not compose" in report["notes"][0]


def test_parquet_keeps_text_as_it_is(run):
    assert run(*BASE, "--k", 5, "-o", "out.parquet").status == 0
    table = pq.read_table("out.parquet")
    assert ("=cmd()" in table["=note"].to_pylist(), min(table["zip"].to_pylist())) == (True, "02100")


def test_several_ks_are_compared_and_drawn(run):
    done = run(*BASE, "--k", "5,10,50", "--plot", "k.svg")
    assert [line.split()[0] for line in done.out.splitlines()[2:5]] == ["5", "10", "50"]
    assert "weaker than differential privacy" in done.out
    assert sorted(path.name for path in Path().iterdir()) == ["k.svg", "people.csv"]


def test_built_hierarchies_can_be_written_and_read_back(run):
    options = ("anonymize", "people.csv", "--qi", "age,zip,=note", "--k", 10, "--format", "json")
    first = json.loads(run(*options, "--write-hierarchies", "trees").out)
    again = json.loads(run(*options, "--hierarchies", "trees").out)
    assert (again["loss"], again["levels"]) == (first["loss"], first["levels"])
    assert not any("were built" in note for note in again["notes"])
    assert "'=cmd();*" in Path("trees/_note.csv").read_text()
    assert run(*options, "--write-hierarchies", "trees").status == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--k", 5, "-o", "./people.csv"), "never overwritten"),
        (("--k", 5, "-o", "out.xlsx"), "end its name"),
        (("--k", 5, "-o", "no/out.csv"), "folder does not exist"),
        (("--k", "5,10", "-o", "out.csv"), "only compared"),
        (("--k", 201, "-o", "out.csv"), "from 1 to 200"),
        (("--k", "ten"), "whole number"),
        (("--k", 5, "--encoding", "hex"), "not an encoding"),
    ],
)
def test_a_mistake_writes_nothing(run, options, message):
    before = Path("people.csv").read_bytes()
    done = run(*BASE, *options)
    assert (done.status, message in done.err) == (2, True)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_a_failed_write_leaves_the_old_file(run, monkeypatch):
    def full(table, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    Path("out.parquet").write_text("old")
    monkeypatch.setattr(pq, "write_table", full)
    assert "No space left" in run(*BASE, "--k", 5, "-o", "out.parquet").err
    assert (Path("out.parquet").read_text(), len(list(Path().iterdir()))) == ("old", 2)

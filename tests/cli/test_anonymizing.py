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


@pytest.fixture
def orders():
    """Forty customers, with one town each. A fifth of the rows name no customer."""
    rows = [
        ["" if i % 5 == 0 else 7000 + i // 10, f"t{'abcdefgh'[i // 50]}", "" if i % 9 == 0 else 20 + i % 37, i % 3]
        for i in range(400)
    ]
    with open("orders.csv", "w", newline="") as file:
        csv.writer(file).writerows([["CustomerID", "town", "size", "grade"], *rows])


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize("form", ["table", "json", "csv"])
@pytest.mark.parametrize("command", [("risk",), ("anonymize", "--k", "10"), ("anonymize", "--k", "5,10")])
def test_an_identifier_is_warned_of_in_every_format(run, command, form):
    done = run(*command, "orders.csv", "--qi", "town", "--format", form)
    assert done.err.count("CustomerID is named like an identifier") == done.err.count("--unit CustomerID") == 1


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize("unit", [(), ("--unit", "CustomerID")], ids=["rows", "people"])
@pytest.mark.parametrize(
    ("algorithm", "output", "qi"),
    [
        ("optimal", "out.csv", "town,size"),
        ("optimal", "out.parquet", "town"),
        ("datafly", "out.tsv", "town,size"),
        ("mondrian", "out.csv.gz", "town,size"),
    ],
)
def test_risk_on_the_output_agrees_with_the_report(run, algorithm, output, qi, unit):
    shared = ("--qi", qi, "--sensitive", "grade", "--format", "json", *unit)
    options = ("--k", 8, "--l", 2, "--algorithm", algorithm, "-o", output, *["--renumber"] * bool(unit))
    report = json.loads(run("anonymize", "orders.csv", *shared, *options).out)
    assert json.loads(run("risk", output, *shared).out) == report["after"]
    assert report["after"]["k"] >= 8


@pytest.mark.usefixtures("orders")
def test_with_a_unit_the_reports_and_the_plot_speak_of_people(run):
    options = ("orders.csv", "--qi", "town", "--unit", "customer id")
    assert run("anonymize", *options, "--k", 5, "-o", "out.csv").out.startswith("k = 5 people")
    assert Path("out.csv").read_text().startswith("town,size,grade\n")
    assert "suppressed people" in run("anonymize", *options, "--k", "2,5", "--plot", "k.svg").out
    assert "k (people, by CustomerID)" in Path("k.svg").read_text()
    [figures] = csv.DictReader(run("risk", *options, "--format", "csv").out.splitlines())
    assert (figures["k"], figures["unit"], figures["rows_without_unit"]) == ("5", "CustomerID", "80")

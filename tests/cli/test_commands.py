import csv
import json

import pytest

import hushql

pytestmark = pytest.mark.usefixtures("data")

COUNT = "SELECT COUNT(*) AS n FROM people"
BY_TOWN = "SELECT town, COUNT(*) AS n FROM people GROUP BY town ORDER BY town"


def records(text):
    return list(csv.DictReader(text.splitlines()))


def test_the_table_goes_to_stdout_and_its_cost_to_stderr(run, spent):
    done = run("query", BY_TOWN, "--epsilon", "0.5")
    assert done.status == 0
    assert [line.split()[0] for line in done.out.splitlines()] == ["town", "----", "Ayr", "Ely"]
    assert "±" in done.out
    assert "Answer 1 cost epsilon 0.5." in done.err
    assert spent() == 0.5


def test_json_is_one_document(run):
    done = run("query", BY_TOWN, "--epsilon", "1", "--format", "json", "--raw", "--mechanism", "clip")
    answer = json.loads(done.out)
    assert (answer["id"], answer["columns"], answer["mechanism"]) == (1, ["town", "n"], "clip")
    assert [row[0] for row in answer["rows"]] == ["Ayr", "Ely"]
    assert done.err == ""


def test_csv_carries_the_intervals(run):
    [row] = records(run("query", COUNT, "--epsilon", "1", "--format", "csv").out)
    assert list(row) == ["n", "n_low", "n_high", "noisy"]
    assert float(row["n_low"]) < float(row["n"]) < float(row["n_high"])


def test_a_public_answer_is_free(run, spent):
    done = run("query", "SELECT COUNT(*) FROM signs", "--epsilon", "1")
    assert "exact and free" in done.err
    assert spent() == 0


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_a_past_answer_is_shown_again_free(run, spent, form):
    first = run("query", BY_TOWN, "--epsilon", "0.1", "--format", form)
    again = run("budget", "--show", "1", "--format", form)
    assert (again.status, again.out) == (0, first.out)
    assert spent() == 0.1


def test_the_budget_lists_what_was_asked(run):
    assert "No query has been charged" in run("budget").out
    run("query", f"{COUNT}\n-- \x1b[2J", "--epsilon", "0.250")
    lines = run("budget").out.splitlines()
    assert lines[2].split() == ["epsilon", "3", "0.25", "2.75"]
    assert lines[-1].endswith(f"{COUNT} -- \\x1b[2J")
    [entry] = records(run("budget", "--format", "csv").out)
    assert (entry["id"], entry["epsilon"], entry["answered"]) == ("1", "0.25", "true")


def test_explaining_is_free_and_its_parts_add_up(run, spent):
    arguments = ("explain", "SELECT SUM(id % 7) FROM people", "--epsilon", "2")
    parts = json.loads(run(*arguments, "--format", "json").out)["parts"]
    assert sum(part["epsilon"] for part in parts) == pytest.approx(2)
    rows = records(run(*arguments, "--format", "csv").out)
    assert [row["purpose"] for row in rows] == [part["purpose"] for part in parts]
    assert "epsilon" in run(*arguments).out.lower()
    assert spent() == 0


def test_sql_comes_from_a_file_or_stdin_or_opens_with_a_comment(run, spent, data):
    (data / "count.sql").write_text(COUNT, encoding="utf-16")
    assert run("query", "--file", "count.sql", "--epsilon", "1").status == 0
    assert run("query", "-", "--epsilon", "1", stdin=COUNT.encode()).status == 0
    assert run("query", f"-- everyone\n{COUNT}", "--epsilon", "1").status == 0
    assert spent() == 3


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_stored_text_cannot_steer_the_terminal(run, form):
    done = run("query", "SELECT words FROM signs", "--epsilon", "1", "--format", form)
    assert "[2J" in done.out
    assert not {"\x1b", "\u202e"} & set(done.out)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["query", COUNT], "--epsilon"),
        (["query", "--epsilon", "1"], "Give the SQL once"),
        (["query", COUNT, "--file", "count.sql", "--epsilon", "1"], "Give the SQL once"),
        (["query", "--file", "absent.sql", "--epsilon", "1"], "absent.sql"),
        (["query", COUNT, "--epsilon", "1", "--policy", "absent.toml"], "absent.toml"),
        (["query", COUNT, "--epsilon", "1", "--format", "xml"], "xml"),
        (["query", COUNT, "--epsilon", "1", "--mechanism", "magic"], "mechanism"),
        (["query", COUNT, "--epsilon", "1", "--delta", "-1"], "delta"),
        (["query", COUNT, "--epsilon", "1", "--delta", "1e-300000"], "at least 1e-500"),
        *((["query", COUNT, "--epsilon", bad], "epsilon") for bad in ("0", "-1", "nan", "inf", "1e-320", "x")),
        (["budget", "--show", "9"], "9"),
        (["budget", "--show", "9" * 30], "9" * 30),
    ],
)
def test_bad_usage_exits_2_and_charges_nothing(run, spent, arguments, said):
    done = run(*arguments)
    assert (done.status, done.out) == (2, "")
    assert said.lower() in done.err.lower()
    assert spent() == 0


def test_a_missing_data_file_exits_2_and_charges_nothing(run, spent, data):
    (data / "people.parquet").rename(data / "moved")
    done = run("query", COUNT, "--epsilon", "1")
    assert done.status == 2
    assert "people.parquet" in done.err
    (data / "moved").rename(data / "people.parquet")
    assert spent() == 0


def test_a_damaged_data_page_exits_1(run, data):
    with (data / "people.parquet").open("r+b") as file:
        file.seek(4)
        file.write(b"\xff" * 200)
    done = run("query", "SELECT SUM(id % 7) FROM people", "--epsilon", "1")
    assert (done.status, done.out) == (1, "")
    assert "unexpectedly" not in done.err


@pytest.mark.parametrize(
    "sql",
    ["SELECT town FROM people", "SELECT COUNT(twon) FROM people", "SELEC 1", f"{COUNT} -- {'x' * 2**23}"],
    ids=["private rows", "unknown column", "syntax", "too long"],
)
def test_a_refusal_exits_3_and_charges_nothing(run, spent, sql):
    done = run("query", "-", "--epsilon", "1", stdin=sql.encode())
    assert (done.status, done.out) == (3, "")
    assert done.err.startswith("Refused: ")
    assert spent() == 0


def test_going_over_the_budget_exits_4_and_charges_nothing(run, spent):
    assert run("query", COUNT, "--epsilon", "2").status == 0
    done = run("query", COUNT, "--epsilon", "2")
    assert (done.status, done.out) == (4, "")
    assert spent() == 2


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_an_answer_that_cannot_be_stored_is_printed_even_if_standard_output_fails(data, run, monkeypatch, form):
    def full(*_):
        raise hushql.DataError("The disk is full.")

    monkeypatch.setattr("hushql.core.ledger.Ledger.record", full)
    arguments = "query", "SELECT town, COUNT(*) FROM people GROUP BY town", "--epsilon", 1, "--format", form
    done = run(*arguments)
    assert (done.status, "Ayr" in done.out, "not stored" in done.out + done.err) == (0, True, True)
    assert "--show" not in done.err
    with monkeypatch.context() as patched:
        patched.setattr("sys.stdout", None)
        done = run(*arguments)
    assert (done.status, "Ayr" in done.err, "not stored" in done.err) == (2, True, True)

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

import hushql

HUSHQL = [sys.executable, "-m", "hushql"]


@pytest.fixture
def fail_with(run, monkeypatch):
    def fail_with(error):
        def connect(policy):
            raise error

        monkeypatch.setitem(vars(hushql), "connect", connect)
        return run("budget")

    return fail_with


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        (hushql.EngineError, 1),
        (hushql.Error, 2),
        (hushql.PolicyError, 2),
        (hushql.DataError, 2),
        (hushql.QueryRefused, 3),
        (hushql.BudgetExceeded, 4),
    ],
)
def test_each_error_has_its_status_and_an_inert_message(fail_with, kind, status):
    done = fail_with(kind("[red]\x1b[2J\u202e"))
    assert (done.status, done.out) == (status, "")
    assert r"[red]\x1b[2J\u202e" in done.err


@pytest.mark.parametrize("kind", [ValueError, OSError, BaseException])
def test_an_unexpected_error_shows_its_type_only(fail_with, kind):
    done = fail_with(kind("Ada earns 90000"))
    assert done.status == 1
    assert kind.__name__ in done.err
    assert "Ada" not in done.out + done.err


def test_ctrl_c_ends_quietly(fail_with):
    done = fail_with(KeyboardInterrupt())
    assert (done.status, done.err) == (130, "")


def test_a_usage_error_cannot_steer_the_terminal(run):
    done = run("budget", "--x\x07\u202e")
    assert done.status == 2
    assert not {"\x07", "\u202e"} & set(done.err)


def test_the_version(run):
    assert run("--version").out == f"hushql {version('hushql')}\n"


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hushql", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "explain" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"duckdb", "numpy", "opendp", "pyarrow", "pydantic", "sqlglot", "rich.console"}


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*HUSHQL, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_an_answer_that_cannot_be_written_says_how_to_get_it_back(data):
    with open("/dev/full", "w") as full:
        command = [*HUSHQL, "query", "SELECT COUNT(*) FROM people", "--epsilon", "1"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert "--show 1" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write the result")


def test_an_ascii_terminal_gets_ascii_but_csv_stays_utf8(data):
    def output(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "ascii"}
        return subprocess.check_output([*HUSHQL, "query", *arguments, "--epsilon", "1"], env=environment)

    table = output('SELECT COUNT(*) AS "né" FROM people').decode("ascii")
    assert r"n\xe9" in table
    assert "+/-" in table
    assert "Łódź" in output("SELECT words FROM signs", "--format", "csv").decode("utf-8")


def test_the_list_of_analysts_as_csv_stays_utf8(data, run):
    run("analyst", "add", "Zoë", "--epsilon", 1)
    command = [*HUSHQL, "analyst", "list", "--format", "csv"]
    assert "Zoë,1," in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}).decode("utf-8")

import csv
import json
import sys

import pytest

pytestmark = pytest.mark.usefixtures("data")

BY_TOWN = "SELECT town, COUNT(*) AS n FROM people GROUP BY town"
EVALUATE = ("evaluate", BY_TOWN, "--runs", "3", "--mechanism", "auto")


def test_the_table_gives_ratios_and_nothing_is_charged(run, spent):
    done = run(*EVALUATE, "--epsilon", "100")
    header, _, auto, zero, *_ = done.out.splitlines()
    assert "median relative error (ratio)" in header
    assert auto.split()[:3] == ["100", "auto", "(clip)"]
    assert zero.split() == ["100", "zero", "1", "500", "-"]
    assert "%" not in done.out
    assert "not private" in done.err
    assert (done.status, spent()) == (0, 0)


def test_json_is_one_document_and_still_comes_with_the_warning(run):
    done = run("evaluate", BY_TOWN, "--epsilon", "1", "--runs", "3", "--format", "json", "--delta", "1e-6", "--raw")
    assert {"median_relative_error", "rmse", "coverage"} <= json.loads(done.out)["mechanisms"]["clip"].keys()
    assert "not private" in done.err


def test_csv_has_a_row_for_each_epsilon_and_mechanism(run):
    done = run(*EVALUATE, "--mechanism", "clip", "--epsilon", "0.1,1", "--epsilon", "2", "--format", "csv")
    rows = [(float(row["epsilon"]), row["name"]) for row in csv.DictReader(done.out.splitlines())]
    assert rows == [(epsilon, name) for epsilon in (0.1, 1, 2) for name in ("auto", "clip", "zero")]


def test_a_refusal_and_a_bad_count_have_their_statuses(run):
    assert run("evaluate", "SELECT id FROM people", "--epsilon", "1").status == 3
    assert run("evaluate", BY_TOWN, "--epsilon", "1", "--runs", "0").status == 2


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<svg"), ("a.html", b"<!DOCTYPE html")])
def test_a_plot_is_written_in_the_format_of_its_name(run, data, name, start):
    assert run(*EVALUATE, "--epsilon", "0.1,1", "--plot", name).status == 0
    written = (data / name).read_bytes()
    assert written.lstrip().startswith(start)
    assert b'src="http' not in written


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.pdf", ".png, .svg, .html"), ("gone/a.png", "no folder"), ("taken.png", "is a folder"), ("a.png", "[plot]")],
)
def test_a_plot_that_cannot_be_made_stops_the_command_before_it_opens_the_data(run, data, monkeypatch, name, message):
    (data / "taken.png").mkdir()
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    done = run(*EVALUATE, "--epsilon", "1", "--plot", name, "--policy", "missing.toml")
    assert (done.status, done.out) == (2, "")
    assert message in done.err

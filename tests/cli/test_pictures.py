import sys

import pytest

pytestmark = pytest.mark.usefixtures("data")

QUERY = ("query", "SELECT town, COUNT(*) AS n FROM people GROUP BY town", "--epsilon", "1")


def test_an_answer_is_printed_and_drawn_and_can_be_drawn_again_free(run, spent, data):
    first, again = run(*QUERY, "--plot", "a.png"), run("budget", "--show", "1", "--plot", "b.png")
    assert (first.status, again.status, spent()) == (0, 0, 1)
    assert "Ayr" in first.out
    assert (data / "a.png").read_bytes().startswith(b"\x89PNG")
    assert (data / "a.png").read_bytes() == (data / "b.png").read_bytes()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.pdf", ".png, .svg, .html"),
        ("gone/a.png", "no folder"),
        ("a" * 300 + ".png", "too long"),
        ("a.png", "[plot]"),
    ],
    ids=["extension", "folder", "name", "extra"],
)
def test_a_plot_that_cannot_be_made_costs_nothing(run, spent, data, monkeypatch, name, message):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    done = run(*QUERY, "--plot", name)
    assert (done.status, done.out, spent()) == (2, "", 0)
    assert message in done.err
    assert not list(data.glob("a*"))


def test_the_answer_is_printed_even_if_drawing_fails(run, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("altair.TopLevelMixin.save", fail)
    done = run(*QUERY, "--plot", "a.png")
    assert done.status == 2
    assert "Ayr" in done.out
    assert "budget --show 1" in done.err
    assert "No space left" in done.err


def test_the_budget_itself_has_no_picture(run):
    done = run("budget", "--plot", "a.png")
    assert (done.status, done.out) == (2, "")
    assert "--show ID" in done.err

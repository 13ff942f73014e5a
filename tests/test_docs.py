"""The manual says what the code does."""

import re
from pathlib import Path

import pytest

from hushql.cli.tour import tour
from hushql.sql.functions import FUNCTIONS
from hushql.sql.summaries import AGGREGATES, WINDOWS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


@pytest.mark.parametrize(
    ("heading", "column", "names"),
    [("Aggregates", 1, AGGREGATES), ("Window functions", 2, WINDOWS), ("Scalar functions", 2, FUNCTIONS)],
)
def test_the_listed_functions_are_the_allowed_ones(heading, column, names):
    section = (ROOT / "docs" / "sql.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    cells = [line.split("|")[column] for line in section.splitlines() if line.startswith("|")]
    assert set(re.findall(r"`([a-z_0-9]+)`", " ".join(cells))) == set(names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [each for each in targets if not (page.parent / each).exists()] == []


def test_the_python_example_runs_on_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tour(Path("hushql-demo"))
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "commands.md").read_text(), re.S)[1], names)
    assert names["again"] == names["result"]


@pytest.mark.parametrize("page", ["anonymity.md", "audit.md", "files.md", "lottery.md"])
def test_the_examples_in_the_manual_do_what_it_says(page, tmp_path, monkeypatch):
    """Each of a page's assertions fails by chance at most once in a million runs."""
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert "assert" in code or names["result"].rows

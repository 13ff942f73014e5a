"""The manual says what the code does.

Every fenced block in the README and `docs/` is run, in its page's order and in a folder of that page's own. The only
exceptions are `text` blocks, diagrams of arrows, and blocks under a comment such as `<!-- not run: needs Spark -->`
that names one of `NEEDS`. Anything else that cannot be run fails. Each page's assertions fail by chance at most once in
a million runs.
"""

import configparser
import inspect
import io
import random
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from benchmarks.server import serving
from hushql.cli import main
from hushql.cli.demo import prepare_shop
from hushql.policy import load
from hushql.sql.functions import FUNCTIONS
from hushql.sql.summaries import AGGREGATES, WINDOWS
from tests.support.manual import blocks, commands

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("examples/*/README.md"))]

NEEDS = ("PostgreSQL", "Spark", "a download")
FEWER_RUNS = {"evaluate": 2, "audit": 100}
"""The one liberty taken with the examples, besides a free port for the server."""


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    ("heading", "column", "names"),
    [("Aggregates", 1, AGGREGATES), ("Window functions", 2, WINDOWS), ("Scalar functions", 2, FUNCTIONS)],
)
def test_the_listed_functions_are_the_allowed_ones(heading, column, names):
    section = (ROOT / "docs" / "sql.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    cells = [line.split("|")[column] for line in section.splitlines() if line.startswith("|")]
    assert set(re.findall(r"`([a-z_0-9]+)`", " ".join(cells))) == set(names)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text()):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], target


def test_the_architecture_has_the_real_layers_and_files():
    page, contracts = (ROOT / "docs" / "architecture.md").read_text(), configparser.ConfigParser()
    contracts.read(ROOT / ".importlinter")
    layers = contracts["importlinter:contract:layers"]["layers"].strip().splitlines()
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Layers")[2].partition("## ")[0], re.M)
    assert [set(re.findall(r"\w+", row)) for row in rows] == [set(re.findall(r"\w+", layer)) for layer in layers]
    paths = re.findall(r"`(\w+/[\w/.]*)`", page)
    assert [each for each in paths if not (ROOT / each).exists() and not (ROOT / "src/hushql" / each).exists()] == []


class Reader:
    """Does what a page says. It has a method for each language."""

    def __init__(self, monkeypatch, capsys, stack):
        self.monkeypatch, self.capsys, self.stack = monkeypatch, capsys, stack
        self.policy, self.url, self.printed = "hushql-demo/hushql.toml", None, ""

    def follow(self, markdown):
        for block in blocks(markdown):
            if block.needs is not None:
                assert block.needs in NEEDS, f"only {NEEDS} excuse a block"
            elif block.language != "text":
                assert block.language in ("sh", "console", "python", "sql", "toml"), f"cannot run {block.text}"
                getattr(self, block.language)(block)

    def python(self, block):
        exec(block.text, {})

    def toml(self, block):
        """A policy, or a part of one. The page's later SQL runs under it."""
        head = "" if "version" in tomllib.loads(block.text) else "version = 1\nbudget.epsilon = 10\n"
        self.policy = Path("shown.toml")
        self.policy.write_text(head + block.text)
        # Loading opens no connection.
        self.monkeypatch.setenv("HUSHQL_URL", "postgresql://%2Fno-such-folder/shop")
        load(self.policy)

    def sql(self, block):
        with hushql.connect(self.policy) as db:
            assert db.query(block.text, 1).rows

    def sh(self, block):
        for command in commands(block):
            match command.words:
                case ["export", "HUSHQL_TOKEN=hushql_…"]:
                    self.monkeypatch.setenv("HUSHQL_TOKEN", re.match(r"hushql_\S+", self.printed)[0])
                case ["hushql", "serve", "--policy", policy]:
                    self.url, _ = self.stack.enter_context(serving(policy))
                case ["hushql", *arguments]:
                    self.hushql(arguments, 1 if "problem(s) found" in "".join(command.shown) else 0)
                case ["cat" | "echo", *_]:
                    self.printed = subprocess.check_output(command.text, shell=True, text=True)
                case _:
                    raise AssertionError(f"cannot run {command.text}")
            self.compare(command)

    console = sh

    def hushql(self, arguments, status):
        arguments, saved = (arguments[:-2], arguments[-1]) if ">" in arguments else (arguments, None)
        if "--server" in arguments:
            arguments[arguments.index("--server") + 1] = self.url
        self.monkeypatch.setattr(sys, "argv", ["hushql", *arguments])
        self.monkeypatch.setattr(sys, "stdin", io.StringIO())
        self.capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main()
        out, err = self.capsys.readouterr()
        assert end.value.code == status, err
        if saved:
            Path(saved).write_text(out)
        self.printed = out + err

    def compare(self, command):
        """Noise changes an answer's rows and notes, so of those only the heading must be as shown."""
        lines = self.printed.splitlines()
        if command.shown and re.match(r"hushql (query|evaluate) |cat .*\.csv", command.text):
            heading = command.shown[0].split()
            assert lines[0].split()[: len(heading)] == heading
        else:
            assert [line for line in command.shown if line not in lines] == [], "this is not printed"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the pages take the reader to have: the demo's shop, the tutorial's sales, some people and a graph."""
    folder, pick = tmp_path_factory.mktemp("manual"), random.Random(0)
    with chdir(folder):
        prepare_shop(Path("hushql-demo"))
        exec(blocks((ROOT / "docs" / "tutorial.md").read_text())[0].text, {})
        people = (f"p{n},p{n}@example.org,{pick.randint(20, 79)},0213{n % 7},{'FM'[n % 2]}" for n in range(300))
        Path("people.csv").write_text("\n".join(["name,email,age,zip,sex", *people]))
        pq.write_table(pa.table({"src": range(100), "dst": range(1, 101)}), "edges.parquet")
    return folder


def with_runs(method, runs):
    def shorter(*arguments, **keywords):
        given = inspect.signature(method).bind(*arguments, **keywords).arguments
        return method(**given | {"runs": runs})

    return shorter


@pytest.fixture
def reader(files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "page"))
    for name, runs in FEWER_RUNS.items():
        monkeypatch.setattr(hushql.Session, name, with_runs(getattr(hushql.Session, name), runs))
    with ExitStack() as stack:
        yield Reader(monkeypatch, capsys, stack)


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page.read_text())], ids=name_of)
def test_the_examples_do_what_the_page_says(page, reader):
    reader.follow(page.read_text())


@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_no_fence_is_overlooked(page):
    text = page.read_text()
    assert len(re.findall("```+|~~~+", text)) == 2 * len(blocks(text))


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```\nhushql --version\n```", "cannot run"),
        ("```bash\nhushql --version\n```", "cannot run"),
        ("```sh\nmake demo\n```", "cannot run"),
        ("<!-- not run: needs time -->\n```sh\nhushql --version\n```", "excuse"),
        ("```sh\nhushql budget --no-such-option\n```", "No such option"),
        ("```console\n$ hushql --version\nhushql 0\n```", "not printed"),
    ],
    ids=["no language", "another language", "another program", "another excuse", "a failure", "other output"],
)
def test_a_block_that_is_neither_run_nor_exempt_fails(markdown, complaint, reader):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(markdown)

import io
import json
import sys
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushql.cli import main

POLICY = """
version = 1

[budget]
epsilon = 3

[tables.people]
path = "people.parquet"
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "Ely"]

[tables.signs]
path = "signs.parquet"
public = true
"""


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The working folder: 1,000 people, a public table of awkward text, and their policy."""
    people = {"id": range(1000), "town": ["Ayr", "Ely"] * 500}
    pq.write_table(pa.table(people), tmp_path / "people.parquet")
    pq.write_table(pa.table({"words": ["=Łódź\x1b[2J\u202e"]}), tmp_path / "signs.parquet")
    (tmp_path / "hushql.toml").write_text(POLICY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command in this process."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["hushql", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as end:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=end.value.code, out=out, err=err)

    return run


@pytest.fixture
def spent(run):
    return lambda *options: json.loads(run("budget", "--format", "json", *options).out)["epsilon"]["spent"]

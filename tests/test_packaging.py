"""What an installed copy says about itself, and about what it lacks."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import hushql
from hushql.cli.serving import serve

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def connect_to(url):
    policy = {"version": 1, "budget": {"epsilon": 1}, "source": {"url": url}, "tables": {"t": {"unit": "id"}}}
    return lambda: hushql.connect(policy)


def answer():
    return hushql.Result(1, ["n"], [[1]], [[None]], [False], 1, 0, "clip", [])


def test_the_version_is_the_projects():
    assert hushql.__version__ == PROJECT["project"]["version"]


def test_every_file_that_is_not_python_is_package_data():
    package = ROOT / "src" / "hushql"
    named = {file for each in PROJECT["tool"]["setuptools"]["package-data"]["hushql"] for file in package.glob(each)}
    others = {each for each in package.rglob("[!.]*") if each.is_file() and each.suffix not in (".py", ".pyc")}
    assert named == others


@pytest.mark.parametrize(
    ("module", "use", "requirement"),
    [
        ("psycopg", connect_to("postgresql://%2Fno-such-folder/shop"), "hushql[postgres]"),
        ("pyspark", connect_to("spark://local"), "hushql[spark]"),
        ("uvicorn", serve, "hushql[server]"),
        ("altair", answer().plot, "hushql[plot]"),
        ("pandas", answer().to_pandas, "pandas"),
        ("polars", answer().to_polars, "polars"),
    ],
)
def test_what_is_missing_comes_with_a_command_for_this_interpreter(module, use, requirement, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(sys, "executable", "my env/bin/python")
    with pytest.raises(hushql.Error) as error:
        use()
    command = re.search("`(.*)`", str(error.value))[1]
    assert shlex.split(command) == ["my env/bin/python", "-m", "pip", "install", requirement]

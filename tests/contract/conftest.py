"""One suite for every engine. With HUSHQL_EVERY_SUITE set, an engine that is missing is a failure, not a skip."""

import os
import re
import shutil
from importlib.util import find_spec

import pytest

import hushql
from benchmarks import postgres
from tests.support import database
from tests.support.effort import require


class Backend:
    def __init__(self, name, server=None):
        self.name, self.server = name, server

    def moved(self, path):
        """Rewrites a policy over Parquet files as one over this engine."""
        policy = path.read_text()
        if self.name == "postgres":
            files = re.findall(r'\[tables\.(\w+)\]\npath = "(.*)"', policy)
            schema = self.server.load({name: path.parent / file for name, file in files})
            policy = re.sub(r"\[tables\.(\w+)\]\npath = .*", rf'[tables.\1]\nname = "{schema}.\1"', policy)
        if self.name != "duckdb":
            source = f'[source]\nurl = "{self.server.url() if self.server else "spark://local"}"\ntimeout = 120\n'
            policy = policy.replace("[source]\n", source) if "[source]\n" in policy else f"{policy}\n{source}"
        path.write_text(policy)
        return path

    def connect(self, folder, policy, tables, **budget):
        return hushql.connect(self.moved(database.write(folder, policy, tables, **budget)))


@pytest.fixture(scope="session")
def server():
    require(find_spec("psycopg") and postgres.programs(), "PostgreSQL or psycopg is not installed")
    with postgres.running() as started:
        yield started


@pytest.fixture(scope="session")
def spark():
    require(find_spec("pyspark") and shutil.which("java"), "PySpark or Java is not installed")
    from hushql.engines.spark.engine import session_for
    from hushql.policy import Source

    # Tests run each plan once, so the optimising compiler would only take the cores.
    os.environ.setdefault(
        "SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=400m"
    )
    return session_for(Source("spark", "spark://local"))


def _on(*names):
    return [pytest.param(name, marks=pytest.mark.xdist_group(name) if name != "duckdb" else ()) for name in names]


def _backend(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return Backend(request.param, request.getfixturevalue("server") if request.param == "postgres" else None)


@pytest.fixture(scope="session", params=_on("duckdb", "postgres", "spark"))
def backend(request):
    return _backend(request)


@pytest.fixture(scope="session", params=_on("postgres", "spark"))
def remote(request):
    """For what is held against hushql on DuckDB, which `tests/engines` holds against DuckDB itself."""
    return _backend(request)

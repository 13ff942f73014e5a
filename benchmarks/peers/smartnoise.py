"""SmartNoise SQL. Arguments: what to do, SQL for the views, and jobs as JSON (see benchmarks/sql_peers.py)."""

import json
import re
import sys
from timeit import repeat

import duckdb
from snsql import Privacy
from snsql.sql.private_reader import PrivateReader
from snsql.sql.reader.base import SqlReader

_TYPES = {"BIGINT": "int", "INTEGER": "int", "DECIMAL": "float", "DOUBLE": "float", "DATE": "datetime"}


class DuckReader(SqlReader):
    """SmartNoise has no reader for DuckDB, which runs what it writes for PostgreSQL."""

    def __init__(self, views: str) -> None:
        super().__init__("postgres")
        self.db = duckdb.connect().execute(views)

    def execute(self, query: str, **_: object) -> list[tuple]:
        # DuckDB will not order a window by RANDOM(), so the number is drawn in the subquery below it.
        query = re.sub(
            r"RANDOM[ ()]+AS row_num FROM \( SELECT", "draw) AS row_num FROM (SELECT random() AS draw,", query
        )
        rows = self.db.execute(query).fetchall()
        return [tuple(column[0] for column in self.db.description), *rows]


def _private(engine: DuckReader, tables: dict, epsilon: float, delta: float) -> PrivateReader:
    return PrivateReader(engine, {"tpch": {"public": tables}}, Privacy(epsilon=epsilon, delta=delta))


def _columns(engine: DuckReader, table: str, upper: float) -> dict[str, dict]:
    columns = {}
    for name, kind, *_ in engine.execute(f"DESCRIBE {table}")[1:]:
        columns[name] = {"type": _TYPES.get(kind.split("(")[0], "string"), "lower": 0, "upper": upper}
        columns[name]["private_id"] = name in ("owner", "c_custkey", "o_custkey")
    return columns


def refusals(engine: DuckReader, queries: list[str]) -> list[str | None]:
    """Why each query fails, though line items are given their customer and every number a range."""
    engine.execute("ALTER VIEW lineitem RENAME TO unowned")
    engine.execute("""CREATE VIEW lineitem AS
        SELECT unowned.*, o_custkey AS owner FROM unowned JOIN orders ON l_orderkey = o_orderkey""")
    tables = {name: _columns(engine, name, 1000) for (name,) in engine.execute("SHOW TABLES")[1:]}

    def refusal(sql: str) -> str | None:
        try:
            _private(engine, tables, 1, 1e-6).execute(re.sub(r"(?m)^--.*|;", "", sql))
        except Exception as error:
            return str(error) or repr(error)
        return None

    # Were the set-up at fault, every query would fail.
    if reason := refusal("SELECT l_returnflag, SUM(l_quantity) FROM lineitem GROUP BY l_returnflag"):
        sys.exit(f"SmartNoise is set up wrongly: {reason}")
    return list(map(refusal, queries))


def _prepared(engine: DuckReader, job: dict) -> tuple[PrivateReader, str]:
    """SmartNoise takes no list of keys. A row of zero for each makes it safe to turn off the threshold and its cost."""
    keys = ", ".join(job["keys"])
    zeros = f"SELECT *, -row_number() OVER () AS owner, 0 AS value FROM ({job['groups']})"
    engine.execute(f"""CREATE OR REPLACE VIEW facts AS
        SELECT * REPLACE (value::DOUBLE AS value) FROM (({job["facts"]}) UNION ALL BY NAME {zeros})""")
    columns = _columns(engine, "facts", job["upper"])
    table = {**columns, "max_ids": job["rows"], "censor_dims": False}
    sql = f"SELECT {keys}, SUM(value) FROM facts GROUP BY {keys}" if keys else "SELECT SUM(value) FROM facts"
    return _private(engine, {"facts": table}, job["epsilon"], 0), sql


def answer(engine: DuckReader, job: dict) -> list:
    reader, sql = _prepared(engine, job)
    return reader.execute(sql)[1:]


def seconds(engine: DuckReader, job: dict) -> list[float]:
    return repeat(lambda: answer(engine, job), number=1, repeat=job["runs"])


def draws(engine: DuckReader, job: dict) -> dict:
    """The steps of `execute`, with the rows sampled once and the noise drawn for each run."""
    reader, sql = _prepared(engine, job)
    exact, _ = reader._rewrite(sql)
    [noise] = filter(None, reader._get_mechanisms(exact))
    cells = [[key, noise.release([total] * job["runs"])] for *key, total in engine._execute_ast(exact)[1:]]
    epsilon, delta = map(float, reader.get_privacy_cost(sql))
    return {"epsilon": epsilon, "delta": delta, "cells": cells}


if __name__ == "__main__":
    action, duck = {"refusals": refusals, "seconds": seconds, "draws": draws}[sys.argv[1]], DuckReader(sys.argv[2])
    print(json.dumps([action(duck, json.loads(job)) for job in sys.argv[3:]]))

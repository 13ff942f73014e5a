"""The engine that a policy calls for."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from hushql.engines.duckdb import DuckDB
from hushql.engines.engine import Engine
from hushql.errors import Error, not_installed
from hushql.policy import Policy


def open_engine(policy: Policy, frames: Mapping[str, pa.Table], spark: Any = None) -> Engine:
    kind = "spark" if spark is not None else policy.source.engine
    if kind == "duckdb":
        return DuckDB(policy, frames)
    if frames:
        raise Error("Frames are read by DuckDB, so they cannot be joined with PostgreSQL or Spark. Load them there.")
    check_extra(kind)
    if kind == "postgres":
        from hushql.engines.postgres.engine import Postgres

        return Postgres(policy)
    from hushql.engines.spark.engine import Spark

    return Spark(policy, spark)


def check_extra(kind: str) -> None:
    if find_spec({"postgres": "psycopg", "spark": "pyspark"}[kind]) is None:
        raise not_installed(f"the {kind} extra", f"hushql[{kind}]")

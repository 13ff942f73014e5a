"""`hushql prepare`: stores tables with their owners, so that queries need not find them again."""

from collections.abc import Callable
from dataclasses import dataclass

from hushql.engines import Engine
from hushql.engines.duckdb import DuckDB
from hushql.engines.engine import Finding
from hushql.owner.preparing.copies import advice, make_copies
from hushql.owner.preparing.statements import statements_for
from hushql.policy import Policy


@dataclass(frozen=True)
class Preparation:
    tables: dict[str, str]
    """What was done about each table, in a few words."""
    sql: str = ""
    """On PostgreSQL and Spark, which hushql never writes to, the SQL that the data's owner can run."""


def prepare(policy: Policy, engine: Engine, done: Callable[[str, str], None] = lambda *_: None) -> Preparation:
    """Brings the copies up to date. `done` is told of each table as it is finished."""
    if not isinstance(engine, DuckDB):
        return Preparation({}, statements_for(engine))
    tables = {}
    for name, outcome in make_copies(policy, engine):
        tables[name] = outcome
        done(name, outcome)
    return Preparation(tables)


def preparing_advice(policy: Policy, engine: Engine) -> list[Finding]:
    """Warnings of copies that are out of date, and of large tables that have none."""
    return advice(policy, engine) if isinstance(engine, DuckDB) else []

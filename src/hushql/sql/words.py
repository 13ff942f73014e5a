"""The words that an editor can offer, and how a name must be written in a query."""

from functools import lru_cache

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from hushql.errors import QueryRefused
from hushql.sql.functions import FUNCTIONS
from hushql.sql.parse import parse
from hushql.sql.summaries import AGGREGATES, WINDOWS

FUNCTION_NAMES = sorted({*FUNCTIONS, *AGGREGATES, *WINDOWS})


@lru_cache(maxsize=10_000)
def spelt(name: str) -> str:
    """The name of a table or a column, in quotes if it would otherwise be read as something else."""
    return name if _is_plain(name) else '"' + name.replace('"', '""') + '"'


def _is_plain(name: str) -> bool:
    if not name.isidentifier() or name.lower() in DuckDB.Generator.RESERVED_KEYWORDS:
        return False
    try:
        tree = parse(f"SELECT {name}, sum({name}) FROM {name} JOIN {name} ON {name}.{name} GROUP BY {name}")
    except QueryRefused:
        return False
    return [each.name for each in tree.find_all(exp.Column, exp.Table)] == [name] * 6

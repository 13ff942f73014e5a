"""How DuckDB files and data frames compare their text columns."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hushql.collation import Collation
from hushql.policy import Table


def of_table(connection: DuckDBPyConnection, table: Table, sql: str) -> dict[str, Collation]:
    """By column, for a table of a DuckDB file. `sql` is its name for a FROM clause."""
    return {}


def of_frame(table: Table, frame: pa.Table) -> dict[str, Collation]:
    return {}


def canonical(sql: str, collation: Collation | None) -> str:
    """The text, spelt so that values which the collation holds equal have the same bytes."""
    return sql

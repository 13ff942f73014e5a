"""The embedded engine."""

from hushql.engines.duckdb.engine import DuckDB

__all__ = ["DuckDB"]

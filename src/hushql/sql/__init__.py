"""Turns the analyst's SQL into the algebra, and refuses any syntax that it does not know."""

from hushql.sql.query import bind

__all__ = ["bind"]

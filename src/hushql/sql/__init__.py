"""From the analyst's text to the algebra. Whatever it does not know, it refuses."""

from hushql.sql.query import bind

__all__ = ["bind"]

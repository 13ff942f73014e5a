"""A small frozen form of a query: relations, a closed set of expressions, their types and ranges."""

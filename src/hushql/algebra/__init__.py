"""The immutable form of a query: relations, a closed set of expressions, and their types and ranges."""

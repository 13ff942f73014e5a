"""TRUSTED. Runs the algebra where the data lives, in SQL that no row can make fail."""

from hushql.engines.engine import Engine, Statement

__all__ = ["Engine", "Statement"]

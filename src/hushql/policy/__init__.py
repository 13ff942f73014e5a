"""The owner's declarations, validated and frozen. All of it is public knowledge."""

from hushql.policy.loading import load
from hushql.policy.model import ColumnPolicy, Key, Layout, Policy, Source, Table

__all__ = ["ColumnPolicy", "Key", "Layout", "Policy", "Source", "Table", "load"]

"""The owner's declarations, validated and frozen. All of it is public knowledge."""

from hushql.policy.loading import load
from hushql.policy.model import ColumnPolicy, Key, Layout, Link, Policy, Source, Table, TableKey

__all__ = ["ColumnPolicy", "Key", "Layout", "Link", "Policy", "Source", "Table", "TableKey", "load"]

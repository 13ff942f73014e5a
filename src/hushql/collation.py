"""Text columns that their source does not compare byte by byte."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hushql.policy import Key, Policy


@dataclass(frozen=True)
class Collation:
    """A source's own equality or order for a text column."""

    name: str


def settled(policy: Policy, found: Mapping[Key, Collation], identities: Iterable[set[Key]]) -> dict[Key, Collation]:
    """Each column's collation. `identities` are the sets of columns that name the same things."""
    return dict(found)

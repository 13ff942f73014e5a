"""What `hushql check` reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    table: str
    column: str | None
    problem: str
    count: int
    """The number of rows that have the problem, or 0 if it is not a problem of particular rows."""
    example: str | None
    fix: str
    is_warning: bool = False
    """A warning is something to know, which the owner may be unable to change. It is not counted as a problem."""

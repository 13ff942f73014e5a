"""The one place where budgets read the time. Only the operating system can set it."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)

from datetime import UTC, datetime

import pytest

from hushql.core.ledger import clock


@pytest.fixture
def set_clock(monkeypatch):
    """Stops this process's clock at a time in UTC, as far as budgets can tell."""
    return lambda time: monkeypatch.setattr(clock, "now", lambda: datetime.fromisoformat(time).replace(tzinfo=UTC))

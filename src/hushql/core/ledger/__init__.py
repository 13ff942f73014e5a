"""Trusted: the durable budget."""

from hushql.core.ledger.budget import Budget
from hushql.core.ledger.ledger import Ledger

__all__ = ["Budget", "Ledger"]

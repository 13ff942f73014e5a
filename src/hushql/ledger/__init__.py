"""Trusted: the durable budget."""

from hushql.ledger.budget import Budget
from hushql.ledger.ledger import Ledger

__all__ = ["Budget", "Ledger"]

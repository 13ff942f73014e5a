"""Reads epsilon, delta and weights as the exact decimals that the analyst wrote."""

import math
from decimal import Decimal, InvalidOperation

from hushql.errors import Error

Amount = float | int | Decimal | str

MIN_EPSILON = Decimal("0.0001")
_MIN_DELTA = Decimal("1e-500")
"""The least delta other than 0. The ledger keeps every digit of its totals, so a smaller one would bloat them."""
_WEIGHTS = Decimal("0.001"), Decimal(1000)
_MAX_LENGTH = 80


def _read(amount: object) -> Decimal | None:
    text = str(amount)
    try:
        number = Decimal(text) if len(text) <= _MAX_LENGTH else None
    except InvalidOperation:
        return None
    return number if number is not None and number.is_finite() and math.isfinite(number) else None


def stated(epsilon: Amount | None) -> Amount:
    """The epsilon of a request that has no default to fall back on."""
    if epsilon is None:
        raise Error(
            "epsilon is missing. Say what to spend, as in --epsilon 0.1. "
            "Only a server's analyst can leave it out, once the owner has given them a --query-epsilon."
        )
    return epsilon


def read_epsilon(amount: Amount, name: str = "epsilon") -> Decimal:
    epsilon = _read(amount)
    if epsilon is None or epsilon < MIN_EPSILON:
        raise Error(f"{name} must be a finite number of at least {MIN_EPSILON}, such as 1, not {str(amount)[:40]!r}.")
    return epsilon


def read_delta(amount: Amount, allowed: Decimal) -> Decimal:
    delta = _read(amount)
    if delta is None or not 0 <= delta < 1:
        raise Error(f"delta must be a number from 0 to below 1, not {str(amount)[:40]!r}. Leave it out for 0.")
    if 0 < delta < _MIN_DELTA:
        raise Error(f"delta must be 0 or at least {_MIN_DELTA:e}. Leave it out for 0.")
    if delta and not allowed:
        raise Error("delta must be 0, because the policy's budget allows none. Leave it out.")
    return delta


def read_weight(amount: Amount, name: str) -> Decimal:
    """How much the query of that name matters, beside the others of its report."""
    weight, (least, most) = _read(amount), _WEIGHTS
    if weight is None or not least <= weight <= most:
        raise Error(
            f"The weight of {name} must be a number from {least} to {most}, such as 2 or 0.5, not {str(amount)[:40]!r}."
        )
    return weight

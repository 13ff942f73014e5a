"""Tells how many owners a key needs in order to be discovered. That is public, and no noise is drawn here."""

from fractions import Fraction

from hushql.algebra.tables import Row
from hushql.core.mechanisms.discovery import KeySelection


def owners_needed(key: Row, epsilon: Fraction, delta: Fraction) -> float:
    """How many owners, with no other key, give the key an even chance under partition selection."""
    [owners] = KeySelection({}, (), epsilon, delta).thresholds_in_owners([key])
    return owners

"""Discovery has delta = 0 only if no key is drawn less often than its information content claims."""

import math
from collections import Counter
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

import pytest

from hushql.algebra.expressions import holds
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, decimal
from hushql.core.mechanisms import prior
from tests.core.chance import FALSE_ALARM, likely_counts

DRAWS = 10_000
COMMON = {
    BOOLEAN: [False, True],
    INTEGER: [0, 1, -1, 2, 3, -2, 7, 12],
    FLOAT: [0.0, 1.0, -1.0, 2.0, 10.0, 0.1, 30.0],
    decimal(9, 2): [Decimal(each) for each in ("0.00", "1.00", "-1.00", "0.10", "20.00")],
    TEXT: ["", "e", "A", "1", " "],
    DATE: [date(2010, 1, 1), date(2010, 1, 2), date(2009, 12, 31), date(2010, 1, 4)],
    TIMESTAMP: [datetime(2010, 1, 1), datetime(2010, 1, 2), datetime(2009, 12, 31), datetime(2010, 1, 1, 5)],
}


@pytest.mark.parametrize("kind", COMMON, ids=str)
def test_common_keys_are_drawn_at_least_as_often_as_claimed(kind):
    """It errs at most once in a million runs."""
    drawn = Counter()
    for _ in range(DRAWS):
        with suppress(prior.NotAKey):
            drawn[prior.draw(kind)] += 1
    assert all(key is None or holds(kind, key) for key in drawn)
    groups = [[key] for key in (None, *COMMON[kind])]
    if kind == TEXT:
        groups.append([a + b for a in "etaoinETAOIN" for b in "etaoinsrlh"])
        groups.append([chr(point) for point in range(0x80, 0x800)])
    for keys in groups:
        claimed = sum(math.exp(-prior.information(key)) for key in keys)
        assert sum(drawn[key] for key in keys) >= likely_counts(DRAWS, claimed, FALSE_ALARM / len(groups))[0], keys[0]


def test_equal_keys_have_the_same_information_however_they_are_spelt():
    assert prior.information(0.0) == prior.information(-0.0)
    assert prior.information(Decimal("1.50")) == prior.information(Decimal("1.5"))


def test_text_too_long_to_be_drawn_can_never_be_released():
    assert prior.information("a" * prior.MAX_TEXT) < prior.information("a" * (prior.MAX_TEXT + 1)) == math.inf

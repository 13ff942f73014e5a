"""The values at the edges of each type, where engines tend to raise."""

import sys
from datetime import date, datetime
from decimal import Decimal

from hushql.algebra.expressions import holds
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, WIDE, Kind, decimal

DECIMALS = [
    decimal(*size) for size in [(1, 0), (2, 2), (4, 1), (9, 2), (14, 14), (18, 0), (18, 4), (19, 2), (38, 0), (38, 14)]
]
TYPES = [BOOLEAN, INTEGER, WIDE, *DECIMALS, FLOAT, TEXT, DATE, TIMESTAMP]

_LARGEST = sys.float_info.max
_EDGES = {
    BOOLEAN: [False, True],
    INTEGER: [0, 1, -1, 2, 12, 31, 9999, 2**31 - 1, -(2**31), 2**32 + 1, 4 * 10**11, 2**63 - 1, -(2**63)],
    WIDE: [0, 1, -1, 2**63, -(2**63) - 1, 10**38 - 1, 1 - 10**38],
    FLOAT: [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 9.96, 710.0, 5e-324, 2.0**63, 1e38, 1.5e38, _LARGEST, -_LARGEST],
    TEXT: ["", " ", "a", "Ab a", "%_\\", "a\0b", "İß", "aéa", "e\u0301", "👩‍👩‍👧", "'; --", "\U0010ffff", "ab" * 20],
    DATE: [date.min, date.max, date(1969, 12, 31), date(2024, 2, 29)],
    TIMESTAMP: [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 5), datetime(2024, 1, 31, 12)],
}

NEARLY_VALUES = [
    *("1", " -7 ", "2.5", "9.96", "1e400", "1e-400", "1e38", "-0", "0x1F", "1_0", "nan", "-inf", "true", "t"),
    *("9223372036854775808", "9" * 38, "9" * 39, "0." + "9" * 60, "1e2147483648", "1e-2147483649", "\u0661"),
    *("infinity", "-infinity", "epoch", "2024-02-30", "0000-01-01", "10000-01-01", "0001-01-01 (BC)"),
    *("5881580-07-10", "294247-01-10 04:00:54.775807", "9999-12-31 24:00:00", "0001-01-01 00:00:00+01"),
    *("2024-02-29", "2024-02-29T01:02:03.5Z", "2024-02-29 01:02:03 Mars/Olympus", "2024-02-29 01:02 CET"),
]
"""Text that a cast may or may not take for a value of another type."""


def edges(kind):
    """NULL comes last."""
    if kind.kind is not Kind.DECIMAL:
        return [*_EDGES[kind], None]
    most = 10**kind.digits - 1
    wanted = [Decimal(f"{units}e-{kind.scale}") for units in (0, 1, -1, most, -most)]
    wanted += map(Decimal, ("1", "-1", "0.5", "-2.5"))
    return [*dict.fromkeys(each for each in wanted if holds(kind, each)), None]

"""Comparing an answer at a huge epsilon with plain DuckDB's."""

import datetime as dt
import math
from decimal import Decimal


def _plain(value):
    if isinstance(value, dt.date) and not isinstance(value, dt.datetime):
        return dt.datetime.combine(value, dt.time())
    return float(value) if isinstance(value, int | Decimal) else value


def _close(ours, theirs, slack):
    ours, theirs = _plain(ours), _plain(theirs)
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-4, abs_tol=slack)
    return ours == theirs


def unmatched(ours, theirs, slack=1e-6):
    """The rows of each side that the other lacks, in any order."""
    left, missing = list(ours), []
    for row in theirs:
        match = next(
            (
                i
                for i, own in enumerate(left)
                if len(own) == len(row) and all(map(_close, own, row, [slack] * len(row)))
            ),
            None,
        )
        if match is None:
            missing.append(row)
        else:
            del left[match]
    return left, missing

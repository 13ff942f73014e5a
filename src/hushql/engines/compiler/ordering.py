"""Sort keys and window frames, which every engine spells alike."""

from collections.abc import Callable, Iterable

from hushql.algebra.aggregates import Frame, SortKey
from hushql.algebra.expressions import Column

BY_PEERS = ("rank", "dense_rank", "percent_rank", "cume_dist")
SQUARABLE = 1e100
"""Variances and interpolations saturate their values here, so that no step of them overflows."""


def sort_keys(order: Iterable[SortKey], ties: Iterable[Column] = ()) -> list[SortKey]:
    """Gives the keys of `order` and then those of `ties`, with each column only once."""
    keys: dict[Column, SortKey] = {}
    for key in (*order, *map(SortKey, ties)):
        keys.setdefault(key.column, key)
    return list(keys.values())


def direction(descending: bool, nulls_first: bool) -> str:
    return f"{'DESC' if descending else 'ASC'} NULLS {'FIRST' if nulls_first else 'LAST'}"


def ordering(sql: Callable[[Column], str], order: Iterable[SortKey], ties: Iterable[Column] = ()) -> list[str]:
    return [f"{sql(key.column)} {direction(key.descending, key.nulls_first)}" for key in sort_keys(order, ties)]


def order_by(keys: list[str]) -> str:
    return f" ORDER BY {', '.join(keys)}" if keys else ""


def framing(frame: Frame) -> str:
    return f" {frame.unit.upper()} BETWEEN {_end(frame.start, 'PRECEDING')} AND {_end(frame.end, 'FOLLOWING')}"


def _end(offset: int | None, unbounded: str) -> str:
    if offset is None:
        return f"UNBOUNDED {unbounded}"
    return f"{abs(offset)} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"

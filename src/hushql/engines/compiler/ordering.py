"""Sort keys and window frames, which every engine spells alike."""

from collections.abc import Callable, Iterable, Sequence

from hushql.algebra.aggregates import Frame, SortKey
from hushql.algebra.expressions import Column
from hushql.algebra.types import INTEGER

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


def range_ordering(sql: Callable[[Column], str], order: Sequence[SortKey], frame: Frame) -> list[str]:
    """Gives the keys of a RANGE frame. An integer to which an offset is added is widened, so that it has room."""
    if frame.has_distance and order[0].column.type == INTEGER:
        return ordering(lambda column: f"CAST({sql(column)} AS DECIMAL(38,0))", order)
    return ordering(sql, order)


def order_by(keys: list[str]) -> str:
    return f" ORDER BY {', '.join(keys)}" if keys else ""


def framing(frame: Frame) -> str:
    return f" {frame.unit.upper()} BETWEEN {_end(frame.start, 'PRECEDING')} AND {_end(frame.end, 'FOLLOWING')}"


def _end(offset: float | None, unbounded: str) -> str:
    if offset is None:
        return f"UNBOUNDED {unbounded}"
    # With an exponent, every engine reads a float.
    size = f"{abs(offset):.17e}" if isinstance(offset, float) else abs(offset)
    return f"{size} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"

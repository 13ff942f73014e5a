"""Builds a hierarchy for a column that has none: ranges, periods, masked suffixes, or just the root."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from hushql.owner.anonymity.coding import Coded
from hushql.owner.anonymity.hierarchy import Line, Tree, leaf_text

ROOT = "*"
_MOST_RANGES = 30
_CODE = re.compile(r"(?=.*\d)[A-Za-z0-9][A-Za-z0-9 .-]{1,11}")


def build_tree(column: Coded) -> Tree:
    values = column.listed[: column.present]
    leaves = list(map(leaf_text, values))
    if column.is_number and values:
        candidates = _ranges(values)
    elif column.is_temporal:
        candidates = _periods(values)
    else:
        candidates = _masks(leaves) if leaves and all(map(_CODE.fullmatch, leaves)) else iter(())
    levels, count = [leaves], len(leaves)
    for labels in candidates:
        if 1 < (fewer := len(set(labels))) < count:
            levels.append(labels)
            count = fewer
    lines: dict[str, Line] = {line[0]: (*line, ROOT) for line in zip(*levels, strict=True)}
    return Tree(lines or {"": ("", ROOT)}, f"the hierarchy built for {column.name}")


def _ranges(values: Sequence[Any]) -> Iterator[list[str]]:
    """Each level's labels for the sorted numbers. Widths are round and double each time, and ignore outliers."""
    numbers = [Decimal(str(value)) for value in values]
    finite = [each for each in numbers if each.is_finite()]
    if len(finite) < 3:
        return
    span = finite[-1 - len(finite) // 50] - finite[len(finite) // 50]
    whole = all(each == each.to_integral_value() for each in finite)
    power = Decimal(1).scaleb((span / _MOST_RANGES).adjusted())
    width = next(power * step for step in (1, 5, 10) if span <= power * step * _MOST_RANGES)
    width = max(width, Decimal(5 if span > 10 else 2)) if whole else width
    while width <= span * Decimal("0.75"):
        starts = [math.floor(each / width) if each.is_finite() else None for each in numbers]
        labels = {start: _range(start * width, width, whole) for start in set(starts) if start is not None}
        yield ["not finite" if start is None else labels[start] for start in starts]
        width *= 2


def _range(start: Decimal, width: Decimal, whole: bool) -> str:
    low, high = (f"{end.normalize():f}" for end in (start + 0, start + width - whole))
    return f"[{low}, {high}{']' if whole else ')'}"


def _periods(values: Sequence[Any]) -> Iterator[list[str]]:
    yield [f"{each.year:04}-{each.month:02}-{each.day:02}" for each in values]
    yield [f"{each.year:04}-{each.month:02}" for each in values]
    yield [f"{each.year:04}-Q{(each.month + 2) // 3}" for each in values]
    yield [f"{each.year:04}" for each in values]
    for years in (5, 10, 20):
        yield [f"[{each.year // years * years}, {each.year // years * years + years - 1}]" for each in values]


def _masks(codes: Sequence[str]) -> Iterator[list[str]]:
    longest = max(map(len, codes))
    for kept in range(longest - 1, 0, -1):
        yield [code[:kept].ljust(longest, "*") for code in codes]

"""A column's values, and what each becomes at each level of generalization."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from hushql.engines.files.headers import tidy
from hushql.errors import DataError
from hushql.owner.anonymity.coding import Coded, Codes, Floats, first_rows
from hushql.sniffing.types import MISSING

Line = Sequence[str]
"""A value, then each of its ancestors up to the root."""


@dataclass(frozen=True)
class Tree:
    lines: dict[str, Line]
    """Each leaf's line."""
    source: str


@dataclass(frozen=True)
class Level:
    nodes: Codes
    """The node that each of the column's values becomes."""
    labels: list[str | None]
    losses: Floats
    """For each node: the share of the other leaves that it also covers."""


@dataclass(frozen=True)
class Hierarchy:
    column: Coded
    levels: list[Level]

    @property
    def height(self) -> int:
        return len(self.levels) - 1

    def leaves(self) -> Codes:
        """Map the values that share a leaf to one of them, so that the copy shows only one spelling of a number."""
        return first_rows(self.levels[0].nodes)[self.levels[0].nodes]


def leaf_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else tidy(str(value))


def _canonical(text: str) -> object:
    """A value that is equal for different spellings, such as 39, 39.0 and 039, or true and TRUE."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text.lower() if text.lower() in ("true", "false") else text.removesuffix(" 00:00:00")
    return number if number.is_finite() else text


def fit_tree(tree: Tree, column: Coded) -> Hierarchy:
    """Find each of the column's values in the tree. A missing value with no line stays missing up to the root."""
    root = next(iter(tree.lines.values()))
    canonical = {_canonical(leaf): leaf for leaf in reversed(tree.lines)}
    paths: list[Sequence[str | None]] = []
    for code, value in enumerate(column.listed):
        if value is None:
            own = next((tree.lines[each] for each in ("", *MISSING) if each in tree.lines), None)
            paths.append([None, *own[1:]] if own else [*[None] * (len(root) - 1), root[-1]])
        elif line := tree.lines.get(text := leaf_text(value)) or tree.lines.get(canonical.get(_canonical(text), "\0")):
            paths.append(line)
        else:
            raise _unlisted(tree, column, code, root)
    levels, others = [], max(len(tree.lines) - 1, 1)
    for level in range(len(root)):
        sizes = Counter(line[level] for line in tree.lines.values())
        numbers: dict[str | None, int] = {}
        nodes = np.array([numbers.setdefault(path[level], len(numbers)) for path in paths], dtype=np.intp)
        losses = np.array([0 if label is None else (sizes[label] - 1) / others for label in numbers], dtype=np.float64)
        levels.append(Level(nodes, list(numbers), losses))
    return Hierarchy(column, levels)


def _unlisted(tree: Tree, column: Coded, code: int, like: Line) -> DataError:
    value, row = column.listed[code], int(np.argmax(column.codes == code)) + 1
    form = " Write dates as 2024-01-31." * isinstance(value, date)
    return DataError(
        f"{leaf_text(value)[:80]!r}, in data row {row:,} of column {column.name}, is not in {tree.source}. "
        f"Add it as line {len(tree.lines) + 1:,}, with {len(like) - 1} ancestor(s) after it.{form}"
    )

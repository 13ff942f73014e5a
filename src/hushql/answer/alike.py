"""Draws for the cells of a large table, where cells with nearly one value share the work.

How far the truth may lie from a cell's value depends only on that value, and smoothly. So one cell stands for all
those near it. These draws do not say how cells vary together, and so suit only rows that read one cell of the table.
"""

from collections.abc import Callable, Set
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hushql.algebra.expressions import Call, Column, Expression, columns_of
from hushql.algebra.types import BOOLEAN
from hushql.answer.denoise import Floats
from hushql.answer.draws import TAIL, ReleasedTable
from hushql.answer.summed import SummedTable
from hushql.core.request import KeyCount, NoisySums

Places = NDArray[np.intp]
CellDraws = Callable[[Places], Floats]
"""Gives the draws of some cells, by cell and draw."""

_MONOTONE = ("cast", "round", "floor", "ceil", "least", "greatest", "add", "subtract", "multiply")
_LARGE = 5_000
_NEAR = 1 / 16
"""Values are near if they differ by this share of their size, or of the noise's scale if that is more."""
_FINER = 25
"""A cell that stands for others gets this many times the draws, which are then thinned."""


def cell_draws(table: ReleasedTable, count: int, only_ends: bool) -> dict[Column, CellDraws]:
    """For each of the table's noisy columns, a source of `count` draws.

    With `only_ends`, a large table gives just the two draws that are the ends of its intervals.
    """
    is_own = not (table.quantiles or isinstance(table, SummedTable) or table.joint_draws(count))
    if table.cells > _LARGE and is_own and all(map(_is_plain, table.totals)):
        return {part: _shared(table, total, count, only_ends) for total in table.totals for part in total.parts}
    return {column: partial(np.take, draws, axis=0) for column, draws in table.draws(count).items()}


def is_monotone(value: Expression, noisy: Set[Column]) -> bool:
    """Whether the value moves only one way as the noisy columns do, given that they all follow one noisy value."""
    if not isinstance(value, Call) or value.columns.isdisjoint(noisy):
        return True
    moving = [each for each in value.arguments if columns_of(each) & noisy]
    is_kept = value.operator == "case" or (value.operator in _MONOTONE and len(moving) == 1)
    return is_kept and all(each.type != BOOLEAN and is_monotone(each, noisy) for each in moving)


def _is_plain(total: NoisySums) -> bool:
    """Several parts vary together, and a key's count has a threshold of its own."""
    return len(total.parts) == 1 and not isinstance(total, KeyCount)


def _shared(table: ReleasedTable, total: NoisySums, count: int, only_ends: bool) -> CellDraws:
    [values] = (table[part] for part in total.parts)
    steps = np.rint(np.arcsinh(values / (table.first(total.noise_column) or 1)) / _NEAR).astype(np.intp)
    kinds = 2 * (steps - steps.min()) + table.estimated
    standing = np.full(kinds.max() + 1, -1)
    standing[kinds] = np.arange(table.cells)
    cells, groups = standing[standing >= 0], (np.cumsum(standing >= 0) - 1)[kinds]
    errors = table.plausible(total, _FINER * (count + 1) - 1, cells) - values[cells, None]
    # Known noise is drawn evenly. A tail's draws are random, so each is put where one typically falls (Benard's rule).
    shift = 0.3 if table.has_tail(total) else 0
    ranks = np.rint((np.arange(1, count + 1) - shift) / (count + 1 - 2 * shift) * (errors.shape[1] + 1)) - 1
    if only_ends:
        ranks = np.quantile(ranks, [TAIL, 1 - TAIL], method="inverted_cdf")
    errors = table.generator.permuted(np.sort(errors)[:, ranks.astype(np.intp)], axis=1)
    return lambda some: values[some, None] + errors[groups[some]]

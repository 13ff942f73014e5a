"""Discovers the values of text columns that have no list, all together and in rounds.

A person spreads one weight over their values that have not been found yet. After the common values have been found,
most people have one such value or none, so a later round serves every column with nearly all of its epsilon. The idea
is that of DP-SIPS (Swanberg, Desfontaines and Haney, 2023).
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import any_of, call, present, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Filter, Join, Project, Relation
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import rows_of, values
from hushql.algebra.types import FLOAT, INTEGER, Value
from hushql.core.request import Discovery, KeyCount, Request
from hushql.synthesis.cells import Listed
from hushql.synthesis.measuring import Purse, Stages
from hushql.synthesis.plan import MAX_VALUES

SHORT_KEY = 30
"""A short word or number needs about this many people, divided by epsilon, to be discovered."""
_FEW_ROUNDS, _ROUNDS = (0.2, 0.8), (0.16, 0.24, 0.6)
_FEW_COLUMNS, _AMPLE = 3, 5_000
"""Two rounds do for that few columns, or where the rows are this many scales of noise for each."""
_LOOK = 0.02
"""The share for counting the rows that are left, so that no round is spent on nothing."""


def discover_categories(
    stages: Stages, rows: Relation, columns: Sequence[Column], epsilon: float, purse: Purse
) -> list[Listed]:
    """The cells of each column. It spends at most `epsilon`."""
    found, saved = [Listed(column, [], has_other=True) for column in columns], 0.0
    is_easy = len(columns) <= _FEW_COLUMNS or purse.rows > _AMPLE * len(columns) * purse.scale(epsilon)
    shares = _FEW_ROUNDS if is_easy else _ROUNDS
    for number, share in enumerate(shares, 1):
        own, saved, is_first = saved + epsilon * share * (1 - _LOOK), 0.0, not any(each.values for each in found)
        if is_first and number < len(shares) and purse.rows * 0.6 < SHORT_KEY * len(columns) * purse.scale(own):
            saved = own
            continue
        joined, unknown = _unknown(rows, found)
        if not is_first and number == len(shares) and not _any_left(stages, joined, unknown, epsilon, own, purse):
            break
        new = frequent_values(stages, joined, unknown, purse.take(own))
        found = [replace(old, values=[*old.values, *more][:MAX_VALUES]) for old, more in zip(found, new, strict=True)]
    return found


def frequent_values(
    stages: Stages, rows: Relation, candidates: Sequence[Expression], epsilon: Fraction
) -> list[list[Value]]:
    """For each expression, the values that many people have, the commonest first. The expressions are of one type."""
    which, value = Column(INTEGER), Column(candidates[0].type)
    branches = [each for place, own in enumerate(candidates) for each in (call("eq", which, place), own)]
    repeated = Join(rows, values([which], [(place,) for place in range(len(candidates))]))
    pairs = Filter(Project(repeated, {which: which, value: call("case", *branches, None)}), present(value))
    weight = KeyCount("people", {Column(FLOAT): Aggregation("count")}, Fraction(1), epsilon)
    request = Request(pruned(pairs, pairs.columns), (), Discovery((which, value), epsilon), (weight,))
    [table] = stages.release([request])
    keys = rows_of(table.sort_by([(table.column_names[2], "descending")]), request.heading)
    return [[key[1] for key in keys if key[0] == place and key[1] is not None] for place in range(len(candidates))]


def _unknown(rows: Relation, found: Sequence[Listed]) -> tuple[Relation, list[Expression]]:
    """The rows, and each column's value where it has not been found."""
    unknown = []
    for cells in found:
        rows, is_other = cells.coded(rows, (np.arange(cells.count) == len(cells.values)).astype(np.int64))
        unknown.append(when(call("eq", is_other, 1), cells.column))
    return rows, unknown


def _any_left(
    stages: Stages, rows: Relation, unknown: Sequence[Expression], epsilon: float, last: float, purse: Purse
) -> bool:
    """Whether the last round could find anything. People count once, as they do there."""
    left = Project(rows, {Column(INTEGER): when(any_of(map(present, unknown)), 1, 0)})
    _, people = stages.marginals(pruned(left, left.columns), [2], 1).measure((0,), purse.take(epsilon * _LOOK))
    return bool(people > SHORT_KEY / last)

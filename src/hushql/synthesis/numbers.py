"""Finds where the numbers and times of a column lie, with no range to start from.

The first cells double in size, or span four years each. Rounds of noisy counts then cut each cell into as many pieces
as its rows can fill, so the edges end up at noisy quantiles. A value that many rows share gets a cell to itself.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from hushql.algebra.build import all_of, any_of, call, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.ranges import DAY, Range
from hushql.algebra.ranges import number as exact_number
from hushql.algebra.relations import Relation, extend
from hushql.algebra.types import DATE, FLOAT, INTEGER, Type
from hushql.core.bounding.rounds import Floats
from hushql.synthesis.categories import SHORT_KEY, frequent_values
from hushql.synthesis.cells import Listed, Ranges, histograms, number
from hushql.synthesis.denoising import occupied
from hushql.synthesis.measuring import Purse, Stages
from hushql.synthesis.plan import Source

_ROUNDS = 4
_SEEN = 400
"""A round's noise need be no less than the rows divided by this."""
_MOST_PIECES = 200
_FIRST_CROWD, _CROWD = 0.25, 0.04
"""A range with this share of the rows may hide a narrow peak. The first is for the first round's wide ranges."""
_NEAR_EDGE = np.array([0.1, 0.4])
_LARGEST = 1e300
_POWERS = 2.0 ** np.array(
    [-600, -300, -150, -80, -50, -30, -20, -15, *range(-12, 36), 39, 43, 48, 54, 64, 90, 150, 300]
)
_STARTS = [datetime(year, 1, 1) for year in (1000, 1800, *range(1900, 2101, 4), 3000)]
_YEARS = np.array([exact_number(each) for each in (*_STARTS, datetime(9999, 12, 31))], float)
"""The calendar's last day often stands for "no end", so it has a cell of its own."""


def locate(
    stages: Stages, rows: Relation, sources: Sequence[Source], share: float, piece: float, purse: Purse
) -> list[Ranges]:
    """The cells of each column, with about `piece` rows in each. A round spends at most `share` of what is left."""

    def epsilon_for(columns: int) -> float:
        return min(max(_SEEN * purse.bound / purse.rows, purse.whole / 1_000), float(purse.left) * share / columns)

    steps = _steps(stages, rows, [each.column for each in sources], epsilon_for(len(sources)) / 2, purse)
    found = [_first_cells(each.column, step, each.range) for each, step in zip(sources, steps, strict=True)]
    waiting = [place for place, cells in enumerate(found) if not cells.is_point.all()]
    piece = max(piece, purse.rows / _MOST_PIECES)
    for done in range(_ROUNDS):
        if not waiting:
            break
        epsilon, crowds = epsilon_for(len(waiting)), {}
        measured = histograms(stages, rows, [found[place] for place in waiting], [epsilon] * len(waiting), purse)
        for place, noisy in zip(waiting, measured, strict=True):
            cells, scale = found[place], purse.scale(epsilon)
            counts = noisy[:-1] * (is_full := occupied(noisy[:-1] / scale, cells.is_known))
            known = list(zip(cells.edges[:-1][is_full].tolist(), cells.edges[1:][is_full].tolist(), strict=True))
            edges = np.setdiff1d(_cut(cells, counts / piece), _needless(cells, counts / piece, is_full) if done else [])
            found[place] = replace(cells, edges=edges, known=known or cells.known)
            least = max(_CROWD * purse.rows, 3 * piece, 6 * scale) if done else max(_FIRST_CROWD * counts.sum(), piece)
            if crowded := _crowded(cells, counts, least, found[place]):
                crowds[place] = crowded
        waiting = list(crowds)
        if done == 1 and crowds:
            points = _shared_values(stages, rows, [(found[place], crowds[place]) for place in waiting], share, purse)
            for place, own in zip(crowds, points, strict=True):
                explained = [each for each in crowds[place] if ((each[0] <= own) & (own < each[1])).any()]
                found[place] = _with_points(found[place], own, explained)
                if explained == crowds[place]:
                    waiting.remove(place)
    return found


def _possible_steps(kind: Type) -> list[float]:
    """The coarsest first. The last holds every value of the type, but for parts of a second."""
    if kind.temporal:
        return [DAY] if kind == DATE else [DAY, 60, 1]
    if kind.is_duration:
        return [DAY, 60, 1, 0]
    if kind == FLOAT:
        return [1, 0.1, 0.01, 0.001, 0]
    return [10.0**-places for places in sorted({*range(min(kind.scale, 3)), kind.scale})]


def _steps(stages: Stages, rows: Relation, columns: Sequence[Column], epsilon: float, purse: Purse) -> list[float]:
    """The coarsest step of which nearly all of each column's values are multiples, such as a cent or a minute."""
    options = {column: _possible_steps(column.type) for column in columns}
    found = {column: own[-1] for column, own in options.items()}
    tested = {column: Column(INTEGER) for column, own in options.items() if own[1:]}
    rows = extend(rows, {new: _coarsest(number(old), options[old]) for old, new in tested.items()})
    cells = [Listed(new, range(len(options[old]))) for old, new in tested.items()]
    measured = histograms(stages, rows, cells, [epsilon] * len(cells), purse) if cells else []
    for column, noisy in zip(tested, measured, strict=True):
        counts, scale = noisy[:-1], purse.scale(epsilon)
        for place, step in enumerate(options[column]):
            on, off = counts[: place + 1].sum(), counts[place + 1 :].sum()
            if on > 8 * scale and off < min(0.02 * on + 4 * scale, 0.3 * on):
                found[column] = step
                break
    return list(found.values())


def _coarsest(value: Expression, steps: Sequence[float]) -> Expression:
    """The place of the first step that divides the value. Zero tells nothing, and gives NULL."""
    branches: list[Expression | int] = []
    for place, step in enumerate(steps[:-1]):
        ratio = call("abs", call("divide", value, float(step)))
        is_whole = call("lt", call("abs", call("subtract", ratio, call("round", ratio, 0))), 1e-4)
        branches += [all_of([is_whole, call("lt", 0.5, ratio)]), place]
    return when(call("ne", value, 0.0), call("case", *branches, len(steps) - 1))


def _first_cells(column: Column, step: float, declared: Range) -> Ranges:
    kind, unit = column.type, step or 1
    if kind.temporal:
        least, most = (float(exact_number(each) or 0) for each in (datetime.min, datetime.max.replace(microsecond=0)))
        edges = _YEARS / unit
    else:
        # A float cannot hold the largest exact values, so the ends are a little inside them.
        most = _LARGEST if kind == FLOAT else (2.0**63 if kind == INTEGER else 10.0 ** (kind.digits - kind.scale))
        most = math.floor(most * (1 - 1e-14) * 10**kind.scale) / 10**kind.scale
        least, edges = -most, np.concatenate([-_POWERS, [0, 1 if step else 1e-300], _POWERS])
    low = (least if declared.low is None else min(max(least, float(declared.low)), most)) / unit
    high = max(low, (most if declared.high is None else min(most, float(declared.high))) / unit)
    if step:
        low, edges = math.ceil(low - 1e-6), np.ceil(edges)
        high = max(low, math.floor(high + 1e-6))
        edges = np.arange(low, high + 1.0) if high - low < _MOST_PIECES and abs(low) < 2**52 else edges
    ends = float(low), float(Ranges(column, edges, step).after(np.array(float(high))))
    return Ranges(column, np.union1d(edges[(low < edges) & (edges <= high)], ends), step, [ends] * bool(declared.ends))


def _cut(cells: Ranges, pieces: Floats) -> Floats:
    """The edges, with each range cut into about that many pieces. A short run of steps is cut into single ones."""
    found, full = [cells.edges], np.flatnonzero(pieces > 0.3)
    for place in full[~cells.is_point[full]]:
        low, high, count = *cells.edges[place : place + 2], max(1, round(min(pieces[place], _MOST_PIECES)))
        if cells.step and high - low <= 2 * count:
            count = round(high - low)
        is_vast = not cells.column.type.temporal and np.sign(low) == np.sign(high) and abs(math.log(high / low)) > 1
        inner = (np.geomspace if is_vast else np.linspace)(low, high, count + 1)
        # At either end of the values, the rows of a range may all be at its inner edge.
        extra = [low + (inner[1] - low) * _NEAR_EDGE] * int(place == full[-1] != full[0])
        extra += [high - (high - inner[-2]) * _NEAR_EDGE] * int(place == full[0] != full[-1])
        found += [each.round() if cells.step else each for each in (inner[1:-1], *extra)]
    return np.unique(np.concatenate(found))


def _needless(cells: Ranges, pieces: Floats, is_full: NDArray[np.bool_]) -> list[float]:
    """The edges between occupied ranges that together have too few rows for one piece."""
    found, held = [], math.inf
    for place, may_join in enumerate(is_full & ~cells.is_point):
        held += max(pieces[place], 0) if may_join else math.inf
        if held < 1:
            found.append(cells.edges[place])
        else:
            held = max(pieces[place], 0) if may_join else math.inf
    return found


def _with_points(cells: Ranges, points: Floats, crowds: Sequence[tuple[float, float, float]]) -> Ranges:
    """With a cell for each of those values. The crowded ranges that they explain need no other cuts."""
    edges = cells.edges
    for low, high, _ in crowds:
        edges = edges[(edges <= low) | (high <= edges)]
    return replace(cells, edges=np.union1d(edges, [*points, *cells.after(points)]))


def _crowded(cells: Ranges, counts: Floats, least: float, cut: Ranges) -> list[tuple[float, float, float]]:
    """The ends and the rows of each range that has over `least` rows, and has not been cut into single values."""
    wide = cut.edges[:-1][~cut.is_point]
    found = ((*cells.edges[place : place + 2].tolist(), counts[place]) for place in np.flatnonzero(counts > least))
    return [(low, high, count) for low, high, count in found if ((low <= wide) & (wide < high)).any()]


def _shared_values(
    stages: Stages,
    rows: Relation,
    crowds: Sequence[tuple[Ranges, Sequence[tuple[float, float, float]]]],
    share: float,
    purse: Purse,
) -> list[Floats]:
    """For each column, the exact values that many people have in its crowded ranges."""
    counts = [count for _, ranges in crowds for *_, count in ranges]
    epsilon = min(max(4 * SHORT_KEY * purse.bound / min(counts), purse.whole / 1_000), float(purse.left) * share)
    if max(counts) < SHORT_KEY * purse.scale(epsilon):
        return [np.empty(0) for _ in crowds]
    candidates = []
    for cells, ranges in crowds:
        rows = extend(rows, {(position := Column(FLOAT)): cells.position})
        tests = (all_of([call("le", low, position), call("lt", position, high)]) for low, high, _ in ranges)
        candidates.append(when(any_of(tests), position))
    found = (
        np.array(own[:_MOST_PIECES], float) for own in frequent_values(stages, rows, candidates, purse.take(epsilon))
    )
    return [
        own[(cells.edges[0] <= own) & (own < cells.edges[-1])] for own, (cells, _) in zip(found, crowds, strict=True)
    ]

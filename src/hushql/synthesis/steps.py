"""The steps of a synthesis: count the rows, find each column's cells, count those, and learn the relations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Relation, Released, Values
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.tables import arrow_type
from hushql.algebra.types import TEXT
from hushql.core.bounding.rounds import Floats
from hushql.core.request import Request
from hushql.synthesis.categories import discover_categories
from hushql.synthesis.cells import Cells, Listed, Ranges, coded, histograms
from hushql.synthesis.columns import Distribution
from hushql.synthesis.denoising import category_bins, occupied, ordered_bins, smoothed, trimmed, without_negatives
from hushql.synthesis.measuring import Purse, Stages
from hushql.synthesis.model import Codes, Factor
from hushql.synthesis.numbers import locate
from hushql.synthesis.plan import Source, SynthesisPlan
from hushql.synthesis.relations import learn, own_reading, pair_epsilon
from hushql.synthesis.size import Size, count_request, measure_size

OTHER = "other"
"""Stands for the values that too few people share to be discovered."""

_MOST_EPSILON = 10**6
"""More would change nothing, so the rest of a larger charge is not used."""
_EARLIER, _CATEGORIES, _NUMBERS, _OWN = 0.1, 0.45, 0.1, 0.28
"""Shares of what is left: for inner aggregates, for categories, for a round of locating numbers, and for own counts."""
_AMPLE = 30_000
"""Those shares suit about this many rows at an epsilon of 1, in ten columns."""
_FULL = 7
"""A range is to hold this many scales of the noise on its count."""
_SURE, _LIKELY = 8.0, 4.0
"""In scales of noise, the rows that make NULL a value: in the first column that has it, and in the others."""


@dataclass(frozen=True)
class Fitted:
    """All that a synthesis found. It is made of released values."""

    columns: list[Distribution]
    factors: list[Factor]
    rows: float
    """The noisy number of rows."""
    bound: int
    noise: float
    """The scale of the noise on a cell of a pair of columns, as a share of the rows."""


def first_requests(plan: SynthesisPlan) -> list[Request]:
    """Requests that have the rows of all the stages, so that they can be checked before the charge."""
    return [*plan.earlier, count_request(plan.rows, Fraction(1), Fraction(1, 10**6))]


def synthesize(plan: SynthesisPlan, stages: Stages, epsilon: Decimal) -> Fitted:
    whole = Fraction(min(Decimal(_MOST_EPSILON), epsilon))
    purse = Purse(float(whole), whole)
    rows = _with_earlier(plan, stages, purse)
    size = measure_size(stages, rows, plan, purse)
    purse.rows = size.people
    cells = _find_cells(rows, plan.sources, stages, size, purse)
    purse.bound, purse.rows = size.bound, size.weighted
    weights = (
        np.clip([each.is_known.sum() if isinstance(each, Ranges) else each.count for each in cells], 4, 100) ** 0.4
    )
    epsilons = float(purse.left) * _own_share(len(cells), size, float(purse.left)) * weights / weights.sum()
    noisy, scales = histograms(stages, rows, cells, epsilons.tolist(), purse), purse.bound / epsilons
    # Each column's cells count all the rows again.
    precisions = [size.noise**-2, *(1 / len(each) / scale**2 for each, scale in zip(noisy, scales, strict=True))]
    weighted = float(np.average([size.rows if plan.is_single else size.weighted, *map(sum, noisy)], weights=precisions))
    purse.rows = max(weighted, 1.0)
    null_level = _LIKELY if any(each[-1] > _SURE * scale for each, scale in zip(noisy, scales, strict=True)) else _SURE
    noise = purse.scale(pair_epsilon(len(cells), purse)) if cells[1:] else float(scales[0])
    columns, codes, readings = [], [], []
    for place, (source, own) in enumerate(zip(plan.sources, cells, strict=True)):
        believed = _believed(own, noisy[place], scales[place], null_level, purse.rows)
        counts = believed if believed.any() else _guessed(own)
        counts = counts / counts.sum() * purse.rows
        codes.append(bins := _bins(own, counts, noise))
        columns.append(replace(_distribution(source, own, counts, bins), is_guess=not believed.any()))
        shares = np.bincount(bins, counts) / counts.sum()
        variance = 2 * (scales[place] / purse.rows) ** 2 * np.count_nonzero(counts) / len(shares)
        readings.append(own_reading(place, shares, variance))
    factors = [each.factor for each in readings]
    if sum(each.size > 1 for each in columns) > 1:
        marginals = stages.marginals(coded(rows, cells, codes), [each.size for each in columns], purse.bound)
        factors = learn(marginals, readings, purse)
    total = max(0.0, weighted if plan.is_single else max(weighted, size.rows))
    return Fitted(columns, factors, total, purse.bound, noise / purse.rows)


def _with_earlier(plan: SynthesisPlan, stages: Stages, purse: Purse) -> Relation:
    """The rows, with the noisy tables of any aggregates across people that they read."""
    if not plan.earlier:
        return plan.rows
    factor = purse.take(purse.whole * _EARLIER) / sum(each.cost.epsilon for each in plan.earlier)
    tables = stages.release([each.scaled(factor) for each in plan.earlier])

    def filled(node: Relation, inputs: list[Relation]) -> Relation:
        return Values(node.heading, tables[node.index]) if isinstance(node, Released) else with_inputs(node, inputs)

    return rebuilt(plan.rows, filled)


def _find_cells(rows: Relation, sources: Sequence[Source], stages: Stages, size: Size, purse: Purse) -> list[Cells]:
    """Each person counts once here, since it matters only where the values lie."""
    found: dict[Column, Cells] = {
        each.column: Listed(each.column, sorted(each.listed))  # type: ignore[type-var]
        for each in sources
        if each.listed is not None
    }
    if texts := [each.column for each in sources if each.column not in found and each.column.type == TEXT]:
        # The further the rows stand above the noise, the less it takes to find all but the rarest categories.
        need = np.clip((_AMPLE * purse.scale(purse.left) / purse.rows) ** 0.25, 0.3, 1.5)
        epsilon = float(purse.left) * _CATEGORIES * need * (len(texts) / len(sources)) ** 0.7
        found |= zip(texts, discover_categories(stages, rows, texts, epsilon, purse), strict=True)
    if numbers := [each for each in sources if each.column not in found]:
        share, left = _NUMBERS * math.sqrt(len(numbers) / len(sources)), float(purse.left) * (1 - 2 * _NUMBERS)
        noise = size.bound / size.weighted * len(sources) / (left * _own_share(len(sources), size, left))
        located = locate(stages, rows, numbers, share, _FULL * noise * purse.rows, purse)
        found |= {each.column: each for each in located}
    return [found[each.column] for each in sources]


def _own_share(columns: int, size: Size, epsilon: float) -> float:
    """The share for the columns' own counts. It grows as noise leaves less to learn about relations."""
    signal = size.weighted / size.bound * epsilon / columns
    return float(np.clip(_OWN * (_AMPLE / 10 / signal) ** 0.3, _OWN * 0.8, 0.7)) if columns > 1 else 1.0


def _is_ordered(cells: Cells) -> bool:
    return cells.column.type.numeric or cells.column.type.temporal


def _believed(cells: Cells, noisy: Floats, scale: float, null_level: float, rows: float) -> Floats:
    """The rows that each cell is taken to have."""
    counts, nulls = noisy[:-1].copy(), noisy[-1] * (noisy[-1] > null_level * scale)
    if isinstance(cells, Ranges):
        kept = trimmed(occupied(counts / scale, cells.is_known), counts / scale, cells.edges)
        counts = smoothed(counts * kept, np.diff(cells.edges), scale) * kept
    elif cells.has_other:
        # A value that was discovered has rows, whatever this noise says.
        counts[:-1], counts[-1] = counts[:-1].clip(scale / 2), counts[-1] * (counts[-1] > _LIKELY * scale)
    elif _is_ordered(cells) and len(counts):
        counts = smoothed(counts, np.ones(len(counts)), scale)
    counts = np.append(without_negatives(counts, max(rows - nulls, scale)), nulls)
    counts[counts < min(0.5, scale * 20)] = 0
    return np.asarray(counts)


def _guessed(cells: Cells) -> Floats:
    """Rows spread evenly over the values that the column is known to have, or else all NULL."""
    counts = np.diff(cells.edges) * cells.is_known if isinstance(cells, Ranges) else np.ones(cells.count - 1)
    return np.append(counts, not counts.any())


def _bins(cells: Cells, counts: Floats, noise: float) -> Codes:
    """The bin of each cell, numbered from 0. Every bin has rows, and the cells without any join one that has."""
    if _is_ordered(cells) and counts[:-1].any():
        is_point = cells.is_point if isinstance(cells, Ranges) else np.ones(len(counts) - 1, bool)
        bins = np.append(ordered_bins(counts[:-1], is_point, noise), -1)
    else:
        bins = category_bins(counts, noise)
    bins = np.where(np.isin(bins, bins[counts > 0]), bins, bins[counts.argmax()])
    return np.unique(bins, return_inverse=True)[1]


def _distribution(source: Source, cells: Cells, counts: Floats, bins: Codes) -> Distribution:
    kind, kept = source.column.type, np.flatnonzero(counts)
    shared = source.name, (kind.kind.value, kind.digits, kind.scale, kind.meaning.value), counts[kept].tolist()
    if isinstance(cells, Ranges):
        ranges = [*zip(cells.edges[:-1].tolist(), cells.edges[1:].tolist(), strict=True), None]
        return Distribution(*shared, bins[kept].tolist(), ranges=[ranges[each] for each in kept], step=cells.step)
    labels = pa.array([*cells.values, *[OTHER] * cells.has_other, None], arrow_type(kind))
    return Distribution(*shared, bins[kept].tolist(), values=labels.take(kept).cast(pa.string()).to_pylist())

"""The total variation distance of two tables' marginals, which is the share of rows that would have to move."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushql.core.bounding.rounds import Floats
from hushql.synthesis.model import Codes

MOST_VALUES, QUANTILES = 100, 20
"""Numbers and times with more values than the first are compared in that many bins, at the real quantiles."""
_MOST_TRIPLES = 500
_SEED = 0


@dataclass(frozen=True)
class Compared:
    """One column of the real and the synthetic table, as the numbers of cells that the two share."""

    real: Codes
    synthetic: Codes
    labels: list[str]
    is_ordered: bool

    def shares(self) -> tuple[Floats, Floats]:
        real, synthetic = (np.bincount(c, minlength=len(self.labels)) / len(c) for c in (self.real, self.synthetic))
        return real, synthetic


def compared(real: pa.ChunkedArray, synthetic: pa.ChunkedArray, most: int = MOST_VALUES) -> Compared:
    both = pa.chunked_array([*real.chunks, *synthetic.chunks], real.type)
    is_ordered = not (pa.types.is_string(real.type) or pa.types.is_boolean(real.type) or pa.types.is_null(real.type))
    starts = both.drop_null().unique().sort()
    if is_binned := is_ordered and len(starts) > most and real.null_count < len(real):
        # A value that most rows have, such as zero, would otherwise leave no bins for the rest.
        found = real.drop_null().value_counts().sort(by="values")
        below = np.cumsum([0, *found.field("counts").to_numpy().clip(max=math.ceil(len(real) / QUANTILES))])
        firsts = np.searchsorted(below[:-1], np.arange(QUANTILES) * below[-1] / QUANTILES)
        starts = found.field("values").take(np.unique(firsts.clip(max=len(found) - 1)))
        places = np.searchsorted(_numbers(starts), _numbers(both), side="right").clip(1) - 1
        codes = np.where(np.array(both.is_null()), len(starts), places)
    else:
        codes = pc.index_in(both, starts).fill_null(len(starts)).to_numpy().astype(np.int64)
    labels = [f"{_label(each)}{' +' * is_binned}" for each in starts.to_pylist()]
    return Compared(codes[: len(real)], codes[len(real) :], [*labels, "NULL"], is_ordered)


def distance(columns: Sequence[Compared]) -> float:
    """Between the real and the synthetic marginal of those columns."""
    cells, rows = np.zeros(len(columns[0].real) + len(columns[0].synthetic), np.int64), len(columns[0].real)
    for each in columns:
        cells = cells * len(each.labels) + np.concatenate([each.real, each.synthetic])
        if cells.max() > len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
    real, synthetic = (np.bincount(own, minlength=cells.max() + 1) / len(own) for own in np.split(cells, [rows]))
    return float(np.abs(real - synthetic).sum() / 2)


def unrelated(columns: Sequence[Compared]) -> list[Compared]:
    """The real columns against themselves, each shuffled alone. That keeps their counts, and no relation."""
    generator = np.random.default_rng(_SEED)
    return [Compared(each.real, generator.permutation(each.real), each.labels, each.is_ordered) for each in columns]


def mean_distance(columns: Sequence[Compared], width: int) -> float | None:
    """Over the marginals of that many columns. Triples are sampled if there are very many."""
    sets = list(combinations(columns, width))
    stride = math.ceil(len(sets) / _MOST_TRIPLES) if width > 2 else 1
    return float(np.mean([distance(each) for each in sets[::stride]])) if sets else None


def _numbers(values: pa.Array | pa.ChunkedArray) -> Floats:
    if pa.types.is_temporal(values.type):
        values = values.cast(pa.int32() if pa.types.is_date32(values.type) else pa.int64())
    return np.asarray(values.cast(pa.float64(), safe=False).fill_null(0))


def _label(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)

"""A histogram of both sides' outputs. It is only for display, and the verdict does not use it."""

import math
from itertools import pairwise

import numpy as np

from hushql.owner.audit.confidence import clopper_pearson
from hushql.owner.audit.report import Bucket
from hushql.owner.audit.sample import Floats, Sample
from hushql.owner.audit.statistics import Statistic

BUCKETS = 20
_TAIL = 0.0125
"""The chance that one end of one probability's interval is wrong. A ratio rests on four, so it is 95% sure."""


def buckets_of(statistic: Statistic, a: Sample, b: Sample) -> list[Bucket]:
    sides = [statistic.of(each) for each in (a, b)]
    present = [side[~np.isnan(side)] for side in sides]
    counted = _numbers(present) if statistic.labels is None else _categories(list(statistic.labels), present)
    counted.append(("absent", a.runs - len(present[0]), b.runs - len(present[1])))
    return [_bucket(label, ours, theirs, a.runs) for label, ours, theirs in counted if ours or theirs]


def _bucket(label: str, ours: int, theirs: int, runs: int) -> Bucket:
    (a_low, a_high), (b_low, b_high) = (clopper_pearson(count, runs, _TAIL) for count in (ours, theirs))
    ratio = ours / theirs if theirs else math.inf
    return Bucket(label, ours / runs, theirs / runs, ratio, a_low / b_high, a_high / b_low if b_low else math.inf)


def _categories(labels: list[str], sides: list[Floats]) -> list[tuple[str, int, int]]:
    ours, theirs = (np.bincount(side.astype(np.int64), minlength=len(labels)) for side in sides)
    common = np.zeros(len(labels), dtype=np.bool_)
    common[np.argsort(-np.maximum(ours, theirs), kind="stable")[:BUCKETS]] = True
    shown = [(labels[code], int(ours[code]), int(theirs[code])) for code in np.flatnonzero(common)]
    return [*sorted(shown), ("any other", int(ours[~common].sum()), int(theirs[~common].sum()))]


def _numbers(sides: list[Floats]) -> list[tuple[str, int, int]]:
    """Count numbers in buckets of equal width, with two open ends. Whole numbers get whole widths, to fill evenly."""
    pooled = np.concatenate(sides)
    values = np.unique(pooled)
    if len(values) <= BUCKETS:
        return [(f"{each:.8g}", int((sides[0] == each).sum()), int((sides[1] == each).sum())) for each in values]
    low, high = np.quantile(pooled, [0.005, 0.995], method="nearest")
    width = high / (BUCKETS - 2) - low / (BUCKETS - 2) or 1.0
    if whole := bool((values == np.round(values)).all() and np.abs(values).max() < 2**53):
        width = math.ceil(width)
    cuts = (low / 2 + width / 2 * np.arange(BUCKETS - 1)) * 2
    cuts = cuts[: int(np.searchsorted(cuts, high)) + 1] if whole else cuts
    digits = min(17, max(3, 3 + math.floor(math.log10(max(abs(low), abs(high), width)) - math.log10(width))))
    texts = [f"{each:.0f}" if whole else f"{each:.{digits}g}" for each in cuts]
    inner = texts[:-1] if whole and width == 1 else [f"{start} to {end}" for start, end in pairwise(texts)]
    labels = [f"under {texts[0]}", *inner, f"{texts[-1]} or more"]
    ours, theirs = (np.bincount(np.searchsorted(cuts, side, "right"), minlength=len(labels)) for side in sides)
    return list(zip(labels, ours.tolist(), theirs.tolist(), strict=True))

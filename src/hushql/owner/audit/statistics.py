"""Numbers and categories that could tell the two sides apart: each part by itself, and scores over all parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hushql.owner.audit.sample import Feature, Floats, Sample

_BINS = 12
_FEW = 200
"""A number with no more different values than this is treated as a category too."""
_RIDGE = 1e-9


@dataclass(frozen=True)
class Statistic:
    name: str
    of: Callable[[Sample], Floats]
    """Gives its value in each run, or NaN where it is absent."""
    labels: Sequence[str] | None = None
    """Each code's label, if the statistic is a category."""
    learnt: bool = False
    """Whether it was fitted to some of the runs. Those runs must not also be used to rank it."""


def statistics(a: Sample, b: Sample, runs: int) -> Iterator[Statistic]:
    """Each part as a statistic, and then scores that combine the parts, fitted to the first `runs` runs."""
    features = list(a.vocabulary.features.values())
    seen = {each: (a.column(each)[:runs], b.column(each)[:runs]) for each in features}
    for each in features:
        labels = None if each.categories is None else list(each.categories)
        yield Statistic(each.name, partial(Sample.column, feature=each), labels)
        values = np.unique(np.concatenate(seen[each]))
        if labels is None and 2 < len(values) <= min(_FEW, runs / 10):
            yield _as_category(each, values[~np.isnan(values)])
    varying = {each: sides for each, sides in seen.items() if len(np.unique(np.concatenate(sides))) > 1}
    if len(varying) > 1:
        yield _likelihood_ratio(varying)
    if len(numbers := {each: sides for each, sides in varying.items() if each.categories is None}) > 1:
        yield _discriminant(numbers)


def _places(values: Floats, known: Floats) -> Floats:
    """Each value's place among the sorted `known` ones, or their number if it is none of them."""
    places = np.searchsorted(known, values)
    return np.where(np.append(known, np.nan)[places] == values, places, len(known)).astype(np.float64)


def _as_category(feature: Feature, known: Floats) -> Statistic:
    labels = [*(f"{each:.15g}" for each in known), "absent or rare"]
    return Statistic(feature.name, lambda sample: _places(sample.column(feature), known), labels, learnt=True)


def _likelihood_ratio(seen: dict[Feature, tuple[Floats, Floats]]) -> Statistic:
    """A score that sums the parts' log-likelihood ratios. It is the best one if their noise is independent."""
    terms = []
    for feature, sides in seen.items():
        binned = _binner(feature, np.concatenate(sides))
        size = max(int(binned(side).max()) for side in sides) + 2
        ours, theirs = (np.bincount(binned(side).astype(np.int64), minlength=size) for side in sides)
        # A part whose histograms differ no more than chance would have them adds only noise.
        freedom = max(int(np.count_nonzero(ours + theirs)) - 1, 1)
        if ((ours - theirs) ** 2 / np.maximum(ours + theirs, 1)).sum() > freedom + 3 * np.sqrt(2 * freedom):
            terms.append((feature, binned, np.log((ours + 2) / (theirs + 2))))

    def score(sample: Sample) -> Floats:
        total = np.zeros(sample.runs)
        for feature, binned, weights in terms:
            total += weights[np.minimum(binned(sample.column(feature)), len(weights) - 1).astype(np.int64)]
        return total

    return Statistic("the evidence of all parts together", score, learnt=True)


def _binner(feature: Feature, pooled: Floats) -> Callable[[Floats], Floats]:
    """A function that gives each value's bin. Bin 0 is for an absent part."""
    if feature.categories is not None:
        return lambda values: np.nan_to_num(values + 1)
    cuts = np.unique(np.nanquantile(pooled, np.linspace(0, 1, _BINS + 1), method="nearest"))
    return lambda values: np.where(np.isnan(values), 0.0, 1.0 + np.searchsorted(cuts, values))


def _discriminant(seen: dict[Feature, tuple[Floats, Floats]]) -> Statistic:
    """Fisher's linear discriminant, which finds a weighted sum of the numbers in which shared noise cancels."""
    pooled = np.array([np.concatenate(sides) for sides in seen.values()]).T
    centre = np.nanquantile(pooled, 0.5, axis=0, method="nearest")
    reach = np.maximum(np.nanmax(np.abs(pooled / 2 - centre / 2), axis=0), 1e-300)

    def scaled(rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(np.nan_to_num(np.clip((rows / 2 - centre / 2) / reach, -1e6, 1e6)))

    ours, theirs = np.split(scaled(pooled), 2)
    spread = np.cov(ours.T) + np.cov(theirs.T) + _RIDGE * np.eye(len(seen))
    weights = np.linalg.solve(spread, ours.mean(axis=0) - theirs.mean(axis=0))

    def score(sample: Sample) -> Floats:
        return np.asarray(scaled(np.array([sample.column(each) for each in seen]).T) @ weights)

    return Statistic("a weighted sum of the numbers", score, learnt=True)

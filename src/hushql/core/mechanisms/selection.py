"""Chooses cells by their scores, and releases which they are but not the scores.

Choosing needs a bound only on what one owner adds to any one cell, however many cells they touch. If no owner
adds less than zero, all scores move the same way, and the *span* is that bound. Otherwise it is twice the bound:
adding a constant to every score changes no ranking, and a threshold's noise absorbs it within the same span.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from hushql.core.bounding.clip import resolution
from hushql.core.mechanisms import noise
from hushql.core.mechanisms.steps import watched
from hushql.core.mechanisms.totals import Columns, Exact, bound_for, facts
from hushql.core.request import Selection

_LEADERS = 5
"""The heavy owners are taken to be shared among at least this many cells."""


def select(selection: Selection, exact: Exact, groups: Sequence[Sequence[int]]) -> tuple[list[int], Columns]:
    """The chosen cells, and the columns that are released beside their keys."""
    score, count = selection.score, selection.count
    # Raising the bound helps a winner only through its own share of the clipped owners, while the largest noise
    # among its rivals grows with the number of choices.
    ways, rivals = 1 if score.floored else 2, math.ceil(math.log(exact.cells + 2))
    choice = bound_for(score, exact, score.epsilon, ways * count * rivals * max(count, len(groups), _LEADERS))
    scores, steps, sensitivity = exact.clipped(choice.bound)
    step, span = choice.bound * resolution(score) / steps, sensitivity * ways
    if selection.threshold is None:
        chosen = best(scores, groups, count, span, choice.epsilon)
    else:
        chosen = first_above(scores, math.floor(selection.threshold / step), count, span, choice.epsilon)
    scale = noise.scale_for(span * count, choice.epsilon) * float(step)
    return chosen, {selection.rank_column: range(1, len(chosen) + 1), **facts(score, choice, scale)}


@watched
def best(scores: Sequence[int], groups: Sequence[Sequence[int]], count: int, span: int, epsilon: Fraction) -> list[int]:
    """The cells with the highest scores in each group, best first.

    With several groups, `span` must bound an owner's effect on all cells together. Each group then costs that
    owner in proportion to their part in it, so all of them cost epsilon.
    """
    return [
        group[index]
        for group in groups
        if group
        for index in noise.noisy_top([scores[cell] for cell in group], count, span, epsilon)
    ]


@watched
def first_above(scores: Sequence[int], threshold: int, count: int, span: int, epsilon: Fraction) -> list[int]:
    """The first cells above the threshold, by the sparse vector technique in Lyu, Su and Li's monotone form.

    Moving the threshold's noise by one span keeps every "no" a no, and moving the noise of each "yes" by one
    span keeps it a yes. No other draw moves, so the noes are free. The noisy scores must never be shown.
    """
    share = 1 / Fraction(1 + count ** (2 / 3))
    if span * count / (epsilon * min(share, 1 - share)) > noise.MAX_SCALE:
        # Two draws that both saturate would cancel, and leave an exact comparison.
        return []
    [shift] = noise.laplace([0], span, epsilon * share)
    draws = noise.laplace([0] * len(scores), span * count, epsilon * (1 - share))
    level = max(-noise.LIMIT, min(threshold, noise.LIMIT)) + shift
    return [cell for cell, (score, drawn) in enumerate(zip(scores, draws, strict=True)) if score + drawn > level][
        :count
    ]

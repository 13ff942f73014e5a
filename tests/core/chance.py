"""Holds frequencies against probabilities, and is wrong at most once in a million runs.

A count of a chance event leaves `likely_counts` with probability at most `alarm`, by Chernoff's bound. The
million is shared among the events of one check.
"""

import math

FALSE_ALARM = 1e-6


def likely_counts(draws, chance, alarm):
    def divergence(share):
        return sum(a * math.log(a / b) for a, b in ((share, chance), (1 - share, 1 - chance)) if a)

    likely = [count for count in range(draws + 1) if draws * divergence(count / draws) <= math.log(2 / alarm)]
    return range(likely[0], likely[-1] + 1)


def _ranges(draws, chances):
    return [likely_counts(draws, chance, FALSE_ALARM / len(chances)) for chance in chances]


def fits(counts, draws, chances):
    return all(count in likely for count, likely in zip(counts, _ranges(draws, chances), strict=True))


def rejects(counts, draws, chances, wrong):
    """Whether the counts rule out `wrong`. No counts may fit both, so this too errs once in a million at most."""
    pairs = zip(_ranges(draws, chances), _ranges(draws, wrong), strict=True)
    assert any(not set(a) & set(b) for a, b in pairs), "too few draws to tell the two apart"
    return not fits(counts, draws, wrong)

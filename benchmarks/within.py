"""What `within=0.05` spends on the real totals, beside the least fixed epsilon that would. Arguments: runs, names."""

import math
import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks.accuracy import HELD_OUT
from benchmarks.data import Example
from benchmarks.tails import real_totals
from hushql.answer.finish import finish_runs
from hushql.core.accounting import Accountant
from hushql.core.release import check_requests, read_public
from hushql.core.sampler import Sampler
from hushql.display.notes import NoteKind
from hushql.owner.evaluation.score import Score, Truth
from hushql.owner.rehearsal import Outcome, Rehearsal
from hushql.within.rounds import Rounds
from hushql.within.schedule import first_round
from hushql.within.target import width_of

WITHIN = 0.05
TIGHT, AMPLE = Decimal(2), Decimal(100)
"""The two caps. The first is too little for about half of the data sets."""
_SUMS = [1]
_STEP = math.sqrt(2)


@dataclass(frozen=True)
class Runs:
    """One data set's runs under one cap."""

    count: int
    met: int
    early: int
    """The runs that fell short and kept at least half of the cap. Any other that fell short is a miss."""
    spent: float
    rounds: float
    coverage: float | None
    """Over the runs that met the target."""


@dataclass(frozen=True)
class Measured:
    half: float
    """The least fixed epsilon that meets the target in half of the runs."""
    most: float
    """The least that does in 90% of them."""
    tight: Runs
    ample: Runs


def least_fixed(data: Example, sql: str, runs: int, start: float) -> list[float]:
    """The epsilons at which the median and the 90th percentile of a plain query's width come down to the target.

    It walks a grid from `start` to the two points on either side of each, and interpolates between their logarithms.
    """
    engine = data.private._engine

    @cache
    def widths(step: int) -> list[float]:
        plan = data.private._plan(sql, f"{start * _STEP**step:.4g}", 0, "auto", raw=False)
        certificate, checked = check_requests(engine, plan.requests, plan.epsilon, plan.delta)
        sampler = Sampler(engine.run, checked)
        draws = (sampler.draw(Accountant(certificate.cost)) for _ in range(runs))
        return [min(width_of(each, _SUMS), 1) for each in finish_runs(plan, draws, partial(read_public, engine))]

    def crossing(share: float) -> float:
        def excess(step: int) -> float:
            return math.log(np.quantile(widths(step), share) / WITHIN)

        step = 0
        while excess(step) <= 0:
            step -= 1
        while excess(step + 1) > 0:
            step += 1
        return start * _STEP ** (step + excess(step) / (excess(step) - excess(step + 1)))

    return [crossing(0.5), crossing(0.9)]


def summary(outcomes: list[Outcome], cap: Decimal, truth: Truth) -> Runs:
    met, score = [each for each in outcomes if each.result.has_note(NoteKind.TARGET_MET)], Score(truth)
    for each in met:
        score.add(each.result)
    early = sum(each.result.has_note(NoteKind.TARGET_MISSED) and sum(each.charges) <= cap / 2 for each in outcomes)
    spent, rounds = fmean(each.result.epsilon for each in outcomes), fmean(len(each.charges) for each in outcomes)
    return Runs(len(outcomes), len(met), early, spent, rounds, score.figures()["coverage"])


def measure(data: Example, name: str, runs: int) -> Measured:
    sql, engine = data.sql(name), data.private._engine
    # Both caps are large enough to start with the same round.
    [first] = {first_round(WITHIN, cap, Decimal(0)) for cap in (TIGHT, AMPLE)}
    rehearsal = Rehearsal(engine, engine.run, Rounds(data.private._plan(sql, *first, "auto", raw=False), WITHIN))
    truth = Truth(data.plain.execute(sql).fetchall(), _SUMS)
    tight, ample = (summary(rehearsal.outcomes(cap, runs), cap, truth) for cap in (TIGHT, AMPLE))
    half, most = least_fixed(data, sql, runs, ample.spent / 2)
    return Measured(half, most, tight, ample)


def row(name: str, found: Measured) -> str:
    ample, tight = found.ample, found.tight
    cells = [
        name + " *" * (name in HELD_OUT),
        f"{found.most:.2g} / {found.half:.2g}",
        f"{ample.spent / found.most:.2f} / {ample.spent / found.half:.2f}",
        f"{ample.rounds:.1f}",
        "none" if ample.coverage is None else f"{ample.coverage:.0%}",
        *(f"{each.met}, {each.early}, {each.count - each.met - each.early}" for each in (ample, tight)),
        f"{tight.spent:.2g}",
    ]
    return f"| {' | '.join(cells)} |"


def summarize(title: str, found: list[Measured]) -> None:
    print(f"\n{title}, {len(found)} data sets:")
    for share, ratios in (
        ("90%", [each.ample.spent / each.most for each in found]),
        ("half", [each.ample.spent / each.half for each in found]),
    ):
        print(f"  Spent {geometric_mean(ratios):.2f} times the least for {share}, at worst {max(ratios):.2f}.")
    for cap, runs in ((AMPLE, [each.ample for each in found]), (TIGHT, [each.tight for each in found])):
        count, met, early = (sum(getattr(each, name) for each in runs) for name in ("count", "met", "early"))
        held = sum(each.met * (each.coverage or 0) for each in runs) / max(met, 1)
        rest = met / max(count - early, 1)
        print(f"  Cap {cap}: {early / count:.0%} stop early, and {rest:.1%} of the rest meet it. Coverage {held:.1%}.")


def main(runs: str = "50", *names: str) -> None:
    print(f"within={WITHIN}, over {runs} runs each. The cap is {AMPLE} unless it says {TIGHT}.\n")
    titles = ["Data set", "Least fixed epsilon: 90% / half", "Spent, times those", "Rounds", "Coverage"]
    titles += ["Met, early, missed", f"The same at {TIGHT}", f"Spent at {TIGHT}"]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    found = {}
    for name, data in real_totals():
        if name in names or not names:
            found[name] = measure(data, name, int(runs))
            print(row(name, found[name]), flush=True)
    if not found:
        print("This is skipped: set HUSHQL_DATA to a folder with totals/ in it.")
    for title, is_held_out in (("Tuned on", False), ("Held out (*)", True)):
        if own := [each for name, each in found.items() if (name in HELD_OUT) == is_held_out]:
            summarize(title, own)


if __name__ == "__main__":
    main(*sys.argv[1:])

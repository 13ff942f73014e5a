"""An exact check of the guarantee on two neighbouring databases.

A query is run on one with every noisy step recorded, then on the other with the recorded outputs played
back. The same steps must run, on inputs no further apart than their noise allows, for no more than the
charge; and then the two answers must be the same, since nothing else may reach them.
"""

import math
import random
from bisect import bisect_right
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from unittest.mock import patch

import numpy as np

import hushql
from hushql.privacy import noise, selection
from hushql.privacy.discovery import Threshold
from hushql.privacy.quantile import Ranks
from hushql.release import Sampler


@dataclass
class Step:
    kind: str
    settings: tuple
    epsilon: Fraction
    exact: object
    output: object
    owners: Fraction
    """How many owners one unit may be worth in this step."""


@dataclass
class Run:
    steps: list
    status: str
    charged: object
    result: object


def observe(db, sql, epsilon, seed=0, playback=None, mechanism="auto", delta=0):
    """With no `playback`, outputs are arbitrary but plausible: bounds are often low, so that the clip bites."""
    steps, rng, stabilities, real = [], random.Random(seed), [], Sampler._stability

    def stability(*arguments):
        stabilities.append(real(*arguments))
        return stabilities[-1]

    def step(kind, settings, cost, exact, invent):
        if playback is not None:
            assert len(steps) < len(playback), "one side takes more noisy steps"
            recorded = playback[len(steps)]
            assert (kind, settings, cost) == (recorded.kind, recorded.settings, recorded.epsilon)
        steps.append(
            Step(kind, settings, cost, exact, invent() if playback is None else recorded.output, stabilities[-1])
        )
        return steps[-1].output

    def laplace(values, sensitivity, cost):
        def invent():
            return [max(-noise.LIMIT, min(noise.LIMIT, each)) + rng.randint(-1, 1) for each in values]

        return step("laplace", (len(values), sensitivity), cost, list(values), invent)

    def noisy_max(scores, sensitivity, cost):
        def invent():
            best = scores.index(max(scores))
            return rng.choice([0, rng.randint(0, best), rng.randint(0, best), best, best, rng.randrange(len(scores))])

        return step("noisy_max", (len(scores), sensitivity), cost, list(scores), invent)

    def best(scores, groups, count, span, cost):
        def invent():
            return [
                cell for group in groups for cell in sorted(group, key=lambda i: (-scores[i], rng.random()))[:count]
            ]

        return step("best", (groups, span, count), cost, list(scores), invent)

    def gaussian(values, sensitivity, cost, delta):
        return step("gaussian", (len(values), sensitivity, delta), cost, list(values), lambda: list(values))

    def first_above(scores, threshold, count, span, cost):
        def invent():
            return [i for i, score in enumerate(scores) if score > threshold][:count]

        # The threshold is a score that never moves.
        return step("noisy_max", (len(scores), span, count, threshold), cost, [*scores, 0], invent)

    def select(threshold, weights, types):
        def invent():
            return [key for key in sorted(weights, key=repr)[:1000] if rng.random() < 0.9]

        return step("keys", (threshold.one, tuple(types)), threshold.epsilon, dict(weights), invent)

    def choose(ranks, pick, weights):
        runs = ranks.runs(pick, weights)
        settings = (ranks.scale(pick), ranks.cells)
        return step("pick", settings, pick.epsilon / ranks.cells, runs, lambda: min(runs, key=lambda run: run[2])[0])

    def unexpected(*_):
        raise AssertionError("a noisy step that this check does not know")

    before = db.budget().epsilon.spent
    generator = np.random.default_rng
    with ExitStack() as stack:
        for target, name, stand_in in (
            (noise, "laplace", laplace),
            (noise, "noisy_max", noisy_max),
            (selection, "best", best),
            (noise, "gaussian", gaussian),
            (selection, "first_above", first_above),
            (noise, "_opendp", unexpected),
            (Threshold, "select", select),
            (Ranks, "choose", choose),
            (Sampler, "_stability", stability),
            (np.random, "default_rng", lambda: generator(seed)),
        ):
            stack.enter_context(patch.object(target, name, stand_in))
        try:
            result, status = {**db.query(sql, epsilon, delta, mechanism).to_dict(), "id": None}, "answered"
        except hushql.Error as error:
            result, status = str(error), type(error).__name__
    return Run(steps, status, db.budget().epsilon.spent - before, result)


def _pick_loss(ours, theirs, scale):
    starts = [[run[0] for run in runs] for runs in (ours, theirs)]
    changes = [
        ours[bisect_right(starts[0], point) - 1][2] - theirs[bisect_right(starts[1], point) - 1][2]
        for point in {*starts[0], *starts[1]}
    ]
    return Fraction(max(changes) - min(changes)) / Fraction(scale)


def privacy_loss(ours, theirs):
    """The most that this step can change the log of any output's probability."""
    if ours.kind == "pick":
        return _pick_loss(ours.exact, theirs.exact, ours.settings[0])
    if ours.kind == "keys":
        moved = sum(abs(ours.exact.get(key, 0) - theirs.exact.get(key, 0)) for key in {*ours.exact, *theirs.exact})
        return ours.epsilon * moved / ours.settings[0]
    changes = [a - b for a, b in zip(ours.exact, theirs.exact, strict=True)]
    if ours.kind == "best":
        groups, span, _ = ours.settings
        moved = ([0, *(changes[cell] for cell in group)] for group in groups)
        return ours.epsilon * sum(max(each) - min(each) for each in moved) / span
    if ours.kind == "gaussian":
        return ours.epsilon * math.isqrt(sum(change**2 for change in changes)) / ours.settings[1]
    if ours.kind == "noisy_max":
        return ours.epsilon * (max(0, *changes) - min(0, *changes)) / ours.settings[1]
    return ours.epsilon * sum(map(abs, changes)) / ours.settings[1]


def assert_private(one, other, sql, epsilon=1, seed=0, mechanism="auto", delta=0):
    """Returns the first side's run, whose `status` is "answered" or the name of the error that both raised."""
    first = observe(one, sql, epsilon, seed, None, mechanism, delta)
    second = observe(other, sql, epsilon, seed, first.steps, mechanism, delta)
    assert first.status in ("answered", "QueryRefused"), first.result
    assert (first.status, first.charged, len(first.steps)) == (
        second.status,
        second.charged,
        len(second.steps),
    )
    assert sum(step.epsilon * step.owners for step in first.steps) <= Fraction(first.charged)
    pairs = list(zip(first.steps, second.steps, strict=True))
    while pairs:
        # A pick runs once in every cell, and an owner's weight may all be in one of them.
        width = pairs[0][0].settings[1] if pairs[0][0].kind == "pick" else 1
        together, pairs = pairs[:width], pairs[width:]
        loss, allowed = (
            sum(privacy_loss(*pair) for pair in together),
            sum(ours.epsilon * ours.owners for ours, _ in together),
        )
        assert loss <= allowed, f"{together[0][0].kind} moved {float(loss / allowed):.6g} times its bound"
    assert first.result == second.result
    return first

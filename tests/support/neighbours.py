"""The auditor's replay, over the whole of `query` on two databases, with outputs that are made up to be awkward."""

import random
from dataclasses import dataclass
from fractions import Fraction
from unittest.mock import patch

import numpy as np

import hushql
from hushql.core import release, stages
from hushql.core.mechanisms import noise
from hushql.core.request import Cost
from hushql.owner.audit.replay import Fault, Tape, use_of_bounds


class Rows(str):
    """A row-level query, which is answered with a synthetic table."""


@dataclass
class Run:
    steps: list
    status: str
    charged: object
    result: object


class Awkward(Tape):
    """Outputs are arbitrary but plausible: bounds are often low, so that the clip bites."""

    def __init__(self, budget, playback, seed):
        super().__init__(budget, playback)
        self.rng = random.Random(seed)

    def output(self, step, inputs):
        rng, exact = self.rng, inputs.exact
        match inputs.kind:
            case "laplace":
                return [max(-noise.LIMIT, min(noise.LIMIT, each)) + rng.randint(-1, 1) for each in exact]
            case "noisy_max":
                best = exact.index(max(exact))
                return rng.choice(
                    [0, rng.randint(0, best), rng.randint(0, best), best, best, rng.randrange(len(exact))]
                )
            case "top":
                _, groups, count = inputs.settings
                return [i for group in groups for i in sorted(group, key=lambda i: (-exact[i], rng.random()))[:count]]
            case "sparse_vector":
                *_, count, threshold = inputs.settings
                return [i for i, score in enumerate(exact) if score > threshold][:count]
            case "keys":
                return {key: 2**30 + exact[key] for key in sorted(exact, key=repr)[:1000] if rng.random() < 0.9}
            case "popular_keys":
                return sorted(exact, key=lambda key: (-exact[key], repr(key)))[: inputs.settings[-1]]
            case "rank":
                return [min(runs, key=lambda run: run[2])[0] for runs in exact]
        return list(exact)


def observe(db, sql, epsilon, seed=0, playback=None, mechanism="auto", delta=0):
    """`sql` is one query, a report's mapping, or the `Rows` of a synthetic table."""
    ask = db.report if isinstance(sql, dict) else db.query
    before, tapes, generator = db.budget().epsilon.spent, [], np.random.default_rng

    def accountant(budget):
        tapes.append(Awkward(budget, playback, seed))
        return tapes[-1]

    with (
        patch.object(release, "Accountant", accountant),
        patch.object(stages, "Accountant", accountant),
        patch.object(noise, "_saturated", side_effect=Fault("a draw went round the accountant")),
        patch.object(np.random, "default_rng", lambda own=seed: generator(own)),
    ):
        try:
            if isinstance(sql, Rows):
                result, status = _without_ids(db.synthesize(sql, epsilon).to_stored()), "answered"
            else:
                result, status = _without_ids(ask(sql, epsilon, delta, mechanism).to_dict()), "answered"
        except hushql.Error as error:
            result, status = str(error), type(error).__name__
    return Run([step for tape in tapes for step in tape.taken], status, db.budget().epsilon.spent - before, result)


def _without_ids(answer):
    own = (
        {"answers": {name: _without_ids(each) for name, each in answer["answers"].items()}}
        if "answers" in answer
        else {}
    )
    return {**answer, **own, "id": None}


def assert_private(one, other, sql, epsilon=1, seed=0, mechanism="auto", delta=0):
    """Returns the first side's run, whose `status` is "answered" or the name of the error that both raised."""
    try:
        first = observe(one, sql, epsilon, seed, None, mechanism, delta)
        second = observe(other, sql, epsilon, seed, first.steps, mechanism, delta)
        assert first.status in ("answered", "QueryRefused", "ReportRefused"), first.result
        assert (first.status, first.charged) == (second.status, second.charged)
        use_of_bounds(first.steps, second.steps, Cost(Fraction(first.charged), Fraction(str(delta))))
    except Fault as fault:
        raise AssertionError(str(fault)) from fault
    assert first.result == second.result
    return first

"""No neighbour of a small database changes more than is certified, even if it breaks the policy's declarations."""

import math
import random
from collections import Counter
from decimal import Decimal

import pytest

import hushql
from hushql.algebra.relations import Capped, keep
from hushql.algebra.rewrite import with_inputs
from hushql.core.release import check_requests
from hushql.core.request import Method
from hushql.core.units import methods as units
from hushql.core.units.weights import ONE
from hushql.querying import plan_sql
from tests.strategies import graph
from tests.support import database

MECHANISMS = ["cap", "elastic", "pinq", "wpinq"]
EPSILON, DELTA = Decimal(1), Decimal("1e-6")
CASES = 4


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    world = graph.tables(graph.honest(random.Random(0)))
    with database.connect(tmp_path_factory.mktemp("graph"), graph.POLICY, world, delta="0.5") as opened:
        yield opened


@pytest.fixture(scope="module")
def run():
    return graph.Runner()


def certified(db, rows, mechanism):
    plan = plan_sql(db._engine, f"SELECT count(*) FILTER (a < b) FROM ({rows})", EPSILON, DELTA, mechanism, False)
    certificate, _ = check_requests(db._engine, plan.requests, plan.epsilon, plan.delta)
    return [
        each
        for request, each in zip(plan.requests, certificate.units, strict=True)
        if request.method is not Method.CLIP
    ]


def weights(run, found, world):
    if found.weighted is None:
        return run.bag(found.rows.input, world)
    rows, weight = found.weighted.relation, found.weighted.weight
    merged = Counter()
    for *row, amount in run(keep(rows, [*(each for each in rows.columns if each is not weight), weight]), world):
        merged[tuple(row)] += amount / ONE
    return merged


def local_sensitivity(run, found, world, unit):
    here = weights(run, found, world)
    theirs = (weights(run, found, each) for each in graph.neighbours(world, unit))
    return max(sum(abs(here[row] - there[row]) for row in {*here, *there}) for there in theirs)


def frequencies(run, elastic, world):
    answers = dict(run(elastic.statement(), world)) if elastic.questions else {}
    return {question: answers[i] for i, question in enumerate(elastic.questions)}


def check_elastic(run, found, world, rng):
    """Walks away from the database, holding each one on the way against the bound for its distance."""
    elastic, beta = found.elastic, rng.choice([0.01, 0.5, 3])
    start = frequencies(run, elastic, world)
    for distance in range(3):
        bounds = elastic.at(distance, start)
        unit = rng.choice(list(bounds))
        assert local_sensitivity(run, found, world, unit) <= bounds[unit]
        nearby = rng.choice(graph.neighbours(world, unit))
        here, there = (elastic.smoothed(frequencies(run, elastic, each), beta) for each in (world, nearby))
        assert abs(math.log(here / there)) <= beta + 1e-12
        world = nearby


def check(db, run, rows, mechanism, rng):
    for found in certified(db, rows, mechanism):
        world = graph.unruly(rng)
        if found.elastic:
            check_elastic(run, found, world, rng)
        for unit, bound in found.stability.items():
            assert local_sensitivity(run, found, world, unit) <= bound, f"{mechanism}, {unit}: {rows} on {world}"


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("rows", graph.CLASSICS)
def test_classic_joins(db, run, rows, mechanism):
    if mechanism == "wpinq" and ("NOT IN" in rows or "FULL" in rows):
        with pytest.raises(hushql.QueryRefused, match="weighted only through"):
            certified(db, rows, mechanism)
    else:
        check(db, run, rows, mechanism, random.Random(rows))


def test_random_joins(db, run, batch, record_property):
    rng, checked = random.Random(batch), 0
    while checked < CASES:
        try:
            check(db, run, graph.relation(rng, rng.choice([1, 2, 2, 3])), rng.choice(MECHANISMS), rng)
            checked += 1
        except hushql.QueryRefused:
            continue
    record_property("answered", checked)


def test_the_check_fails_if_caps_are_not_enforced(db, run, monkeypatch):
    def trusting(node, catalog):
        inputs = [trusting(each, catalog) for each in node.inputs]
        return inputs[0] if isinstance(node, Capped) else with_inputs(node, inputs)

    monkeypatch.setattr(units, "enforced", trusting)
    [found] = certified(db, graph.CLASSICS[2], "cap")
    crowded = {"e": ((0, 1),) * 9, "n": (), "p": ()}
    assert local_sensitivity(run, found, crowded, "n") == 9 > found.stability["n"]


def test_smoothing_finds_the_greatest_value_over_all_distances(db):
    [found] = certified(db, graph.TRIANGLES, "elastic")
    start = dict.fromkeys(found.elastic.questions, 5)
    values = [math.exp(-0.01 * k) * float(found.elastic.at(k, start)["e"]) for k in range(400)]
    assert values.index(max(values)) > 100
    assert found.elastic.smoothed(start, 0.01) == pytest.approx(max(values), rel=1e-12)

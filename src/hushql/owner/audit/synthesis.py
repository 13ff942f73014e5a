"""Audits a synthetic table: every stage runs on one tape, which is played back on each neighbour."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column
from hushql.algebra.types import FLOAT
from hushql.answer.synthetic import SyntheticTable
from hushql.core.accounting import Accountant
from hushql.core.request import Cost, Discovery, Request, Total
from hushql.core.stages import Stages
from hushql.display.progress import progress
from hushql.engines import Engine
from hushql.owner.audit.neighbours import Variant
from hushql.owner.audit.outputs import Part, parts_of
from hushql.owner.audit.query import Neighbours, comparison, outcome, run_on
from hushql.owner.audit.report import NOT_PRIVATE, QueryAudit
from hushql.owner.audit.sample import Sample, Vocabulary
from hushql.owner.audit.statistical import read_false_alarm, read_runs
from hushql.policy.amounts import Amount, read_epsilon
from hushql.querying import pointing_into
from hushql.synthesis.notes import describe
from hushql.synthesis.plan import SynthesisPlan
from hushql.synthesis.steps import synthesize
from hushql.synthesizing import checked_plan

_RUNS, _REPLAYS = 4, 2
"""A run reads the data several times and fits a model, so there are few unless the owner asks for more."""
_FEW_RUNS = "A synthetic table is slow to make, so the replay is the check here. Give a number of runs to test it too."


def audit_synthesis(
    engine: Engine,
    sql: str,
    epsilon: Amount,
    runs: int | None,
    neighbours: str | Iterable[str] | None,
    remove: object,
    false_alarm: float,
) -> QueryAudit:
    amount, false_alarm, wanted = (
        read_epsilon(epsilon),
        read_false_alarm(false_alarm),
        Neighbours.of(neighbours, remove),
    )
    count, cost = _RUNS if runs is None else read_runs(runs), Cost(Fraction(amount))
    with pointing_into(sql):
        plan = checked_plan(engine, sql, amount)
    engine.check_ready()

    def released(variant: Variant | None, accountant: Accountant) -> dict[str, Any]:
        fitted = synthesize(plan, Stages(engine, partial(run_on, engine, variant), amount, accountant), amount)
        return SyntheticTable.of(None, float(amount), None, describe(plan, fitted), fitted).to_stored()

    with progress("Choosing neighbours"):
        earlier = Stages(engine, engine.run, Decimal(1), Accountant(Cost(Fraction(1)))).release(plan.earlier)
        pairs = wanted.pairs(engine, [*plan.earlier, _as_request(plan)], earlier)
    vocabulary, steps = Vocabulary(), set[str]()
    samples = {variant: Sample(vocabulary) for pair in pairs for variant in (pair.present, pair.absent)}
    with progress("Auditing", count * len(samples)) as advance:
        for variant, sample in list(samples.items()) * count:
            sample.add(_parts(outcome(partial(released, variant), Accountant(cost))))
            advance(1)
    with progress("Replaying"):
        found = [comparison(pair, samples, released, cost, false_alarm / len(pairs), steps, _REPLAYS) for pair in pairs]
    notes = [NOT_PRIVATE, *[_FEW_RUNS] * (runs is None)]
    return QueryAudit("synthetic", float(amount), 0.0, count, false_alarm, found, sorted(steps), notes)


def _as_request(plan: SynthesisPlan) -> Request:
    """Never released. It tells the search for suspects which values can be rare, and which can be extreme."""
    columns, one = [each.column for each in plan.sources], Fraction(1)
    sums = {Column(FLOAT): Aggregation("sum", each) for each in columns if each.type.numeric}
    keys = tuple(each for each in columns if not each.type.numeric)
    return Request(plan.rows, (), Discovery(keys, one) if keys else None, (Total("", sums, one, one),))


def _parts(stored: dict[str, Any] | Exception) -> Iterator[Part]:
    if isinstance(stored, Exception):
        yield from parts_of(stored)
        return
    model = stored["model"]
    yield from parts_of(model["rows"], "the number of rows")
    yield from parts_of(model["bound"], "the bound")
    for columns, _ in model["factors"][len(model["columns"]) :]:
        yield f"the relation of {' with '.join(model['columns'][each]['name'] for each in columns)}", "there"
    for column in model["columns"]:
        for cell, rows in zip(column["values"] or column["ranges"], column["rows"], strict=True):
            yield f"the rows with {cell!r} in {column['name']}", rows

"""Plans a query under each mechanism and epsilon, draws many answers, and scores them against the truth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import chain, islice

from hushql.answer.finish import finish_runs
from hushql.core.accounting import Accountant
from hushql.core.bounding.rounds import Releases
from hushql.core.release import check_requests, read_public
from hushql.core.request import Cost
from hushql.core.sampler import Sampler
from hushql.display.notes import Note
from hushql.engines import Engine
from hushql.errors import QueryRefused
from hushql.owner.evaluation.arguments import ZERO, read_epsilons, read_mechanisms, read_run_count
from hushql.owner.evaluation.flex import CAUTION, FLEX, FlexSampler
from hushql.owner.evaluation.measured import chosen_places, measured_places
from hushql.owner.evaluation.report import NOT_PRIVATE, Evaluation
from hushql.owner.evaluation.score import Figures, Score, Truth, zero_figures
from hushql.owner.evaluation.truth import true_rows
from hushql.planner.plan import Plan
from hushql.policy.amounts import Amount, read_delta
from hushql.querying import plan_sql, pointing_into

_COVERAGE_CELLS, _COVERAGE_RUNS = 50_000, 20
"""An interval costs up to a thousand draws. They are made for enough runs to reach both of these, and no more."""


@dataclass(frozen=True)
class _Contender:
    """A row of the comparison: which mechanism plans it, and what draws its noise."""

    name: str
    mechanism: str
    sampler: type[Sampler] = Sampler
    notes: tuple[Note, ...] = ()


_FLEX = _Contender(FLEX, "elastic", FlexSampler, (Note(CAUTION),))


@dataclass(frozen=True)
class _Trial:
    plan: Plan
    sampler: Sampler
    cost: Cost

    def draw(self) -> Releases:
        return self.sampler.draw(Accountant(self.cost))


def compare(
    engine: Engine,
    sql: str,
    epsilon: Amount | Iterable[Amount],
    runs: int,
    mechanism: str | Iterable[str],
    delta: Amount,
    raw: bool,
) -> Evaluation:
    epsilons, names, runs = read_epsilons(epsilon), read_mechanisms(mechanism), read_run_count(runs)
    # Nothing is spent, so the policy need not allow a delta.
    any_delta = read_delta(delta, allowed=Decimal(1))
    # `zero` alone still needs some plan, to tell which columns are noisy.
    contenders = [_FLEX if name == FLEX else _Contender(name, name) for name in names or read_mechanisms("all")]
    trials = {
        (amount, each.name): _planned(engine, each, sql, amount, any_delta, raw)
        for amount in epsilons
        for each in contenders
    }
    plan = _first_plan(trials.values())
    engine.check_ready()
    exact, rolled_up = true_rows(engine, plan.outputs[0].asked)
    truth = Truth(exact, measured_places(plan), chosen_places(plan.outputs[0]), rolled_up)
    found: dict[Decimal, dict[str, Figures]] = {amount: {} for amount in epsilons}
    # Each sampler holds its exact sums, so it is let go as soon as it is scored.
    for amount, name in list(trials) if names else []:
        found[amount][name] = _figures(engine, trials.pop((amount, name)), truth, runs)
    zero = {"mechanism": ZERO, **zero_figures(truth), "coverage_runs": 0, "notes": []}
    by_epsilon = {float(amount): {**rows, ZERO: zero} for amount, rows in found.items()}
    return Evaluation(by_epsilon, float(any_delta), runs, [NOT_PRIVATE, *_notes(plan, truth)])


def _planned(
    engine: Engine, contender: _Contender, sql: str, epsilon: Decimal, delta: Decimal, raw: bool
) -> _Trial | QueryRefused:
    try:
        with pointing_into(sql):
            plan = plan_sql(engine, sql, epsilon, delta, contender.mechanism, raw)
            certificate, checked = check_requests(engine, plan.requests, plan.epsilon, plan.delta)
    except QueryRefused as refusal:
        return refusal
    outputs = tuple(replace(each, notes=(*contender.notes, *each.notes)) for each in plan.outputs)
    return _Trial(replace(plan, outputs=outputs), contender.sampler(engine.run, checked), certificate.cost)


def _first_plan(trials: Iterable[_Trial | QueryRefused]) -> Plan:
    refusals = []
    for trial in trials:
        if isinstance(trial, _Trial):
            return trial.plan
        refusals.append(trial)
    raise refusals[0]


def _figures(engine: Engine, trial: _Trial | QueryRefused, truth: Truth, runs: int) -> Figures:
    if isinstance(trial, QueryRefused):
        return {"refused": f"{trial.reason} {trial.advice}".strip()}
    read = partial(read_public, engine)
    plan, score, first = trial.plan, Score(truth), trial.draw()
    runs = runs if plan.requests else 1
    draws = chain([first], (trial.draw() for _ in range(runs - 1)))
    cells = max(1, len(truth.rows), *(table.num_rows for table in first))
    covered = min(runs, max(_COVERAGE_RUNS, _COVERAGE_CELLS // cells))
    for result in finish_runs(plan, islice(draws, covered), read):
        score.add(result)
        score.add_notes(result)
    for result in finish_runs(plan, draws, read, intervals=False):
        score.add(result)
    figures, notes = score.figures(), list(map(str, plan.notes))
    if figures["coverage"] is None:
        covered = 0
    elif covered < runs:
        notes.append(f"Coverage is measured on the first {covered:,} of the {runs:,} runs.")
    return {"mechanism": plan.mechanism, **figures, "coverage_runs": covered, "notes": notes}


def _notes(plan: Plan, truth: Truth) -> Iterator[str]:
    if not plan.requests:
        yield "This reads only public tables, so its answer is exact."
        return
    yield "Rows with no owner are left out of the true answer, as the policy leaves them out of every answer."
    if not truth.rows:
        yield "The true answer has no rows, so there is nothing to score."
    elif not truth.measured:
        yield "No column is noisy, so a run's error is the share of the true rows that it misses."
    elif zero_figures(truth)["median_relative_error"] is None:
        yield "Every noisy cell of the true answer is zero or NULL, so there is no relative error."
    if truth.has_repeats:
        yield "Rows with the same keys are paired by size, which can understate the error. Select every GROUP BY key."
    if any(plan.outputs[0].asked.outputs[i][1].type.temporal for i in truth.measured):
        yield "Dates and timestamps are scored as days since 1970-01-01, so read their RMSE, which is in days."

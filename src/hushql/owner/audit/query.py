"""Audits a query or a report: makes neighbours of the data, and runs the real release path on them, uncharged."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from typing import TypeVar

import pyarrow as pa

from hushql.algebra.relations import Relation
from hushql.answer.finish import finish_runs
from hushql.core.accounting import Accountant, Overdraft
from hushql.core.bounding.rounds import Releases
from hushql.core.release import check_requests, read_public
from hushql.core.request import Cost, Request
from hushql.core.sampler import Sampler
from hushql.display.progress import Advance, progress
from hushql.engines import Engine
from hushql.errors import Error
from hushql.owner.audit.neighbours import Variant
from hushql.owner.audit.outputs import Part, parts_of
from hushql.owner.audit.replay import Fault, Tape, use_of_bounds
from hushql.owner.audit.report import NOT_PRIVATE, Comparison, QueryAudit
from hushql.owner.audit.sample import Sample, Vocabulary
from hushql.owner.audit.statistical import judge, read_false_alarm, read_runs
from hushql.owner.audit.suspects import KINDS, Pair, Suspects
from hushql.owner.rehearsal import Outcome, Rehearsal
from hushql.planner.plan import Plan
from hushql.policy.amounts import Amount, read_delta, read_epsilon
from hushql.querying import plan_sql, pointing_into
from hushql.reporting import plan_report
from hushql.sql.named import NamedQueries
from hushql.within.rounds import Rounds
from hushql.within.schedule import first_round
from hushql.within.target import read_within

_REPLAYS = 10
"""In each direction. The steps that run depend on earlier noise, so one replay sees only one path."""
_CHUNK_RUNS, _CHUNK_CELLS = 1000, 200_000

_Drawn = Releases | Exception
_Payer = TypeVar("_Payer", bound=Accountant)
_Output = TypeVar("_Output")
_Replay = Callable[[Tape], object]


@dataclass(frozen=True)
class Neighbours:
    """The neighbours that the owner asks for: kinds of them, and units by name."""

    kinds: Sequence[str]
    named: Sequence[str]

    @classmethod
    def of(cls, kinds: str | Iterable[str] | None, remove: object) -> "Neighbours":
        named = _listed(remove)
        return cls(_read_kinds(kinds) if kinds else () if named else KINDS, named)

    def pairs(self, engine: Engine, requests: Sequence[Request], released: Releases) -> list[Pair]:
        suspects = Suspects(requests, engine.catalog, partial(engine.run, released=released))
        if pairs := [*map(suspects.named, self.named), *(suspects.pairs(self.kinds) if self.kinds else ())]:
            return pairs
        raise Error(
            "The query gives no such neighbour: no unit's rows reach it, or it has no key or value to be rare or "
            "extreme. Choose another kind, or name a unit to remove."
        )


def audit_query(
    engine: Engine,
    asked: str | NamedQueries,
    epsilon: Amount,
    delta: Amount,
    mechanism: str,
    runs: int,
    neighbours: str | Iterable[str] | None,
    remove: object,
    false_alarm: float,
    within: Amount | None = None,
) -> QueryAudit:
    runs, false_alarm, wanted = read_runs(runs), read_false_alarm(false_alarm), Neighbours.of(neighbours, remove)
    # Nothing is spent, so the policy need not allow a delta.
    amounts = read_epsilon(epsilon), read_delta(delta, Decimal(1))
    with pointing_into(str(asked)):
        if isinstance(asked, NamedQueries):
            plan, prefixes = plan_report(engine, asked, *amounts, mechanism, False), [f"{n}: " for n in asked.sql]
        else:
            plan, prefixes = plan_sql(engine, asked, *amounts, mechanism, raw=False), [""]
        certificate, checked = check_requests(engine, plan.requests, plan.epsilon, plan.delta)
        if not plan.requests:
            raise Error("This query reads only public tables, so there is nothing to audit.")
        rounds = None if within is None else _rounds(engine, asked, *amounts, mechanism, read_within(within))
    engine.check_ready()

    @cache
    def sampler(variant: Variant | None) -> Sampler:
        return Sampler(partial(run_on, engine, variant), checked)

    @cache
    def rehearsal(variant: Variant | None) -> Rehearsal:
        assert rounds is not None
        return Rehearsal(engine, partial(run_on, engine, variant), rounds)

    def replay(variant: Variant | None, tape: Tape) -> object:
        """With `within`, one tape runs through all the rounds, and so holds them together to the cap."""
        return rehearsal(variant).outcomes(plan.epsilon, 1, lambda _: tape) if rounds else sampler(variant).draw(tape)

    with progress("Choosing neighbours"):
        released = sampler(None).draw(Accountant(certificate.cost))
        pairs = wanted.pairs(engine, plan.requests, released)
    variants, vocabulary = dict.fromkeys(v for pair in pairs for v in (pair.present, pair.absent)), Vocabulary()
    chunk = max(1, min(_CHUNK_RUNS, _CHUNK_CELLS // max(1, *(table.num_rows for table in released))))
    samples = {variant: Sample(vocabulary) for variant in variants}
    with progress("Auditing", runs * len(variants)) as advance:
        for start in range(0, runs, chunk):
            for variant, sample in samples.items():
                count = min(chunk, runs - start)
                if rounds:
                    _extend_by_rounds(sample, rounds.first, rehearsal(variant).outcomes(plan.epsilon, count), advance)
                else:
                    draws = (outcome(sampler(variant).draw, Accountant(certificate.cost)) for _ in range(count))
                    _extend(sample, engine, plan, prefixes, draws, advance)
    claim, steps = (float(plan.epsilon), float(plan.delta)), set[str]()
    with progress("Replaying"):
        found = [comparison(pair, samples, replay, certificate.cost, false_alarm / len(pairs), steps) for pair in pairs]
    return QueryAudit(plan.mechanism, *claim, runs, false_alarm, found, sorted(steps), [NOT_PRIVATE])


def run_on(engine: Engine, variant: Variant | None, relation: Relation, released: Sequence[pa.Table]) -> pa.Table:
    return engine.run(variant.applied(relation, engine.catalog) if variant else relation, released)


def comparison(
    pair: Pair,
    samples: Mapping[Variant | None, Sample],
    replay: Callable[[Variant | None, Tape], object],
    cost: Cost,
    false_alarm: float,
    steps: set[str],
    replays: int = _REPLAYS,
) -> Comparison:
    """Tests the pair's samples, and replays each side on the other. The kinds of step that it meets go in `steps`."""
    found = judge(samples[pair.present], samples[pair.absent], float(cost.epsilon), float(cost.delta), false_alarm)
    try:
        use = _replayed(partial(replay, pair.present), partial(replay, pair.absent), cost, steps.update, replays)
    except Fault as fault:
        return Comparison(pair.kind, pair.unit, found, str(fault), 1.0)
    return Comparison(pair.kind, pair.unit, found, None, use)


def _rounds(
    engine: Engine, asked: str | NamedQueries, epsilon: Decimal, delta: Decimal, mechanism: str, within: float
) -> Rounds:
    if isinstance(asked, NamedQueries):
        raise Error("within is for one query. Leave it out for a report.")
    return Rounds(plan_sql(engine, asked, *first_round(within, epsilon, delta), mechanism, raw=False), within)


def _listed(given: object) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    listed = [each for each in (given if several else [given]) if each is not None]  # type: ignore[attr-defined]
    return [_in_one_text(each) if isinstance(each, tuple | list) else str(each) for each in listed]


def _in_one_text(values: Iterable[object]) -> str:
    """An identifier of several columns, as the command line takes it."""
    return ",".join('"' + str(value).replace('"', '""') + '"' for value in values)


def _read_kinds(given: str | Iterable[str]) -> list[str]:
    kinds = [part.strip() for each in _listed(given) for part in each.split(",")]
    for kind in kinds:
        if kind not in KINDS:
            raise Error(f"A neighbour must be one or more of {', '.join(KINDS)}, not {kind[:40]!r}.")
    return kinds


def outcome(draw: Callable[[_Payer], _Output], accountant: _Payer) -> _Output | Exception:
    try:
        return draw(accountant)
    except (Fault, Overdraft):
        raise
    except Exception as error:
        return error


def _extend(
    sample: Sample, engine: Engine, plan: Plan, prefixes: Sequence[str], runs: Iterable[_Drawn], advance: Advance
) -> None:
    """Adds the runs to the sample. Each of the plan's queries has a prefix, which tells its parts from the others'."""
    draws = []
    for drawn in runs:
        draws.append(drawn)
        advance(1)
    answered = [each for each in draws if not isinstance(each, Exception)]
    read = partial(read_public, engine)
    results = {
        prefix: finish_runs(replace(plan, outputs=(output,)), answered, read, intervals=False)
        for prefix, output in zip(prefixes, plan.outputs, strict=True)
        if output.requests
    }
    for each in draws:
        if isinstance(each, Exception):
            sample.add(parts_of(each))
        else:
            # The first part is the one that is drawn if nothing differs, and only so many are examined singly.
            first, *rest = (
                (prefix + name, value) for prefix, own in results.items() for name, value in parts_of(next(own))
            )
            sample.add([first, *_facts(plan, each), *rest])


def _extend_by_rounds(sample: Sample, plan: Plan, outcomes: Sequence[Outcome], advance: Advance) -> None:
    for each in outcomes:
        first, *rest = parts_of(each.result)
        charges = parts_of(tuple(map(float, each.charges)), "the charges")
        sample.add([first, *charges, *_facts(plan, each.released), *rest])
    advance(len(outcomes))


def _facts(plan: Plan, released: list[pa.Table]) -> Iterator[Part]:
    """The released values, besides the cells, from which intervals and notes are made."""
    for number, (request, table) in enumerate(zip(plan.requests, released, strict=True), 1):
        # Several of a report's releases may measure the same aggregate.
        place = f" in release {number}" * (len(plan.outputs) > 1)
        for total in request.summed if table.num_rows else ():
            for name, column in zip(("noise", "bound", "lack of people"), total.bound_heading, strict=True):
                value = table.column(request.heading.index(column))[0].as_py()
                yield from parts_of(value, f"the {name} of {total.purpose}{place}")


def _replayed(one: _Replay, other: _Replay, cost: Cost, met: Callable[[Iterable[str]], None], times: int) -> float:
    most = Fraction(0)
    for first, second in [(one, other), (other, one)] * times:
        ours = outcome(first, recording := Tape(cost))
        met(each.step.kind for each in recording.taken)
        theirs = outcome(second, playing := Tape(cost, recording.taken))
        if isinstance(ours, Exception) != isinstance(theirs, Exception):
            raise Fault("one side fails, and the other answers")
        most = max(most, use_of_bounds(recording.taken, playing.taken, cost))
        if repr(ours) != repr(theirs) if isinstance(ours, Exception) else ours != theirs:
            raise Fault("the sides release different values although their noisy steps gave the same")
    return float(most)

"""Runs a query with `within` many times over, uncharged, for the auditor and the benchmark."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, partial

from hushql.answer.finish import finish_runs
from hushql.answer.result import Result
from hushql.core.accounting import Accountant
from hushql.core.bounding.rounds import Releases
from hushql.core.release import check_requests, read_public
from hushql.core.request import Cost
from hushql.core.sampler import Run, Sampler
from hushql.engines import Engine
from hushql.planner.plan import Plan
from hushql.within.rounds import Rounds
from hushql.within.series import Series


@dataclass(frozen=True)
class Outcome:
    charges: list[Decimal]
    released: Releases
    """The tables that all the rounds make together."""
    result: Result = field(compare=False)


class Rehearsal:
    """The rounds of one query on the data that `run` reads. Exact values are read once for each epsilon."""

    def __init__(self, engine: Engine, run: Run, rounds: Rounds) -> None:
        self._engine, self._run, self._rounds = engine, run, rounds
        self._prepared = lru_cache(64)(self._prepare)

    def outcomes(self, cap: Decimal, runs: int, accountant: Callable[[Cost], Accountant] = Accountant) -> list[Outcome]:
        """Each run's charges and answer. Runs whose next rounds are alike are finished in one statement."""
        waiting, found = [Series(self._rounds, cap, cap) for _ in range(runs)], dict[Series, Outcome]()
        while waiting:
            by_epsilon = defaultdict(list)
            for series in waiting:
                by_epsilon[series.next].append(series)
            for epsilon, alike in by_epsilon.items():
                plan, sampler, cost = self._prepared(epsilon)
                tables = [series.add(sampler.draw(accountant(cost))) for series in alike]
                results = finish_runs(plan, tables, partial(read_public, self._engine))
                for series, released, result in zip(alike, tables, results, strict=True):
                    found[series] = Outcome(series.charges, released, series.judge(result))
            waiting = [series for series in waiting if series.next is not None]
        return list(found.values())

    def _prepare(self, epsilon: Decimal) -> tuple[Plan, Sampler, Cost]:
        plan, requests = self._rounds.at(epsilon)
        certificate, checked = check_requests(self._engine, requests, epsilon, plan.delta)
        return plan, Sampler(self._run, checked), certificate.cost

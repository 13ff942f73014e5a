"""What an analyst may do. The server hands them nothing else."""

import sys
from functools import partial

from hushql.amounts import Amount, read_delta, read_epsilon
from hushql.answer.finish import finish
from hushql.answer.result import Result
from hushql.engines import Engine
from hushql.errors import Error
from hushql.explanation import Explanation, explain
from hushql.ledger import Budget, Ledger
from hushql.plan import Plan
from hushql.policy import Policy
from hushql.prepare import pointing_into, prepare
from hushql.release import read_public, rehearse, release

# SQL that is within the limits nests deeper than Python allows by default.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 6_000))


class Querying:
    def __init__(self, policy: Policy, engine: Engine, ledger: Ledger) -> None:
        self._policy, self._engine, self._ledger = policy, engine, ledger
        self._open = True

    def query(self, sql: str, epsilon: Amount, delta: Amount = 0, mechanism: str = "auto", raw: bool = False) -> Result:
        """Answer with fresh noise, and charge `epsilon` to the budget. A query of public tables is exact and free."""
        self._check_open()
        with self._engine.snapshot():
            with pointing_into(sql):
                plan = self._plan(sql, epsilon, delta, mechanism, raw)
                charge, released = release(self._engine, self._ledger, sql, plan.requests, plan.epsilon, plan.delta)
            result = finish(plan, released, partial(read_public, self._engine), charge)
        if charge is not None:
            self._ledger.record(charge, result.to_stored())
        return result

    def explain(self, sql: str, epsilon: Amount, delta: Amount = 0, mechanism: str = "auto") -> Explanation:
        """The plan, the split of epsilon and the engine's SQL. It reads no private row, and is free."""
        self._check_open()
        with pointing_into(sql):
            plan = self._plan(sql, epsilon, delta, mechanism, raw=False, compare=True)
            certificate, statements = rehearse(self._engine, plan.requests, plan.epsilon, plan.delta)
        return explain(plan, certificate, [self._engine.render(each) for each in statements or [plan.finish.relation]])

    def budget(self) -> Budget:
        return self._ledger.budget()

    def answer(self, id: int) -> Result:
        """A past answer again, free."""
        return Result.from_stored(self._ledger.answer(id))

    def _plan(self, sql: str, epsilon: Amount, delta: Amount, mechanism: str, raw: bool, compare: bool = False) -> Plan:
        amounts = read_epsilon(epsilon), read_delta(delta, self._policy.delta)
        return prepare(self._engine, sql, *amounts, mechanism, raw, compare)

    def _check_open(self) -> None:
        if not self._open:
            raise Error("This connection is closed. Call hushql.connect again.")

"""`connect`, and what an analyst can do with a connection."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self

from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Project
from hushql.algebra.tables import ONE_ROW, rows_of
from hushql.algebra.types import Value
from hushql.amounts import Amount, read_delta, read_epsilon
from hushql.answer.finish import finish
from hushql.answer.result import Result
from hushql.engines.duckdb import DuckDB
from hushql.errors import Error, QueryRefused
from hushql.explanation import Explanation, explain
from hushql.facts import Reasoner
from hushql.ledger import Budget, Ledger
from hushql.plan import Plan
from hushql.planner import make_plan
from hushql.policy import Policy, load
from hushql.release import read_public, rehearse, release
from hushql.sql import bind

MECHANISMS = ("auto", "clip")

# SQL that is within the limits nests deeper than Python allows by default.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 6_000))


def connect(policy: str | PathLike[str] = "hushql.toml") -> "Session":
    """Open the data that a policy file describes."""
    return Session(load(Path(policy)))


class Session:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._ledger = Ledger(policy.ledger, policy.epsilon, policy.delta)
        self._engine = DuckDB(policy)
        self._open = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open = False
        self._engine.close()

    def query(self, sql: str, epsilon: Amount, delta: Amount = 0, mechanism: str = "auto", raw: bool = False) -> Result:
        """Answer with fresh noise, and charge `epsilon` to the budget. A query of public tables is exact and free."""
        cost = read_epsilon(epsilon)
        with _pointing_into(sql):
            plan = self._plan(sql, cost, delta, mechanism, raw)
            charge, released = (
                release(self._engine, self._ledger, sql, plan.requests, cost) if plan.requests else (None, [])
            )
        result = finish(
            plan,
            released,
            lambda relation, order: read_public(self._engine, relation, plan.requests, released, order),
            charge,
            cost if plan.requests else Decimal(0),
        )
        if charge is not None:
            self._ledger.record(charge, result.to_stored())
        return result

    def explain(self, sql: str, epsilon: Amount, delta: Amount = 0, mechanism: str = "auto") -> Explanation:
        """The plan, the split of epsilon and the engine's SQL. It reads no private row, and is free."""
        cost = read_epsilon(epsilon)
        with _pointing_into(sql):
            plan = self._plan(sql, cost, delta, mechanism, raw=False)
            _, statements = rehearse(self._engine, plan.requests, cost)
        return explain(plan, cost, [self._engine.render(each) for each in statements or [plan.finish.relation]])

    def budget(self) -> Budget:
        return self._ledger.budget()

    def answer(self, id: int) -> Result:
        """A past answer again, free."""
        return Result.from_stored(self._ledger.answer(id))

    def _plan(self, sql: str, epsilon: Decimal, delta: Amount, mechanism: str, raw: bool) -> Plan:
        read_delta(delta, self._policy.delta)
        if mechanism not in MECHANISMS:
            raise Error(f"mechanism must be one of {', '.join(MECHANISMS)}, not {mechanism!r}.")
        if not isinstance(sql, str):
            raise Error(f"The SQL must be a string, not {type(sql).__name__}.")
        if not self._open:
            raise Error("This connection is closed. Call hushql.connect again.")
        facts = Reasoner(self._engine.catalog)
        plan = make_plan(
            bind(sql, facts, self._evaluate),
            Fraction(epsilon),
            raw,
            facts,
            partial(read_public, self._engine),
        )
        self._engine.check(plan.finish.relation)
        return plan

    def _evaluate(self, expression: Expression) -> Value:
        column = Column(expression.type)
        return rows_of(read_public(self._engine, Project(ONE_ROW, {column: expression})), [column])[0][0]


@contextmanager
def _pointing_into(sql: str) -> Iterator[None]:
    try:
        yield
    except QueryRefused as refusal:
        refusal.sql = sql
        raise
    except RecursionError:
        raise QueryRefused("the SQL is past the limit of nesting.", "Flatten it.") from None

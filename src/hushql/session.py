"""`connect`, and what can be done with a connection."""

import sys
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from hushql.amounts import Amount, read_delta, read_epsilon
from hushql.answer.finish import finish
from hushql.answer.result import Result
from hushql.catalog import suggestion
from hushql.engines import Engine
from hushql.engines.opening import open_engine
from hushql.errors import Error, PolicyError
from hushql.explanation import Explanation, explain
from hushql.files.frames import from_frame
from hushql.ledger import Budget, Ledger
from hushql.plan import Plan
from hushql.policy import Policy, load
from hushql.prepare import pointing_into, prepare
from hushql.release import read_public, rehearse, release

if TYPE_CHECKING:
    from hushql.audit import QueryAudit
    from hushql.checking import Finding
    from hushql.evaluation.report import Evaluation

# SQL that is within the limits nests deeper than Python allows by default.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 6_000))


def connect(
    policy: str | PathLike[str] | Mapping[str, Any] = "hushql.toml",
    tables: Mapping[str, Any] | None = None,
    spark: Any = None,
) -> "Session":
    """Open the data that a policy describes. `tables` gives some of it as pandas, Polars or Arrow tables.

    `spark` is the caller's own SparkSession, in place of the policy's source.
    """
    if not isinstance(policy, str | PathLike | Mapping):
        raise Error(f"policy must be a file's path or a mapping, not {type(policy).__name__}. Frames go in tables=.")
    if not isinstance(tables, Mapping | None):
        raise Error('tables must map names to frames, as in tables={"orders": frame}.')
    loaded, frames = load(policy, spark is not None), {}
    for name, frame in (tables or {}).items():
        if (key := str(name).lower()) not in loaded.tables:
            raise PolicyError(f"The policy does not list the table {name}. {suggestion(key, loaded.tables)}")
        frames[key] = from_frame(frame, f"Table {name}")
    return Session(loaded, open_engine(loaded, frames, spark))


class Session:
    def __init__(self, policy: Policy, engine: Engine) -> None:
        self._policy = policy
        self._ledger = Ledger(policy.ledger, policy.epsilon, policy.delta)
        self._engine = engine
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
        self._check_open()
        with self._engine.snapshot():
            with pointing_into(sql):
                plan = self._plan(sql, epsilon, delta, mechanism, raw)
                charge, released = release(self._engine, self._ledger, sql, plan.requests, plan.epsilon, plan.delta)
            result = finish(plan, released, lambda rows, order: read_public(self._engine, rows, order=order), charge)
        if charge is not None:
            self._ledger.record(charge, result.to_stored())
        return result

    def explain(self, sql: str, epsilon: Amount, delta: Amount = 0, mechanism: str = "auto") -> Explanation:
        """The plan, the split of epsilon and the engine's SQL. It reads no private row, and is free."""
        with pointing_into(sql):
            plan = self._plan(sql, epsilon, delta, mechanism, raw=False, compare=True)
            certificate, statements = rehearse(self._engine, plan.requests, plan.epsilon, plan.delta)
        return explain(plan, certificate, [self._engine.render(each) for each in statements or [plan.finish.relation]])

    def evaluate(
        self,
        sql: str,
        epsilon: Amount | Iterable[Amount],
        runs: int = 100,
        mechanism: str | Iterable[str] = "all",
        delta: Amount = 0,
        raw: bool = False,
    ) -> "Evaluation":
        """Compare mechanisms with the true answer. For the data's owner alone: it is not private, and not charged."""
        from hushql.evaluation.compare import compare

        self._check_open()
        with self._engine.snapshot():
            return compare(self._engine, sql, epsilon, runs, mechanism, delta, raw)

    def audit(
        self,
        sql: str,
        epsilon: Amount,
        delta: Amount = 0,
        mechanism: str = "auto",
        runs: int = 20_000,
        neighbours: str | Iterable[str] | None = None,
        remove: object = None,
        false_alarm: float = 1e-6,
    ) -> "QueryAudit":
        """Test the guarantee on neighbours of the data. For its owner alone: it is not private, and not charged."""
        from hushql.audit.query import audit_query

        self._check_open()
        with self._engine.snapshot():
            return audit_query(self._engine, sql, epsilon, delta, mechanism, runs, neighbours, remove, false_alarm)

    def check(self) -> "list[Finding]":
        """Where the data does not keep to the policy. For its owner alone: the findings quote private values."""
        from hushql.checking import findings

        self._check_open()
        with self._engine.snapshot():
            return findings(self._engine)

    def budget(self) -> Budget:
        return self._ledger.budget()

    def answer(self, id: int) -> Result:
        """A past answer again, free."""
        return Result.from_stored(self._ledger.answer(id))

    def _plan(self, sql: str, epsilon: Amount, delta: Amount, mechanism: str, raw: bool, compare: bool = False) -> Plan:
        amounts = read_epsilon(epsilon), read_delta(delta, self._policy.delta)
        self._check_open()
        return prepare(self._engine, sql, *amounts, mechanism, raw, compare)

    def _check_open(self) -> None:
        if not self._open:
            raise Error("This connection is closed. Call hushql.connect again.")

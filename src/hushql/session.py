"""`connect`, and what can be done with a connection."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from hushql.answer.explanation import Explanation
from hushql.answer.report import Answer, Report, read_stored
from hushql.answer.result import Result
from hushql.answer.split import ReportExplanation
from hushql.answer.synthetic import SyntheticTable
from hushql.asking import ask
from hushql.client import Client
from hushql.core.ledger import Budget, Ledger, publications
from hushql.core.ledger.analysts import Analysts
from hushql.core.ledger.ledger import Payment
from hushql.core.ledger.publications import Publication
from hushql.dataset import Dataset, FollowedFile, Opened, followed
from hushql.engines import Engine
from hushql.engines.files.frames import from_frame
from hushql.engines.opening import open_engine
from hushql.errors import Error, PolicyError, suggestion
from hushql.owner.backup import back_up
from hushql.owner.publishing import checked_name, publish_new, publish_past
from hushql.planner.plan import Plan
from hushql.policy import Policy, load
from hushql.policy.amounts import Amount, stated
from hushql.querying import explain_query, plan_query, snapshot, store, tables_of
from hushql.reporting import explain_report, run_report
from hushql.sql.named import NamedQueries, ReportSource
from hushql.stored.listing import TableInfo
from hushql.synthesizing import run_synthesis

if TYPE_CHECKING:
    from hushql.owner.audit import QueryAudit
    from hushql.owner.checking import Finding
    from hushql.owner.evaluation.report import Evaluation
    from hushql.owner.evaluation.resemblance import SyntheticEvaluation
    from hushql.owner.preparing import Preparation


_Policy = str | PathLike[str] | Mapping[str, Any]


@overload
def connect(policy: str, *, token: str) -> Client: ...
@overload
def connect(policy: _Policy = ..., tables: Mapping[str, Any] | None = ..., spark: Any = ...) -> "Session": ...
def connect(
    policy: _Policy = "hushql.toml",
    tables: Mapping[str, Any] | None = None,
    spark: Any = None,
    *,
    token: str | None = None,
) -> "Session | Client":
    """Open the data that a policy describes, or with a URL and a `token`, a server.

    `tables` gives some of the data as pandas, Polars or Arrow tables. `spark` is the caller's own SparkSession, in
    place of the policy's source. If the policy is a file, each later call on the connection follows what it says then.
    """
    if token is not None or (isinstance(policy, str) and policy.startswith(("http://", "https://"))):
        if tables or spark is not None:
            raise Error("A server has its own data, so it takes no tables or spark.")
        return Client(str(policy), token or os.environ.get("HUSHQL_TOKEN"))
    if not isinstance(policy, str | PathLike | Mapping):
        raise Error(f"policy must be a file's path or a mapping, not {type(policy).__name__}. Frames go in tables=.")
    if not isinstance(tables, Mapping | None):
        raise Error('tables must map names to frames, as in tables={"orders": frame}.')
    file = None if isinstance(policy, Mapping) else followed(Path(policy))
    loaded, frames = load(policy, spark is not None), {}
    for name, frame in (tables or {}).items():
        if (key := str(name).lower()) not in loaded.tables:
            raise PolicyError(f"The policy does not list the table {name}. {suggestion(key, loaded.tables)}")
        frames[key] = from_frame(frame, f"Table {name}", with_text=True)
    engine, ledger = open_engine(loaded, frames, spark), Ledger.for_policy(loaded)
    return Session(loaded, engine, ledger, file and replace(file, frames=frames, spark=spark), frozenset(frames))


class Session:
    """The data in this process, with the owner's tools."""

    def __init__(
        self,
        policy: Policy,
        engine: Engine,
        ledger: Ledger,
        file: FollowedFile | None = None,
        frames: frozenset[str] = frozenset(),
    ) -> None:
        self._dataset = Dataset(Opened(policy, engine, ledger, file, frames))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._dataset.close()

    def query(
        self,
        sql: str,
        epsilon: Amount | None,
        delta: Amount = 0,
        mechanism: str = "auto",
        raw: bool = False,
        *,
        within: Amount | None = None,
        reuse: bool = False,
    ) -> Result:
        """Answer with fresh noise, and charge `epsilon` to the budget. A query of public tables is exact and free.

        With `within`, such as 0.05, it spends only what it takes for the median cell's interval to reach that share of
        its value each way. `epsilon` is then the most to spend, and the answer's `epsilon` is what was spent.

        With `reuse`, a question that was asked before gets its latest stored answer, whose `epsilon` is then 0.
        """

        def answer(opened: Opened) -> Result:
            payment = Payment(opened.ledger, opened.check_current)
            return store(payment, ask(opened, payment, sql, epsilon, delta, mechanism, raw, reuse, within))

        return self._dataset.run(answer)

    def explain(self, sql: str, epsilon: Amount | None, delta: Amount = 0, mechanism: str = "auto") -> Explanation:
        """The plan, the split of epsilon and the engine's SQL. It reads no private row, and is free."""
        return explain_query(self._dataset.current(), sql, stated(epsilon), delta, mechanism)

    def report(
        self,
        queries: ReportSource,
        epsilon: Amount | None,
        delta: Amount = 0,
        mechanism: str = "auto",
        raw: bool = False,
        *,
        weights: Mapping[str, Amount] | None = None,
        publish: str | None = None,
    ) -> Report:
        """Answer several queries with one plan, and charge `epsilon` once. If any is refused, all are.

        `queries` maps names to SQL, or is a report file's path. A query with a larger weight gets less noise.
        With `publish`, the answers become tables under that name, which anyone with access can query, free.
        """
        named = NamedQueries.of(queries, weights)

        def answer(opened: Opened) -> Report:
            name = None if publish is None else checked_name(publish, opened.policy)
            payment = Payment(opened.ledger, opened.check_current)
            report = store(payment, run_report(opened, payment, named, stated(epsilon), delta, mechanism, raw))
            if name:
                publish_new(opened.ledger, name, report)
            return report

        return self._dataset.run(answer)

    def explain_report(
        self,
        queries: ReportSource,
        epsilon: Amount | None,
        delta: Amount = 0,
        mechanism: str = "auto",
        *,
        weights: Mapping[str, Amount] | None = None,
    ) -> ReportExplanation:
        """The split of epsilon, and each query's expected error. It reads no private row, and is free."""
        return explain_report(
            self._dataset.current(), NamedQueries.of(queries, weights), stated(epsilon), delta, mechanism
        )

    def synthesize(self, sql: str, epsilon: Amount | None, rows: int | None = None) -> SyntheticTable:
        """Make up a table that resembles the rows of a row-level query, and charge `epsilon` once, with no delta.

        The number of rows is a noisy count, unless `rows` is given. The table's `sample` draws more, free.
        """

        def answer(opened: Opened) -> SyntheticTable:
            payment = Payment(opened.ledger, opened.check_current)
            return store(payment, run_synthesis(opened, payment, sql, stated(epsilon), rows))

        return self._dataset.run(answer)

    def budget(self, *, analyst: str | None = None, since: date | str | None = None) -> Budget:
        """The data set's budget or one analyst's, with the history from the date `since` onwards."""
        return (self._ledger.budget() if analyst is None else self.analysts.budget(analyst)).since(since)

    @property
    def analysts(self) -> Analysts:
        """Who may use the server, and how much. It has `add`, `set`, `revoke`, `resume` and `all`."""
        return Analysts(self._ledger)

    def backup(self, path: str | PathLike[str]) -> None:
        """Copy the ledger, even while it is in use. It replaces no file but an earlier backup."""
        back_up(self._ledger, Path(path))

    def rewind(self) -> date | None:
        """Let budgets renew again after the clock ran ahead. Gives the day that it had reached, if it did."""
        return self._ledger.rewind()

    def answer(self, id: int) -> Answer:
        """A past answer, report or synthetic table again, free."""
        return read_stored(self._ledger.answer(id))

    def tables(self) -> list[TableInfo]:
        """The tables and their columns, published ones included. It is free."""
        return tables_of(self._dataset.current())

    def publish(self, name: str, id: int) -> None:
        """Publish a past report, free, in place of whatever was published under that name."""
        opened = self._dataset.current()
        publish_past(opened.ledger, checked_name(name, opened.policy), id)

    def withdraw(self, name: str) -> None:
        """Stop a published report from being queried. The ledger keeps it."""
        publications.withdraw(self._ledger, str(name).lower())

    def publications(self) -> list[Publication]:
        """Every publication, oldest first, with those that were replaced or withdrawn."""
        return publications.history(self._ledger)

    def evaluate(
        self,
        sql: str,
        epsilon: Amount | Iterable[Amount] | None = None,
        runs: int | None = None,
        mechanism: str | Iterable[str] = "all",
        delta: Amount = 0,
        raw: bool = False,
        *,
        synthetic: SyntheticTable | int | str | PathLike[str] | None = None,
    ) -> "Evaluation | SyntheticEvaluation":
        """Compare mechanisms with the true answer. For the data's owner alone: it is not private, and not charged.

        For a row-level query it compares synthetic tables with the real rows: new ones at each epsilon, or else
        `synthetic`, which is a table, its id or its file. `runs` is 100 by default, and 1 for synthetic tables.
        """
        from hushql.owner.evaluation.compare import compare
        from hushql.owner.evaluation.synthetic import evaluated, lists_rows, rehearsed

        if (epsilon is None) == (synthetic is None):
            raise Error("epsilon or a synthetic table is needed, and not both. Give an epsilon such as 1 to try.")
        table = self.answer(synthetic) if isinstance(synthetic, int) else synthetic
        if not isinstance(table, SyntheticTable | str | PathLike | None):
            raise Error("synthetic must be a synthetic table, its id or its file. `hushql synthesize` makes one.")
        with self._snapshot() as engine:
            if table is not None:
                return evaluated(engine, sql, [table])
            assert epsilon is not None
            if (mechanism, raw) == ("all", False) and lists_rows(engine, sql):
                return rehearsed(engine, sql, epsilon, 1 if runs is None else runs)
            return compare(engine, sql, epsilon, 100 if runs is None else runs, mechanism, delta, raw)

    def audit(
        self,
        sql: ReportSource,
        epsilon: Amount,
        delta: Amount = 0,
        mechanism: str = "auto",
        runs: int | None = None,
        neighbours: str | Iterable[str] | None = None,
        remove: object = None,
        false_alarm: float = 1e-6,
        *,
        within: Amount | None = None,
        weights: Mapping[str, Amount] | None = None,
    ) -> "QueryAudit":
        """Test the guarantee on neighbours of the data. For its owner alone: it is not private, and not charged.

        In place of SQL it takes a report: a mapping of names to SQL, or the path of a file. A path that is given as a
        string must end in `.sql`. A row-level query is audited as a synthetic table. `runs` is 20,000 by default, and
        only a few for such a table.
        """
        from hushql.owner.audit.query import audit_query
        from hushql.owner.audit.statistical import RUNS
        from hushql.owner.audit.synthesis import audit_synthesis
        from hushql.owner.evaluation.synthetic import lists_rows

        is_query = isinstance(sql, str) and not (sql.lower().endswith(".sql") and os.path.isfile(sql))
        if is_query and weights:
            raise Error("Only a report's queries have weights. Leave them out for one query.")
        asked = str(sql) if is_query else NamedQueries.of(sql, weights)
        with self._snapshot() as engine:
            if isinstance(asked, str) and (mechanism, within) == ("auto", None) and lists_rows(engine, asked):
                return audit_synthesis(engine, asked, epsilon, runs, neighbours, remove, false_alarm)
            runs = RUNS if runs is None else runs
            return audit_query(engine, asked, epsilon, delta, mechanism, runs, neighbours, remove, false_alarm, within)

    def check(self) -> "list[Finding]":
        """Where the data does not keep to the policy. For its owner alone: the findings quote private values."""
        from hushql.owner.checking import findings
        from hushql.owner.preparing import preparing_advice

        with self._snapshot() as engine:
            return findings(engine) + preparing_advice(self._dataset.latest.policy, engine)

    def prepare(self) -> "Preparation":
        """Store tables with their owners beside the ledger, for quicker queries. Answers stay the same. It is free."""
        from hushql.owner.preparing import prepare

        opened = self._dataset.current()
        return prepare(opened.policy, opened.engine)

    @contextmanager
    def _snapshot(self) -> Iterator[Engine]:
        opened = self._dataset.current()
        with snapshot(opened):
            yield opened.engine

    @property
    def _ledger(self) -> Ledger:
        """The ledger can still be read after the connection is closed."""
        return (self._dataset.latest if self._dataset.is_closed else self._dataset.current()).ledger

    # Tests of the planner and the engines reach them through these two.

    @property
    def _engine(self) -> Engine:
        return self._dataset.latest.engine

    def _plan(self, sql: str, epsilon: Amount, delta: Amount, mechanism: str, raw: bool) -> Plan:
        return plan_query(self._dataset.latest, sql, epsilon, delta, mechanism, raw)

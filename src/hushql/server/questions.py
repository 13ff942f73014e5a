"""What an analyst may send: one query, a report of several, or rows to imitate. The `Service` treats them alike."""

from dataclasses import replace
from typing import Self

from pydantic import BaseModel, ConfigDict

from hushql.answer.explanation import Explanation
from hushql.answer.report import Report
from hushql.answer.result import Result
from hushql.answer.split import ReportExplanation
from hushql.answer.synthetic import SyntheticTable
from hushql.asking import ask
from hushql.core.ledger.analysts import Analyst
from hushql.core.ledger.ledger import Payment
from hushql.dataset import Opened
from hushql.errors import Error
from hushql.policy.amounts import Amount, read_delta, stated
from hushql.querying import explain_query
from hushql.reporting import explain_report, run_report
from hushql.sql.named import NamedQueries
from hushql.synthesizing import run_synthesis
from hushql.within.target import read_within


class _Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    epsilon: float | str | None = None
    delta: float | str = 0
    mechanism: str = "auto"
    raw: bool = False

    @property
    def cost(self) -> Amount:
        return stated(self.epsilon)

    def by(self, analyst: Analyst) -> Self:
        """The same request, with the analyst's query epsilon if it gives none of its own."""
        default = analyst.budget.query_epsilon
        return self.model_copy(update={"epsilon": str(default)}) if self.epsilon is None and default else self


class Question(_Asked):
    """A query and its budget. Epsilon and delta may be text, which is charged exactly as it is written."""

    sql: str
    within: float | str | None = None
    reuse: bool = False

    @property
    def text(self) -> str:
        """What the owner's log shows, if it is refused."""
        return self.sql

    @property
    def subject(self) -> object:
        """What is asked, apart from the arguments that queries and reports share."""
        subject = (self.sql, "reuse") if self.reuse else self.sql
        return subject if self.within is None else (subject, read_within(self.within))

    def run(self, opened: Opened, payment: Payment, seconds: float) -> Result:
        arguments = self.epsilon, self.delta, self.mechanism, self.raw, self.reuse, self.within
        return ask(opened, payment, self.sql, *arguments, seconds)

    def explain(self, opened: Opened, seconds: float) -> Explanation:
        plan = explain_query(opened, self.sql, self.cost, self.delta, self.mechanism, seconds)
        # Another engine's SQL names its own tables and files.
        return plan if opened.policy.source.engine == "duckdb" else replace(plan, statements=[])


class ReportQuestion(_Asked):
    """Each query's SQL by its name, and one budget for all of them. A query with no weight weighs 1.

    In place of `queries`, `sql` may give the text of a report file.
    """

    queries: dict[str, str] = {}
    sql: str | None = None
    weights: dict[str, float | str] = {}

    @property
    def text(self) -> str:
        return self.sql or "; ".join(f"{name}: {sql}" for name, sql in self.queries.items())

    @property
    def subject(self) -> object:
        named = self._named()
        return [(name, sql, float(named.weights[name])) for name, sql in named.sql.items()]

    def run(self, opened: Opened, payment: Payment, seconds: float) -> Report:
        return run_report(opened, payment, self._named(), self.cost, self.delta, self.mechanism, self.raw, seconds)

    def explain(self, opened: Opened, seconds: float) -> ReportExplanation:
        return explain_report(opened, self._named(), self.cost, self.delta, self.mechanism, seconds)

    def _named(self) -> NamedQueries:
        if self.sql is None:
            return NamedQueries.of(self.queries, self.weights)
        if self.queries:
            raise Error('Send a report as "queries" or as "sql", not as both.')
        written = NamedQueries.parse(self.sql)
        return NamedQueries.of(written.sql, {**written.weights, **self.weights})


class SynthesisQuestion(_Asked):
    """A row-level query and its budget. With no number of `rows`, the table has about as many as the query."""

    sql: str
    rows: int | None = None

    @property
    def text(self) -> str:
        return self.sql

    @property
    def subject(self) -> object:
        return ("synthesize", self.sql, self.rows)

    def run(self, opened: Opened, payment: Payment, seconds: float) -> SyntheticTable:
        if read_delta(self.delta, opened.policy.delta) or self.raw or self.mechanism != "auto":
            raise Error("A synthetic table takes no delta, mechanism or raw. Leave them out. No budget was spent.")
        return run_synthesis(opened, payment, self.sql, self.cost, self.rows, seconds)

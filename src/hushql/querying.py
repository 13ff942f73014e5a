"""What an analyst may do with the data. The server hands them nothing else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from typing import TypeVar, cast

import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Query, Relation
from hushql.analysis.facts import Analyzer
from hushql.answer.explanation import Explanation, explain
from hushql.answer.finish import finish
from hushql.answer.report import Answer
from hushql.answer.result import Result
from hushql.answer.runs import Read
from hushql.answer.size import check_size
from hushql.core.ledger.ledger import NOT_STORED, Payment
from hushql.core.release import check_requests, load_samplers, read_public, release
from hushql.dataset import Opened
from hushql.deadline import check_time, time_limit
from hushql.display.notes import Note, NoteKind
from hushql.engines import Engine
from hushql.engines.engine import Log
from hushql.errors import EngineError, Error, QueryRefused
from hushql.planner import make_plan
from hushql.planner.memory import Recall
from hushql.planner.plan import Plan, PublicData
from hushql.planner.strategies import MECHANISMS
from hushql.policy.amounts import Amount, read_delta, read_epsilon
from hushql.sql import bind
from hushql.stored.listing import TableInfo, list_tables
from hushql.stored.published import published_snapshot, published_tables

# SQL that is within the limits nests deeper than Python allows by default.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 6_000))

_Answer = TypeVar("_Answer", bound=Answer)
_STORE_SECONDS = 15
"""The longest that a paid answer is kept waiting for a locked ledger."""


def run_query(
    opened: Opened,
    payment: Payment,
    sql: str,
    epsilon: Amount,
    delta: Amount,
    mechanism: str,
    raw: bool,
    planned: Callable[[Plan], None],
    seconds: float | None = None,
) -> Result:
    """Plan a query, charge it through `payment`, and answer it. The caller then passes the answer to `store`.

    It is stopped after `seconds` or the policy's timeout, whichever is less. An `EngineError` says whether the query
    was charged. `planned` is shown the plan before the charge.
    """

    def planner() -> Plan:
        planned(plan := plan_query(opened, sql, epsilon, delta, mechanism, raw, recall=recall_for(opened, payment)))
        return plan

    _, [result] = run_plan(opened, payment, sql, planner, seconds)
    return result


def run_plan(
    opened: Opened, payment: Payment, sql: str, planner: Callable[[], Plan], seconds: float | None
) -> tuple[Plan, list[Result]]:
    """Makes a plan, charges it once with `sql` as its entry in the history, and answers each of its queries."""
    with answering(opened, payment, sql, seconds) as read:
        plan = planner()
        check_exact_answers(plan, payment, read)
        charge, released = release(opened.engine, payment, sql, plan.requests, plan.epsilon, plan.delta)
        return plan, finish(plan, released, read, charge)


def check_exact_answers(plan: Plan, payment: Payment, read: Read) -> None:
    """An analyst's answers from public tables cost nothing, so they are limited in size. The owner's are not."""
    for output in plan.outputs:
        if payment.asker is not None and not output.requests:
            check_size(output.query, lambda rows: read(rows, ()))


@contextmanager
def answering(opened: Opened, payment: Payment, sql: str, seconds: float | None) -> Iterator[Read]:
    """Holds paid work to the time limits, and gives a reader of public rows. An error says whether it was charged."""

    def read(relation: Relation, order: tuple[SortKey, ...] = ()) -> pa.Table:
        check_time()
        return read_public(opened.engine, relation, order)

    try:
        with _working_on(opened, sql, seconds):
            yield read
    except EngineError as error:
        error.args = (f"{error} {'No budget was spent.' if payment.id is None else 'The query was charged.'}",)
        raise
    except QueryRefused as refusal:
        if payment.id is None:
            raise
        # A refusal promises that nothing was spent.
        raise EngineError(f"The query was charged, but could not be finished: {refusal.reason}") from None


def store(payment: Payment, result: _Answer) -> _Answer:
    """Keep a paid answer in the ledger, and return it. If it cannot be kept, it is returned with a note of that."""
    # An answer under an earlier charge is there already: it is reused, or the round after it failed.
    if result.id is None or result.id != payment.id:
        return result
    try:
        with time_limit(_STORE_SECONDS):
            payment.record(result.id, result.to_stored())
    except Exception as error:
        Log.beside(payment.path).write(f"The answer to query {result.id} was not stored. {error!r}")
        return cast(_Answer, result.with_note(Note(NOT_STORED, NoteKind.NOT_STORED)))
    return result


def explain_query(
    opened: Opened, sql: str, epsilon: Amount, delta: Amount, mechanism: str, seconds: float | None = None
) -> Explanation:
    """The plan, the split of epsilon and the engine's SQL, within the same time limits as `run_query`."""
    engine = opened.engine
    with explaining(opened, sql, seconds):
        plan = plan_query(opened, sql, epsilon, delta, mechanism, raw=False, compare=True)
        certificate, checked = check_requests(engine, plan.requests, plan.epsilon, plan.delta)
        statements = [each for _, own in checked if own for each in own.all()]
        exact = [each.query.relation for each in plan.outputs]
        return explain(plan, certificate, [engine.render(each) for each in statements or exact])


@contextmanager
def explaining(opened: Opened, sql: str, seconds: float | None) -> Iterator[None]:
    """Holds free work to the time limits of a query. An `EngineError` then says that nothing was spent."""
    try:
        with _working_on(opened, sql, seconds):
            yield
    except EngineError as error:
        error.args = (f"{error} No budget was spent.",)
        raise


def plan_query(
    opened: Opened,
    sql: str,
    epsilon: Amount,
    delta: Amount,
    mechanism: str,
    raw: bool,
    compare: bool = False,
    recall: Recall | None = None,
) -> Plan:
    engine, amounts = opened.engine, (read_epsilon(epsilon), read_delta(delta, opened.policy.delta))
    make = partial(plan_sql, engine, sql, *amounts, mechanism, raw, compare, public_data(engine, recall))
    plan = recall.plan(repr((sql, amounts, mechanism, raw, compare)), make) if recall else make()
    check_time()
    return plan


def recall_for(opened: Opened, payment: Payment) -> Recall:
    """What is remembered of the payer's earlier queries. Call it inside a snapshot."""
    return Recall(opened.memory, payment.asker, opened.engine.version)


@contextmanager
def _working_on(opened: Opened, sql: str, seconds: float | None) -> Iterator[None]:
    """Holds a snapshot and the time limits. Work that is done once for many queries comes before the clock starts."""
    timeout = opened.policy.source.timeout
    if seconds or timeout:
        load_samplers()
    with snapshot(opened), time_limit(seconds), time_limit(timeout), pointing_into(sql):
        yield


@contextmanager
def snapshot(opened: Opened) -> Iterator[None]:
    """Inside the block, this thread sees one state of the data, and one version of the published tables."""
    with opened.engine.snapshot(), published_snapshot(opened.ledger):
        yield


def tables_of(opened: Opened) -> list[TableInfo]:
    with snapshot(opened):
        return list_tables(opened.engine.catalog, published_tables())


def plan_sql(
    engine: Engine,
    sql: str,
    epsilon: Decimal,
    delta: Decimal,
    mechanism: str,
    raw: bool,
    compare: bool = False,
    public: PublicData | None = None,
) -> Plan:
    """From an analyst's SQL to a plan. It reads public tables only. Plans that are to be joined share one `public`."""
    if mechanism not in MECHANISMS:
        raise Error(f"mechanism must be one of {', '.join(MECHANISMS)}, not {mechanism!r}.")
    public = public or public_data(engine)
    query = bind_sql(engine, sql, public)
    plan = make_plan(query, epsilon, delta, mechanism, raw, public, compare)
    for output in plan.outputs:
        engine.check(output.query.relation)
    return plan


def bind_sql(engine: Engine, sql: str, public: PublicData | None = None) -> Query:
    if not isinstance(sql, str):
        raise Error(f"The SQL must be a string, not {type(sql).__name__}.")
    public = public or public_data(engine)
    return bind(sql, public.facts, public.fetch, published_tables())


def public_data(engine: Engine, recall: Recall | None = None) -> PublicData:
    fetch = partial(read_public, engine)
    return PublicData(Analyzer(engine.catalog), recall.fetching(fetch) if recall else fetch)


@contextmanager
def pointing_into(sql: str) -> Iterator[None]:
    """Lets a refusal show its place in the SQL."""
    try:
        yield
    except QueryRefused as refusal:
        refusal.sql = sql
        raise
    except RecursionError:
        raise QueryRefused("the SQL is past the limit of nesting.", "Flatten it.") from None

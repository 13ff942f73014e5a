"""Takes a report through the same stages as a query, with one plan and one charge for all of its queries."""

from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from functools import partial

from hushql.answer.report import Report
from hushql.answer.split import ReportExplanation, explain_split
from hushql.core.ledger.ledger import Payment
from hushql.core.release import check_requests
from hushql.dataset import Opened
from hushql.deadline import check_time
from hushql.engines import Engine
from hushql.errors import QueryRefused, ReportRefused
from hushql.planner import join_plans
from hushql.planner.memory import Recall
from hushql.planner.plan import Plan
from hushql.policy.amounts import Amount, read_delta, read_epsilon
from hushql.querying import explaining, plan_sql, pointing_into, public_data, recall_for, run_plan
from hushql.sql.named import NamedQueries


def run_report(
    opened: Opened,
    payment: Payment,
    queries: NamedQueries,
    epsilon: Amount,
    delta: Amount,
    mechanism: str,
    raw: bool,
    seconds: float | None = None,
) -> Report:
    """What `run_query` does, for several queries. The time limits are for all of them together."""
    amounts = read_epsilon(epsilon), read_delta(delta, opened.policy.delta)

    def planner() -> Plan:
        recall = recall_for(opened, payment)
        make = partial(plan_report, opened.engine, queries, *amounts, mechanism, raw, recall)
        return recall.plan(repr((queries.sql, queries.weights, amounts, mechanism, raw)), make)

    # A later time would show how long the private rows took, which the server's least time must hide.
    began = datetime.now(UTC).replace(microsecond=0)
    plan, results = run_plan(opened, payment, str(queries), planner, seconds)
    answers = dict(zip(queries.sql, results, strict=True))
    return Report(payment.id, float(plan.epsilon), float(plan.delta), answers, queries.sql, began)


def explain_report(
    opened: Opened, queries: NamedQueries, epsilon: Amount, delta: Amount, mechanism: str, seconds: float | None = None
) -> ReportExplanation:
    amounts = read_epsilon(epsilon), read_delta(delta, opened.policy.delta)
    with explaining(opened, str(queries), seconds):
        plan = plan_report(opened.engine, queries, *amounts, mechanism, raw=False)
        certificate, _ = check_requests(opened.engine, plan.requests, plan.epsilon, plan.delta)
        return explain_split(plan, certificate, queries.weights)


def plan_report(
    engine: Engine,
    queries: NamedQueries,
    epsilon: Decimal,
    delta: Decimal,
    mechanism: str,
    raw: bool,
    recall: Recall | None = None,
) -> Plan:
    """One plan for all the queries. Each is first planned and checked alone, so that a refusal can name it."""
    public, plans, refusals = public_data(engine, recall), [], {}
    for name, sql in queries.sql.items():
        try:
            with pointing_into(sql):
                plans.append(alone := plan_sql(engine, sql, epsilon, delta, mechanism, raw, public=public))
                check_requests(engine, alone.requests, alone.epsilon, alone.delta)
        except QueryRefused as refusal:
            refusals[name] = refusal
        check_time()
    if refusals:
        raise ReportRefused(refusals)
    return join_plans(plans, list(map(Fraction, queries.weights.values())), public)

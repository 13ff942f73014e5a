"""Makes a synthetic table, for one charge."""

from decimal import Decimal

from hushql.answer.synthetic import SyntheticTable, read_rows
from hushql.core.ledger.ledger import Payment
from hushql.core.release import check_requests
from hushql.core.stages import charged_stages
from hushql.dataset import Opened
from hushql.engines import Engine
from hushql.policy.amounts import Amount, read_epsilon
from hushql.querying import answering, bind_sql, public_data
from hushql.synthesis.notes import describe
from hushql.synthesis.plan import SynthesisPlan, plan_synthesis
from hushql.synthesis.steps import first_requests, synthesize


def run_synthesis(
    opened: Opened, payment: Payment, sql: str, epsilon: Amount, rows: int | None, seconds: float | None = None
) -> SyntheticTable:
    """What `run_query` does, for a synthetic table. The time limits cover the fit, and no row is drawn yet."""
    amount, rows = read_epsilon(epsilon), read_rows(rows)
    with answering(opened, payment, sql, seconds):
        plan = checked_plan(opened.engine, sql, amount)
        with charged_stages(opened.engine, payment, f"/* synthesize */ {sql}", plan.rows, amount) as stages:
            fitted = synthesize(plan, stages, amount)
        return SyntheticTable.of(payment.id, float(amount), rows, describe(plan, fitted), fitted)


def checked_plan(engine: Engine, sql: str, epsilon: Decimal) -> SynthesisPlan:
    """The plan, after every refusal that the query could meet. It reads no private row."""
    public = public_data(engine)
    plan = plan_synthesis(bind_sql(engine, sql, public), epsilon, public)
    check_requests(engine, first_requests(plan), Decimal(1), Decimal(0))
    return plan

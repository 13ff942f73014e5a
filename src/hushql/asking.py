"""Answers one query, with a stored answer if that is wanted and there is one, and otherwise with fresh noise."""

from contextlib import suppress
from fractions import Fraction

from hushql.algebra.relations import Query
from hushql.answer.result import Result
from hushql.core.ledger.ledger import Payment
from hushql.core.ledger.questions import AskedMeanwhile, Question
from hushql.core.units.ownership import is_public
from hushql.dataset import Opened
from hushql.planner.plan import Plan
from hushql.policy.amounts import MIN_EPSILON, Amount, read_delta, read_epsilon, stated
from hushql.querying import bind_sql, explaining, run_query
from hushql.refining import run_within
from hushql.stored.digest import question_digest
from hushql.stored.reuse import stored_answer
from hushql.within.target import read_within


def is_free(opened: Opened, sql: str, seconds: float | None) -> bool:
    """Whether the query reads no private table, and so needs no epsilon."""
    with explaining(opened, sql, seconds):
        return is_public(bind_sql(opened.engine, sql).relation, opened.engine.catalog)


def ask(
    opened: Opened,
    payment: Payment,
    sql: str,
    epsilon: Amount | None,
    delta: Amount,
    mechanism: str,
    raw: bool,
    reuse: bool,
    within: Amount | None,
    seconds: float | None = None,
) -> Result:
    """As `run_query` or `run_within`, but the ledger is told the question, and with `reuse` is asked for an answer.

    Reuse releases nothing. Whether there is a stored answer depends on the query, the policy, public knowledge and the
    payer's own history, and the answer is one that they were given before.
    """
    if epsilon is None and is_free(opened, sql, seconds):
        epsilon, within = MIN_EPSILON, None
    epsilon = stated(epsilon)
    target = None if within is None else read_within(within)
    arguments = {
        "epsilon": Fraction(read_epsilon(epsilon)),
        "delta": Fraction(read_delta(delta, opened.policy.delta)),
        "mechanism": str(mechanism),
        "raw": bool(raw),
        "within": target,
    }

    def digest(query: Query) -> str:
        return question_digest(query, arguments, opened.policy, opened.frames)

    def stored() -> Result | None:
        with explaining(opened, sql, seconds):
            query = bind_sql(opened.engine, sql)
            if is_public(query.relation, opened.engine.catalog):
                return None
            asked = digest(query)
        return stored_answer(payment, asked, [name for name, _ in query.outputs])

    def planned(plan: Plan) -> None:
        # It is what will be measured that is remembered. The date or a published table may have changed since a miss.
        payment.question = Question(digest(plan.outputs[0].asked), reuse) if plan.requests else None

    while True:
        if reuse and (result := stored()):
            return result
        with suppress(AskedMeanwhile):
            if target is not None:
                return run_within(opened, payment, sql, epsilon, delta, mechanism, raw, target, planned, seconds)
            return run_query(opened, payment, sql, epsilon, delta, mechanism, raw, planned, seconds)

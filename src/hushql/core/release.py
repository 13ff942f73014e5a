"""The way into the core: it certifies a plan, charges for it, and only then reads private rows and adds noise."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from hushql.algebra.aggregates import SortKey
from hushql.algebra.relations import Relation
from hushql.core.accounting import Accountant
from hushql.core.bounding.rounds import Releases
from hushql.core.certificate import Certificate, certify, check_public
from hushql.core.ledger.ledger import Payment
from hushql.core.mechanisms.noise import load_samplers
from hushql.core.request import Cost, Request
from hushql.core.sampler import Checked, Sampler
from hushql.core.statements import Statements
from hushql.engines import Engine

__all__ = ["check_requests", "load_samplers", "read_public", "release"]


def read_public(engine: Engine, relation: Relation, order: tuple[SortKey, ...] = ()) -> pa.Table:
    """The rows of a relation. It is refused unless it reads only public tables and the rows that it carries."""
    check_public(relation, (), engine.catalog)
    engine.check(relation)
    return engine.run(relation, (), order)


def check_requests(
    engine: Engine, requests: Sequence[Request], epsilon: Decimal, delta: Decimal
) -> tuple[Certificate, Checked]:
    """Certifies the requests and builds their statements. It reads no private row, so its refusals are free."""
    certificate, checked = certify(requests, Cost(Fraction(epsilon), Fraction(delta)), engine.catalog), []
    for index, (request, units) in enumerate(zip(requests, certificate.units, strict=True)):
        statements = Statements(request, units, index) if units else None
        if statements:
            engine.check(request.rows)
            for statement in statements.all():
                engine.check(statement)
                engine.render(statement)
        checked.append((request, statements))
    return certificate, checked


def release(
    engine: Engine, payment: Payment, sql: str, requests: Sequence[Request], epsilon: Decimal, delta: Decimal
) -> tuple[int | None, Releases]:
    """Returns the charge's id and a noisy table for each request. The charge is on disk before any row is read."""
    if not requests:
        return None, Releases()
    certificate, checked = check_requests(engine, requests, epsilon, delta)
    engine.check_ready()
    charge = payment.charge(sql, epsilon, delta)
    with engine.sharing([rows for _, statements in checked if statements for rows in statements.readings]):
        return charge, Sampler(engine.run, checked, engine.keeping).draw(Accountant(certificate.cost))

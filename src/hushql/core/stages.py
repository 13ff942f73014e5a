"""A second way into the core, for work that decides what to measure next from what it has measured so far.

There is one charge, which is on disk before any row is read, and one accountant for all the stages. Each stage is
certified by itself, and the code that asks for it sees only public facts and the earlier stages' noisy outputs. So on
neighbours, given the same earlier outputs, the next step is the same mechanism at the same cost. The accountant stops
the steps before their costs pass the charge, however they were chosen. This is the privacy filter of `refining.py`,
within one charge. A later stage that is refused depends on those outputs alone, so it shows nothing more.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction

from hushql.algebra.relations import Relation
from hushql.core.accounting import Accountant
from hushql.core.bounding.rounds import Releases
from hushql.core.ledger.ledger import Payment
from hushql.core.mechanisms.marginals import Marginals, joint_weights
from hushql.core.release import check_requests
from hushql.core.request import Cost, Method, Request
from hushql.core.sampler import Run, Sampler
from hushql.core.units.ownership import with_owner
from hushql.engines import Engine
from hushql.errors import EngineError

_READINGS = 3
"""The stages read the same rows at least this often."""


@contextmanager
def charged_stages(engine: Engine, payment: Payment, sql: str, rows: Relation, epsilon: Decimal) -> Iterator["Stages"]:
    """Charges `epsilon`, with no delta, and gives the means to spend it. The engine may read `rows` once for all."""
    engine.check_ready()
    payment.charge(sql, epsilon, Decimal(0))
    with engine.sharing([with_owner(rows, engine.catalog)[0]] * _READINGS):
        yield Stages(engine, engine.run, epsilon, Accountant(Cost(Fraction(epsilon))))


class Stages:
    """Measures each stage on the data that `run` reads. It can draw noise only through the accountant."""

    def __init__(self, engine: Engine, run: Run, epsilon: Decimal, accountant: Accountant) -> None:
        self._engine, self._run, self._epsilon, self._accountant = engine, run, epsilon, accountant

    def release(self, requests: Sequence[Request]) -> Releases:
        """A noisy table for each request.

        Every row must have one owner. The stability is then 1 throughout, so stages may be interleaved in any way.
        """
        if any(each.method is not Method.CLIP for each in requests):
            raise EngineError("A stage mixes units. This is a fault in hushql; please report it.")
        _, checked = check_requests(self._engine, requests, self._epsilon, Decimal(0))
        return Sampler(self._run, checked).draw(self._accountant)

    def marginals(self, codes: Relation, sizes: Sequence[int], bound: int) -> Marginals:
        """Reads the joint table of the relation's columns, with each owner weighted down to `bound` rows."""
        certificate, _ = check_requests(self._engine, [Request(codes, (), None, ())], self._epsilon, Decimal(0))
        [units] = certificate.units
        assert units is not None
        statement = joint_weights(units, codes.columns, bound)
        self._engine.check(statement)
        return Marginals(self._accountant, self._run(statement, ()), sizes, bound)

"""The ledger as one analyst may see and use it."""

import hashlib
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from threading import Semaphore
from typing import Any
from weakref import WeakValueDictionary

from hushql.core.ledger import failures, questions, spending
from hushql.core.ledger.allowance import check_affordable
from hushql.core.ledger.analysts import Analyst, budget_of, holder_of, write_analyst
from hushql.core.ledger.budget import EXACT, Budget
from hushql.core.ledger.failures import MAX_FAILURES
from hushql.core.ledger.ledger import Ledger, Payment
from hushql.core.ledger.questions import Answered, AskedMeanwhile
from hushql.core.ledger.spending import Calendar, read_calendar
from hushql.deadline import paused
from hushql.errors import Error, Suspended

_POLL_SECONDS = 0.02
_ROOM_SECONDS = 0.1
"""How often a query that waits for room looks again, in case room has been made by time or by another server."""
_GRACE_SECONDS = 60
"""How long a query may take, past its time limit, to stop or to store its answer before it is taken for dead."""


_endings = WeakValueDictionary[tuple[Path, int | None], Semaphore]()
"""By ledger and analyst, what wakes one of this process's waiting queries when another has ended."""


class Revoked(Error):
    """The token is not, or is no longer, an analyst's."""

    def __init__(self) -> None:
        super().__init__("The token is missing, wrong or revoked. Ask the data's owner for one.")


class Repeated(Exception):
    """A query under this idempotency key has been charged already. `is_same` says whether it was the same request."""

    def __init__(self, id: int, is_same: bool) -> None:
        self.id, self.is_same = id, is_same


class _NoRoom(Exception):
    """The analyst would pass the limit of failures if this query and all their running ones failed."""


class Account:
    """One analyst's view of the ledger. Each method checks the token, and raises `Revoked` if it is not valid."""

    def __init__(self, ledger: Ledger, token: str) -> None:
        self.ledger, self._token = ledger, token

    def analyst(self, connection: sqlite3.Connection, calendar: Calendar | None = None) -> Analyst:
        if (
            found := holder_of(connection, calendar or read_calendar(connection), self._token)
        ) is None or found.revoked:
            raise Revoked
        return found

    def check(self) -> Analyst:
        """The token's analyst, as the ledger has them at this moment."""
        if not self.ledger.exists():
            raise Revoked
        with self.ledger.transaction(write=False) as connection:
            return self.analyst(connection)

    def answer(self, id: int) -> dict[str, Any]:
        """One of the analyst's own answers. It is withheld while its query counts as running."""
        with self.ledger.transaction(write=False) as connection:
            analyst, own = self.analyst(connection), "SELECT 1 FROM requests WHERE id = ? AND analyst = ?"
            if not (0 < id < 2**63 and connection.execute(own, (id, analyst.id)).fetchone()):
                raise Error(f"You have no query {id}.")
        return self.ledger.answer(id, withheld=analyst.unsettled.running)

    def budget(self) -> Budget:
        """Gives the analyst's own budget and history. What remains is capped at what the data set has left."""
        with self.ledger.transaction(write=False) as connection:
            calendar = read_calendar(connection)
            analyst = self.analyst(connection, calendar)
            budget = budget_of(connection, calendar, self.ledger, analyst)
        history = (
            replace(each, analyst=None, answered=each.answered and each.id not in analyst.unsettled.running)
            for each in budget.history
        )
        return replace(budget, history=tuple(history))


def check_not_suspended(analyst: Analyst) -> None:
    if analyst.suspended:
        raise Suspended(
            f"You are suspended, because {len(analyst.unsettled.failed)} of your queries failed after they were "
            "charged. Ask the data's owner to look at them, and to resume you. No budget was spent."
        )


@dataclass(frozen=True)
class Terms:
    """What the ledger needs to know about an analyst's request."""

    key: str | None
    """The idempotency key. Each of an analyst's keys is charged only once."""
    request: str
    """The request as text, which tells a retry from another use of the key."""
    most_seconds: float
    """The query's time limit."""
    least_seconds: float
    """For this long after the charge, the analyst's account does not show whether or how the query has ended."""


class AnalystPayment(Payment):
    """Charges one query to an analyst and to the data set, and counts it as a failure unless it gets an answer."""

    def __init__(self, account: Account, terms: Terms, approve: Callable[[], None]) -> None:
        super().__init__(account.ledger, approve)
        self._account, self._terms = account, terms
        self._request = hashlib.sha256(terms.request.encode()).hexdigest()
        self.hidden_until = 0.0
        """When the analyst may learn how the query ended, in seconds since the epoch."""

    def check(self) -> Analyst:
        """Raise `Revoked`, `Repeated` or `Suspended` now, as the charge would."""
        if not self.exists():
            raise Revoked
        with self.transaction(write=False) as connection:
            return self._payer(connection, read_calendar(connection))

    def earlier(self, digest: str) -> Answered | None:
        """The analyst's latest answer to a question. If all they have is a query that counts as running, it waits.

        The wait ends when that query's own request may be answered, and so shows nothing that that request does not.
        """
        while True:
            with self.transaction(write=False) as connection:
                analyst = self._payer(connection, read_calendar(connection))
                found = questions.latest_answer(connection, analyst.id, digest, analyst.unsettled.running)
                if found or not questions.is_among(connection, digest, analyst.unsettled.running):
                    return found
            time.sleep(_POLL_SECONDS)

    def remaining(self) -> Decimal:
        return self._account.budget().epsilon.remaining

    def charge(self, sql: str, epsilon: Decimal, delta: Decimal) -> int:
        """Charges the query. While too many of the analyst's queries are running, it waits with the clock stopped.

        A later round waits likewise for the least time of the one before, since its charge shows that that has ended.
        """
        with paused():
            time.sleep(max(0, self.hidden_until - time.time()))
        while True:
            try:
                return super().charge(sql, epsilon, delta)
            except _NoRoom:
                ending = _endings.setdefault((self.path, self.asker), Semaphore(0))
                with paused():
                    while not (ending.acquire(timeout=_ROOM_SECONDS) or _has_room(self.check())):
                        pass

    def record(self, id: int, answer: dict[str, Any]) -> None:
        super().record(id, answer)
        # Under a least time, when a waiting query wakes must not depend on when this one's work ended.
        if not self.hidden_until and (ending := _endings.get((self.path, self.asker))):
            ending.release()

    def record_failure(self) -> None:
        """Note that the query, if it was charged, has ended without an answer."""
        if self.id is not None:
            with self.transaction(write=True) as connection:
                failures.watch(connection, self.id, self.hidden_until)

    def record_delivery(self) -> None:
        """Note that the query did not fail, although its answer could not be stored."""
        if self.id is not None:
            with self.transaction(write=True) as connection:
                failures.forgive(connection, self.id)

    @property
    def _key(self) -> str | None:
        """The idempotency key belongs to the first round, whose answer leads to the last."""
        return self._terms.key if self.id is None else None

    def _payer(self, connection: sqlite3.Connection, calendar: Calendar) -> Analyst:
        analyst = self._account.analyst(connection, calendar)
        asked = "SELECT id, request FROM requests WHERE analyst = ? AND key = ?"
        if earlier := connection.execute(asked, (analyst.id, self._key)).fetchone():
            raise Repeated(earlier[0], earlier[1] == self._request)
        check_not_suspended(analyst)
        self.asker = analyst.id
        return analyst

    def _check_not_asked(self, connection: sqlite3.Connection, analyst: Analyst) -> None:
        """It runs under the charge's lock, so of identical requests with reuse, on any servers, only one pays."""
        if self.id is None and self.question and self.question.reuse:
            digest, running = self.question.digest, analyst.unsettled.running
            if questions.latest_answer(connection, analyst.id, digest) or questions.is_among(
                connection, digest, running
            ):
                raise AskedMeanwhile

    def _charge(
        self, connection: sqlite3.Connection, calendar: Calendar, sql: str, epsilon: Decimal, delta: Decimal
    ) -> int:
        analyst, terms = self._payer(connection, calendar), self._terms
        self._check_not_asked(connection, analyst)
        check_affordable(analyst.budget, epsilon, delta, "Your")
        # A later round takes the place of the one before, which gets its answer in this transaction.
        if self.id is None and not _has_room(analyst):
            raise _NoRoom
        id = super()._charge(connection, calendar, sql, epsilon, delta)
        spent = EXACT.add(analyst.budget.lifetime.spent, epsilon), EXACT.add(analyst.delta.spent, delta)
        write_analyst(connection, analyst.id, analyst.name, analyst.allowance, spent)
        spending.add(connection, analyst.id, calendar, epsilon)
        connection.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", (id, analyst.id, self._key, self._request))
        self.hidden_until = time.time() + terms.least_seconds if terms.least_seconds else 0.0
        failures.watch(connection, id, max(self.hidden_until, time.time() + terms.most_seconds) + _GRACE_SECONDS)
        return id

    def _record(self, connection: sqlite3.Connection, id: int, text: str) -> None:
        super()._record(connection, id, text)
        failures.watch(connection, id, self.hidden_until)


def _has_room(analyst: Analyst) -> bool:
    return len(analyst.unsettled.running) + len(analyst.unsettled.failed) < MAX_FAILURES

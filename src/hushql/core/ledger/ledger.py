"""Charging queries to the budget, and keeping their answers."""

import json
import sqlite3
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from threading import Event
from typing import Any, Self

from hushql.core.ledger import clock, file, questions, spending
from hushql.core.ledger.allowance import Allowance, check_affordable
from hushql.core.ledger.budget import EXACT, Budget, Entry
from hushql.core.ledger.damage import CHECKED, Damage, check_pages, checksum, verify_checksum
from hushql.core.ledger.questions import Answered, Question
from hushql.core.ledger.spending import DATA_SET, Calendar, read_calendar
from hushql.deadline import check_time
from hushql.errors import DataError, Error
from hushql.policy import Policy
from hushql.policy.periods import Period

NOT_STORED = "This answer was charged but not stored, because the ledger could not be written. Keep a copy of it."
"""The note on an answer that cannot be read again."""
_NEXT_ROUND = "next_round"
"""The field by which the stored answer of a round names the charge that carried on from it."""


class Ledger:
    """What a data set has spent of the policy's totals. Any number of threads and processes may share it.

    The file appears with the first charge.
    """

    def __init__(
        self,
        path: Path,
        epsilon: Decimal,
        delta: Decimal,
        renews: Period = Period.NEVER,
        lifetime: Decimal | None = None,
    ) -> None:
        self.path = path.absolute()
        self.allowance = Allowance(epsilon, delta, renews, lifetime)
        self._pages_checked = Event()

    @classmethod
    def for_policy(cls, policy: Policy) -> Self:
        return cls(policy.ledger, policy.epsilon, policy.delta, policy.renews, policy.lifetime)

    def under(self, policy: Policy) -> Self:
        """Gives this ledger with another policy's budget. Both remember whether the file has been read and checked."""
        other = copy(self)
        other.allowance = Ledger.for_policy(policy).allowance
        return other

    def charge(self, sql: str, epsilon: Decimal, delta: Decimal) -> int:
        """Spend from the budget for good, and return the charge's id once it is on disk.

        The check and the charge hold one write lock, so no two queries can spend the same remainder.
        """
        if not all(amount.is_finite() and amount >= 0 for amount in (epsilon, delta)):
            raise Error(f"A charge must be finite and not negative, unlike epsilon {epsilon}, delta {delta}.")
        self.ensure()
        with self.transaction(write=True) as connection:
            return self._charge(connection, read_calendar(connection), sql, epsilon, delta)

    def exists(self) -> bool:
        """Whether the file has been made. Raises `DataError` if it has been read before and is no longer there."""
        was_read = self._pages_checked.is_set()
        if not (found := file.exists(self.path)) and was_read:
            raise DataError(
                f"The ledger {self.path} has gone since it was last read. "
                "Put it back, or restore it from a backup: a new one would forget what has been spent."
            )
        return found

    def ensure(self) -> None:
        """Make the file, if it has never been there."""
        if not self.exists():
            file.create(self.path)

    def _charge(
        self, connection: sqlite3.Connection, calendar: Calendar, sql: str, epsilon: Decimal, delta: Decimal
    ) -> int:
        last_id, epsilon_spent, delta_spent = totals(connection)
        check_affordable(self.balances(connection, calendar), epsilon, delta)
        id = last_id + 1
        amounts = (epsilon, delta, EXACT.add(epsilon_spent, epsilon), EXACT.add(delta_spent, delta))
        fields = (id, calendar.now.isoformat(timespec="seconds"), *map(str, amounts))
        connection.execute(
            f"INSERT INTO charges ({CHECKED}, checksum, sql) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            # A command line that is not UTF-8 reaches Python as lone surrogates, which SQLite rejects.
            (*fields, checksum(*fields), sql.encode(errors="backslashreplace").decode()),
        )
        connection.execute("UPDATE head SET last_id = ?", (id,))
        spending.add(connection, DATA_SET, calendar, epsilon)
        return id

    def record(self, id: int, answer: dict[str, Any]) -> None:
        """Keep the released answer to a charge, so that reading it again is free."""
        text = _as_text(answer)
        with self.transaction(write=True) as connection:
            self._record(connection, id, text)

    def _record(self, connection: sqlite3.Connection, id: int, text: str) -> None:
        _check_charged(id, totals(connection)[0])
        if not connection.execute("INSERT OR IGNORE INTO answers VALUES (?, ?)", (id, text)).rowcount:
            raise Error(f"Query {id} already has an answer.")

    def answer(self, id: int, withheld: Container[int] = ()) -> dict[str, Any]:
        """The answer that was released for a charge. For one of several rounds, it is the last that any of them has.

        There is none while the charge, or a later round of its query, is among those `withheld`.
        """
        if not self.exists():
            _check_charged(id, last_id=0)
        with self.transaction(write=False) as connection:
            _check_charged(id, totals(connection)[0])
            answer, charge = None, id
            while charge and charge not in withheld and (later := _stored(connection, charge)) is not None:
                answer, charge = later, later.pop(_NEXT_ROUND, 0)
        if answer is None or charge in withheld:
            raise no_answer(id)
        return answer

    def budget(self) -> Budget:
        """The totals and every charge, as of one moment."""
        if not self.exists():
            return self.allowance.after(Calendar(clock.now()), Decimal(0), Decimal(0), Decimal(0))
        with self.transaction(write=False) as connection:
            entries = tuple(history(connection))
            if len(entries) != totals(connection)[0]:
                raise Damage("charges are missing")
            return replace(self.balances(connection, read_calendar(connection)), history=entries)

    def balances(self, connection: sqlite3.Connection, calendar: Calendar) -> Budget:
        """The data set's budget, without its history."""
        _, epsilon_spent, delta_spent = totals(connection)
        return self.allowance.read(connection, DATA_SET, calendar, epsilon_spent, delta_spent)

    def rewind(self) -> date | None:
        """Follows the clock again after it has run ahead. Gives the day that was reached, or None if it has not."""
        if not self.exists():
            return None
        with self.transaction(write=True) as connection:
            return spending.rewind(connection)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        with file.transaction(self.path, write=write) as connection:
            # The walk takes longer as the file grows, so it is done once. The totals are checked each time.
            if not self._pages_checked.is_set():
                check_pages(connection)
                self._pages_checked.set()
            yield connection


class Payment(Ledger):
    """The ledger as one query uses it. `id` is that of the query's latest charge, or None until it has made one."""

    def __init__(self, ledger: Ledger, approve: Callable[[], None]) -> None:
        """`approve` is called at the last moment, under the write lock, and prevents the charge if it raises."""
        self.path, self.allowance = ledger.path, ledger.allowance
        self._pages_checked, self._approve = ledger._pages_checked, approve
        self.id: int | None = None
        self.question: Question | None = None
        """What the charge is for, if its answer may be reused later."""
        self._so_far: dict[str, Any] = {}
        self.asker: int | None = None
        """The analyst's id once their token has been checked, or None for the owner."""

    def remaining(self) -> Decimal:
        """The epsilon that the payer has left."""
        if not self.exists():
            return self.budget().epsilon.remaining
        with self.transaction(write=False) as connection:
            return self.balances(connection, read_calendar(connection)).epsilon.remaining

    def continue_from(self, answer: dict[str, Any]) -> None:
        """Prepares for another round. Its charge stores `answer` under the latest one, to stand if that round has none.

        The two are one transaction, so however a query ends, only its last charge can be without an answer.
        """
        self._so_far = answer

    def earlier(self, digest: str) -> Answered | None:
        """The payer's latest answer to a question."""
        if not self.exists():
            return None
        with self.transaction(write=False) as connection:
            return questions.latest_answer(connection, None, digest)

    def charge(self, sql: str, epsilon: Decimal, delta: Decimal) -> int:
        """Charges the query and remembers the charge's id. If the query's time is up, it raises and charges nothing."""
        check_time()
        self.id = super().charge(sql, epsilon, delta)
        return self.id

    def _charge(
        self, connection: sqlite3.Connection, calendar: Calendar, sql: str, epsilon: Decimal, delta: Decimal
    ) -> int:
        check_time()
        self._approve()
        id = super()._charge(connection, calendar, sql, epsilon, delta)
        if self.question:
            questions.remember(connection, id, self.question.digest)
        if self.id is not None:
            self._record(connection, self.id, _as_text(self._so_far | {_NEXT_ROUND: id}))
            # Only the last round's answer is one to reuse.
            questions.forget(connection, self.id)
        return id


def _as_text(answer: dict[str, Any]) -> str:
    return json.dumps(answer, separators=(",", ":"), check_circular=False)


def _stored(connection: sqlite3.Connection, id: int) -> dict[str, Any] | None:
    row = connection.execute("SELECT json FROM answers WHERE id = ?", (id,)).fetchone()
    try:
        return None if row is None else dict(json.loads(row[0]))
    except (TypeError, ValueError):
        raise Damage(f"the answer to query {id} cannot be read") from None


def no_answer(id: int) -> Error:
    return Error(
        f"Query {id} was charged but has no answer: it failed, is still running, or its answer was not stored."
    )


def totals(connection: sqlite3.Connection) -> tuple[int, Decimal, Decimal]:
    """The id of the last charge, and the epsilon and delta spent so far."""
    last = connection.execute(f"SELECT checksum, {CHECKED} FROM charges ORDER BY id DESC LIMIT 1").fetchone()
    if last is None:
        id, epsilon_spent, delta_spent = 0, "0", "0"
    else:
        verify_checksum(*last)
        _, id, *_, epsilon_spent, delta_spent = last
    if connection.execute("SELECT last_id FROM head").fetchall() != [(id,)]:
        raise Damage("its latest charges are missing")
    return id, Decimal(epsilon_spent), Decimal(delta_spent)


def history(connection: sqlite3.Connection, analyst: int | None = None) -> Iterator[Entry]:
    """Everyone's charges, or one analyst's."""
    name = "SELECT name FROM requests r JOIN analysts a ON a.id = r.analyst WHERE r.id = charges.id"
    rows = connection.execute(
        f"SELECT CAST(sql AS TEXT), id IN (SELECT id FROM answers), ({name}), checksum, {CHECKED} FROM charges "
        "WHERE ?1 IS NULL OR id IN (SELECT id FROM requests WHERE analyst = ?1) ORDER BY id",
        (analyst,),
    )
    for sql, answered, asker, crc, id, time, epsilon, delta, *spent in rows.fetchall():
        verify_checksum(crc, id, time, epsilon, delta, *spent)
        yield Entry(id, datetime.fromisoformat(time), sql, Decimal(epsilon), Decimal(delta), bool(answered), asker)


def _check_charged(id: int, last_id: int) -> None:
    if not 1 <= id <= last_id:
        known = f"The latest is query {last_id}." if last_id else "Nothing has been charged yet."
        raise Error(f"The ledger has no query {id}. {known}")

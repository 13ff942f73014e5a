"""Analysts: each has a token, and a budget inside the data set's."""

import hashlib
import re
import secrets
import sqlite3
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from hushql.core.ledger import failures
from hushql.core.ledger.allowance import Allowance, plain
from hushql.core.ledger.budget import UNLIMITED, Balance, Budget
from hushql.core.ledger.damage import checksum, verify_checksum
from hushql.core.ledger.failures import MAX_FAILURES, Unsettled
from hushql.core.ledger.ledger import Ledger, history
from hushql.core.ledger.spending import Calendar, read_calendar
from hushql.errors import Error
from hushql.policy.amounts import Amount, read_delta, read_epsilon
from hushql.policy.periods import Period, read_period

_COLUMNS = "id, name, epsilon, delta, epsilon_spent, delta_spent, revoked"
_SETTINGS = "id, renews, lifetime, query_epsilon"


@dataclass(frozen=True)
class Analyst:
    id: int
    name: str
    allowance: Allowance
    budget: Budget
    """Their own balances, whatever the data set has left, and with no history."""
    revoked: bool
    unsettled: Unsettled

    @property
    def epsilon(self) -> Balance:
        return self.budget.epsilon

    @property
    def delta(self) -> Balance:
        return self.budget.delta

    @property
    def spent(self) -> tuple[Decimal, Decimal]:
        """Their epsilon and delta over all periods."""
        return self.budget.lifetime.spent, self.delta.spent

    @property
    def suspended(self) -> bool:
        return len(self.unsettled.failed) >= MAX_FAILURES

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.budget.balances(),
            "revoked": self.revoked,
            "suspended": self.suspended,
            "failed": list(self.unsettled.failed),
        }


def _hashed(token: str) -> str:
    """Hashes a token for storage. A token is 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _read(connection: sqlite3.Connection, calendar: Calendar, condition: str = "1", *values: object) -> list[Analyst]:
    found = []
    for crc, *row in connection.execute(f"SELECT checksum, {_COLUMNS} FROM analysts WHERE {condition}", values):
        verify_checksum(crc, *row)
        id, name, *amounts, revoked = row
        epsilon, delta, epsilon_spent, delta_spent = map(Decimal, amounts)
        renews, lifetime, query_epsilon = _settings(connection, id)
        allowance = Allowance(epsilon, delta, renews, lifetime)
        budget = allowance.read(connection, id, calendar, epsilon_spent, delta_spent)
        budget = replace(budget, query_epsilon=query_epsilon)
        found.append(Analyst(id, name, allowance, budget, bool(revoked), failures.unsettled(connection, id)))
    return found


def _numbered(connection: sqlite3.Connection, id: int) -> Analyst:
    return _read(connection, read_calendar(connection), "id = ?", id)[0]


def _settings(connection: sqlite3.Connection, id: int) -> tuple[Period, Decimal | None, Decimal | None]:
    """An analyst's period, lifetime cap and query epsilon. One who was added under format 1 has none."""
    row = connection.execute(f"SELECT checksum, {_SETTINGS} FROM analyst_settings WHERE id = ?", (id,)).fetchone()
    if row is None:
        return Period.NEVER, None, None
    verify_checksum(*row)
    *_, renews, lifetime, query_epsilon = row
    return Period(renews), lifetime and Decimal(lifetime), query_epsilon and Decimal(query_epsilon)


def holder_of(connection: sqlite3.Connection, calendar: Calendar, token: str) -> Analyst | None:
    """The analyst who was last given the token, even if they have been revoked."""
    return next(iter(_read(connection, calendar, "token_hash = ?", _hashed(token))), None)


def budget_of(connection: sqlite3.Connection, calendar: Calendar, ledger: Ledger, analyst: Analyst) -> Budget:
    """An analyst's budget and history. What remains for now is capped at what the data set has left.

    Their lifetime balance has that cap only where it is the same balance. Otherwise it would show what others have
    spent in earlier periods.
    """
    own, shared = analyst.budget, ledger.balances(connection, calendar)
    epsilon = replace(own.epsilon, ceiling=min(own.epsilon.ceiling, shared.epsilon.remaining))
    return replace(
        own,
        epsilon=epsilon,
        delta=replace(own.delta, ceiling=shared.delta.remaining),
        lifetime=own.lifetime if own.renews_at or shared.renews_at else replace(own.lifetime, ceiling=epsilon.ceiling),
        history=tuple(history(connection, analyst.id)),
    )


def write_analyst(
    connection: sqlite3.Connection,
    id: int,
    name: str,
    allowance: Allowance,
    spent: tuple[Decimal, Decimal],
    token: str | None = None,
    revoked: bool = False,
) -> None:
    row = (id, name, *map(str, (allowance.epsilon, allowance.delta, *spent)), int(revoked))
    kept = "coalesce(?, (SELECT token_hash FROM analysts WHERE id = ?))"
    connection.execute(
        f"INSERT OR REPLACE INTO analysts ({_COLUMNS}, checksum, token_hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, {kept})",
        (*row, checksum(*row), token and _hashed(token), id),
    )


def _write_settings(connection: sqlite3.Connection, id: int, allowance: Allowance, query: Decimal | None) -> None:
    row = (id, allowance.renews.value, allowance.lifetime and str(allowance.lifetime), query and str(query))
    connection.execute("INSERT OR REPLACE INTO analyst_settings VALUES (?, ?, ?, ?, ?)", (*row, checksum(*row)))


def _optional(amount: Amount | None, name: str, otherwise: Decimal | None = None) -> Decimal | None:
    """Reads an epsilon that the word "none" takes away."""
    return otherwise if amount is None else None if amount == "none" else read_epsilon(amount, name)


def _check_inside(own: Allowance, shared: Allowance) -> None:
    """Raises if the data set could never give that much. It can give more than `epsilon` over several periods."""
    most = min(UNLIMITED if own.renews.is_longer_than(shared.renews) else shared.epsilon, shared.lifetime or UNLIMITED)
    if own.epsilon > most or own.delta > shared.delta:
        limit = f"epsilon {plain(most)}, " if most < UNLIMITED else ""
        raise Error(f"An analyst's budget must lie inside the data set's: {limit}delta {plain(shared.delta)}.")


def _check_query_epsilon(query: Decimal | None, own: Allowance) -> None:
    if query and query > (most := min(own.epsilon, own.lifetime or UNLIMITED)):
        raise Error(
            f"A query epsilon of {plain(query)} is more than the analyst's whole budget of {plain(most)}. "
            "Give a smaller --query-epsilon."
        )


class Analysts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def all(self) -> list[Analyst]:
        if not self._ledger.exists():
            return []
        with self._ledger.transaction(write=False) as connection:
            return _read(connection, read_calendar(connection))

    def add(
        self,
        name: str,
        epsilon: Amount,
        delta: Amount = 0,
        *,
        renews: str = "never",
        lifetime: Amount | None = None,
        query_epsilon: Amount | None = None,
    ) -> str:
        """Adds an analyst and gives their token, of which only a hash is stored.

        Adding a revoked analyst again gives them a new token, and what they have spent stays spent.
        """
        if not re.fullmatch(r"\w[\w .@'-]{0,99}", name):
            raise Error("An analyst's name is a letter or digit, then up to 99 letters, digits, spaces and . @ ' -")
        amounts = read_epsilon(epsilon), read_delta(delta, Decimal(1))
        allowance = Allowance(*amounts, read_period(renews), _optional(lifetime, "lifetime"))
        query = _optional(query_epsilon, "The query epsilon")
        _check_inside(allowance, self._ledger.allowance)
        _check_query_epsilon(query, allowance)
        token = f"hushql_{secrets.token_urlsafe(32)}"
        self._ledger.ensure()
        with self._ledger.transaction(write=True) as connection:
            known = _read(connection, read_calendar(connection))
            old = next((each for each in known if each.name.casefold() == name.casefold()), None)
            if old and not old.revoked:
                raise Error(
                    f"{old.name} is an analyst already. `hushql analyst set` changes their budget. "
                    "For a new token, revoke them first."
                )
            id, name, spent = (old.id, old.name, old.spent) if old else (len(known) + 1, name, (Decimal(0), Decimal(0)))
            write_analyst(connection, id, name, allowance, spent, token)
            _write_settings(connection, id, allowance, query)
        return token

    def set(
        self,
        name: str,
        epsilon: Amount | None = None,
        delta: Amount | None = None,
        *,
        renews: str | None = None,
        lifetime: Amount | None = None,
        query_epsilon: Amount | None = None,
    ) -> Analyst:
        """Changes what is given, and keeps the rest, the token and what was spent.

        The word "none" takes away a `lifetime` or a `query_epsilon`.
        """
        if all(each is None for each in (epsilon, delta, renews, lifetime, query_epsilon)):
            raise Error("Say what to change: --epsilon, --delta, --renews, --lifetime or --query-epsilon.")
        id = self._named(name).id
        with self._ledger.transaction(write=True) as connection:
            old = _numbered(connection, id)
            if old.revoked:
                raise Error(f"{old.name} is revoked. `hushql analyst add` gives them a new token and budget.")
            allowance = Allowance(
                old.epsilon.total if epsilon is None else read_epsilon(epsilon),
                old.delta.total if delta is None else read_delta(delta, Decimal(1)),
                old.allowance.renews if renews is None else read_period(renews),
                _optional(lifetime, "lifetime", old.allowance.lifetime),
            )
            query = _optional(query_epsilon, "The query epsilon", old.budget.query_epsilon)
            # The policy's budget may have shrunk since. That must not stop the owner from changing something else.
            if epsilon is not None or delta is not None:
                _check_inside(allowance, self._ledger.allowance)
            _check_query_epsilon(query, allowance)
            write_analyst(connection, id, old.name, allowance, old.spent)
            _write_settings(connection, id, allowance, query)
            return _numbered(connection, id)

    def budget(self, name: str) -> Budget:
        """One analyst's budget and history, for the owner."""
        id = self._named(name).id
        with self._ledger.transaction(write=False) as connection:
            calendar = read_calendar(connection)
            return budget_of(connection, calendar, self._ledger, _read(connection, calendar, "id = ?", id)[0])

    def revoke(self, name: str) -> None:
        id = self._named(name).id
        with self._ledger.transaction(write=True) as connection:
            old = _numbered(connection, id)
            write_analyst(connection, id, old.name, old.allowance, old.spent, revoked=True)

    def resume(self, name: str) -> tuple[int, ...]:
        """Lift a suspension, and count the analyst's failures from 0 again. Returns the ids of the failed queries."""
        id = self._named(name).id
        with self._ledger.transaction(write=True) as connection:
            found = failures.unsettled(connection, id)
            for charge in found.failed:
                failures.forgive(connection, charge)
        return found.failed

    def count_interrupted(self) -> None:
        """Count the queries that an earlier server left running as failures. A server calls this as it starts."""
        if any(each.unsettled.running for each in self.all()):
            with self._ledger.transaction(write=True) as connection:
                failures.fail_running(connection)

    def _named(self, name: str) -> Analyst:
        if not (found := [each for each in self.all() if each.name.casefold() == name.casefold()]):
            raise Error(f"There is no analyst {name[:100]!r}. `hushql analyst list` shows them.")
        return found[0]

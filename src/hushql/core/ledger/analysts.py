"""Analysts: each has a token, and a budget inside the data set's."""

import hashlib
import re
import secrets
import sqlite3
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from hushql.core.ledger import failures
from hushql.core.ledger.budget import Balance
from hushql.core.ledger.damage import checksum, verify_checksum
from hushql.core.ledger.failures import MAX_FAILURES, Unsettled
from hushql.core.ledger.ledger import Ledger
from hushql.errors import Error

_COLUMNS = "id, name, epsilon, delta, epsilon_spent, delta_spent, revoked"


@dataclass(frozen=True)
class Analyst:
    id: int
    name: str
    epsilon: Balance
    delta: Balance
    revoked: bool
    unsettled: Unsettled = field(default_factory=Unsettled)

    @property
    def suspended(self) -> bool:
        return len(self.unsettled.failed) >= MAX_FAILURES

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "epsilon": self.epsilon.to_dict(),
            "delta": self.delta.to_dict(),
            "revoked": self.revoked,
            "suspended": self.suspended,
            "failed": list(self.unsettled.failed),
        }


def _hashed(token: str) -> str:
    """Hashes a token for storage. A token is 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _read(connection: sqlite3.Connection, condition: str = "1", *values: object) -> list[Analyst]:
    found = []
    for crc, *row in connection.execute(f"SELECT checksum, {_COLUMNS} FROM analysts WHERE {condition}", values):
        verify_checksum(crc, *row)
        epsilon, delta, epsilon_spent, delta_spent = map(Decimal, row[2:6])
        budgets = Balance(epsilon, epsilon_spent), Balance(delta, delta_spent)
        found.append(Analyst(row[0], row[1], *budgets, bool(row[6]), failures.unsettled(connection, row[0])))
    return found


def holder_of(connection: sqlite3.Connection, token: str) -> Analyst | None:
    """The analyst who was last given the token, even if they have been revoked."""
    return next(iter(_read(connection, "token_hash = ?", _hashed(token))), None)


def write_analyst(connection: sqlite3.Connection, analyst: Analyst, token: str | None = None) -> None:
    amounts = (analyst.epsilon.total, analyst.delta.total, analyst.epsilon.spent, analyst.delta.spent)
    row = (analyst.id, analyst.name, *map(str, amounts), int(analyst.revoked))
    kept = "coalesce(?, (SELECT token_hash FROM analysts WHERE id = ?))"
    connection.execute(
        f"INSERT OR REPLACE INTO analysts ({_COLUMNS}, checksum, token_hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, {kept})",
        (*row, checksum(*row), token and _hashed(token), analyst.id),
    )


class Analysts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def all(self) -> list[Analyst]:
        if not self._ledger.exists():
            return []
        with self._ledger.transaction(write=False) as connection:
            return _read(connection)

    def add(self, name: str, epsilon: Decimal, delta: Decimal) -> str:
        """Adds an analyst and gives their token, of which only a hash is stored.

        Adding a revoked analyst again gives them a new token, and what they have spent stays spent.
        """
        if not re.fullmatch(r"\w[\w .@'-]{0,99}", name):
            raise Error("An analyst's name is a letter or digit, then up to 99 letters, digits, spaces and . @ ' -")
        if epsilon > self._ledger.epsilon or delta > self._ledger.delta:
            raise Error(
                f"An analyst's budget must lie inside the data set's: epsilon {self._ledger.epsilon}, "
                f"delta {self._ledger.delta}."
            )
        token = f"hushql_{secrets.token_urlsafe(32)}"
        self._ledger.ensure()
        with self._ledger.transaction(write=True) as connection:
            known, nothing = _read(connection), Balance(Decimal(0), Decimal(0))
            old = next((each for each in known if each.name.casefold() == name.casefold()), None)
            if old and not old.revoked:
                raise Error(f"{old.name} is an analyst already. To change their token or budget, revoke them first.")
            old = old or Analyst(len(known) + 1, name, nothing, nothing, True)
            budgets = replace(old.epsilon, total=epsilon), replace(old.delta, total=delta)
            write_analyst(connection, Analyst(old.id, old.name, *budgets, False), token)
        return token

    def revoke(self, name: str) -> None:
        id = self._named(name).id
        with self._ledger.transaction(write=True) as connection:
            write_analyst(connection, replace(_read(connection, "id = ?", id)[0], revoked=True))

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

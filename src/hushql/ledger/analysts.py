"""Analysts: each has a token, and a budget inside the data set's."""

import hashlib
import re
import secrets
import sqlite3
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from hushql.errors import Error
from hushql.ledger import file
from hushql.ledger.budget import EXACT, Balance, Budget
from hushql.ledger.ledger import Ledger, check_affordable, check_seal, checksum, history, totals

_COLUMNS = "id, name, epsilon, delta, epsilon_spent, delta_spent, revoked"


class Revoked(Error):
    """The token is not, or is no longer, an analyst's."""


class Repeated(Exception):
    """The key has been charged already."""

    def __init__(self, id: int, is_same: bool) -> None:
        self.id, self.is_same = id, is_same


@dataclass(frozen=True)
class Analyst:
    id: int
    name: str
    epsilon: Balance
    delta: Balance
    revoked: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "epsilon": self.epsilon.to_dict(),
            "delta": self.delta.to_dict(),
            "revoked": self.revoked,
        }


def _hashed(token: str) -> str:
    """A token is 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _read(connection: sqlite3.Connection, condition: str = "1", *values: object) -> list[Analyst]:
    found = []
    for seal, *row in connection.execute(f"SELECT checksum, {_COLUMNS} FROM analysts WHERE {condition}", values):
        check_seal(seal, *row)
        epsilon, delta, epsilon_spent, delta_spent = map(Decimal, row[2:6])
        found.append(
            Analyst(row[0], row[1], Balance(epsilon, epsilon_spent), Balance(delta, delta_spent), bool(row[6]))
        )
    return found


def _write(connection: sqlite3.Connection, analyst: Analyst, token: str | None = None) -> None:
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
        if not file.exists(self._ledger.path):
            return []
        with self._ledger.transaction(write=False) as connection:
            return _read(connection)

    def add(self, name: str, epsilon: Decimal, delta: Decimal) -> str:
        """Returns the token, which is not kept. A revoked analyst gets a new one, and what they spent stays spent."""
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
            _write(connection, Analyst(old.id, old.name, *budgets, False), token)
        return token

    def revoke(self, name: str) -> None:
        if not (found := [each for each in self.all() if each.name.casefold() == name.casefold()]):
            raise Error(f"There is no analyst {name[:100]!r}. `hushql analyst list` shows them.")
        with self._ledger.transaction(write=True) as connection:
            _write(connection, replace(_read(connection, "id = ?", found[0].id)[0], revoked=True))


class Account(Ledger):
    """The ledger as the holder of a token sees it, for one request. The token is checked at each step."""

    def __init__(self, ledger: Ledger, token: str, key: str | None = None, request: str = "") -> None:
        """A charge under a `key` is made only once. `request` tells a retry from another use of the key."""
        super().__init__(ledger.path, ledger.epsilon, ledger.delta)
        self._pages_checked = ledger._pages_checked
        self._token, self._key, self._request = token, key, hashlib.sha256(request.encode()).hexdigest()

    def check(self) -> None:
        """Raises `Revoked` or `Repeated` now, as a charge would."""
        if not file.exists(self.path):
            raise _revoked()
        with self.transaction(write=False) as connection:
            self._check_key(connection, self._analyst(connection))

    def _analyst(self, connection: sqlite3.Connection) -> Analyst:
        found = _read(connection, "token_hash = ?", _hashed(self._token))
        if not found or found[0].revoked:
            raise _revoked()
        return found[0]

    def _check_key(self, connection: sqlite3.Connection, analyst: Analyst) -> None:
        asked = "SELECT id, request FROM requests WHERE analyst = ? AND key = ?"
        if earlier := connection.execute(asked, (analyst.id, self._key)).fetchone():
            raise Repeated(earlier[0], earlier[1] == self._request)

    def _charge(self, connection: sqlite3.Connection, sql: str, epsilon: Decimal, delta: Decimal) -> int:
        analyst = self._analyst(connection)
        self._check_key(connection, analyst)
        check_affordable("epsilon", epsilon, analyst.epsilon, "Your")
        check_affordable("delta", delta, analyst.delta, "Your")
        id = super()._charge(connection, sql, epsilon, delta)
        new_epsilon, new_delta = (
            replace(own, spent=EXACT.add(own.spent, cost))
            for own, cost in ((analyst.epsilon, epsilon), (analyst.delta, delta))
        )
        _write(connection, replace(analyst, epsilon=new_epsilon, delta=new_delta))
        connection.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", (id, analyst.id, self._key, self._request))
        return id

    def answer(self, id: int) -> dict[str, Any]:
        with self.transaction(write=False) as connection:
            own = "SELECT 1 FROM requests WHERE id = ? AND analyst = ?"
            if not (0 < id < 2**63 and connection.execute(own, (id, self._analyst(connection).id)).fetchone()):
                raise Error(f"You have no query {id}.")
        return super().answer(id)

    def budget(self) -> Budget:
        """What remains is no more than the data set has left."""
        with self.transaction(write=False) as connection:
            analyst, (_, epsilon_spent, delta_spent) = self._analyst(connection), totals(connection)
            return Budget(
                replace(analyst.epsilon, ceiling=Balance(self.epsilon, epsilon_spent).remaining),
                replace(analyst.delta, ceiling=Balance(self.delta, delta_spent).remaining),
                tuple(replace(each, analyst=None) for each in history(connection, analyst.id)),
            )


def _revoked() -> Revoked:
    return Revoked("The token is missing, wrong or revoked. Ask the data's owner for one.")

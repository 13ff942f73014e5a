"""Remembers which question each charge was for, so that whoever asked it can have its answer again.

Every look-up is for one asker: an analyst's id, or None for the owner. So what anybody else has asked makes no
difference to it.
"""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Question:
    digest: str
    reuse: bool
    """Whether an earlier answer would do."""


@dataclass(frozen=True)
class Answered:
    """A charge that has a stored answer."""

    id: int
    time: datetime


class AskedMeanwhile(Exception):
    """While a query was planned, the same question was charged. Nothing was charged for this one."""


def remember(connection: sqlite3.Connection, id: int, digest: str) -> None:
    connection.execute("INSERT INTO questions VALUES (?, ?)", (id, digest))


def forget(connection: sqlite3.Connection, id: int) -> None:
    connection.execute("DELETE FROM questions WHERE id = ?", (id,))


def latest_answer(
    connection: sqlite3.Connection, asker: int | None, digest: str, running: Collection[int] = ()
) -> Answered | None:
    """Passes over a charge that is `running`, even if it has an answer, since that would show when its work ended."""
    rows = connection.execute(
        "SELECT id, time FROM questions JOIN charges USING (id) LEFT JOIN requests USING (id) "
        "WHERE analyst IS ? AND digest = ? AND id IN (SELECT id FROM answers) ORDER BY id DESC",
        (asker, digest),
    )
    return next((Answered(id, datetime.fromisoformat(time)) for id, time in rows.fetchall() if id not in running), None)


def is_among(connection: sqlite3.Connection, digest: str, charges: Collection[int]) -> bool:
    """Whether one of the charges was for the question."""
    asked = "SELECT 1 FROM questions WHERE id = ? AND digest = ?"
    return any(connection.execute(asked, (id, digest)).fetchone() for id in charges)

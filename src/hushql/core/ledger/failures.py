"""Keeps track of how analysts' charged queries end, so that an analyst whose queries fail can be suspended.

Whether a query runs out of time or memory can depend on one person's rows, and no noise hides that. So each analyst
may see only `MAX_FAILURES` failures until the owner has looked.

A query is entered in the table `watched` by the transaction that charges it, with the time until which it counts as
running. After that time it counts as failed unless it has an answer. A query that kills the server therefore needs no
further write to be counted. A charge is made only while the analyst's running and failed queries together are fewer
than `MAX_FAILURES`, so the limit holds however many queries are sent at once, to however many servers.
"""

import sqlite3
import time
from dataclasses import dataclass

MAX_FAILURES = 3

_ANSWERED = "watched.id IN (SELECT id FROM answers)"


@dataclass(frozen=True)
class Unsettled:
    """The ids of an analyst's charges that count towards the limit."""

    running: tuple[int, ...] = ()
    failed: tuple[int, ...] = ()


def unsettled(connection: sqlite3.Connection, analyst: int) -> Unsettled:
    rows = connection.execute(
        f"SELECT id, running_until > ?, {_ANSWERED} FROM watched "
        "WHERE (SELECT analyst FROM requests WHERE requests.id = watched.id) = ? ORDER BY id",
        (time.time(), analyst),
    ).fetchall()
    return Unsettled(
        tuple(id for id, is_running, _ in rows if is_running),
        tuple(id for id, is_running, is_answered in rows if not (is_running or is_answered)),
    )


def watch(connection: sqlite3.Connection, id: int, running_until: float) -> None:
    """Counts a charge as running until a Unix time, and stops tracking those that have ended with an answer."""
    connection.execute("INSERT OR REPLACE INTO watched VALUES (?, ?)", (id, running_until))
    connection.execute(f"DELETE FROM watched WHERE running_until <= ? AND {_ANSWERED}", (time.time(),))


def forgive(connection: sqlite3.Connection, id: int) -> None:
    """Stop counting a charge, although it has no stored answer."""
    connection.execute("DELETE FROM watched WHERE id = ?", (id,))


def fail_running(connection: sqlite3.Connection) -> None:
    """Count every running query as failed. One that is in fact alive corrects this when its answer is stored."""
    connection.execute(f"UPDATE watched SET running_until = 0 WHERE NOT {_ANSWERED}")

"""How much epsilon the data set and each analyst have spent on each day, which is all that renewal needs.

Nothing is ever reset. Every period is a run of whole days, so what it has spent is a sum over them, whichever period
was in force when the charges were made. A charge is checked against that sum and added to it under one write lock.
So no period's charges pass its budget, and a renewal is not an event that a race or a kill could repeat.

The ledger's day is the clock's, or that of the latest charge if that is later. A clock that is set back therefore
keeps spending from the latest period. Only the owner's `rewind` moves the day back, and it moves no spending.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import reduce

from hushql.core.ledger import clock
from hushql.core.ledger.budget import EXACT
from hushql.core.ledger.damage import Damage, checksum, verify_checksum
from hushql.policy.periods import Period

DATA_SET = 0
"""The payer that stands for the whole data set. Any other payer is an analyst's id."""


@dataclass(frozen=True)
class Calendar:
    """The ledger's place in time. A transaction reads it once, so that midnight cannot part a check from its charge."""

    now: datetime
    latest: date = date.min
    """The day on which the latest charge was counted."""
    rewound: date = date.min
    """The day to which the owner last rewound the ledger."""

    @property
    def day(self) -> date:
        return max(self.now.date(), self.latest)


def read_calendar(connection: sqlite3.Connection) -> Calendar:
    if (row := connection.execute("SELECT checksum, latest, rewound FROM calendar").fetchone()) is None:
        raise Damage("its calendar is missing")
    verify_checksum(*row)
    return Calendar(clock.now(), *map(date.fromisoformat, row[1:]))


def spent_in(
    connection: sqlite3.Connection, payer: int, period: Period, calendar: Calendar, in_all: Decimal
) -> Decimal:
    """The part of `in_all`, the payer's lifetime total, that counts in the present period.

    In the period of a rewind, that includes all that is dated later. So rewinding gives nothing back.
    """
    if period is Period.NEVER:
        return in_all
    days = _days(connection, payer)
    if _sum(days.values()) != in_all:
        raise Damage("its daily spending does not add up to its total")
    start, end = period.around(calendar.day)
    return _sum(epsilon for day, epsilon in days.items() if start <= day and (day < end or start <= calendar.rewound))


def add(connection: sqlite3.Connection, payer: int, calendar: Calendar, epsilon: Decimal) -> None:
    day = calendar.day
    before = _days(connection, payer, day).get(day, Decimal(0))
    _write_day(connection, payer, day, EXACT.add(before, epsilon))
    _write_calendar(connection, replace(calendar, latest=day))


def rewind(connection: sqlite3.Connection) -> date | None:
    """Takes the ledger's day back to the clock's. Gives the day that it had reached, or None if it was not ahead."""
    calendar = read_calendar(connection)
    if calendar.latest <= (today := calendar.now.date()):
        return None
    _write_calendar(connection, replace(calendar, latest=today, rewound=today))
    return calendar.latest


def fill(connection: sqlite3.Connection, charges: Iterable[tuple[datetime, int | None, Decimal]]) -> None:
    """Fills the empty tables from the time, the analyst and the epsilon of each earlier charge."""
    day, sums = date.min, defaultdict[tuple[int, date], Decimal](Decimal)
    for time, analyst, epsilon in charges:
        day = max(day, time.date())
        for payer in {DATA_SET, analyst or DATA_SET}:
            sums[payer, day] = EXACT.add(sums[payer, day], epsilon)
    for (payer, counted), epsilon in sums.items():
        _write_day(connection, payer, counted, epsilon)
    _write_calendar(connection, Calendar(clock.now(), day))


def _days(connection: sqlite3.Connection, payer: int, first: date = date.min) -> dict[date, Decimal]:
    days, rows = {}, "SELECT checksum, day, epsilon FROM spending WHERE payer = ? AND day >= ?"
    for crc, day, epsilon in connection.execute(rows, (payer, str(first))):
        verify_checksum(crc, payer, day, epsilon)
        days[date.fromisoformat(day)] = Decimal(epsilon)
    return days


def _write_day(connection: sqlite3.Connection, payer: int, day: date, epsilon: Decimal) -> None:
    row = payer, str(day), str(epsilon)
    connection.execute("INSERT OR REPLACE INTO spending VALUES (?, ?, ?, ?)", (*row, checksum(*row)))


def _write_calendar(connection: sqlite3.Connection, calendar: Calendar) -> None:
    row = str(calendar.latest), str(calendar.rewound)
    connection.execute("DELETE FROM calendar")
    connection.execute("INSERT INTO calendar VALUES (?, ?, ?)", (*row, checksum(*row)))


def _sum(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, amounts, Decimal(0))

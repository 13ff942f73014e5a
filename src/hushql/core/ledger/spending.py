"""How much epsilon the data set and each analyst have spent on each day, which is all that renewal needs."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal

from hushql.core.ledger.budget import EXACT
from hushql.core.ledger.damage import checksum

DATA_SET = 0
"""The payer that stands for the whole data set. Any other payer is an analyst's id."""


def fill(connection: sqlite3.Connection, charges: Iterable[tuple[datetime, int | None, Decimal]]) -> None:
    """Fills the empty tables from the time, the analyst and the epsilon of each earlier charge."""
    day, sums = date.min, defaultdict[tuple[int, date], Decimal](Decimal)
    for time, analyst, epsilon in charges:
        day = max(day, time.date())
        for payer in {DATA_SET, analyst or DATA_SET}:
            sums[payer, day] = EXACT.add(sums[payer, day], epsilon)
    rows = ((payer, str(day), str(epsilon)) for (payer, day), epsilon in sums.items())
    connection.executemany("INSERT INTO spending VALUES (?, ?, ?)", rows)
    _write_calendar(connection, day, date.min)


def _write_calendar(connection: sqlite3.Connection, latest: date, rewound: date) -> None:
    row = str(latest), str(rewound)
    connection.execute(
        "INSERT OR REPLACE INTO calendar (rowid, latest, rewound, checksum) VALUES (1, ?, ?, ?)", (*row, checksum(*row))
    )

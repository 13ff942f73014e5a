"""The ledger's tables, and the migration from format 1 to format 2.

Format 2 only adds tables, so the migration changes no existing row. It is part of the first transaction that writes,
and holds that transaction's lock. A kill therefore leaves one format or the other, and of two processes only one
migrates. Earlier versions check the format in every transaction, so they refuse the file from then on.
"""

import sqlite3
from datetime import datetime
from decimal import Decimal

from hushql.core.ledger import spending
from hushql.core.ledger.damage import CHECKED, Damage, check_pages, verify_checksum

APPLICATION_ID = int.from_bytes(b"hush")
FORMAT_VERSION = 2

# Amounts are text, because SQLite's numbers are binary. Each charge carries the totals up to and
# including itself, so the next one reads a single row however long the history is.
_FORMAT_1 = {
    "charges": """
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        epsilon TEXT NOT NULL,
        delta TEXT NOT NULL,
        epsilon_spent TEXT NOT NULL,
        delta_spent TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        sql TEXT NOT NULL""",
    "answers": "id INTEGER PRIMARY KEY REFERENCES charges, json TEXT NOT NULL",
    "analysts": """
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        epsilon TEXT NOT NULL,
        delta TEXT NOT NULL,
        epsilon_spent TEXT NOT NULL,
        delta_spent TEXT NOT NULL,
        revoked INTEGER NOT NULL,
        checksum INTEGER NOT NULL,
        token_hash TEXT NOT NULL UNIQUE""",
    "requests": """
        id INTEGER PRIMARY KEY REFERENCES charges,
        analyst INTEGER NOT NULL REFERENCES analysts,
        key TEXT,
        request TEXT NOT NULL,
        UNIQUE (analyst, key)""",
    "head": "last_id INTEGER NOT NULL",
}
_FORMAT_2 = {
    "watched": "id INTEGER PRIMARY KEY REFERENCES charges, running_until REAL NOT NULL",
    "spending": """
        payer INTEGER NOT NULL,
        day TEXT NOT NULL,
        epsilon TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        PRIMARY KEY (payer, day)""",
    "calendar": "latest TEXT NOT NULL, rewound TEXT NOT NULL, checksum INTEGER NOT NULL",
    "analyst_settings": """
        id INTEGER PRIMARY KEY REFERENCES analysts,
        renews TEXT NOT NULL,
        lifetime TEXT,
        query_epsilon TEXT,
        checksum INTEGER NOT NULL""",
    "questions": "id INTEGER PRIMARY KEY REFERENCES charges, digest TEXT NOT NULL",
    "publications": """
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        charge INTEGER REFERENCES charges,
        time TEXT NOT NULL,
        withdrawn INTEGER NOT NULL,
        checksum INTEGER NOT NULL,
        json TEXT NOT NULL""",
}
_INDEXES = {"questions_by_digest": "questions (digest)"}


def create_tables(connection: sqlite3.Connection) -> None:
    """Makes an empty database an empty ledger."""
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    for name, columns in _FORMAT_1.items():
        connection.execute(f"CREATE TABLE {name} ({columns})")
    connection.execute("INSERT INTO head VALUES (0)")
    migrate(connection, write=True)


def migrate(connection: sqlite3.Connection, *, write: bool) -> None:
    """Takes a ledger from format 1 to format 2, inside the caller's transaction.

    Without `write` the new tables are temporary. So reading never changes the file, and a read-only one can be read.
    """
    check_pages(connection)
    schema = "main" if write else "temp"
    # Some ledgers of format 1 already have the table `watched`.
    present = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")} & {"watched"}
    for name, columns in _FORMAT_2.items():
        if name not in present:
            connection.execute(f"CREATE TABLE {schema}.{name} ({columns})")
    for name, columns in _INDEXES.items():
        connection.execute(f"CREATE INDEX {schema}.{name} ON {columns}")
    spending.fill(connection, _charges(connection))
    connection.execute(f"PRAGMA {schema}.user_version = {FORMAT_VERSION}")


def _charges(connection: sqlite3.Connection) -> list[tuple[datetime, int | None, Decimal]]:
    """Each charge's time, analyst and epsilon, in order."""
    found = []
    rows = f"SELECT analyst, checksum, {CHECKED} FROM charges LEFT JOIN requests USING (id) ORDER BY id"
    for analyst, crc, id, time, epsilon, *rest in connection.execute(rows):
        verify_checksum(crc, id, time, epsilon, *rest)
        found.append((datetime.fromisoformat(time), analyst, Decimal(epsilon)))
    if connection.execute("SELECT last_id FROM head").fetchall() != [(len(found),)]:
        raise Damage("charges are missing")
    return found

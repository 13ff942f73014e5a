"""The ledger's SQLite file: its format, its creation, and transactions that fail closed."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from hushql.deadline import seconds_left
from hushql.errors import DataError

FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"hush")
_LOCK_WAIT_SECONDS = 60

# Amounts are text, because SQLite's numbers are binary. Each charge carries the totals up to and
# including itself, so the next one reads a single row however long the history is.
# One more table is made by failures.py, when it is first needed.
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE charges (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        epsilon TEXT NOT NULL,
        delta TEXT NOT NULL,
        epsilon_spent TEXT NOT NULL,
        delta_spent TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        sql TEXT NOT NULL
    );
    CREATE TABLE answers (id INTEGER PRIMARY KEY REFERENCES charges, json TEXT NOT NULL);
    CREATE TABLE analysts (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        epsilon TEXT NOT NULL,
        delta TEXT NOT NULL,
        epsilon_spent TEXT NOT NULL,
        delta_spent TEXT NOT NULL,
        revoked INTEGER NOT NULL,
        checksum INTEGER NOT NULL,
        token_hash TEXT NOT NULL UNIQUE
    );
    CREATE TABLE requests (
        id INTEGER PRIMARY KEY REFERENCES charges,
        analyst INTEGER NOT NULL REFERENCES analysts,
        key TEXT,
        request TEXT NOT NULL,
        UNIQUE (analyst, key)
    );
    CREATE TABLE head (last_id INTEGER NOT NULL);
    INSERT INTO head VALUES (0);
    COMMIT;
"""


class Damage(Exception):
    """The ledger's contents are wrong. Raise it inside a `transaction`, which turns it into a `DataError`."""


def exists(path: Path) -> bool:
    """Whether anything is at the path. A broken link counts, so that a lost ledger is not replaced by a new one."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _unusable(path, error.strerror) from None
    return True


def create(path: Path) -> None:
    """Put an empty ledger at the path, unless another process gets there first.

    It is built under another name and linked into place. A link never overwrites, and nobody sees a half-made
    ledger, so an empty or partial file can only mean damage.
    """
    draft = path.with_name(f"{path.name}.{secrets.token_hex(8)}.new")
    try:
        draft.touch(exist_ok=False)
        with closing(_connect(draft)) as connection:
            connection.executescript(_SCHEMA)
        # The first charge syncs the folder, and with it this link.
        with suppress(FileExistsError):
            os.link(draft, path)
    except (OSError, sqlite3.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise DataError(
            f"The ledger {path} cannot be created: {reason}. Set `ledger` in the policy's [budget] to a "
            "file in a folder that exists, can be written to and supports hard links."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def transaction(path: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Runs one transaction on an existing ledger. It is on disk when the block ends, or undone if that raises.

    Each has a connection of its own, so threads and forked processes share nothing but SQLite's locks.
    """
    try:
        with closing(_connect(path)) as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _check_format(connection, path)
            yield connection
            connection.execute("COMMIT")
    except Damage as damage:
        raise _damaged(path, damage) from None
    except OSError as error:
        raise _unusable(path, error.strerror) from None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                raise DataError(
                    f"The ledger {path} is locked by another program. Close that, then try again."
                ) from None
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                raise _unusable(path, error) from None
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise DataError(f"The ledger {path} cannot be used: {error}. Check the disk.") from None
            case _:
                raise _damaged(path, error) from None


def check_pages(connection: sqlite3.Connection) -> None:
    """Has SQLite check every page of the file, and raises `Damage` if one is corrupt."""
    if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        raise Damage("its pages are corrupt")


def _connect(path: Path) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=rw"
    wait = seconds_left(None) or _LOCK_WAIT_SECONDS
    connection = sqlite3.connect(uri, uri=True, timeout=min(wait, _LOCK_WAIT_SECONDS), isolation_level=None)
    try:
        # Deleting the journal is the commit. FULL does not sync that, so a power cut could undo a charge.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA fullfsync = ON")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    application, version, pages, page_size = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "page_count", "page_size")
    )
    size = path.stat().st_size
    if size == 0:
        raise Damage("the file is empty")
    if application != _APPLICATION_ID:
        raise DataError(
            f"{path} is not a hushql ledger, and was left as it is. "
            "Correct `ledger` in the policy's [budget], or restore the ledger from a backup."
        )
    if version > FORMAT_VERSION:
        raise DataError(
            f"The ledger {path} has format {version}, and this hushql reads format {FORMAT_VERSION}. Upgrade hushql."
        )
    if version != FORMAT_VERSION:
        raise Damage("it has no format version")
    # SQLite itself pads a last page that was cut short with zeros.
    if size < pages * page_size:
        raise Damage("the file is cut short")


def _damaged(path: Path, reason: object) -> DataError:
    return DataError(
        f"The ledger {path} is damaged ({reason}), so no query can run. "
        "Restore it from a backup: a new one would forget what has been spent."
    )


def _unusable(path: Path, reason: object) -> DataError:
    return DataError(
        f"The ledger {path} cannot be used: {reason}. "
        "Check that it is a file, and that you can read and write both it and its folder."
    )

"""The ledger's SQLite file: its creation, and transactions that fail closed."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from hushql.core.ledger.damage import Damage
from hushql.core.ledger.formats import APPLICATION_ID, FORMAT_VERSION, create_tables, migrate
from hushql.deadline import seconds_left
from hushql.errors import DataError

_LOCK_WAIT_SECONDS = 60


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
            connection.execute("BEGIN")
            create_tables(connection)
            connection.execute("COMMIT")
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
            if _format_of(connection, path) < FORMAT_VERSION:
                migrate(connection, write=write)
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


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    """The format's version. Raises unless the file is a whole ledger that this hushql can read."""
    application, version, pages, page_size = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "page_count", "page_size")
    )
    size = path.stat().st_size
    if size == 0:
        raise Damage("the file is empty")
    if application != APPLICATION_ID:
        raise DataError(
            f"{path} is not a hushql ledger, and was left as it is. "
            "Correct `ledger` in the policy's [budget], or restore the ledger from a backup."
        )
    if version > FORMAT_VERSION:
        raise DataError(
            f"The ledger {path} has format {version}, and this hushql reads format {FORMAT_VERSION}. Upgrade hushql."
        )
    if version < 1:
        raise Damage("it has no format version")
    # SQLite itself pads a last page that was cut short with zeros.
    if size < pages * page_size:
        raise Damage("the file is cut short")
    return int(version)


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

"""Copies a ledger that may be in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from hushql.core.ledger import Ledger
from hushql.core.ledger.damage import CHECKED, check_pages
from hushql.core.ledger.ledger import totals
from hushql.display.writing import replacing
from hushql.errors import DataError, Error

_BESIDE = ("", "-journal", "-wal", "-shm", ".log")
"""The endings of the ledger's own files. SQLite would take a copy with a journal's name for one, and delete it."""


def back_up(ledger: Ledger, path: Path) -> int:
    """Writes the ledger as it is at one moment, for this user's eyes only. Gives the number of its charges.

    The copy is made inside a transaction, so it has each charge whole or not at all. Charges wait until it is done.
    """
    if not ledger.exists():
        raise Error(f"There is nothing to back up: {ledger.path} appears with the first charge or analyst.")
    _check_target(ledger, path)
    with replacing(path, mode=0o600) as unfinished, ledger.transaction(write=False) as connection:
        # A damaged ledger must not take the place of a good backup.
        check_pages(connection)
        charges = totals(connection)[0]
        try:
            with closing(sqlite3.connect(unfinished.absolute())) as copy:
                copy.execute("PRAGMA journal_mode = OFF")
                connection.backup(copy)
        except sqlite3.Error as error:
            raise Error(f"Cannot write {path}: {error}. Check the disk, or name another file.") from None
    return charges


def _check_target(ledger: Ledger, path: Path) -> None:
    own = {f"{name}{ending}" for name in (ledger.path, os.path.realpath(ledger.path)) for ending in _BESIDE}
    exists = os.path.exists(path)
    if os.path.realpath(path) in map(os.path.realpath, own) or (exists and os.path.samefile(path, ledger.path)):
        raise Error(f"{path} is the ledger itself, or one of its own files. Name another file.")
    if os.path.isdir(path):
        raise Error(f"{path} is a folder. Name a file in it.")
    if exists and not (path.is_file() and (path.stat().st_size == 0 or _is_earlier_copy(path, ledger))):
        raise Error(f"{path} exists, and is not an earlier backup of this ledger. Name another file, or delete it.")


def _is_earlier_copy(path: Path, ledger: Ledger) -> bool:
    """Whether the file is a ledger with no charge and no analyst that this one lacks."""
    try:
        earlier = _contents(Ledger(path, ledger.allowance.epsilon, ledger.allowance.delta))
    except DataError:
        return False
    return earlier <= _contents(ledger)


def _contents(ledger: Ledger) -> set[tuple[object, ...]]:
    with ledger.transaction(write=False) as connection:
        charges = set(connection.execute(f"SELECT {CHECKED} FROM charges"))
        return charges | set(connection.execute("SELECT id, name FROM analysts"))

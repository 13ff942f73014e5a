"""A SQLite file: one snapshot of it, the types of its columns, and its values as text.

SQLite lets any column hold any value. So a column's type comes from the schema and the policy alone, and each value is
spelt as text by itself, which cannot fail. DuckDB then parses that text as it does a CSV file's, and gives NULL for
what does not fit.
"""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

from hushql.algebra.types import BOOLEAN, DATE, DURATION, FLOAT, INTEGER, JSON, TEXT, TIME, WRITTEN, Type
from hushql.engines.files.values import quoted
from hushql.engines.files.versions import Version, version_of
from hushql.errors import DataError
from hushql.policy.collation import Collation, Fold

Stored = int | float | str | bytes | None

_TYPES: dict[str, Type | str] = {
    "DATETIME|TIMESTAMP": WRITTEN,
    "DATE": DATE,
    "TIME": TIME,
    "INTERVAL": DURATION,
    "BOOL": BOOLEAN,
    "JSON": JSON,
    "CHAR|CLOB|TEXT|POINT": TEXT,
    "INT|SERIAL": INTEGER,
    "REAL|FLOA|DOUB|NUM|DEC|MONEY": FLOAT,
    "BLOB|BINARY|BYTEA": "BLOB",
}
"""By a word in the declared type. The first that is found counts. SQLite holds a DECIMAL as a float, unrounded."""
_FAULTS = {
    sqlite3.SQLITE_BUSY: "is locked by a program that is writing to it. Try again when that has finished.",
    sqlite3.SQLITE_NOTADB: "is not a SQLite file, or it is encrypted. Check the url under [source].",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore it from a backup.",
    sqlite3.SQLITE_FULL: "cannot be copied, because the folder for temporary files is full. Set TMPDIR to another.",
}
_NOT_OPENED = (
    "cannot be opened. Let this user read it, with any -wal and -shm files beside it. If a program crashed while it "
    "was writing, open the file once with that program."
)
_JULIAN_DAYS, _JULIAN_EPOCH = range(1_721_426, 5_373_485), 2_440_587.5
"""The years 1 to 9999 as Julian days, and the start of 1970."""
_MOST_SECONDS = 1e11
"""Unix time reaches this in the year 5138 if it is in seconds, and in 1973 if it is in milliseconds."""
_SETTLING_SECONDS = 10
"""A commit is taken to be visible this long after it was written to the log."""
_NUMBER = re.compile(r"-?[0-9]{1,19}(\.[0-9]{1,20})?")


@dataclass(frozen=True)
class SQLiteColumn:
    name: str
    declared: str
    """The type as the schema spells it, which may be empty."""

    @property
    def type(self) -> Type | str:
        return next((kind for words, kind in _TYPES.items() if re.search(words, self.declared.upper())), TEXT)


def versions(file: Path) -> dict[str, Version | None]:
    """The versions of the file and of its log. Merely reading can make an empty log, or set a log's time of change.

    A commit becomes visible only once the log has been synced, and that changes neither file. So a log that was just
    written has a version of its own, and what was read under it is read once more when the log has settled.
    """
    if log := version_of(f"{file.resolve()}-wal"):
        log = log._replace(changed=time.time() - log.modified / 1e9 < _SETTLING_SECONDS)
    return {str(file): version_of(str(file)), f"{file}-wal": log if log and log.size else None}


@contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    """Opens the file read-only, in one transaction. No error quotes SQLite, whose words could hold a value."""
    if not file.is_file():
        raise DataError(f"The database {file} does not exist. Check the url under [source].")
    try:
        before = versions(file)
        try:
            connection, is_unlocked = _connected(file, "mode=ro"), False
        except sqlite3.OperationalError as error:
            # In a read-only folder SQLite cannot make a log. If there is none, the file itself is the whole database.
            if error.sqlite_errorcode not in (sqlite3.SQLITE_READONLY_DIRECTORY, sqlite3.SQLITE_CANTOPEN):
                raise
            if before[f"{file}-wal"] or Path(f"{file.resolve()}-journal").exists():
                raise
            connection, is_unlocked = _connected(file, "mode=ro&immutable=1"), True
        with closing(connection):
            yield connection
        if not is_unlocked or versions(file) == before:
            return
        code = sqlite3.SQLITE_BUSY
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) % 256
    raise DataError(f"{file} {_FAULTS.get(code, _NOT_OPENED)}")


def _connected(file: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{file.resolve().as_uri()}?{options}", uri=True, isolation_level=None)
    try:
        connection.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def snapshot(file: Path) -> Iterator[sqlite3.Connection]:
    """A private temporary copy of the database. Pages are quick to copy, so its writers are hardly kept waiting."""
    with closing(sqlite3.connect("")) as copy:
        with reading(file) as original:
            original.backup(copy)
        # Bytes that are not UTF-8 are spelt out, so that two such identifiers stay two.
        copy.text_factory = partial(str, encoding="utf-8", errors="backslashreplace")
        yield copy


def columns_of(connection: sqlite3.Connection, table: str) -> list[SQLiteColumn]:
    """The columns that `*` gives, or none if there is no such table. It reads no row."""
    rows = connection.execute("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1", (table,))
    return [SQLiteColumn(*row) for row in rows]


def collation_of(connection: sqlite3.Connection, table: str, column: str) -> Collation | None:
    """Tries the column's collation on a constant that inherits it, since SQLite does not name it. It reads no row."""
    constant = f"SELECT {quoted(column)} AS c FROM {quoted(table)} WHERE 0 UNION ALL SELECT 'a' LIMIT 1"
    try:
        [(ignores_case, ignores_spaces)] = connection.execute(f"SELECT c = 'A', c = 'a ' FROM ({constant})")
    except sqlite3.OperationalError:
        return Collation("under a collation of the application's own", equality="unknown", order="language")
    if ignores_case:
        return Collation("under the collation NOCASE", frozenset({Fold.ASCII_CASE}))
    return Collation("under the collation RTRIM", frozenset({Fold.TRAILING_SPACES})) if ignores_spaces else None


def spelt(value: Stored) -> str | None:
    """The value as text. SQLite holds 7.0 equal to 7, so they have one spelling. Bytes are in hexadecimal."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**63 else value)


def spelt_as_time(value: Stored, in_milliseconds: bool = False) -> str | None:
    """A date or a timestamp as text. The policy or its own size says what a number is, so no other row has a say.

    It is a day such as 20240131, a Julian day, or Unix time in seconds, milliseconds, microseconds or nanoseconds.
    """
    text = spelt(value)
    if text is None or not _NUMBER.fullmatch(text):
        return text
    number = float(text)
    if not in_milliseconds and len(text) == len("20240131") and text.startswith(("19", "20")):
        with suppress(ValueError):
            return date.fromisoformat(text).isoformat()
    if in_milliseconds:
        number /= 1000
    elif int(number) in _JULIAN_DAYS:
        # A Julian day is precise to about a millisecond, and SQLite rounds to that.
        number = round((number - _JULIAN_EPOCH) * 86_400, 3)
    else:
        while abs(number) >= _MOST_SECONDS:
            number /= 1000
    try:
        return f"{datetime(1970, 1, 1) + timedelta(seconds=number)}Z"
    except OverflowError:
        return text

"""Gives each request a database over the data as it is, and closes a database once its last request has finished.

Whether the data is opened again depends on the files' sizes and times, which are private. That changes how long a
request takes, but not what it gives, since opening the same files again gives the same tables.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import pyarrow as pa

from hushql.engines.duckdb.copies import copies_in, folder_of
from hushql.engines.duckdb.database import Database, Listing
from hushql.engines.engine import Log
from hushql.engines.files.locate import NoFile
from hushql.errors import DataError, Error, PolicyError
from hushql.policy import Policy

_ATTEMPTS = 3


class Latest:
    def __init__(self, policy: Policy, frames: Mapping[str, pa.Table]) -> None:
        self._policy = policy
        self._tables = [each for name, each in policy.tables.items() if name not in frames]
        self._lock, self._is_closed = Lock(), False
        self._requests: Counter[Database] = Counter()
        self._scratch = TemporaryDirectory(prefix="hushql-")
        try:
            self.database = self._open(frames, None)
        except BaseException:
            self._scratch.cleanup()
            raise

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for database in {self.database, *self._requests}:
                database.close()
            self._scratch.cleanup()

    @contextmanager
    def held(self, refresh: bool) -> Iterator[Database]:
        """Holds the newest database open inside the block. With `refresh`, it first takes up changes to the files.

        If the files cannot be opened it raises, and the next call tries again: old data never passes for new.
        """
        with self._lock:
            if self._is_closed:
                raise Error("This connection is closed. Call hushql.connect again.")
            if refresh:
                self._refresh()
            database = self.database
            self._requests[database] += 1
        try:
            yield database
        finally:
            with self._lock:
                self._requests[database] -= 1
                self._close_if_unused(database)

    @contextmanager
    def unprepared(self, database: Database) -> Iterator[Database]:
        """Opens the same data without its prepared copies, for the owner's tools. This one may write such copies."""
        listing, scratch = replace(database.listing, prepared=frozenset()), Path(self._scratch.name)
        with self._lock:
            original = Database(self._policy, listing, scratch, {}, database, [folder_of(self._policy)])
        try:
            yield original
        finally:
            with self._lock:
                original.close()

    def _refresh(self) -> None:
        before = self.database
        try:
            if self._listing() != before.listing or before.overwritten(before.stored):
                self.database = self._open({}, before)
                self._close_if_unused(before)
                for name in (name for name in before.prepared if name not in self.database.prepared):
                    log = Log.beside(self._policy.ledger)
                    log.write(
                        f"Table {name} has no up-to-date copy now, so its queries are slower. Run `hushql prepare`."
                    )
        except NoFile as error:
            raise DataError(f"{error.pattern} is no longer there. Put it back, or correct the policy.") from None

    def _close_if_unused(self, database: Database) -> None:
        if database is not self.database and not self._requests[database]:
            del self._requests[database]
            database.close()

    def _listing(self) -> Listing:
        return replace(Listing.take(self._tables, self._policy.source), prepared=copies_in(self._policy))

    def _open(self, frames: Mapping[str, pa.Table], before: Database | None) -> Database:
        """Opens a database, and tries again if a file changed meanwhile: neither a result nor an error then counts."""
        attempts = 0
        while True:
            listing = self._listing()
            try:
                database = Database(self._policy, listing, Path(self._scratch.name), frames, before)
            except (DataError, PolicyError):
                if not (changed := listing.changed()):
                    raise
            else:
                if not (changed := listing.changed()):
                    return database
                database.close()
            if (attempts := attempts + 1) == _ATTEMPTS:
                raise being_written(changed)


def being_written(path: str) -> DataError:
    return DataError(
        f"{path} is being written to. Try again when that has finished, or write it under another name and rename it."
    )

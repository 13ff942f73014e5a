"""Keeps a process for each analyst who has read the catalog lately, and holds it to a time limit."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from threading import Lock
from typing import Any

from hushql.deadline import stopping
from hushql.errors import QueryRefused
from hushql.server.limits import CATALOG_SECONDS, LIGHT_THREADS
from hushql.server.pgwire.catalog.contents import Contents
from hushql.sql.postgres.statement import PostgresSQL

_READERS: dict[str, Callable[[str], object]] = {"date": date.fromisoformat, "timestamp": datetime.fromisoformat}
_REASONS = {
    r'.*Table with name "?([^ "]+)"? does not exist': "the catalog has no table {}.",
    r'.*Function with name "?([^ "]+)"? does not exist': "the function {} is not supported in the catalog.",
    r'.*(?:Referenced column|have a column named) "([^"]+)"': "there is no column {} in the catalog.",
    "()Out of Memory": "this query of the catalog is past the limit of time or memory.",
    "(.*)": "this query of the catalog is not supported ({}).",
}


@dataclass(frozen=True)
class CatalogAnswer:
    names: list[str]
    kinds: list[str]
    rows: list[list[Any]]
    settings: list[tuple[str, str | None, bool]]


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", "hushql.server.pgwire.catalog.worker"]
        # In a session of its own, it is not stopped by the Ctrl-C that lets the server's running queries end.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        self._known: Contents = {}

    def ask(self, tables: Contents, request: dict[str, Any]) -> dict[str, Any] | None:
        """Gives None if the process has ended. It is sent only the tables that have changed."""
        assert self._process.stdin and self._process.stdout
        changed = {name: rows for name, rows in tables.items() if rows != self._known.get(name)}
        self._known = tables
        with suppress(OSError, ValueError), stopping(self._process.kill, CATALOG_SECONDS):
            print(json.dumps(request | {"tables": changed}, default=str), file=self._process.stdin, flush=True)
            return dict(json.loads(self._process.stdout.readline()))
        return None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


class Workers:
    """Any number of threads may share it. No two analysts share a process, so none can see another's queries."""

    def __init__(self) -> None:
        self._lock, self._turns = Lock(), defaultdict[str, Lock](Lock)
        self._idle: dict[str, _Worker] = {}

    def run(
        self, analyst: str, tables: Contents, sql: PostgresSQL, data_tables: Collection[str], wants_rows: bool
    ) -> CatalogAnswer | None:
        """Gives None for a query of the data. Otherwise, like binding, it fills in the types of the parameters."""
        request: dict[str, Any] = {"text": sql.text, "types": sql.types, "values": sql.values}
        request |= {"data_tables": list(data_tables), "wants_rows": wants_rows}
        with self._lock:
            turn = self._turns[analyst]
        with turn:
            with self._lock:
                worker = self._idle.pop(analyst, None)
            worker = worker if worker and worker.is_alive else _Worker()
            if (reply := worker.ask(tables, request)) is None:
                worker.close()
                raise _refusal("Out of Memory")
            with self._lock:
                self._idle[analyst] = worker
                for oldest in list(self._idle)[:-LIGHT_THREADS]:
                    self._idle.pop(oldest).close()
        if not reply:
            return None
        if "refusal" in reply:
            raise QueryRefused(*reply["refusal"])
        if "error" in reply:
            raise _refusal(reply["error"])
        readers = [_READERS.get(kind, lambda value: value) for kind in reply["kinds"]]
        try:
            rows = [[value and read(value) for read, value in zip(readers, row, strict=True)] for row in reply["rows"]]
        except ValueError:
            raise _refusal("a date is outside the years 1 to 9999") from None
        sql.types[:] = reply["types"]
        return CatalogAnswer(reply["names"], reply["kinds"], rows, reply["settings"])

    def close(self) -> None:
        for worker in self._idle.values():
            worker.close()


def _refusal(error: str) -> QueryRefused:
    reasons = (reason.format(found[1]) for pattern, reason in _REASONS.items() if (found := re.match(pattern, error)))
    return QueryRefused(next(reasons), "SHOW TABLES and information_schema.columns list what can be queried.")

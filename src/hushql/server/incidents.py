"""Tells the owner's log of refusals, and of errors that could hold a path or an engine's message."""

import logging
import time
import traceback
from collections import Counter
from threading import Lock

from hushql.core.ledger.failures import MAX_FAILURES
from hushql.dataset import Dataset
from hushql.display.text import inert
from hushql.engines.engine import Log
from hushql.errors import BudgetExceeded, DataError, EngineError, Error, PolicyError, QueryRefused, Suspended
from hushql.server.limits import LOGGED_REFUSALS

_logger = logging.getLogger("hushql.server")
_LOGGED_LENGTH = 2_000


class Incidents:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._last: tuple[str, float] | None = None
        self._lock, self._minute, self._refusals = Lock(), 0.0, Counter[str]()

    def note_refusal(self, analyst: str, asked: str, error: BaseException) -> None:
        """Logs the error if it turned the analyst's request down. The log grows only so fast, whatever they send."""
        if not isinstance(error, QueryRefused | BudgetExceeded | Suspended):
            return
        with self._lock:
            if self._minute != (minute := time.monotonic() // 60):
                self._minute, self._refusals = minute, Counter()
            count = self._refusals[analyst] = self._refusals[analyst] + 1
        if count == LOGGED_REFUSALS + 1:
            self._log.write(f"Analyst {inert(analyst)} was refused too often to log each time, for up to a minute.")
        elif count <= LOGGED_REFUSALS:
            what = "over budget" if isinstance(error, BudgetExceeded) else "refused"
            reason = error.reason if isinstance(error, QueryRefused) else str(error)
            # Each is one line, so that no text of the analyst's can pass for another entry.
            reason, asked = (
                inert(each[:_LOGGED_LENGTH]) + "…" * (len(each) > _LOGGED_LENGTH) for each in (reason, asked)
            )
            self._log.write(f"Analyst {inert(analyst)} was {what}: {reason} They sent: {asked}")

    def report(self, error: BaseException, charge: int | None = None) -> Error:
        """Tell the owner why a request failed, and return the error that the analyst may see.

        `charge` is the query's id, if it was charged. All failures after a charge look alike, because their kind
        could depend on private rows.
        """
        if charge is not None:
            self._log_traceback(f"Query {charge} failed after it was charged", error)
            return EngineError(
                f"The query failed or ran out of time, and was charged as query {charge}. "
                f"After {MAX_FAILURES} such failures you are suspended until the data's owner has looked at them."
            )
        if isinstance(error, DataError | PolicyError):
            self._log_outage(str(error))
            return DataError("The server cannot use its policy, its data or its ledger. Tell the data's owner.")
        if isinstance(error, Error) and not isinstance(error, EngineError):
            return error
        self._log_traceback("A request failed", error)
        return EngineError("The request failed or ran out of time. No budget was spent.")

    @property
    def _log(self) -> Log:
        return Log.beside(self._dataset.latest.ledger.path)

    def _log_traceback(self, summary: str, error: BaseException) -> None:
        self._log.write(f"{summary}.\n{''.join(traceback.format_exception(error))}")
        _logger.error("%s (%s). The reason is in %s.", summary, type(error).__name__, self._log.path)

    def _log_outage(self, reason: str) -> None:
        """Logs a fault at most once a minute, since every request meets it, even one without a token."""
        if self._last != (entry := (reason, time.monotonic() // 60)):
            self._last = entry
            self._log.write(reason)
            _logger.error("A request could not be served. %s", reason)

"""What the server does for analysts, whatever the protocol: tokens, limits, timing and the current policy."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import anyio

from hushql.answer.explanation import Explanation
from hushql.answer.report import Answer, read_stored
from hushql.answer.split import ReportExplanation
from hushql.core.ledger import Budget
from hushql.core.ledger.account import Account, AnalystPayment, Repeated, Terms, check_not_suspended
from hushql.core.ledger.analysts import Analyst
from hushql.dataset import Dataset, Opened
from hushql.deadline import time_limit
from hushql.display.notes import NoteKind
from hushql.errors import DataError, Error
from hushql.policy.amounts import read_delta, read_epsilon
from hushql.querying import store, tables_of
from hushql.server.examples import Example, examples_of
from hushql.server.incidents import Incidents
from hushql.server.limits import LIGHT_REQUESTS, LIGHT_THREADS, Limits
from hushql.server.questions import Question, ReportQuestion, SynthesisQuestion
from hushql.server.slots import Slots
from hushql.stored.listing import TableInfo

_T = TypeVar("_T")
_Asked = Question | ReportQuestion | SynthesisQuestion
_BRIEF_SECONDS = 1
"""How long to wait for a ledger that has just failed to store an answer."""


class Conflict(Error):
    """An idempotency key was used for another query, or else its query has no answer, and `id` names that query."""

    def __init__(self, message: str, id: int | None = None) -> None:
        super().__init__(message)
        self.id = id


@dataclass
class _Query:
    """One request for an answer, as it passes through the server."""

    token: str
    asked: _Asked
    key: str | None
    approve: Callable[[], None]
    started: float = field(default_factory=time.time)
    payment: AnalystPayment | None = None

    @property
    def charge(self) -> int | None:
        return self.payment.id if self.payment else None


class Service:
    """Serves analysts' requests, each in a thread and within that analyst's share of the threads.

    Every method raises only `hushql.Error`s that the analyst may see. `present` turns a result into the protocol's
    reply. That can be much work, so it too is done within the analyst's share.
    """

    def __init__(self, dataset: Dataset, limits: Limits) -> None:
        self._dataset, self._limits, self._incidents = dataset, limits, Incidents(dataset)
        self._queries = Slots(limits.queries, limits.queries)
        self._reads = Slots(LIGHT_THREADS, LIGHT_REQUESTS)
        self._sign_ins = Slots(LIGHT_THREADS, LIGHT_REQUESTS)
        # The slots limit the threads, so anyio's own shared limit must not.
        self._threads = anyio.CapacityLimiter(math.inf)
        self._unstored: set[AnalystPayment] = set()

    async def authenticate(self, token: str) -> None:
        """Raise unless the token is an analyst's and the policy and the ledger can be used."""

        def work() -> None:
            self.record_deliveries()
            self._account(token).check()

        await self._in_slot(self._sign_ins, token, work)

    async def query(
        self,
        token: str,
        asked: _Asked,
        key: str | None,
        present: Callable[[Answer], _T],
        approve: Callable[[], None] = lambda: None,
    ) -> _T:
        """Answer and charge a query or a report. Asking again under the same `key` gives the stored answer, free.

        `approve` is called just before a charge, and prevents it by raising.
        """
        # The slot is held for the whole of the least time, or the next request would show when the work had ended.
        async with self._queries.held_by(token):
            query = _Query(token, asked, key, approve)
            outcome = await anyio.to_thread.run_sync(self._outcome, query, limiter=self._threads)
            hidden_until = query.payment.hidden_until if query.payment else 0
            # A reused answer reads no private row, and its own least time is over.
            if isinstance(outcome, Error) or not outcome.has_note(NoteKind.REUSED):
                await anyio.sleep(max(0, max(hidden_until, query.started + self._limits.least_seconds) - time.time()))
            await self._in_thread(partial(self._check_deliverable, query, outcome))
            if isinstance(outcome, Error):
                raise outcome
            return await self._in_thread(partial(present, outcome), query.charge)

    async def explain(
        self, token: str, asked: Question | ReportQuestion, present: Callable[[Explanation | ReportExplanation], _T]
    ) -> _T:
        def work(opened: Opened, analyst: Analyst, seconds: float) -> _T:
            return present(asked.by(analyst).explain(opened, seconds))

        return await self.plan(token, work, asked.text)

    async def plan(self, token: str, work: Callable[[Opened, Analyst, float], _T], text: str) -> _T:
        """Does free work on a query's `text`, in a query's slot. The work is told how many seconds it may take."""

        def checked() -> _T:
            opened = self._dataset.current()
            analyst = Account(opened.ledger, token).check()
            with self._noting_refusals(analyst, text):
                check_not_suspended(analyst)
                outcome = work(opened, analyst, self._limits.seconds)
            self._account(token).check()
            return outcome

        return await self._in_slot(self._queries, token, checked)

    async def read(self, token: str, work: Callable[[Opened, Account], _T], text: str = "") -> _T:
        """Does light work that reads no table, even for an analyst who is suspended."""

        def checked() -> _T:
            opened = self._dataset.current()
            account = Account(opened.ledger, token)
            with self._noting_refusals(account.check(), text):
                return work(opened, account)

        return await self._in_slot(self._reads, token, checked)

    async def budget(self, token: str, present: Callable[[Budget], _T]) -> _T:
        return await self._in_slot(self._reads, token, lambda: present(self._account(token).budget()))

    async def answer(self, token: str, id: int, present: Callable[[Answer], _T]) -> _T:
        """One of the analyst's past answers."""
        return await self._in_slot(self._reads, token, lambda: present(read_stored(self._account(token).answer(id))))

    async def schema(self, token: str, present: Callable[[list[TableInfo]], _T]) -> _T:
        return await self.read(token, lambda opened, _: present(tables_of(opened)))

    async def examples(self, token: str, present: Callable[[list[Example]], _T]) -> _T:
        def work() -> _T:
            opened = self._dataset.current()
            Account(opened.ledger, token).check()
            return present(examples_of(opened, self._limits.seconds))

        return await self._in_slot(self._reads, token, work)

    def record_deliveries(self) -> None:
        """Records that queries whose answers could not be stored did not fail, if the ledger is writable again."""
        with suppress(DataError), time_limit(_BRIEF_SECONDS):
            for payment in self._unstored.copy():
                payment.record_delivery()
                self._unstored.discard(payment)

    def _account(self, token: str) -> Account:
        return Account(self._dataset.current().ledger, token)

    @contextmanager
    def _noting_refusals(self, analyst: Analyst, text: str) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self._incidents.note_refusal(analyst.name, text, error)
            raise

    async def _in_slot(self, slots: Slots, token: str, work: Callable[[], _T]) -> _T:
        async with slots.held_by(token):
            return await self._in_thread(work)

    async def _in_thread(self, work: Callable[[], _T], charge: int | None = None) -> _T:
        def guarded() -> _T:
            try:
                return work()
            except BaseException as error:
                # A panic in a Rust extension is no Exception.
                raise self._incidents.report(error, charge) from None

        return await anyio.to_thread.run_sync(guarded, limiter=self._threads)

    def _outcome(self, query: _Query) -> Answer | Error:
        """Gives the answer, or the error for the analyst. The caller must hold it back until the least time is up."""
        try:
            return self._dataset.run(partial(self._answer, query))
        except BaseException as error:
            if query.payment:
                # If this cannot be written, the ledger still counts the failure once the time limit has passed.
                with suppress(DataError):
                    query.payment.record_failure()
            return self._incidents.report(error, query.charge)

    def _answer(self, query: _Query, opened: Opened) -> Answer:
        asked, limits, account = query.asked, self._limits, Account(opened.ledger, query.token)
        # The request is kept as it was sent, so a retry is still a retry after the analyst's query epsilon has changed.
        epsilon = None if asked.epsilon is None else float(read_epsilon(asked.epsilon))
        amounts = epsilon, float(read_delta(asked.delta, opened.policy.delta))
        request = ascii((asked.subject, *amounts, asked.mechanism, asked.raw))
        terms = Terms(query.key, request, limits.seconds, limits.least_seconds)

        def approve() -> None:
            opened.check_current()
            query.approve()

        payment = query.payment = AnalystPayment(account, terms, approve)
        try:
            with self._noting_refusals(account.check(), asked.text):
                result = asked.by(payment.check()).run(opened, payment, limits.seconds)
        except Repeated as earlier:
            return _earlier_answer(account, earlier)
        if payment.id not in (None, result.id):
            # A later round failed, and this is the answer that the earlier ones gave.
            with suppress(DataError):
                payment.record_failure()
        return store(payment, result)

    def _check_deliverable(self, query: _Query, outcome: Answer | Error) -> None:
        """Raise if the analyst has been revoked, or the policy made invalid, since the query began."""
        is_unstored = not isinstance(outcome, Error) and outcome.has_note(NoteKind.NOT_STORED)
        if is_unstored and query.payment:
            self._unstored.add(query.payment)
            self.record_deliveries()
        account = self._account(query.token)
        # A ledger that cannot be read is no reason to throw away what was paid for.
        with suppress(DataError), time_limit(_BRIEF_SECONDS if is_unstored else None):
            account.check()


def _earlier_answer(account: Account, earlier: Repeated) -> Answer:
    if not earlier.is_same:
        raise Conflict("That Idempotency-Key was used for another query. Use a new one for each.")
    try:
        return read_stored(account.answer(earlier.id))
    except Error as error:
        if type(error) is not Error:
            raise
        raise Conflict(str(error), earlier.id) from None

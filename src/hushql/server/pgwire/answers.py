"""Describes and answers one analyst's queries, through the service. Only `Answers.answer` can spend."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import anyio
from pydantic import InstanceOf

from hushql.algebra.relations import Query, Scan, keep, walk
from hushql.algebra.tables import rows_of
from hushql.answer.columns import aggregated_outputs
from hushql.answer.published import PublishedRows
from hushql.answer.report import Answer
from hushql.answer.result import Result
from hushql.answer.size import check_size
from hushql.asking import is_free
from hushql.core.ledger.account import Account
from hushql.core.ledger.analysts import Analyst
from hushql.core.ledger.ledger import Payment
from hushql.core.release import read_public
from hushql.core.units.ownership import is_public
from hushql.dataset import Opened
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.querying import bind_sql, explaining, pointing_into, tables_of
from hushql.server.limits import BUSY_SECONDS
from hushql.server.pgwire.cancelling import Work
from hushql.server.pgwire.catalog.contents import contents
from hushql.server.pgwire.catalog.workers import Workers
from hushql.server.pgwire.commands import Statement, read_statements
from hushql.server.pgwire.emptiness import without_empty_parts
from hushql.server.pgwire.heading import Heading
from hushql.server.pgwire.settings import Settings
from hushql.server.questions import Question
from hushql.server.service import Service
from hushql.server.slots import Busy
from hushql.sql.postgres.catalog import may_read_catalog
from hushql.sql.postgres.parameters import type_name
from hushql.sql.postgres.statement import PostgresSQL

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Rows:
    heading: Heading
    rows: Iterator[Sequence[Any]] | None = None
    """None if the query was only described."""
    count: int = 0
    notes: Sequence[Note] = ()
    settings: Sequence[tuple[str, str | None, bool]] = ()
    """What the query asks to be set."""


class _Question(Question):
    sql: InstanceOf[PostgresSQL]

    def run(self, opened: Opened, payment: Payment, seconds: float) -> Result:
        if self.epsilon is None and not is_free(opened, self.sql, seconds):
            raise QueryRefused(
                "this query reads private tables, and no epsilon is set.",
                "Run `SET hushql.epsilon = 0.1`, or ask the data's owner to give you a --query-epsilon.",
            )
        return super().run(opened, payment, seconds)


@dataclass(frozen=True)
class Answers:
    service: Service
    workers: Workers
    token: str
    settings: Settings

    async def statements(self, text: str, work: Work) -> list[Statement]:
        return await _patiently(work, lambda: self.service.read(self.token, lambda *_: read_statements(text), text))

    async def analyst(self, work: Work) -> Analyst:
        """Raises if the token has been revoked."""
        return await self.light(lambda account: account.check(), work)

    async def light(self, job: Callable[[Account], _T], work: Work) -> _T:
        """Does work that would hold up every other connection if the event loop did it."""
        return await _patiently(work, lambda: self.service.read(self.token, lambda _, account: job(account)))

    async def describe(self, sql: PostgresSQL, work: Work) -> Heading:
        return (await self._free(sql, False, work)).heading

    async def answer(self, sql: PostgresSQL, promised: Heading | None, work: Work) -> Rows:
        """`promised` is what the client has been told of the columns, if anything."""
        free = await self._free(sql, True, work)
        if promised:
            promised.check_holds(free.heading.kinds)
        if free.rows is not None:
            heading = promised or free.heading
            added = [None] * 2 * len(heading.measured) + [False] * len(heading.marks)
            return Rows(heading, ([*row, *added] for row in free.rows), free.count, settings=free.settings)

        def present(result: Answer) -> Rows:
            assert isinstance(result, Result)
            heading = promised or free.heading.fitted_to(result)
            cost = f"epsilon {result.epsilon:g}" + f" and delta {result.delta:g}" * bool(result.delta)
            charge = [Note(f"This is answer {result.id}, which has noise and cost {cost}.")] * bool(result.epsilon)
            notes = [each for each in result.notes if each.kind is not NoteKind.EXACT]
            return Rows(heading, heading.rows_of(result), len(result.rows), charge + notes)

        given = {name: self.settings[f"hushql.{name}"] or None for name in ("epsilon", "delta", "within", "mechanism")}
        switches = {name: self.settings[f"hushql.{name}"] == "on" for name in ("raw", "reuse")}
        asked = _Question.model_validate({"sql": sql, **given, **switches})
        return await _patiently(work, lambda: self.service.query(self.token, asked, None, present, work.approve))

    async def _free(self, sql: PostgresSQL, wants_rows: bool, work: Work) -> Rows:
        """The query's columns, and its rows too if they are wanted and it reads no table of the data."""
        browse = partial(self._browse, sql, wants_rows, self.settings.all())
        outline = partial(_outline, sql, wants_rows, self.settings["hushql.intervals"] == "on")
        found = await _patiently(work, lambda: self.service.read(self.token, browse, sql))
        return found or await _patiently(work, lambda: self.service.plan(self.token, outline, sql))

    def _browse(
        self, sql: PostgresSQL, wants_rows: bool, settings: dict[str, str], opened: Opened, account: Account
    ) -> Rows | None:
        with pointing_into(sql):
            if not may_read_catalog(sql, opened.policy.tables):
                return None
        analyst, budget = account.check(), account.budget() if "budget" in sql.text.lower() else None
        tables = contents(tables_of(opened), settings, analyst, budget)
        if (found := self.workers.run(analyst.name, tables, sql, opened.policy.tables, wants_rows)) is None:
            return None
        return Rows(Heading(found.names, found.kinds), iter(found.rows), len(found.rows), settings=found.settings)


async def _patiently(work: Work, ask: Callable[[], Awaitable[_T]]) -> _T:
    """Asks again while the analyst is busy. A dashboard sends all its queries at once, and would not."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        work.check()
        try:
            return await ask()
        except Busy:
            if time.monotonic() > deadline:
                raise
        await anyio.sleep(_PAUSE_SECONDS)


def _outline(
    sql: PostgresSQL, wants_rows: bool, has_intervals: bool, opened: Opened, _: Analyst, seconds: float
) -> Rows:
    with explaining(opened, sql, seconds):
        query = bind_sql(opened.engine, sql)
        heading = _heading(query, has_intervals, is_public(query.relation, opened.engine.catalog))
        if not wants_rows:
            return Rows(heading)
        relation = without_empty_parts(keep(query.relation, query.wanted), partial(read_public, opened.engine))
        if any(isinstance(each, Scan | PublishedRows) for each in walk(relation)):
            return Rows(heading)
        check_size(replace(query, relation=relation), partial(read_public, opened.engine))
        rows = rows_of(read_public(opened.engine, relation, query.order), relation.columns)
    places = [relation.columns.index(column) for _, column in query.outputs]
    return Rows(heading, ([row[each] for each in places] for row in rows), len(rows))


def _heading(query: Query, has_intervals: bool, is_exact: bool) -> Heading:
    names, types = [name for name, _ in query.outputs], [column.type for _, column in query.outputs]
    if not has_intervals:
        return Heading(names, list(map(type_name, types)))
    ranged = (each.numeric or each.temporal for each in types)
    noisy = enumerate(zip(aggregated_outputs(query), ranged, strict=True))
    return Heading(
        names, list(map(type_name, types)), [i for i, both in noisy if all(both) and not is_exact], ["noisy"]
    )

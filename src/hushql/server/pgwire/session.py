"""What a client may do once it has signed in: simple queries, and the steps of the extended protocol."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import anyio.lowlevel
from anyio.abc import TaskGroup

from hushql.display.notes import NoteKind
from hushql.errors import Error
from hushql.server.limits import MAX_PARAMETERS, MAX_PORTALS, MAX_PREPARED, MAX_UNFETCHED
from hushql.server.pgwire import messages
from hushql.server.pgwire.answers import Answers, Rows
from hushql.server.pgwire.cancelling import Work
from hushql.server.pgwire.commands import Acknowledge, Declare, Fetch, Forget, Select, Set, Show
from hushql.server.pgwire.heading import Heading
from hushql.server.pgwire.line import Line
from hushql.server.pgwire.messages import BINARY, TEXT, Bind, Close, Describe, Execute, Parse, Query, Sync
from hushql.server.pgwire.prepared import Named, Portal, Prepared
from hushql.server.pgwire.problems import PAST_LIMIT, PROTOCOL_VIOLATION, SYNTAX_ERROR, Problem, fields_of, is_fatal
from hushql.server.pgwire.values import cell, oid_of, parameter_kind, parameter_text, size_of
from hushql.sql.postgres.statement import PostgresSQL

_T = TypeVar("_T")
_WARNINGS = (NoteKind.DIFFERENT_QUESTION, NoteKind.MOSTLY_NOISE, NoteKind.TOO_FEW_PEOPLE, NoteKind.NOT_STORED)
_ROWS_A_TURN = 100
_BYTES_A_TURN = 4_096


class Session:
    def __init__(self, line: Line, answers: Answers, background: TaskGroup) -> None:
        self._line, self._answers, self._settings, self._background = line, answers, answers.settings, background
        self._prepared: Named[Prepared] = Named("prepared statement", MAX_PREPARED, "26000", "42P05")
        self._portals: Named[Portal] = Named("cursor", MAX_PORTALS, "34000", "42P03")
        self._reported: dict[str, str] = {}
        self._in_transaction = False
        self._work = Work()
        self._offset = 0
        """Where the statement in hand begins in the client's text."""

    def cancel(self) -> None:
        self._work.cancel()

    async def run(self) -> None:
        """After an error in the extended protocol, messages are passed over until the next Sync."""
        await self._ready()
        has_failed = False
        while not isinstance(message := await self._line.message(), messages.Terminate):
            if has_failed and not isinstance(message, Sync):
                continue
            has_failed, self._offset = False, 0
            try:
                await self._handle(message)
            except Error as error:
                if is_fatal(error):
                    raise
                await self._line.send(messages.report("ERROR", fields_of(error, self._offset)))
                has_failed = not isinstance(message, Query)
            if isinstance(message, Query | Sync):
                await self._ready()

    async def _handle(self, message: messages.Message) -> None:
        match message:
            case Query():
                await self._query(message.text)
            case Parse():
                await self._parse(message)
            case Bind():
                await self._bind(message)
            case Describe(is_portal=True):
                portal = self._portals[message.name]
                await self._send_heading(await self._heading(portal), portal.formats)
            case Describe():
                await self._describe(prepared := self._prepared[message.name])
                await self._line.send(messages.parameter_description(prepared.oids))
                await self._send_heading(prepared.heading, [])
            case Execute():
                portal = self._portals[message.portal]
                await self._execute(portal, message.most_rows if message.most_rows > 0 else None, is_simple=False)
            case Close():
                (self._portals if message.is_portal else self._prepared).remove(message.name)
                await self._line.send(messages.CLOSED)
            case messages.Flush():
                await self._line.flush()
            case messages.Password():
                raise messages.malformed("no password was asked for")

    async def _ready(self) -> None:
        if not self._in_transaction:
            self._end_transaction()
        reported, self._reported = self._reported, self._settings.reported()
        changed = (messages.setting(*each) for each in self._reported.items() if each not in reported.items())
        await self._line.send(*changed, messages.ready(self._in_transaction))
        await self._line.flush()

    def _end_transaction(self) -> None:
        self._settings.end_transaction()
        self._portals.kept = {name: each for name, each in self._portals.kept.items() if each.is_held}

    async def _ask(self, job: Callable[[Work], Awaitable[_T]]) -> _T:
        # An earlier answer that was paid for is not kept waiting for this one.
        await self._line.flush()
        self._work = Work()
        return await self._work.outcome(self._background, job)

    async def _query(self, text: str) -> None:
        for statement in await self._ask(partial(self._answers.statements, text)):
            self._work.check_wanted()
            await self._execute(Portal(Prepared(statement), size=len(text)), None, is_simple=True)

    async def _parse(self, message: Parse) -> None:
        if not message.name:
            self._prepared.remove("")
        statement, *others = await self._ask(partial(self._answers.statements, message.text))
        if others:
            raise Problem(SYNTAX_ERROR, "A prepared statement cannot hold several.", "Send each by itself.")
        if len(message.oids) > MAX_PARAMETERS:
            raise Problem(PAST_LIMIT, f"The statement is past the limit of {MAX_PARAMETERS:,} parameters.")
        oids = [oid if parameter_kind(oid) else 0 for oid in message.oids]
        oids += [0] * (statement.parameters - len(oids))
        self._prepared.add(message.name, Prepared(statement, oids, len(message.text) + 8 * len(oids)))
        await self._line.send(messages.PARSED)

    async def _bind(self, message: Bind) -> None:
        prepared = self._prepared[message.statement]
        if len(message.values) != len(prepared.oids):
            raise Problem(PROTOCOL_VIOLATION, f"The statement takes {len(prepared.oids)} parameters.")
        formats = _each_format(message.formats, len(message.values))
        sent = zip(message.values, prepared.oids, formats, strict=True)
        if any(data is not None and (oid, form) == (0, BINARY) for data, oid, form in sent):
            await self._describe(prepared)
        given = zip(message.values, prepared.oids, formats, strict=True)

        def read(_: object = None) -> list[str | None]:
            return [None if data is None else parameter_text(data, oid, form) for data, oid, form in given]

        is_long = sum(len(each or b"") + 4 for each in message.values) > _BYTES_A_TURN
        values = await self._ask(partial(self._answers.light, read)) if is_long else read()
        size = prepared.size + sum(len(each or "") for each in values) + 8 * len(message.result_formats)
        self._portals.add(message.portal, Portal(prepared, values, message.result_formats, size, prepared.heading))
        await self._line.send(messages.BOUND)

    def _sql(self, prepared: Prepared, query: Select, values: list[str | None] | None) -> PostgresSQL:
        self._offset = prepared.statement.offset
        return PostgresSQL(query.text, list(map(parameter_kind, prepared.oids)), values, self._settings.schemas())

    async def _describe(self, prepared: Prepared) -> None:
        """Settles the statement's columns and the types of its parameters, without their values."""
        kinds = [""] * len(prepared.oids)
        match command := prepared.command:
            case (Select() as query) | Declare(query=query):
                sql = self._sql(prepared, query, None)
                heading, kinds = await self._ask(partial(self._answers.describe, sql)), sql.types
                prepared.heading = heading if isinstance(command, Select) else None
            case _:
                await self._heading(Portal(prepared))
        prepared.oids = [oid or oid_of(kind) for oid, kind in zip(prepared.oids, kinds, strict=True)]

    async def _heading(self, portal: Portal) -> Heading | None:
        """A driver that has been told the columns of one portal may expect them of the statement's later ones."""
        match portal.prepared.command:
            case _ if portal.answer:
                return portal.answer.heading
            case Select() as query:
                sql = self._sql(portal.prepared, query, portal.values)
                portal.heading = await self._ask(partial(self._answers.describe, sql))
            case Fetch(name=name, tag="FETCH"):
                portal.heading = self._portals[name].heading
            case Show(name=name):
                names = ["name", "setting"] if name == "all" else [name]
                portal.heading = Heading(names, ["text"] * len(names))
        portal.prepared.heading = portal.heading
        return portal.heading

    async def _send_heading(self, heading: Heading | None, formats: list[int]) -> None:
        if heading is None:
            await self._line.send(messages.NO_DATA)
            return
        columns = zip(heading.columns, _each_format(formats, len(heading.columns)), strict=True)
        described = [(name, oid_of(kind), size_of(kind), form) for (name, kind), form in columns]
        await self._line.send(messages.row_description(described))

    async def _execute(self, portal: Portal, most_rows: int | None, is_simple: bool) -> None:
        match command := portal.prepared.command:
            case None:
                await self._line.send(messages.EMPTY)
            case Select() | Show():
                sent = await self._send_rows(portal, portal.formats, most_rows, is_simple)
                tag = "SHOW" if isinstance(command, Show) else f"SELECT {sent}"
                await self._line.send(messages.SUSPENDED if sent == most_rows else messages.complete(tag))
            case Fetch(tag="MOVE"):
                rows = (await self._answer(self._portals[command.name], [])).rows or ()
                await self._line.send(messages.complete(f"MOVE {sum(1 for _ in islice(rows, command.count))}"))
            case Fetch():
                count = min(filter(None, (command.count, most_rows)), default=None)
                sent = await self._send_rows(self._portals[command.name], portal.formats, count, is_simple)
                await self._line.send(messages.complete(f"FETCH {sent}"))
            case Declare():
                await self._declare(command, portal)
            case _:
                await self._obey(command)

    async def _declare(self, command: Declare, portal: Portal) -> None:
        """The query is described now, and is charged at the first FETCH."""
        prepared = Prepared(replace(portal.prepared.statement, command=command.query), portal.prepared.oids)
        cursor = Portal(prepared, portal.values, size=portal.size, is_held=command.is_held)
        await self._heading(cursor)
        self._portals.add(command.name, cursor)
        await self._line.send(messages.complete("DECLARE CURSOR"))

    async def _obey(self, command: Set | Acknowledge | Forget) -> None:
        match command:
            case Set():
                await self._set(command.name, command.value, command.is_local)
            case Acknowledge(in_transaction=bool(in_transaction)):
                if command.tag in ("COMMIT", "ROLLBACK"):
                    self._end_transaction()
                self._in_transaction = in_transaction
            case Forget(tag="DISCARD ALL"):
                self._prepared.remove(None)
                self._portals.remove(None)
                await self._set(None, None, False)
            case Forget():
                (self._portals if command.tag.startswith("CLOSE") else self._prepared).remove(command.name)
        await self._line.send(messages.complete(command.tag))

    async def _set(self, name: str | None, value: str | None, is_local: bool) -> None:
        if warning := self._settings.set(name, value, is_local):
            await self._line.send(messages.report("WARNING", {"C": "01000", "M": warning}))

    async def _answer(self, portal: Portal, formats: list[int]) -> Rows:
        """Runs the portal's query, if it has not run. No later page goes to an analyst who has been revoked."""
        if portal.answer:
            await self._ask(self._answers.analyst)
            return portal.answer
        match portal.prepared.command:
            case Select() as query:
                if sum(each.cells for each in self._portals.kept.values()) > MAX_UNFETCHED:
                    raise Problem(
                        PAST_LIMIT, f"The open cursors are past the limit of {MAX_UNFETCHED:,} cells.", "Close some."
                    )
                # Formats that do not fit the columns are found out before the charge.
                if len(formats) > 1 and (heading := portal.heading or await self._heading(portal)):
                    _each_format(formats, len(heading.columns))
                sql = self._sql(portal.prepared, query, portal.values)
                portal.answer = await self._ask(partial(self._answers.answer, sql, portal.heading))
                portal.cells = portal.answer.count * len(portal.answer.heading.columns)
            case Show(name=name):
                portal.answer = await self._shown(name, portal)
            case _:
                raise Problem("55000", "That portal gives no rows.")
        for name, value, is_local in portal.answer.settings:
            await self._set(name.lower(), value, is_local)
        for note in portal.answer.notes:
            severity, code = ("WARNING", "01000") if note.kind in _WARNINGS else ("NOTICE", "00000")
            await self._line.send(messages.report(severity, {"C": code, "M": note}))
        return portal.answer

    async def _shown(self, name: str, portal: Portal) -> Rows:
        heading = await self._heading(portal)
        assert heading
        values = self._settings.all() if name == "all" else {name: self._settings[name]}
        if values.get("hushql.epsilon") == "":
            values["hushql.epsilon"] = str((await self._ask(self._answers.analyst)).budget.query_epsilon or "")
        return Rows(heading, iter(sorted(values.items()) if name == "all" else [[values[name]]]))

    async def _send_rows(self, portal: Portal, formats: list[int], count: int | None, with_heading: bool) -> int:
        answer, sent = await self._answer(portal, formats), 0
        if with_heading:
            await self._send_heading(answer.heading, formats)
        kinds = [kind for _, kind in answer.heading.columns]
        formats = _each_format(formats, len(kinds))
        for sent, row in enumerate(islice(answer.rows or (), count), 1):
            await self._line.send(messages.data_row(list(map(cell, row, kinds, formats))))
            if not sent % _ROWS_A_TURN:
                await anyio.lowlevel.checkpoint()
        if sent != count:
            portal.cells = 0
        return sent


def _each_format(formats: list[int], count: int) -> list[int]:
    """A client gives no format for text, one for all, or one for each."""
    if len(formats) > 1 and len(formats) != count:
        raise Problem(PROTOCOL_VIOLATION, f"There are {len(formats)} formats for {count} values.")
    return formats if len(formats) > 1 else (formats or [TEXT]) * count

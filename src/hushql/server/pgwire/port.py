"""Accepts connections and signs them in. Whatever one of them does, it ends only itself."""

import logging
import secrets
import socket
import ssl
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import anyio
from anyio.abc import SocketListener, SocketStream, TaskGroup

from hushql.errors import Error
from hushql.server.limits import BODY_SECONDS, MAX_ARRIVING, MAX_CONNECTIONS, MAX_OPENING
from hushql.server.pgwire import messages
from hushql.server.pgwire.answers import Answers
from hushql.server.pgwire.catalog.workers import Workers
from hushql.server.pgwire.line import Line
from hushql.server.pgwire.messages import Cancel, Encrypt, Password, Startup
from hushql.server.pgwire.problems import PROTOCOL_VIOLATION, Fatal, fields_of
from hushql.server.pgwire.session import Session
from hushql.server.pgwire.settings import Settings
from hushql.server.service import Service

_logger = logging.getLogger("hushql.server")
_LOST = (OSError, anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError)
_STOPPING = Fatal("57P01", "The server is stopping.")
_DATABASE = "hushql"


@asynccontextmanager
async def serving(service: Service, listening: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    """Serves for as long as the block lasts, and then lets running queries end.

    It must share its event loop with the service's other users.
    """
    # Otherwise a client that vanished would count against its analyst for good.
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    with closing(Workers()) as workers:
        async with anyio.create_task_group() as tasks:
            port = _Port(service, workers, tls, tasks)
            async with await SocketListener.from_socket(listening) as listener, anyio.create_task_group() as accepting:
                accepting.start_soon(port.accept, listener)
                yield
                accepting.cancel_scope.cancel()
            for line in port.lines:
                line.dismiss(_STOPPING)


class _Port:
    def __init__(self, service: Service, workers: Workers, tls: ssl.SSLContext | None, tasks: TaskGroup) -> None:
        self._service, self._workers, self._tls, self._tasks = service, workers, tls, tasks
        self.lines: set[Line] = set()
        self._arriving: list[anyio.CancelScope] = []
        self._sessions: dict[bytes, Session] = {}
        self._connections: Counter[str] = Counter()
        """By token, so that those of a revoked one cannot keep its analyst out."""

    async def accept(self, listener: SocketListener) -> None:
        while True:
            try:
                stream = await listener.accept()
            except OSError:
                # The process may have run out of files for the moment.
                await anyio.sleep(0.1)
            else:
                self.lines.add(line := Line(stream))
                self._tasks.start_soon(self._serve, stream, line)

    async def _serve(self, stream: SocketStream, line: Line) -> None:
        try:
            with suppress(*_LOST):
                try:
                    if answers := await self._admit(line):
                        await self._converse(line, answers)
                except Error as error:
                    await line.send(messages.report("FATAL", fields_of(error)))
                    await line.flush()
        except Exception:
            _logger.exception("A connection failed.")
        finally:
            self.lines.discard(line)
            await anyio.aclose_forcefully(stream)

    async def _admit(self, line: Line) -> Answers | None:
        """When too many are signing in, the oldest is dropped, so that idle strangers cannot keep analysts out."""
        with anyio.move_on_after(BODY_SECONDS) as scope:
            self._arriving.append(scope)
            for oldest in self._arriving[:-MAX_ARRIVING]:
                oldest.cancel()
            try:
                startup = await self._startup(line)
                return await self._sign_in(line, startup) if startup else None
            finally:
                self._arriving.remove(scope)
        return None

    async def _startup(self, line: Line) -> Startup | None:
        # A client may ask for each of two kinds of encryption first.
        for _ in range(3):
            match opening := await line.opening():
                case Startup():
                    return opening
                case Cancel():
                    if session := self._sessions.get(opening.key):
                        session.cancel()
                    return None
                case Encrypt(is_tls=True) if self._tls and not line.is_encrypted:
                    await line.encrypt(self._tls)
                case Encrypt():
                    await line.send(b"N")
        raise messages.malformed("it asks for encryption again")

    async def _sign_in(self, line: Line, startup: Startup) -> Answers:
        if self._tls and not line.is_encrypted:
            raise Fatal("28000", "This server takes only connections with TLS.", "Connect with sslmode=verify-full.")
        extensions = [name for name in startup.parameters if name.startswith("_pq_.")]
        if startup.minor_version or extensions:
            await line.send(messages.older_version(extensions))
        await line.send(messages.ASK_PASSWORD)
        if not isinstance(password := await line.message(MAX_OPENING), Password):
            raise Fatal(PROTOCOL_VIOLATION, "A password was expected.", "Give your token as the password.")
        # Strangers get no further than this, and so cannot take the threads in which analysts read.
        await self._service.authenticate(password.text)
        name, zone = await self._service.read(
            password.text, lambda opened, account: (account.check().name, opened.policy.source.time_zone)
        )
        if startup.parameters.get("user") != name:
            raise Fatal("28P01", "The token is not this user's.", "Give your analyst's name as the user.")
        if startup.parameters.get("database") != _DATABASE:
            raise Fatal("3D000", f"The only database is {_DATABASE}.", f"Connect with dbname={_DATABASE}.")
        return Answers(self._service, self._workers, password.text, Settings(name, zone, startup.parameters))

    async def _converse(self, line: Line, answers: Answers) -> None:
        token = answers.token
        if self._connections[token] >= MAX_CONNECTIONS:
            raise Fatal("53300", f"You have {MAX_CONNECTIONS} connections, which is the limit.", "Close some.")
        # The first half passes for a process's id, which is positive.
        key = (1 + secrets.randbelow(2**31 - 1)).to_bytes(4) + secrets.token_bytes(4)
        self._sessions[key] = session = Session(line, answers, self._tasks)
        self._connections[token] += 1
        try:
            await line.send(messages.SIGNED_IN, messages.cancel_key(key))
            await session.run()
        finally:
            del self._sessions[key]
            self._connections -= Counter([token])

"""One client's socket, as whole messages within limits of size and time."""

import ssl

import anyio
import anyio.lowlevel
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from hushql.server.limits import BODY_SECONDS, MAX_BODY, MAX_OPENING, SEND_SECONDS
from hushql.server.pgwire.messages import Cancel, Encrypt, Message, Startup, malformed, read_message, read_opening
from hushql.server.pgwire.problems import PAST_LIMIT, PROTOCOL_VIOLATION, Fatal

_CHUNK = 2**16
_LINGER_SECONDS = 0.5


class Line:
    def __init__(self, stream: ByteStream) -> None:
        self._stream, self._received, self._unsent = stream, bytearray(), bytearray()
        self._waiting = anyio.CancelScope()
        self._dismissal: Fatal | None = None
        self.is_encrypted = False

    async def opening(self) -> Startup | Encrypt | Cancel:
        return read_opening(await self._body(MAX_OPENING))

    async def message(self, most_bytes: int = MAX_BODY) -> Message:
        """The client may be idle for any time, but a message that has begun must arrive promptly."""
        await anyio.lowlevel.checkpoint()
        kind = await self._take(1)
        with anyio.move_on_after(BODY_SECONDS):
            return read_message(kind, await self._body(most_bytes))
        raise Fatal(PROTOCOL_VIOLATION, f"The message did not arrive within {BODY_SECONDS} seconds.")

    async def encrypt(self, context: ssl.SSLContext) -> None:
        if self._received:
            # Otherwise somebody on the path could put words before the client's own.
            raise malformed("plain text follows the request for TLS")
        await self._stream.send(b"S")
        self._stream = await TLSStream.wrap(self._stream, server_side=True, ssl_context=context)
        self.is_encrypted = True

    async def send(self, *messages: bytes) -> None:
        """What is sent may be held back until the client is next waited for."""
        self._unsent += b"".join(messages)
        if len(self._unsent) > _CHUNK:
            await self.flush()

    async def flush(self) -> None:
        if self._unsent:
            unsent, self._unsent = bytes(self._unsent), bytearray()
            with anyio.fail_after(SEND_SECONDS):
                await self._stream.send(unsent)

    def dismiss(self, reason: Fatal) -> None:
        """Ends the connection as soon as it waits for the client."""
        self._dismissal = reason
        self._waiting.cancel()

    async def _body(self, most_bytes: int) -> bytes:
        if (size := int.from_bytes(await self._take(4)) - 4) < 0:
            raise malformed("its length is impossible")
        if size > most_bytes:
            # A client that is still sending would lose the reason.
            with anyio.move_on_after(_LINGER_SECONDS):
                for start in range(0, size, _CHUNK):
                    await self._take(min(_CHUNK, size - start))
            raise Fatal(PAST_LIMIT, f"The message is past the limit of {most_bytes // 1024} KiB.", "Shorten it.")
        return await self._take(size)

    async def _take(self, count: int) -> bytes:
        while len(self._received) < count:
            await self.flush()
            if self._dismissal:
                raise self._dismissal
            with anyio.CancelScope() as self._waiting:
                self._received += await self._stream.receive(_CHUNK)
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

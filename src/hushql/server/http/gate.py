"""Middleware that checks a request's token before it reads the body, and then limits the body's size."""

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hushql.errors import Error
from hushql.server.http.replies import failure, problem
from hushql.server.limits import BODY_SECONDS, MAX_BODY
from hushql.server.service import Service

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def token_of(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Gate:
    def __init__(self, app: ASGIApp, service: Service, open_paths: frozenset[str]) -> None:
        self._app, self._service, self._open_paths = app, service, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        if scope["type"] != "http":
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_open = scope["path"] in self._open_paths and scope["method"] in ("GET", "HEAD")
        body = b"" if is_open else await self._admitted(Request(scope, receive))
        if isinstance(body, Response):
            await body(scope, receive, with_headers)
            return
        waiting: list[Message] = [{"type": "http.request", "body": body}]

        async def replayed() -> Message:
            return waiting.pop() if waiting else await receive()

        await self._app(scope, replayed, with_headers)

    async def _admitted(self, request: Request) -> bytes | Response:
        body = bytearray()
        try:
            await self._service.authenticate(token_of(request.headers))
            with anyio.fail_after(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BODY:
                        return problem(413, f"The request is past the limit of {MAX_BODY // 1024} KiB. Shorten it.")
        except (TimeoutError, ClientDisconnect):
            return problem(408, f"The request did not arrive within {BODY_SECONDS} seconds.")
        except Error as error:
            return failure(error)
        return bytes(body)

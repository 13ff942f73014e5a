"""The routes."""

import time
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from importlib.resources import files
from mimetypes import MimeTypes
from typing import Annotated, Any

import anyio
from fastapi import Depends, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from hushql.amounts import read_delta, read_epsilon
from hushql.deadline import time_limit
from hushql.engines import Engine
from hushql.engines.engine import Log
from hushql.errors import Error
from hushql.ledger import Ledger
from hushql.ledger.analysts import Account, Repeated
from hushql.policy import Policy
from hushql.querying import Querying
from hushql.server.bodies import Form, Question, result_body, schema_body
from hushql.server.gate import Gate, token_of
from hushql.server.limits import Limits
from hushql.server.replies import failure, problem, reply

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": description}
    for status, description in {
        401: "No valid token",
        403: "The budget is exceeded",
        409: "The Idempotency-Key was used for another request, or has no answer",
        413: "The body is too large",
        422: "The query is refused, or an argument is wrong",
        429: "Too many queries are running",
    }.items()
}


class _Desk:
    """Runs each request's work in a thread, within the limits."""

    def __init__(self, policy: Policy, engine: Engine, limits: Limits) -> None:
        self.ledger, self.log = Ledger(policy.ledger, policy.epsilon, policy.delta), Log.beside(policy.ledger)
        self._policy, self._engine, self._limits, self._running = policy, engine, limits, 0
        self._threads = anyio.CapacityLimiter(limits.queries)

    def querying(self, account: Account) -> Querying:
        return Querying(self._policy, self._engine, account)

    def guarded(self, work: Callable[[], Response]) -> Response:
        try:
            with time_limit(self._limits.seconds):
                return work()
        except BaseException as error:
            # A panic in a Rust extension is no Exception.
            return failure(error, self.log)

    async def in_turn(self, work: Callable[[], Response], least: float = 0) -> Response:
        """The place is held for the whole of the least time, or a 429 would show when the work had ended."""
        if self._running >= self._limits.queries:
            return problem(429, f"The server is running its limit of {self._limits.queries} queries. Try again.")
        self._running, start = self._running + 1, time.monotonic()
        try:
            response = await anyio.to_thread.run_sync(self.guarded, work, limiter=self._threads)
            await anyio.sleep(max(0, start + least - time.monotonic()))
            return response
        finally:
            self._running -= 1


def _answered(querying: Querying, account: Account, asked: Question, form: Form, asker: Account) -> Response:
    try:
        account.check()
        result = querying.query(asked.sql, asked.epsilon, asked.delta, asked.mechanism, asked.raw)
    except Repeated as earlier:
        if not earlier.is_same:
            return problem(409, "That Idempotency-Key was used for another query. Use a new one for each.")
        try:
            result = querying.answer(earlier.id)
        except Error as error:
            if type(error) is not Error:
                raise
            return problem(409, str(error), id=earlier.id)
    # An analyst who was revoked while it ran does not get the answer.
    asker.check()
    return reply(result_body(result, form))


def make_app(policy: Policy, engine: Engine, limits: Limits) -> FastAPI:
    desk = _Desk(policy, engine, limits)
    app = FastAPI(title="hushql", version=version("hushql"), docs_url=None, redoc_url=None, redirect_slashes=False)
    guarded: dict[str, Any] = {"dependencies": [Depends(HTTPBearer(auto_error=False))], "responses": _PROBLEMS}

    def account(request: Request) -> Account:
        return Account(desk.ledger, token_of(request.headers))

    @app.post("/v1/query", **guarded)
    async def query(
        asked: Question,
        request: Request,
        form: Form = "json",
        idempotency_key: Annotated[str | None, Header(min_length=1, max_length=200)] = None,
    ) -> Response:
        """Answer a query, and charge it. A retry with the same Idempotency-Key gets the stored answer, free."""

        def work() -> Response:
            same = ascii(
                (
                    asked.sql,
                    float(read_epsilon(asked.epsilon)),
                    float(read_delta(asked.delta, policy.delta)),
                    asked.mechanism,
                    asked.raw,
                )
            )
            own = Account(desk.ledger, token_of(request.headers), idempotency_key, same)
            return _answered(desk.querying(own), own, asked, form, account(request))

        return await desk.in_turn(work, limits.least_seconds)

    @app.post("/v1/explain", **guarded)
    async def explain(asked: Question, request: Request) -> Response:
        """The plan and the split of epsilon. It is free."""

        def work() -> Response:
            plan = desk.querying(account(request)).explain(asked.sql, asked.epsilon, asked.delta, asked.mechanism)
            # Another engine's SQL names its own tables and files.
            plan = plan if policy.source.engine == "duckdb" else replace(plan, statements=[])
            return reply(plan.to_dict())

        return await desk.in_turn(work)

    @app.get("/v1/budget", **guarded)
    def budget(request: Request) -> Response:
        """Your budget and your history."""
        return desk.guarded(lambda: reply(account(request).budget().to_dict()))

    @app.get("/v1/answers/{id}", **guarded)
    def answer(id: int, request: Request, form: Form = "json") -> Response:
        """One of your past answers again, free."""
        return desk.guarded(lambda: reply(result_body(desk.querying(account(request)).answer(id), form)))

    @app.get("/v1/schema", **guarded)
    def schema() -> Response:
        """The tables and their columns."""
        return reply(schema_body(engine.catalog))

    @app.get("/health")
    async def health() -> Response:
        return reply({"status": "ok"})

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:2]))[:80]
        return problem(422, f'{place}: {fault["msg"]}. Send JSON such as {{"sql": "…", "epsilon": 1}}.')

    @app.exception_handler(HTTPException)
    async def unknown(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, f"{error.detail}. /openapi.json lists the routes.")

    pages = _add_console(app)
    app.add_middleware(Gate, desk.ledger, desk.log, frozenset({*pages, "/health", "/openapi.json"}))
    return app


def _add_console(app: FastAPI) -> list[str]:
    """Each file is read now and gets a route of its own, so no request can name a path."""
    paths, kinds = [], MimeTypes()
    for each in (files("hushql.server") / "static").iterdir():
        paths.append("/" if each.name == "index.html" else f"/static/{each.name}")
        content, kind = each.read_bytes(), kinds.guess_type(each.name)[0]
        app.add_route(paths[-1], _page(content, kind), include_in_schema=False)
    return paths


def _page(content: bytes, kind: str | None) -> Callable[[Request], Response]:
    return lambda _: Response(content, media_type=kind)

"""The HTTP routes, each a call to the `Service`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from hushql.errors import Error
from hushql.server.http.assets import console_routes
from hushql.server.http.bodies import (
    Form,
    ReportForm,
    answer_body,
    examples_body,
    explanation_body,
    schema_body,
    words_body,
)
from hushql.server.http.gate import Gate, token_of
from hushql.server.http.replies import failure, problem, reply
from hushql.server.questions import Question, ReportQuestion, SynthesisQuestion
from hushql.server.service import Service

_Key = Annotated[str | None, Header(min_length=1, max_length=200)]
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": description}
    for status, description in {
        401: "No valid token",
        403: "The budget is exceeded, or you are suspended",
        409: "The Idempotency-Key was used for another request, or has no answer",
        413: "The body is too large",
        422: "The query is refused, or an argument is wrong",
        429: "Too many of your requests are under way",
        503: "The policy, the data or the ledger cannot be used",
    }.items()
}


def make_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.record_deliveries()

    app = FastAPI(
        title="hushql",
        version=version("hushql"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )
    guarded: dict[str, Any] = {"dependencies": [Depends(HTTPBearer(auto_error=False))], "responses": _PROBLEMS}

    @app.post("/v1/query", **guarded)
    async def query(asked: Question, request: Request, form: Form = "json", idempotency_key: _Key = None) -> Response:
        """Answer a query, and charge it. A retry with the same Idempotency-Key gets the stored answer, free."""
        token = token_of(request.headers)
        return await service.query(token, asked, idempotency_key, lambda result: reply(answer_body(result, form)))

    @app.post("/v1/explain", **guarded)
    async def explain(asked: Question, request: Request) -> Response:
        """The plan, the split of epsilon and the error to expect. It is free."""
        # Only the client of version 0.1 sends a key with a request that costs nothing.
        token, is_first = token_of(request.headers), "idempotency-key" in request.headers
        return await service.explain(token, asked, lambda plan: reply(explanation_body(plan, is_first)))

    @app.post("/v1/report", **guarded)
    async def report(
        asked: ReportQuestion, request: Request, form: ReportForm = "json", idempotency_key: _Key = None
    ) -> Response:
        """Answer several queries for one charge. A retry with the same Idempotency-Key gets the stored report, free."""
        token = token_of(request.headers)
        return await service.query(token, asked, idempotency_key, lambda found: reply(answer_body(found, form)))

    @app.post("/v1/report/explain", **guarded)
    async def explain_report(asked: ReportQuestion, request: Request) -> Response:
        """A report's split of epsilon, and each query's error to expect. It is free."""
        return await service.explain(token_of(request.headers), asked, lambda plan: reply(plan.to_dict()))

    @app.post("/v1/synthesize", **guarded)
    async def synthesize(
        asked: SynthesisQuestion, request: Request, form: ReportForm = "json", idempotency_key: _Key = None
    ) -> Response:
        """Make up a table like a query's rows, for one charge. A retry with the same Idempotency-Key is free."""
        token = token_of(request.headers)
        return await service.query(token, asked, idempotency_key, lambda table: reply(answer_body(table, form)))

    @app.get("/v1/budget", **guarded)
    async def budget(request: Request, since: str | None = None) -> Response:
        """Your budget, and your history from the date `since` onwards."""
        return await service.budget(token_of(request.headers), lambda found: reply(found.since(since).to_dict()))

    @app.get("/v1/answers/{id}", **guarded)
    async def answer(id: int, request: Request, form: Form = "json") -> Response:
        """One of your past answers or reports again, free."""
        return await service.answer(token_of(request.headers), id, lambda result: reply(answer_body(result, form)))

    @app.get("/v1/schema", **guarded)
    async def schema(request: Request, form: Literal["json", "shown"] = "json") -> Response:
        """The tables and their columns, published ones included."""
        body = words_body if form == "shown" else schema_body
        return await service.schema(token_of(request.headers), lambda tables: reply(body(tables)))

    @app.get("/v1/examples", **guarded)
    async def examples(request: Request) -> Response:
        """Queries that are made from the schema, and would be answered. It is free."""
        return await service.examples(token_of(request.headers), lambda found: reply(examples_body(found)))

    @app.get("/health")
    async def health() -> Response:
        return reply({"status": "ok"})

    @app.exception_handler(Error)
    async def failed(_: Request, error: Error) -> Response:
        return failure(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:2]))[:80]
        subject = '"queries": {"NAME": "SQL"}' if request.url.path.startswith("/v1/report") else '"sql": "…"'
        return problem(422, f'{place}: {fault["msg"]}. Send JSON such as {{{subject}, "epsilon": 1}}.')

    @app.exception_handler(HTTPException)
    async def unknown(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, f"{error.detail}. /openapi.json lists the routes.")

    pages = console_routes()
    for path, page in pages.items():
        app.add_route(path, page, include_in_schema=False)
    app.add_middleware(Gate, service, frozenset({*pages, "/health", "/openapi.json"}))
    return app

"""Responses, and the status for each kind of error."""

import json
from typing import Any

from starlette.responses import Response

from hushql.core.ledger.account import Revoked
from hushql.errors import BudgetExceeded, DataError, EngineError, Error, QueryRefused, ReportRefused, Suspended
from hushql.server.service import Conflict
from hushql.server.slots import Busy


def reply(content: dict[str, Any], status: int = 200, **headers: str) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, headers, "application/json")


def problem(status: int, message: str, kind: type[Error] = Error, **more: Any) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status, {})
    return reply({"error": kind.__name__, "message": message, **more}, status, **headers)


def failure(error: Error) -> Response:
    """The response to an error of the `Service`, whose messages are all fit for the analyst."""
    match error:
        case Revoked():
            return problem(401, str(error))
        case BudgetExceeded() | Suspended():
            return problem(403, str(error), type(error))
        case Conflict():
            return problem(409, str(error)) if error.id is None else problem(409, str(error), id=error.id)
        case ReportRefused():
            refusals = {name: _details(each) for name, each in error.refusals.items()}
            return problem(422, str(error), QueryRefused, **_details(error), refusals=refusals)
        case QueryRefused():
            return problem(422, str(error), QueryRefused, **_details(error))
        case Busy():
            return problem(429, str(error))
        case EngineError():
            return problem(500, str(error), EngineError)
        case DataError():
            return problem(503, str(error), DataError)
    return problem(422, str(error))


def _details(refusal: QueryRefused) -> dict[str, Any]:
    return {"reason": refusal.reason, "advice": refusal.advice, "place": refusal.place}

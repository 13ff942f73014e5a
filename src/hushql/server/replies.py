"""Responses. An error that could hold a path or an engine's words goes to the owner's log, and not to the analyst."""

import json
import logging
import traceback
from typing import Any

from starlette.responses import Response

from hushql.engines.engine import Log
from hushql.errors import BudgetExceeded, DataError, EngineError, Error, PolicyError, QueryRefused
from hushql.ledger.analysts import Revoked

_logger = logging.getLogger("hushql.server")


def reply(content: dict[str, Any], status: int = 200, **headers: str) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, headers, "application/json")


def problem(status: int, message: str, kind: type[Error] = Error, **more: Any) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status, {})
    return reply({"error": kind.__name__, "message": message, **more}, status, **headers)


def failure(error: BaseException, log: Log) -> Response:
    match error:
        case Revoked():
            return problem(401, str(error))
        case BudgetExceeded():
            return problem(403, str(error), BudgetExceeded)
        case QueryRefused():
            return problem(422, str(error), QueryRefused, reason=error.reason, advice=error.advice, place=error.place)
        case Error() if not isinstance(error, DataError | PolicyError | EngineError):
            return problem(422, str(error))
    log.write("".join(traceback.format_exception(error)))
    _logger.error("A request failed (%s). The reason is in %s.", type(error).__name__, log.path)
    if isinstance(error, DataError | PolicyError):
        return problem(503, "The server cannot use its data or its ledger. Tell the data's owner.", DataError)
    return problem(500, "The query failed, or ran out of time. Your budget shows whether it was charged.", EngineError)

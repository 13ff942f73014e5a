"""A connection to `hushql serve`, with the results and errors of one in process."""

import http.client
import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import date
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlsplit

from hushql.answer.explanation import Explanation
from hushql.answer.report import Answer, Report, read_stored
from hushql.answer.result import Result
from hushql.answer.split import ReportExplanation
from hushql.answer.synthetic import SyntheticTable, read_rows
from hushql.core.ledger import Budget
from hushql.errors import BudgetExceeded, DataError, EngineError, Error, QueryRefused, ReportRefused, Suspended
from hushql.policy.amounts import Amount
from hushql.sql.named import NamedQueries, ReportSource
from hushql.stored.listing import TableInfo

_T = TypeVar("_T")
_ERRORS = {each.__name__: each for each in (BudgetExceeded, DataError, EngineError, Suspended)}
_CONNECT_SECONDS = 10
_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4, 8)
"""The seconds to wait between tries, while the server is busy or the connection is down."""


class Client:
    """An analyst's connection to a server. It follows no redirect and uses no proxy, so the token goes only there.

    A request with no `epsilon` costs the query epsilon that the owner has set for the analyst.
    """

    def __init__(self, url: str, token: str | None) -> None:
        if not token or not (token := token.strip()).isascii() or not token.isprintable():
            raise Error("A server needs your token: token= in Python, or the variable HUSHQL_TOKEN.")
        try:
            self._url = urlsplit(url)
            is_valid = self._url.scheme in ("http", "https") and self._url.hostname and self._url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or not url.isascii() or not url.isprintable() or " " in url:
            raise Error("The server's URL must be like https://host:8000.")
        self._token = token

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._token = ""

    def query(
        self,
        sql: str,
        epsilon: Amount | None = None,
        delta: Amount = 0,
        mechanism: str = "auto",
        raw: bool = False,
        *,
        within: Amount | None = None,
        reuse: bool = False,
    ) -> Result:
        """Answers a query. If the connection drops it retries under the same key, so the query is charged once.

        With `within`, such as 0.05, it spends only what that accuracy takes, and `epsilon` is the most to spend.
        With `reuse`, a question that you asked before gets its latest stored answer, whose `epsilon` is then 0.
        """
        body = {**_question(sql, epsilon, delta, mechanism), "raw": bool(raw)} | ({"reuse": True} if reuse else {})
        body |= {} if within is None else {"within": str(within)}
        return self._ask("/v1/query?form=stored", Result.from_stored, body, secrets.token_hex(16))

    def explain(
        self, sql: str, epsilon: Amount | None = None, delta: Amount = 0, mechanism: str = "auto"
    ) -> Explanation:
        return self._ask("/v1/explain", lambda found: Explanation(**found), _question(sql, epsilon, delta, mechanism))

    def report(
        self,
        queries: ReportSource,
        epsilon: Amount | None = None,
        delta: Amount = 0,
        mechanism: str = "auto",
        raw: bool = False,
        *,
        weights: Mapping[str, Amount] | None = None,
        publish: str | None = None,
    ) -> Report:
        """Answers several queries for one charge, and retries as `query` does. A file is read here, not there."""
        if publish is not None:
            raise Error(
                "Only the data's owner can publish, with the policy and not through a server. No budget was spent."
            )
        body = {**_report(NamedQueries.of(queries, weights), epsilon, delta, mechanism), "raw": bool(raw)}
        return self._ask("/v1/report?form=stored", Report.from_stored, body, secrets.token_hex(16))

    def explain_report(
        self,
        queries: ReportSource,
        epsilon: Amount | None = None,
        delta: Amount = 0,
        mechanism: str = "auto",
        *,
        weights: Mapping[str, Amount] | None = None,
    ) -> ReportExplanation:
        body = _report(NamedQueries.of(queries, weights), epsilon, delta, mechanism)
        return self._ask("/v1/report/explain", lambda found: ReportExplanation(**found), body)

    def synthesize(self, sql: str, epsilon: Amount | None = None, rows: int | None = None) -> SyntheticTable:
        """Makes up a table like the query's rows, and retries as `query` does. The rows are drawn here, not there."""
        body = _question(sql, epsilon, 0, "auto") | {"rows": read_rows(rows)}
        return self._ask("/v1/synthesize?form=stored", SyntheticTable.from_stored, body, secrets.token_hex(16))

    def budget(self, *, since: date | str | None = None) -> Budget:
        """Your own budget, and your history from the date `since` onwards."""
        path = "/v1/budget" + ("" if since is None else f"?since={quote(str(since))}")
        return self._ask(path, _budget).since(since)

    def tables(self) -> list[TableInfo]:
        """The tables and their columns, published ones included. It is free."""
        return self._ask("/v1/schema", lambda found: [TableInfo(**each) for each in found["tables"]])

    def answer(self, id: int) -> Answer:
        return self._ask(f"/v1/answers/{int(id)}?form=stored", read_stored)

    def _ask(self, path: str, read: Callable[[Any], _T], body: dict[str, Any] | None = None, key: str = "") -> _T:
        if not self._token:
            raise Error("This connection is closed. Call hushql.connect again.")
        sent, dropped = False, False
        for pause in (*_PAUSES, None):
            try:
                with closing(self._connected()) as connection:
                    sent = True
                    status, content = self._exchange(connection, path, body, key)
            except (OSError, http.client.HTTPException) as error:
                if not sent:
                    raise DataError(f"{self._url.hostname} cannot be reached: {error}. Check the URL.") from None
                status, content, dropped = 0, b"", True
            if status not in (0, 409, 429) or pause is None:
                break
            time.sleep(pause)
        if dropped and status in (0, 429):
            raise EngineError("The connection to the server was lost. Your budget shows whether the query was charged.")
        try:
            found = json.loads(content)
            if status == 200:
                return read(found)
            raise _error(status, found, body or {})
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            raise DataError(
                f"The server answered with status {status}, and not as hushql does. Check the URL."
            ) from None

    def _connected(self) -> http.client.HTTPConnection:
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._url.hostname or "", self._url.port, timeout=_CONNECT_SECONDS)
        connection.connect()
        connection.sock.settimeout(None)
        return connection

    def _exchange(
        self, connection: http.client.HTTPConnection, path: str, body: dict[str, Any] | None, key: str
    ) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": key} if key else {}
        connection.request(
            "POST" if body else "GET", self._url.path.rstrip("/") + path, json.dumps(body) if body else None, headers
        )
        response = connection.getresponse()
        return response.status, response.read()


def _question(sql: str, epsilon: Amount | None, delta: Amount, mechanism: str) -> dict[str, Any]:
    if not isinstance(sql, str):
        raise Error(f"The SQL must be a string, not {type(sql).__name__}.")
    return {"sql": sql, **_arguments(epsilon, delta, mechanism)}


def _report(named: NamedQueries, epsilon: Amount | None, delta: Amount, mechanism: str) -> dict[str, Any]:
    weights = {name: str(weight) for name, weight in named.weights.items() if weight != 1}
    return {"queries": named.sql, "weights": weights, **_arguments(epsilon, delta, mechanism)}


def _arguments(epsilon: Amount | None, delta: Amount, mechanism: str) -> dict[str, Any]:
    return {"epsilon": None if epsilon is None else str(epsilon), "delta": str(delta), "mechanism": str(mechanism)}


def _budget(found: dict[str, Any]) -> Budget:
    """A server of version 0.1 has only budgets that never renew, and sends the whole history whatever is asked."""
    unrenewed = {"lifetime": found["epsilon"], "renews": "never", "renews_at": None, "is_ahead": False}
    return Budget.from_dict(unrenewed | {"query_epsilon": None} | found)


def _error(status: int, found: dict[str, Any], asked: dict[str, Any]) -> Error:
    kind, message = found["error"], found["message"]
    if status == 413:
        return QueryRefused("the SQL is past the server's limit of size.", "Shorten it.")
    if message.startswith("query.form:"):
        return Error(
            "The server runs hushql 0.1. Ask its owner to upgrade it, or use that client. No budget was spent."
        )
    if kind != QueryRefused.__name__:
        return _ERRORS.get(kind, Error)(message)
    if "refusals" in found:
        return ReportRefused({name: _refusal(each, asked["queries"][name]) for name, each in found["refusals"].items()})
    return _refusal(found, asked.get("sql", ""))


def _refusal(found: dict[str, Any], sql: str) -> QueryRefused:
    refusal = QueryRefused(found["reason"], found["advice"], found["place"] and tuple(found["place"]))
    refusal.sql = sql
    return refusal

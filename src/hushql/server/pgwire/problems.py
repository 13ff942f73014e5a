"""Errors as PostgreSQL's clients know them: a SQLSTATE code, a message, and our advice as the hint."""

import re

from hushql.core.ledger.account import Revoked
from hushql.errors import BudgetExceeded, DataError, EngineError, Error, QueryRefused, Suspended
from hushql.server.slots import Busy

PROTOCOL_VIOLATION = "08P01"
NOT_SUPPORTED = "0A000"
BAD_VALUE = "22023"
SYNTAX_ERROR = "42601"
PAST_LIMIT = "54000"

_REFUSALS = {
    "the SQL (has a syntax error|cannot be read)|hushql answers one SELECT": SYNTAX_ERROR,
    "hushql only reads": "25006",
    "there is no column": "42703",
    "there is no parameter": "42P02",
    "there is no table|the (policy|catalog|published report .*) has no table|neither the policy": "42P01",
    "the function .* is not supported": "42883",
    ".* is not a valid ": "22P02",
    ".* could mean more than one column": "42702",
    ".* is neither grouped nor aggregated": "42803",
    ".* cannot be computed": "42804",
    ".*past the limit": PAST_LIMIT,
    ".*not supported": NOT_SUPPORTED,
}
"""The code for each kind of reason. Any other refusal is one of privacy, and so a lack of privilege."""
_CODES: dict[type[Error], str] = {
    Revoked: "28P01",
    Suspended: "42501",
    BudgetExceeded: "53400",
    Busy: "53300",
    DataError: "58000",
    EngineError: "XX000",
}


class Problem(Error):
    """An error of the protocol's own. The connection goes on."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code, self.hint = code, hint


class Fatal(Problem):
    """An error that ends the connection."""


def is_fatal(error: Error) -> bool:
    return isinstance(error, Fatal | Revoked)


def fields_of(error: Error, offset: int = 0) -> dict[str, str]:
    """The fields of the error's message, by their letters. `offset` is where its statement began in the query."""
    if isinstance(error, QueryRefused):
        code = next((code for reason, code in _REFUSALS.items() if re.match(reason, error.reason)), "42501")
        place = {"P": str(offset + error.place[0] + 1)} if error.place else {}
        return {"C": code, "M": f"Refused: {error.reason}", "H": f"{error.advice} No budget was spent.".strip()} | place
    if isinstance(error, Problem):
        return {"C": error.code, "M": str(error), "H": error.hint}
    message, stop, hint = str(error).partition(". ")
    return {"C": _CODES.get(type(error), BAD_VALUE), "M": message + stop.strip(), "H": hint}

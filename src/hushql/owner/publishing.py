"""Publishes a report. The server cannot import this, so no token can publish."""

import re

from hushql.answer.report import Report, read_stored
from hushql.answer.result import Result
from hushql.core.ledger import Ledger, publications
from hushql.errors import DataError, Error
from hushql.policy import Policy
from hushql.sql.published import needs_quotes

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,59}")
_RESERVED = re.compile(r"hushql|main|public|information_schema|pg_.*")
"""Schemas that mean something else to DuckDB, to PostgreSQL or to their clients."""


def checked_name(name: str, policy: Policy) -> str:
    """Gives the name in lower case, or raises if a report cannot be published under it."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Error(
            f"A report cannot be published as {repr(name)[:80]}. Use up to 60 letters from a to z, digits and "
            "underscores, with no digit first, as in monthly_sales."
        )
    name = name.lower()
    if _RESERVED.fullmatch(name) or needs_quotes(name):
        raise Error(f"A report cannot be published as {name}, which SQL keeps for itself. Choose another name.")
    for table in policy.tables.values():
        if name in (table.name.partition(".")[0], *(part.lower() for part in table.source_path[:-1])):
            raise Error(
                f"A report cannot be published as {name}, which clashes with the name or the schema of the policy's "
                f"table {table.name}. Choose another name."
            )
    return name


def publish_past(ledger: Ledger, name: str, id: int) -> None:
    """Publishes a report that the ledger has."""
    if type(id) is not int:
        raise Error(f"A report is published by its id, such as report.id, not by {repr(id)[:40]}.")
    if not isinstance(report := read_stored(ledger.answer(id)), Report):
        kind = "of one query" if isinstance(report, Result) else "a synthetic table"
        raise Error(f"Answer {id} is {kind}, and only a report can be published. `hushql report` makes one.")
    publications.publish(ledger, name, id, report.to_stored())


def publish_new(ledger: Ledger, name: str, report: Report) -> None:
    """Publishes a report that has just been paid for. If that fails, the error says how to avoid paying again."""
    try:
        publications.publish(ledger, name, report.id, report.to_stored())
    except DataError as error:
        if report.id is None:
            raise
        raise DataError(
            f"Report {report.id} was charged, but not published. {error} "
            f"`hushql published add {name} --report {report.id}` then publishes it, free."
        ) from None

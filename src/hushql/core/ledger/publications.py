"""The reports that the owner has published. Each is one row, so publishing is one step, and none is ever deleted."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from hushql.core.ledger.damage import Damage, checksum
from hushql.core.ledger.ledger import Ledger
from hushql.errors import Error, suggestion

_LATEST = "id IN (SELECT max(id) FROM publications GROUP BY name)"


@dataclass(frozen=True)
class Publication:
    name: str
    report: int | None
    """The id of the report's charge. A report of public tables alone has none."""
    time: datetime
    """When it was published."""
    status: Literal["current", "replaced", "withdrawn"]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "time": self.time.isoformat()}


def publish(ledger: Ledger, name: str, charge: int | None, report: dict[str, Any]) -> None:
    """Puts a released report in force under the name. An analyst's is refused, since it would show what they asked."""
    text, time = json.dumps(report, separators=(",", ":")), datetime.now(UTC).replace(microsecond=0)
    ledger.ensure()
    with ledger.transaction(write=True) as connection:
        if connection.execute("SELECT 1 FROM requests WHERE id = ?", (charge,)).fetchone():
            raise Error(f"Report {charge} is an analyst's, and nobody else may learn what they asked. Run it yourself.")
        connection.execute(
            "INSERT INTO publications (name, charge, time, withdrawn, checksum, json) VALUES (?, ?, ?, FALSE, ?, ?)",
            (name, charge, time.isoformat(), checksum(text), text),
        )


def withdraw(ledger: Ledger, name: str) -> None:
    """Leaves nothing in force under the name. An earlier publication does not come back."""
    if name not in (names := in_force(ledger)):
        raise Error(f"No report is published as {name[:80]}. {suggestion(name, names)}".strip())
    with ledger.transaction(write=True) as connection:
        connection.execute(f"UPDATE publications SET withdrawn = TRUE WHERE name = ? AND {_LATEST}", (name,))


def in_force(ledger: Ledger) -> dict[str, int]:
    """The id of the publication that each name now stands for."""
    return dict(_read(ledger, f"SELECT name, id FROM publications WHERE {_LATEST} AND NOT withdrawn ORDER BY name"))


def report_text(ledger: Ledger, id: int) -> str:
    """A publication's report, as JSON."""
    with ledger.transaction(write=False) as connection:
        row = connection.execute("SELECT checksum, json FROM publications WHERE id = ?", (id,)).fetchone()
        if row is None or row[0] != checksum(row[1]):
            raise Damage("a published report cannot be read")
    return str(row[1])


def history(ledger: Ledger) -> list[Publication]:
    """Every publication that there has been, oldest first."""
    rows = _read(ledger, f"SELECT name, charge, time, withdrawn, {_LATEST} FROM publications ORDER BY id")
    return [
        Publication(
            name, charge, datetime.fromisoformat(time), "withdrawn" if gone else "current" if is_last else "replaced"
        )
        for name, charge, time, gone, is_last in rows
    ]


def _read(ledger: Ledger, statement: str) -> list[Any]:
    """The statement's rows. A ledger that has not been made has none, and is not made by this."""
    if not ledger.exists():
        return []
    with ledger.transaction(write=False) as connection:
        return connection.execute(statement).fetchall()

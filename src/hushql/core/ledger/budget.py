"""What has been spent and what is left, in exact decimals."""

from dataclasses import dataclass
from datetime import datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, InvalidOperation
from typing import Any

EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX, capitals=0, clamp=0, traps=[InvalidOperation])
"""A context that adds without rounding. In the default one, a small charge could vanish beside a large total."""


@dataclass(frozen=True)
class Balance:
    """The total and the spent amount of epsilon, or of delta."""

    total: Decimal
    spent: Decimal
    ceiling: Decimal = Decimal("Infinity")
    """A cap on `remaining`. For an analyst, it is what the data set has left."""

    @property
    def remaining(self) -> Decimal:
        """What is left to spend. It is never negative, even if the owner has lowered the total below what was spent."""
        return min(EXACT.subtract(self.total, self.spent), self.ceiling) if self.spent < self.total else Decimal(0)

    def to_dict(self) -> dict[str, float]:
        return {"total": _json(self.total), "spent": _json(self.spent), "remaining": _json(self.remaining)}


@dataclass(frozen=True)
class Entry:
    """One charge. It is not `answered` while its query runs, or if that query never finished."""

    id: int
    time: datetime
    sql: str
    epsilon: Decimal
    delta: Decimal
    answered: bool
    analyst: str | None = None
    """Who asked, if it came through the server. Only the owner sees it."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": self.time.isoformat(),
            "sql": self.sql,
            "epsilon": _json(self.epsilon),
            "delta": _json(self.delta),
            "answered": self.answered,
            **({"analyst": self.analyst} if self.analyst else {}),
        }


@dataclass(frozen=True)
class Budget:
    """The balances and the charges, oldest first, at one moment. `budget[key]` reads from `to_dict()`."""

    epsilon: Balance
    delta: Balance
    history: tuple[Entry, ...]

    @classmethod
    def from_dict(cls, given: dict[str, Any]) -> "Budget":
        """The inverse of `to_dict`, as far as floats keep the amounts."""
        epsilon, delta = (
            Balance(*(Decimal(str(each)) for each in given[name].values())) for name in ("epsilon", "delta")
        )
        entries = (
            Entry(
                **each
                | {"time": datetime.fromisoformat(each["time"])}
                | {name: Decimal(str(each[name])) for name in ("epsilon", "delta")}
            )
            for each in given["history"]
        )
        return cls(epsilon, delta, tuple(entries))

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def to_dict(self) -> dict[str, Any]:
        return {
            "epsilon": self.epsilon.to_dict(),
            "delta": self.delta.to_dict(),
            "history": [entry.to_dict() for entry in self.history],
        }


def _json(amount: Decimal) -> float:
    """Converts an amount for JSON. A whole one becomes 10 and not 10.0, if every JSON reader can hold it exactly."""
    return int(amount) if amount < 2**53 and amount == int(amount) else float(amount)

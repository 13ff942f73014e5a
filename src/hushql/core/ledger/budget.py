"""What has been spent and what is left, in exact decimals."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, InvalidOperation
from typing import Any

from hushql.errors import Error
from hushql.policy.periods import Period

EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX, capitals=0, clamp=0, traps=[InvalidOperation])
"""A context that adds without rounding. In the default one, a small charge could vanish beside a large total."""
UNLIMITED = Decimal("Infinity")


@dataclass(frozen=True)
class Balance:
    """The total and the spent amount of epsilon, or of delta."""

    total: Decimal
    spent: Decimal
    ceiling: Decimal = UNLIMITED
    """A cap on `remaining`: what the lifetime budget has left, and for an analyst what the data set has."""

    @property
    def remaining(self) -> Decimal:
        """What is left to spend. It is never negative, even if the owner has lowered the total below what was spent."""
        return min(EXACT.subtract(self.total, self.spent), self.ceiling) if self.spent < self.total else Decimal(0)

    def to_dict(self) -> dict[str, float | None]:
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
    """For the present period, if the budget renews."""
    delta: Balance
    history: tuple[Entry, ...]
    lifetime: Balance
    """Epsilon over all periods. What it has spent is the guarantee. Its total is infinite if nothing caps it."""
    renews: Period = Period.NEVER
    renews_at: datetime | None = None
    is_ahead: bool = False
    """Whether the ledger has reached a later period than the clock has."""
    query_epsilon: Decimal | None = None
    """What an analyst's query costs if they do not say."""

    @classmethod
    def from_dict(cls, given: dict[str, Any]) -> "Budget":
        """The inverse of `to_dict`, as far as floats keep the amounts."""
        epsilon, delta, lifetime = (
            Balance(*(UNLIMITED if each is None else Decimal(str(each)) for each in given[name].values()))
            for name in ("epsilon", "delta", "lifetime")
        )
        entries = (
            Entry(
                **each
                | {"time": datetime.fromisoformat(each["time"])}
                | {name: Decimal(str(each[name])) for name in ("epsilon", "delta")}
            )
            for each in given["history"]
        )
        return cls(
            epsilon,
            delta,
            tuple(entries),
            lifetime,
            Period(given["renews"]),
            given["renews_at"] and datetime.fromisoformat(given["renews_at"]),
            given["is_ahead"],
            given["query_epsilon"] and Decimal(str(given["query_epsilon"])),
        )

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def since(self, start: date | str | None) -> "Budget":
        """The same balances, with only the charges from a date or a time onwards. One with no zone is in UTC."""
        if start is None:
            return self
        try:
            first = datetime.fromisoformat(str(start))
        except ValueError:
            raise Error(
                f"since must be a date such as 2027-01-31, or a time such as 2027-01-31T09:00, not {str(start)[:40]!r}."
            ) from None
        first = first.replace(tzinfo=first.tzinfo or UTC)
        return replace(self, history=tuple(each for each in self.history if each.time >= first))

    def balances(self) -> dict[str, Any]:
        """The JSON without the history. The client of version 0.1 fails on a new field in `epsilon` or `delta`."""
        return {
            "epsilon": self.epsilon.to_dict(),
            "delta": self.delta.to_dict(),
            "lifetime": self.lifetime.to_dict(),
            "renews": self.renews.value,
            "renews_at": self.renews_at and self.renews_at.isoformat(),
            "is_ahead": self.is_ahead,
            "query_epsilon": self.query_epsilon and _json(self.query_epsilon),
        }

    def to_dict(self) -> dict[str, Any]:
        return {**self.balances(), "history": [entry.to_dict() for entry in self.history]}


def _json(amount: Decimal) -> float | None:
    """Converts an amount for JSON. A whole one becomes 10 and not 10.0, if every JSON reader can hold it exactly."""
    if amount == UNLIMITED:
        return None
    return int(amount) if amount < 2**53 and amount == int(amount) else float(amount)

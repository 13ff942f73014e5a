"""How budgets are printed: one with its history, or every analyst's."""

from collections.abc import Sequence
from decimal import Decimal
from functools import reduce

from hushql.algebra.types import Value
from hushql.cli.options import Format
from hushql.cli.printing import show_report, tell_notes
from hushql.cli.streams import tell
from hushql.core.ledger.allowance import AHEAD, plain, renewal
from hushql.core.ledger.analysts import Analyst
from hushql.core.ledger.budget import EXACT, Budget, Entry
from hushql.display.text import table
from hushql.sql.named import history_lines

_HISTORY = ["id", "time", "epsilon", "delta", "answered", "sql"]
_ANALYSTS = ["name", "epsilon", "spent", "remaining", "delta", "delta_spent", "revoked", "suspended", "failed"]
_ANALYSTS += ["renews", "lifetime", "lifetime_spent", "query_epsilon"]


def print_budget(budget: Budget, form: Format, is_filtered: bool = False) -> None:
    data, names = budget.to_dict(), _HISTORY + ["analyst"] * any(entry.analyst for entry in budget.history)
    parts = [_balances(budget), "\n".join(_terms(budget))]
    if budget.history:
        parts.append(table(names, [row for entry in budget.history for row in _history_rows(entry)]))
    if is_filtered:
        total = reduce(EXACT.add, (entry.epsilon for entry in budget.history), Decimal(0))
        parts.append(f"These charges add up to epsilon {plain(total)}." if budget.history else "No charge matches.")
    elif not budget.history:
        parts.append("No query has been charged yet.")
    show_report(form, "\n\n".join(filter(None, parts)), data, names, data["history"])
    tell_notes([AHEAD] * budget.is_ahead)


def print_analysts(analysts: Sequence[Analyst], form: Format) -> None:
    found = [each.to_dict() for each in analysts]
    rows = [
        [
            each["name"],
            *each["epsilon"].values(),
            each["delta"]["total"],
            each["delta"]["spent"],
            each["revoked"],
            each["suspended"],
            " ".join(map(str, each["failed"])) or "none",
            each["renews"],
            each["lifetime"]["total"] or "none",
            each["lifetime"]["spent"],
            each["query_epsilon"] or "none",
        ]
        for each in found
    ]
    records = (dict(zip(_ANALYSTS, row, strict=True)) for row in rows)
    show_report(form, table(_ANALYSTS, rows), {"analysts": found}, _ANALYSTS, records)
    if form is Format.TABLE and any(each.suspended for each in analysts):
        tell("`hushql budget` shows the failed queries' SQL, and `hushql analyst resume NAME` lifts a suspension.")


def _balances(budget: Budget) -> str:
    period = f"epsilon this {budget.renews}" if budget.renews_at else "epsilon"
    rows = [
        [name, *map(_trimmed, (each.total, each.spent, each.remaining))]
        for name, each in ((period, budget.epsilon), ("delta", budget.delta), ("lifetime epsilon", budget.lifetime))
    ]
    return table(["budget", "total", "spent", "remaining"], rows)


def _terms(budget: Budget) -> list[str]:
    terms = []
    if budget.renews_at:
        terms.append(f"Epsilon {renewal(budget)}. The guarantee is the data set's lifetime total.")
    if budget.query_epsilon:
        terms.append(f"A query that gives no epsilon costs {plain(budget.query_epsilon)}.")
    return terms


def _history_rows(entry: Entry) -> list[list[Value]]:
    """A report has a further row for each of its queries."""
    first, *rest = history_lines(entry.sql)
    facts: list[Value] = [entry.id, entry.time, _trimmed(entry.epsilon), _trimmed(entry.delta), entry.answered]
    blanks: list[Value] = [" "] * len(facts)
    return [[*facts, first, entry.analyst]] + [[*blanks, line, " "] for line in rest]


def _trimmed(amount: Decimal) -> Decimal | str:
    return EXACT.normalize(amount) if amount.is_finite() else "no cap"

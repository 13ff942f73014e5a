"""What the commands print, in each format."""

from decimal import Decimal
from typing import TYPE_CHECKING

from hushql.answer.result import Result
from hushql.cli.options import Format
from hushql.cli.printing import CSV_ENCODING, show_csv, show_json, tell_notes
from hushql.cli.streams import show, tell
from hushql.core.ledger.ledger import NOT_STORED
from hushql.display.spreadsheet import result_csv
from hushql.display.text import exact_text, table

if TYPE_CHECKING:
    from hushql.answer.explanation import Explanation
    from hushql.core.ledger import Budget

_HISTORY = ["id", "time", "epsilon", "delta", "answered", "sql"]


def print_result(result: Result, form: Format, again: bool = False) -> None:
    """If the answer cannot be written, standard error says how to get it back, or holds it if nothing else does."""
    is_written = False
    try:
        match form:
            case Format.JSON:
                show_json(result.to_dict())
            case Format.CSV:
                show(result_csv(result), CSV_ENCODING)
            case Format.TABLE:
                show(str(result))
        is_written = True
    finally:
        if not is_written and NOT_STORED in result.notes:
            tell(str(result))
        # JSON holds the notes and the id itself.
        if form is not Format.JSON or not is_written:
            tell_notes(result.notes)
            tell(_receipt(result, again))


def print_explanation(explanation: "Explanation", form: Format) -> None:
    match form:
        case Format.JSON:
            show_json(explanation.to_dict())
        case Format.CSV:
            parts = [[part["purpose"], part["epsilon"]] for part in explanation.parts]
            show_csv(["purpose", "epsilon"], parts)
        case Format.TABLE:
            show(str(explanation))


def print_budget(budget: "Budget", form: Format) -> None:
    match form:
        case Format.JSON:
            show_json(budget.to_dict())
        case Format.CSV:
            entries = budget.to_dict()["history"]
            names = _history_names(budget)
            show_csv(names, ([entry.get(name) for name in names] for entry in entries))
        case Format.TABLE:
            show(_budget_tables(budget))


def _history_names(budget: "Budget") -> list[str]:
    return _HISTORY + ["analyst"] * any(entry.analyst for entry in budget.history)


def _receipt(result: Result, again: bool) -> str:
    if result.id is None:
        return "This answer is exact and free: it reads only public tables."
    cost = f"epsilon {_amount(result.epsilon)}"
    if result.delta:
        cost += f" and delta {_amount(result.delta)}"
    if again:
        return f"Answer {result.id} cost {cost} when it was asked. Showing it again is free."
    if NOT_STORED in result.notes:
        return f"Answer {result.id} cost {cost}."
    return f"Answer {result.id} cost {cost}. `hushql budget --show {result.id}` shows it again, free."


def _amount(amount: float) -> str:
    return exact_text(amount).removesuffix(".0")


def _trimmed(amount: Decimal) -> Decimal:
    """Without trailing zeros. `normalize` would also round a long amount."""
    text = exact_text(amount)
    return Decimal(text.rstrip("0") if "." in text else text)


def _budget_tables(budget: "Budget") -> str:
    totals = table(
        ["budget", "total", "spent", "remaining"],
        [
            [name, *map(_trimmed, (amount.total, amount.spent, amount.remaining))]
            for name, amount in (("epsilon", budget.epsilon), ("delta", budget.delta))
        ],
    )
    if not budget.history:
        return f"{totals}\n\nNo query has been charged yet."
    history = table(
        _history_names(budget),
        [
            [e.id, e.time, _trimmed(e.epsilon), _trimmed(e.delta), e.answered, " ".join(e.sql.split()), e.analyst]
            for e in budget.history
        ],
    )
    return f"{totals}\n\n{history}"

"""What the commands print, in each format."""

from decimal import Decimal
from typing import TYPE_CHECKING

from hushql.answer.result import Result
from hushql.cli.options import Format
from hushql.cli.printing import CSV_ENCODING, show_json, show_report, tell_notes
from hushql.cli.streams import show, tell
from hushql.display.notes import NoteKind
from hushql.display.spreadsheet import result_csv
from hushql.display.text import exact_text, table

if TYPE_CHECKING:
    from hushql.answer.explanation import Explanation
    from hushql.core.ledger import Budget
    from hushql.owner.evaluation.report import Evaluation

_HISTORY = ["id", "time", "epsilon", "delta", "answered", "sql"]
_ERRORS = ["median_relative_error", "p99_relative_error", "rmse"]
_EVALUATION = ["epsilon", "name", "mechanism", *_ERRORS, "coverage", "miss_rate", "mostly_noise", "refused"]


def print_result(result: Result, form: Format, again: bool = False) -> None:
    """Print an answer with its notes and its cost.

    If the answer cannot be written, standard error says how to get it again. If the ledger could not store it either,
    standard error gets the answer itself.
    """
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
        if not is_written and result.has_note(NoteKind.NOT_STORED):
            tell(str(result))
        # JSON holds the notes and the id itself.
        if form is not Format.JSON or not is_written:
            tell_notes(result.notes)
            tell(_receipt(result, again))


def print_explanation(explanation: "Explanation", form: Format) -> None:
    show_report(form, str(explanation), explanation.to_dict(), ["purpose", "epsilon"], explanation.parts)


def print_evaluation(evaluation: "Evaluation", form: Format) -> None:
    from hushql.owner.evaluation.report import NOT_PRIVATE

    show_report(form, str(evaluation), evaluation.to_dict(), _EVALUATION, evaluation.records())
    # JSON holds its own notes, but the warning is given in every format.
    tell_notes([NOT_PRIVATE] if form is Format.JSON else [*evaluation.notes, *evaluation.mechanism_notes()])


def print_budget(budget: "Budget", form: Format) -> None:
    data = budget.to_dict()
    show_report(form, _budget_tables(budget), data, _history_names(budget), data["history"])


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
    if result.has_note(NoteKind.NOT_STORED):
        return f"Answer {result.id} cost {cost}."
    return f"Answer {result.id} cost {cost}. `hushql budget --show {result.id}` shows it again, free."


def _amount(amount: float) -> str:
    return exact_text(amount).removesuffix(".0")


def _trimmed(amount: Decimal) -> Decimal:
    """Drop trailing zeros. `Decimal.normalize` is not used, because it would round a long amount."""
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

"""What the commands print, in each format."""

from typing import TYPE_CHECKING

from hushql.answer.report import Report
from hushql.answer.result import Result
from hushql.cli.options import Format
from hushql.cli.printing import CSV_ENCODING, show_json, show_report, tell_notes
from hushql.cli.streams import show, tell
from hushql.display.notes import NoteKind
from hushql.display.report.wording import note_lines
from hushql.display.spreadsheet import report_csv, result_csv
from hushql.display.text import exact_text

if TYPE_CHECKING:
    from hushql.answer.explanation import Explanation
    from hushql.answer.split import ReportExplanation
    from hushql.owner.evaluation.report import Evaluation
    from hushql.owner.evaluation.resemblance import SyntheticEvaluation

_ERRORS = ["median_relative_error", "p99_relative_error", "rmse"]
_EVALUATION = ["epsilon", "name", "mechanism", *_ERRORS, "coverage", "miss_rate", "mostly_noise", "refused"]


def print_answer(result: Result | Report, form: Format, again: bool = False) -> None:
    """Print an answer or a report with its notes and its cost.

    If the answer cannot be written, standard error says how to get it again. If the ledger could not store it either,
    standard error gets the answer itself.
    """
    is_written = False
    try:
        match form:
            case Format.JSON:
                show_json(result.to_dict())
            case Format.CSV:
                show(report_csv(result) if isinstance(result, Report) else result_csv(result), CSV_ENCODING)
            case Format.TABLE:
                show(str(result))
        is_written = True
    finally:
        if not is_written and result.has_note(NoteKind.NOT_STORED):
            tell(str(result))
        # JSON holds the notes and the id itself.
        if form is not Format.JSON or not is_written:
            tell_notes(note_lines(result) if isinstance(result, Report) else result.notes)
            tell(_receipt(result, again))


def print_explanation(explanation: "Explanation", form: Format) -> None:
    show_report(form, str(explanation), explanation.to_dict(), ["purpose", "epsilon"], explanation.parts)


def print_split(split: "ReportExplanation", form: Format) -> None:
    show_report(form, str(split), split.to_dict(), ["purpose", "epsilon", "grouped_by", "queries"], split.records())


def print_evaluation(evaluation: "Evaluation | SyntheticEvaluation", form: Format) -> None:
    from hushql.owner.evaluation.report import NOT_PRIVATE
    from hushql.owner.evaluation.resemblance import FIELDS, SyntheticEvaluation

    if isinstance(evaluation, SyntheticEvaluation):
        show_report(form, str(evaluation), evaluation.to_dict(), FIELDS, evaluation.records())
        tell_notes([NOT_PRIVATE] if form is Format.JSON else evaluation.notes)
        return
    show_report(form, str(evaluation), evaluation.to_dict(), _EVALUATION, evaluation.records())
    # JSON holds its own notes, but the warning is given in every format.
    tell_notes([NOT_PRIVATE] if form is Format.JSON else [*evaluation.notes, *evaluation.mechanism_notes()])


def _receipt(result: Result | Report, again: bool) -> str:
    if result.has_note(NoteKind.REUSED):
        return f"Nothing was spent: this is answer {result.id} again. Without --reuse it is measured afresh."
    if result.id is None and result.has_note(NoteKind.PUBLISHED):
        return "This answer is free: it reads only published and public tables."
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

"""What `hushql evaluate` prints, in each format."""

import json

from hushql.answer.display import inert
from hushql.answer.spreadsheet import rows_csv
from hushql.cli.options import Format
from hushql.cli.streams import show, tell
from hushql.evaluation.report import NOT_PRIVATE, Evaluation

_FIELDS = [
    "epsilon",
    "name",
    "mechanism",
    "median_relative_error",
    "p99_relative_error",
    "rmse",
    "coverage",
    "miss_rate",
    "mostly_noise",
    "refused",
]


def print_evaluation(evaluation: Evaluation, form: Format) -> None:
    """JSON holds its own notes, but the warning is given in every format."""
    notes = [*evaluation.notes, *evaluation.mechanism_notes()]
    match form:
        case Format.JSON:
            show(json.dumps(evaluation.to_dict(), allow_nan=False))
            notes = [NOT_PRIVATE]
        case Format.CSV:
            show(rows_csv(_FIELDS, ([each.get(name) for name in _FIELDS] for each in evaluation.records())), "utf-8")
        case Format.TABLE:
            show(str(evaluation))
    for note in notes:
        tell(f"Note: {inert(note)}")

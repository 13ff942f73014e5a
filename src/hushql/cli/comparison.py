"""What `hushql evaluate` prints, in each format."""

from hushql.cli.options import Format
from hushql.cli.printing import show_csv, show_json, tell_notes
from hushql.cli.streams import show
from hushql.owner.evaluation.report import NOT_PRIVATE, Evaluation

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
            show_json(evaluation.to_dict())
            notes = [NOT_PRIVATE]
        case Format.CSV:
            show_csv(_FIELDS, ([each.get(name) for name in _FIELDS] for each in evaluation.records()))
        case Format.TABLE:
            show(str(evaluation))
    tell_notes(notes)

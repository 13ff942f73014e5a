"""The forms of output that all commands share."""

import json
from collections.abc import Iterable, Mapping, Sequence

from hushql.algebra.types import Value
from hushql.cli.options import Format
from hushql.cli.streams import show, tell
from hushql.display.spreadsheet import rows_csv
from hushql.display.text import inert

CSV_ENCODING = "utf-8"
"""CSV is meant for a file, so it does not follow the terminal's encoding."""


def show_json(data: object) -> None:
    show(json.dumps(data, allow_nan=False))


def show_report(
    form: Format, text: str, data: object, columns: Sequence[str], records: Iterable[Mapping[str, Value]]
) -> None:
    """Print a report in one format: `text` for a table, `data` for JSON, or those columns of `records` for CSV."""
    match form:
        case Format.JSON:
            show_json(data)
        case Format.CSV:
            show(rows_csv(columns, ([each.get(name) for name in columns] for each in records)), CSV_ENCODING)
        case Format.TABLE:
            show(text)


def tell_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(inert(note if note.startswith("Warning: ") else f"Note: {note}"))

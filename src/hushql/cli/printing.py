"""The forms of output that all commands share."""

import json
from collections.abc import Iterable, Sequence

from hushql.algebra.types import Value
from hushql.cli.streams import show, tell
from hushql.display.spreadsheet import rows_csv
from hushql.display.text import inert

CSV_ENCODING = "utf-8"
"""Whatever the terminal's is, since CSV is meant for a file."""


def show_json(data: object) -> None:
    show(json.dumps(data, allow_nan=False))


def show_csv(columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    show(rows_csv(columns, rows), CSV_ENCODING)


def tell_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(f"Note: {inert(note)}")

"""Turns the answers of published reports into tables.

They were released, so any query of them is post-processing. They reach a plan as rows that it carries, and so need no
engine to store them.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from datetime import time as time_of_day
from functools import cached_property, lru_cache

from hushql.algebra.build import convert
from hushql.algebra.clock import seconds_in
from hushql.algebra.expressions import Column, holds
from hushql.algebra.tables import values
from hushql.algebra.types import BOOLEAN, DURATION, FLOAT, INTEGER, TIME, WIDE, Kind, Type, Value
from hushql.answer.published import PublishedRows
from hushql.answer.report import Report
from hushql.answer.result import DURATION_TYPE, TIME_TYPE, Result
from hushql.core.ledger import Ledger, publications
from hushql.display.notes import Note, NoteKind
from hushql.display.text import distinct_names, listed, moment_text
from hushql.sql.published import NONE_PUBLISHED, Published, PublishedTable

_NOT_PASSED_ON = (NoteKind.EXACT, NoteKind.NOT_STORED)


class Publications(Published):
    """The published tables as they are at one moment: that of their first use. Until then the ledger is not read.

    One transaction finds the publication in force under every name, and a publication's answers never change. So a
    query sees one version, whatever is published while it runs.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._tables: dict[str, Mapping[str, PublishedTable]] = {}

    @cached_property
    def _ids(self) -> dict[str, int]:
        return publications.in_force(self._ledger)

    def __getitem__(self, name: str) -> Mapping[str, PublishedTable]:
        if name not in self._tables:
            self._tables[name] = _tables(name, publications.report_text(self._ledger, self._ids[name]))
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)


_seen: ContextVar[Publications | None] = ContextVar("published", default=None)


@contextmanager
def published_snapshot(ledger: Ledger) -> Iterator[None]:
    """Inside the block, all of this thread's queries see one version of the ledger's published tables."""
    token = _seen.set(Publications(ledger))
    try:
        yield
    finally:
        _seen.reset(token)


def published_tables() -> Published:
    """Those of this thread's snapshot. Outside one there are none."""
    return NONE_PUBLISHED if (seen := _seen.get()) is None else seen


@lru_cache(maxsize=16)
def _tables(name: str, text: str) -> dict[str, PublishedTable]:
    report = Report.from_stored(json.loads(text))
    return {query.lower(): _table(f"{name}.{query}", result, report.time) for query, result in report.items()}


@dataclass(frozen=True)
class _Cells:
    """One column of a table that is being made."""

    name: str
    type: Type
    cells: Sequence[Value]


def _table(name: str, result: Result, time: datetime) -> PublishedTable:
    own, ends, result = [], [], result.in_seconds()
    for place, column in enumerate(_distinct(result.columns)):
        cells = [row[place] for row in result.rows]
        spans = [row[place] or (None, None) for row in result.intervals]
        lows, highs = [span[0] for span in spans], [span[1] for span in spans]
        kind = _fitting(result.types[place], [*cells, *lows, *highs])
        own.append(_Cells(column, kind, cells))
        # Which columns there are does not depend on the noise, so that publishing again keeps them.
        if result.has_noise[place] and (kind.numeric or kind.temporal):
            ends += [_Cells(f"{column}_low", kind, lows), _Cells(f"{column}_high", kind, highs)]
    marks = [_Cells("noisy", BOOLEAN, result.noisy), _Cells("estimated", BOOLEAN, result.estimated)]
    # Noise can leave an answer with grouping sets no rows, and so no marks. A query that names the column must go on.
    marks += [_Cells("subtotal", BOOLEAN, result.subtotal)] if result.subtotal or not result.rows else []
    added = [*ends, *marks, _Cells("position", INTEGER, range(len(result.rows)))]
    parts, names = [*own, *added], [each.name for each in own]
    names += _distinct([each.name for each in added], taken=names)
    heading = [Column(each.type, label) for each, label in zip(parts, names, strict=True)]
    rows = values(heading, list(zip(*map(_sanitized, parts), strict=True))).rows
    first_mark = len(own) + len(ends)
    notes = _notes(name, result, time, names[len(own) : first_mark], names[first_mark:-1])
    return PublishedTable(name, PublishedRows(tuple(heading), rows, tuple(notes)), len(own))


def _distinct(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """The names, with a number added to each that SQL, which ignores case, could not tell from an earlier one."""
    lowered = distinct_names([name.lower() for name in names], [name.lower() for name in taken])
    return [name + new.removeprefix(name.lower()) for name, new in zip(names, lowered, strict=True)]


def _fitting(type_name: str, cells: Sequence[Value]) -> Type:
    """The named type, widened if need be. An answer calls integers of any size `integer`."""
    if type_name in (DURATION_TYPE, TIME_TYPE):
        return DURATION if type_name == DURATION_TYPE else TIME
    name, digits, scale, *_ = *re.findall(r"\w+", type_name), "0", "0"
    kind = INTEGER if Kind(name) is Kind.INTEGER else Type(Kind(name), int(digits), int(scale))
    if kind.exact and any(isinstance(cell, float) for cell in cells):
        return FLOAT
    return WIDE if kind == INTEGER and not all(cell is None or holds(kind, cell) for cell in cells) else kind


def _sanitized(column: _Cells) -> list[Value]:
    """The cells in the column's type. One that the type cannot hold, such as an unbounded end, is NULL."""
    cells = (seconds_in(cell) if isinstance(cell, time_of_day) else cell for cell in column.cells)
    return [cell if holds(column.type, cell) else convert(cell, column.type) for cell in cells]


def _notes(name: str, result: Result, time: datetime, intervals: list[str], marks: list[str]) -> Iterator[Note]:
    """What an answer that reads the table must say: that it is not the truth, and all that its own notes said."""
    if result.is_exact:
        text = f"{name} was worked out from public tables on {moment_text(time)}, and then published."
    else:
        text = (
            f"{name} was measured with noise on {moment_text(time)}, and then published. Its values are not the "
            "exact truth, and no interval shown here covers their noise."
        )
        text += f" Their own intervals are in its columns {listed(intervals)}." if intervals else ""
        if count := sum(result.noisy):
            text += f" Its column {marks[0]} marks the {count:,} of its rows that cannot be told from noise."
    if any(result.subtotal):
        text += f" Its column {marks[-1]} marks the rows that are totals of others."
    yield Note(text, NoteKind.PUBLISHED)
    yield from (Note(f"{name}: {note}", note.kind) for note in result.notes if note.kind not in _NOT_PASSED_ON)

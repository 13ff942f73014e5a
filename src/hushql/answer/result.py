"""A released answer, and the forms in which it leaves the library."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, compress, takewhile
from os import PathLike
from typing import Any, Self

from hushql.algebra.clock import time_at
from hushql.algebra.types import MAX_DIGITS, Value
from hushql.display.durations import natural_unit
from hushql.display.notebook import html_table
from hushql.display.notes import Note, NoteKind
from hushql.display.spreadsheet import with_intervals
from hushql.display.text import distinct_names, marks_of, table
from hushql.errors import library
from hushql.planner.plan import EXACT

_ALL = "(all)"
DURATION_TYPE, TIME_TYPE = "interval", "time"
_AS_THEY_ARE = {type(None), bool, int, float, str}
_MOST_SECONDS = 9e12
"""A longer duration does not fit in 64 bits of microseconds, and is NULL."""
_READERS: dict[str, Callable[[str], Value]] = {
    "decimal": Decimal,
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "time": time.fromisoformat,
    "microseconds": lambda text: timedelta(microseconds=int(text)),
}
_ARROW_TYPES = {
    "boolean": "bool",
    "integer": "int64",
    "float": "float64",
    "text": "string",
    "date": "date32",
    "timestamp": "timestamp[us]",
    TIME_TYPE: "time64[us]",
    DURATION_TYPE: "duration[us]",
}


@dataclass(frozen=True)
class Result:
    """The answer to one query. Everything in it is released, so using it again costs nothing.

    `intervals` has the shape of `rows`: `[low, high]` at 95% for a noisy cell, and None for a key, an
    exact cell or a cell that can have none. `noisy` marks the rows that cannot be told from noise, and
    `estimated` those of them that show an estimate in place of what was measured. `aggregated` marks the
    columns that are computed from aggregates; the others are keys. `types` has each column's type, such as
    `integer` or `decimal(12,2)`, and is empty for an answer that version 0.1 stored. Each note has a `kind`.
    An exact answer from public tables has no `id` and an epsilon of 0. Column names may repeat.
    A reused answer has the `id` of the first, and an epsilon of 0 too.
    """

    id: int | None
    columns: list[str]
    rows: list[list[Value]]
    intervals: list[list[list[Value] | None]]
    noisy: list[bool]
    epsilon: float
    delta: float
    mechanism: str
    notes: list[Note]
    estimated: list[bool] = field(default_factory=list)
    aggregated: list[bool] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    has_noise: list[bool] = field(default_factory=list)
    """For each column, whether it is computed from noisy values. Such a column is rounded when it is shown."""
    rolled_up: list[list[int]] = field(default_factory=list)
    """For each row of a query with grouping sets, the positions of the columns whose key the row is a total over."""
    subtotal: list[bool] = field(default_factory=list)
    """For each row of such a query, whether other rows break it down further. Other queries leave both lists empty."""

    def __post_init__(self) -> None:
        """Where they are not given, no row is an estimate, and the columns with intervals are noisy aggregates."""
        object.__setattr__(self, "notes", [each if isinstance(each, Note) else Note(each) for each in self.notes])
        if not self.estimated:
            object.__setattr__(self, "estimated", [False] * len(self.rows))
        if not self.aggregated:
            ranged = [any(row[index] for row in self.intervals) for index in range(len(self.columns))]
            object.__setattr__(self, "aggregated", ranged)
        if not self.has_noise:
            object.__setattr__(self, "has_noise", [each and not self.is_exact for each in self.aggregated])

    @property
    def is_exact(self) -> bool:
        """Whether the answer comes from public tables alone."""
        return self.mechanism == EXACT

    @property
    def was_measured(self) -> bool:
        """Whether epsilon was spent on the answer, by this request or by the one whose answer it reuses."""
        return bool(self.epsilon) or self.has_note(NoteKind.REUSED)

    @property
    def labelled_rows(self) -> list[list[Value]]:
        """The rows as a reader sees them, where a total's key is `(all)`, and only a group's key can be NULL."""
        if not self.rolled_up:
            return self.rows
        return [
            [_ALL if value is None and i in places and not self.aggregated[i] else value for i, value in enumerate(row)]
            for row, places in zip(self.rows, self.rolled_up, strict=True)
        ]

    def without_subtotals(self) -> Self:
        """The rows that no others break down, labelled for a reader."""
        kept = [not each for each in self.subtotal] or [True] * len(self.rows)
        return replace(
            self,
            rows=list(compress(self.labelled_rows, kept)),
            intervals=list(compress(self.intervals, kept)),
            noisy=list(compress(self.noisy, kept)),
            estimated=list(compress(self.estimated, kept)),
            rolled_up=list(compress(self.rolled_up, kept)),
            subtotal=list(compress(self.subtotal, kept)),
        )

    def with_timedeltas(self) -> Self:
        """The answer with a `time` for each time of day and a `timedelta` for each duration, in place of seconds."""
        clocks = self._with_durations(lambda _, each: time_at(each), TIME_TYPE)
        return clocks._with_durations(lambda _, each: timedelta(seconds=each) if abs(each) <= _MOST_SECONDS else None)

    def in_seconds(self) -> Self:
        """The answer with each duration as its number of seconds, which it may be already."""
        return self._with_durations(lambda _, each: each.total_seconds() if isinstance(each, timedelta) else each)

    def in_natural_units(self) -> Self:
        """The answer with each column of durations as numbers of a unit that suits it, which its name then gives."""
        columns = {place: [row[place] for row in self.rows] for place in self._places(DURATION_TYPE)}
        units = {place: natural_unit(c for c in cells if isinstance(c, timedelta)) for place, cells in columns.items()}
        names = [f"{name} ({units[i][0]})" if i in units else name for i, name in enumerate(self.columns)]
        return replace(self._with_durations(lambda place, each: each / units[place][1]), columns=names)

    def _places(self, kind: str) -> list[int]:
        return [place for place, name in enumerate(self.types) if name == kind]

    def _with_durations(self, convert: Callable[[int, Any], Value], kind: str = DURATION_TYPE) -> Self:
        """Converts the values and the intervals' ends in each column of durations, given that column's position."""
        if not (places := self._places(kind)):
            return self

        def cell(place: int, value: Value) -> Value:
            return convert(place, value) if place in places and isinstance(value, float | timedelta) else value

        rows = [[cell(*each) for each in enumerate(row)] for row in self.rows]
        spans = [[ends and [cell(i, end) for end in ends] for i, ends in enumerate(row)] for row in self.intervals]
        return replace(self, rows=rows, intervals=spans)

    def has_note(self, kind: NoteKind) -> bool:
        return any(note.kind is kind for note in self.notes)

    @property
    def own_notes(self) -> list[Note]:
        """The notes on this answer's own noise. Those of the published tables that it reads come after them."""
        return list(takewhile(lambda note: note.kind is not NoteKind.PUBLISHED, self.notes))

    def has_own_note(self, kind: NoteKind) -> bool:
        return any(note.kind is kind for note in self.own_notes)

    def with_note(self, note: Note) -> Self:
        return replace(self, notes=[*self.notes, note])

    def __str__(self) -> str:
        return table(self.columns, self.labelled_rows, self.intervals, self.noisy, self.estimated, self.has_noise)

    def _repr_html_(self) -> str:
        """What Jupyter shows."""
        marks = marks_of(self.noisy, self.estimated)
        cost = f"Epsilon {self.epsilon:g}" + f", delta {self.delta:g}" * bool(self.delta) + ". Intervals are at 95%."
        notes = [*self.notes, *[cost] * bool(self.epsilon)]
        return html_table(self.columns, self.labelled_rows, self.intervals, self.has_noise, marks, notes)

    def to_dict(self) -> dict[str, Any]:
        """The answer as strict JSON data: dates and timestamps are ISO text, and durations are seconds."""
        return {name: value for name, value in self._as_json(_plain).items() if name != "has_noise"}

    def to_stored(self) -> dict[str, Any]:
        """The answer as JSON data that keeps each value's type, for the ledger."""
        return self._as_json(_tagged)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_stored`."""
        fields = _convert(stored, _untagged)
        if kinds := fields.pop("note_kinds", None):
            fields["notes"] = list(map(Note, fields["notes"], map(NoteKind, kinds)))
        return cls(**fields)

    def to_arrow(self, intervals: bool = False) -> Any:
        """The rows as a `pyarrow.Table`. With `intervals`, it also has the ends and the marks that the CSV has."""
        names, rows, types = self.columns, self.rows, self.types or [""] * len(self.columns)
        if intervals:
            # A result without types keeps its durations, which the CSV gives in seconds.
            names, widened = with_intervals(replace(self, types=[]))
            ends = [kind for i, kind in enumerate(types) if any(row[i] for row in self.intervals) for _ in range(2)]
            rows, types = list(widened), [*types, *ends, *["boolean"] * (len(names) - len(types) - len(ends))]
        arrays = [_arrow_array([row[index] for row in rows], kind) for index, kind in enumerate(types)]
        return library("pyarrow").Table.from_arrays(arrays, names=names)

    def to_pandas(self, intervals: bool = False) -> Any:
        """The columns of `to_arrow`, as a `pandas.DataFrame`."""
        library("pandas")
        rows = self.to_arrow(intervals)
        frame = rows.rename_columns(distinct_names(rows.column_names)).to_pandas(integer_object_nulls=True)
        return frame.set_axis(rows.column_names, axis="columns")

    def to_polars(self, intervals: bool = False) -> Any:
        """The columns of `to_arrow`, as a `polars.DataFrame`. It allows no repeated name, so a second `n` is `n_2`."""
        rows = self.to_arrow(intervals)
        return library("polars").from_arrow(rows.rename_columns(distinct_names(rows.column_names)))

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """The answer as an Altair chart, which is also written to a .png, .svg or .html `path`."""
        from hushql.display.plot.charts import chart
        from hushql.display.plot.files import drawn_to

        return drawn_to(path, lambda: chart(self))

    def _as_json(self, cell: Callable[[Any], Any]) -> dict[str, Any]:
        notes = {"notes": list(map(str, self.notes)), "note_kinds": [note.kind.value for note in self.notes]}
        fields = {name: each for name, each in vars(self).items() if each or name not in ("rolled_up", "subtotal")}
        return _convert(fields, cell) | notes


def _convert(fields: dict[str, Any], cell: Callable[[Any], Any]) -> dict[str, Any]:
    """A result's fields, with `cell` applied to each value and to each end of an interval."""
    copy = {name: list(each) if isinstance(each, list) else each for name, each in fields.items()}
    # An interval's ends are of the same kind as its value, and JSON holds these kinds as they are.
    if cell is not _plain and set(map(type, chain.from_iterable(fields["rows"]))) <= _AS_THEY_ARE:
        return copy
    copy["rows"] = [[cell(value) for value in row] for row in fields["rows"]]
    copy["intervals"] = [
        [None if interval is None else [cell(end) for end in interval] for interval in row]
        for row in fields["intervals"]
    ]
    return copy


def _plain(value: Value) -> object:
    match value:
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case float() if not math.isfinite(value):
            return None
        case _:
            return value


def _tagged(value: Value) -> object:
    match value:
        case datetime():
            return {"timestamp": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
        case time():
            return {"time": value.isoformat()}
        case timedelta():
            return {"microseconds": str(value // timedelta(microseconds=1))}
        case Decimal():
            return {"decimal": str(value)}
        case _:
            return value


def _untagged(stored: Value | dict[str, str]) -> Value:
    if not isinstance(stored, dict):
        return stored
    [(tag, text)] = stored.items()
    return _READERS[tag](text)


def _arrow_array(values: list[Any], type_name: str) -> Any:
    """A column of the named type. Without a name, its type is inferred from its values."""
    pyarrow = library("pyarrow")
    kinds = {type(value) for value in values if value is not None}
    if float in kinds:
        return pyarrow.array([None if value is None else float(value) for value in values])
    if kinds == {int} and any(value is not None and not -(2**63) <= value < 2**63 for value in values):
        # Arrow has no 128-bit integer.
        return pyarrow.array(values, pyarrow.decimal128(MAX_DIGITS, 0))
    if type_name.startswith("decimal"):
        return pyarrow.array(values, pyarrow.decimal128(*map(int, re.findall(r"\d+", type_name))))
    return pyarrow.array(values, _ARROW_TYPES.get(type_name))

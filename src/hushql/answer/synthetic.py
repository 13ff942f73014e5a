"""A synthetic table: a released model, and the rows that are drawn from it."""

import secrets
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hushql.algebra.types import Value
from hushql.answer.result import Result
from hushql.display.notes import Note, NoteKind
from hushql.display.saving import check_output, save_table
from hushql.errors import Error, library
from hushql.synthesis.columns import Distribution
from hushql.synthesis.model import Factor, Model
from hushql.synthesis.notes import kept_relations
from hushql.synthesis.steps import Fitted

MAX_ROWS = 20_000_000
MECHANISM = "synthetic"
_PREVIEW_ROWS = 10
_BATCH = 1_000_000


def read_rows(rows: object) -> int | None:
    if rows is None:
        return None
    if isinstance(rows, bool) or not isinstance(rows, int | np.integer) or not 0 < rows <= MAX_ROWS:
        raise Error(f"rows must be a whole number from 1 to {MAX_ROWS:,}, not {repr(rows)[:40]}.")
    return int(rows)


@dataclass(frozen=True, eq=False)
class SyntheticTable:
    """Made-up rows that resemble a query's. Everything in it is released, so drawing more rows costs nothing."""

    id: int | None
    epsilon: float
    row_count: int
    notes: list[Note]
    fitted: Fitted = field(repr=False)
    seed: int = field(default=0, repr=False)
    """It only chooses rows from the released model, so that a stored table has the same ones each time."""
    delta: float = 0.0

    @classmethod
    def of(cls, id: int | None, epsilon: float, rows: int | None, notes: list[Note], fitted: Fitted) -> Self:
        """With no number of `rows`, the table has about as many as the query."""
        if rows is None and fitted.rows > MAX_ROWS:
            text = f"The query has about {fitted.rows:,.0f} rows, and the table stops at the limit of {MAX_ROWS:,}."
            notes = [*notes, Note(text, NoteKind.LEFT_OUT)]
        return cls(id, epsilon, rows or min(round(fitted.rows), MAX_ROWS), notes, fitted)

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.fitted.columns]

    @property
    def types(self) -> list[str]:
        return [each.kind.name for each in self.fitted.columns]

    @property
    def relations(self) -> list[list[str]]:
        """The sets of columns whose counts together were measured."""
        return kept_relations(self.fitted)

    @property
    def rows(self) -> list[list[Value]]:
        return list(map(list, zip(*self._table.to_pydict().values(), strict=True)))

    def __len__(self) -> int:
        return self.row_count

    def sample(self, rows: int | None = None) -> Self:
        """Other rows from the same model, free. By default there are as many as now."""
        return replace(self, row_count=read_rows(rows) or self.row_count, seed=secrets.randbits(53))

    def has_note(self, kind: NoteKind) -> bool:
        return any(note.kind is kind for note in self.notes)

    def with_note(self, note: Note) -> Self:
        return replace(self, notes=[*self.notes, note])

    def to_arrow(self) -> Any:
        """The rows as a `pyarrow.Table`."""
        return self._table

    def to_pandas(self) -> Any:
        """The rows as a `pandas.DataFrame`."""
        library("pandas")
        return self._table.to_pandas(integer_object_nulls=True)

    def to_polars(self) -> Any:
        """The rows as a `polars.DataFrame`."""
        return library("polars").from_arrow(self._table)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the rows, whole or not at all, as `.csv`, `.tsv`, `.csv.gz` or `.parquet`."""
        check_output(Path(path), ())
        save_table(self._table, Path(path))

    def as_result(self, most: int) -> Result:
        """The table as an answer with no intervals. If it has over `most` rows, that many are drawn in their place."""
        shown = self if self.row_count <= most else replace(self, row_count=most)
        cut = [Note(f"These are {most:,} rows in place of {self.row_count:,}.", NoteKind.LEFT_OUT)] * (
            shown is not self
        )
        types = self.types
        spans: list[Any] = [[None] * len(types)] * shown.row_count
        marks, notes = [False] * shown.row_count, [*self.notes, *cut]
        return Result(self.id, self.columns, shown.rows, spans, marks, self.epsilon, 0.0, MECHANISM, notes, types=types)

    def __str__(self) -> str:
        return f"{self.as_result(_PREVIEW_ROWS)}\nA synthetic table of {self.row_count:,} rows, such as these."

    def _repr_html_(self) -> str:
        """What Jupyter shows."""
        return self.as_result(_PREVIEW_ROWS)._repr_html_().replace(" Intervals are at 95%.", "")

    def to_dict(self, most: int = MAX_ROWS) -> dict[str, Any]:
        """The table as strict JSON data, with at most that many rows."""
        data = self.as_result(most).to_dict()
        return self.summary() | {name: data[name] for name in ("rows", "notes", "note_kinds")}

    def summary(self) -> dict[str, Any]:
        """All but the rows, as strict JSON data."""
        fields = ("id", "epsilon", "delta", "columns", "types", "row_count", "relations")
        notes = {"notes": list(map(str, self.notes)), "note_kinds": [note.kind.value for note in self.notes]}
        return {name: getattr(self, name) for name in fields} | notes

    def to_stored(self) -> dict[str, Any]:
        """The model and not the rows, as JSON data for the ledger."""
        factors = [[each.columns, each.effects.tolist()] for each in self.fitted.factors]
        model = vars(self.fitted) | {"columns": list(map(asdict, self.fitted.columns)), "factors": factors}
        own = {"id": self.id, "epsilon": self.epsilon, "row_count": self.row_count, "seed": self.seed}
        return own | {"notes": [[str(note), note.kind.value] for note in self.notes], "model": model}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_stored`."""
        model, notes = stored["model"], [Note(text, NoteKind(kind)) for text, kind in stored["notes"]]
        parts = {
            "columns": [Distribution(**each) for each in model["columns"]],
            "factors": [Factor(tuple(columns), np.array(effects)) for columns, effects in model["factors"]],
        }
        return cls(stored["id"], stored["epsilon"], stored["row_count"], notes, Fitted(**model | parts), stored["seed"])

    @cached_property
    def _table(self) -> pa.Table:
        columns, generator, batches = self.fitted.columns, np.random.default_rng(self.seed), []
        model = Model([each.size for each in columns], self.fitted.factors)
        for start in range(0, self.row_count or 1, _BATCH):
            codes = model.sample(min(_BATCH, self.row_count - start), generator)
            arrays = [column.sample(bins, generator) for column, bins in zip(columns, codes, strict=True)]
            batches.append(pa.table(arrays, self.columns))
        return pa.concat_tables(batches)

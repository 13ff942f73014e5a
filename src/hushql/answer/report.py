"""The answers to several queries that were released together, for one charge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

from hushql.answer.result import Result
from hushql.answer.synthetic import SyntheticTable
from hushql.display.notebook import html_table, html_text
from hushql.display.notes import Note, NoteKind
from hushql.display.report.files import save
from hushql.display.report.wording import receipt
from hushql.display.text import marks_of


@dataclass(frozen=True)
class Report(Mapping[str, Result]):
    """Each query's `Result` by its name, in the order in which they were asked.

    `epsilon` and `delta` are what all of them cost together. A report of public tables alone is free, and has no `id`.
    """

    id: int | None
    epsilon: float
    delta: float
    answers: dict[str, Result]
    queries: dict[str, str]
    """Each query's SQL."""
    time: datetime
    """When the work on it began."""

    def __getitem__(self, name: str) -> Result:
        return self.answers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.answers)

    def __len__(self) -> int:
        return len(self.answers)

    def has_note(self, kind: NoteKind) -> bool:
        return any(each.has_note(kind) for each in self.values())

    def with_note(self, note: Note) -> Self:
        """The report, with that note on every answer."""
        return replace(self, answers={name: each.with_note(note) for name, each in self.items()})

    def __str__(self) -> str:
        return "\n\n".join(f"== {name} ==\n{each}" for name, each in self.items())

    def _repr_html_(self) -> str:
        """What Jupyter shows."""
        answers = "".join(f"<h4>{html_text(name)}</h4>{_table(each)}" for name, each in self.items())
        return f"<div>{answers}<p><small>{receipt(self)}{' Intervals are at 95%.' * bool(self.id)}</small></p></div>"

    def save(self, path: str | PathLike[str], title: str | None = None) -> None:
        """Writes the report, whole or not at all, as one page of `.html` or as an `.xlsx` workbook."""
        save(self, Path(path), title)

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON data, with each answer as `Result.to_dict` gives it."""
        answers = {name: each.to_dict() for name, each in self.items()}
        return {"id": self.id, "epsilon": self.epsilon, "delta": self.delta, "answers": answers}

    def to_stored(self) -> dict[str, Any]:
        """The whole report as JSON data that keeps each value's type, for the ledger."""
        answers = {name: each.to_stored() for name, each in self.items()}
        return {**vars(self), "answers": answers, "time": self.time.isoformat()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_stored`."""
        answers = {name: Result.from_stored(each) for name, each in stored["answers"].items()}
        fields: dict[str, Any] = {**stored, "answers": answers, "time": datetime.fromisoformat(stored["time"])}
        return cls(**fields)


def _table(result: Result) -> str:
    marks = marks_of(result.noisy, result.estimated)
    return html_table(result.columns, result.labelled_rows, result.intervals, result.has_noise, marks, result.notes)


Answer = Result | Report | SyntheticTable
"""What a charge buys."""


def read_stored(stored: dict[str, Any]) -> Answer:
    """What the ledger keeps for a charge: one query's answer, a report, or a synthetic table."""
    if "model" in stored:
        return SyntheticTable.from_stored(stored)
    return Report.from_stored(stored) if "answers" in stored else Result.from_stored(stored)

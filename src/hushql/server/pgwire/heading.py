"""The columns of an answer. A client may be told them before the query runs, and the answer must then keep to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from hushql.answer.result import Result
from hushql.display.text import distinct_names
from hushql.server.pgwire.problems import NOT_SUPPORTED, Problem


@dataclass(frozen=True)
class Heading:
    names: Sequence[str]
    kinds: Sequence[str]
    measured: Sequence[int] = ()
    """The positions of the columns whose intervals follow the query's own columns."""
    marks: Sequence[str] = ()
    """The fields of a `Result` that come last."""

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column's name and kind, with the names that `--format csv` gives."""
        names = distinct_names(self.names)
        added = [*(f"{names[each]}_{end}" for each in self.measured for end in ("low", "high")), *self.marks]
        kinds = [*self.kinds, *(self.kinds[each] for each in self.measured for _ in range(2))]
        all_names = [*self.names, *distinct_names(added, taken=self.names)]
        return list(zip(all_names, kinds + ["boolean"] * len(self.marks), strict=True))

    def fitted_to(self, result: Result) -> Self:
        """With just the intervals and marks that the answer turned out to have, if any were asked for."""
        if not self.marks:
            return self
        measured = [place for place in range(len(self.names)) if any(row[place] for row in result.intervals)]
        return replace(self, measured=measured, marks=["noisy", *["estimated"] * any(result.estimated)])

    def check_holds(self, kinds: Sequence[str]) -> None:
        """Raises unless columns of those kinds can be sent as these. The policy may have changed between the two."""
        if len(kinds) != len(self.kinds) or any(
            own not in (kind, "text") and not (own in ("numeric", "double") and kind in ("numeric", "double", "bigint"))
            for own, kind in zip(self.kinds, kinds, strict=True)
        ):
            raise Problem(NOT_SUPPORTED, "The statement's columns have changed.", "Prepare it again.")

    def rows_of(self, result: Result) -> Iterator[list[Any]]:
        marks = [getattr(result, each) for each in self.marks]
        for row, spans, *marked in zip(result.rows, result.intervals, *marks, strict=True):
            yield [*row, *(end for place in self.measured for end in spans[place] or (None, None)), *marked]

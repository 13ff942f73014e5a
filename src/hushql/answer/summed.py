"""A table that was not measured, but is added up from one with more keys."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from hushql.algebra.expressions import Column
from hushql.algebra.tables import table_of
from hushql.algebra.types import BOOLEAN
from hushql.answer.balance import sums_by
from hushql.answer.denoise import Floats
from hushql.answer.draws import ReleasedTable
from hushql.core.bounding.rounds import Finding
from hushql.core.request import NoisySums, Request


class SummedTable(ReleasedTable):
    def __init__(
        self, request: Request, rows: pa.Table, findings: Mapping[Column, Finding], source: ReleasedTable
    ) -> None:
        """`rows` has the keys. Every other column is filled in from the source."""
        super().__init__(request, rows, findings)
        numbers = {key: number for number, key in enumerate(self.keys(request.keys))}
        self.source = source
        self.groups = np.array([numbers[key] for key in source.keys(request.keys)], dtype=np.intp)
        """For each of the source's cells, the cell here that it adds to."""
        columns: dict[Column, Floats] = {}
        for total in request.totals:
            columns |= {part: self.added(source[part]) for part in total.parts}
            columns[total.noise_column] = np.sqrt(self.added(source[total.noise_column] ** 2))
            columns |= {x: np.full(self.cells, source.first(x)) for x in (total.bound_column, total.too_few_column)}
        measured = request.heading[len(request.keys) :]
        arrays = (pa.array(columns[each].astype(bool if each.type == BOOLEAN else float)) for each in measured)
        self.rows = self.shown = table_of([*rows.columns[: len(request.keys)], *arrays], self.cells)

    def added(self, values: Floats) -> Floats:
        return sums_by(self.groups, values[:, None], self.cells)[:, 0]

    def follow_source(self) -> None:
        """Shows the sums of what the source shows."""
        for part in self.noisy_columns:
            self.show(part, self.added(self.source.as_shown(part)))

    def own_draws(self, total: NoisySums, count: int) -> dict[Column, Floats]:
        drawn = self.source.joint_draws(count)
        drawn = drawn if total.parts.keys() <= drawn.keys() else self.source.own_draws(total, count)
        return {part: sums_by(self.groups, drawn[part], self.cells) for part in total.parts}

"""From a table to a k-anonymous copy that has been verified and shuffled."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from hushql.anonymity.built import built
from hushql.anonymity.coding import names_in
from hushql.anonymity.datafly import datafly
from hushql.anonymity.hierarchy import Hierarchy, Tree, fitted
from hushql.anonymity.hierarchy_files import Hierarchies, trees_for
from hushql.anonymity.lattice import Lattice
from hushql.anonymity.model import SLACK, Model
from hushql.anonymity.mondrian import mondrian
from hushql.anonymity.optimal import optimal
from hushql.anonymity.recoding import Recoded, at_level, staying
from hushql.anonymity.report import Anonymized, Risk
from hushql.anonymity.risk import Names, columns_of, measured
from hushql.errors import EngineError, Error
from hushql.files.frames import from_frame, like

ALGORITHMS = ("optimal", "datafly", "mondrian")
SUPPRESS, TIME_LIMIT = Fraction(1, 20), 60
_SAMPLE = 20_000


def anonymize(
    data: Any,
    qi: Names,
    k: int,
    hierarchies: Hierarchies = None,
    suppress: float | None = None,
    algorithm: str = "optimal",
    sensitive: str | None = None,
    l: int | None = None,  # noqa: E741
    t: float | None = None,
    drop: Names = (),
    time_limit: float = TIME_LIMIT,
) -> Anonymized:
    """A copy of a pandas, Polars or Arrow table in which at least k rows share each combination of `qi`.

    `hierarchies` is a folder, or maps columns to files or to lines. `suppress` is the largest share of the rows
    that may be left out: by default 0.05, or k rows for Datafly.
    """
    return Job(data, qi, hierarchies, sensitive, drop).run(k, algorithm, suppress, l, t, time_limit)


class Job:
    """One table with its hierarchies, for any number of runs."""

    def __init__(self, data: Any, qi: Names, hierarchies: Hierarchies, sensitive: str | None, drop: Names) -> None:
        self._data, table = data, from_frame(data, "The data")
        self._columns, self._sensitive = columns_of(table, qi, sensitive)
        self._names = [each.name for each in self._columns]
        dropped = names_in(table, drop, "a column to drop")
        if both := [
            name for name in dropped if name in self._names or (self._sensitive and name == self._sensitive.name)
        ]:
            raise Error(f"{both[0]} is to be dropped, so it cannot also be a quasi-identifier or sensitive.")
        self._table, trees = table.drop_columns(dropped), trees_for(hierarchies, self._names, table.column_names)
        self._given = {each.name: fitted(trees[each.name], each) for each in self._columns if each.name in trees}

    @cached_property
    def built_trees(self) -> dict[str, Tree]:
        return {each.name: built(each) for each in self._columns if each.name not in self._given}

    @cached_property
    def _hierarchies(self) -> list[Hierarchy]:
        return [self._given.get(each.name) or fitted(self.built_trees[each.name], each) for each in self._columns]

    @cached_property
    def _before(self) -> Risk:
        return measured(self._columns, self._sensitive)

    def run(
        self,
        k: int,
        algorithm: str,
        suppress: float | None,
        l: int | None,  # noqa: E741
        t: float | None,
        seconds: float,
    ) -> Anonymized:
        model, rows = self._model(k, l, t), self._table.num_rows
        if algorithm not in ALGORITHMS:
            raise Error(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {str(algorithm)[:40]!r}.")
        if not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf):
            raise Error(f"The time limit must be a number of seconds above 0, not {seconds!r}.")
        if suppress is not None and not (isinstance(suppress, Real) and 0 <= float(suppress) <= 1):
            raise Error(f"suppress is a share of the rows from 0 to 1, such as 0.05 for 5%, not {suppress!r}.")
        limit = min(rows - 1, math.floor(rows * (SUPPRESS if suppress is None else Fraction(str(float(suppress))))))
        levels, proven = None, None
        if algorithm == "mondrian":
            recoded = mondrian([self._given.get(each.name, each) for each in self._columns], model)
            kept = np.ones(rows, dtype=np.bool_)
        else:
            # Columns with many values go first, which leaves the fewest rows for the many later steps.
            order = sorted(range(len(self._names)), key=lambda i: -len(self._columns[i].values))
            lattice, places = Lattice([self._hierarchies[i] for i in order], model), np.argsort(order).tolist()
            if algorithm == "datafly":
                chosen = datafly(lattice, min(k, rows - 1 if suppress is None else limit), places)
            else:
                found = optimal(lattice, limit, float(seconds))
                chosen, proven = found.levels, found.proven
            levels = {name: chosen[place] for name, place in zip(self._names, places, strict=True)}
            recoded = [at_level(each, levels[each.column.name]) for each in self._hierarchies]
            kept = staying(recoded, model)
        output, after = self._output(recoded, kept, model)
        cells, suppressed = rows * len(recoded), rows - output.num_rows
        picked = [each.picks[kept] for each in recoded]
        loss = sum(float(each.losses[picks].sum()) for each, picks in zip(recoded, picked, strict=True))
        height = sum(float(each.heights[picks].sum()) for each, picks in zip(recoded, picked, strict=True))
        return Anonymized(
            table=like(self._data, output),
            k=int(k),
            algorithm=algorithm,
            levels=levels,
            suppressed=suppressed,
            loss=loss / cells + suppressed / rows,
            precision=1 - height / cells - suppressed / rows,
            distortion=height / (output.num_rows * len(recoded)),
            proven=proven,
            before=self._before,
            after=after,
            notes=list(self._notes(output, algorithm, proven, model)),
        )

    def _model(self, k: int, l: int | None, t: float | None) -> Model:  # noqa: E741
        rows, sensitive = self._table.num_rows, self._sensitive
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= rows:
            raise Error(f"k must be a whole number from 1 to {rows:,}, the number of rows, not {k!r}.")
        if l is None and t is None:
            return Model(int(k))
        if sensitive is None:
            raise Error("l and t protect a sensitive column. Say which one.")
        if l is not None and not (isinstance(l, Integral) and 1 <= int(l) <= sensitive.present):
            raise Error(
                f"l must be a whole number from 1 to {sensitive.present:,}, the number of different values of "
                f"{sensitive.name}, not {l!r}."
            )
        if t is not None and not (isinstance(t, Real) and 0 <= float(t) <= 1):
            raise Error(f"t must be a distance from 0 to 1, such as 0.2, not {t!r}.")
        return Model(int(k), sensitive, l, t)

    def _output(self, recoded: Sequence[Recoded], kept: Any, model: Model) -> tuple[pa.Table, Risk]:
        """Measured again from its own values, so that no fault in a search can let a bad table out."""
        order = np.random.default_rng().permutation(np.flatnonzero(kept))
        columns = {name: each.labels.take(each.picks[order]) for name, each in zip(self._names, recoded, strict=True)}
        names = self._table.column_names
        output = pa.table(
            [columns[name] if name in columns else self._table[name].take(order) for name in names], names
        )
        after = measured(*columns_of(output, self._names, self._sensitive.name if self._sensitive else None))
        too_far = model.t is not None and (after.t or 0) > model.t + 100 * SLACK
        if after.k < model.k or (after.l or 0) < (model.l or 0) or too_far:
            raise EngineError("The result failed its own check, and is withheld. This is a fault; please report it.")
        return output, after

    def _notes(self, output: pa.Table, algorithm: str, proven: bool | None, model: Model) -> Iterator[str]:
        if proven is False:
            yield "The time limit ended the search. This is the best that it found, and is not proven optimal."
        if algorithm != "mondrian" and self.built_trees:
            yield (
                f"Hierarchies were built for {', '.join(self.built_trees)}. To edit them, write them out with "
                "--write-hierarchies DIR, and then use --hierarchies DIR."
            )
        sample = output.slice(0, _SAMPLE).drop_columns(self._names)
        plain = (name for name in sample.column_names if not pa.types.is_nested(sample[name].type))
        if sample.num_rows >= 20 and (loose := [n for n in plain if len(sample[n].unique()) > 0.9 * sample.num_rows]):
            yield f"{', '.join(loose)} differs in nearly every row, and is copied as it is. If it identifies, drop it."
        if self._sensitive and model.sensitive is None:
            yield f"With no l or t, {self._sensitive.name} is measured but not protected."

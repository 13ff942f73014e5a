"""Makes a k-anonymous copy of a table, shuffles it and verifies it."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from hushql.engines.files.frames import from_frame, like
from hushql.errors import EngineError, Error
from hushql.owner.anonymity.built import build_tree
from hushql.owner.anonymity.coding import Mask, classes_of, names_in
from hushql.owner.anonymity.hierarchy import Hierarchy, Tree, fit_tree
from hushql.owner.anonymity.hierarchy_files import Hierarchies, trees_for
from hushql.owner.anonymity.identifiers import Identifier, identifiers, linking_columns, unit_advice
from hushql.owner.anonymity.lattice import Lattice, Levels, Suppressed
from hushql.owner.anonymity.model import SLACK, Model, diversity, tally_sensitive
from hushql.owner.anonymity.mondrian import mondrian
from hushql.owner.anonymity.optimal import optimal
from hushql.owner.anonymity.people import count_people, renumbered
from hushql.owner.anonymity.recoding import Recoded, at_level, kept_rows
from hushql.owner.anonymity.report import Anonymized, Risk
from hushql.owner.anonymity.risk import Names, columns_of, measure_risk, unit_note

ALGORITHMS = ("optimal", "datafly", "mondrian")
SUPPRESS, TIME_LIMIT = Fraction(1, 20), 60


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
    unit: str | None = None,
    renumber: bool = False,
) -> Anonymized:
    """A copy of a pandas, Polars or Arrow table in which at least k rows share each combination of `qi`.

    `hierarchies` is a folder, or maps columns to files or to lines. `suppress` is the largest share of the rows
    that may be left out: by default 0.05, or k rows for Datafly.

    `unit` is the column that says whose each row is. With it, each combination has at least k different people, and
    `suppress` also limits the share of people who lose all their rows. That column is left out of the copy, unless
    `renumber` asks for random numbers in its place, which differ from class to class.
    """
    return Job(data, qi, hierarchies, sensitive, drop, unit, renumber).run(k, algorithm, suppress, l, t, time_limit)


class Job:
    """One table with its hierarchies, which can be anonymized several times with different settings."""

    def __init__(
        self,
        data: Any,
        qi: Names,
        hierarchies: Hierarchies,
        sensitive: str | None,
        drop: Names,
        unit: str | None,
        renumber: bool,
    ) -> None:
        self._data, table = data, from_frame(data, "The data")
        self._input = columns_of(table, qi, sensitive, unit)
        self._columns, self._sensitive, self._unit = self._input.qi, self._input.sensitive, self._input.unit
        self._names = [each.name for each in self._columns]
        dropped = names_in(table, drop, "a column to drop")
        needed = {each.name for each in (*self._columns, self._sensitive) if each}
        if both := [name for name in dropped if name in needed]:
            raise Error(f"{both[0]} is to be dropped, so it cannot also be a quasi-identifier or sensitive.")
        if renumber and (self._unit is None or self._unit.name in dropped):
            raise Error("Only the unit is renumbered. Name its column with --unit, and do not drop it.")
        self._renumber, self._people = renumber, count_people(self._unit.people) if self._unit else table.num_rows
        self._suspects = identifiers(table, self._input.accounted_for)
        left_out = {*dropped, *([self._unit.name] if self._unit else [])}
        self._table, trees = table.drop_columns(list(left_out)), trees_for(hierarchies, self._names, table.column_names)
        self._given = {each.name: fit_tree(trees[each.name], each) for each in self._columns if each.name in trees}

    @cached_property
    def built_trees(self) -> dict[str, Tree]:
        return {each.name: build_tree(each) for each in self._columns if each.name not in self._given}

    @cached_property
    def _hierarchies(self) -> list[Hierarchy]:
        return [self._given.get(each.name) or fit_tree(self.built_trees[each.name], each) for each in self._columns]

    @cached_property
    def _before(self) -> Risk:
        return measure_risk(self._input, self._suspects)

    @cached_property
    def _most_diversity(self) -> int:
        """The l of the whole table, taken as one class."""
        assert self._sensitive
        rows, classes = self._input.rows, np.zeros_like(self._sensitive.codes)
        return int(diversity(classes, rows, tally_sensitive(classes, rows, self._sensitive), self._sensitive)[0])

    @cached_property
    def _linking(self) -> list[str]:
        """The copied columns whose values show which rows are one person's."""
        return list(linking_columns(self._table, self._names, self._unit.people)) if self._unit else []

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
        share = None if suppress is None else Fraction(str(float(suppress)))
        entries = replace(self._input.rows, secrets=model.sensitive.codes if model.sensitive else None)
        levels, proven = None, None
        if algorithm == "mondrian":
            recoded = mondrian([self._given.get(each.name, each) for each in self._columns], entries, model)
            kept = np.ones(rows, dtype=np.bool_)
        else:
            # Columns with many values go first, which leaves the fewest rows for the many later steps.
            order = sorted(range(len(self._names)), key=lambda i: -len(self._columns[i].values))
            lattice, places = Lattice([self._hierarchies[i] for i in order], entries, model), np.argsort(order).tolist()
            if algorithm == "datafly":
                most = Fraction(model.k, self._people)
                chosen = _datafly(lattice, self._limit(most if share is None else min(most, share)), places)
            else:
                chosen, proven = optimal(lattice, self._limit(SUPPRESS if share is None else share), float(seconds))
            levels = {name: chosen[place] for name, place in zip(self._names, places, strict=True)}
            recoded = [at_level(each, levels[each.column.name]) for each in self._hierarchies]
            kept = kept_rows(recoded, entries, model)
        output, after, suspects = self._copy(recoded, kept, model)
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
            notes=[*self._notes(algorithm, proven, model, after), *self._identity_notes(suspects)],
            unit=after.unit,
            suppressed_people=self._people - count_people(self._unit.people[kept]) if self._unit else None,
        )

    def _limit(self, share: Fraction) -> Suppressed:
        """The most that may be suppressed: that share of the rows and of the people, but never all the rows."""
        rows = self._table.num_rows
        return Suppressed(min(rows - 1, math.floor(rows * share)), math.floor(self._people * share))

    def _model(self, k: int, l: int | None, t: float | None) -> Model:  # noqa: E741
        sensitive, counted = self._sensitive, f"people in {self._unit.name}" if self._unit else "rows"
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= self._people:
            raise Error(f"k must be a whole number from 1 to {self._people:,}, the number of {counted}, not {k!r}.")
        if l is None and t is None:
            return Model(int(k))
        if sensitive is None:
            raise Error("l and t protect a sensitive column. Say which one.")
        if l is not None and not (isinstance(l, Integral) and 1 <= int(l) <= self._most_diversity):
            raise Error(
                f"l must be a whole number from 1 to {self._most_diversity:,}, the number of different values of "
                f"{sensitive.name}{' when each person gives one' if self._unit else ''}, not {l!r}."
            )
        if t is not None and not (isinstance(t, Real) and 0 <= float(t) <= 1):
            raise Error(f"t must be a distance from 0 to 1, such as 0.2, not {t!r}.")
        return Model(int(k), sensitive, l, t)

    def _copy(self, recoded: Sequence[Recoded], kept: Mask, model: Model) -> tuple[pa.Table, Risk, list[Identifier]]:
        """Build the shuffled copy, and return it with its risk and its possible identifiers.

        The copy is measured from its own values, and withheld if it fails the model. So a fault in a search cannot let
        a bad table out.
        """
        order = np.random.default_rng().permutation(np.flatnonzero(kept))
        columns = {name: each.labels.take(each.picks[order]) for name, each in zip(self._names, recoded, strict=True)}
        names = self._table.column_names
        output = pa.table(
            [columns[name] if name in columns else self._table[name].take(order) for name in names], names
        )
        unit = replace(self._unit, people=self._unit.people[order]) if self._unit else None
        sensitive = self._sensitive.name if self._sensitive else None
        own = replace(columns_of(output, self._names, sensitive, None), unit=unit)
        suspects = identifiers(output, self._names)
        after = measure_risk(own, suspects)
        checked = measure_risk(own, stars_are_a_class=True) if after.suppressed_rows else after
        too_far = model.t is not None and (checked.t or 0) > model.t + 100 * SLACK
        if checked.k < model.k or (checked.l or 0) < (model.l or 0) or too_far:
            raise EngineError("The result failed its own check, and is withheld. This is a fault; please report it.")
        if unit and self._renumber:
            numbers = renumbered(classes_of([each.codes for each in own.qi]), unit.people)
            output = output.append_column(unit.name, numbers)
        return output, after, suspects

    def _notes(self, algorithm: str, proven: bool | None, model: Model, after: Risk) -> Iterator[str]:
        if proven is False:
            yield "The time limit ended the search. This is the best that it found, and is not proven optimal."
        if algorithm != "mondrian" and self.built_trees:
            yield (
                f"Hierarchies were built for {', '.join(self.built_trees)}. To edit them, write them out with "
                "--write-hierarchies DIR, and then use --hierarchies DIR."
            )
        if not after.classes:
            yield "Every quasi-identifier became * in every row. A lower k, or more suppression, may keep some detail."
        if self._sensitive and model.sensitive is None:
            yield f"With no l or t, {self._sensitive.name} is measured but not protected."

    def _identity_notes(self, suspects: Sequence[Identifier]) -> Iterator[str]:
        """Warn of the copied columns that may identify, and say what k counts."""
        reasons = {each.name: each.reason for each in suspects}
        for name, reason in (reasons | dict.fromkeys(self._linking, "links the rows of one person")).items():
            yield (
                f"{name} {reason}, and is copied as it is. If it identifies people, k does not protect them: "
                f"leave it out with --drop {shlex.quote(name)}."
            )
        if self._unit is None:
            # A column that is dropped still shows that one person has several rows.
            yield from unit_advice(self._suspects)
            return
        yield unit_note(self._unit)
        if self._renumber:
            yield f"{self._unit.name} holds random numbers, which link a person's rows within each class."
        else:
            yield f"{self._unit.name} is left out of the copy, since it would identify people and link their rows."


def _datafly(lattice: Lattice, limit: Suppressed, priority: Sequence[int]) -> Levels:
    """Sweeney's heuristic: raises the column with the most different values until no more than `limit` is suppressed.

    Of columns that tie, the first in `priority` is raised.
    """
    levels = [0] * len(lattice.top)
    while not lattice.evaluate(tuple(levels))[0].within(limit):
        open_columns = (i for i in priority if levels[i] < lattice.top[i])
        levels[max(open_columns, key=lambda i: len(lattice.hierarchies[i].levels[levels[i]].labels))] += 1
    return tuple(levels)

"""How identifiable a table's rows are, to someone who knows their quasi-identifiers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushql.engines.files.frames import from_frame
from hushql.errors import DataError, Error
from hushql.owner.anonymity.coding import Coded, Mask, classes_of, coded, is_text, names_in
from hushql.owner.anonymity.identifiers import Identifier, identifiers, unit_advice
from hushql.owner.anonymity.model import Rows, distances, diversity, tally_sensitive
from hushql.owner.anonymity.people import NOBODY, UnitColumn, count_people, unit_of
from hushql.owner.anonymity.report import FEW, Risk

Names = str | Iterable[str]


@dataclass(frozen=True)
class Columns:
    """The columns of a table that its anonymity depends on."""

    qi: list[Coded]
    sensitive: Coded | None
    unit: UnitColumn | None

    @cached_property
    def rows(self) -> Rows:
        secrets, people = self.sensitive.codes if self.sensitive else None, self.unit.people if self.unit else None
        return Rows(np.ones(len(self.qi[0].codes)), secrets, people)

    @property
    def accounted_for(self) -> list[str]:
        """The names of the columns that need no warning if they look like identifiers."""
        return [each.name for each in (*self.qi, self.unit) if each]


def risk(data: Any, qi: Names, sensitive: str | None = None, unit: str | None = None) -> Risk:
    """Measure the classes of a pandas, Polars or Arrow table. A missing value is a value like any other.

    A class's size is its number of rows, or with `unit` the number of different people that this column names.
    A row whose quasi-identifiers are all `*` is suppressed, and is in no class.
    """
    table = from_frame(data, "The data")
    columns = columns_of(table, qi, sensitive, unit)
    suspects = identifiers(table, columns.accounted_for)
    found = measure_risk(columns, suspects)
    return replace(found, notes=list(_notes(found, columns.unit, suspects)))


def columns_of(table: pa.Table, qi: Names, sensitive: str | None, unit: str | None) -> Columns:
    """Find the named columns, and check that none is given two roles."""
    if not isinstance(qi, Iterable) or not (names := names_in(table, qi, "a quasi-identifier")):
        raise Error("Name at least one quasi-identifier: a column that an outsider could know, such as age or town.")
    secrets = names_in(table, sensitive or [], "sensitive")
    if len(secrets) > 1 or set(secrets) & set(names):
        raise Error("The sensitive column must be one column, and not a quasi-identifier.")
    units = names_in(table, unit, "the unit") if isinstance(unit, Iterable) else []
    if unit is not None and len(units) != 1:
        raise Error("The unit must be one column, which says whose each row is, such as customer_id.")
    if units and units[0] in names + secrets:
        raise Error(
            f"{units[0]} is the unit, so it cannot also be a quasi-identifier or sensitive. It names each person "
            "outright, and is not shared. Give it only as the unit."
        )
    if not table.num_rows:
        raise DataError("The table has no rows.")
    return Columns(
        [coded(table, name) for name in names],
        coded(table, secrets[0]) if secrets else None,
        unit_of(table, units[0]) if units else None,
    )


def measure_risk(columns: Columns, suspects: Sequence[Identifier] = (), stars_are_a_class: bool = False) -> Risk:
    """The figures of a table, without notes.

    A suppressed row could be anyone's, so it is left out of the figures. If all rows are suppressed, the sizes and the
    risks are those of the whole table, since that is what each row hides in. With `stars_are_a_class` the
    suppressed rows are measured as a class, which is how `anonymize` checks a class that it took to the root.
    """
    starred = np.logical_and.reduce([_starred(each) for each in columns.qi])
    counted = np.ones_like(starred) if stars_are_a_class or starred.all() else ~starred
    classes, rows = classes_of([each.codes for each in columns.qi]), columns.rows
    if starred.any():
        # Where they are counted, suppressed rows are one class however their stars are written.
        classes, rows = classes_of([np.where(starred, 0, classes + 1)[counted]]), rows.take(counted)
    sizes, lengths = rows.sizes(classes), np.bincount(classes)
    least_diverse = furthest = None
    if columns.sensitive:
        sensitive, whole = _without_stars(columns.sensitive, ~counted)
        rows = replace(rows, secrets=sensitive.codes[counted[whole]])
        tally = tally_sensitive(classes, rows, sensitive)
        least_diverse = int(diversity(classes, rows, tally, sensitive).min())
        furthest = max(0.0, float(distances(tally, sensitive.counts, sensitive, len(sizes)).max()))
    return Risk(
        rows=len(starred),
        k=int(sizes.min()),
        classes=0 if starred.all() else len(sizes),
        median_class=float(np.median(sizes)),
        largest_class=int(sizes.max()),
        unique_rows=int(lengths[sizes == 1].sum()),
        rows_at_risk=int(lengths[sizes < FEW].sum()),
        highest_risk=1 / int(sizes.min()),
        average_risk=float((lengths / sizes).sum() / len(classes)),
        l=least_diverse,
        t=furthest,
        suppressed_rows=int(starred.sum()),
        unit=columns.unit.name if columns.unit else None,
        rows_without_unit=int((columns.unit.people == NOBODY).sum()) if columns.unit else None,
        identifiers=tuple(each.name for each in suspects),
    )


def _starred(column: Coded) -> Mask:
    """Which rows hold `*`, or a code that is masked whole, such as `*****`."""
    if not is_text(column.values.type):
        return np.zeros(len(column.codes), dtype=np.bool_)
    stars = pc.match_substring_regex(column.values, r"^\s*\*+\s*$").fill_null(False)
    return np.asarray(stars.to_numpy(zero_copy_only=False)[column.codes])


def _without_stars(sensitive: Coded, suppressed: Mask) -> tuple[Coded, Mask]:
    """The sensitive column without the rows in which it is suppressed too, and which rows it still has.

    A column of numbers that was text only because of those stars is numbers again, so that t respects their order.
    """
    shown = ~(suppressed & _starred(sensitive))
    if shown.all():
        return sensitive, shown
    values = sensitive.values.take(sensitive.codes[shown])
    with suppress(pa.ArrowInvalid):
        values = values.cast(pa.float64())
    return coded(pa.table({sensitive.name: values}), sensitive.name), shown


def unit_note(unit: UnitColumn) -> str:
    """Say how many people there are, and what becomes of rows with no unit."""
    note = f"k counts people, and {unit.name} names {count_people(unit.people):,}."
    if unnamed := int((unit.people == NOBODY).sum()):
        note += f" It is missing in {unnamed:,} row(s), which add nobody to their classes."
    return note


def _notes(found: Risk, unit: UnitColumn | None, suspects: Sequence[Identifier]) -> Iterator[str]:
    for each in suspects:
        yield f"{each.name} {each.reason}. If it identifies people, they are at risk whatever these figures say."
    yield from [unit_note(unit)] if unit else unit_advice(suspects)
    if not found.classes:
        yield "Every quasi-identifier is * in every row, so there are no classes. The sizes are the whole table's."
    elif found.suppressed_rows:
        yield f"{found.suppressed_rows:,} row(s) have * for every quasi-identifier. They count as suppressed."

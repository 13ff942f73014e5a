"""How identifiable a table's rows are, to someone who knows their quasi-identifiers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hushql.anonymity.coding import Coded, classes_of, coded, names_in
from hushql.anonymity.model import distances, diversity, mix_of
from hushql.anonymity.report import FEW, Risk
from hushql.errors import DataError, Error
from hushql.files.frames import from_frame

Names = str | Iterable[str]


def risk(data: Any, qi: Names, sensitive: str | None = None) -> Risk:
    """For a pandas, Polars or Arrow table. A missing value is a value like any other."""
    return measured(*columns_of(from_frame(data, "The data"), qi, sensitive))


def columns_of(table: Any, qi: Names, sensitive: str | None) -> tuple[list[Coded], Coded | None]:
    if not isinstance(qi, Iterable) or not (names := names_in(table, qi, "a quasi-identifier")):
        raise Error("Name at least one quasi-identifier: a column that an outsider could know, such as age or town.")
    secrets = names_in(table, sensitive or [], "sensitive")
    if len(secrets) > 1 or set(secrets) & set(names):
        raise Error("The sensitive column must be one column, and not a quasi-identifier.")
    if not table.num_rows:
        raise DataError("The table has no rows.")
    return [coded(table, name) for name in names], coded(table, secrets[0]) if secrets else None


def measured(columns: Sequence[Coded], sensitive: Coded | None) -> Risk:
    classes = classes_of([each.codes for each in columns])
    sizes, rows = np.bincount(classes), len(classes)
    least_diverse = furthest = None
    if sensitive:
        mix = mix_of(classes, sensitive.codes, None, sensitive)
        least_diverse = int(diversity(mix, sensitive, len(sizes)).min())
        furthest = max(0.0, float(distances(mix, sensitive.counts, sensitive, len(sizes)).max()))
    return Risk(
        rows=rows,
        k=int(sizes.min()),
        classes=len(sizes),
        median_class=float(np.median(sizes)),
        largest_class=int(sizes.max()),
        unique_rows=int((sizes == 1).sum()),
        rows_at_risk=int(sizes[sizes < FEW].sum()),
        highest_risk=1 / int(sizes.min()),
        average_risk=len(sizes) / rows,
        l=least_diverse,
        t=furthest,
    )

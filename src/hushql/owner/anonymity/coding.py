"""Encodes columns as small whole numbers, and groups rows into classes by those codes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushql.engines.files.headers import find
from hushql.errors import DataError, Error, suggestion

Codes = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Coded:
    name: str
    values: pa.Array
    """Each value once and in order. The last is NULL if any row is missing."""
    codes: Codes

    @cached_property
    def listed(self) -> list[Any]:
        return list(self.values.to_pylist())

    @property
    def present(self) -> int:
        """How many of the values are not NULL."""
        return int(len(self.values) - self.values.null_count)

    @property
    def is_number(self) -> bool:
        return is_numeric(self.values.type)

    @property
    def is_temporal(self) -> bool:
        return bool(pa.types.is_date(self.values.type) or pa.types.is_timestamp(self.values.type))

    @property
    def counts(self) -> Floats:
        return np.bincount(self.codes).astype(np.float64)


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def stored(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that Arrow can compare. UUIDs, for example, become their bytes."""
    return column.cast(getattr(column.type, "storage_type", column.type))


def coded(table: pa.Table, name: str) -> Coded:
    column = table[name].combine_chunks()
    if pa.types.is_floating(column.type):
        # NaN is a missing value, and adding zero makes one value of 0.0 and -0.0.
        column = pc.if_else(pc.is_nan(column), None, pc.add(column, pa.scalar(0, column.type)))
    try:
        encoded = column.dictionary_encode(null_encoding="encode")
        order = pc.sort_indices(encoded.dictionary).to_numpy()
    except pa.ArrowNotImplementedError:
        raise DataError(f"Column {name} holds {column.type}, by which rows cannot be grouped. Make it text.") from None
    return Coded(name, encoded.dictionary.take(order), np.argsort(order)[encoded.indices.to_numpy()])


def names_in(table: pa.Table, given: str | Iterable[str], role: str) -> list[str]:
    """Find the named columns, ignoring case, spaces and the kind of dash. One text may list several, with commas."""
    found = []
    for item in [given] if isinstance(given, str) else map(str, given):
        for name in [item] if find(item, table.column_names) else filter(str.strip, item.split(",")):
            if (known := find(name, table.column_names)) is None:
                raise Error(
                    f"The table has no column {name!r}, given as {role}. {suggestion(name, table.column_names)}"
                )
            found.append(known)
    return list(dict.fromkeys(found))


def dense(keys: Codes, size: int) -> tuple[Codes, Codes]:
    """Numbers the different keys from 0, in order. Returns each row's number, and each number's key."""
    if size > 8 * len(keys):
        known, numbers = np.unique(keys, return_inverse=True)
        return numbers, known
    seen = np.zeros(size, dtype=np.bool_)
    seen[keys] = True
    known, places = np.flatnonzero(seen), np.empty(size, dtype=np.intp)
    places[known] = np.arange(len(known))
    return places[keys], known


def classes_of(columns: Sequence[Codes]) -> Codes:
    """Each row's class. Classes are numbered from 0, with one for each combination of codes."""
    keys, size = np.zeros(len(columns[0]), dtype=np.intp), 1
    for codes in columns:
        width = int(codes.max(initial=0)) + 1
        if size * width >= 2**62:
            keys, known = dense(keys, size)
            size = len(known)
        keys, size = keys * width + codes, size * width
    return dense(keys, size)[0]


def first_rows(classes: Codes) -> Codes:
    """One row of each class."""
    rows = np.empty(int(classes.max(initial=-1)) + 1, dtype=np.intp)
    rows[classes] = np.arange(len(classes))
    return rows

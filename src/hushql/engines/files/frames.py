"""pandas, Polars and Arrow tables, as plain Arrow and back."""

import json
from collections.abc import Container
from typing import Any

import numpy as np
import pyarrow as pa

from hushql.algebra.aggregates import NARROW_DIGITS
from hushql.errors import DataError


def _library(frame: Any) -> str:
    return next((name for kind in type(frame).__mro__ if (name := kind.__module__.partition(".")[0]) in _OWN), "")


_CATEGORIES = b"hushql.categories"
_FROM_OBJECTS = b"hushql.objects"
_AS_JSON = "\0"
"""Starts the name of a column's second form. No name of a column has it."""
_NESTED = (dict, list, tuple, set, np.ndarray)
_OWN = ("pandas", "polars")
_PLAINER = {
    "null": pa.large_string(),
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "halffloat": pa.float32(),
}


def from_frame(frame: Any, what: str, with_json: bool = False) -> pa.Table:
    """Converts a frame to Arrow without its index, metadata or dictionaries, which could hold more than the rows do.

    All that is kept of them is the order of text categories, for `ordered_categories`. `like` drops that too.
    `with_json` keeps a second form of each column that has Python dictionaries or lists, for `as_declared`.
    """
    objects, texts = set[str](), dict[str, pa.Array]()
    if _library(frame) == "pandas" and hasattr(frame, "columns"):
        names, columns = list(map(str, frame.columns)), [_from_series(series) for _, series in frame.items()]
        for name, series in ((str(name).strip(), each) for name, each in frame.items() if each.dtype == object):
            objects.add(name)
            if with_json and any(isinstance(each, _NESTED) for each in series):
                texts[_AS_JSON + name] = _from_series(type(series)(list(map(_as_json, series)), dtype=object))
    else:
        frame = frame.collect() if _library(frame) == "polars" and hasattr(frame, "collect") else frame
        try:
            table = frame.to_arrow() if _library(frame) == "polars" else pa.table(frame)
            names, columns = table.column_names, table.columns
        except (TypeError, ValueError, AttributeError, pa.ArrowException):
            raise DataError(f"{what} must be a pandas, Polars or Arrow table, not {type(frame).__name__}.") from None
    names = [name.strip() for name in names]
    if not names or len({name.lower() for name in names}) < len(names) or any(not n or "\0" in n for n in names):
        raise DataError(f"{what} must have columns, each with a name of its own, whatever its case. Rename them.")
    fields = [
        pa.field(name, _plain_type(each.type), metadata={_FROM_OBJECTS: ""} if name in objects else _order(each))
        for name, each in zip(names, columns, strict=True)
    ]
    fields += [pa.field(name, each.type) for name, each in texts.items()]
    return pa.table([*map(_plain, columns), *texts.values()], schema=pa.schema(fields))


def as_declared(table: pa.Table, whole: Container[str]) -> pa.Table:
    """Keeps one form of each column: JSON text for those that are read `whole`, which are named in lower case.

    As a struct, a dictionary would be printed with the keys of every row, so one person could change everybody's
    value. Both forms are kept until now, since the policy may declare the column after the frame was copied.
    """
    for spare in [name for name in table.column_names if name.startswith(_AS_JSON)]:
        if (name := spare.removeprefix(_AS_JSON)).lower() in whole:
            table = table.set_column(table.column_names.index(name), name, table[spare])
        table = table.drop_columns(spare)
    return table


def object_columns(table: pa.Table) -> set[str]:
    """The columns that were Python objects, in a table from `from_frame`. Their rows named any struct's fields."""
    return {each.name for each in table.schema if _FROM_OBJECTS in (each.metadata or {})}


def is_ordered_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.ordered and _plain_type(kind) in (pa.string(), pa.large_string()))


def _order(column: pa.Array | pa.ChunkedArray) -> dict[bytes, str] | None:
    """A field's metadata, with the column's categories if they are text and ordered."""
    if not is_ordered_text(column.type):
        return None
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    labels = dict.fromkeys(label for chunk in chunks for label in chunk.dictionary.to_pylist() if label is not None)
    return {_CATEGORIES: json.dumps(list(labels))}


def ordered_categories(table: pa.Table) -> dict[str, tuple[str, ...]]:
    """Gives each column's categories, lowest first, in a table from `from_frame`. They may be private."""
    return {
        each.name: tuple(json.loads(each.metadata[_CATEGORIES]))
        for each in table.schema
        if _CATEGORIES in (each.metadata or {})
    }


def _as_json(value: object) -> object:
    """Spells a dictionary or a list as JSON. One that holds itself, or is nested too deeply, is NULL."""
    if not isinstance(value, _NESTED):
        return value
    try:
        return json.dumps(value, default=_for_json, skipkeys=True)
    except (ValueError, RecursionError):
        return None


def _for_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else list(value) if isinstance(value, set) else str(value)


def _from_series(series: Any) -> pa.Array:
    """A column of Python objects takes their type if they all have one, and is text otherwise."""
    try:
        array = pa.array(series, from_pandas=True)
        _plain(array)  # This raises for a type that has no plain form, such as the intervals of pandas.cut.
    except (pa.ArrowException, OverflowError, UnicodeError):
        gaps = series.isna()
        texts = (str(each).encode(errors="replace").decode() for each in series)
        return pa.array([None if gap else each for each, gap in zip(texts, gaps, strict=True)], pa.string())
    if series.dtype == object and pa.types.is_decimal(array.type) and array.type.precision < NARROW_DIGITS:
        # Otherwise the largest value would decide the number of digits.
        return array.cast(pa.decimal128(NARROW_DIGITS, array.type.scale))
    return array


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return column.cast(_plain_type(column.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_plain_type(each.type)) for each in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        plain = _plain_type(kind.value_type)
        return kind if plain == kind.value_type else pa.large_list(plain)
    return _PLAINER.get(str(kind), kind)


def like(frame: Any, table: pa.Table) -> Any:
    """Converts the table to the library that the frame came from, without any metadata."""
    table = pa.table(table.columns, names=table.column_names)
    if _library(frame) == "polars":
        import polars

        return polars.from_arrow(table)
    return table.to_pandas(integer_object_nulls=True) if _library(frame) == "pandas" else table

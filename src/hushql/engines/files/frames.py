"""pandas, Polars and Arrow tables, as plain Arrow and back."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hushql.algebra.aggregates import NARROW_DIGITS
from hushql.engines.files.objects import as_texts, parts_of
from hushql.engines.files.structs import typed_by
from hushql.errors import DataError
from hushql.policy import Table


def _library(frame: Any) -> str:
    return next((name for kind in type(frame).__mro__ if (name := kind.__module__.partition(".")[0]) in _OWN), "")


_CATEGORIES = b"hushql.categories"
_FROM_OBJECTS = b"hushql.objects"
_AS_TEXT = "\0"
"""Starts the name of a column's second form. No name of a column has it."""
_OWN = ("pandas", "polars")
_PLAINER = {
    "null": pa.large_string(),
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "halffloat": pa.float32(),
}


def from_frame(frame: Any, what: str, with_text: bool = False) -> pa.Table:
    """Converts a frame to Arrow without its index, metadata or dictionaries, which could hold more than the rows do.

    All that is kept of them is the order of text categories, for `ordered_categories`. `like` drops that too.
    `with_text` keeps a second form of each column of Python objects that are not all text, for `as_declared`.
    """
    objects, texts = set[str](), dict[str, pa.Array]()
    if _library(frame) == "pandas" and hasattr(frame, "columns"):
        names, columns = list(map(str, frame.columns)), [_from_series(series) for _, series in frame.items()]
        for name, series in ((str(name).strip(), each) for name, each in frame.items() if each.dtype == object):
            objects.add(name)
            if with_text and not all(each is None or type(each) is str for each in series):
                texts[_AS_TEXT + name] = as_texts(series)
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


def as_declared(frame: pa.Table, table: Table) -> pa.Table:
    """Keeps one form of each column of Python objects: the text of each value, wherever the policy gives a type.

    In the other form the values share one type, which all of them decide. So one person's 0.5 would turn everybody's
    7 into 7.0, and a dictionary would have the keys of every row. Both forms are kept until now, since the policy may
    declare the column after the frame was copied.
    """
    typed, objects = typed_by(table), object_columns(frame)
    stored = {name.lower() for name in frame.column_names}
    fields, columns, parts = [], [], dict[str, pa.Array]()
    for field, column in zip(frame.schema, frame.columns, strict=True):
        if (name := field.name) in objects:
            texts = frame[_AS_TEXT + name] if _AS_TEXT + name in frame.column_names else column
            named = [x for x in table.listed if x.lower().startswith(f"{name.lower()}.") and x.lower() not in stored]
            own = [] if table.public else [x for x in named if x.lower() in typed]
            parts |= parts_of(texts, {x: x.lower()[len(name.lower()) + 1 :].split(".") for x in own})
            if name.lower() in typed:
                column = _for_type(texts, table, name)
            elif own and own == named:
                # It stays a struct that cannot be read whole, even if someone's value is no dictionary.
                column = pa.nulls(len(frame), pa.struct([("part", pa.bool_())]))
        if not name.startswith(_AS_TEXT):
            fields.append(field.with_type(column.type))
            columns.append(column)
    for name in sorted(parts):
        columns.append(_for_type(parts[name], table, name))
        fields.append(pa.field(name, columns[-1].type))
    return pa.table(columns, schema=pa.schema(fields))


def _for_type(texts: pa.Array | pa.ChunkedArray, table: Table, name: str) -> pa.Array | pa.ChunkedArray:
    """In a column of numbers, true is 1 and false is 0."""
    kind, texts = table.columns[name.lower()].type, texts.cast(pa.large_string())
    for word, digit in (("true", "1"), ("false", "0")) if kind and kind.numeric else ():
        texts = pc.if_else(pc.equal(texts, word), digit, texts)
    return texts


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


def _from_series(series: Any) -> pa.Array:
    """A column of Python objects takes their type if they all have one, and is text otherwise."""
    try:
        array = pa.array(series, from_pandas=True)
        _plain(array)  # This raises for a type that has no plain form, such as the intervals of pandas.cut.
    except (pa.ArrowException, ArithmeticError, TypeError, ValueError):
        return as_texts(series, str).cast(pa.string())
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

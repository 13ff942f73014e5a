"""pandas, Polars and Arrow tables, as plain Arrow and back."""

from typing import Any

import pyarrow as pa

from hushql.algebra.aggregates import NARROW_DIGITS
from hushql.errors import DataError


def _library(frame: Any) -> str:
    return next((name for kind in type(frame).__mro__ if (name := kind.__module__.partition(".")[0]) in _OWN), "")


_OWN = ("pandas", "polars")


def from_frame(frame: Any, what: str) -> pa.Table:
    """Without an index, metadata or dictionaries, any of which could hold more than the rows do."""
    if _library(frame) == "pandas" and hasattr(frame, "columns"):
        names, columns = list(map(str, frame.columns)), [_from_series(series) for _, series in frame.items()]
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
    return pa.table([_plain(column) for column in columns], names=names)


def _from_series(series: Any) -> pa.Array:
    """A column of Python objects takes their type if they all have one, and is text otherwise."""
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        gaps = series.isna()
        texts = (str(each).encode(errors="replace").decode() for each in series)
        return pa.array([None if gap else each for each, gap in zip(texts, gaps, strict=True)], pa.string())
    if series.dtype == object and pa.types.is_decimal(array.type) and array.type.precision < NARROW_DIGITS:
        # Otherwise the largest value would decide the number of digits.
        return array.cast(pa.decimal128(NARROW_DIGITS, array.type.scale))
    return array


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return (
        column.cast(pa.large_string()) if pa.types.is_null(column.type) or column.type == pa.string_view() else column
    )


def like(frame: Any, table: pa.Table) -> Any:
    """The table in the library that the frame came from."""
    if _library(frame) == "polars":
        import polars

        return polars.from_arrow(table)
    return table.to_pandas() if _library(frame) == "pandas" else table

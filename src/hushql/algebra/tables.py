"""Rows held in memory, as Arrow tables whose columns are matched by position and not by name."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Values
from hushql.algebra.types import DATE, FLOAT, TEXT, WIDE, Kind, Type, Value

Row = tuple[Value, ...]

_ARROW = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.INTEGER: pa.int64(),
    Kind.FLOAT: pa.float64(),
    Kind.TEXT: pa.string(),
    Kind.DATE: pa.date32(),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.NULL: pa.bool_(),
}


def arrow_type(kind: Type) -> pa.DataType:
    return pa.decimal128(kind.digits, kind.scale) if kind == WIDE or kind.kind is Kind.DECIMAL else _ARROW[kind.kind]


def table_of(arrays: Sequence[pa.Array | pa.ChunkedArray], length: int) -> pa.Table:
    if not arrays:
        return pa.table([pa.nulls(length)], names=["c0"]).select([])
    return pa.table(list(arrays), names=[f"c{i}" for i in range(len(arrays))])


def values(columns: Sequence[Column], rows: Sequence[Row]) -> Values:
    arrays = [pa.array([row[i] for row in rows], arrow_type(column.type)) for i, column in enumerate(columns)]
    return Values(tuple(columns), table_of(arrays, len(rows)))


def is_sanitized(array: pa.ChunkedArray, column: Column) -> bool:
    """Whether the array has the column's type, with only finite floats and times in the years 1 to 9999."""
    kind = column.type
    if array.type != arrow_type(kind):
        return kind == TEXT
    if kind == FLOAT:
        return bool(pc.all(pc.is_finite(array), min_count=0).as_py())
    if not kind.temporal:
        return True
    low, high = (date.min, date.max) if kind == DATE else (datetime.min, datetime.max)
    return bool(pc.all(pc.and_(pc.greater_equal(array, low), pc.less_equal(array, high)), min_count=0).as_py())


def values_of(array: pa.ChunkedArray, column: Column) -> list[Value]:
    if column.type == WIDE:
        # Going through 64 bits is many times quicker, where they all fit.
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    found: list[Value] = array.to_pylist()
    is_wide = column.type == WIDE and array.type != pa.int64()
    return [int(each) if isinstance(each, Decimal) else each for each in found] if is_wide else found


def rows_of(table: pa.Table, columns: Sequence[Column]) -> list[Row]:
    lists = map(values_of, table.columns, columns)
    return list(zip(*lists, strict=True)) if columns else [()] * table.num_rows


ONE_ROW = values((), [()])

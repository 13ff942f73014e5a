"""Keeps one stored value from failing the queries that read it.

DuckDB raises on some values while it decodes them, before any guard sees them: a timestamp that has no place in 64 bits
of microseconds, and a time outside the day. It also takes a decimal's type at its word, though the bytes can hold more
digits. Such a timestamp is moved nearer, and such a time or decimal becomes NULL.

Each value is mended by itself, and a column is mended whenever that changes one of its values. So what is read for one
row never depends on whether another row needed mending.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_FURTHEST = 9 * 10**12
"""In seconds. It is far outside the calendar, so a value that is moved here still counts as the calendar's end."""
_BATCH_ROWS = 65_536
_DAY = 86_400
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def mended(array: pa.Array) -> pa.Array:
    """The array itself if none of its values is out of range, and otherwise a copy in which none is."""
    kind = array.type
    if pa.types.is_struct(kind):
        stored = array.flatten()
        fields = list(map(mended, stored))
        is_sound = all(new is old for new, old in zip(fields, stored, strict=True))
        return array if is_sound else pa.StructArray.from_arrays(fields, fields=list(kind), mask=array.is_null())
    if (limits := _limits(kind)) is None:
        return array
    if pa.types.is_decimal(kind):
        numbers = array.cast(pa.decimal256(76, kind.scale), safe=False).view(pa.decimal256(76, 0))
    else:
        numbers = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    low, high = (pa.scalar(end, numbers.type) for end in limits)
    outside = pc.or_(pc.less(numbers, low), pc.greater(numbers, high))
    if not pc.any(outside).as_py():
        return array
    if pa.types.is_timestamp(kind):
        return pc.if_else(outside, pc.if_else(pc.less(numbers, low), low, high), numbers).view(kind)
    return pc.if_else(outside, pa.scalar(None, kind), array)


def needs_mending(path: str, file: pq.ParquetFile, place: int, kind: pa.DataType) -> bool:
    """Whether a Parquet leaf that is in no list has such a value. `place` is its number among the schema's leaves.

    The file's statistics can only spare the reading: the answer is the same without them.
    """
    if file.schema.column(place).physical_type == "INT96":
        return any(mended(each) is not each for each in _batches(path, place, "ms"))
    limits = _limits(kind)
    chunks = (file.metadata.row_group(i).column(place) for i in range(file.num_row_groups))
    if limits is None or all(_is_within(each.statistics, *limits) for each in chunks):
        return False
    return any(mended(each) is not each for each in _batches(path, place))


def mended_batches(path: str, file: pq.ParquetFile, place: int) -> Iterator[pa.Array]:
    """The values of a Parquet leaf that is in no list, with those that are out of range mended."""
    if file.schema.column(place).physical_type != "INT96":
        yield from map(mended, _batches(path, place))
        return
    # Only milliseconds hold every INT96 timestamp, and only microseconds hold the ordinary ones exactly.
    for coarse, fine in zip(_batches(path, place, "ms"), _batches(path, place, "us"), strict=True):
        moved = mended(coarse)
        yield pc.if_else(pc.equal(moved, coarse), fine, moved.cast(fine.type))


def _batches(path: str, place: int, int96_unit: str | None = None) -> Iterator[pa.Array]:
    with pq.ParquetFile(path, coerce_int96_timestamp_unit=int96_unit) as file:
        # The file's own `iter_batches` takes names, which two columns can share.
        for batch in file.reader.iter_batches(_BATCH_ROWS, range(file.num_row_groups), column_indices=[place]):
            yield _leaf(batch[0])


def _leaf(array: pa.Array) -> pa.Array:
    """Takes the values out of the structs around them, which were read with that one field."""
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    return _leaf(array.flatten()[0]) if pa.types.is_struct(array.type) else array


def _limits(kind: pa.DataType) -> tuple[int, int] | None:
    """The least and the greatest whole number that may stand for a value, if the type can store others."""
    if pa.types.is_timestamp(kind) and kind.unit in ("s", "ms"):
        return -_FURTHEST * PER_SECOND[kind.unit], _FURTHEST * PER_SECOND[kind.unit]
    if pa.types.is_time(kind):
        return 0, _DAY * PER_SECOND[kind.unit]
    if pa.types.is_decimal(kind) and kind.precision <= 38:
        return 1 - 10**kind.precision, 10**kind.precision - 1
    return None


def _is_within(statistics: Any, low: int, high: int) -> bool:
    if statistics is None or not statistics.has_min_max:
        return False
    ends = (statistics.min_raw, statistics.max_raw)
    return all(low <= (int.from_bytes(end, signed=True) if isinstance(end, bytes) else end) <= high for end in ends)

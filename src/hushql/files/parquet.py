"""Keeps one Parquet value from failing the queries that read it.

DuckDB raises on a timestamp in milliseconds that has no place in microseconds, before any guard sees it.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_FURTHEST = 9 * 10**15
"""In milliseconds. It is far outside the calendar, so a value that is moved here is tamed as it would have been."""


def readable(path: str, scratch: Path) -> str:
    """The file itself, or if it has such a timestamp a copy without. A damaged file is left for DuckDB to report."""
    with suppress(pa.ArrowException, OSError), pq.ParquetFile(path) as file:
        names = [each.name for each in file.schema_arrow if pa.types.is_timestamp(each.type) and each.type.unit == "ms"]
        if names and any(_clamped(batch, names) != batch for batch in file.iter_batches(columns=names)):
            with (
                tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy,
                pq.ParquetWriter(copy, file.schema_arrow) as writer,
            ):
                for batch in file.iter_batches():
                    writer.write_batch(_clamped(batch, names))
            return copy.name
    return path


def _clamped(batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    for place, field in enumerate(batch.schema):
        if field.name in names and pa.types.is_timestamp(field.type):
            raised = pc.max_element_wise(batch[place].cast(pa.int64()), -_FURTHEST, skip_nulls=False)
            moments = pc.min_element_wise(raised, _FURTHEST, skip_nulls=False).cast(field.type)
            batch = batch.set_column(place, field, moments)
    return batch

"""A table of rows, written as Parquet or as CSV that is safe to open in a spreadsheet."""

import os
from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hushql.display.writing import FORMULA, NEGATIVE, as_text, check_replaceable, followed, replacing
from hushql.errors import Error

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_PARQUET = (".parquet", ".pq")


def check_output(path: Path, inputs: Iterable[str]) -> None:
    """Fail if the table could not be saved there, or would overwrite an input. Call it before the work starts."""
    if not delimiter_of(path) and path.suffix.lower() not in _PARQUET:
        raise Error(f"Cannot write {path}: end its name with .csv, .tsv, .csv.gz or .parquet.")
    if os.path.exists(path) and any(os.path.samefile(path, each) for each in inputs):
        raise Error(f"{path} is the input, which is never overwritten. Name another file.")
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        raise Error(f"Cannot write {path}: it is a folder, or its folder does not exist. Name another file.")
    check_replaceable(path, "a table")


def save_table(table: pa.Table, path: Path) -> None:
    with replacing(followed(path)) as unfinished:
        if not delimiter_of(path):
            pq.write_table(table, unfinished)
            return
        safe = pa.table(list(map(_escape_formulas, table.columns)), list(map(as_text, table.column_names)))
        packing = "gzip" if path.suffix.lower() == ".gz" else "none"
        with duckdb.connect(config={"temp_directory": ""}) as connection:
            try:
                connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                rows = connection.from_arrow(safe)
                rows.write_csv(str(unfinished.absolute()), sep=delimiter_of(path), compression=packing)
            except duckdb.Error as error:
                raise Error(f"Cannot write {path}: {str(error).splitlines()[0]}") from None


def delimiter_of(path: Path) -> str | None:
    return _DELIMITERS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _escape_formulas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        column = pa.chunked_array([[None if each is None else repr(each) for each in column.to_pylist()]], pa.string())
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    values = column.unique()
    formulas = pc.and_(pc.match_substring_regex(values, FORMULA), pc.invert(pc.match_substring_regex(values, NEGATIVE)))
    if not pc.any(formulas).as_py():
        return column
    marked = pc.utf8_replace_slice(column, 0, 0, "'")
    return pc.if_else(pc.is_in(column, values.filter(formulas)), marked, column)

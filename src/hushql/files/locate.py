"""Finds a table's files, and reads a CSV's layout from its header line alone."""

import csv
import glob
import gzip
from dataclasses import dataclass
from pathlib import Path

from hushql.errors import DataError

_DELIMITERS = ",;\t|"
_MAX_HEADER_BYTES = 1 << 20


@dataclass(frozen=True)
class Parquet:
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Csv:
    paths: tuple[str, ...]
    delimiter: str
    columns: tuple[str, ...]


def locate(table: str, pattern: str) -> Parquet | Csv:
    paths = [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern, recursive=True))
    paths = [path for path in paths if Path(path).is_file()]
    if not paths:
        raise DataError(
            f"No file matches {pattern}, the path of table {table}. "
            "Give a file or a glob; paths are relative to the policy file."
        )
    names = [path.lower().removesuffix(".gz") for path in paths]
    if all(name.endswith((".parquet", ".pq")) for name in names):
        return Parquet(tuple(paths))
    if not all(name.endswith((".csv", ".tsv", ".txt")) for name in names):
        raise DataError(f"Table {table} must be all .parquet files or all .csv files, but its path is {pattern}.")
    headers = {_header(path): path for path in paths}
    if len(headers) > 1:
        one, other, *_ = headers.values()
        raise DataError(f"{one} and {other} are both part of table {table}, but their header lines differ.")
    ((delimiter, columns),) = headers
    return Csv(tuple(paths), delimiter, columns)


def _header(path: str) -> tuple[str, tuple[str, ...]]:
    """No row has a say in the layout, since rows are private."""
    try:
        with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
            line = b"".join(file.readline(_MAX_HEADER_BYTES).splitlines()[:1]).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (OSError, EOFError) as error:
        raise DataError(f"{path} cannot be read: {error}.") from None
    splits = {delimiter: next(csv.reader([line], delimiter=delimiter)) for delimiter in _DELIMITERS}
    delimiter = max(splits, key=lambda each: len(splits[each]))
    columns = tuple(name.strip() for name in splits[delimiter])
    if not columns or not all(columns) or "\0" in line or len({name.lower() for name in columns}) < len(columns):
        raise DataError(f"The first line of {path} must give each column a name of its own, in UTF-8.")
    return delimiter, columns

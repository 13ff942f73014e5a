"""Finds a table's files, and tells their kind from their names."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from hushql.errors import DataError


class FileKind(Enum):
    PARQUET = "Parquet"
    DELIMITED = "CSV"
    JSON = "JSON Lines"
    SHEET = "a spreadsheet"


KINDS = {
    **dict.fromkeys((".parquet", ".pq"), FileKind.PARQUET),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".tbl", ".dat", ".data", ".test"), FileKind.DELIMITED),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), FileKind.JSON),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), FileKind.SHEET),
}


@dataclass(frozen=True)
class Files:
    kind: FileKind
    paths: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """By path, another name for a file that is held open."""

    def alias(self, path: str) -> str:
        """The name by which DuckDB is to read the file."""
        return self.aliases.get(path, path)


class NoFile(DataError):
    def __init__(self, pattern: str) -> None:
        super().__init__(f"No file matches {pattern}. Give a file or a glob; a policy's paths are relative to it.")
        self.pattern = pattern


def suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def matches(pattern: str) -> list[str]:
    paths = [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern, recursive=True))
    return [path for path in paths if Path(path).is_file()]


def locate(pattern: str) -> Files:
    if not (paths := matches(pattern)):
        raise NoFile(pattern)
    kinds = {KINDS.get(suffix(path), FileKind.DELIMITED) for path in paths}
    if len(kinds) > 1:
        found = " and ".join(sorted(kind.value for kind in kinds))
        raise DataError(f"A table's files must be of one kind, but {pattern} matches {found}. Narrow it.")
    return Files(kinds.pop(), tuple(paths))

"""Finds a table's files, and tells their kind from their names."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from itertools import takewhile
from pathlib import Path, PurePath

from hushql.engines.files.delta_log import Snapshot, is_delta, newest
from hushql.engines.files.versions import version_of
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
_UNUSABLE = re.compile(r"[\\\ud800-\udfff]")
"""DuckDB cannot open a file whose path has a backslash or is not UTF-8. Writers of partitions escape those."""


@dataclass(frozen=True)
class Files:
    kind: FileKind
    paths: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """By path, another name for a file that is held open."""
    depth: int = 0
    """The number of steps at the start of each path that lead to the table, and so spell none of its columns."""
    delta: Snapshot | None = field(default=None, compare=False)
    skipped: tuple[str, ...] = field(default=(), compare=False)
    """The files that are passed over, though they may hold rows. Only the owner is told of them."""

    @property
    def watched(self) -> tuple[str, ...]:
        """The files that the rows depend on."""
        return (*self.paths, self.delta.commit) if self.delta else self.paths

    def alias(self, path: str) -> str:
        """The name by which DuckDB is to read the file."""
        return self.aliases.get(path, path)


class NoFile(DataError):
    def __init__(self, pattern: str) -> None:
        super().__init__(
            f"No file matches {pattern}. Give a file, a folder or a glob; a policy's paths are relative to it."
        )
        self.pattern = pattern


def suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def is_data(path: str | Path) -> bool:
    """Whether a file that was found in a folder is named as rows are, and not as a marker or a document is."""
    return suffix(path) in KINDS and os.path.basename(path)[0] not in ".~_" and not is_prose(path)


def is_prose(path: str | Path) -> bool:
    return bool(re.fullmatch(r"(?i)(readme|licen[cs]e|notes).*\.txt|.*\.md", os.path.basename(path)))


def matches(pattern: str) -> list[str]:
    """The files of a glob or a folder, without the markers and unfinished work that writers leave among them."""
    if os.path.isfile(pattern):
        return [pattern]
    pattern = os.path.join(glob.escape(pattern), "**", "*") if os.path.isdir(pattern) else pattern
    named = set(PurePath(pattern).parts)

    def is_hidden(path: str) -> bool:
        *folders, name = PurePath(path).parts
        if name.startswith("_") and suffix(name) not in KINDS:
            return True
        return any(each[0] == "_" and "=" not in each and glob.escape(each) not in named for each in folders)

    return [path for path in sorted(glob.glob(pattern, recursive=True)) if os.path.isfile(path) and not is_hidden(path)]


def locate(pattern: str, may_be_empty: bool = False) -> Files:
    """Finds the files of a file's name, a glob, a folder or a Delta table.

    With `may_be_empty` only the folder has to be there, so that one person's file cannot decide whether this raises.
    """
    if os.path.isfile(pattern):
        return Files(KINDS.get(suffix(pattern), FileKind.DELIMITED), (pattern,), depth=len(PurePath(pattern).parts))
    if is_delta(pattern):
        snapshot = newest(pattern)
        return Files(FileKind.PARQUET, tuple(sorted(snapshot.files)), delta=snapshot)
    is_folder, found = os.path.isdir(pattern), matches(pattern)
    root = root_of(glob.escape(pattern) if is_folder else os.path.dirname(pattern))
    refuse_versioned(pattern, found)
    usable = (path for path in found if not _UNUSABLE.search("/".join(PurePath(path).parts[len(root.parts) :])))
    paths = _once_each([path for path in usable if not is_folder or is_data(path)])
    if not paths and not (may_be_empty and root.is_dir()):
        raise NoFile(pattern)
    kinds = {KINDS.get(suffix(path), FileKind.DELIMITED) for path in paths} or {FileKind.PARQUET}
    if len(kinds) > 1:
        listing = " and ".join(sorted(kind.value for kind in kinds))
        raise DataError(f"A table's files must be of one kind, but {pattern} matches {listing}. Narrow it.")
    if kinds == {FileKind.DELIMITED}:
        # Spark writes an empty file, without a header, for a part that has no rows.
        paths = tuple(path for path in paths if not _is_empty(path)) or (() if may_be_empty else paths)
    skipped = tuple(path for path in sorted({*found} - {*paths}) if not _is_empty(path))
    return Files(kinds.pop(), paths, depth=len(root.parts), skipped=skipped)


def _once_each(paths: list[str]) -> tuple[str, ...]:
    """Keeps one name for each file that is also found through a link to its folder, such as `latest`.

    Links to single files are all kept, since some tools store equal parts only once.
    """
    real = {folder: os.path.realpath(folder) for folder in set(map(os.path.dirname, paths))}
    if len(set(real.values())) == len(real):
        return tuple(dict.fromkeys(paths))
    links = {folder: sum(map(Path.is_symlink, (Path(folder), *Path(folder).parents))) for folder in real}
    kept: dict[tuple[str, str], str] = {}
    for path in sorted(paths, key=lambda path: links[os.path.dirname(path)]):
        folder, name = os.path.split(path)
        kept.setdefault((real[folder], name), path)
    return tuple(sorted(kept.values()))


def root_of(folders: str) -> Path:
    """The folder of a table, given a glob for its files' folders. It ends before any wildcard, and before its keys."""
    plain = takewhile(lambda step: not re.search(r"[*?[]", re.sub(r"\[[*?[]]", "", step)), PurePath(folders).parts)
    root = Path(*(re.sub(r"\[([*?[])]", r"\1", step) for step in plain))
    while "=" in root.name:
        root = root.parent
    return root


def _is_empty(path: str) -> bool:
    version = version_of(path)
    return version is not None and version.size == 0


def refuse_versioned(pattern: str, paths: list[str]) -> None:
    """Refuses the files of a table that has a log, since they include rows that it has deleted or rewritten."""
    folders = set[str]()
    for folder in map(os.path.dirname, paths):
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    for folder in folders:
        if is_delta(folder):
            raise DataError(
                f"{pattern} matches files of the Delta table {folder}, some of which it may have removed. Give that "
                "folder alone as the path."
            )
        is_key = "=" in os.path.basename(folder)
        if not is_key and (Path(folder, ".hoodie").is_dir() or any(Path(folder, "metadata").glob("*.metadata.json"))):
            raise DataError(
                f"{folder} is an Iceberg or Hudi table, whose files include old rows. Query it by its `name` on "
                "Spark, or export it as Parquet."
            )

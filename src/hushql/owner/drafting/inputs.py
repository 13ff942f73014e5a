"""Starts a draft with the tables of the files or the folders that the owner names."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from hushql.display.progress import progress
from hushql.engines.files.delta_log import is_delta
from hushql.engines.files.headers import tidy
from hushql.engines.files.locate import KINDS, FileKind, is_data, locate, matches, root_of, suffix
from hushql.engines.files.reader import workspace
from hushql.errors import DataError
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.sniffing.layout import Hints
from hushql.sniffing.tables import sniff, typed_rows

_PART = re.compile(r"(part[-_.]\d+|data_\d{1,3}|[0-9a-f]{32}-\d+|0{7}\d)\b")
"""Starts the names that Spark, Dask, DuckDB, Arrow and Polars give to a table's files."""
_DEEPEST = 3
"""How many folders down a table is looked for."""


def from_files(given: Sequence[str], hints: Hints, folder: Path) -> tuple[Draft, dict[str, pa.Table]]:
    """Start a draft from files. Also returns the rows of workbooks and JSON files, which are slow to read again."""
    patterns = list(dict.fromkeys(pattern for each in given for pattern in _patterns(each)))
    draft, frames = Draft({}), {}
    with workspace() as (connection, scratch), progress("Reading the files", len(patterns)) as advance:
        for name, pattern in zip(_table_names(patterns), patterns, strict=True):
            advance(1)
            try:
                files = locate(pattern)
                found = sniff(connection, scratch, files, hints)
                if files.kind in (FileKind.SHEET, FileKind.JSON):
                    frames[name] = typed_rows(connection, found)
            except DataError as error:
                if len(patterns) == 1:
                    raise
                draft.leave_out(name, str(error))
                continue
            draft.tables[name] = DraftTable(name, _relative(pattern, folder), None, found.layout, found.columns)
            draft.notes += [f"{name}: {note}" for note in found.notes]
    return draft, frames


def _patterns(given: str) -> Iterator[str]:
    """The path or glob of each table. In a folder that is not one table, each file and each subfolder may be one."""
    if not os.path.isdir(given):
        locate(given)
        yield given
    elif found := list(_tables_in(Path(given), 0)):
        yield from found
    else:
        raise DataError(f"{given} holds no CSV, Parquet, JSON Lines or xlsx file. Name the files themselves.")


def _tables_in(folder: Path, depth: int) -> Iterator[str]:
    """A folder is one table if it is a Delta table, or holds partitions or parts.

    So is a direct subfolder with files of one type, or with nothing but numbered folders, as in `2024/01`.
    """
    if is_delta(folder):
        yield str(folder)
        return
    entries = sorted(each for each in folder.iterdir() if each.name[0] not in "._" or "=" in each.name)
    files, folders = [each for each in entries if each.is_file() and is_data(each)], [*filter(Path.is_dir, entries)]
    has_keys = bool(folders) and 2 * sum("=" in each.name for each in folders) >= len(folders)
    is_numbered = depth == 1 and bool(folders) and all(re.fullmatch(r"[\d_-]+", each.name) for each in folders)
    has_parts = bool(files) and all(_PART.match(each.name) for each in files)
    if has_keys or is_numbered:
        endings = {Path(path).suffix for path in matches(str(folder)) if is_data(path)}
        yield os.path.join(glob.escape(str(folder)), "**", f"*{endings.pop()}") if len(endings) == 1 else str(folder)
        return
    if len(endings := {each.suffix for each in files}) == 1 and (has_parts or depth == 1):
        yield os.path.join(glob.escape(str(folder)), f"*{endings.pop()}")
    elif depth == 0:
        yield from map(str, files)
    for each in folders if depth < _DEEPEST else ():
        yield from _tables_in(each, depth + 1)


def sql_name(text: str) -> str:
    name = re.sub(r"[\W_]+", "_", tidy(text).lower()).strip("_") or "data"
    return f"t_{name}" if name[0].isdigit() else name


def _table_names(patterns: Sequence[str]) -> list[str]:
    """Name each table after its file or folder. Where two names would be equal, add the extension or a number."""

    def stem(pattern: str) -> str:
        if os.path.isdir(pattern):
            return _folder_name(root_of(glob.escape(os.path.abspath(pattern))))
        path = Path(re.sub(r"(?i)\.gz$", "", pattern))
        bare = path.stem if os.path.isfile(pattern) else re.sub(r"\[.*?\]|[*?]", "", path.stem)
        if not re.fullmatch(r"[-_ .]*|part-(\d{5}\b.*)?", bare):
            return sql_name(bare)
        return _folder_name(root_of(os.path.dirname(pattern)).absolute())

    stems, names = Counter(map(stem, patterns)), list[str]()
    for pattern in patterns:
        name = stem(pattern) if stems[stem(pattern)] == 1 else sql_name(stem(pattern) + suffix(pattern))
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
    return names


def _folder_name(folder: Path) -> str:
    """Spark's output is often a folder that is named as a file is, such as `orders.parquet`."""
    return sql_name(folder.stem if suffix(folder) in (*KINDS, ".delta") else folder.name)


def _relative(pattern: str, folder: Path) -> str:
    """The path relative to the policy's folder. One outside that folder stays absolute, so the policy can be moved."""
    path = Path(os.path.realpath(os.path.dirname(pattern) or ".")) / os.path.basename(pattern)
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

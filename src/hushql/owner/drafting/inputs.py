"""Starts a draft with the tables of the files or the folders that the owner names."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from hushql.display.progress import progress
from hushql.engines.files.headers import tidy
from hushql.engines.files.locate import KINDS, FileKind, locate, suffix
from hushql.engines.files.reader import workspace
from hushql.errors import DataError
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.sniffing.layout import Hints
from hushql.sniffing.tables import sniff, typed_rows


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


def _is_data(path: Path) -> bool:
    text = path.suffix.lower() == ".txt" and re.match("readme|licen[cs]e|notes", path.name, re.IGNORECASE)
    return path.is_file() and suffix(path) in KINDS and path.name[0] not in ".~_" and not text


def _patterns(given: str) -> Iterator[str]:
    """The path or glob of each table. In a folder, each file is a table, and so is each subfolder of one file type."""
    if not os.path.isdir(given):
        locate(given)
        yield given
        return
    found = []
    for path in sorted(Path(given).iterdir()):
        if _is_data(path):
            found.append(str(path))
        elif path.is_dir() and path.name[0] not in "._":
            endings = {"".join(each.suffixes[-1:]) for each in path.iterdir() if _is_data(each)}
            found += [os.path.join(glob.escape(str(path)), f"*{endings.pop()}")] if len(endings) == 1 else []
    if not found:
        raise DataError(f"{given} holds no CSV, Parquet, JSON Lines or xlsx file. Name the files themselves.")
    yield from found


def sql_name(text: str) -> str:
    name = re.sub(r"[\W_]+", "_", tidy(text).lower()).strip("_") or "data"
    return f"t_{name}" if name[0].isdigit() else name


def _table_names(patterns: Sequence[str]) -> list[str]:
    """Name each table after its file. Where two names would be equal, add the file's extension or a number."""

    def stem(pattern: str) -> str:
        path = Path(re.sub(r"(?i)\.gz$", "", pattern))
        bare = path.stem if os.path.isfile(pattern) else re.sub(r"\[.*?\]|[*?]", "", path.stem)
        return sql_name(bare if bare.strip("-_ .") else path.absolute().parent.name)

    stems, names = Counter(map(stem, patterns)), list[str]()
    for pattern in patterns:
        name = stem(pattern) if stems[stem(pattern)] == 1 else sql_name(stem(pattern) + suffix(pattern))
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
    return names


def _relative(pattern: str, folder: Path) -> str:
    """The path relative to the policy's folder. One outside that folder stays absolute, so the policy can be moved."""
    path = Path(os.path.realpath(os.path.dirname(pattern) or ".")) / os.path.basename(pattern)
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

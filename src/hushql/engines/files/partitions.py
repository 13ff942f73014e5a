"""Columns that are spelt in the names of folders, as in `year=2024/region=north`.

Which folders exist is private. So a folder's value is only ever text, for the policy's type to parse, and a file's
values depend on its own path alone. A key that the path lacks is NULL.
"""

import glob
import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePath
from urllib.parse import unquote_to_bytes

from hushql.engines.files.locate import Files, is_prose
from hushql.engines.files.values import quoted, text
from hushql.policy import Table

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_FILES_PER_SCAN = 100
"""DuckDB goes through a scan's whole list of values for each of its files."""
_NAME = f"file_{secrets.token_hex(8)}"
"""The column for a file's name. No file can have a column of its own that is called so."""

Reader = Callable[[Sequence[str], str], str]
"""Gives the SQL that reads some files, from their paths and further options for DuckDB's reader."""


def spelt_in(files: Files, path: str) -> dict[str, str | None]:
    """The keys and values in the names of the file's folders."""
    folders = (each.partition("=") for each in PurePath(path).parts[files.depth : -1])
    found = {
        _unescaped(key): None if value == NULL_FOLDER else _unescaped(value) for key, sign, value in folders if sign
    }
    return {key: value for key, value in found.items() if key and key.isprintable()}


def key_counts(files: Files) -> dict[str, int]:
    """The number of files that have each key, in any case. It is private."""
    spellings = Counter(key for path in files.paths for key in spelt_in(files, path))
    counts, usual = Counter[str](), dict[str, str]()
    for key, count in spellings.most_common():
        counts[usual.setdefault(key.lower(), key)] += count
    return counts


def keys_of(files: Files, table: Table | None) -> tuple[str, ...]:
    """The columns to take from folders: those of `layout.partitions`, if the policy has that.

    Otherwise the keys' names are taken to be public, as the names of a file's columns are. A key then counts if the
    policy names it or most files have it, and they come in alphabetical order. One person who has most of the files
    can change that. No rule that looks at the folders could prevent it, since any set of folders is reached from any
    other by adding and removing one person at a time.
    """
    if table and table.layout.partitions is not None:
        return table.layout.partitions
    named, counts = table.mentioned if table else (), key_counts(files)
    keys = (key for key, count in counts.items() if key.lower() in named or 2 * count > len(files.paths))
    return tuple(sorted(keys, key=str.lower))


def oddities(files: Files, keys: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Tells the owner of the files that are not laid out as `keys` say. Yields each problem, an example and the fix."""
    if skipped := [path for path in files.skipped if not is_prose(path)]:
        fix = (
            "Their names give no kind of file, have a backslash, are not UTF-8, or lead through a link to a folder "
            "that is read already. If they hold other rows, rename them."
        )
        yield "files that are not read", ascii(skipped[0]), fix
    own = {path: {key.lower() for key in spelt_in(files, path)} for path in (() if files.delta else files.paths)}
    wanted = {key.lower() for key in keys}
    for key in keys:
        if lacking := next((path for path in own if key.lower() not in own[path]), None):
            yield f"files with no folder for {key}", lacking, f"Their {key} is NULL, unless they store it."
    if other := next((path for path in own if own[path] - wanted), None):
        fix = "Their rows are read without it. To make it a column, list it in `layout.partitions`."
        yield f"folders with another key, {min(own[other] - wanted)}", other, fix


def with_keys(files: Files, names: Mapping[str, str], keys: Mapping[str, str], read: Reader, items: str = "*") -> str:
    """Gives a FROM clause with the `items` of some files, and a column for each key. `keys` has those columns' names.

    `names` has, by path, the name under which DuckDB reads each file. The values are looked up by that name, so DuckDB
    tries a filter on them once for each file, and skips the files that fail it.
    """
    paths, selects = list(names), []
    if not keys:
        return read(paths, "") if items == "*" else f"(SELECT {items} FROM {read(paths, '')})"
    # DuckDB respells a name that has a wildcard in it, so such a file is read by itself.
    alone = [[path] for path in paths if glob.escape(names[path]) != names[path]]
    paths = [path for path in paths if glob.escape(names[path]) == names[path]]
    for some in (*alone, *(paths[i : i + _FILES_PER_SCAN] for i in range(0, len(paths), _FILES_PER_SCAN))):
        values = [_values_of(files, path) for path in some]
        place = f"list_position([{', '.join(text(names[path]) for path in some)}], {_NAME})"
        added = (f"{_lookup([each.get(key.lower()) for each in values], place)} AS {quoted(keys[key])}" for key in keys)
        option = f", filename = '{_NAME}'" if len(some) > 1 else ""
        own = f"* EXCLUDE ({_NAME})" if option and items == "*" else items
        selects.append(f"SELECT {own}, {', '.join(added)} FROM {read(some, option)}")
    return f"({' UNION ALL '.join(selects)})"


def _values_of(files: Files, path: str) -> Mapping[str, str | None]:
    if files.delta:
        return files.delta.files[path]
    return {key.lower(): value for key, value in spelt_in(files, path).items()}


def _lookup(values: Sequence[str | None], place: str) -> str:
    spelt = ["NULL::VARCHAR" if each is None else " || chr(0) || ".join(map(text, each.split("\0"))) for each in values]
    return spelt[0] if len(set(spelt)) == 1 else f"[{', '.join(spelt)}][{place}]"


def _unescaped(name: str) -> str:
    return unquote_to_bytes(os.fsencode(name)).decode(errors="backslashreplace")

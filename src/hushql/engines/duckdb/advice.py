"""What `hushql check` says about how a table's files are stored. It reads rows, and quotes them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hushql.engines.duckdb.sources import ListedTable
from hushql.engines.engine import Finding, StoredTable
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.multiline import find_spanning
from hushql.engines.files.partitions import keys_of, oddities
from hushql.engines.files.stored_types import type_of
from hushql.policy import Table


def file_advice(stored: StoredTable, files: Files) -> list[Finding]:
    table = stored.table
    keys, unusable = keys_of(files, table), stored.unusable if isinstance(stored, ListedTable) else {}
    odd, found = list(oddities(files, keys)), []
    if keys and table.layout.partitions is None and not (table.public or files.delta):
        fix = (
            "They are taken to be public, and one person's folders could change them. Write `layout.partitions = "
            f"{json.dumps(keys, ensure_ascii=False)}` and a type for each column, as `hushql init` does."
        )
        odd.append(("columns that only the folders name", keys[0], fix))
    if unusable:
        fix = "Their rows are left out. Write them again, or delete them if they have none."
        found.append(Finding(table.name, None, "files that hold no table", len(unusable), min(unusable.values()), fix))
    return [
        *found,
        *_line_break_advice(table, replace(files, paths=tuple(path for path in files.paths if path not in unusable))),
        *(Finding(table.name, None, problem, 0, example, fix, is_warning=True) for problem, example, fix in odd),
        *(_column_advice(stored) if isinstance(stored, ListedTable) and stored.found else ()),
    ]


def _column_advice(stored: ListedTable) -> Iterator[Finding]:
    """Compares the policy's columns with the files'. A query is silent on this, since one file may cause it."""
    table, own = stored.table, [{name.lower() for name in rows.stored} for rows in stored.found]
    for name in table.listed:
        if not any(name.lower() in each for each in own):
            fix = "It is NULL in every row. Correct its name. A nested column must be declared part by part."
            yield Finding(table.name, name, "is in no file that can give it", 0, None, fix)
        elif name.lower() in table.ties and not all(name.lower() in each for each in own):
            fix = "Their rows are left out. Write them again with the column."
            yield Finding(table.name, name, "is missing from some files", 0, None, fix)
    kinds = {name: type_of(kind) for rows in stored.found for name, kind in rows.stored.items()}
    for name, kind in kinds.items():
        if name.lower() not in table.mentioned and not isinstance(kind, str):
            fix = f'It cannot be queried until the policy gives it a type, such as "{kind}".'
            yield Finding(table.name, name, "is in the files, but not in the policy", 0, None, fix, is_warning=True)


def _line_break_advice(table: Table, files: Files) -> list[Finding]:
    """Advises on a `layout.multiline` that is missing or does not fit the rows, if any quote spans lines."""
    if files.kind is not FileKind.DELIMITED:
        return []
    with TemporaryDirectory(prefix="hushql-") as scratch:
        found = find_spanning(files, table.layout, Path(scratch))
    real, swallowed, allowed, advice = found.real, found.swallowed, table.layout.multiline, []
    if real.count and allowed is None:
        fix = (
            "They are read whole, but so is all that follows a quote which one row never closes. Set `layout.multiline "
            "= true` to accept that, or export the file without line breaks and set it to false."
        )
        advice.append(("records that span lines, with no `layout.multiline`", real, fix))
    if real.count and allowed is False:
        fix = (
            "Their first lines are left out, and their other lines may be taken for rows. Set `layout.multiline = "
            "true`, or export the file without line breaks."
        )
        advice.append(("records that `layout.multiline = false` cuts", real, fix))
    if swallowed.count and allowed is not False:
        fix = (
            "They are read as part of the line that opens it. Mend that line. If no field has a line break, set "
            "`layout.multiline = false`, so that a bad line harms only itself."
        )
        advice.append(("rows inside an unclosed quote", swallowed, fix))
    return [Finding(table.name, None, problem, rows.count, rows.example, fix) for problem, rows, fix in advice]

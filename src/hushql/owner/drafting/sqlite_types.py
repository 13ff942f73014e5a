"""Declares a type for each column of a SQLite file whose values are not what its schema says."""

import sqlite3
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, JSON, TEXT, TIME, TIMESTAMP, Type
from hushql.engines.files import sqlite
from hushql.engines.files.values import Typed, quoted
from hushql.owner.checking import names
from hushql.owner.checking.declared import Declaration, TablePath
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.policy import Table
from hushql.policy.formats import MILLISECONDS

_TWO = "[0-9][0-9]"
_DAY = f"{_TWO}{_TWO}-{_TWO}-{_TWO}"
_KINDS = f"""SELECT CASE WHEN typeof(v) = 'real' AND v = CAST(v AS INTEGER) THEN 'whole'
WHEN typeof(v) <> 'text' THEN typeof(v) WHEN v GLOB '{_DAY}' THEN 'date'
WHEN v GLOB '{_DAY}[ T]{_TWO}:{_TWO}*' THEN 'timestamp'
WHEN v GLOB '{_TWO}:{_TWO}:{_TWO}*' AND time(v) NOTNULL THEN 'time'
WHEN length(v) THEN 'text' ELSE 'null' END, count(*) FROM (SELECT {{}} AS v FROM {{}}) GROUP BY 1"""
_IS_IN_MILLISECONDS = "SELECT avg({0} NOT BETWEEN -1e11 AND 1e11 AND {0} BETWEEN -1e14 AND 1e14) > 0.5 FROM {1}"
"""Within three years of 1970, a time in milliseconds looks like one in seconds. The other rows tell which it is."""
_NEARLY_ALL = 0.98


def declare_types(draft: Draft, file: Path, declarations: Mapping[TablePath, Declaration]) -> None:
    tables: dict[TablePath, DraftTable] = {
        ("main", Table("", source_name=each.source_name).source_path[-1]): each for each in draft.tables.values()
    }
    columns: dict[tuple[TablePath, str], sqlite.SQLiteColumn] = {}
    types: dict[tuple[TablePath, str], Type | str] = {}
    with sqlite.snapshot(file) as snapshot:
        for path, table in tables.items():
            own = declarations[path]
            keys = {
                name for key in (*own.unique, *own.nullable, *(each.columns for each in own.foreign)) for name in key
            }
            # A table that cannot be read is left out later, with its cause.
            with suppress(sqlite3.Error):
                for column in sqlite.columns_of(snapshot, path[-1]):
                    kinds = Counter(dict(snapshot.execute(_KINDS.format(quoted(column.name), quoted(path[-1])))))
                    del kinds["null"]
                    place = path, column.name.lower()
                    columns[place], types[place] = column, _fitting(column, kinds, column.name.lower() in keys)
                    if isinstance(kind := types[place], Type) and kind.temporal and kinds["integer"]:
                        sql = _IS_IN_MILLISECONDS.format(quoted(column.name), quoted(path[-1]))
                        if snapshot.execute(sql).fetchall() == [(1,)]:
                            table.types[column.name] = Typed(kind, MILLISECONDS)
                    if types[place] != column.type and column.declared:
                        draft.notes.append(
                            f"{table.name}.{column.name} is declared as {column.declared}, but its values make it "
                            f"{_named(types[place])}."
                        )
    _match_foreign_keys(types, declarations)
    for place, column in columns.items():
        if isinstance(kind := types[place], Type) and _named(kind) != _named(column.type):
            tables[place[0]].types[column.name] = Typed(kind)


def _named(kind: Type | str) -> str:
    return kind if isinstance(kind, str) else kind.name


def _fitting(column: sqlite.SQLiteColumn, kinds: Counter[str], is_key: bool) -> Type | str:
    """The type for a column that has so many values of each kind. An identifier must fit it in every row."""
    stated, total = column.type, kinds.total()
    numbers, days = kinds["integer"] + kinds["whole"] + kinds["real"], kinds["date"] + kinds["timestamp"]
    if isinstance(stated, str):
        return TEXT if is_key else stated
    is_key = is_key or names.is_key(column.name)
    if not total or stated == BOOLEAN or stated.is_duration or stated is JSON:
        return stated
    if stated.temporal:
        return stated if days + numbers >= total / 2 else TEXT
    least = total if is_key else total * _NEARLY_ALL
    if days >= least:
        return TIMESTAMP if kinds["timestamp"] else DATE
    if kinds["time"] >= least:
        return TIME
    if numbers < (total / 2 if stated.numeric and not is_key else least):
        return TEXT
    return (
        FLOAT
        if kinds["real"] or (not is_key and stated != INTEGER and (kinds["whole"] or stated == FLOAT))
        else INTEGER
    )


def _match_foreign_keys(
    types: dict[tuple[TablePath, str], Type | str], declarations: Mapping[TablePath, Declaration]
) -> None:
    """Makes text of both ends of a foreign key if their types differ, which SQLite allows."""
    pairs = [
        ((path, ours), (key.parent, theirs))
        for path, own in declarations.items()
        for key in own.foreign
        for ours, theirs in zip(key.columns, key.target, strict=True)
        if (path, ours) in types and (key.parent, theirs) in types
    ]
    numbers = (INTEGER, FLOAT)
    while odd := [
        (a, b) for a, b in pairs if types[a] != types[b] and not (types[a] in numbers and types[b] in numbers)
    ]:
        types.update((end, TEXT) for pair in odd for end in pair)

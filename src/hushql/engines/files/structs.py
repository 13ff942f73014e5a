"""The parts of a struct as columns of their own, named as in `event.kind`. Only types decide which there are."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import duckdb

from hushql.engines.files.source import FileRows
from hushql.engines.files.values import quoted, text
from hushql.policy import Table


def typed_by(table: Table) -> set[str]:
    """The columns whose type the policy declares. A struct among them is read whole, and has no parts."""
    return {name for name, column in table.columns.items() if column.type}


def is_part_name(name: str) -> bool:
    """Whether a struct or its field can be named in a part. With a dot, one part could be taken for another."""
    return bool(name) and "." not in name and "\0" not in name


def with_parts(
    connection: duckdb.DuckDBPyConnection, rows: FileRows, table: Table, only: Collection[str] | None = None
) -> FileRows:
    """Adds a column for each part of each struct, or for those in `only`. A stored column keeps its name."""
    if not any(kind.startswith("STRUCT(") for kind in rows.stored.values()):
        return rows
    empty, whole = connection.sql(f"SELECT * FROM {rows.sql} LIMIT 0"), typed_by(table)
    taken, items, kinds = {name.lower() for name in rows.stored}, [], dict(rows.stored)
    for column, kind in zip(empty.columns, empty.types, strict=True):
        for name, sql, stored in (
            () if column.lower() in whole or not is_part_name(column) else _parts(column, quoted(column), kind)
        ):
            if name.lower() not in taken and (only is None or name in only):
                taken.add(name.lower())
                items.append(f"{sql} AS {quoted(name)}")
                kinds[name] = stored
    wider = replace(rows, stored=kinds, parts=tuple(items))
    return replace(wider, sql=wider.selecting(rows.sql))


def _parts(name: str, sql: str, kind: Any) -> Iterator[tuple[str, str, str]]:
    """Gives the name, the SQL and the type of each field that is not itself a struct."""
    for key, inner in kind.children if kind.id == "struct" else ():
        if is_part_name(key):
            part = f"{name}.{key}", f"struct_extract({sql}, {text(key)})"
            yield from _parts(*part, inner) if inner.id == "struct" else [(*part, str(inner))]

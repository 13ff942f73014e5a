"""The parts of a struct as columns of their own, named as in `event.kind`. Only types decide which there are."""

import re
from collections.abc import Callable, Collection, Iterator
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
    connection: duckdb.DuckDBPyConnection, rows: FileRows, table: Table, keeps: Callable[[str], bool] = bool
) -> FileRows:
    """Adds a column for each part of each struct, if `keeps` takes its name. A stored column keeps its name."""
    if not any(kind.startswith("STRUCT(") for kind in rows.stored.values()):
        return rows
    empty, whole = connection.sql(f"SELECT * FROM {rows.sql} LIMIT 0"), typed_by(table)
    taken, parts, kinds = {name.lower() for name in rows.stored}, dict[str, str](), dict(rows.stored)
    for column, kind in zip(empty.columns, empty.types, strict=True):
        for name, sql, stored in (
            () if column.lower() in whole or not is_part_name(column) else _parts(column, quoted(column), kind)
        ):
            if name.lower() not in taken and keeps(name):
                taken.add(name.lower())
                parts[name], kinds[name] = sql, stored
    items = "".join(f", {sql} AS {quoted(name)}" for name, sql in parts.items())
    return replace(rows, sql=f"(SELECT *{items} FROM {rows.sql})", stored=kinds, parts=parts)


def with_public_parts(
    connection: duckdb.DuckDBPyConnection, rows: FileRows, table: Table, named_by_rows: Collection[str]
) -> FileRows:
    """Does as `with_parts`, though rows gave some columns' fields their names, as the keys of dictionaries do.

    In a private table those names are data. Only the parts that the policy names are kept, and no type lists the rest.
    """
    private = () if table.public else named_by_rows
    wider = with_parts(
        connection, rows, table, lambda part: part.partition(".")[0] not in private or part.lower() in table.mentioned
    )
    stored = {
        name: re.sub(r"(?s)^STRUCT\(.*\)", "STRUCT(…)", kind) if name in private else kind
        for name, kind in wider.stored.items()
    }
    # The first row would decide their order.
    last = sorted(name for name in stored.keys() - rows.stored.keys() if name.partition(".")[0] in private)
    return replace(wider, stored={name: stored[name] for name in (*(x for x in stored if x not in last), *last)})


def _parts(name: str, sql: str, kind: Any) -> Iterator[tuple[str, str, str]]:
    """Gives the name, the SQL and the type of each field that is not itself a struct."""
    for key, inner in kind.children if kind.id == "struct" else ():
        if is_part_name(key):
            part = f"{name}.{key}", f"struct_extract({sql}, {text(key)})"
            yield from _parts(*part, inner) if inner.id == "struct" else [(*part, str(inner))]

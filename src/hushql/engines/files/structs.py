"""The parts of a struct as columns of their own, named as in `event.kind`. Only types decide which there are."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import duckdb

from hushql.engines.files.source import FileRows
from hushql.engines.files.values import quoted, text
from hushql.policy import Table

_T = TypeVar("_T")


def typed_by(table: Table) -> set[str]:
    """The columns whose type the policy declares. A struct among them is read whole, and has no parts."""
    return {name for name, column in table.columns.items() if column.type}


def is_part_name(name: str) -> bool:
    """Whether a struct or its field can be named in a part. With a dot, one part could be taken for another."""
    return bool(name) and "." not in name and "\0" not in name


def struct_parts(
    columns: Mapping[str, _T], fields: Callable[[_T], Iterable[tuple[str, _T]] | None], table: Table
) -> dict[str, _T]:
    """Gives the name and the type of each field that is not itself a struct. A stored column keeps its name.

    The types are an engine's own. `fields` gives a struct's names and types, or None for any other type.
    """
    taken, parts = {name.lower() for name in columns}, {}

    def add(prefix: str, named: Iterable[tuple[str, _T]]) -> None:
        for name, kind in ((prefix + key, kind) for key, kind in named if is_part_name(key)):
            if (inner := fields(kind)) is not None:
                add(f"{name}.", inner)
            elif name.lower() not in taken:
                taken.add(name.lower())
                parts[name] = kind

    whole = typed_by(table)
    add("", ((name, kind) for name, kind in columns.items() if name.lower() not in whole))
    return parts


def with_parts(
    connection: duckdb.DuckDBPyConnection, rows: FileRows, table: Table, keeps: Callable[[str], bool] = bool
) -> FileRows:
    """Adds a column for each part of each struct, if `keeps` takes its name."""
    if not any(kind.startswith("STRUCT(") for kind in rows.stored.values()):
        return rows
    empty = connection.sql(f"SELECT * FROM {rows.sql} LIMIT 0")
    found = struct_parts(dict(zip(empty.columns, empty.types, strict=True)), _fields, table)
    kinds = {**rows.stored, **{name: str(kind) for name, kind in found.items() if keeps(name)}}
    parts = {name: _extracted(*name.split(".")) for name in found if name in kinds}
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


def _fields(kind: Any) -> Iterable[tuple[str, Any]] | None:
    return kind.children if kind.id == "struct" else None


def _extracted(column: str, *keys: str) -> str:
    return reduce(lambda sql, key: f"struct_extract({sql}, {text(key)})", keys, quoted(column))

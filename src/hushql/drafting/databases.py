"""A database's tables, with the keys and links that its catalogue declares."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from hushql.drafting.draft import Draft, DraftTable, Link
from hushql.drafting.inputs import sql_name
from hushql.engines.opening import check_extra
from hushql.errors import DataError, Error
from hushql.policy import Source
from hushql.policy.mistake import Mistake
from hushql.policy.source import source_at

VARIABLE = "HUSHQL_URL"

_POSTGRES_TABLES = """SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND n.nspname !~ '^pg_|^information_schema$'
AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT') ORDER BY 1, 2"""
_POSTGRES_KEYS = """SELECT n.nspname, c.relname, a.attname, pn.nspname, p.relname, b.attname FROM pg_constraint k
JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.conkey[1]
LEFT JOIN pg_class p ON p.oid = k.confrelid LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
LEFT JOIN pg_attribute b ON b.attrelid = p.oid AND b.attnum = k.confkey[1]
WHERE cardinality(k.conkey) = 1 AND (k.contype = 'f' OR k.contype IN ('p', 'u') AND a.attnotnull)
AND has_column_privilege(c.oid, a.attnum, 'SELECT') ORDER BY k.contype DESC, a.attnum"""


def is_url(given: str) -> bool:
    return "://" in given or bool(re.fullmatch(r"\$\{\w+\}", given))


def read_url(data: Sequence[str]) -> Source:
    if len(data) > 1:
        raise Error("Give one database URL by itself, or only files.")
    try:
        return source_at(data[0], Path.cwd())
    except Mistake as mistake:
        raise Error(str(mistake)) from None


def from_database(source: Source, given: str, folder: Path) -> Draft:
    """A URL with a password is not written down."""
    draft, (places, keys) = Draft({}, given), _catalogue(source)
    if source.file:
        draft.url = f"duckdb:///{os.path.relpath(source.file, folder)}"
    elif source.hidden(given) != given:
        draft.url = f"${{{VARIABLE}}}"
        draft.notes.append(f"The URL holds a secret, so the policy reads it from {VARIABLE}. Set that to the URL.")
    tables: dict[tuple[str, ...], DraftTable] = {}
    for place in places:
        repeated = sum(sql_name(other[-1]) == sql_name(place[-1]) for other in places) > 1
        name = sql_name("_".join(place) if repeated else place[-1])
        name += f"_{len(tables)}" * (name in draft.tables)
        path = ".".join(each if re.fullmatch(r"\w+", each) else '"' + each.replace('"', '""') + '"' for each in place)
        draft.tables[name] = tables[place] = DraftTable(name, source_name=path)
    if not tables:
        raise DataError("The database has no table that this user may read.")
    for schema, table, column, *parent, target in keys:
        if (own := tables.get((schema, table))) and target is None and column not in own.unique:
            own.unique.append(column)
        elif own and (other := tables.get(tuple(parent))) and other is not own:
            own.links.append(Link(column, other.name, target))
    return draft


def _catalogue(source: Source) -> tuple[list[tuple[str, ...]], list[tuple[Any, ...]]]:
    """Each table's place. Then each key of one column: its place and column, and those of what it refers to."""
    if source.file:
        try:
            with duckdb.connect(source.file, read_only=True) as connection:
                return connection.execute("SELECT schema, name FROM (SHOW ALL TABLES)").fetchall(), []
        except duckdb.Error:
            raise DataError(f"{source.file} must be a DuckDB file that no other program is writing.") from None
    check_extra(source.engine)
    if source.engine == "postgres":
        from hushql.engines.postgres.engine import connected

        with closing(connected(source)) as server:
            return server.execute(_POSTGRES_TABLES).fetchall(), server.execute(_POSTGRES_KEYS).fetchall()
    from hushql.engines.spark.engine import session_for

    return [(*(each.namespace or ()), each.name) for each in session_for(source).catalog.listTables()], []

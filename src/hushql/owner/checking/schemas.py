"""Asks PostgreSQL, a DuckDB file or a SQLite file for its tables, keys and views. No row is read."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from typing import Any, NamedTuple

import duckdb

from hushql.engines.files import sqlite
from hushql.engines.opening import check_extra
from hushql.errors import DataError
from hushql.policy import Source

Rows = Sequence[tuple[Any, ...]]


class Schema(NamedTuple):
    """In each row, a table is given by its schema and its name."""

    tables: Rows = ()
    """A table, whether its name alone finds it, whether the user may read it, its columns, and a view's SQL."""
    keys: Rows = ()
    """A table, the columns of a unique key, whether it is the primary key, and whether it can be NULL."""
    foreign: Rows = ()
    """A table, the columns of a foreign key, the parent, and the parent's columns."""
    binary: Rows = ()
    """A table, and a column of bytes."""
    heirs: Rows = ()
    """A table, the table from which it inherits, and whether it is a partition of that one."""


_POSTGRES_COLUMNS = """ARRAY(SELECT a.attname::text FROM unnest({1}) WITH ORDINALITY AS u(number, place)
JOIN pg_attribute a ON a.attrelid = {0} AND a.attnum = u.number ORDER BY u.place)"""
_POSTGRES_INDEXED = "(i.indkey::int2[])[0:i.indnkeyatts - 1]"
_POSTGRES = (
    """SELECT n.nspname, c.relname, pg_table_is_visible(c.oid),
    NOT c.relispartition AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'),
    ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum), CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_|^information_schema$' ORDER BY 1, 2""",
    f"""SELECT n.nspname, c.relname, {_POSTGRES_COLUMNS.format("c.oid", _POSTGRES_INDEXED)}, i.indisprimary,
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY ({_POSTGRES_INDEXED}) AND NOT attnotnull)
    FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL ORDER BY i.indexrelid""",
    f"""SELECT n.nspname, c.relname, {_POSTGRES_COLUMNS.format("c.oid", "k.conkey")},
    pn.nspname, p.relname, {_POSTGRES_COLUMNS.format("p.oid", "k.confkey")} FROM pg_constraint k
    JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE k.contype = 'f' AND k.conparentid = 0 ORDER BY k.conkey""",
    "SELECT table_schema, table_name, column_name FROM information_schema.columns WHERE data_type = 'bytea'",
    """SELECT n.nspname, c.relname, pn.nspname, p.relname, c.relispartition FROM pg_inherits
    JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace""",
)
_DUCKDB = (
    """SELECT table_schema, table_name, table_schema = 'main', true,
    coalesce((SELECT list(column_name ORDER BY column_index) FROM duckdb_columns() c WHERE c.table_name = t.table_name
    AND c.schema_name = table_schema AND c.database_name = table_catalog), []),
    (SELECT sql FROM duckdb_views() WHERE view_name = t.table_name AND schema_name = table_schema
    AND database_name = table_catalog) FROM information_schema.tables t
    WHERE table_catalog = current_database() ORDER BY 1, 2""",
    """SELECT schema_name, table_name, constraint_column_names, constraint_type = 'PRIMARY KEY',
    EXISTS (SELECT 1 FROM duckdb_columns() c WHERE c.table_oid = k.table_oid AND c.is_nullable
    AND list_contains(k.constraint_column_indexes, c.column_index - 1))
    FROM duckdb_constraints() k WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE') ORDER BY constraint_index""",
    """SELECT k.schema_name, k.table_name, constraint_column_names, p.schema_name, p.table_name, referenced_column_names
    FROM duckdb_constraints() k JOIN duckdb_tables() p
    ON p.schema_oid = k.schema_oid AND lower(p.table_name) = lower(k.referenced_table)
    WHERE constraint_type = 'FOREIGN KEY' ORDER BY constraint_column_indexes""",
    "SELECT schema_name, table_name, column_name FROM duckdb_columns() WHERE data_type = 'BLOB'",
)


_SQLITE_TABLES = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
_SQLITE_INDEXES = 'SELECT name FROM pragma_index_list(?) WHERE "unique" AND NOT partial ORDER BY seq DESC'
_SQLITE_FOREIGN = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
_SHADOWS = "_(config|content|data|docsize|idx|segdir|segments|stat|node|parent|rowid)"
"""The endings of the tables in which SQLite keeps a search index."""


def read_schema(source: Source) -> Schema:
    """For Spark and plain files it is empty."""
    if source.file and source.is_sqlite:
        with sqlite.reading(source.file) as file:
            return _sqlite_schema(file)
    if source.file:
        try:
            with duckdb.connect(source.file, read_only=True) as connection:
                return Schema(*(connection.execute(sql).fetchall() for sql in _DUCKDB))
        except duckdb.Error:
            raise DataError(f"{source.file} must be a DuckDB file that no other program is writing.") from None
    if source.engine != "postgres":
        return Schema()
    check_extra(source.engine)
    import psycopg

    from hushql.engines.postgres.connection import connected

    # Each statement commits by itself, so no transaction is open when the connection closes.
    with closing(connected(source)) as server:
        try:
            return Schema(*(server.execute(sql).fetchall() for sql in _POSTGRES))
        except psycopg.Error as error:
            raise DataError(f"PostgreSQL's list of tables cannot be read: {source.hidden(str(error))}") from None


def _sqlite_schema(file: sqlite3.Connection) -> Schema:
    listed = file.execute(_SQLITE_TABLES).fetchall()
    virtual = (re.escape(name) for name, _, sql in listed if sql.upper().startswith("CREATE VIRTUAL"))
    internal = "|".join(["sqlite_.*", *(f"{name}({_SHADOWS})?" for name in virtual)])
    tables, keys = [], []
    for name, kind, sql in listed:
        columns = []
        # A view of a table that has gone is listed all the same, so that `init` can say what is wrong with it.
        with suppress(sqlite3.OperationalError):
            columns = [each.name for each in sqlite.columns_of(file, name)]
            keys += [("main", name, *key) for key in _sqlite_keys(file, name)]
        tables.append(("main", name, True, not re.fullmatch(internal, name), columns, sql if kind == "view" else None))
    spellings = {name.lower(): name for name, *_ in listed}
    primary = {name: columns for _, name, columns, is_primary, _ in keys if is_primary}
    foreign = []
    for name in spellings.values():
        for _, rows in groupby(file.execute(_SQLITE_FOREIGN, (name,)).fetchall(), lambda row: row[0]):
            _, [parent, *_], own, target = zip(*rows, strict=True)
            parent = spellings.get(parent.lower(), parent)
            # With no columns, a foreign key refers to the primary key. SQLite does not check that there is one.
            if len(referred := target if all(target) else primary.get(parent, own)) == len(own):
                foreign.append(("main", name, own, "main", parent, referred))
    return Schema(tables, keys, foreign)


def _sqlite_keys(file: sqlite3.Connection, table: str) -> Iterator[tuple[list[str], bool, bool]]:
    columns = file.execute('SELECT name, "notnull", pk FROM pragma_table_xinfo(?) ORDER BY pk', (table,)).fetchall()
    if primary := [name for name, _, place in columns if place]:
        yield primary, True, False
    nullable = {name for name, is_required, _ in columns if not is_required}
    for (index,) in file.execute(_SQLITE_INDEXES, (table,)).fetchall():
        key = [name for (name,) in file.execute("SELECT name FROM pragma_index_info(?) ORDER BY seqno", (index,))]
        # An expression in an index has no name.
        if key != primary and None not in key:
            yield key, False, bool(nullable.intersection(key))

"""The tables, keys and foreign keys that a PostgreSQL database or a DuckDB file declares. No row is read."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

import duckdb

from hushql.engines.opening import check_extra
from hushql.errors import DataError
from hushql.policy import Link, Source, Table, TableKey
from hushql.policy.catalog import Catalog

TablePath = tuple[str, ...]
"""A table's schema and name, as the database spells them."""
Names = tuple[str, ...]
_T = TypeVar("_T")

# Each database has three queries. The first lists tables: schema, name, whether the name alone finds it, and whether
# the user may read it. The second lists unique keys: schema, table, columns, whether it is the primary key, and whether
# it can be NULL. The third lists foreign keys: schema, table and columns, and then those of the parent.
_POSTGRES_COLUMNS = """ARRAY(SELECT a.attname::text FROM unnest({1}) WITH ORDINALITY AS u(number, place)
JOIN pg_attribute a ON a.attrelid = {0} AND a.attnum = u.number ORDER BY u.place)"""
_POSTGRES_INDEXED = "(i.indkey::int2[])[0:i.indnkeyatts - 1]"
_POSTGRES = (
    """SELECT n.nspname, c.relname, pg_table_is_visible(c.oid),
    NOT c.relispartition AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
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
)
_DUCKDB = (
    """SELECT table_schema, table_name, table_schema = 'main', true FROM information_schema.tables
    WHERE table_catalog = current_database() ORDER BY 1, 2""",
    """SELECT schema_name, table_name, constraint_column_names, constraint_type = 'PRIMARY KEY',
    EXISTS (SELECT 1 FROM duckdb_columns() c WHERE c.table_oid = k.table_oid AND c.is_nullable
    AND list_contains(k.constraint_column_indexes, c.column_index - 1))
    FROM duckdb_constraints() k WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE') ORDER BY constraint_index""",
    """SELECT k.schema_name, k.table_name, constraint_column_names, p.schema_name, p.table_name, referenced_column_names
    FROM duckdb_constraints() k JOIN duckdb_tables() p
    ON p.schema_oid = k.schema_oid AND lower(p.table_name) = lower(k.referenced_table)
    WHERE constraint_type = 'FOREIGN KEY' ORDER BY constraint_column_indexes""",
)


@dataclass(frozen=True)
class ForeignKey:
    columns: Names
    parent: TablePath
    target: Names

    def __str__(self) -> str:
        return f"({', '.join(self.columns)}) to {self.parent[-1]}({', '.join(self.target)})"


@dataclass
class Declaration:
    """What a database says of one table. Columns are in lower case."""

    is_default: bool = False
    """Whether its name finds it without a schema."""
    is_readable: bool = True
    primary: Names = ()
    unique: list[Names] = field(default_factory=list)
    """Keys that are never NULL, with the primary key first."""
    nullable: list[Names] = field(default_factory=list)
    """Keys whose values never repeat, but can be NULL."""
    foreign: list[ForeignKey] = field(default_factory=list)


@dataclass(frozen=True)
class DeclaredKeys:
    """A table's declaration, with its foreign keys resolved to the policy's tables. It is empty for a file."""

    own: Declaration = field(default_factory=Declaration)
    links: tuple[Link, ...] = ()
    """The foreign keys to tables in the policy, between columns that hushql can read."""
    reaches: frozenset[str] = frozenset()
    """The policy's tables to which a chain of foreign keys leads, even by way of tables that the policy lacks."""
    origins: Mapping[str, frozenset[tuple[TablePath, str]]] = field(default_factory=dict)
    """For each column, itself and every column to which a chain of foreign keys leads from it."""

    def is_foreign(self, column: str) -> bool:
        return any(column in key.columns for key in self.own.foreign)


def read_declarations(source: Source) -> dict[TablePath, Declaration]:
    """Read the declaration of every table in the source. For Spark and plain files the result is empty."""
    tables, keys, foreign = _query_declarations(source)
    found: dict[TablePath, Declaration] = {(schema, name): Declaration(*facts) for schema, name, *facts in tables}
    for schema, name, columns, is_primary, is_nullable in sorted(keys, key=lambda row: not row[3]):
        if own := found.get((schema, name)):
            (own.nullable if is_nullable else own.unique).append(_lower(columns))
            own.primary = _lower(columns) if is_primary else own.primary
    for schema, name, columns, *parent, target in foreign:
        if (schema, name) in found and tuple(parent) in found:
            found[schema, name].foreign.append(ForeignKey(_lower(columns), tuple(parent), _lower(target)))
    return found


def _lower(names: Iterable[str]) -> Names:
    return tuple(name.lower() for name in names)


def _query_declarations(source: Source) -> list[list[tuple[Any, ...]]]:
    if source.file:
        try:
            with duckdb.connect(source.file, read_only=True) as connection:
                return [connection.execute(sql).fetchall() for sql in _DUCKDB]
        except duckdb.Error:
            raise DataError(f"{source.file} must be a DuckDB file that no other program is writing.") from None
    if source.engine != "postgres":
        return [[], [], []]
    check_extra(source.engine)
    import psycopg

    from hushql.engines.postgres.connection import connected

    # Each statement commits by itself, so no transaction is open when the connection closes.
    with closing(connected(source)) as server:
        try:
            return [server.execute(sql).fetchall() for sql in _POSTGRES]
        except psycopg.Error as error:
            raise DataError(f"PostgreSQL's list of tables cannot be read: {source.hidden(str(error))}") from None


def declared_keys(declarations: Mapping[TablePath, Declaration], catalog: Catalog) -> dict[str, DeclaredKeys]:
    """For each table of the catalog, what the database declares of it."""
    paths = {name: _path_of(table, declarations) for name, table in catalog.tables.items()}

    def parents(path: TablePath) -> list[TablePath]:
        return [key.parent for key in declarations[path].foreign]

    def referred(column: tuple[TablePath, str]) -> list[tuple[TablePath, str]]:
        path, name = column
        keys = (key for key in declarations[path].foreign if name in key.columns)
        return [(key.parent, key.target[key.columns.index(name)]) for key in keys]

    def keys_of(name: str, path: TablePath) -> DeclaredKeys:
        links = tuple(
            Link(key.columns, TableKey(parent, key.target))
            for key in declarations[path].foreign
            for parent in paths
            if paths[parent] == key.parent
            and catalog.fields[name].keys() >= set(key.columns)
            and catalog.fields[parent].keys() >= set(key.target)
        )
        above = _reachable(parents(path), parents)
        origins = {column: _reachable([(path, column)], referred) for column in catalog.fields[name]}
        return DeclaredKeys(declarations[path], links, frozenset(t for t in paths if paths[t] in above), origins)

    return {name: keys_of(name, path) if path else DeclaredKeys() for name, path in paths.items()}


def _path_of(table: Table, declarations: Mapping[TablePath, Declaration]) -> TablePath | None:
    """Find the table in the database. As in the engines, case is ignored unless it tells two tables apart."""
    given = tuple(table.source_path[-2:])
    matches = [
        path
        for path, each in declarations.items()
        if table.source_name and _lower(path[-len(given) :]) == _lower(given) and (len(given) > 1 or each.is_default)
    ]
    return min(matches, key=lambda path: path[-len(given) :] != given, default=None)


def _reachable(starts: Iterable[_T], following: Callable[[_T], Iterable[_T]]) -> frozenset[_T]:
    """The starts, and all that can be reached from them in any number of steps."""
    found, waiting = set[_T](), list(starts)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting += following(each)
    return frozenset(found)

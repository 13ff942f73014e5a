"""The copies that `hushql prepare` makes: a table as Parquet, in its owners' order, with its parents' keys.

A copy's name is a digest of all that its rows follow from: the policy's words on the table and its parents, their
files' versions, and the programs that read them. So an out-of-date copy is never found, and the table is read the slow
way. Both ways give the same rows. Only the time tells which was taken.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import duckdb
from pydantic import BaseModel, ValidationError

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import all_equal, call, cast
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Join, Project, Relation, Window
from hushql.algebra.types import INTEGER, TEXT, WIDE, Type
from hushql.engines.duckdb.owned_scans import links_up, parents, stored_name
from hushql.engines.duckdb.statement import render
from hushql.engines.engine import Statement, StoredTable
from hushql.engines.files.source import listed
from hushql.engines.files.values import quoted, text
from hushql.engines.files.versions import Version
from hushql.policy import Policy, Table
from hushql.policy.catalog import Catalog, Field
from hushql.policy.collation import Collation

ENDING = ".copy"
"""With this ending and a leading underscore, a table whose folder or glob holds the copies passes over them."""
_HEADER = "hushql"
_WAY = "way"
"""A column that numbers a row's ways up to an owner from 1. It is 0 for a row that has none."""


class _Header(BaseModel):
    """What would otherwise be learnt by opening the table's own files."""

    columns: dict[str, Type | str]
    collations: dict[str, Collation]
    local_times: set[str]
    reading: str
    """The `reading_of` the table when it was copied."""
    wide: list[str]
    """The columns of integers that are too wide for Parquet, and are stored as text."""


@dataclass(frozen=True)
class PreparedTable(StoredTable):
    sql: str
    header: _Header
    has_parents: bool

    def is_read_as(self, catalog: Catalog) -> bool:
        return self.header.reading == reading_of(catalog, self.table.name)

    def view(self, fields: Mapping[str, Field]) -> str:
        """Makes the table's view, and beside it the one that an owned scan reads."""
        wide = ", ".join(f"{quoted(name)}::HUGEINT AS {quoted(name)}" for name in self.header.wide)
        rows, name = f"(SELECT * {f'REPLACE ({wide})' if wide else ''} FROM {self.sql})", quoted(self.table.name)
        items = ", ".join(f"{quoted(stored_name(0, each))} AS {quoted(each)}" for each in fields)
        plain = f"CREATE VIEW policy.{name} AS SELECT {items} FROM {rows}"
        owned = f"CREATE VIEW owned.{name} AS FROM {rows} WHERE {_WAY} >= 1"
        return f"{plain} WHERE {_WAY} <= 1; {owned}" if self.has_parents else plain


def folder_of(policy: Policy) -> Path:
    return Path(f"{policy.ledger}.prepared")


def copies_in(policy: Policy) -> frozenset[str]:
    """The names of the finished copies."""
    with suppress(OSError):
        return frozenset(name for name in os.listdir(folder_of(policy)) if name.endswith(ENDING))
    return frozenset()


def prefix_of(table: str) -> str:
    """How the names of all copies of the table start."""
    return f"_{_digest(table)[:12]}"


def name_of(policy: Policy, table: str, versions: Mapping[str, Mapping[str, Version | None]]) -> str | None:
    """The name of the table's up-to-date copy. It has none unless `versions` has its files and its parents'."""
    names = _with_parents(policy.tables, table)
    if not all(name in versions for name in names):
        return None
    sources = [(policy.tables[name], sorted(versions[name].items())) for name in names]
    programs = version("hushql"), duckdb.__version__
    return f"{prefix_of(table)}-{_digest((sources, policy.source.time_zone, programs))}{ENDING}"


def reading_of(catalog: Catalog, table: str) -> str:
    """A digest of how the columns are read. Other tables have a say in that, since a key has one type in all."""
    fields = (each for name in _with_parents(catalog.tables, table) for each in catalog.fields[name].values())
    return _digest([(replace(each, collation=None), _spelt(each.collation)) for each in fields])


def opened(connection: duckdb.DuckDBPyConnection, policy: Policy, table: Table, path: str) -> PreparedTable | None:
    """Opens a copy without reading a row. Gives None if it is damaged."""
    with suppress(duckdb.Error, ValidationError, ValueError):
        found = f"SELECT value FROM parquet_kv_metadata({text(path)}) WHERE key = {text(_HEADER)}::BLOB"
        [(spelt,)] = connection.execute(found).fetchall()
        header, has_parents = _Header.model_validate_json(spelt), bool(links_up(policy.tables, table.name))
        sql = f"read_parquet({listed([path])})"
        return PreparedTable(table, header.columns, header.collations, header.local_times, sql, header, has_parents)
    return None


def copying(catalog: Catalog, stored: StoredTable, path: Path) -> Statement:
    """The statement that writes a table's copy. Partitions stay together, so that a filter still skips the others."""
    table, links = stored.table, links_up(catalog.tables, stored.table.name)
    rows: Relation
    rows, columns = catalog.scan(table.name, *catalog.fields[table.name])
    named = {stored_name(0, name): column for name, column in zip(catalog.fields[table.name], columns, strict=True)}
    if links:
        above, key, more = parents(catalog, table.name)
        way, number = Column(INTEGER), Column(INTEGER)
        ways = Window(above, number, Aggregation("row_number"), tuple(key))
        rows = Join(rows, ways, "left", all_equal((named[stored_name(0, name)] for name in table.ties), key))
        rows = Project(rows, {**{each: each for each in rows.columns}, way: call("coalesce", number, 0)})
        named |= {**more, _WAY: way}
    steps = reversed(list(enumerate(_with_parents(catalog.tables, table.name))))
    order = [stored_name(0, name.lower()) for name in table.layout.partitions or ()]
    order += [stored_name(step, tie) for step, name in steps for tie in catalog.tables[name].ties]
    wide = [name for name, column in named.items() if column.type == WIDE]
    items = {
        Column(TEXT) if name in wide else column: cast(column, TEXT) if name in wide else column
        for name, column in named.items()
    }
    written = dict(zip(named, items, strict=True))
    select = render(Project(rows, items), tuple(SortKey(written[name]) for name in dict.fromkeys(order)))
    header = _Header(
        columns=dict(stored.schema),
        collations=dict(stored.collations),
        local_times=stored.local_times,
        reading=reading_of(catalog, table.name),
        wide=wide,
    )
    options = f"FORMAT parquet, USE_TMP_FILE false, KV_METADATA {{{_HEADER}: {text(header.model_dump_json())}}}"
    sql = f"COPY (FROM ({select.sql}) AS t({', '.join(map(quoted, named))})) TO {text(str(path))} ({options})"
    return replace(select, sql=sql)


def _with_parents(tables: Mapping[str, Table], table: str) -> list[str]:
    return [table, *(link.target.table for link in links_up(tables, table))]


def _spelt(collation: Collation | None) -> object:
    """A collation in a form whose text is the same in every process, as that of a set is not."""
    return collation and (replace(collation, folds=frozenset()), sorted(collation.folds))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()

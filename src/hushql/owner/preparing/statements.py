"""The SQL with which the data's owner can store linked tables with their owners on PostgreSQL or Spark."""

import json
from collections.abc import Iterator, Sequence

from hushql.engines import Engine
from hushql.engines.duckdb.owned_scans import links_up
from hushql.engines.remote.engine import Remote
from hushql.policy import Table

_OPENING = """hushql never writes to {engine}. Each statement below stores a table with its owners, in their order.
Run it, let hushql's account read the result, and change the policy as the comment after it says.
The copy is private, but has none of the table's grants or row-level security. See that nobody else can read it.
hushql cannot tell when such a copy is out of date. {refresh} whenever the tables change."""


def statements_for(engine: Engine) -> str:
    """Gives an empty text if every table has its owners already."""
    assert isinstance(engine, Remote)
    tables = engine.catalog.tables
    linked = [table for table in tables.values() if links_up(tables, table.name)]
    if not linked:
        return ""
    is_postgres = engine.catalog.source.engine == "postgres"
    refresh = "Run REFRESH MATERIALIZED VIEW" if is_postgres else "Drop it and make it again"
    parts = [_comment(_OPENING.format(engine=engine.dialect.name, refresh=refresh).splitlines())]
    for table in linked:
        parts.append(f"{_statement(engine, table, is_postgres)};\n{_comment(_policy_changes(engine, table))}")
    return "\n\n".join(parts)


def _statement(engine: Remote, table: Table, is_postgres: bool) -> str:
    catalog, quoted = engine.catalog, engine.dialect().quoted

    def source(each: Table) -> str:
        return f"parquet.{quoted(each.path)}" if each.path else engine.stored_as(each.name)

    def column(step: int, of: str, name: str) -> str:
        return f"t{step}." + ".".join(map(quoted, engine.steps_to(of, name)))

    lines, below = [f"FROM {source(table)} AS t0"], table.name
    for step, link in enumerate(links_up(catalog.tables, table.name), 1):
        tests = (f"{column(step - 1, below, a)} = {column(step, b.table, b.column)}" for a, b in link.pairs.items())
        below = link.target.table
        lines.append(f"JOIN {source(catalog.tables[below])} AS t{step} ON {' AND '.join(tests)}")
    owners = dict(zip(_owner_names(engine, table), catalog.person_columns(below), strict=True))
    items = ", ".join(f"{column(len(lines) - 1, below, name)} AS {quoted(new)}" for new, name in owners.items())
    name = ".".join(map(quoted, _copy_name(table)))
    start = f"CREATE MATERIALIZED VIEW {name} AS" if is_postgres else f"CREATE TABLE {name} USING parquet AS"
    return "\n".join([start, f"SELECT t0.*, {items}", *lines, f"ORDER BY {', '.join(map(quoted, owners))}"])


def _policy_changes(engine: Remote, table: Table) -> Iterator[str]:
    tables = engine.catalog.tables
    top = tables[links_up(tables, table.name)[-1].target.table]
    owners = _owner_names(engine, table)
    yield f"Under [tables.{table.name}], take out `belongs_to` and any `name` or `path`, and write:"
    spelt = (part if part.isidentifier() else '"' + part.replace('"', '""') + '"' for part in _copy_name(table))
    yield f"  name = {_toml('.'.join(spelt))}"
    yield f"  unit = {_toml(owners)}"
    yield f"  one_person_per = {_toml(list(dict.fromkeys([*table.one_person_per, table.ties])))}"
    for new, name in zip(owners, engine.catalog.person_columns(top.name), strict=True):
        if name in top.columns and (kind := top.columns[name].type):
            yield f"  columns.{_toml(new)}.type = {_toml(str(kind))}"


def _owner_names(engine: Remote, table: Table) -> list[str]:
    """Names for the owner's columns, which the table does not have yet."""
    catalog, prefix = engine.catalog, "owner_"
    columns = catalog.person_columns(links_up(catalog.tables, table.name)[-1].target.table)
    while any(name.startswith(prefix) for name in catalog.positions[table.name]):
        prefix = f"the_{prefix}"
    return [prefix + name.replace(".", "_") for name in columns]


def _copy_name(table: Table) -> list[str]:
    *schema, name = table.source_path
    return [*schema, f"{name}_prepared"]


def _toml(value: str | Sequence[object]) -> str:
    """JSON spells texts and lists as TOML does."""
    return json.dumps(value, ensure_ascii=False)


def _comment(lines: Iterator[str] | Sequence[str]) -> str:
    return "\n".join(f"-- {part}" for line in lines for part in line.splitlines())

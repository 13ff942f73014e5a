"""Finds the table that a name in FROM means: a WITH query, one of the policy's, or a published one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from sqlglot import exp

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Scan
from hushql.algebra.types import TIMESTAMP, WRITTEN, ZONED, Type
from hushql.errors import suggestion
from hushql.policy.catalog import Catalog, Field
from hushql.sql.parse import place_of, refuse
from hushql.sql.scope import Context, Environment, FromClause, Name

MAX_TABLES = 128

_USUAL_SCHEMAS = ("main", "public", "default")
_USUAL_DATABASES = ("hushql", "memory", "spark_catalog")


def stored_table(node: exp.Table, environment: Environment) -> FromClause:
    context, parts = environment.context, [each.name.lower() for each in node.parts]
    catalog = context.facts.catalog
    count_table(node, context)
    if len(parts) > 1 and parts[-2] in context.published and _is_database(parts[:-2], catalog):
        return _published(node, context)
    if name := policy_table(parts, catalog):
        columns = {Column(_type_of(field), field.name): stored for stored, field in catalog.fields[name].items()}
        names = [Name(name, column.label, column) for column in columns]
        names += [Name(name, stored, kind) for stored, kind in catalog.unreadable[name].items()]
        names.sort(key=lambda each: catalog.positions[name][each.name.lower()])
        return FromClause(Scan(name, columns, place=place_of(node)), tuple(names))
    if len(parts) == 1:
        known = [*catalog.tables, *environment.definitions]
        raise refuse(node.this, f"the policy has no table {node.name}.", suggestion(node.name, known))
    written = ".".join(each.name for each in node.parts)
    published = [f"{report}.{query}" for report, tables in context.published.items() for query in tables]
    advice = suggestion(written, published, suggestion(node.name, catalog.tables, "`hushql tables` lists the tables."))
    raise refuse(node, f"neither the policy nor a published report has a table {written}.", advice)


def count_table(node: exp.Expr, context: Context) -> None:
    context.tables += 1
    if context.tables > MAX_TABLES:
        raise refuse(node, f"the query is past the limit of {MAX_TABLES} tables.", "Split it into several.")


def policy_table(parts: Sequence[str], catalog: Catalog) -> str | None:
    """The policy's name for the table, given in lower case as `table`, `schema.table` or `database.schema.table`.

    A table is reached by its name in the database, or by its name in the policy under its own schema or a usual one.
    """
    *qualifiers, last = parts
    paths = {name: [each.lower() for each in table.source_path] for name, table in catalog.tables.items()}
    if not qualifiers:
        # `init` calls the database's "Order Items" order_items.
        plain = re.sub(r"[\W_]+", "_", last).strip("_")
        return last if last in paths else plain if paths.get(plain, [""])[-1] == last else None
    if found := [name for name, path in paths.items() if path[-len(parts) :] == list(parts)]:
        return found[0] if len(found) == 1 else None
    *database, schema = qualifiers
    if not _is_database(database, catalog):
        return None
    # DuckDB also lets a database's name stand directly before a table's.
    is_usual = schema in _USUAL_SCHEMAS or (not database and _is_database([schema], catalog))
    found = [name for name, path in paths.items() if path == [schema, last]]
    found += [last] * (last in paths and (is_usual or paths[last][-2:-1] == [schema]))
    found += [name for name, path in paths.items() if is_usual and path == [last]]
    return next(iter(found), None)


def is_qualifier(parts: Sequence[str], context: Context) -> bool:
    """Whether the parts before a column's name, as in `main.orders.total`, name a table together with its schema."""
    parts, catalog = [each.lower() for each in parts], context.facts.catalog
    is_published = parts[-1] in context.published.get(parts[-2], ()) and _is_database(parts[:-2], catalog)
    return is_published or policy_table(parts, catalog) is not None


def _is_database(parts: Sequence[str], catalog: Catalog) -> bool:
    source = catalog.source
    own = source.file.stem if source.file else urlsplit(source.url).path.strip("/")
    return not parts or (len(parts) == 1 and parts[0] in (*_USUAL_DATABASES, own.lower()))


def _type_of(field: Field) -> Type:
    if field.type == TIMESTAMP and field.has_zone:
        return WRITTEN if field.is_text else ZONED
    return field.type


def _published(node: exp.Table, context: Context) -> FromClause:
    report, query = node.db.lower(), node.name.lower()
    if query not in (tables := context.published[report]):
        raise refuse(node.this, f"the published report {report} has no table {node.name}.", suggestion(query, tables))
    table = tables[query]
    # It gets columns of its own, so that it can be joined to itself.
    table = replace(table, rows=replace(table.rows, heading=tuple(each.twin() for each in table.rows.heading)))
    names = [Name(None, each.label, each) for each in table.columns]
    names += [Name(None, each.label, each, hidden=True) for each in table.extra_columns]
    return FromClause(table.rows, tuple(names), (SortKey(table.position),))

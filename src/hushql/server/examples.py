"""Example queries that are made from the policy and the tables' columns. No private row is read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from hushql.algebra.types import Kind
from hushql.dataset import Opened
from hushql.deadline import time_limit
from hushql.errors import QueryRefused
from hushql.policy.catalog import Catalog, Field
from hushql.querying import explain_query, tables_of
from hushql.sql.words import spelt
from hushql.stored.listing import TableInfo

_MOST_TABLES = 5
"""How many tables of each kind get examples: private, published and public."""
_REPORT_QUERIES = 3
_NAMES_ONE_THING = re.compile(r"(^|[\W_])(id|no|code|number)$|(key|name|email|phone|address|comment)$", re.IGNORECASE)
"""A column with such a name makes poor groups, and a meaningless sum."""


@dataclass(frozen=True)
class Example:
    title: str
    sql: str


def examples_of(opened: Opened, seconds: float) -> list[Example]:
    """Each query is planned first, and left out if it would be refused."""
    tables, catalog = tables_of(opened), opened.engine.catalog
    names = [each.name for each in tables if each.role not in ("public", "published")][:_MOST_TABLES]
    listings = (
        Example(f"The {role} table {each.name}, free", f"SELECT *\nFROM {spelt_table(each)}\nLIMIT 100")
        for role in ("published", "public")
        for each in islice((each for each in tables if each.role == role), _MOST_TABLES)
    )

    def answerable(examples: Iterator[Example]) -> Iterator[Example]:
        for each in examples:
            with suppress(QueryRefused):
                explain_query(opened, each.sql, 1, 0, "auto")
                yield each

    with time_limit(seconds):
        private = list(answerable(each for name in names for each in _of_private(catalog, name)))
        return [*private, *_report(private[:_REPORT_QUERIES]), *answerable(listings)]


def spelt_table(table: TableInfo) -> str:
    """A published table's name has two parts: its report's, and its query's."""
    return ".".join(map(spelt, table.name.rsplit(".", 1) if table.role == "published" else [table.name]))


def _of_private(catalog: Catalog, name: str) -> Iterator[Example]:
    table, fields, count = spelt(name), _telling(catalog, name), "COUNT(*) AS n"
    yield Example(f"How many rows {name} has", f"SELECT {count}\nFROM {table}")
    if category := _category(fields):
        yield Example(f"{name} by {category.name}", _grouped(spelt(category.name), count, table, "2 DESC"))
    if time := next((each for each in fields if each.type.temporal), None):
        month = f"date_trunc('month', {spelt(time.name)}) AS month"
        yield Example(f"{name} by the month of {time.name}", _grouped(month, count, table, "1"))
    if number := next((each for each in fields if each.type.numeric), None):
        yield Example(f"The mean of {name}.{number.name}", f"SELECT AVG({spelt(number.name)}) AS mean\nFROM {table}")
    if (link := catalog.tables[name].link) and (category := _category(_telling(catalog, link.target.table))):
        parent = link.target.table
        pairs = (f"a.{spelt(own)} = b.{spelt(other.column)}" for own, other in link.pairs.items())
        joined = f"{table} AS a\nJOIN {spelt(parent)} AS b ON {' AND '.join(pairs)}"
        key = f"b.{spelt(category.name)}"
        yield Example(f"{name} by {parent}.{category.name}, with a join", _grouped(key, count, joined, "2 DESC"))


def _telling(catalog: Catalog, table: str) -> list[Field]:
    """The columns that describe a row, and do not merely name it. Those with a public list of values come first."""
    keys = {*catalog.key_columns(table), *catalog.tables[table].identifiers}
    fields = (each for name, each in catalog.fields[table].items() if name not in keys)
    return sorted(
        (each for each in fields if each.values or not _NAMES_ONE_THING.search(each.name)),
        key=lambda each: not each.values,
    )


def _category(fields: list[Field]) -> Field | None:
    return next((each for each in fields if each.type.kind in (Kind.TEXT, Kind.BOOLEAN)), None)


def _grouped(key: str, measure: str, rows: str, order: str) -> str:
    return f"SELECT {key}, {measure}\nFROM {rows}\nGROUP BY 1\nORDER BY {order}"


def _report(examples: list[Example]) -> Iterator[Example]:
    if len(examples) > 1:
        queries = (f"-- name: answer_{place}\n{each.sql};" for place, each in enumerate(examples, 1))
        yield Example("A report: several queries for one charge", "\n\n".join(queries))

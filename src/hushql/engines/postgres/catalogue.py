"""What PostgreSQL's catalogue says of a table: its columns, how they compare, and its row-level security."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hushql.algebra.types import FLOAT
from hushql.engines.files.structs import typed_by
from hushql.engines.postgres.dialect import ADDRESSES, EXACT_NUMERIC, PostgresDialect, stored_type
from hushql.engines.remote.tables import RemoteTable
from hushql.errors import DataError
from hushql.policy import ColumnPolicy, Table
from hushql.policy.collation import NUMBER_TEXT, UUID_TEXT, Collation, Fold

Rows = Callable[..., list[tuple[Any, ...]]]
"""Runs a statement with its parameters."""

_LOCAL_TIME = re.compile(r"timestamp(\(\d\))? without time zone")
_TABLES = """SELECT c.oid, n.nspname, c.relname FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
AND lower(c.relname) = lower($1) AND (lower(n.nspname) = lower($2) OR $2 = '' AND pg_table_is_visible(c.oid))
ORDER BY c.relname <> $1, n.nspname <> $2"""

# A domain is followed down to its base type, and a composite type to its fields.
_COLUMNS = """WITH RECURSIVE columns AS (
  SELECT ARRAY[a.attnum] AS place, a.attname::text COLLATE "C" AS attname, a.attcollation,
    a.atttypid AS type, a.atttypmod AS size
  FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
  WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped AND has_schema_privilege(c.relnamespace, 'USAGE')
  AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
  UNION ALL SELECT deeper.* FROM columns c JOIN pg_type t ON t.oid = c.type, LATERAL (
    SELECT c.place, c.attname, c.attcollation, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
    UNION ALL SELECT c.place || a.attnum, c.attname || '.' || a.attname, a.attcollation, a.atttypid, a.atttypmod
    FROM pg_attribute a WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped) AS deeper)
SELECT attname, cardinality(place),
  CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typname IN ('citext', 'ltree') THEN t.typname::text
    WHEN type = 'money'::regtype THEN format('money(%s)', scale(0::money::numeric)) ELSE format_type(type, size) END,
  t.typcategory IN ('A', 'C', 'R', 'T') OR t.typname = 'jsonb',
  ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder),
  CASE k.collprovider WHEN 'd' THEN CASE d.datlocprovider WHEN 'c' THEN d.datcollate::text WHEN 'i' THEN 'ICU' END
    WHEN 'c' THEN k.collcollate::text WHEN 'i' THEN k.collname::text END,
  k.collisdeterministic IS NOT FALSE
FROM columns JOIN pg_type t ON t.oid = type AND t.typtype <> 'd' LEFT JOIN pg_collation k ON k.oid = attcollation
JOIN pg_database d ON d.datname = current_database() ORDER BY cardinality(place) > 1, place"""

# citext compares lower(x) under the database's own locale, whatever the column's collation is.
_CITEXT = "SELECT lower('I\u00c9\u0130' COLLATE \"default\")"
_CITEXT_FOLDS = {"i\u00c9\u0130": Fold.ASCII_CASE, "i\u00e9i": Fold.CASE, "i\u00e9i\u0307": Fold.FULL_CASE}

# A view reads its tables as its owner, unless it is a security invoker. A materialized view holds its own rows.
# The policies of partitions and other children do not apply to a query of their parent.
_ROW_SECURITY = """WITH RECURSIVE me AS (SELECT oid FROM pg_roles WHERE rolname = current_user),
reached AS (
  SELECT $1::regclass::oid AS relation, oid AS reader FROM me
  UNION SELECT d.refobjid, CASE WHEN (SELECT option_value::boolean FROM pg_options_to_table(v.reloptions)
    WHERE option_name = 'security_invoker') THEN me.oid ELSE v.relowner END
  FROM reached JOIN pg_class v ON v.oid = relation AND v.relkind = 'v' JOIN pg_rewrite w ON w.ev_class = v.oid
  JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid AND w.ev_type = '1'
    AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> v.oid CROSS JOIN me)
SELECT c.oid::regclass::text, quote_ident(r.rolname), (
  SELECT coalesce(bool_or(polpermissive AND is_open) AND bool_and(polpermissive OR is_open), false)
  FROM (SELECT *, pg_get_expr(polqual, polrelid) = 'true' AS is_open FROM pg_policy) p
  WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND polqual IS NOT NULL AND EXISTS (
    SELECT FROM unnest(polroles) AS role WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(r.oid, role, 'USAGE') END))
FROM reached JOIN pg_class c ON c.oid = relation JOIN pg_roles r ON r.oid = reader
WHERE c.relrowsecurity AND NOT r.rolsuper AND NOT r.rolbypassrls
AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE')) ORDER BY 1, 2"""


def described(rows: Rows, table: Table) -> RemoteTable:
    """Describes the policy's table, with the columns that the role may select. It reads no row."""
    *schema, name = table.source_path
    found = rows(_TABLES, name, schema[-1] if schema else "")
    if not found:
        raise DataError(f'The database has no table {table.source_name}. Set name = "…" under [tables.{table.name}].')
    number, *path = found[0]
    listed = rows(_COLUMNS, number)
    if not (columns := [(column, *facts) for column, depth, *facts in listed if depth == 1]):
        raise DataError(f"The database user may not read {table.source_name}. Grant it USAGE and SELECT.")
    if len({column.lower() for column, *_ in columns}) < len(columns):
        raise DataError(f"Two columns of {table.source_name} differ only in case. Rename one in a view.")
    taken, whole, parts = {column.lower() for column, *_ in columns}, typed_by(table), set()
    for column, depth, *facts in listed:
        steps = column.lower().split(".")
        is_struct = any(other.startswith(f"{column}.") for other, *_ in listed) if depth > 1 else False
        if len(steps) == depth and column.lower() not in taken and steps[0] not in whole and not is_struct:
            taken.add(column.lower())
            parts.add(column)
            columns.append((column, *facts))
    names = {column: EXACT_NUMERIC if _is_numeric_key(table, column, kind) else kind for column, kind, *_ in columns}
    collations = {column: each for column, *facts in columns if (each := _collation(rows, *facts))}
    sql = ".".join(map(PostgresDialect().quoted, path))
    types = {column: stored_type(kind) for column, kind in names.items()}
    local_times = {column for column, kind in names.items() if _LOCAL_TIME.fullmatch(kind)}
    return RemoteTable(table, types, collations, local_times, sql, names, parts)


def _is_numeric_key(table: Table, column: str, kind: str) -> bool:
    """Whether the column is a key that would be read as a float, in which long identifiers run together."""
    is_key = column.lower() in table.identifiers
    is_declared = table.columns.get(column.lower(), ColumnPolicy()).type is not None
    return is_key and not is_declared and kind.startswith("numeric") and stored_type(kind) == FLOAT


def _collation(
    rows: Rows, kind: str, has_parts: bool, labels: list[str], locale: str | None, is_deterministic: bool
) -> Collation | None:
    """Gives a column's collation. `has_parts` marks types such as jsonb, whose equal values can print differently."""
    base = kind.partition("(")[0]
    if has_parts:
        return Collation(f"of the type {kind}", equality="close")
    if not is_deterministic:
        return Collation(f"under the nondeterministic collation {locale}", equality="unknown", order="language")
    if kind == "enum":
        return Collation("an enum", order="labels", labels=tuple(labels))
    if base in ("numeric", "real", "double precision", "money"):
        return NUMBER_TEXT
    if kind in ADDRESSES:
        folds = frozenset({Fold.ADDRESS})
        return Collation(f"of the type {kind}", folds, is_stored_folded=True, order="type", yields_to_text=True)
    if kind == "ltree":
        return Collation("of the type ltree", order="type")
    found = UUID_TEXT if kind == "uuid" else None
    if kind == "citext":
        [(lowered,)] = rows(_CITEXT)
        fold = _CITEXT_FOLDS.get(lowered)
        found = Collation("citext", frozenset([fold] if fold else []), yields_to_text=True)
        found = found if fold else replace(found, equality="unknown")
    elif base in ("character", "bpchar"):
        found = Collation(kind, frozenset({Fold.PADDING}), is_stored_folded=True, yields_to_text=True)
    if locale is None or locale.partition(".")[0] in ("C", "POSIX"):
        return found
    found = found or Collation("text")
    return replace(found, name=f"{found.name} under the collation {locale}", order="language")


def row_security(rows: Rows, stored: RemoteTable) -> list[tuple[str, str, bool]]:
    """Lists each table with row-level security that is read with this one, itself or through views.

    With each come the role that the security applies to, and whether its policies plainly admit every row.
    """
    return [(table, role, is_open) for table, role, is_open in rows(_ROW_SECURITY, stored.sql)]

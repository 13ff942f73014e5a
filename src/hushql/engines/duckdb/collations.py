"""How DuckDB files and data frames compare their text columns."""

from collections.abc import Iterable, Mapping
from string import ascii_lowercase, ascii_uppercase

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hushql.engines.files.frames import is_ordered_text, ordered_categories
from hushql.engines.files.values import quoted, text
from hushql.policy import ColumnPolicy, Table
from hushql.policy.collation import IDENTIFIER_NUMBER, NUMBER_TEXT, UUID_TEXT, Collation, Equality, Fold

_FOLDS = {
    Fold.UUID: "coalesce(TRY_CAST({0} AS UUID)::VARCHAR, {0})",
    Fold.TRAILING_SPACES: "rtrim({0}, ' ')",
    Fold.ASCII_CASE: f"translate({{0}}, '{ascii_uppercase}', '{ascii_lowercase}')",
    Fold.CASE: "lower({0})",
    Fold.ACCENTS: "strip_accents({0})",
    Fold.COMPOSITION: "nfc_normalize({0})",
}
_NUMBER = f"coalesce(rtrim(rtrim(TRY_CAST({{0}} AS {IDENTIFIER_NUMBER})::VARCHAR, '0'), '.'), {{0}})"
_EQUAL_TO_A_WITH_ACUTE = {Fold.CASE: "\u00c1", Fold.ACCENTS: "a", Fold.COMPOSITION: "a\u0301"}
_WORDS = {Fold.CASE: "case", Fold.ACCENTS: "accents", Fold.COMPOSITION: "how accents are encoded"}


def of_table(connection: DuckDBPyConnection, table: Table, sql: str) -> dict[str, Collation]:
    """Gives the collations of a DuckDB table or view, whose name in a FROM clause is `sql`. It reads no row."""
    empty = connection.sql(f"SELECT * FROM {sql} LIMIT 0")
    kinds = dict(zip(empty.columns, empty.types, strict=True))
    found = of_types({name: str(kind) for name, kind in kinds.items()})
    for name, kind in kinds.items():
        if kind.id == "enum":
            [(_, labels)] = kind.children
            assert isinstance(labels, list)
            found[name] = Collation("a DuckDB enum", order="labels", labels=tuple(labels), yields_to_text=True)
        elif kind.id == "varchar" and str(kind) != "JSON" and (collation := _probed(connection, sql, name)):
            found[name] = collation
    return found


def of_types(stored: Mapping[str, str]) -> dict[str, Collation]:
    """Gives the collations that follow from DuckDB's names for the columns' types."""
    by_type = {"UUID": UUID_TEXT, "FLOAT": NUMBER_TEXT, "DOUBLE": NUMBER_TEXT, "DECIMAL": NUMBER_TEXT}
    return {name: found for name, kind in stored.items() if (found := by_type.get(kind.partition("(")[0]))}


def _probed(connection: DuckDBPyConnection, sql: str, column: str) -> Collation | None:
    """Finds a column's collation by trying it on a constant that inherits it. DuckDB's catalogue does not name it."""
    others = [*_EQUAL_TO_A_WITH_ACUTE.values(), "\u00e1\u0001"]
    tests = ", ".join(f"coalesce(c, '\u00e1') = {text(each)}" for each in others)
    no_row = f"SELECT {quoted(column)} AS c FROM {sql} LIMIT 0"
    [(*equal, is_icu)] = connection.execute(f"SELECT {tests} FROM (SELECT 1) LEFT JOIN ({no_row}) ON true").fetchall()
    folds = frozenset(fold for fold, is_equal in zip(_EQUAL_TO_A_WITH_ACUTE, equal, strict=True) if is_equal)
    if is_icu:
        # Only ICU ignores a control character. Its idea of an accent depends on the language.
        equality: Equality = "unknown" if Fold.ACCENTS in folds else "close"
        return Collation("under an ICU collation", folds, equality=equality, order="language")
    ignored = " and ".join(_WORDS[each] for each in sorted(folds - {Fold.COMPOSITION} or folds))
    return Collation(f"under a collation that ignores {ignored}", folds) if folds else None


def of_frame(table: Table, frame: pa.Table) -> dict[str, Collation]:
    """Gives the collations of a frame that `from_frame` has read.

    A private frame's categories may have been made from its rows, so only the policy's `values` can give their order.
    """
    found = {each.name: NUMBER_TEXT for each in frame.schema if _is_fraction(each.type)}
    for name, categories in ordered_categories(frame).items():
        found[name] = _category(categories if table.public else _listed(table, name))
    return found


def of_parquet(table: Table, schemas: Iterable[pa.Schema], stored: Mapping[str, str]) -> dict[str, Collation]:
    """Gives the collations of Parquet files. A schema says that categories are ordered, and the policy says how."""
    found = of_types(stored)
    ordered = {each.name for schema in schemas for each in schema if is_ordered_text(each.type)}
    return found | {name: _category(_listed(table, name)) for name in ordered}


def _listed(table: Table, column: str) -> tuple[str, ...] | None:
    """The labels in the order that the policy gives them. A list in a file of its own gives no order."""
    declared = table.columns.get(column.lower(), ColumnPolicy())
    return tuple(map(str, declared.values)) if isinstance(declared.values, tuple) and not declared.values_file else None


def _category(labels: tuple[str, ...] | None) -> Collation:
    return Collation("an ordered category", order="private" if labels is None else "labels", labels=labels or ())


def _is_fraction(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def canonical(sql: str, collation: Collation | None) -> str:
    """Spells the text so that values which the collation holds equal have the same bytes. It cannot raise."""
    if collation is None:
        return sql
    sql = _NUMBER.format(sql) if collation.is_number else sql
    for fold in collation.scan_folds:
        sql = _FOLDS[fold].format(sql)
    if cases := " ".join(f"WHEN {text(old)} THEN {text(new)}" for old, new in collation.respelt.items()):
        return f"(CASE ({sql} COLLATE C) {cases} ELSE {sql} END)"
    return sql

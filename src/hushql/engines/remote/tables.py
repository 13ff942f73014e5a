"""A table of PostgreSQL or Spark, read so that every value is sanitized and of the catalog's type."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from hushql.algebra.build import call, cast, when
from hushql.algebra.clock import read_time
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.operators import can_cast
from hushql.algebra.types import BOOLEAN, DATE, INTEGER, TEXT, TIMESTAMP, Type, decimal
from hushql.engines.engine import StoredTable, catalog_of
from hushql.engines.remote.scalars import RemoteScalars
from hushql.errors import PolicyError
from hushql.policy import Policy
from hushql.policy.catalog import Field
from hushql.policy.collation import IDENTIFIER_NUMBER, Collation

_ONLY_TEXT = re.compile(r"(interval|time|bytea|binary|array|map|struct|uuid|inet|cidr|macaddr|point)\b|.*(\[\]|range)$")
"""Stored types whose text is never a number, a date or a boolean."""


@dataclass(frozen=True)
class RemoteTable(StoredTable):
    sql: str
    """The table's name in a FROM clause."""
    names: Mapping[str, str]
    """The engine's name for the type of each column."""
    parts: Collection[str]
    """The columns that are parts of structs. A dot in such a name leads from a struct to its field."""

    def can_read(self, field: Field) -> bool:
        """Whether any value of the stored column could have the field's type."""
        stored, kind = self.schema[field.name], field.type
        if kind == TEXT:
            return True
        if kind.is_duration or (isinstance(stored, Type) and stored.is_duration):
            is_same = isinstance(stored, Type) and stored.name == kind.name
            return is_same or (stored == TEXT if kind.is_time else _is_number(stored))
        return can_cast(stored, kind) if isinstance(stored, Type) else not _ONLY_TEXT.match(self.names[field.name])

    def check_declared(self, fields: Iterable[Field]) -> None:
        """Refuses a declared type that no value of its column could have. Every row would be read as NULL."""
        for each in fields:
            if not self.can_read(each):
                name = self.names[each.name]
                raise PolicyError(
                    f"{self.table.name}.{each.name} is stored as {name}, which cannot be read as {each.type.name}. "
                    "Take its `type` out of the policy, or convert it in a view."
                )

    def raw(self, scalars: RemoteScalars, field: Field) -> str:
        dialect = scalars.dialect
        column, *steps = field.name.split(".") if field.name in self.parts else [field.name]
        return dialect.stored_value(
            reduce(dialect.part_of, steps, f"t.{dialect.quoted(column)}"), self.names[field.name]
        )

    def spelling(self, scalars: RemoteScalars, field: Field) -> str:
        return scalars.dialect.sanitized(scalars.dialect.cast(self.raw(scalars, field), TEXT), "text")

    def column(self, scalars: RemoteScalars, field: Field) -> str:
        """Gives the column in the catalog's type. Texts that its collation holds equal get one spelling."""
        sql = self._typed(scalars, field)
        return _canonical(scalars, sql, field.collation) if field.collation and field.type == TEXT else sql

    def _typed(self, scalars: RemoteScalars, field: Field) -> str:
        """Converts a column to its declared type by way of its text. A value must fit without rounding.

        Moments and booleans are cast instead, since their text is not that of a date or a number.
        """
        stored = self.schema[field.name]
        if isinstance(stored, Type) and (stored == field.type or (field.type != TEXT and _is_cast(stored, field.type))):
            source = Column(stored)
            with scalars.naming({source: scalars.dialect.sanitized(self.raw(scalars, field), self.names[field.name])}):
                return scalars(self._converted(source, field))
        text = Column(TEXT)
        value = self._converted(text, field)
        if field.type == INTEGER:
            value = when(call("eq", cast(text, decimal(38, 14)), value), value)
        with scalars.naming({text: self.spelling(scalars, field)}):
            return scalars(value)

    def _converted(self, value: Column, field: Field) -> Expression:
        """Casts to the field's type. A moment's date is its local day, and a time with no zone is a local one."""
        if field.type.is_time and value.type == TEXT:
            return read_time(value)
        if field.time_zone != "UTC" and value.type != field.type:
            if field.type == TIMESTAMP:
                return call("from_local", cast(value, TIMESTAMP), field.time_zone)
            if field.type == DATE and value.type == TIMESTAMP and field.name not in self.local_times:
                return cast(call("to_local", value, field.time_zone), DATE)
        return cast(value, field.type)

    def is_misfit(self, scalars: RemoteScalars, field: Field) -> str:
        spelt = f"coalesce(lower(trim({self.spelling(scalars, field)})), '')"
        return f"({self.column(scalars, field)} IS NULL AND {spelt} NOT IN ('', 'nan'))"

    def identifier_tests(self, scalars: RemoteScalars, fields: Mapping[str, Field]) -> list[str]:
        """Gives the tests that leave out each row whose identifier does not fit its type.

        Such an identifier still names one person, so it must not pass for a missing one.
        """
        ties = self.table.ties if self.table.missing_unit == "row" else ()
        return [f"NOT {self.is_misfit(scalars, fields[name])}" for name in ties]


class RemoteTables:
    """The policy's tables as the engine described them at one moment, and the catalog that follows from that."""

    def __init__(self, policy: Policy, stored: Mapping[str, RemoteTable]) -> None:
        self.stored, self.catalog = stored, catalog_of(policy, stored)
        for name, each in stored.items():
            each.check_declared(self.catalog.fields[name].values())


def _is_number(stored: Type | str) -> bool:
    return isinstance(stored, Type) and stored.numeric and not stored.is_duration


def _is_cast(stored: Type, declared: Type) -> bool:
    return stored.temporal or stored == BOOLEAN or (stored.numeric and declared == BOOLEAN)


def _canonical(scalars: RemoteScalars, sql: str, collation: Collation) -> str:
    """Spells the text so that values which the collation holds equal have the same bytes."""
    dialect, text = scalars.dialect, Column(TEXT)
    if collation.is_number:
        digits = call("rtrim", call("rtrim", cast(cast(text, IDENTIFIER_NUMBER), TEXT), "0"), ".")
        with scalars.naming({text: sql}):
            sql = scalars(call("coalesce", digits, text))
    for fold in collation.scan_folds:
        sql = dialect.folded(sql, fold)
    cases = " ".join(f"WHEN {dialect.text(old)} THEN {dialect.text(new)}" for old, new in collation.respelt.items())
    return f"(CASE {sql} {cases} ELSE {sql} END)" if cases else sql

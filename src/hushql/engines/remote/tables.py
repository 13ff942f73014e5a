"""A stored table, read so that every value is tame and of the catalog's type."""

from collections.abc import Mapping
from dataclasses import dataclass

from hushql.algebra.build import call, cast, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.types import INTEGER, TEXT, decimal
from hushql.catalog import Field, Schema
from hushql.engines.remote.scalars import Scalars
from hushql.policy import Table


@dataclass(frozen=True)
class Stored:
    table: Table
    sql: str
    """For a FROM clause."""
    names: Mapping[str, str]
    """The engine's name for the type of each column."""
    schema: Schema

    def raw(self, scalars: Scalars, field: Field) -> str:
        return f"t.{scalars.dialect.quoted(field.name)}"

    def spelling(self, scalars: Scalars, field: Field) -> str:
        return scalars.dialect.tame(scalars.dialect.cast(self.raw(scalars, field), TEXT), "text")

    def column(self, scalars: Scalars, field: Field) -> str:
        """A column that is declared to have another type goes by way of its text, and must fit without rounding."""
        if self.schema[field.name] == field.type:
            return scalars.dialect.tame(self.raw(scalars, field), self.names[field.name])
        text = Column(TEXT)
        value: Expression = cast(text, field.type)
        if field.type == INTEGER:
            value = when(call("eq", cast(text, decimal(38, 14)), value), value)
        with scalars.naming({text: self.spelling(scalars, field)}):
            return scalars(value)

    def is_misfit(self, scalars: Scalars, field: Field) -> str:
        spelt = f"coalesce(lower(trim({self.spelling(scalars, field)})), '')"
        return f"({self.column(scalars, field)} IS NULL AND {spelt} NOT IN ('', 'nan'))"

    def rows(self, scalars: Scalars, fields: Mapping[str, Field]) -> str:
        """An identifier that does not fit its type still names one person, so it must not pass for a missing one."""
        ties = self.table.ties if self.table.missing_unit == "row" else ()
        tests = [f"NOT {self.is_misfit(scalars, fields[name])}" for name in ties]
        return f"{self.sql} AS t" + (f" WHERE {' AND '.join(tests)}" if tests else "")

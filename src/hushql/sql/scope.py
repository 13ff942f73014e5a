"""Resolves names to columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sqlglot import exp

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Project, Query, Relation
from hushql.algebra.tables import ONE_ROW, rows_of
from hushql.algebra.types import Meaning, Value
from hushql.analysis.facts import Analyzer
from hushql.errors import Place, QueryRefused, suggestion
from hushql.planner.keys.domains import Fetch
from hushql.sql.parse import place_of, refuse
from hushql.sql.published import Published

if TYPE_CHECKING:
    from hushql.sql.expressions import Binder

_UNREADABLE = 'Name the other columns, or have the policy declare this one: type = "text".'


@dataclass(frozen=True)
class Name:
    table: str | None
    """The table's name in lower case, or None for a column that USING merged."""
    name: str
    value: Expression | str
    """The column's value or, if hushql cannot read the column, the engine's name for its type."""
    merged: bool = False
    """Whether USING gave this name to a merged column, so that this one must be written with its table."""
    hidden: bool = False
    """Whether the column is reached only by its name, and not by `*` or a NATURAL JOIN."""


@dataclass(frozen=True)
class FromClause:
    relation: Relation
    names: tuple[Name, ...]
    order: tuple[SortKey, ...] = ()
    """A derived table's ORDER BY, which a plain SELECT from it keeps."""

    @property
    def visible(self) -> list[Name]:
        """The names that `*` stands for."""
        return [name for name in self.names if not (name.merged or name.hidden)]


@dataclass(frozen=True)
class Scope:
    names: tuple[Name, ...] = ()
    outer: Scope | None = None

    def find(self, node: exp.Expr, name: str, table: str | None = None) -> Expression | None:
        """Gives the column of that name in this scope, or None. It does not look in outer scopes."""
        wanted = name.lower()
        found = [
            each
            for each in self.names
            if each.name.lower() == wanted and (each.table == table.lower() if table else not each.merged)
        ]
        if len({each.table for each in found}) > 1:
            options = " or ".join(f"{each.table}.{each.name}" for each in found if each.table)
            raise refuse(node, f"{name} could mean more than one column.", f"Write {options}.")
        return value_of(found[0], node) if found else None

    def resolve(self, node: exp.Expr, name: str, table: str | None) -> Expression:
        scope: Scope | None = self
        known: list[Name] = []
        while scope is not None:
            if (found := scope.find(node, name, table)) is not None:
                return found
            known += scope.names
            scope = scope.outer
        own = [each.name for each in known if not table or each.table == table.lower()]
        if table and not own:
            tables = [each.table for each in known if each.table]
            raise refuse(node, f"there is no table {table} here.", suggestion(table, tables))
        quoted = " Text goes in single quotes." if any(each.quoted for each in node.find_all(exp.Identifier)) else ""
        raise refuse(node, f"there is no column {name}.", suggestion(name, own) + quoted)


def value_of(name: Name, node: exp.Expr) -> Expression:
    if isinstance(name.value, str):
        raise refuse(node, f"{name.name} is a {name.value}, which hushql cannot read.", _UNREADABLE)
    check_readable([name.value], node)
    return name.value


def check_readable(values: Iterable[Expression], where: exp.Expr | Place | None) -> None:
    """Refuses to use a column that hushql cannot read, after `*` has passed it on."""
    for value in values:
        if isinstance(value, Column) and value.type.meaning is Meaning.UNREADABLE:
            place = place_of(where) if isinstance(where, exp.Expr) else where
            raise QueryRefused(
                f"{value.label or 'a column of *'} has a type that hushql cannot read.", _UNREADABLE, place
            )


@dataclass(frozen=True)
class Definition:
    """A WITH query. Each call of `bind` gives it with columns of its own."""

    node: exp.CTE
    bind: Callable[[], Query]


@dataclass
class Context:
    """The state that all the SELECTs of one statement share."""

    facts: Analyzer
    fetch: Fetch
    bind: Callable[[exp.Expr, Environment], Query]
    _published: Published
    dialect: Callable[[exp.Expr, Binder], Expression] | None = None
    """Binds each expression, where the SQL's dialect is not DuckDB's."""
    tables: int = 0
    selects: int = 0
    is_fleeting: bool = False
    """Whether the clock or the published tables have been looked at."""

    @property
    def published(self) -> Published:
        self.is_fleeting = True
        return self._published

    def now(self) -> datetime:
        """The present moment in UTC."""
        self.is_fleeting = True
        return datetime.now(UTC).replace(tzinfo=None)

    def evaluate(self, expression: Expression) -> Value:
        """Computes an expression that reads no column."""
        column = Column(expression.type)
        return rows_of(self.fetch(Project(ONE_ROW, {column: expression})), [column])[0][0]


@dataclass(frozen=True)
class Environment:
    """What one SELECT can refer to besides its own tables: outer columns and WITH queries."""

    context: Context
    outer: Scope | None = None
    definitions: Mapping[str, Definition] = field(default_factory=dict)

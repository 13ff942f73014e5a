"""Resolves names to columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from hushql.algebra.expressions import Expression
from hushql.algebra.relations import Query
from hushql.algebra.types import Value
from hushql.analysis.facts import Analyzer
from hushql.errors import suggestion
from hushql.sql.parse import refuse
from hushql.sql.published import Published
from hushql.sql.zones import ZonedColumns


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
class Scope:
    names: tuple[Name, ...] = ()
    outer: Scope | None = None

    def find(self, node: exp.Expr, name: str, table: str | None = None) -> Expression | None:
        """Gives the column of that name in this scope, or None. It does not look in outer scopes."""
        found = [
            each
            for each in self.names
            if each.name.lower() == name.lower() and (each.table == table.lower() if table else not each.merged)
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
        raise refuse(
            node,
            f"{name.name} is a {name.value}, which hushql cannot read.",
            'Name the other columns, or have the policy declare this one: type = "text".',
        )
    return name.value


@dataclass(frozen=True)
class Definition:
    """A WITH query, and the environment in which it was defined."""

    node: exp.CTE
    environment: Environment


@dataclass
class Context:
    """The state that all the SELECTs of one statement share."""

    facts: Analyzer
    evaluate: Callable[[Expression], Value]
    """Computes an expression that reads no column."""
    bind: Callable[[exp.Expr, Environment], Query]
    published: Published
    zoned: ZonedColumns = field(default_factory=ZonedColumns)
    tables: int = 0
    selects: int = 0


@dataclass(frozen=True)
class Environment:
    """What one SELECT can refer to besides its own tables: outer columns and WITH queries."""

    context: Context
    outer: Scope | None = None
    definitions: Mapping[str, Definition] = field(default_factory=dict)

"""Binds WITH RECURSIVE over public rows. The rounds are run at once, and their rows carried as a public table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from hushql.algebra.expressions import FALSE, Column, TypeMismatch
from hushql.algebra.relations import Aggregate, Filter, Limit, Project, Query, Relation, Union
from hushql.algebra.rewrite import copied
from hushql.algebra.tables import Row, values
from hushql.algebra.types import INTEGER, UNTYPED
from hushql.errors import QueryRefused
from hushql.sql.collations import has_collations
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, refuse
from hushql.sql.public_rows import is_readable, public_rows
from hushql.sql.scope import Definition, Environment, Scope, check_readable
from hushql.sql.series import MAX_ROWS

MAX_ROUNDS = 2_000


def is_recursive(node: exp.CTE) -> bool:
    """Whether the WITH query is a UNION whose last branch reads the query itself."""
    body, name = node.this.unnest(), node.alias.lower()
    tables = body.expression.find_all(exp.Table) if isinstance(body, exp.Union) else ()
    return any(not each.db and each.name.lower() == name for each in tables)


def recursive_definition(node: exp.CTE, environment: Environment) -> Definition:
    """A definition whose rounds are run when it is first used, and only then."""
    found: list[Query] = []

    def bind() -> Query:
        if not found:
            found.append(_Recursion(node, environment).run())
        return _copy(found[0])

    return Definition(node, bind)


def _copy(query: Query) -> Query:
    relation, names = copied(query.relation)
    return Query(relation, tuple((name, names[column]) for name, column in query.outputs))


class _Recursion:
    def __init__(self, node: exp.CTE, environment: Environment) -> None:
        self._node, self._union, self._environment = node, node.this.unnest(), replace(environment, outer=None)
        only(self._union, "this", "expression", "distinct")
        self._first = self._bind(self._union.this, self._environment)
        self._heading = [Column(INTEGER if c.type == UNTYPED else c.type, name) for name, c in self._first.outputs]

    def run(self) -> Query:
        context, name = self._environment.context, self._node.alias.lower()
        rows: list[Row] = []
        seen: set[Row] = set()
        query, counts = self._first, (context.tables, context.selects)
        for _ in range(MAX_ROUNDS + 1):
            new = self._rows(query)
            if len(new) <= MAX_ROWS and self._union.args.get("distinct"):
                seen.update(new := [each for each in dict.fromkeys(new) if each not in seen])
            if len(rows := rows + new) > MAX_ROWS:
                raise self._past_limit(f"{MAX_ROWS:,} rows")
            if not new:
                return self._table(rows)
            # Each round binds the same text again, which counts only once towards the limits.
            context.tables, context.selects = counts
            latest = Definition(self._node, partial(self._table, new))
            definitions = {**self._environment.definitions, name: latest}
            query = self._bind(self._union.expression, replace(self._environment, definitions=definitions))
        raise self._past_limit(f"{MAX_ROUNDS:,} rounds")

    def _bind(self, node: exp.Expr, environment: Environment) -> Query:
        query = environment.context.bind(node, environment)
        check_readable((column for _, column in query.outputs), node)
        if not is_readable(query.relation, environment.context):
            raise refuse(
                node,
                "WITH RECURSIVE can read only public tables, since one person's rows could decide when it ends.",
                "Build the recursive table from public rows, and join the private ones to it afterwards.",
            )
        return query

    def _typed(self, query: Query) -> Relation:
        """The query's outputs in the types of the first branch."""
        if len(query.outputs) != len(self._heading):
            raise refuse(self._union, "the two sides select different numbers of columns.", "Make them match.")
        typer = Binder(self._environment, Scope()).typer
        pairs = zip(self._heading, query.outputs, strict=True)
        try:
            return Project(query.relation, {new.twin(): typer.converted(old, new.type) for new, (_, old) in pairs})
        except TypeMismatch as problem:
            raise refuse(self._union, f"the two sides do not match: {problem}.", "CAST them to one type.") from None

    def _rows(self, query: Query) -> list[Row]:
        rows = self._typed(query)
        if self._union.args.get("distinct"):
            rows = Aggregate(rows, rows.columns, {})
        return public_rows(Limit(rows, (), MAX_ROWS + 1), rows.columns, self._environment.context)

    def _table(self, rows: Sequence[Row]) -> Query:
        relation: Relation = values([each.twin() for each in self._heading], rows)
        if has_collations(self._first.relation, self._environment.context.facts.catalog):
            # The first branch adds no row here, but passes on how its text is compared.
            none = Filter(self._typed(_copy(self._first)), FALSE)
            relation = Union(tuple(each.twin() for each in self._heading), (none, relation))
        return Query(relation, tuple((each.label, each) for each in relation.columns))

    def _past_limit(self, limit: str) -> QueryRefused:
        return refuse(
            self._node,
            f"WITH RECURSIVE is past the limit of {limit}.",
            "Give it a condition that ends it sooner. For a calendar, use generate_series.",
        )

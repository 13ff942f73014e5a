"""Turns the expressions of a syntax tree into those of the algebra, and refuses any that it does not know."""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

from sqlglot import exp

from hushql.algebra.build import all_of, any_of, literal, meant_as
from hushql.algebra.expressions import TRUE, Column, Expression, Literal, TypeMismatch, columns_of, size_of
from hushql.algebra.relations import Query
from hushql.algebra.types import BOOLEAN, INTEGER, TEXT, TIMESTAMP, Kind, Meaning
from hushql.errors import QueryRefused
from hushql.sql.advice import advice_for
from hushql.sql.calendar import date_arithmetic, interval_of, length_of, shifted
from hushql.sql.collations import as_plain_text
from hushql.sql.deferred import Deferred, Exists, Grouping, Part, Scalar, Shared, Summary
from hushql.sql.documents import JSON_FUNCTIONS, bind_part, bind_path, check_compared, unquoted
from hushql.sql.functions import FUNCTIONS
from hushql.sql.parse import only, refuse, text_of
from hushql.sql.scope import Environment, Scope, check_readable
from hushql.sql.summaries import AGGREGATES, WINDOWS, Summaries
from hushql.sql.tables import is_qualifier
from hushql.sql.typer import Typer

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.Mod: "remainder",
    exp.Pow: "power",
    exp.RegexpLike: "regexp_matches",
    exp.RegexpFullMatch: "regexp_full_match",
    exp.SimilarTo: "regexp_full_match",
    exp.NullSafeEQ: "same",
}
_COMPARISONS: dict[type[exp.Expr], tuple[str, bool]] = {
    exp.EQ: ("eq", False),
    exp.NEQ: ("ne", False),
    exp.LT: ("lt", False),
    exp.LTE: ("le", False),
    exp.GT: ("lt", True),
    exp.GTE: ("le", True),
}
_OPPOSITES: dict[type[exp.Expr], type[exp.Expr]] = {exp.EQ: exp.NEQ, exp.LT: exp.GTE, exp.LTE: exp.GT}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_MOST_REPEATED = 40
"""A longer expression that is used twice is computed once, as a column. Otherwise nesting would double its size."""


@dataclass(frozen=True)
class Binder:
    environment: Environment
    scope: Scope
    deferred: dict[Column, Deferred] = field(default_factory=dict)
    aliases: dict[str, Expression] = field(default_factory=dict)
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    grouped: frozenset[Expression] | None = None
    """The group keys, once the rows are grouped. An alias then wins over an ungrouped column of the same name."""
    shares: bool = True
    """Whether a repeated expression may be computed as a column. In a join's ON it may not."""
    known: Mapping[int, Expression] = field(default_factory=dict)
    """The values of nodes that another dialect has bound already, by the nodes' ids."""

    @property
    def typer(self) -> Typer:
        context = self.environment.context
        return Typer(context.evaluate, self._shared, context.facts.catalog.source.time_zone, context.now)

    def _shared(self, value: Expression) -> Expression:
        if size_of(value) <= _MOST_REPEATED:
            return value
        if not columns_of(value):
            return self.typer.folded(value)
        return meant_as(self._defer(Shared(value), exp.Null()), value.type) if self.shares else value

    def unshared(self, value: Expression) -> Expression:
        """Gives the shared expression that the value stands for, or the value itself if it stands for none."""
        part = self.deferred[value][0] if isinstance(value, Column) and value in self.deferred else None
        return part.value if isinstance(part, Shared) else value

    def __call__(self, node: exp.Expr) -> Expression:
        if id(node) in self.known:
            return self.known[id(node)]
        try:
            dialect = self.environment.context.dialect
            return dialect(node, self) if dialect else self.as_duckdb(node)
        except TypeMismatch as problem:
            name = node.name.lower() if isinstance(node, exp.Anonymous) else "this"
            advice = "CAST the value, or have the policy declare its column's type." * ("text" in str(problem))
            raise refuse(
                node, f"{name} cannot be computed: {problem}.", problem.advice or advice or "Correct it."
            ) from None

    def condition(self, node: exp.Expr) -> Expression:
        try:
            return self.typer.condition(self(node))
        except TypeMismatch as problem:
            raise refuse(node, f"{problem}.", "Compare it with something.") from None

    def as_duckdb(self, node: exp.Expr) -> Expression:
        call = self.typer.call
        if (path := bind_path(node, self)) is not None:
            return path
        match node:
            case exp.Paren():
                return self(node.this)
            case exp.Column() if not node.is_star:
                try:
                    return self._column(node)
                except QueryRefused:
                    if (part := bind_part(node, self)) is None:
                        raise
                    return part
            case exp.Literal():
                return literal(node.name) if node.is_string else _number(node.name)
            case exp.Neg(this=exp.Literal(is_string=False)):
                return _number(f"-{node.this.name}")
            case exp.Neg():
                value = self(node.this)
                return call("multiply", value, -1) if value.type.is_duration else call("subtract", 0, value)
            case exp.Boolean() | exp.Null():
                return literal(node.this)
            case exp.And() | exp.Or():
                return (all_of if isinstance(node, exp.And) else any_of)(map(self.condition, node.flatten()))
            case exp.Not():
                return call("not", self.condition(node.this))
            case exp.Add() | exp.Sub():
                return self._plus_or_minus(node)
            case exp.IntDiv():
                left, right = self(node.this), self(node.expression)
                whole = {left.type.kind, right.type.kind} <= {Kind.INTEGER, Kind.NULL}
                return call("quotient" if whole else "divide", left, right)
            case exp.DPipe():
                return call(
                    "concat", *(self.typer.converted(self(each), TEXT) for each in (node.this, node.expression))
                )
            case exp.Cast():
                only(node, "this", "to", "safe")
                value = unquoted(self(node.this), node.to, self)
                result = self.typer.cast(value, node.to, isinstance(node, exp.TryCast))
                return as_plain_text(value, self.environment.context.facts.catalog) if result is value else result
            case exp.Case() | exp.If():
                return self._case(node)
            case exp.Window() | exp.Filter() | exp.WithinGroup():
                return self._summary(node)
            case exp.Anonymous() if node.name.lower() in ("grouping", "grouping_id"):
                return self._defer(Grouping(tuple(self.unshared(self(each)) for each in node.expressions)), node)
            case exp.Anonymous():
                summary = node.name.lower() in AGGREGATES + WINDOWS
                return self._summary(node) if summary else self._function(node, node.name.lower(), node.expressions)
            case exp.Subquery() | exp.Select() | exp.SetOperation():
                query = self._subquery(node, 1)
                return self._defer(Scalar(query), node)
            case exp.Exists():
                return self._defer(Exists(self._subquery(node.this, None), TRUE), node)
            case _ if type(node) in _OPERATORS:
                only(node, "this", "expression")
                return call(_OPERATORS[type(node)], self(node.this), self(node.expression))
        return self._predicate(node) or self._keyword_function(node)

    def table_of(self, node: exp.Column) -> str:
        """The table before a column's name, or no text if there is none. A schema may stand before the table."""
        only(node, "this", "table", "db", "catalog")
        parts = [each.name for each in node.parts[:-1]]
        if len(parts) > 1 and not is_qualifier(parts, self.environment.context):
            raise refuse(node, f"there is no table {'.'.join(parts)}.", f"Write {node.table}.{node.name}.")
        return node.table

    def _column(self, node: exp.Column) -> Expression:
        found = self.scope.find(node, node.name, self.table_of(node))
        alias = None if node.table else self.aliases.get(node.name.lower())
        if alias is not None and (found is None or (self.grouped is not None and found not in self.grouped)):
            return self._shared(alias)
        return found or self.scope.resolve(node, node.name, node.table)

    def _plus_or_minus(self, node: exp.Add | exp.Sub) -> Expression:
        sign = 1 if isinstance(node, exp.Add) else -1
        start, span = node.this, node.expression
        if sign > 0 and isinstance(start.unnest(), exp.Interval):
            start, span = span, start
        left, interval = self(start), interval_of(span, self, self.typer)
        if interval and not left.type.is_duration:
            return shifted(self.typer, left, interval, sign)
        right = length_of(self.typer, interval) if interval else self(span)
        if left.type.temporal or right.type.temporal:
            return date_arithmetic(self.typer, left, right, sign)
        return self.typer.call("add" if sign > 0 else "subtract", left, right)

    def _case(self, node: exp.Case | exp.If) -> Expression:
        ifs, default = (node.args["ifs"], "default") if isinstance(node, exp.Case) else ([node], "false")
        subject = self._shared(self(node.this)) if isinstance(node, exp.Case) and node.this else None
        branches = []
        for each in ifs:
            test = self._compare(exp.EQ, [subject], [self(each.this)]) if subject else self(each.this)
            branches.append((test, self(each.args["true"])))
        return self.typer.case(branches, self(node.args.get(default) or exp.Null()))

    def _predicate(self, node: exp.Expr) -> Expression | None:
        call = self.typer.call
        match node:
            case _ if type(node) in _COMPARISONS:
                return self._comparison(node)
            case exp.NullSafeNEQ():
                return call("not", call("same", self(node.this), self(node.expression)))
            case exp.Is(expression=exp.Null()):
                test = call("is_null", self(node.this))
            case exp.Is(expression=exp.Boolean() as wanted):
                test = call("same", self.condition(node.this), wanted.this)
            case exp.Between():
                only(node, "this", "low", "high")
                value = self._shared(self(node.this))
                return all_of([call("le", self(node.args["low"]), value), call("le", value, self(node.args["high"]))])
            case exp.In():
                only(node, "this", "expressions", "query")
                if query := node.args.get("query"):
                    return self._any(node, exp.EQ, query)
                return self._in_list(node)
            case exp.Like() | exp.ILike() | exp.Escape(this=exp.Like() | exp.ILike()):
                escape = self(node.expression) if isinstance(node, exp.Escape) else literal("")
                node = node.this if isinstance(node, exp.Escape) else node
                test = call(type(node).__name__.lower(), self(node.this), self(node.expression), escape)
            case _:
                return None
        only(node, "this", "expression", "negate")
        return call("not", test) if node.args.get("negate") else test

    def _row(self, node: exp.Expr) -> list[Expression]:
        return [self(each) for each in (node.expressions if isinstance(node, exp.Tuple) else [node])]

    def _compare(self, kind: type[exp.Expr], left: list[Expression], right: list[Expression]) -> Expression:
        if len(left) != len(right) or (len(left) > 1 and kind is not exp.EQ):
            raise TypeMismatch("rows of values must be of one length, and compared with = or IN")
        operator, swap = _COMPARISONS[kind]
        for pair in zip(left, right, strict=True):
            check_compared(pair)
        return all_of(
            self.typer.call(operator, *(pair[::-1] if swap else pair)) for pair in zip(left, right, strict=True)
        )

    def _comparison(self, node: exp.Expr) -> Expression:
        if isinstance(node.expression, exp.Any):
            return self._any(node, type(node), node.expression.this)
        if isinstance(node.expression, exp.All):
            return self.typer.call("not", self._any(node, _OPPOSITES[type(node)], node.expression.this))
        return self._compare(type(node), self._row(node.this), self._row(node.expression))

    def _in_list(self, node: exp.In) -> Expression:
        subject, options = self._row(node.this), [self._row(each) for each in node.expressions]
        if not options:
            raise TypeMismatch("the list after IN is empty")
        if all(len(row) == 1 for row in (subject, *options)):
            check_compared([row[0] for row in (subject, *options)])
            values = self.typer.unify([subject[0], *(self.typer.folded(row[0]) for row in options)], equality=True)
            if all(isinstance(each, Literal) and each.value is not None for each in values[1:]):
                return self.typer.call("in", *values)
        subject = list(map(self._shared, subject))
        return any_of(self._compare(exp.EQ, subject, row) for row in options)

    def _any(self, node: exp.Expr, kind: type[exp.Expr], subquery: exp.Expr) -> Expression:
        operands = list(map(self._shared, self._row(node.this)))
        query = self._subquery(subquery, len(operands))
        test = self._compare(kind, operands, [column for _, column in query.outputs])
        return self._defer(Exists(query, test, tuple(operands)), node)

    def _subquery(self, node: exp.Expr, width: int | None) -> Query:
        query = self.environment.context.bind(node, replace(self.environment, outer=self.scope))
        if width:
            check_readable((column for _, column in query.outputs), node)
        if width not in (None, len(query.outputs)):
            raise refuse(
                node,
                f"this subquery gives {len(query.outputs)} columns where {width} is needed.",
                "Correct it.",
            )
        return query

    def _defer(self, part: Part, node: exp.Expr) -> Column:
        for column, (other, _) in self.deferred.items():
            if other == part:
                return column
        if isinstance(part, Summary):
            column = Column(part.item.type, textwrap.shorten(text_of(node), 48, placeholder=" …"))
        elif isinstance(part, Grouping):
            column = Column(INTEGER, "GROUPING")
        elif isinstance(part, Shared):
            column = Column(part.value.type, "an expression")
        else:
            column = Column(part.query.outputs[0][1].type if isinstance(part, Scalar) else BOOLEAN, "a subquery")
        self.deferred[column] = (part, node)
        return column

    def _summary(self, node: exp.Expr) -> Expression:
        return Summaries(self.typer, self, replace(self, grouped=None), self._defer, self.windows)(node)

    def _function(self, node: exp.Expr, name: str, arguments: list[exp.Expr | None]) -> Expression:
        if name not in FUNCTIONS:
            advice = advice_for(name, [*FUNCTIONS, *AGGREGATES, *WINDOWS, *JSON_FUNCTIONS])
            raise refuse(node, f"the function {name} is not supported.", advice)
        function: Callable[..., Expression] = FUNCTIONS[name]
        bound = [self(each) for each in arguments if each is not None]
        try:
            inspect.signature(function).bind(self.typer, *bound)
        except TypeError:
            raise TypeMismatch(f"it does not take {len(bound)} arguments") from None
        return function(self.typer, *bound)

    def _keyword_function(self, node: exp.Expr) -> Expression:
        """Binds the functions that have keywords in their syntax, such as EXTRACT, and refuses everything else."""
        parts = node.args
        match node:
            case exp.Extract():
                return self._function(node, "date_part", [exp.Literal.string(node.this.name), node.expression])
            case exp.Substring():
                only(node, "this", "start", "length")
                return self._function(node, "substring", [node.this, parts.get("start"), parts.get("length")])
            case exp.StrPosition():
                only(node, "this", "substr")
                return self._function(node, "strpos", [node.this, parts["substr"]])
            case exp.Trim():
                only(node, "this", "expression", "position")
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(parts.get("position") or "", "trim")
                return self._function(node, name, [node.this, node.expression])
            case exp.CurrentDate() | exp.CurrentTimestamp():
                only(node)
                return self._function(node, "today" if isinstance(node, exp.CurrentDate) else "now", [])
            case exp.IgnoreNulls() | exp.RespectNulls():
                raise refuse(node, "IGNORE NULLS and RESPECT NULLS are not supported.", "Filter the NULLs out first.")
            case exp.Interval() if interval := interval_of(node, self, self.typer):
                return length_of(self.typer, interval)
            case exp.BitwiseLeftShift() | exp.BitwiseRightShift():
                sides: list[exp.Expr | None] = [node.this, node.expression]
                name = "network_subeq" if node.meta.get("or_equal") else "network_sub"
                return self._function(node, name, sides if isinstance(node, exp.BitwiseLeftShift) else sides[::-1])
            case exp.AtTimeZone():
                return self._at_time_zone(node)
        raise refuse(node, f"{text_of(node)[:60]} is not supported here.", "docs/sql.md lists what is.")

    def _at_time_zone(self, node: exp.AtTimeZone) -> Expression:
        typer, inner = self.typer, node.this.unnest() if isinstance(node.this, exp.Paren) else node.this
        if not isinstance(inner, exp.AtTimeZone):
            return self._function(node, "timezone", [node.args["zone"], inner])
        time = self(inner.this)
        # Two zones in a row are how SQL converts a timestamp that has none, so that is what text is taken to hold.
        time = typer.converted(time, TIMESTAMP) if time.type.meaning is Meaning.WRITTEN else time
        for each in (inner, node):
            time = FUNCTIONS["timezone"](typer, self(each.args["zone"]), time)
        return time


def _number(text: str) -> Literal:
    if re.fullmatch(r"-?\d{1,38}", text):
        return literal(int(text))
    if re.fullmatch(r"-?\d*\.\d*", text) and math.isfinite(float(text)):
        return literal(Decimal(text))
    if re.fullmatch(r"-?\d*\.?\d*([eE][+-]?\d+)?", text) and math.isfinite(float(text)):
        return literal(float(text))
    raise TypeMismatch(f"{text[:40]} is not a finite number")

"""Binds a whole query: WITH, set operations and parentheses around SELECTs."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Join, JoinKind, Project, Query, Relation, Union, Window, keep
from hushql.algebra.types import BOOLEAN, INTEGER, TEXT, Type, Value, common
from hushql.analysis.facts import Analyzer
from hushql.analysis.subtotals import with_subtotals_last
from hushql.errors import Place
from hushql.sql.block import Block, check_size
from hushql.sql.collations import collated
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, parse, place_of, refuse
from hushql.sql.published import NONE_PUBLISHED, Published
from hushql.sql.scope import Context, Definition, Environment, Name, Scope
from hushql.sql.select import TAIL, Item, bind_order, bind_select, with_limit

_MAX_SELECTS = 200
_ACROSS_PEOPLE = (
    "this compares rows of different people, so one person could change any number of rows.",
    "Select the person's key on both sides.",
)


def bind(
    sql: str, facts: Analyzer, evaluate: Callable[[Expression], Value], published: Published = NONE_PUBLISHED
) -> Query:
    query = _query(parse(sql), Environment(Context(facts, evaluate, _query, published)))
    check_size(query.relation)
    return with_subtotals_last(collated(query, facts.catalog))


def _query(node: exp.Expr, environment: Environment) -> Query:
    environment.context.selects += 1
    if environment.context.selects > _MAX_SELECTS:
        raise refuse(node, f"the query is past the limit of {_MAX_SELECTS} SELECTs.", "Split it into several.")
    if clause := node.args.get("with_"):
        only(clause, "expressions")
        for each in clause.expressions:
            only(each, "this", "alias", "materialized")
            definitions = {**environment.definitions, each.alias.lower(): Definition(each, environment)}
            environment = replace(environment, definitions=definitions)
    match node:
        case exp.Select():
            return bind_select(node, environment)
        case exp.Subquery():
            only(node, "this", "with_", *TAIL)
            return _with_tail(node, _query(node.this, environment), environment)
        case exp.SetOperation():
            only(node, "this", "expression", "distinct", "with_", *TAIL)
            return _with_tail(node, _set_operation(node, environment), environment)
    raise refuse(node, "hushql answers SELECT queries, and this is not one.", "Write it as a SELECT.")


def _with_tail(node: exp.Expr, query: Query, environment: Environment) -> Query:
    if not any(map(node.args.get, TAIL)):
        return query
    binder = Binder(environment, Scope(tuple(Name(None, name, column) for name, column in query.outputs)))
    block = Block(query.relation, binder.deferred, environment.context.facts)
    order = block.sort_keys(bind_order(node, [Item(*output) for output in query.outputs], binder), place_of(node))
    return with_limit(node, Query(block.relation, query.outputs, order or query.order), binder)


def _set_operation(node: exp.SetOperation, environment: Environment) -> Query:
    sides = [_query(node.this, environment), _query(node.expression, environment)]
    place = place_of(node.expression)
    if len(sides[0].outputs) != len(sides[1].outputs):
        raise refuse(node.expression, "the two sides select different numbers of columns.", "Make them match.")
    heading = tuple(
        Column(_union_type(ours.type, theirs.type), name)
        for (name, ours), (_, theirs) in zip(sides[0].outputs, sides[1].outputs, strict=True)
    )
    left, right = (
        Project(
            side.relation,
            {new.twin(): cast(old, new.type) for new, (_, old) in zip(heading, side.outputs, strict=True)},
        )
        for side in sides
    )
    distinct = bool(node.args.get("distinct"))
    if isinstance(node, exp.Union):
        relation: Relation = Union(heading, (left, right), place=place)
    else:
        ours, theirs = (side if distinct else _copies_numbered(side, place) for side in (left, right))
        matches = all_of(call("same", a, b) for a, b in zip(ours.columns, theirs.columns, strict=True))
        kind: JoinKind = "semi" if isinstance(node, exp.Intersect) else "anti"
        relation = keep(Join(ours, theirs, kind, matches, objection=_ACROSS_PEOPLE, place=place), left.columns)
    if distinct:
        relation = Aggregate(relation, relation.columns, {}, place=place)
    return Query(relation, tuple((column.label, column) for column in relation.columns))


def _union_type(a: Type, b: Type) -> Type:
    """Gives the type of a set operation's column. Booleans beside numbers become integers, and other mixtures text."""
    if a.numeric or b.numeric:
        a, b = (INTEGER if each == BOOLEAN else each for each in (a, b))
    return common(a, b) or TEXT


def _copies_numbered(relation: Relation, place: Place | None) -> Relation:
    return Window(relation, Column(INTEGER), Aggregation("row_number"), relation.columns, place=place)

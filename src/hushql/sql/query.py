"""Binds a whole query: WITH, set operations and parentheses around SELECTs."""

import re
from dataclasses import replace
from functools import partial

from sqlglot import exp

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import Column, Literal, TypeMismatch
from hushql.algebra.relations import Aggregate, Join, JoinKind, Project, Query, Relation, Union, Window, extend, keep
from hushql.algebra.tables import values
from hushql.algebra.types import BOOLEAN, INTEGER, LOCAL, TEXT, UNREADABLE, ZONED, Type, common
from hushql.analysis.facts import Analyzer
from hushql.analysis.subtotals import with_subtotals_last
from hushql.errors import Place
from hushql.planner.keys.domains import Fetch
from hushql.policy.catalog import Catalog
from hushql.sql.block import Block, check_size
from hushql.sql.collations import collated
from hushql.sql.durations import alike, comparable, shared_type
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, parse, place_of, refuse
from hushql.sql.pivots import bind_pivot
from hushql.sql.postgres.meaning import PostgresMeaning
from hushql.sql.postgres.numbers import mixed_type
from hushql.sql.postgres.parsing import parse_postgres
from hushql.sql.postgres.statement import PostgresSQL
from hushql.sql.published import NONE_PUBLISHED, Published
from hushql.sql.recursion import is_recursive, recursive_definition
from hushql.sql.scope import Context, Definition, Environment, FromClause, Name, Scope, check_readable
from hushql.sql.select import TAIL, Item, bind_order, bind_select, with_limit
from hushql.sql.sources import bind_from
from hushql.sql.zones import is_in_utc, is_moment, local_time

_MAX_SELECTS = 400
_SHOW_TABLES = re.compile(r"\s*+show\s++tables[\s;]*+", re.IGNORECASE)
_ACROSS_PEOPLE = (
    "this compares rows of different people, so one person could change any number of rows.",
    "Select the person's key on both sides.",
)


def bind(sql: str, facts: Analyzer, fetch: Fetch, published: Published = NONE_PUBLISHED) -> Query:
    """`fetch` reads public rows, for constants, series, recursion and the sizes of scalar subqueries."""
    context = Context(facts, fetch, _query, published)
    query = _statement(sql, context)
    return replace(query, is_fleeting=context.is_fleeting)


def _statement(sql: str, context: Context) -> Query:
    if _SHOW_TABLES.fullmatch(sql):
        return _table_names(context)
    if not isinstance(sql, PostgresSQL):
        tree = parse(sql)
        return _finished(_query(tree, Environment(context)), tree, context)
    tree, context.dialect = parse_postgres(sql, context), PostgresMeaning(sql)
    query = _query(tree, Environment(context))
    # A client's catalog does not list the columns that hushql cannot read, so its `*` does not stand for them.
    listed = tuple(each for each in query.outputs if each[1].type.meaning is not UNREADABLE.meaning)
    return _finished(replace(query, outputs=listed or query.outputs), tree, context)


def _table_names(context: Context) -> Query:
    published = (table.name for report in context.published.values() for table in report.values())
    name, names = Column(TEXT, "name"), [*context.facts.catalog.tables, *published]
    return Query(values([name], [(each,) for each in names]), (("name", name),), (SortKey(name),))


def _finished(query: Query, tree: exp.Expr, context: Context) -> Query:
    query = _as_shown(query, context.facts.catalog)
    check_readable((column for _, column in query.outputs), tree)
    check_size(query.relation)
    return with_subtotals_last(collated(query, context.facts.catalog))


def _as_shown(query: Query, catalog: Catalog) -> Query:
    """The query with its moments as local times, and its ages as plain lengths of time."""
    shown = [comparable(local_time(column, catalog.source.time_zone)) for _, column in query.outputs]
    columns = [each if isinstance(each, Column) else Column(each.type) for each in shown]
    outputs = tuple((name, column) for (name, _), column in zip(query.outputs, columns, strict=True))
    return Query(extend(query.relation, dict(zip(columns, shown, strict=True))), outputs, query.order)


def _query(node: exp.Expr, environment: Environment) -> Query:
    environment.context.selects += 1
    if environment.context.selects > _MAX_SELECTS:
        raise refuse(node, f"the query is past the limit of {_MAX_SELECTS} SELECTs.", "Split it into several.")
    if clause := node.args.get("with_"):
        only(clause, "expressions", "recursive")
        for each in clause.expressions:
            only(each, "this", "alias", "materialized")
            definition = Definition(each, partial(_query, each.this, environment))
            if clause.args.get("recursive") and is_recursive(each):
                definition = recursive_definition(each, environment)
            definitions = {**environment.definitions, each.alias.lower(): definition}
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
        case exp.Pivot():
            return _with_tail(
                node, _whole(bind_pivot(bind_from(node.this, [], environment), node, environment)), environment
            )
        case exp.Values():
            return _whole(bind_from(node, [], environment))
    raise refuse(node, "hushql answers SELECT queries, and this is not one.", "Write it as a SELECT.")


def _whole(source: FromClause) -> Query:
    """The query that selects all of the source's columns."""
    columns = {
        Column(UNREADABLE if isinstance(each.value, str) else each.value.type, each.name): each.value
        for each in source.visible
    }
    items = {new: Literal(None, UNREADABLE) if isinstance(old, str) else old for new, old in columns.items()}
    return Query(extend(source.relation, items), tuple((each.label, each) for each in items), source.order)


def _with_tail(node: exp.Expr, query: Query, environment: Environment) -> Query:
    if not any(map(node.args.get, TAIL)):
        return query
    binder = Binder(environment, Scope(tuple(Name(None, name, column) for name, column in query.outputs)))
    block = Block(query.relation, binder.deferred, environment.context)
    order = block.sort_keys(bind_order(node, [Item(*output) for output in query.outputs], binder), place_of(node))
    return with_limit(node, Query(block.relation, query.outputs, order or query.order), binder)


def _set_operation(node: exp.SetOperation, environment: Environment) -> Query:
    sides = [_query(node.this, environment), _query(node.expression, environment)]
    place = place_of(node.expression)
    if len(sides[0].outputs) != len(sides[1].outputs):
        raise refuse(node.expression, "the two sides select different numbers of columns.", "Make them match.")
    distinct, typer = bool(node.args.get("distinct")), Binder(environment, Scope()).typer
    pairs = [(ours, theirs) for (_, ours), (_, theirs) in zip(sides[0].outputs, sides[1].outputs, strict=True)]
    for pair in pairs:
        if distinct or not isinstance(node, exp.Union) or pair[0].type.meaning is not pair[1].type.meaning:
            check_readable(pair, node)
    is_postgres = environment.context.dialect is not None
    try:
        heading = tuple(
            Column(mixed_type(_union_type(a, b), [a.type, b.type]) if is_postgres else _union_type(a, b), name)
            for (name, _), (a, b) in zip(sides[0].outputs, pairs, strict=True)
        )
        left, right = (
            Project(
                side.relation,
                {new.twin(): typer.converted(old, new.type) for new, old in zip(heading, own, strict=True)},
            )
            for side, own in zip(sides, zip(*pairs, strict=True), strict=True)
        )
    except TypeMismatch as problem:
        raise refuse(node.expression, f"the two sides do not match: {problem}.", "CAST them to one type.") from None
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


def _union_type(ours: Column, theirs: Column) -> Type:
    """Gives the type of a set operation's column. Booleans beside numbers become integers, and other mixtures text."""
    a, b = ours.type, theirs.type
    if a.is_duration or b.is_duration:
        if a.is_time or b.is_time:
            alike([ours, theirs])
        return shared_type([ours, theirs])
    if a.temporal and b.temporal and (is_moment(ours) or is_moment(theirs)) and a.meaning is not b.meaning:
        return ZONED if is_in_utc(ours) or is_in_utc(theirs) else LOCAL
    if a.numeric or b.numeric:
        a, b = (INTEGER if each == BOOLEAN else each for each in (a, b))
    return common(a, b) or TEXT


def _copies_numbered(relation: Relation, place: Place | None) -> Relation:
    return Window(relation, Column(INTEGER), Aggregation("row_number"), relation.columns, place=place)

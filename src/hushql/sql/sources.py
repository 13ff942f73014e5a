"""Binds the FROM clause."""

from dataclasses import dataclass, replace

from sqlglot import exp

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import all_of, call, cast
from hushql.algebra.expressions import Column, Expression, TypeMismatch, columns_of
from hushql.algebra.relations import Join, JoinKind, Query, Relation, Scan, extend, keep
from hushql.algebra.tables import values
from hushql.errors import suggestion
from hushql.sql.block import Block
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, place_of, refuse
from hushql.sql.published import published_table
from hushql.sql.scope import Context, Environment, Name, Scope

MAX_TABLES = 32

_KINDS: dict[tuple[str, str], JoinKind] = {
    **{("", kind): "inner" for kind in ("", "INNER", "CROSS")},
    **{(side, kind): "left" for side in ("LEFT", "RIGHT") for kind in ("", "OUTER")},
    **{("FULL", kind): "full" for kind in ("", "OUTER")},
    ("", "SEMI"): "semi",
    ("", "ANTI"): "anti",
}


@dataclass(frozen=True)
class FromClause:
    relation: Relation
    names: tuple[Name, ...]
    order: tuple[SortKey, ...] = ()
    """A derived table's ORDER BY, which a plain SELECT from it keeps."""


def bind_from(first: exp.Expr, joins: list[exp.Join], environment: Environment) -> FromClause:
    """Binds the tables and joins of a FROM clause. A comma binds less tightly than JOIN."""
    groups = [(_source(first, environment), first)]
    for join in joins:
        only(join, "this", "on", "using", "side", "kind", "method")
        source = _source(join.this, environment)
        if any(value for name, value in join.args.items() if name != "this"):
            groups[-1] = (_join(groups[-1][0], source, join, environment), groups[-1][1])
        else:
            groups.append((source, join))
    result = groups[0][0]
    for source, node in groups[1:]:
        result = FromClause(
            Join(result.relation, source.relation, place=place_of(node)), _joint_names(result, source, node)
        )
    return result


def _joint_names(left: FromClause, right: FromClause, node: exp.Expr) -> tuple[Name, ...]:
    for table in {name.table for name in left.names} & {name.table for name in right.names} - {None}:
        raise refuse(node, f"two tables here are called {table}.", "Give one of them an alias.")
    return left.names + right.names


def _source(node: exp.Expr, environment: Environment) -> FromClause:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        only(node, "this", "db", "alias", "joins")
        source = _aliased((_published if node.args.get("db") else _table)(node, environment), node, node.name)
    elif isinstance(node, exp.Values):
        only(node, "expressions", "alias")
        source = _aliased(_values(node, environment), node, "valueslist")
    elif isinstance(node, exp.Subquery):
        only(node, "this", "alias", "joins")
        if isinstance(node.this, exp.Table | exp.Values) or (isinstance(node.this, exp.Subquery) and node.this.alias):
            source = _source(node.this, environment)
            source = _aliased(source, node, "") if node.alias else source
        else:
            inner = _derived(environment.context.bind(node.this, environment))
            source = _aliased(inner, node, f"subquery at {id(node)}")
    else:
        raise refuse(
            node,
            "FROM takes the policy's tables, subqueries and VALUES, but not files, functions or LATERAL.",
            suggestion("", environment.context.facts.catalog.tables),
        )
    environment.context.zoned.follow(source.relation)
    for join in node.args.get("joins") or ():
        only(join, "this", "on", "using", "side", "kind", "method")
        source = _join(source, _source(join.this, environment), join, environment)
    return source


def _table(node: exp.Table, environment: Environment) -> FromClause:
    context, name = environment.context, node.name.lower()
    if definition := environment.definitions.get(name):
        return _aliased(_derived(context.bind(definition.node.this, definition.environment)), definition.node, name)
    catalog = context.facts.catalog
    if name not in catalog.tables:
        known = [*catalog.tables, *environment.definitions]
        raise refuse(node.this, f"the policy has no table {node.name}.", suggestion(name, known))
    _count_table(node, context)
    columns = {Column(field.type, field.name): stored for stored, field in catalog.fields[name].items()}
    context.zoned.add(column for column, stored in columns.items() if catalog.fields[name][stored].has_zone)
    names = [Name(name, column.label, column) for column in columns]
    names += [Name(name, stored, kind) for stored, kind in catalog.unreadable[name].items()]
    return FromClause(Scan(name, columns, place=place_of(node)), tuple(names))


def _published(node: exp.Table, environment: Environment) -> FromClause:
    context = environment.context
    table = published_table(node, context.published, context.facts.catalog.tables)
    _count_table(node, context)
    names = [Name(None, each.label, each) for each in table.columns]
    names += [Name(None, each.label, each, hidden=True) for each in table.extra_columns]
    return FromClause(table.rows, tuple(names), (SortKey(table.position),))


def _count_table(node: exp.Table, context: Context) -> None:
    context.tables += 1
    if context.tables > MAX_TABLES:
        raise refuse(node, f"the query is past the limit of {MAX_TABLES} tables.", "Split it into several.")


def _derived(query: Query) -> FromClause:
    relation = keep(query.relation, [*(column for _, column in query.outputs), *(key.column for key in query.order)])
    return FromClause(relation, tuple(Name(None, name, column) for name, column in query.outputs), query.order)


def _values(node: exp.Values, environment: Environment) -> FromClause:
    binder = Binder(environment, Scope())
    rows = [[binder(each) for each in row.expressions] for row in node.expressions]
    try:
        if len(set(map(len, rows))) != 1:
            raise TypeMismatch("its rows differ in length")
        lists = [binder.typer.unify(list(each)) for each in zip(*rows, strict=True)]
        columns = [Column(call("coalesce", *each).type, f"col{i}") for i, each in enumerate(lists)]
        cells = [
            [binder.typer.constant(cast(value, column.type), "each value") for value in each]
            for column, each in zip(columns, lists, strict=True)
        ]
    except TypeMismatch as problem:
        raise refuse(node, f"this VALUES cannot be read: {problem}.", "Correct it.") from None
    return FromClause(values(columns, list(zip(*cells, strict=True))), tuple(Name(None, c.label, c) for c in columns))


def _aliased(source: FromClause, node: exp.Expr, default: str) -> FromClause:
    visible = [name for name in source.names if not (name.merged or name.hidden)]
    given = [each.name for each in node.args["alias"].columns] if node.args.get("alias") else []
    if len(given) > len(visible):
        raise refuse(node.args["alias"], f"{len(given)} names are given for {len(visible)} columns.", "Remove some.")
    spelled = given + [name.name for name in visible[len(given) :]]
    table = (node.alias or default).lower()
    labelled = {
        Column(old.value.type, new): old.value
        for new, old in zip(given, visible, strict=False)
        if not isinstance(old.value, str)
    }
    if len(labelled) == len(given):
        visible[: len(given)] = [Name(table, column.label, column) for column in labelled]
        source = replace(source, relation=extend(source.relation, labelled))
    names = [Name(table, new, old.value) for new, old in zip(spelled, visible, strict=True)]
    names += [replace(name, table=table) for name in source.names if name.hidden and not name.merged]
    return replace(source, names=tuple(names))


def _join(left: FromClause, right: FromClause, node: exp.Join, environment: Environment) -> FromClause:
    kind, natural, on = _KINDS.get((node.side, node.kind)), node.method == "NATURAL", node.args.get("on")
    if kind is None or (node.method and not natural):
        raise refuse(node, "this kind of join is not supported.", "Use an inner, LEFT, RIGHT or FULL JOIN with ON.")
    names, place = _joint_names(left, right, node), place_of(on or node)
    binder = Binder(environment, Scope(names, environment.outer), shares=False)
    shared = [each.name for each in node.args.get("using") or ()]
    if natural:
        theirs = {name.name.lower() for name in right.names if not name.hidden}
        shared = [name.name for name in left.names if name.name.lower() in theirs and not (name.merged or name.hidden)]
    if bool(on) + bool(shared) + (node.kind == "CROSS") != 1:
        raise refuse(node, "a JOIN needs one of ON and USING, and a CROSS JOIN neither.", "Say how the rows match.")
    pairs = {name.lower(): [Scope(side.names).resolve(node, name, None) for side in (left, right)] for name in shared}
    try:
        condition = binder.condition(on) if on else all_of(binder.typer.call("eq", *pair) for pair in pairs.values())
    except TypeMismatch as problem:
        raise refuse(node, f"the columns of this join cannot be compared: {problem}.", "Use ON with a CAST.") from None
    first, second = (right, left) if node.side == "RIGHT" else (left, right)
    if binder.deferred.keys() & columns_of(condition):
        if kind != "inner":
            raise refuse(
                node,
                "an outer join's ON cannot hold a subquery.",
                "Filter the table in a derived table first.",
            )
        block = Block(Join(first.relation, second.relation, place=place), binder.deferred, environment.context.facts)
        block.filter(condition, place)
        return FromClause(block.relation, names)
    relation: Relation = Join(first.relation, second.relation, kind, condition, place=place)
    if kind in ("semi", "anti"):
        return FromClause(relation, left.names)
    merged: dict[str, Expression] = {name: pair[node.side == "RIGHT"] for name, pair in pairs.items()}
    if kind == "full":
        either = {name: binder.typer.call("coalesce", *pair) for name, pair in pairs.items()}
        merged = {name: Column(value.type, name) for name, value in either.items()}
        relation = extend(relation, {c: either[name] for name, c in merged.items() if isinstance(c, Column)})
        environment.context.zoned.follow(relation)
    return FromClause(relation, _merged(left.names, right.names, merged))


def _merged(left: tuple[Name, ...], right: tuple[Name, ...], merged: dict[str, Expression]) -> tuple[Name, ...]:
    """Gives the names after a join. A USING column appears once, where the left side had it."""
    names = []
    for position, name in enumerate(left + right):
        shared = name.name.lower() in merged and not name.merged
        if shared and position < len(left):
            names.append(Name(None, name.name, merged[name.name.lower()]))
        names.append(replace(name, merged=True) if shared else name)
    return tuple(names)

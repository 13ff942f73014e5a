"""Binds the FROM clause."""

from dataclasses import replace

from sqlglot import exp

from hushql.algebra.build import all_of
from hushql.algebra.expressions import TRUE, Column, Expression, TypeMismatch, columns_of
from hushql.algebra.relations import Join, JoinKind, Query, Relation, extend, keep
from hushql.algebra.tables import values
from hushql.algebra.types import INTEGER
from hushql.errors import suggestion
from hushql.sql.block import Block
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, place_of, refuse
from hushql.sql.pivots import bind_pivot, stacked
from hushql.sql.postgres.numbers import mixed_type
from hushql.sql.scope import Environment, FromClause, Name, Scope
from hushql.sql.series import bind_series, series_in
from hushql.sql.subqueries import Subqueries
from hushql.sql.tables import stored_table

_KINDS: dict[tuple[str, str], JoinKind] = {
    **{("", kind): "inner" for kind in ("", "INNER", "CROSS")},
    **{(side, kind): "left" for side in ("LEFT", "RIGHT") for kind in ("", "OUTER")},
    **{("FULL", kind): "full" for kind in ("", "OUTER")},
    ("", "SEMI"): "semi",
    ("", "ANTI"): "anti",
}


def bind_from(first: exp.Expr, joins: list[exp.Join], environment: Environment) -> FromClause:
    """Binds the tables and joins of a FROM clause. A comma binds less tightly than JOIN."""
    groups = [(_source(first, environment), first)]
    for join in joins:
        only(join, "this", "on", "using", "side", "kind", "method", "pivots")
        source = _source(join.this, _beside([each for each, _ in groups], environment))
        if any(_is_lateral(each, source) for each, _ in groups):
            groups = [(_crossed(groups), first)]
        if _is_lateral(groups[-1][0], source) or any(value for name, value in join.args.items() if name != "this"):
            groups[-1] = (_pivoted(_join(groups[-1][0], source, join, environment), join, environment), groups[-1][1])
        else:
            groups.append((source, join))
    return _crossed(groups)


def _crossed(groups: list[tuple[FromClause, exp.Expr]]) -> FromClause:
    result = groups[0][0]
    for source, node in groups[1:]:
        relation = Join(result.relation, source.relation, place=place_of(node))
        result = FromClause(relation, _joint_names(result, source, node))
    return result


def _beside(sources: list[FromClause], environment: Environment) -> Environment:
    """The environment of a table that follows these. As in DuckDB, it may read them even without the word LATERAL."""
    return replace(environment, outer=Scope(tuple(name for each in sources for name in each.names), environment.outer))


def _is_lateral(left: FromClause, right: FromClause) -> bool:
    return not right.relation.free.isdisjoint(left.relation.columns)


def _joint_names(left: FromClause, right: FromClause, node: exp.Expr) -> tuple[Name, ...]:
    for table in {name.table for name in left.names} & {name.table for name in right.names} - {None}:
        raise refuse(node, f"two tables here are called {table}.", "Give one of them an alias.")
    return left.names + right.names


def _source(node: exp.Expr, environment: Environment) -> FromClause:
    if series := series_in(node.this if isinstance(node, exp.Table | exp.Lateral) else node):
        only(node, "this", "expressions", "alias", "joins")
        source = _aliased(bind_series(series, environment), node, series.name)
        if node.alias and not node.alias_column_names and node.alias.lower() != series.name.lower():
            # As in PostgreSQL, the table's alias also names its one column.
            source = replace(source, names=(*source.names, replace(source.names[0], name=node.alias, hidden=True)))
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        only(node, "this", "db", "catalog", "alias", "joins", "pivots")
        definition = None if node.db else environment.definitions.get(node.name.lower())
        table = _aliased(_derived(definition.bind()), definition.node, "") if definition else None
        source = _aliased(table or stored_table(node, environment), node, node.name)
    elif isinstance(node, exp.Values):
        only(node, "expressions", "alias", "pivots")
        source = _aliased(_values(node, environment), node, "valueslist")
    elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        only(node, "this", "alias")
        source = _source(node.this, environment)
        source = _aliased(source, node, "") if node.alias else source
    elif isinstance(node, exp.Subquery):
        only(node, "this", "alias", "joins", "pivots")
        if isinstance(node.this, exp.Table | exp.Values) or (isinstance(node.this, exp.Subquery) and node.this.alias):
            source = _source(node.this, environment)
            source = _aliased(source, node, "") if node.alias else source
        else:
            inner = _derived(environment.context.bind(node.this, environment))
            source = _aliased(inner, node, f"subquery at {id(node)}")
    else:
        raise refuse(
            node,
            "FROM takes the policy's tables, subqueries, VALUES, generate_series and range, "
            "but no file, list or other function.",
            suggestion("", environment.context.facts.catalog.tables),
        )
    source = _pivoted(source, node, environment)
    for join in node.args.get("joins") or ():
        only(join, "this", "on", "using", "side", "kind", "method")
        source = _join(source, _source(join.this, _beside([source], environment)), join, environment)
    return source


def _pivoted(source: FromClause, node: exp.Expr, environment: Environment) -> FromClause:
    for pivot in node.args.get("pivots") or ():
        source = _aliased(bind_pivot(source, pivot, environment), pivot, f"pivot at {id(pivot)}")
    return source


def _derived(query: Query) -> FromClause:
    relation = keep(query.relation, [*(column for _, column in query.outputs), *(key.column for key in query.order)])
    return FromClause(relation, tuple(Name(None, name, column) for name, column in query.outputs), query.order)


def _values(node: exp.Values, environment: Environment) -> FromClause:
    binder = Binder(environment, Scope((), environment.outer), shares=False)
    typer, rows = binder.typer, [[binder(each) for each in row.expressions] for row in node.expressions]
    titles = [f"col{i}" for i in range(len(rows[0]))]
    try:
        if len(set(map(len, rows))) != 1:
            raise TypeMismatch("its rows differ in length")
        if binder.deferred:
            raise TypeMismatch("it holds a subquery or an aggregate", "Write SELECT … UNION ALL SELECT … instead.")
        if columns_of(*(each for row in rows for each in row)):
            position = Column(INTEGER)
            chosen = stacked(typer, position, rows, titles)
            relation = extend(values([position], [(i,) for i in range(len(rows))]), chosen)
            return FromClause(relation, tuple(Name(None, each.label, each) for each in chosen))
        lists = [typer.unify(list(each)) for each in zip(*rows, strict=True)]
        kinds = [typer.call("coalesce", *each).type for each in lists]
        if environment.context.dialect:
            kinds = [mixed_type(kind, [each.type for each in own]) for kind, own in zip(kinds, lists, strict=True)]
        columns = list(map(Column, kinds, titles))
        cells = [
            [typer.constant(typer.converted(value, column.type), "each value") for value in each]
            for column, each in zip(columns, lists, strict=True)
        ]
    except TypeMismatch as problem:
        raise refuse(node, f"this VALUES cannot be read: {problem}.", problem.advice or "Correct it.") from None
    return FromClause(values(columns, list(zip(*cells, strict=True))), tuple(Name(None, c.label, c) for c in columns))


def _aliased(source: FromClause, node: exp.Expr, default: str) -> FromClause:
    visible = source.visible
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
    is_lateral = _is_lateral(left, right)
    if bool(on) + bool(shared) + (node.kind == "CROSS" or (is_lateral and not (on or shared or node.side))) != 1:
        raise refuse(node, "a JOIN needs one of ON and USING, and a CROSS JOIN neither.", "Say how the rows match.")
    pairs = {name.lower(): [Scope(side.names).resolve(node, name, None) for side in (left, right)] for name in shared}
    try:
        condition = binder.condition(on) if on else all_of(binder.typer.call("eq", *pair) for pair in pairs.values())
    except TypeMismatch as problem:
        raise refuse(node, f"the columns of this join cannot be compared: {problem}.", "Use ON with a CAST.") from None
    first, second = (right, left) if node.side == "RIGHT" else (left, right)
    if is_lateral and node.side in ("RIGHT", "FULL"):
        raise refuse(node, f"a {node.side} JOIN cannot read the table on its left.", "Use JOIN or LEFT JOIN.")

    def joined(kind: JoinKind, condition: Expression) -> Relation:
        if not is_lateral:
            return Join(first.relation, second.relation, kind, condition, place=place)
        subqueries = Subqueries(left.relation, environment.context, place_of(node))
        subqueries.lateral(Query(right.relation, tuple(("", each) for each in right.relation.columns)), kind, condition)
        return subqueries.relation

    if binder.deferred.keys() & columns_of(condition):
        if kind != "inner":
            raise refuse(
                node,
                "an outer join's ON cannot hold a subquery.",
                "Filter the table in a derived table first.",
            )
        block = Block(joined("inner", TRUE), binder.deferred, environment.context)
        block.filter(condition, place)
        return FromClause(block.relation, names)
    relation = joined(kind, condition)
    if kind in ("semi", "anti"):
        return FromClause(relation, left.names)
    merged: dict[str, Expression] = {name: pair[node.side == "RIGHT"] for name, pair in pairs.items()}
    if kind == "full":
        either = {name: binder.typer.call("coalesce", *pair) for name, pair in pairs.items()}
        merged = {name: Column(value.type, name) for name, value in either.items()}
        relation = extend(relation, {c: either[name] for name, c in merged.items() if isinstance(c, Column)})
    names = _merged(left.names, right.names, merged)
    if environment.context.dialect:
        # PostgreSQL puts the shared columns first.
        places = {name: place for place, name in enumerate(merged)}
        names = tuple(sorted(names, key=lambda x: len(places) if x.merged else places.get(x.name.lower(), len(places))))
    return FromClause(relation, names)


def _merged(left: tuple[Name, ...], right: tuple[Name, ...], merged: dict[str, Expression]) -> tuple[Name, ...]:
    """Gives the names after a join. A USING column appears once, where the left side had it."""
    names = []
    for position, name in enumerate(left + right):
        shared = name.name.lower() in merged and not name.merged
        if shared and position < len(left):
            names.append(Name(None, name.name, merged[name.name.lower()]))
        names.append(replace(name, merged=True) if shared else name)
    return tuple(names)

"""Binds PIVOT as filtered aggregates, and UNPIVOT as a join with the list of its columns' names."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from sqlglot import exp

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import present
from hushql.algebra.expressions import Column, Expression, TypeMismatch
from hushql.algebra.relations import Join, extend, where
from hushql.algebra.tables import values
from hushql.algebra.types import INTEGER, TEXT
from hushql.sql.block import Block
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, place_of, refuse, text_of
from hushql.sql.scope import Environment, FromClause, Name, Scope, value_of
from hushql.sql.summaries import AGGREGATES
from hushql.sql.typer import Typer

MAX_COLUMNS = 200
_PARSED = ("columns", "pivot_column_naming", "identify_pivot_strings", "prefixed_pivot_columns", "value_columns_first")
"""What the parser works out for itself, and the SQL does not say."""
_STATEMENT = ("this", "with_", "using", "into", "order", "limit", "offset")


def bind_pivot(source: FromClause, node: exp.Pivot, environment: Environment) -> FromClause:
    """Binds either form: the clause that follows a table, or the statement that starts with PIVOT or UNPIVOT."""
    only(node, "expressions", "fields", "group", "alias", "unpivot", "include_nulls", *_PARSED, *_STATEMENT)
    binder = Binder(environment, Scope(source.names, environment.outer))
    try:
        return _unpivot(source, node, binder) if node.args.get("unpivot") else _pivot(source, node, binder)
    except TypeMismatch as problem:
        raise refuse(node, f"these columns do not fit together: {problem}.", "CAST them to one type.") from None


def _pivot(source: FromClause, node: exp.Pivot, binder: Binder) -> FromClause:
    fields, measures = (node.expressions, node.args.get("using")) if node.this else (node.fields, node.expressions)
    measures = measures or [exp.Anonymous(this="count", expressions=[exp.Star()])]
    for field in fields or [node]:
        if not isinstance(field, exp.In) or not field.expressions or field.find(exp.Query, exp.PivotAny):
            raise refuse(
                field,
                "PIVOT needs its values listed, since they become the answer's columns before any row is read.",
                "Write ON status IN ('new', 'paid'). To find the values, GROUP BY that column.",
            )
    if math.prod(len(each.expressions) for each in fields) * len(measures) > MAX_COLUMNS:
        raise refuse(node, f"this PIVOT is past the limit of {MAX_COLUMNS} columns.", "Use GROUP BY instead.")
    cells = []
    for picks in product(*(each.expressions for each in fields)):
        tests = (exp.NullSafeEQ(this=a.this.copy(), expression=_value(b)) for a, b in zip(fields, picks, strict=True))
        test, heading = exp.and_(*tests, copy=False), "_".join(map(_label, picks))
        for measure in measures:
            suffix = f"_{measure.alias or text_of(measure)}" if measure.alias or len(measures) > 1 else ""
            cells.append((heading + suffix, binder(_filtered(measure.unalias(), test))))
    keys = _keys(source, node, [*(each.this for each in fields), *measures], binder)
    block, place = Block(source.relation, binder.deferred, binder.environment.context), place_of(node)
    block.group(keys, place)
    items = [*((label, key) for key, label in keys.items()), *cells]
    columns = block.columns((value, place, label) for label, value in items)
    names = (Name(None, label, column) for (label, _), column in zip(items, columns, strict=True))
    return FromClause(block.relation, tuple(names))


def _keys(source: FromClause, node: exp.Pivot, used: list[exp.Expr], binder: Binder) -> dict[Expression, str]:
    """The keys that are listed, or else every column that the PIVOT does not read."""
    if group := node.args.get("group"):
        only(group, "expressions")
        return {binder(each): each.name or text_of(each) for each in group.expressions}
    read = {column.name.lower() for each in used for column in each.find_all(exp.Column)}
    return {value_of(each, node): each.name for each in source.visible if each.name.lower() not in read}


def _value(pick: exp.Expr) -> exp.Expr:
    """One listed value. A bare word stands for its text."""
    value = pick.this if isinstance(pick, exp.Alias) else pick
    return exp.Literal.string(value.name) if isinstance(value, exp.Column) else value.copy()


def _label(pick: exp.Expr) -> str:
    if isinstance(pick, exp.Alias):
        return str(pick.args["alias"].name)
    if isinstance(pick, exp.Tuple):
        return "_".join(map(_label, pick.expressions))
    if isinstance(pick, exp.Cast | exp.Boolean):
        return _label(pick.this) if isinstance(pick, exp.Cast) else str(pick.this).lower()
    return pick.name if isinstance(pick, exp.Literal | exp.Column) else text_of(pick)


def _filtered(measure: exp.Expr, test: exp.Expr) -> exp.Expr:
    """The expression, with each of its aggregates over only the rows that pass the test."""
    whole = exp.Paren(this=measure.copy())
    calls = [each for each in whole.find_all(exp.Anonymous) if each.name.lower() in AGGREGATES]
    if not calls or whole.find(exp.Query, exp.Window):
        raise refuse(measure, "PIVOT fills its columns with aggregates.", "Write one, such as USING sum(amount).")
    for each in calls:
        call = each.parent if isinstance(each.parent, exp.WithinGroup) else each
        if isinstance(call.parent, exp.Filter):
            call.parent.expression.set("this", exp.and_(call.parent.expression.this, test))
        else:
            call.replace(exp.Filter(this=call.copy(), expression=exp.Where(this=test.copy())))
    return whole


def _unpivot(source: FromClause, node: exp.Pivot, binder: Binder) -> FromClause:
    if node.this:
        into, picks = node.args.get("into"), node.expressions
        label, titles = (into.this.name, [each.name for each in into.expressions]) if into else ("name", ["value"])
    elif len(node.fields) == len(node.expressions) == 1:
        label, picks = node.fields[0].this.name, node.fields[0].expressions
        titles = [each.name for each in _listed(node.expressions[0])]
    else:
        raise refuse(node, "UNPIVOT takes one list of columns.", "Write UNPIVOT (value FOR name IN (a, b)).")
    picks = [each for pick in picks or () for each in _expanded(pick, source)]
    groups = [_listed(each.this if isinstance(each, exp.Alias) else each) for each in picks]
    if not 0 < len(picks) <= MAX_COLUMNS or any(len(each) != len(titles) for each in groups):
        raise refuse(
            node,
            f"UNPIVOT takes 1 to {MAX_COLUMNS} entries, each with as many columns as it makes values.",
            "Write UNPIVOT table ON a, b INTO NAME name VALUE value.",
        )
    block, place = Block(source.relation, binder.deferred, binder.environment.context), place_of(node)
    rows = [block.columns([(binder(each), place, "") for each in group]) for group in groups]
    name, position = Column(TEXT, label), Column(INTEGER)
    listing = values([name, position], [(_label(pick), i) for i, pick in enumerate(picks)])
    chosen = stacked(binder.typer, position, rows, titles)
    relation = extend(Join(block.relation, listing, place=place), chosen)
    relation = relation if node.args.get("include_nulls") else where(relation, map(present, chosen))
    read = {column.name.lower() for group in groups for each in group for column in each.find_all(exp.Column)}
    kept = [replace(each, table=None) for each in source.visible if each.name.lower() not in read]
    names = (*kept, *(Name(None, each.label, each) for each in (name, *chosen)))
    return FromClause(relation, names, (*source.order, SortKey(position)) if source.order else ())


def stacked(
    typer: Typer, position: Column, rows: Sequence[Sequence[Expression]], titles: Sequence[str]
) -> dict[Column, Expression]:
    """A column for each title, which has the value from the row at that position."""
    chosen = {}
    for title, options in zip(titles, zip(*rows, strict=True), strict=True):
        *branches, (_, last) = ((typer.call("eq", position, i), each) for i, each in enumerate(options))
        value = typer.case(branches, last) if branches else last
        chosen[Column(value.type, title)] = value
    return chosen


def _listed(node: exp.Expr) -> list[exp.Expr]:
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node]


def _expanded(pick: exp.Expr, source: FromClause) -> list[exp.Expr]:
    """The columns that `COLUMNS(* EXCLUDE (…))` stands for, or else the entry itself."""
    is_call = isinstance(pick, exp.Anonymous) and pick.name.lower() == "columns" and len(pick.expressions) == 1
    if not isinstance(star := pick.expressions[0] if is_call else pick, exp.Star):
        return [pick]
    only(star, "except_")
    left_out = [Scope(source.names).resolve(each, each.name, each.table) for each in star.args.get("except_") or ()]
    return [exp.column(each.name, each.table) for each in source.visible if each.value not in left_out]

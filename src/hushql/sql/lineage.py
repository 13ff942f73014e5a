"""Finds which columns of a view are copies of other tables' columns. Only the data owner's tools use it."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError


@dataclass(frozen=True)
class Copy:
    """Columns of a relation that together hold the values of one row of a table."""

    table: Hashable
    places: Mapping[str, int]
    """For each of that table's columns that is copied, its position in the relation."""
    is_read: bool = True
    """Whether the row is read. Otherwise a foreign key only refers to it."""


@dataclass(frozen=True)
class Shape:
    """A relation's columns, in lower case, and what they are copies of."""

    names: Sequence[str] = ()
    copies: Sequence[Copy] = ()


Lookup = Callable[[Sequence[str]], Shape]
"""Gives the shape of the table whose name has these parts."""


def view_shape(sql: str, dialect: str, columns: Sequence[str], lookup: Lookup) -> Shape:
    """The shape of a view with these columns. Each table that it may read is looked up, even if parsing fails."""
    shape = None
    with suppress(SqlglotError, RecursionError):
        tree = sqlglot.parse_one(sql, read=dialect)
        if isinstance(query := tree.expression if isinstance(tree, exp.Create) else tree, exp.Query):
            for table in query.find_all(exp.Table):
                lookup([part.name for part in table.parts])
            shape = _shape(query, lookup)
    if shape is None:
        for word in re.findall(r'(?:(?:"[^"]+"|\w+)\.)?(?:"[^"]+"|\w+)', sql):
            lookup([part.strip('"') for part in word.split(".")])
        return Shape(columns)
    if len(shape.names) == len(columns):
        return replace(shape, names=columns)
    return _picked(shape, [(name, shape.names.index(name) if name in shape.names else None) for name in columns])


def _shape(node: exp.Expr, lookup: Lookup) -> Shape:
    for definition in node.ctes if isinstance(node, exp.Query) else ():
        lookup = _defining(definition.alias, _renamed(_shape(definition.this, lookup), definition), lookup)
    match node:
        case exp.Table():
            return lookup([part.name for part in node.parts])
        case exp.Subquery():
            return _shape(node.this, lookup)
        case exp.Union() if not node.args.get("by_name"):
            left, right = _shape(node.this, lookup), _shape(node.expression, lookup)
            shared = dict.fromkeys(
                (a.table, tuple(sorted(a.places.items() & b.places.items())), a.is_read and b.is_read)
                for a in left.copies
                for b in right.copies
                if a.table == b.table
            )
            return Shape(
                left.names, [Copy(table, dict(places), is_read) for table, places, is_read in shared if places]
            )
        case exp.Except() | exp.Intersect():
            return _shape(node.this, lookup)
        case exp.Select():
            return _selected(node, lookup)
    return Shape()


def _defining(name: str, shape: Shape, outer: Lookup) -> Lookup:
    return lambda parts: shape if [each.lower() for each in parts] == [name.lower()] else outer(parts)


def _renamed(shape: Shape, node: exp.Expr) -> Shape:
    names = [each.lower() for each in node.alias_column_names]
    return replace(shape, names=[*names, *shape.names[len(names) :]])


def _sources(node: exp.Expr) -> Iterator[exp.Expr]:
    """The tables and subqueries in a part of a FROM clause, where joins may stand in parentheses."""
    if isinstance(node, exp.Subquery) and not node.alias and isinstance(node.this, exp.Table | exp.Subquery):
        yield from _sources(node.this)
    else:
        yield node
    for join in node.args.get("joins") or ():
        yield from _sources(join.this)


def _selected(node: exp.Select, lookup: Lookup) -> Shape:
    parts = [each.this for each in node.iter_expressions() if isinstance(each, exp.From | exp.Join)]
    columns: list[tuple[str, str]] = []
    copies: list[Copy] = []
    for source in (each for part in parts for each in _sources(part)):
        shape = _renamed(_shape(source, lookup), source)
        for copy in shape.copies:
            copies.append(replace(copy, places={name: len(columns) + i for name, i in copy.places.items()}))
        columns += [(source.alias_or_name.lower(), name) for name in shape.names]
    outputs: list[tuple[str, int | None]] = []
    for item in node.expressions:
        value = item.unalias().unnest()
        table = value.table.lower() if isinstance(value, exp.Column) else ""
        own = [(name, place) for place, (alias, name) in enumerate(columns) if table in ("", alias)]
        if isinstance(value, exp.Column | exp.Star) and value.is_star:
            outputs += _starred(value.this if isinstance(value, exp.Column) else value, own)
        else:
            found = (place for name, place in own if isinstance(value, exp.Column) and name == value.name.lower())
            outputs.append((item.alias_or_name.lower(), next(found, None)))
    return _picked(Shape(copies=copies), outputs)


def _starred(star: exp.Expr, columns: Sequence[tuple[str, int]]) -> list[tuple[str, int | None]]:
    left_out, replaced = (
        {each.alias_or_name.lower() for each in star.args.get(clause) or ()} for clause in ("except_", "replace")
    )
    return [(name, None if name in replaced else place) for name, place in columns if name not in left_out]


def _picked(shape: Shape, outputs: Sequence[tuple[str, int | None]]) -> Shape:
    """The shape of some outputs, each a name with the position that it copies."""
    moved = {old: new for new, (_, old) in reversed([*enumerate(outputs)])}
    copies = (
        replace(each, places={name: moved[i] for name, i in each.places.items() if i in moved}) for each in shape.copies
    )
    return Shape([name for name, _ in outputs], [each for each in copies if each.places])

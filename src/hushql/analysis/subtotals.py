"""Follows the subtotals of ROLLUP, CUBE and GROUPING SETS to a query's result, where they must be told from groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Column, columns_of
from hushql.algebra.relations import Filter, Join, Limit, Project, Query, Relation, Window, walk
from hushql.algebra.rewrite import with_inputs
from hushql.algebra.tables import Row


@dataclass(frozen=True, eq=False)
class RolledUp(Column):
    """In a union of grouping sets, whether the row is a total over all values of `key`, which is then NULL."""

    key: Column = field(kw_only=True)


def flags_among(columns: Iterable[Column]) -> list[RolledUp]:
    return [column for column in columns if isinstance(column, RolledUp)]


def with_subtotals_last(query: Query) -> Query:
    """Breaks the ties of the query's order so that each subtotal follows its parts.

    The flags are then among the columns that the query wants, so they reach the answer.
    """
    relation = _carrying_flags(query.relation)
    order = (SortKey(column) for column in _flags_and_keys(relation))
    return replace(query, relation=relation, order=(*query.order, *order))


def rolled_up_outputs(query: Query, heading: Sequence[Column], rows: Sequence[Row]) -> list[list[int]]:
    """For each row of the query, the positions of the outputs that are computed from a key which it is a total over.

    `heading` has the rows' columns. The list is empty if the query has no grouping sets.
    """
    outputs = {flag: _outputs_from(flag.key, query) for flag in flags_among(heading)}
    return [sorted({place for flag in level for place in outputs[flag]}) for level in _levels(heading, rows)]


def subtotal_marks(heading: Sequence[Column], rows: Sequence[Row]) -> list[bool]:
    """For each row, whether some other rows break it down further. The list is empty if there are no grouping sets."""
    levels = _levels(heading, rows)
    distinct = set(levels)
    coarse = {level for level in distinct if any(other < level for other in distinct)}
    return [level in coarse for level in levels]


def _levels(heading: Sequence[Column], rows: Sequence[Row]) -> list[frozenset[RolledUp]]:
    places = {flag: heading.index(flag) for flag in flags_among(heading)}
    return [frozenset(flag for flag, place in places.items() if row[place]) for row in rows] if places else []


def _outputs_from(key: Column, query: Query) -> list[int]:
    derived = {key}
    for node in (each for each in walk(query.relation) if isinstance(each, Project)):
        derived.update([column for column, value in node.items.items() if columns_of(value) & derived])
    return [place for place, (_, column) in enumerate(query.outputs) if column in derived]


def _flags_and_keys(relation: Relation) -> list[Column]:
    return [column for flag in flags_among(relation.columns) for column in (flag, flag.key)]


def _carrying_flags(node: Relation) -> Relation:
    """The node with the flags and keys of the grouping sets below it, if each of its rows comes from one of theirs."""
    if not isinstance(node, Project | Filter | Window | Limit | Join):
        return node
    below = _carrying_flags(node.inputs[0])
    if not (carried := _flags_and_keys(below)):
        return node
    if isinstance(node, Project):
        return replace(node, input=below, items={**node.items, **{column: column for column in carried}})
    return with_inputs(node, [below, *node.inputs[1:]])

"""Makes a bound query compare and sort text as its source would, or refuses it.

Scans give equal texts one spelling (`policy/collation.py`), so groups and joins are right already. This pass follows
each column's collation through the query, spells constants in the same way, and turns an enum's order into ranks.
Privacy does not rest on it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Query,
    Relation,
    Scan,
    Union,
    Window,
    extend,
    keep,
    walk,
)
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.types import INTEGER, TEXT
from hushql.errors import QueryRefused
from hushql.policy.catalog import Catalog
from hushql.sql.collated import Collated, Collator, check_equality, is_changed_by_cast, label_at, rank

_BY_ORDER = ("min", "max", "quantile_disc")


def collated(query: Query, catalog: Catalog) -> Query:
    """Rewrites the query to follow its columns' collations. Most queries need none, and come back unchanged."""
    found = _stored(query.relation, catalog)
    if not (found or _changed_by_cast(catalog)):
        return query
    rewriter = _Rewriter(Collator(found))
    relation, order = rewriter.sorted_by(rebuilt(query.relation, rewriter.node), query.order)
    return replace(query, relation=relation, order=order)


def has_collations(relation: Relation, catalog: Catalog) -> bool:
    return bool(_stored(relation, catalog))


def _stored(relation: Relation, catalog: Catalog) -> dict[Column, Collated]:
    return {
        column: Collated(field.name, field.collation)
        for node in walk(relation)
        if isinstance(node, Scan)
        for column, name in node.names.items()
        if (field := catalog.fields[node.table][name]).collation and field.type == TEXT
    }


def as_plain_text(value: Expression, catalog: Catalog) -> Expression:
    """Gives the expression for a cast of a value to its own type, which is usually just the value.

    Such a cast turns an enum or a citext into plain text. So if the value may be one, the cast is kept for `collated`
    to see.
    """
    special = _changed_by_cast(catalog)
    ordinary = {name for fields in catalog.fields.values() for name in fields} - special
    is_ordinary = isinstance(value, Literal) or (isinstance(value, Column) and value.label.lower() in ordinary)
    return Call("cast", (value,), TEXT) if value.type == TEXT and special and not is_ordinary else value


def _changed_by_cast(catalog: Catalog) -> set[str]:
    """The names of the stored columns that a cast to text makes plain."""
    fields = (each for own in catalog.fields.values() for each in own.items())
    return {name for name, field in fields if field.collation and is_changed_by_cast(field.collation)}


class _Rewriter:
    """Rewrites nodes without changing their columns. Give it inputs first, so that it knows their collations."""

    def __init__(self, collator: Collator) -> None:
        self._collator = collator
        self._nulls: set[Column] = set()
        """The columns that are a constant NULL, such as a subtotal's key. They fit any collation."""

    def node(self, node: Relation, inputs: list[Relation]) -> Relation:
        try:
            return self._rewritten(with_inputs(node, inputs))
        except QueryRefused as refusal:
            refusal.place = refusal.place or node.place
            raise

    def _rewritten(self, node: Relation) -> Relation:
        match node:
            case Filter() | Join():
                return replace(node, condition=self._collator(node.condition).expression)
            case Project():
                return replace(node, items={new: self._defined(new, old) for new, old in node.items.items()})
            case Aggregate():
                self._check_grouping(node.keys)
                return self._aggregate(node)
            case Window():
                self._check_grouping(node.partition)
                rows, order = self.sorted_by(node.input, node.order)
                column, item, shown = self._item(node.column, node.item)
                window = replace(node, input=rows, column=column, item=item, order=order)
                return keep(extend(window, {node.column: shown}), node.columns)
            case Limit():
                rows, order = self.sorted_by(node.input, node.order)
                return keep(replace(node, input=rows, order=order), node.columns)
            case Union():
                return self._union(node)
        return node

    def _defined(self, column: Column, expression: Expression) -> Expression:
        value = self._collator(expression)
        self._collator.define(column, value.collated)
        if self._is_null(expression):
            self._nulls.add(column)
        return value.expression

    def _is_null(self, expression: Expression) -> bool:
        if isinstance(expression, Call):
            return expression.operator == "cast" and self._is_null(expression.arguments[0])
        return expression.value is None if isinstance(expression, Literal) else expression in self._nulls

    def _check_grouping(self, keys: Iterable[Expression]) -> None:
        for key in keys:
            check_equality(self._collator(key).collated)

    def sorted_by(self, rows: Relation, order: Sequence[SortKey]) -> tuple[Relation, tuple[SortKey, ...]]:
        """Adds a rank column for each enum in the order. Gives those rows, and an order that uses the ranks."""
        ranks: dict[Column, Expression] = {}
        keys = []
        for key in order:
            if (place := rank(self._collator(key.column))) is not None:
                ranks[column := Column(INTEGER, key.column.label)] = place
                keys.append(replace(key, column=column))
            keys.append(key)
        return extend(rows, ranks), tuple(keys)

    def _item(self, column: Column, item: Aggregation) -> tuple[Column, Aggregation, Expression]:
        """Gives the column and the aggregate to compute instead, and the expression that recovers `column`.

        The minimum of an enum, for example, becomes the label of the minimum rank.
        """
        if item.argument is None:
            return column, item, column
        value = self._collator(item.argument)
        if item.distinct or item.function == "mode":
            check_equality(value.collated)
        if item.function == "string_agg":
            self._collator.define(column, self._collator.of_function("string_agg", [value]))
        elif item.type == TEXT:
            self._collator.define(column, value.collated)
        if item.function in _BY_ORDER and value.collated and (place := rank(value)) is not None:
            ranked = Column(INTEGER, column.label)
            return ranked, replace(item, argument=place), label_at(ranked, value.collated)
        partner = item.partner and self._collator(item.partner).expression
        return column, replace(item, argument=value.expression, partner=partner), column

    def _aggregate(self, node: Aggregate) -> Relation:
        rows, items, shown = node.input, {}, {}
        for column, item in node.items.items():
            rows, order = self.sorted_by(rows, item.order)
            computed, function, shown[column] = self._item(column, replace(item, order=order))
            items[computed] = function
        return keep(extend(replace(node, input=rows, items=items), shown), node.columns)

    def _union(self, node: Union) -> Relation:
        items: list[dict[Column, Expression]] = [{} for _ in node.branches]
        for place, column in enumerate(node.heading):
            sources = [branch.columns[place] for branch in node.branches]
            values = [Literal(None, each.type) if each in self._nulls else each for each in sources]
            expressions, shared = self._collator.unify([self._collator(each) for each in values])
            self._collator.define(column, shared)
            for own, source, value, expression in zip(items, sources, values, expressions, strict=True):
                own |= {source: source} if expression is value else {source.twin(): expression}
        branches = (keep(extend(branch, own), own) for branch, own in zip(node.branches, items, strict=True))
        return replace(node, branches=tuple(branches))

"""Binds one SELECT, taking its clauses in the order in which SQL applies them."""

from dataclasses import dataclass, replace

from sqlglot import exp

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import call
from hushql.algebra.expressions import TRUE, Column, Expression, Literal, TypeMismatch, columns_of
from hushql.algebra.relations import Aggregate, Filter, Limit, Project, Query, Relation, Window
from hushql.algebra.tables import ONE_ROW
from hushql.algebra.types import INTEGER, UNREADABLE, Meaning
from hushql.errors import Place
from hushql.sql.block import Block
from hushql.sql.deferred import Ordering
from hushql.sql.expressions import Binder
from hushql.sql.grouping import KeySet, group_by_sets, grouping_sets
from hushql.sql.parse import only, place_of, refuse, text_of
from hushql.sql.postgres.names import OUTPUT_NAME
from hushql.sql.scope import Environment, FromClause, Name, Scope, check_readable
from hushql.sql.series import with_series_in_from
from hushql.sql.sources import bind_from
from hushql.sql.structs import located, passed_on
from hushql.sql.summaries import ordering

TAIL = ("order", "limit", "offset")
_CLAUSES = (
    "with_",
    "expressions",
    "distinct",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "windows",
    "qualify",
)
_MAX_ROWS = 2**61
_MAX_COLUMNS = 1_000


@dataclass(frozen=True)
class Item:
    name: str
    value: Expression
    place: Place | None = None


def bind_select(node: exp.Select, environment: Environment) -> Query:
    only(node, *_CLAUSES, *TAIL)
    node = with_series_in_from(node)
    clause = node.args.get
    source = FromClause(ONE_ROW, ())
    if node.args.get("from_"):
        source = bind_from(node.args["from_"].this, clause("joins") or [], environment)
    windows = {each.name.lower(): each for each in clause("windows") or ()}
    binder = Binder(environment, Scope(source.names, environment.outer), windows=windows)
    block = Block(source.relation, binder.deferred, environment.context)
    items = _items(node, binder)
    if where := clause("where"):
        block.filter(binder.condition(where.this), place_of(where))

    keys, sets = _group_keys(clause("group"), items, binder, block)
    late = replace(binder, grouped=frozenset(keys) if keys or block.aggregates() or clause("having") else None)
    having, qualify = (each and late.condition(each.this) for each in (clause("having"), clause("qualify")))
    order = bind_order(node, items, late)
    distinct = clause("distinct")
    distinct_on = distinct and distinct.args.get("on")
    on = [_output_or_column(each, items, late) for each in distinct_on.expressions] if distinct_on else None
    # GROUP BY () has no keys and makes one group, whereas GROUP BY ALL that finds none makes no group.
    listed = clause("group") and node.args["group"].expressions
    grouped = bool(listed or keys or having or block.aggregates())
    if grouped:
        blamed = clause("group") or node.expressions[0]
        rest = group_by_sets(block, keys, sets, having or TRUE, blamed, environment.context)
        having = having and rest
    if having:
        block.filter(having, place_of(node.args["having"]))
    block.windows_allowed = True
    shown = block.columns((item.value, item.place, item.name) for item in items)
    outputs = [(item.name, column) for item, column in zip(items, shown, strict=True)]
    sort = block.sort_keys(order, clause("order") and place_of(node.args["order"]))
    if qualify:
        test = block.expand(qualify, place_of(node.args["qualify"]))
        block.relation = Filter(block.relation, test)

    place = place_of(node.expressions[0])
    if on is not None:
        partition, number = tuple(dict.fromkeys(block.column(each, place) for each in on)), Column(INTEGER)
        check_readable(partition, place)
        ranked = Window(block.relation, number, Aggregation("row_number"), partition, sort, place=place)
        block.relation = Filter(ranked, call("eq", number, 1))
    elif distinct:
        block.relation, sort = _distinct(node, block.relation, outputs, items, order)
    elif not order and not grouped:
        sort = source.order
    return with_limit(node, Query(block.relation, tuple(outputs), sort), binder)


def _distinct(
    node: exp.Select,
    rows: Relation,
    outputs: list[tuple[str, Column]],
    items: list[Item],
    order: list[Ordering],
) -> tuple[Relation, tuple[SortKey, ...]]:
    shown = {item.value: column for item, (_, column) in zip(items, outputs, strict=True)}
    if any(each.value not in shown for each in order):
        raise refuse(node.args["order"], "with DISTINCT, ORDER BY can use only what is selected.", "Select it too.")
    keys = tuple(dict.fromkeys(column for _, column in outputs))
    check_readable(keys, node)
    sort = tuple(SortKey(shown[each.value], each.descending, each.nulls_first) for each in order)
    return Aggregate(rows, keys, {}, place=place_of(node.expressions[0])), sort


def with_limit(node: exp.Expr, query: Query, binder: Binder) -> Query:
    """Applies the node's LIMIT and OFFSET to the query, and gives each output a new column of its own."""
    limit, offset = node.args.get("limit"), node.args.get("offset")
    relation = query.relation
    if limit or offset:
        count = _row_count(limit, binder) if limit else None
        skipped = (offset and _row_count(offset, binder)) or 0
        relation = Limit(relation, query.order, count, skipped, place=place_of(limit or offset or node))
    fresh = [(name, Column(column.type, name)) for name, column in query.outputs]
    items: dict[Column, Expression] = {new: old for (_, new), (_, old) in zip(fresh, query.outputs, strict=True)}
    items |= {key.column: key.column for key in query.order}
    return Query(Project(relation, items), tuple(fresh), query.order)


def _row_count(clause: exp.Expr, binder: Binder) -> int | None:
    options = clause.args.get("limit_options")
    if options:
        only(options, "rows")
    only(clause, "expression", "count", "direction", "limit_options")
    node = clause.expression or clause.args.get("count") or exp.Literal.number(1)
    if node.name.lower() == "all" or isinstance(node, exp.Null):
        return None
    try:
        count = binder.typer.constant(Binder(binder.environment, Scope())(node), "it")
    except TypeMismatch:
        count = None
    if type(count) is not int or count < 0:
        raise refuse(clause, "LIMIT and OFFSET take a constant whole number.", "Write one, such as LIMIT 10.")
    return min(count, _MAX_ROWS)


def _items(node: exp.Select, binder: Binder) -> list[Item]:
    items: list[Item] = []
    parts: list[Item] = []
    if not node.expressions:
        raise refuse(node, "nothing is selected.", "Select an aggregate, such as COUNT(*).")
    if len(node.expressions) > _MAX_COLUMNS:
        raise refuse(
            node.expressions[_MAX_COLUMNS],
            f"this SELECT is past the limit of {_MAX_COLUMNS:,} columns.",
            "Split it into several.",
        )
    for each in node.expressions:
        if isinstance(each, exp.Star) or (isinstance(each, exp.Column) and each.is_star):
            items += _star(each, binder)
            continue
        is_struct, own_parts = passed_on(each, node, binder.scope)
        value = Literal(None, UNREADABLE) if is_struct else binder(each.unalias())
        if isinstance(each, exp.Alias) and not is_struct:
            binder.aliases[each.alias.lower()] = value
        spelled = (n.name for n in binder.scope.names if n.value is value and n.name.lower() == each.name.lower())
        name = next(spelled, each.name) if isinstance(each, exp.Column | exp.Dot) else each.alias or text_of(each)
        name = each.meta.get(OUTPUT_NAME, name)
        items.append(Item(name, value, place_of(each)))
        parts += [Item(name + end, part, place_of(each)) for end, part in own_parts.items()]
    return items + parts


def _star(node: exp.Expr, binder: Binder) -> list[Item]:
    star, table = (node.this, binder.table_of(node).lower()) if isinstance(node, exp.Column) else (node, None)
    only(star, "except_")
    scope, left_out = binder.scope, star.args.get("except_") or ()
    for each in left_out:
        if not any(_is_named(name, each) for name in scope.names):
            scope.resolve(each, each.name, each.table)
    names = [
        each
        for each in scope.names
        if (each.table == table if table else not each.merged)
        and not each.hidden
        and not any(_is_named(each, column) for column in left_out)
    ]
    for struct in (located(column, scope) for column in left_out):
        names = [each for each in names if not (struct and struct.is_in_struct and each in struct.names)]
    if not names:
        raise refuse(node, "this * stands for no column.", "Check the table's name.")
    unread = Literal(None, UNREADABLE)
    return [Item(each.name, unread if isinstance(each.value, str) else each.value, place_of(node)) for each in names]


def _is_named(name: Name, column: exp.Column) -> bool:
    return name.name.lower() == column.name.lower() and column.table.lower() in ("", name.table)


def _position(node: exp.Expr, items: list[Item]) -> Item | None:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if not node.is_number and not node.is_string:
        return None
    if not (isinstance(node, exp.Literal) and node.is_int and len(node.name) < 9 and 1 <= int(node.name) <= len(items)):
        raise refuse(node, f"a constant here must be a position from 1 to {len(items)}.", "Name the column instead.")
    return items[int(node.name) - 1]


def _group_keys(
    group: exp.Group | None, items: list[Item], binder: Binder, block: Block
) -> tuple[dict[Expression, str], list[KeySet]]:
    """Gives each key with its label, and the sets of them to group by."""
    keys: dict[Expression, str] = {}

    def bind_key(node: exp.Expr) -> Expression:
        item = _position(node, items)
        value = binder.unshared(item.value if item else binder(node))
        keys[value] = next((each.name for each in items if each.value == value), text_of(node))
        return value

    sets = grouping_sets(group, bind_key) if group else [KeySet()]
    if group and group.args.get("all") and not group.expressions:
        varying = (item for item in items if columns_of(item.value) or item.value.type.meaning is Meaning.UNREADABLE)
        plain = (item for item in varying if not block.summarizes(item.value))
        keys = {binder.unshared(item.value): item.name for item in plain}
        return keys, [KeySet(keys)]
    return keys, sets


def _output_or_column(node: exp.Expr, items: list[Item], binder: Binder) -> Expression:
    """Binds a key of ORDER BY or DISTINCT ON, where a bare name means an output if there is one, else a column."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    item = _position(node, items)
    if isinstance(node, exp.Column) and not node.table:
        item = next((each for each in reversed(items) if each.name.lower() == node.name.lower()), None)
    return item.value if item else binder(node)


def bind_order(node: exp.Expr, items: list[Item], binder: Binder) -> list[Ordering]:
    clause = node.args.get("order")
    if clause is None:
        return []
    only(clause, "expressions")
    order = []
    for each in clause.expressions:
        if isinstance(each.this, exp.Var) and each.this.name.upper() == "ALL":
            order += [ordering(each, lambda _, value=item.value: value) for item in items]  # type: ignore[misc]
        else:
            order.append(ordering(each, lambda key: _output_or_column(key, items, binder)))
    return order

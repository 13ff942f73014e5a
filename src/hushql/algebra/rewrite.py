"""Changes to a relation that keep its meaning."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace

from hushql.algebra.aggregates import renamed_order
from hushql.algebra.expressions import Column, columns_of, substitute
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Limit,
    Numbered,
    OwnerJoin,
    Project,
    Relation,
    Released,
    Scan,
    Union,
    Values,
    Window,
    keep,
    walk,
)


def with_inputs(node: Relation, inputs: Sequence[Relation]) -> Relation:
    match node:
        case Scan() | Values() | Released():
            return node
        case Join():
            return replace(node, left=inputs[0], right=inputs[1])
        case Union():
            return replace(node, branches=tuple(inputs))
        case _:
            return replace(node, input=inputs[0])


def rebuilt(relation: Relation, rule: Callable[[Relation, list[Relation]], Relation]) -> Relation:
    """Replaces each node, inputs first, with `rule(node, new_inputs)`. A shared node stays shared."""
    done: dict[Relation, Relation] = {}
    for node in walk(relation):
        done[node] = rule(node, [done[each] for each in node.inputs])
    return done[relation]


def replaced(relation: Relation, rule: Callable[[Relation], Relation], leaves: Container[Relation] = ()) -> Relation:
    """Replaces each node, inputs first, with what the rule makes of it. Unchanged nodes stay the same objects.

    It changes nothing in or below `leaves`.
    """
    done: dict[Relation, Relation] = {}
    for node in walk(relation, leaves=leaves):
        if node in leaves:
            done[node] = node
        else:
            inputs = tuple(done[each] for each in node.inputs)
            done[node] = rule(node if inputs == node.inputs else with_inputs(node, inputs))
    return done[relation]


def renamed(relation: Relation, names: Mapping[Column, Column]) -> Relation:
    """Replaces columns throughout the relation, as `names` maps them."""

    def name(column: Column) -> Column:
        return names.get(column, column)

    def all_named(columns: Iterable[Column]) -> tuple[Column, ...]:
        return tuple(map(name, columns))

    def rebuild(node: Relation, inputs: list[Relation]) -> Relation:
        match node:
            case Scan():
                return replace(node, names={name(column): stored for column, stored in node.names.items()})
            case Values() | Released():
                return replace(node, heading=all_named(node.heading))
            case Numbered():
                return Numbered(inputs[0], name(node.number))
            case Filter():
                return replace(node, input=inputs[0], condition=substitute(node.condition, names))
            case Project():
                items = {name(column): substitute(value, names) for column, value in node.items.items()}
                return replace(node, input=inputs[0], items=items)
            case Join():
                condition, mark = substitute(node.condition, names), node.mark and name(node.mark)
                return replace(node, left=inputs[0], right=inputs[1], condition=condition, mark=mark)
            case Aggregate():
                calls = {name(column): item.renamed(names) for column, item in node.items.items()}
                return replace(node, input=inputs[0], keys=all_named(node.keys), items=calls)
            case OwnerJoin():
                calls = {name(column): item.renamed(names) for column, item in node.items.items()}
                derived = {name(column): substitute(value, names) for column, value in node.derived.items()}
                return OwnerJoin(inputs[0], name(node.owner), calls, derived)
            case Window():
                column, item = name(node.column), node.item.renamed(names)
                partition, order = all_named(node.partition), renamed_order(node.order, names)
                return replace(node, input=inputs[0], column=column, item=item, partition=partition, order=order)
            case Limit():
                return replace(node, input=inputs[0], order=renamed_order(node.order, names))
            case Capped():
                return replace(node, input=inputs[0], keys=node.keys and all_named(node.keys))
            case Union():
                return replace(node, heading=all_named(node.heading), branches=tuple(inputs))

    return rebuilt(relation, rebuild)


def copied(relation: Relation) -> tuple[Relation, dict[Column, Column]]:
    """Gives a copy with new columns, which can be joined to the original, and a map from old columns to new."""
    names = {column: column.twin() for node in walk(relation) for column in node.columns}
    return renamed(relation, names), names


def pruned(node: Relation, wanted: Iterable[Column]) -> Relation:
    """Removes the work that the wanted columns do not need. Some other columns may remain.

    Ties are broken by a row's values, so pruning can change how they fall. The trusted code therefore never prunes a
    relation that it has analysed.
    """
    needed = frozenset(wanted)
    match node:
        case Scan():
            return replace(node, names={column: name for column, name in node.names.items() if column in needed})
        case Project():
            items = {column: value for column, value in node.items.items() if column in needed}
            below = pruned(node.input, columns_of(*items.values()))
            return keep(below, items) if all(k is v for k, v in items.items()) else Project(below, items)
        case Aggregate():
            node = replace(node, items={column: item for column, item in node.items.items() if column in needed})
            return replace(node, input=pruned(node.input, columns_of(*node.reads)))
        case Window() if node.column not in needed:
            return pruned(node.input, needed)
        case Union():
            places = [i for i, column in enumerate(node.heading) if column in needed]
            picks = [[branch.columns[i] for i in places] for branch in node.branches]
            branches = tuple(keep(pruned(each, own), own) for each, own in zip(node.branches, picks, strict=True))
            return replace(node, heading=tuple(node.heading[i] for i in places), branches=branches)
        case _:
            needed |= columns_of(*node.reads)
            return with_inputs(node, [pruned(each, needed) for each in node.inputs])

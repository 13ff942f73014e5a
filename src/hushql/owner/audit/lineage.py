"""Traces a release's rows back to their units. It only guides whom to remove, so it need not be exact."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hushql.algebra.build import all_equal, all_of, present
from hushql.algebra.expressions import TRUE, Column, Expression, columns_of
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Limit,
    Numbered,
    Project,
    Relation,
    Scan,
    Union,
    Window,
    extend,
    walk,
)
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.types import INTEGER
from hushql.policy import Key
from hushql.policy.catalog import Catalog


def identified(scan: Scan, read: Iterable[Key], catalog: Catalog) -> tuple[Relation, list[Column]]:
    """The scan's rows, with columns that tell their units apart. The labelled columns hold the unit's identity."""
    link, person = catalog.tables[scan.table].link, catalog.person_columns(scan.table)
    if person:
        rows, owner = catalog.widened(scan, *person)
        return Filter(rows, all_of(map(present, owner))), owner
    if link:
        rows, ties = catalog.widened(scan, *link.columns)
        parent, key = catalog.scan(link.target.table, *link.target.columns)
        parents, identity = identified(parent, read, catalog)
        return Join(rows, parents, "inner", all_equal(ties, key)), identity
    names = {key.column for key in read if key.table == scan.table} | catalog.key_columns(scan.table)
    rows, identity = catalog.widened(scan, *sorted(names))
    number = Column(INTEGER)
    return Numbered(rows, number), [*identity, number]


def uncapped(relation: Relation) -> Relation:
    return rebuilt(relation, lambda node, inputs: inputs[0] if isinstance(node, Capped) else with_inputs(node, inputs))


def carried(node: Relation, scan: Scan, rows: Relation, tags: Sequence[Column]) -> Relation | None:
    """`node` with `rows` in place of the scan, and their tags carried up. None if it does not read that scan."""
    if node is scan:
        return rows
    found = ((i, carried(each, scan, rows, tags)) for i, each in enumerate(node.inputs))
    place, below = next(((i, each) for i, each in found if each), (0, None))
    if below is None:
        return None
    passed: dict[Column, Expression] = {tag: tag for tag in tags}
    match node:
        case Project():
            return Project(below, {**node.items, **passed})
        case Aggregate():
            return replace(node, input=below, keys=(*node.keys, *tags))
        case Union():
            return Project(below, {**dict(zip(node.heading, node.branches[place].columns, strict=True)), **passed})
        case Limit():
            return below
        case Join() if place == 1 and not node.pairs_rows:
            # Keep the left rows whose match could depend on this unit.
            return extend(Join(node.left, below, "inner", node.condition), {node.mark: TRUE} if node.mark else {})
        case Join() if place == 1 or node.kind == "full":
            return replace(node, kind="inner", **{"right" if place else "left": below})  # type: ignore[arg-type]
    return with_inputs(node, [below, *node.inputs[1:]])


def sources(relation: Relation, values: Iterable[Expression]) -> set[Key]:
    """The stored columns from which those values are computed."""
    needed, found = set(columns_of(*values)), set()
    for node in reversed(list(walk(relation))):
        match node:
            case Project():
                needed |= columns_of(*(value for column, value in node.items.items() if column in needed))
            case Aggregate():
                needed |= columns_of(
                    *(r for column, item in node.items.items() if column in needed for r in item.reads)
                )
            case Window() if node.column in needed:
                needed |= columns_of(*node.item.reads)
            case Union():
                pairs = (pair for branch in node.branches for pair in zip(node.heading, branch.columns, strict=True))
                needed |= {source for column, source in pairs if column in needed}
            case Scan():
                found |= {Key(node.table, name) for column, name in node.names.items() if column in needed}
    return found

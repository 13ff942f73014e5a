"""Reads a linked table together with its parents' keys, in place of the joins that find each row's owner.

The rewrite is a law of bags, so it needs nothing of the data: a join with a parent may be done first, below any filter,
projection or join that treats each of the table's rows by itself. An owned scan has a row for each way up to an owner,
just as the joins do. So a false `unique` and a dangling link give the same rows either way.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hushql.algebra.build import all_equal
from hushql.algebra.expressions import Column, Expression, conjuncts, equated
from hushql.algebra.relations import Filter, Join, Project, Relation, Scan
from hushql.algebra.rewrite import replaced
from hushql.policy import Link, Table
from hushql.policy.catalog import Catalog


@dataclass(frozen=True, eq=False)
class OwnedScan(Scan):
    """A table's inner join with all its parents. Its columns are named by `stored_name`."""


def stored_name(step: int, column: str) -> str:
    """Names a column of the table that is this many links up. The table itself is at step 0."""
    return f"{step}:{column}"


def links_up(tables: Mapping[str, Table], name: str) -> list[Link]:
    """The links that must be followed to find a row's person. There are none where a row on the way may own itself."""
    table, links = tables[name], []
    while table.link and table.link.target.columns != tables[table.link.target.table].unit:
        links.append(table.link)
        table = tables[table.link.target.table]
    on_the_way = (tables[each] for each in (name, *(link.target.table for link in links)))
    return [] if any(each.row_level or each.missing_unit == "row" for each in on_the_way) else links


def parents(catalog: Catalog, table: str) -> tuple[Relation, list[Column], dict[str, Column]]:
    """The join of a table's parents, its columns that the table's link refers to, and all its columns by name."""
    rows: Relation | None = None
    first, ties, named = list[Column](), list[Column](), dict[str, Column]()
    for step, link in enumerate(links_up(catalog.tables, table), 1):
        parent = catalog.tables[link.target.table]
        names = list(dict.fromkeys((*link.target.columns, *parent.ties)))
        scan, columns = catalog.scan(parent.name, *names)
        own = dict(zip(names, columns, strict=True))
        key = [own[name] for name in link.target.columns]
        rows, first = (Join(rows, scan, "inner", all_equal(ties, key)), first) if rows else (scan, key)
        ties = [own[name] for name in parent.ties]
        named |= {stored_name(step, name): column for name, column in own.items()}
    assert rows is not None
    return rows, first, named


def with_owned_scans(
    relation: Relation, catalog: Catalog, tables: Iterable[str], leaves: Container[Relation] = ()
) -> Relation:
    """Gives the same rows and columns, with owned scans of these tables. It changes nothing in `leaves`."""
    chains = {table: links_up(catalog.tables, table) for table in tables}
    longest_first = sorted(chains, key=lambda table: -len(chains[table]))

    def rule(node: Relation) -> Relation:
        found = (_without_joins(node, catalog, table, chains[table], leaves) for table in longest_first)
        return next(filter(None, found), node)

    return replaced(relation, rule, leaves) if chains else relation


def _without_joins(
    node: Relation, catalog: Catalog, table: str, links: Sequence[Link], leaves: Container[Relation]
) -> Relation | None:
    """If the node joins rows of the table to each of its parents in turn, gives the same from an owned scan."""
    rows, stored, computed = node, dict[Column, str](), dict[Column, Expression]()
    ties: list[Column] = []
    for step, link in reversed(list(enumerate(links, 1))):
        if not (isinstance(rows, Join) and rows.kind == "inner") or rows in leaves:
            return None
        scan, parent = rows.right, catalog.tables[link.target.table]
        if isinstance(scan, Project) and all(scan.items.get(each) is each for each in scan.input.columns):
            computed |= scan.items
            scan = scan.input
        if type(scan) is not Scan or scan.table != parent.name:
            return None
        if not set(scan.names.values()) <= {*link.target.columns, *parent.ties}:
            return None
        if ties and tuple(map(scan.names.get, ties)) != parent.ties:
            return None
        if not (ties := _joined_to(rows, scan, link.target.columns)):
            return None
        stored |= {column: stored_name(step, name) for column, name in scan.names.items()}
        rows = rows.left
    widened = _widened(rows, ties, catalog.tables[table], stored, leaves)
    return widened and Project(widened, {column: computed.get(column, column) for column in node.columns})


def _joined_to(join: Join, parent: Scan, key: Sequence[str]) -> list[Column]:
    """The left side's columns that equal the parent's key, in its order, if the condition says that and no more."""
    conditions = conjuncts(join.condition)
    pairs = equated(conditions, "eq")
    found = {
        parent.names[theirs]: ours for ours, theirs in pairs if theirs in parent.names and ours in join.left.columns
    }
    return [found[name] for name in key] if len(conditions) == len(key) and found.keys() == set(key) else []


def _widened(
    node: Relation, ties: Sequence[Column], table: Table, stored: Mapping[Column, str], leaves: Container[Relation]
) -> Relation | None:
    """Adds the stored columns to the scan that `ties` come from, if they are the table's link."""
    if node in leaves:
        return None
    match node:
        case Scan() if type(node) is Scan and (node.table, *map(node.names.get, ties)) == (table.name, *table.ties):
            return OwnedScan(table.name, {c: stored_name(0, name) for c, name in node.names.items()} | dict(stored))
        case Filter():
            below = _widened(node.input, ties, table, stored, leaves)
            return below and replace(node, input=below)
        case Project():
            sources = [each for tie in ties if isinstance(each := node.items[tie], Column)]
            below = _widened(node.input, sources, table, stored, leaves) if len(sources) == len(ties) else None
            return below and Project(below, {**node.items, **{column: column for column in stored}})
        case Join() if node.kind != "full" and set(ties) <= set(node.left.columns):
            below = _widened(node.left, ties, table, stored, leaves)
            return below and replace(node, left=below)
        case Join(kind="inner") if set(ties) <= set(node.right.columns):
            below = _widened(node.right, ties, table, stored, leaves)
            return below and replace(node, right=below)
    return None

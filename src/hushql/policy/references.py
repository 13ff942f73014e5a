"""Checks on what one table says about another."""

from collections.abc import Mapping

from hushql.policy.mistake import Mistake
from hushql.policy.model import Key, Table


def check(tables: Mapping[str, Table]) -> None:
    """Ensure that every chain of links ends at a unit, and that borrowed group keys are public."""
    for table in tables.values():
        _check_acyclic(table, tables)
    for table in tables.values():
        _check_link(table, tables)
        _check_values(table, tables)


def _check_acyclic(start: Table, tables: Mapping[str, Table]) -> None:
    chain = [start.name]
    while link := tables[chain[-1]].link:
        parent = link[1].table
        if parent in chain:
            cycle = " -> ".join([*chain[chain.index(parent) :], parent])
            raise Mistake(
                ("tables", parent, "belongs_to"),
                f"the links form a cycle ({cycle}), so these rows have no owner. "
                "Give one of these tables a `unit` instead.",
            )
        chain.append(parent)


def _check_link(table: Table, tables: Mapping[str, Table]) -> None:
    if table.link is None:
        return
    where = ("tables", table.name, "belongs_to")
    target = table.link[1]
    parent = tables[target.table]
    if parent.public:
        raise Mistake(
            where,
            f"`{parent.name}` is public, so its rows have no owner to pass on. "
            "Link to a private table, or give this one a `unit`.",
        )
    if target.column != parent.unit and (target.column,) not in parent.unique:
        raise Mistake(
            where,
            f"`{target}` is neither a unit column nor a unique key. Link to one that is or, if it does "
            f'name one row, add "{target.column}" to `unique` in [tables.{parent.name}].',
        )


def _check_values(table: Table, tables: Mapping[str, Table]) -> None:
    for name, column in table.columns.items():
        if isinstance(column.values, Key) and not tables[column.values.table].public:
            raise Mistake(
                ("tables", table.name, "columns", name, "values"),
                f"`{column.values.table}` is private, and group keys taken from it would be published "
                "without noise. Name a column of a public table, or list the values.",
            )

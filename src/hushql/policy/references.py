"""Checks on what one table says about another."""

import json
from collections.abc import Mapping
from dataclasses import replace

from hushql.policy.mistake import Mistake
from hushql.policy.model import Key, Link, Table, TableKey


def resolved(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Gives the tables, with each link's columns in the order of the key that it points to.

    Raises a Mistake unless all units have one shape, every chain of links ends at a private table with no link, and
    every `values` that names a column names a public one.
    """
    _check_units([table for table in tables.values() if table.unit])
    for table in tables.values():
        _check_acyclic(table, tables)
    linked = {name: replace(table, link=_resolved_link(table, tables)) for name, table in tables.items()}
    for table in tables.values():
        _check_values(table, tables)
    return linked


def _check_units(tables: list[Table]) -> None:
    """Checks that all units have one shape. They are matched by position, so a misplaced column splits a person."""
    places: dict[str, int] = {}
    for table in tables:
        where, first = ("tables", table.name, "unit"), tables[0]
        if len(table.unit) != len(first.unit):
            raise Mistake(
                where,
                f"has {len(table.unit)} column(s), but the unit of `{first.name}` has {len(first.unit)}. "
                "All units name the same people, so give each the same number of columns.",
            )
        for place, column in enumerate(table.unit):
            if places.setdefault(column, place) != place:
                raise Mistake(
                    where,
                    f"`{column}` is in another position in an earlier table's unit. Units are matched by position, "
                    "so list their columns in the same order.",
                )


def _check_acyclic(start: Table, tables: Mapping[str, Table]) -> None:
    chain = [start.name]
    while link := tables[chain[-1]].link:
        parent = link.target.table
        if parent in chain:
            cycle = " -> ".join([*chain[chain.index(parent) :], parent])
            raise Mistake(
                ("tables", parent, "belongs_to"),
                f"the links form a cycle ({cycle}), so these rows have no owner. "
                "Give one of these tables a `unit` instead.",
            )
        chain.append(parent)


def _resolved_link(table: Table, tables: Mapping[str, Table]) -> Link | None:
    if table.link is None:
        return None
    where = ("tables", table.name, "belongs_to")
    target = table.link.target
    parent = tables[target.table]
    if parent.public:
        raise Mistake(
            where,
            f"`{parent.name}` is public, so its rows have no owner to pass on. "
            "Link to a private table, or give this one a `unit`.",
        )
    own = dict(zip(target.columns, table.link.columns, strict=True))
    # A column whose values never repeat may be NULL, which a key in `unique` may not.
    nullable = [(name,) for name, column in parent.columns.items() if column.max_frequency == 1]
    keys = [parent.unit, *parent.unique, *nullable]
    for key in keys:
        if set(key) == own.keys():
            return Link(tuple(own[name] for name in key), TableKey(parent.name, key))
    if wider := next((key for key in keys if set(key) > own.keys()), None):
        missing = " and ".join(f'"{parent.name}.{name}"' for name in wider if name not in own)
        advice = f"It is only part of `{TableKey(parent.name, wider)}`, so add an entry that points to {missing}"
    else:
        advice = "Link to one that is"
    entry = json.dumps(target.columns if len(own) > 1 else target.columns[0], ensure_ascii=False)
    raise Mistake(
        where,
        f"`{target}` is neither a unit column nor a unique key. {advice} or, if it does "
        f"name one row, add {entry} to `unique` in [tables.{parent.name}].",
    )


def _check_values(table: Table, tables: Mapping[str, Table]) -> None:
    for name, column in table.columns.items():
        if isinstance(column.values, Key) and not tables[column.values.table].public:
            raise Mistake(
                ("tables", table.name, "columns", name, "values"),
                f"`{column.values.table}` is private, and group keys taken from it would be published "
                "without noise. Name a column of a public table, or list the values.",
            )

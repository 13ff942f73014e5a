"""Gives each table its role, from the unit that the owner names and the links that lead to it."""

from collections.abc import Iterable

from hushql.catalog import suggestion
from hushql.drafting.draft import Draft, DraftTable
from hushql.errors import Error
from hushql.files.headers import find


def table_named(draft: Draft, name: str) -> DraftTable:
    if (known := find(name, draft.tables)) is None:
        raise Error(f"There is no table {name!r}. {suggestion(name, draft.tables)}")
    return draft.tables[known]


def set_unit(draft: Draft, unit: str) -> DraftTable:
    """From TABLE.COLUMN, or a column that only one table has."""
    splits = [(find(unit[:i], draft.tables), unit[i + 1 :]) for i, each in enumerate(unit) if each == "."]
    places = [(name, column) for name, column in splits if name] or [(name, unit) for name in draft.tables]
    found = [(draft.tables[name], own) for name, column in places if (own := find(column, draft.tables[name].columns))]
    if len(found) != 1:
        known = (f"{table.name}.{column}" for table in draft.tables.values() for column in table.columns)
        problem = "is a column of several tables" if found else "is not a column"
        raise Error(f"--unit {unit} {problem}. Write it as TABLE.COLUMN. {suggestion(unit, known)}")
    [(table, column)] = found
    if table.unit not in (None, column):
        raise Error(f"Table {table.name} can have only one unit column.")
    table.unit = column
    return table


def set_public(draft: Draft, names: Iterable[str]) -> None:
    for table in (table_named(draft, name) for name in names):
        if table.unit:
            raise Error(f"Table {table.name} holds the unit, so it cannot be public.")
        table.public = True


def follow_links(draft: Draft) -> None:
    """Each table takes its shortest way to the unit."""
    reached = {name for name, table in draft.tables.items() if table.unit}
    while reached:
        found = {
            table.name: links
            for table in draft.tables.values()
            if not table.has_role and (links := [link for link in table.links if link.table in reached])
        }
        for name, (link, *others) in found.items():
            draft.tables[name].link = link
            if columns := sorted({each.column for each in others} - {link.column}):
                draft.notes.append(
                    f"{name}: A row has one owner, here by {link.column}. Whoever {' or '.join(columns)} names is not "
                    "protected by it. Change belongs_to if that is the wrong way round."
                )
        reached = set(found)

"""Gives tables the roles that the owner names: the unit, and those that are public."""

from collections.abc import Iterable

from hushql.engines.files.headers import find
from hushql.errors import DataError, Error, suggestion
from hushql.owner.checking import names
from hushql.owner.checking.contradictions import whole_unit
from hushql.owner.drafting.draft import Draft, DraftTable


def set_units(draft: Draft, units: Iterable[str]) -> None:
    """Set the units that the owner names. Each is TABLE.COLUMN, TABLE.A,B, or a column that only one table has."""
    for unit in units:
        table, columns = columns_named(draft, unit, "--unit", "the unit")
        if table.unit not in ((), columns):
            listed = ",".join((*table.unit, *columns))
            raise Error(
                f"Table {table.name} can have only one unit. If these columns together name one person, give "
                f"--unit {table.name}.{listed}."
            )
        table.unit = columns
    tables = [table for table in draft.tables.values() if table.unit]
    if len({len(table.unit) for table in tables}) > 1:
        raise Error("All units name the same people, so give each --unit the same number of columns.")
    for table in tables:
        _widen_partial_unit(draft, table, can_widen=len(tables) == 1)
    for table in tables:
        _give_unit_to_parents(draft, table)


def _give_unit_to_parents(draft: Draft, table: DraftTable) -> None:
    """If the unit is a foreign key, make the key that it refers to a unit too, since it names the same people."""
    for link in table.declared.links:
        parent = draft.tables[link.target.table]
        if set(link.columns) == set(table.unit) and not (parent.unit or parent.declared.own.view):
            parent.unit = tuple(link.pairs[column].column for column in table.unit)
            _give_unit_to_parents(draft, parent)


def columns_named(draft: Draft, given: str, option: str, what: str) -> tuple[DraftTable, tuple[str, ...]]:
    """The table and the columns that the owner gives to an option. `what` is their name in an error."""
    splits = [(_table_named(draft, given[:i]), given[i + 1 :]) for i, each in enumerate(given) if each == "."]
    places = [(name, column) for name, column in splits if name] or [(name, given) for name in draft.tables]
    found = [(draft.tables[name], own) for name, text in places if (own := _columns_in(draft.tables[name], text))]
    if len(found) == 1:
        return found[0]
    if name := find(given.partition(".")[0], draft.unreadable):
        raise DataError(f"{name} holds {what}, but cannot be read: {draft.unreadable[name]}")
    known = (f"{table.name}.{column}" for table in draft.tables.values() for column in table.columns.values())
    problem = "is a column of several tables" if found else "is not a column"
    unread = "".join(f" {name} cannot be read: {cause}" for name, cause in draft.unreadable.items())
    raise Error(f"{option} {given} {problem}. Write it as TABLE.COLUMN. {suggestion(given, known)}{unread}")


def _table_named(draft: Draft, given: str) -> str | None:
    """A table's name in the draft, given that or its name in the database, with its schema."""
    in_source = {each.source_name: name for name, each in draft.tables.items() if each.source_name}
    in_source |= {each.replace('"', ""): name for each, name in in_source.items()}
    return in_source.get(given) or find(given, draft.tables) or in_source.get(find(given, in_source) or "")


def _columns_in(table: DraftTable, text: str) -> tuple[str, ...]:
    """The table's columns that the text lists, or none. A column may have a comma in its own name."""
    if text.lower() in table.columns:
        return (text.lower(),)
    for parts in (text.split(","), [text]):
        found = [find(part.strip().removeprefix(f"{table.name}."), table.columns) for part in parts]
        if all(found):
            return tuple(dict.fromkeys(filter(None, found)))
    return ()


def _widen_partial_unit(draft: Draft, table: DraftTable, can_widen: bool) -> None:
    """Widens a unit that is evidently part of a person's key, and notes one that may be."""
    primary, given = table.declared.own.primary, table.spelt(table.unit)
    is_readable = table.columns.keys() >= set(primary)
    if can_widen and (whole := whole_unit(table.name, table.unit, table.declared)):
        table.unit = whole
        draft.notes.append(
            f"{table.name}: {given} is only part of a key, so the unit is the whole key: {table.spelt(whole)}. "
            f"If rows with the same {given} are always one person's, make {given} alone the unit."
        )
    elif is_readable and set(table.unit) < set(primary) and table.unit not in table.unique:
        draft.notes.append(
            f"{table.name}: {given} is only part of the primary key. All rows with the same {given} are taken for one "
            f"person's. If it takes the whole key to name a person, give --unit {table.name}.{','.join(primary)}."
        )


def note_repeated_units(draft: Draft) -> None:
    """Add a note where a table of people repeats its unit. The id may name a person only within a tenant."""
    for table in draft.tables.values():
        if len(table.unit) == 1 and table.unit not in table.unique and not table.declared.own.primary:
            keys = ((column, *table.unit) for column in table.identifying if (column,) not in table.unique)
            if wider := next((key for key in keys if names.is_part_of_person(table.name, table.unit, key)), None):
                draft.notes.append(
                    f"{table.name}: All rows with the same {table.spelt(table.unit)} are taken for one person's. If "
                    f"it takes another column to name a person, list both, as in --unit {table.name}.{','.join(wider)}."
                )


def set_public(draft: Draft, given: Iterable[str]) -> None:
    for name in given:
        if (known := _table_named(draft, name)) is None:
            if find(name, draft.unreadable):
                continue
            raise Error(f"There is no table {name!r}. {suggestion(name, draft.tables)}")
        if draft.tables[known].unit:
            raise Error(f"Table {known} holds the unit, so it cannot be public.")
        draft.tables[known].public = True

"""Takes unique keys and links from the database's declarations, and guesses those that it does not declare."""

from collections.abc import Mapping
from itertools import permutations

from hushql.algebra.build import all_of, present
from hushql.algebra.relations import Filter
from hushql.engines import Engine
from hushql.owner.checking import names
from hushql.owner.checking.declared import DeclaredKeys, Names
from hushql.owner.checking.references import (
    Reference,
    can_identify,
    count_distinct,
    count_rows,
    guessed_references,
)
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.policy import Link, TableKey


def find_keys(draft: Draft, engine: Engine, declared: Mapping[str, DeclaredKeys]) -> None:
    """Gives each table its columns, its declared keys, and the guessed keys of one column."""
    fields = engine.catalog.fields
    for name, table in draft.tables.items():
        shared = {names.plain(each) for other, own in fields.items() if other != name for each in own}
        shared |= {names.singular(other) for other in fields}
        table.columns = {column: each.name for column, each in fields[name].items()}
        table.declared = declared[name]
        table.identifying = [
            column
            for column, each in fields[name].items()
            if can_identify(each.type)
            and (names.is_key(column) or names.is_person(name, column) or names.plain(column) in shared)
        ]
        table.unique = [key for key in dict.fromkeys(table.declared.own.unique) if table.columns.keys() >= set(key)]
        for column in filter(names.is_key, table.identifying):
            _guess_key(engine, table, (column,))
        for copy in table.declared.own.copies:
            copied = (key for key in table.declared.own.foreign if key == copy.to(key.target))
            for key in (each for each in copied if table.columns.keys() >= set(each.columns)):
                _guess_key(engine, table, key.columns)


def find_unit_keys(draft: Draft, engine: Engine) -> None:
    """Guesses whether each unit is unique, and which keys are unique within the scope of a unit of several columns."""
    for owner in (each for each in draft.tables.values() if each.unit):
        _guess_key(engine, owner, owner.unit, is_unit=True)
        main = names.main_column(owner.name, owner.unit)
        scope = tuple(column for column in owner.unit if column != main)
        for table in draft.tables.values() if scope else ():
            for column in table.identifying if table.columns.keys() >= set(scope) else ():
                if column not in scope and names.is_key(column) and names.names_own_rows(table.name, column):
                    _guess_key(engine, table, (*scope, column))


def _guess_key(engine: Engine, table: DraftTable, key: Names, is_unit: bool = False) -> None:
    """Adds the key if no value of it repeats, unless the database declares that one may."""
    own = table.declared.own
    is_known = any(set(each) <= set(key) for each in table.unique)
    # The keys of a partitioned table have to include the columns by which it is partitioned.
    is_part = any(set(key) < set(each) for each in (*own.unique, *own.nullable)) and not own.is_partitioned
    is_copied = any(copy.to(each.target) == each for copy in own.copies for each in own.foreign if each.columns == key)
    is_foreign = all(map(table.declared.is_foreign, key)) and key not in own.nullable and not is_copied
    may_be_null = key in own.nullable and not is_unit
    if is_known or is_part or may_be_null or is_foreign:
        return
    rows = count_rows(engine, engine.catalog.scan(table.name, *key)[0])
    if rows > 1 and rows == count_distinct(engine, table.name, key):
        table.unique.insert(0 if is_unit else len(table.unique), key)


def likely_units(draft: Draft, people_only: bool = False) -> list[TableKey]:
    """The columns that could be the unit, best first. Other keys are listed only if no column is named for people."""
    ranked = [
        (not names.is_person(table.name, column), (column,) not in table.unique, table.name, column)
        for table in draft.tables.values()
        for column in table.identifying
        if names.is_key(column) or names.is_person(table.name, column)
    ]
    people = [each for each in ranked if not each[0]]
    return [TableKey(table, (column,)) for *_, table, column in sorted(people if people or people_only else ranked)]


def find_links(draft: Draft, engine: Engine) -> None:
    """Gives each table the links that the database declares."""
    for table in draft.tables.values():
        # SQLite lets a foreign key refer to any columns.
        links = (each for each in table.declared.links if _is_key(draft, each.target))
        table.links = [_measured(engine, table, each) for each in links]
    for table in (each for each in draft.tables.values() if each.unit and not each.declared.own.view):
        for link in table.links:
            # A row that only one person's row can refer to, such as their login, is that person's too.
            own, parent = TableKey(table.name, link.columns), draft.tables[link.target.table]
            if _is_key(draft, own) and own.columns not in table.guessed_keys and not parent.has_role:
                parent.links.append(Reference(link.target.columns, own))


def guess_links(draft: Draft, engine: Engine) -> None:
    """Gives each table that has no role yet its likely links to other tables' unique keys and units."""
    for child, parent in permutations(draft.tables.values(), 2):
        own_keys = parent.declared.own
        # A guess must not point to a guessed key of a view, or of a table whose primary key is declared.
        is_settled = parent.declared.bases or (own_keys.primary and not own_keys.is_partitioned)
        keys = [key for key in parent.unique if not (is_settled and key in parent.guessed_keys)]
        for key in dict.fromkeys(filter(None, [parent.unit, *keys])) if not child.has_role else ():
            target = TableKey(parent.name, key)
            child.links += guessed_references(engine, child.name, child.declared, target, key == parent.unit)


def _is_key(draft: Draft, key: TableKey) -> bool:
    return set(key.columns) in map(set, draft.tables[key.table].keys)


def _measured(engine: Engine, table: DraftTable, link: Link) -> Reference:
    scan, columns = engine.catalog.scan(table.name, *link.columns)
    if not (rows := count_rows(engine, scan)):
        return Reference(link.columns, link.target)
    filled = count_rows(engine, Filter(scan, all_of(map(present, columns))))
    variety = count_distinct(engine, table.name, link.columns)
    return Reference(link.columns, link.target, filled=filled / rows, variety=variety / rows)

"""Finds where a policy's unit or link goes against a key that the database declares."""

import json
from collections.abc import Iterator, Mapping

from hushql.engines import Engine
from hushql.engines.engine import Finding
from hushql.owner.checking.declared import DeclaredKeys, Names
from hushql.owner.checking.names import is_part_of_person
from hushql.owner.checking.references import count_distinct
from hushql.policy import Link, Table


def contradictions(engine: Engine, table: Table, declared: Mapping[str, DeclaredKeys]) -> Iterator[Finding]:
    own = declared[table.name]
    if table.link:
        yield from _link_contradictions(table.name, table.link, own, declared[table.link.target.table])
    elif whole := whole_unit(table.name, table.unit, own):
        is_harmless = count_distinct(engine, table.name, table.unit) == count_distinct(engine, table.name, whole)
        problem = f"the unit is only part of the database's key ({', '.join(whole)})"
        fix = (
            "Different people who share its value are taken for one, and protected only together. Write "
            f"unit = {json.dumps(whole, ensure_ascii=False)}, and give each link to it all those columns."
        )
        yield Finding(table.name, ", ".join(table.unit), problem, 0, None, fix, is_warning=is_harmless)


def whole_unit(table: str, unit: Names, declared: DeclaredKeys) -> Names:
    """The declared key that seems to name a person, if the unit is only part of it. Otherwise an empty tuple."""
    own = declared.own
    is_unique = any(set(key) <= set(unit) for key in (*own.unique, *own.nullable))
    if is_unique or any(set(key.columns) == set(unit) for key in own.foreign):
        return ()
    options = [own.primary] if is_part_of_person(table, unit, own.primary) else []
    for key in (each for each in own.foreign if set(unit) < set(each.columns)):
        referred = [key.target[key.columns.index(column)] for column in unit]
        options += [key.columns] if is_part_of_person(key.parent[-1].lower(), referred, key.target) else []
    return next((key for key in options if declared.origins.keys() >= set(key)), ())


def _link_contradictions(table: str, link: Link, own: DeclaredKeys, parent: DeclaredKeys) -> Iterator[Finding]:
    """Report a link that goes against a declared foreign key, or that leaves out a part of it.

    The two agree if chains of foreign keys lead from both ends of the link to the same columns.
    """
    covering = [key for key in own.own.foreign if set(link.columns) <= set(key.columns)]
    keys = (*parent.own.unique, *parent.own.nullable)
    # A parent without keys may be a view of the table that the foreign key names.
    if not (covering and keys):
        return
    agrees = all(own.origins[name] & parent.origins[target.column] for name, target in link.pairs.items())
    is_partial = not any(set(key) <= set(link.target.columns) for key in keys) and any(
        each.target.table == link.target.table and link.pairs.items() < each.pairs.items() for each in own.links
    )
    # Only a column that names the parent's own rows needs the rest of the key. Its user_id, say, names a person alone.
    if not agrees or (is_partial and is_part_of_person(link.target.table, link.target.columns, parent.own.primary)):
        problem = f"the link to {link.target} goes against the database's foreign key from {covering[0]}"
        fix = "Rows may be given to the wrong person. Write each column of the foreign key in `belongs_to`."
        yield Finding(table, ", ".join(link.columns), problem, 0, None, fix)

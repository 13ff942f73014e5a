"""A draft as short, commented TOML."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import fields
from datetime import date
from decimal import Decimal

from hushql.owner.drafting.draft import Catalogue, Draft, DraftTable
from hushql.policy import Layout, TableKey

_WIDTH = 118
_OPENING = """\
# All of this file is taken to be public. Add `values`, `min` or `max` only from common knowledge, never from the rows.
# Keep a key or link that is marked as a guess only if it holds by design. `hushql check` holds the data against them.
version = 1
"""
_ZONE_HINT = '# time_zone = "America/New_York"  # where days start and end; the default is UTC\n'


def policy_text(draft: Draft, epsilon: Decimal) -> str:
    budget = f"[budget]\nepsilon = {epsilon:f}  # for the life of the data set\n"
    if draft.url:
        parts = [_OPENING, budget, f"[source]\nurl = {_value(draft.url)}\n{_ZONE_HINT}"]
    else:
        parts = [_OPENING, f"# [source]\n{_ZONE_HINT}", budget]
    parts += ["\n".join(_comment(f"Warning: {warning}")) + "\n" for warning in draft.warnings]
    for table in sorted(draft.tables.values(), key=lambda each: (not each.has_role, each.public, not each.unit)):
        lines = list(_lines(draft, table))
        if not table.has_role:
            why = "No link to the unit was found, so this is left out. If it is about nobody, uncomment it:"
            if draft.leads_to_people(table):
                why = "This is left out. The database ties it to people, but by a way that hushql cannot follow."
            lines = [f"# {why}", "", *(f"# {line}" for line in lines)]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def _comment(text: str) -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return [f"# {line}" for line in textwrap.wrap(printable, _WIDTH)]


def values_text(catalogue: Catalogue) -> str:
    """The file that lists a column's public values. It does not say how many people hold them."""
    lines = [
        f"# The public values of {_value(catalogue.name)}. Anyone who may query can see them.",
        "# An answer that groups by the column leaves out rows with any other value.",
        *["null = true  # NULL is one of them"] * (None in catalogue.people),
        "values = [",
        *(f"  {_value(value)}," for value in catalogue.people if value is not None),
        "]",
    ]
    return "\n".join(lines) + "\n"


def _lines(draft: Draft, table: DraftTable) -> Iterator[str]:
    yield f"[tables.{_key(table.name)}]"
    if table.path:
        yield f"path = {_value(table.path)}"
    elif table.source_name != table.name:
        yield f"name = {_value(table.source_name)}"
    if table.unit:
        yield f"unit = {_columns(table, table.unit)}  # names the protected person"
    elif link := table.link:
        parent = draft.tables[link.target.table]
        entries = (
            f"{_key(table.columns[name])} = {_value(f'{parent.name}.{parent.columns[target.column]}')}"
            for name, target in link.pairs.items()
        )
        yield f"belongs_to = {{ {', '.join(entries)} }}" + "  # a guess, from names and values" * table.has_guessed_link
        yield from _comment(table.why)
    elif table.row_level:
        yield "row_level = true  # each row is protected alone"
    elif table.public or not draft.leads_to_people(table):
        yield "public = true"
    if table.unique:
        guessed = ", ".join(_columns(table, key) for key in table.guessed_keys)
        which = "a guess" if table.guessed_keys == table.unique else f"guessed: {guessed}"
        remark = f"  # {which}, because no value repeats today" * bool(guessed)
        yield f"unique = [{', '.join(_columns(table, key) for key in table.unique)}]{remark}"
    if table.one_person_per:
        keys = ", ".join(_columns(table, key) for key in table.one_person_per)
        yield f"one_person_per = [{keys}]  # a guess, because today each leads to the row's own owner"
    targets = {each.link.target for each in draft.tables.values() if each.link}
    for key in dict.fromkeys(table.declared.own.nullable):
        if TableKey(table.name, key) in targets and len(key) == 1 and key not in (table.unit, *table.unique):
            yield f"columns.{_key(table.columns[key[0]])}.max_frequency = 1  # unique, but can be NULL"
    for setting in fields(Layout):
        value = getattr(table.layout, setting.name)
        if setting.name == "units":
            yield from (f"layout.units.{_key(name)} = {_value(unit)}" for name, unit in value)
        # Names alone mean that there is no header.
        elif value != (not table.layout.names if setting.name == "header" else setting.default):
            yield f"layout.{setting.name} = {_value(value)}"
    yield from _column_lines(table)


def _column_lines(table: DraftTable) -> Iterator[str]:
    spellings = {name.lower(): name for name in table.types}
    for name in dict.fromkeys([*spellings, *table.catalogues]):
        spelt, facts = spellings.get(name) or table.columns[name], {}
        if typed := table.types.get(spelt):
            kind = typed.type.meaning.value if typed.type.is_duration else str(typed.type)
            facts = {"type": _value(kind)} | ({"format": _value(typed.format)} if typed.format else {})
        if catalogue := table.catalogues.get(name):
            facts["values"] = f"{{ file = {_value(catalogue.file)} }}"
        entries = ", ".join(f"{key} = {value}" for key, value in facts.items())
        yield f"columns.{_key(spelt)}" + (f" = {{ {entries} }}" if len(facts) > 1 else f".{entries}")


def _columns(table: DraftTable, key: tuple[str, ...]) -> str:
    spelt = [table.columns[name] for name in key]
    return _value(spelt if len(spelt) > 1 else spelt[0])


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    match value:
        case str():
            escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\t", "\\t")
            return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in escaped) + '"'
        case list() | tuple():
            return f"[{', '.join(map(_value, value))}]"
        case date():
            return value.isoformat()
        case Decimal():
            return f"{value:f}"
    return str(value).lower()

"""A draft as short, commented TOML."""

import re
from collections.abc import Iterator
from dataclasses import fields
from decimal import Decimal

from hushql.drafting.draft import Draft, DraftTable
from hushql.policy import Layout

_OPENING = """\
# All of this file is taken to be public. Add `values`, `min` or `max` only from common knowledge, never from the rows.
# Keys and links are proposals: keep those that hold by design. `hushql check` holds the data against them.
version = 1
"""


def policy_text(draft: Draft, epsilon: Decimal) -> str:
    parts = [_OPENING, f"[budget]\nepsilon = {epsilon:f}  # for the life of the data set\n"]
    parts += [f"[source]\nurl = {_value(draft.url)}\n"] if draft.url else []
    for table in sorted(draft.tables.values(), key=lambda each: (not each.has_role, each.public, not each.unit)):
        lines = list(_lines(table))
        if not table.has_role:
            why = "No link to the unit was found, so this is left out. If it is about nobody, uncomment it:"
            lines = [f"# {why}", "", *(f"# {line}" for line in lines)]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def _lines(table: DraftTable) -> Iterator[str]:
    yield f"[tables.{_key(table.name)}]"
    if table.path:
        yield f"path = {_value(table.path)}"
    elif table.source_name != table.name:
        yield f"name = {_value(table.source_name)}"
    if table.unit:
        yield f"unit = {_value(table.unit)}  # names the protected person"
    elif link := table.link:
        yield f"belongs_to = {{ {_key(link.column)} = {_value(f'{link.table}.{link.target}')} }}"
    elif table.row_level:
        yield "row_level = true  # each row is protected alone"
    else:
        yield "public = true"
    if table.unique:
        yield f"unique = {_value(table.unique)}"
    for setting in fields(Layout):
        value = getattr(table.layout, setting.name)
        # Names alone mean that there is no header.
        if value != (not table.layout.names if setting.name == "header" else setting.default):
            yield f"layout.{setting.name} = {_value(value)}"
    for name, typed in table.types.items():
        kind = _value(str(typed.type))
        spelt = f" = {{ type = {kind}, format = {_value(typed.format)} }}" if typed.format else f".type = {kind}"
        yield f"columns.{_key(name)}{spelt}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    match value:
        case str():
            escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\t", "\\t")
            return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in escaped) + '"'
        case list() | tuple():
            return f"[{', '.join(map(_value, value))}]"
    return str(value).lower()

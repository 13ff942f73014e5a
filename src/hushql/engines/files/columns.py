"""Settles the columns of a table whose Parquet files differ, from their schemas and the policy alone.

No value or statistic has a say, so one person's row cannot change a column's type, or whether the table can be read.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from hushql.algebra.types import FLOAT, INTEGER, MAX_DIGITS, TEXT, UNTYPED, Type, common
from hushql.errors import DataError
from hushql.policy import Table
from hushql.policy.catalog import Schema

_OF_MIXED_TYPES = "column with conflicting types in the table's files"


@dataclass(frozen=True)
class Settled:
    types: dict[str, Type | str | None]
    """By name: the type to convert each file's values to, None if the files agree, or why it cannot be read."""
    notes: list[str]
    """For the owner, since they name files."""
    through_text: dict[str, Type]
    """The undeclared columns that are converted to text, with the type that the text is then read as."""


def settle(schemas: Mapping[str, Schema], table: Table | None) -> Settled:
    """Takes the schema of each file, or of one file for each schema. A column of nothing but NULLs is `UNTYPED`.

    Columns are matched by name, in any case and order, and are NULL in a file that lacks them. Where the types differ
    and the policy declares one, each file's values go by way of their own text. Types with nothing in common are text
    if there is no policy yet, an error if the policy names the column, and otherwise make it unreadable.
    """
    names: dict[str, str] = {}
    found: dict[str, dict[str, Type | str]] = {}
    for path, schema in schemas.items():
        for name, kind in schema.items():
            found.setdefault(names.setdefault(name.lower(), name), {})[path] = kind
    settled = Settled({}, [], {})
    for name, kinds in found.items():
        if lacking := next((path for path in schemas if path not in kinds), None):
            settled.notes.append(lacking_note(name, next(iter(kinds)), lacking, table))
        settled.types[name] = _one_type(name, kinds, table, settled)
    return settled


def lacking_note(name: str, having: str, lacking: str, table: Table | None) -> str:
    """Tells the owner of a column that a file lacks. It raises if that would make a unit of each of the file's rows."""
    problem = f"{having} has the column {name}, but {lacking} does not."
    if table and table.missing_unit == "row" and name.lower() in table.ties:
        raise DataError(f"{problem} Write that file again with the column, or take `missing_unit` out of the policy.")
    return f"{problem} It is NULL in the files that lack it."


def _one_type(name: str, kinds: Mapping[str, Type | str], table: Table | None, settled: Settled) -> Type | str | None:
    if len({kind.name if isinstance(kind, Type) else kind for kind in kinds.values() if kind != UNTYPED}) > 1:
        # Times and intervals are held as floats, but have no type in common with a float, or with each other.
        kinds = {path: k.name if isinstance(k, Type) and k.is_duration else k for path, k in kinds.items()}
    if len(set(kinds.values())) == 1:
        return None
    files = {kind: path for path, kind in reversed([*kinds.items()]) if kind != UNTYPED}
    column = table and table.columns.get(name.lower())
    if table and column and column.type == TEXT and name.lower() in table.identifiers:
        _check_spellings(name, files)
    if column and column.type:
        only, *others = files
        return only if isinstance(only, Type) and not others else TEXT
    if all(isinstance(kind, str) for kind in files):
        settled.notes.append(f"The column {name} is left out: its type differs between {' and '.join(kinds)}.")
        return str(next(iter(files)))
    widest: Type | None = UNTYPED
    for kind in files:
        widest = _wider(widest, kind)
    # As floats, two long identifiers could become one, and so could their people.
    if widest == FLOAT and len(files) > 1 and table and name.lower() in table.identifiers:
        settled.through_text[name] = INTEGER
        return TEXT
    if widest:
        return widest
    pairs = [(a, b) for a in files for b in files if a != b]
    a, b = next((pair for pair in pairs if not _wider(*pair)), pairs[0])
    problem = f"The column {name} is {b} in {files[b]}, but {a} in {files[a]}."
    if table is None:
        settled.notes.append(f"{problem} It is read as text.")
        settled.through_text[name] = TEXT
        return TEXT
    advice = (
        f"Write them with one type, or declare the type to read both as, under [tables.{table.name}]: for example, "
        f'columns.{name}.type = "text".'
    )
    if name.lower() in table.mentioned:
        raise DataError(f"{problem} {advice}")
    settled.notes.append(f"{problem} The column cannot be used. {advice}")
    return _OF_MIXED_TYPES


def _check_spellings(name: str, files: Mapping[Type | str, str]) -> None:
    """Refuses an identifier that files spell differently: as text, 7 and 7.0 would make two people of one."""
    fractions = [kind for kind in files if isinstance(kind, Type) and (kind == FLOAT or kind.scale)]
    if fractions and (other := next((kind for kind in files if kind != fractions[0]), None)):
        raise DataError(
            f"The identifier {name} is {fractions[0]} in {files[fractions[0]]}, but {other} in {files[other]}, so as "
            'text it would have two spellings. Write them with one type, or declare its type as "integer".'
        )


def _wider(a: Type | str | None, b: Type | str) -> Type | None:
    """The type that holds the values of both, if there is one."""
    if not (isinstance(a, Type) and isinstance(b, Type)):
        return None
    if a.exact and b.exact and max(a.digits - a.scale, b.digits - b.scale) + max(a.scale, b.scale) > MAX_DIGITS:
        return None
    return common(a, b)

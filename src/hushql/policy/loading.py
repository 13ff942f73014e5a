"""Loads and validates a policy file."""

import glob
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, datetime, time
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

from hushql.algebra.types import Value
from hushql.errors import PolicyError
from hushql.policy import document, formats, references, schema, source
from hushql.policy.mistake import Mistake, Where, spelling_advice
from hushql.policy.model import ColumnPolicy, Key, Layout, Link, Policy, Source, Table, TableKey
from hushql.policy.value_files import read_values

_T = TypeVar("_T")


def load(path: str | PathLike[str] | Mapping[str, Any], has_session: bool = False) -> Policy:
    """Read and validate a policy. No data is opened, so whether the columns exist is not checked.

    `has_session` says that the caller brings a Spark session, which takes the place of the source's URL.
    """
    try:
        if isinstance(path, Mapping):
            return _policy(schema.validate(document.from_mapping(path)), Path.cwd(), has_session)
        file = Path(path)
        # Symbolic links are followed, so that every way to reach a policy reaches the same ledger.
        return _policy(schema.validate(document.read(file)), file.resolve().parent, has_session)
    except Mistake as mistake:
        raise PolicyError(f"{'The policy' if isinstance(path, Mapping) else path}: {mistake}") from None


def _policy(file: schema.PolicyFile, folder: Path, has_session: bool) -> Policy:
    sections = _lower_cased(file.tables, ("tables",))
    if not sections:
        raise Mistake(("tables",), "no table is listed. Add a [tables.NAME] section for each.")
    url, timeout = None if has_session else file.source.url, float(file.source.timeout or 0) or None
    database = source.source_at(url, folder, timeout) if url else Source(timeout=timeout)
    database = replace(database, memory=file.source.memory, time_zone=file.source.time_zone)
    tables = {
        name: _table(name, section, sections, folder, in_database=bool(url) or has_session)
        for name, section in sections.items()
    }
    tables = references.resolved(tables)
    for table in (each for each in tables.values() if each.path or not database.is_sqlite):
        if name := next((name for name, each in table.columns.items() if each.format == formats.MILLISECONDS), None):
            where = ("tables", table.name, "columns", name, "format")
            raise Mistake(where, "applies only to a table of a SQLite file. Declare the column as an integer.")
    budget, ledger = file.budget, folder / file.budget.ledger
    return Policy(
        MappingProxyType(tables), database, budget.epsilon, budget.delta, ledger, budget.renews, budget.lifetime
    )


def _table(
    name: str, section: schema.TableSection, tables: Collection[str], folder: Path, *, in_database: bool
) -> Table:
    where = ("tables", name)
    _check_role(section, where)
    if section.name and section.path:
        raise Mistake(where, "has both a `path` (a file) and a `name` (in the database). Keep one.")
    if section.name and not in_database:
        raise Mistake((*where, "name"), "there is no [source] to find it in. Add one, or give a `path`.")
    spellings = {column.lower(): column for column in section.columns}
    columns = {
        column: replace(_column(facts, tables, folder, (*where, "columns", column)), name=spellings[column])
        for column, facts in _lower_cased(section.columns, (*where, "columns")).items()
    }
    return Table(
        name=name,
        path=section.path and path_from(folder, section.path),
        source_name=(section.name or name) if in_database and not section.path else None,
        unit=section.unit,
        link=_link(section.belongs_to, tables, (*where, "belongs_to")),
        row_level=section.row_level,
        public=section.public,
        unique=_unique_keys(section),
        missing_unit=section.missing_unit or "drop",
        columns=MappingProxyType(columns),
        layout=_layout(section.layout, (*where, "layout")),
        one_person_per=tuple({frozenset(key): key for key in section.one_person_per}.values()),
    )


def path_from(folder: Path, path: str) -> str:
    """Makes a table's path or glob absolute, and leaves a URL alone. In a glob, the folder's name is escaped."""
    if "://" in path:
        return path
    is_glob = glob.escape(path) != path and not os.path.exists(folder / path)
    return str(Path(glob.escape(str(folder)) if is_glob else folder) / path)


def _layout(section: schema.LayoutSection, where: Where) -> Layout:
    if section.header is False and not section.names:
        raise Mistake(where, "has no header, so it must list the columns' `names`.")
    names, missing, footer = (tuple(each) for each in (section.names, section.missing, section.footer))
    partitions = section.partitions
    if partitions and len({name.lower() for name in partitions}) < len(partitions):
        raise Mistake((*where, "partitions"), "lists a column twice. List each column once.")
    header = not section.names if section.header is None else section.header
    return Layout(
        section.delimiter,
        section.encoding,
        section.sheet,
        section.skip,
        header,
        names,
        missing,
        footer,
        section.multiline,
        None if partitions is None else tuple(partitions),
        tuple(section.units.items()),
    )


def _check_role(section: schema.TableSection, where: Where) -> None:
    roles = {
        "unit": bool(section.unit),
        "belongs_to": section.belongs_to is not None,
        "row_level": section.row_level,
        "public": section.public,
    }
    given = [f"`{role}`" for role, present in roles.items() if present]
    if not given:
        raise Mistake(
            where,
            "does not say whose rows these are. Add one of `unit` (the column that names a person), "
            "`belongs_to` (a link to another table), `row_level = true` or `public = true`.",
        )
    if len(given) > 1:
        raise Mistake(where, f"has {' and '.join(given)}, but a table has exactly one role. Keep one.")
    for key in ("missing_unit", "one_person_per"):
        if getattr(section, key) and (section.row_level or section.public):
            raise Mistake((*where, key), "applies only to a table with `unit` or `belongs_to`. Remove it.")


def _unique_keys(section: schema.TableSection) -> tuple[tuple[str, ...], ...]:
    """Gives each unique key once, whatever its columns' order. A key of the unit's columns takes the unit's order."""
    spellings = {frozenset(key): key for key in (*section.unique, section.unit)}
    return tuple(dict.fromkeys(spellings[frozenset(key)] for key in section.unique))


def _link(entries: Mapping[str, str] | None, tables: Collection[str], where: Where) -> Link | None:
    """Reads the entries of `belongs_to` as one link. They must all point to one table."""
    if entries is None:
        return None
    pairs = {column: _key(target, tables, where) for column, target in _lower_cased(entries, where).items()}
    parents = {target.table for target in pairs.values()}
    links = len(parents) if len(set(pairs.values())) == len(pairs) else len(pairs)
    if links != 1:
        raise Mistake(
            where,
            f'has {links} links, but a row has one owner. Give exactly one, as in {{ customer_id = "customers.id" }}. '
            "Several entries are one link if they point to the different columns of one key.",
        )
    return Link(tuple(pairs), TableKey(parents.pop(), tuple(target.column for target in pairs.values())))


def _column(section: schema.ColumnSection, tables: Collection[str], folder: Path, where: Where) -> ColumnPolicy:
    if section.min is not None and section.max is not None:
        _check_range(section.min, section.max, where)
    try:
        if section.format:
            formats.check_format(section.format, section.type)
    except ValueError as error:
        raise Mistake((*where, "format"), str(error)) from None
    values, file = section.values, None
    if isinstance(values, Path):
        values, file = read_values(folder / values, (*where, "values"))
    return ColumnPolicy(
        type=section.type,
        values=_key(values, tables, (*where, "values")) if isinstance(values, str) else values,
        min=section.min,
        max=section.max,
        max_frequency=section.max_frequency,
        format=section.format,
        values_file=file,
    )


def _check_range(low: Value, high: Value, where: Where) -> None:
    match low, high:
        case (int() | float(), int() | float()):
            backwards = low > high
        case (str(), str()):
            backwards = low > high
        case (date(), date()):
            backwards = _instant(low) > _instant(high)
        case _:
            raise Mistake(where, "`min` and `max` are different kinds of value. Write both the same way.")
    if backwards:
        raise Mistake(where, f"`min` ({low}) is greater than `max` ({high}). Swap or correct them.")


def _instant(moment: date) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time())


def _key(text: str, tables: Collection[str], where: Where) -> Key:
    """Reads "table.column". Either name may hold a dot, so it takes the longest listed table name that fits."""
    lower = text.lower()
    table = max((name for name in tables if lower.startswith(f"{name}.")), key=len, default=None)
    table = table or lower.partition(".")[0]
    column = lower[len(table) + 1 :]
    if not (table and column):
        raise Mistake(where, f'`{text}` does not name a column of a table. Write it as "table.column".')
    if table not in tables:
        raise Mistake(where, f"the policy lists no table `{table}`. {spelling_advice(table, tables)}")
    return Key(table, column)


def _lower_cased(named: Mapping[str, _T], where: Where) -> dict[str, _T]:
    spellings: dict[str, str] = {}
    for name in named:
        if not name:
            raise Mistake(where, "a name is empty. Give the name as it is in the data.")
        if (first := spellings.setdefault(name.lower(), name)) != name:
            raise Mistake(where, f"`{first}` and `{name}` are one name, as case is ignored. Keep one.")
    return {lower: named[name] for lower, name in spellings.items()}

"""Proposes a policy for some data: each table's keys, and its unit or its link to the unit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hushql.display.digits import two_figures
from hushql.display.progress import progress
from hushql.engines import Engine
from hushql.errors import Error
from hushql.owner.checking.declared import declared_keys, read_declarations
from hushql.owner.checking.people import other_people
from hushql.owner.drafting.catalogues import add_catalogue, named_columns
from hushql.owner.drafting.databases import declare_months, from_database, read_url, url_of
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.owner.drafting.inputs import from_files
from hushql.owner.drafting.keys import find_keys, find_unit_keys, likely_units
from hushql.owner.drafting.opening import opened
from hushql.owner.drafting.roles import note_repeated_units, set_public, set_units
from hushql.owner.drafting.ways import find_keys_of_one_person, link_tables, take_fuller_ways
from hushql.policy import Key, Link, Source, Table, references
from hushql.policy.catalog import Catalog
from hushql.policy.mistake import Mistake
from hushql.sniffing.layout import Hints

_LISTED = 8


def propose(
    data: Sequence[str],
    units: Sequence[str],
    row_level: bool,
    public: Sequence[str],
    hints: Hints,
    folder: Path,
    public_values: Sequence[str] = (),
) -> Draft:
    """Draft a policy for some files or for one database URL. Paths in the draft are relative to `folder`."""
    url = url_of(data)
    source = read_url(url) if url else Source()
    declarations = read_declarations(source)
    if url:
        draft, frames = from_database(source, declarations, url, folder), dict[str, Any]()
    else:
        draft, frames = from_files(data, hints, folder)
    with progress("Looking for keys and links"), opened(draft, source, frames, folder) as engine, engine.snapshot():
        find_keys(draft, engine, declared_keys(declarations, engine.catalog))
        if not (units or row_level):
            raise _needs_unit(draft)
        set_units(draft, units)
        declare_months(draft, engine)
        listed = named_columns(draft, public_values)
        find_unit_keys(draft, engine)
        note_repeated_units(draft)
        set_public(draft, public)
        if units:
            link_tables(draft, engine)
        for table in draft.tables.values():
            table.row_level = row_level and not table.has_role and not draft.leads_to_people(table)
        take_fuller_ways(draft, engine, _drafted_catalog(draft, engine))
        catalog = _drafted_catalog(draft, engine)
        find_keys_of_one_person(draft, engine, catalog)
        _note_rows_with_no_owner(draft)
        naming_people = _warn_of_other_people(draft, engine, catalog) if units else set()
        for column in listed:
            add_catalogue(draft, engine, catalog, column, naming_people)
    for key in likely_units(draft, people_only=True):
        if (table := draft.tables[key.table]).row_level and key.columns not in table.unique:
            draft.notes.append(
                f"{table.name}.{table.spelt(key.columns)} looks like a person, and repeats. With row_level, someone "
                "who has n rows gets n times the epsilon. Use --unit to protect people."
            )
            break
    return draft


def _note_rows_with_no_owner(draft: Draft) -> None:
    for table in draft.tables.values():
        if table.link and table.link.filled < 1:
            share = f"{two_figures(100 * (1 - table.link.filled))}%"
            draft.notes.append(
                f"{table.name}: {table.spelt(table.link.columns)} is NULL in {share} of the rows, which are left out. "
                'If no two can be one person\'s, missing_unit = "row" protects each alone.'
            )


def _drafted_catalog(draft: Draft, engine: Engine) -> Catalog:
    tables = {name: _policy_table(each) for name, each in draft.tables.items() if each.has_role}
    try:
        return replace(engine.catalog, tables=references.resolved(tables))
    except Mistake as mistake:
        raise Error(f"{mistake} Nothing was written.") from None


def _warn_of_other_people(draft: Draft, engine: Engine, catalog: Catalog) -> set[Key]:
    """Adds the warnings that `hushql check` will give of the policy, and returns the columns that they are about."""
    columns, advice = set(), set[str]()
    for name, table in catalog.tables.items():
        for found in other_people(engine, catalog, table, draft.tables[name].declared):
            draft.warnings.append(
                f"{name}.{found.column} {found.problem}." + f" {found.fix}" * (found.fix not in advice)
            )
            advice.add(found.fix)
            columns.add(Key(name, str(found.column).lower()))
    return columns


def _policy_table(table: DraftTable) -> Table:
    link = table.link and Link(table.link.columns, table.link.target)
    unique = (*table.unique, *table.declared.own.nullable)
    readable = tuple(key for key in unique if table.columns.keys() >= set(key))
    return Table(
        table.name, unit=table.unit, link=link, row_level=table.row_level, public=table.public, unique=readable
    )


def _needs_unit(draft: Draft) -> Error:
    best = likely_units(draft)[:_LISTED]
    likely = "".join(f"\n  --unit {key.table}.{draft.tables[key.table].spelt(key.columns)}" for key in best)
    advice = f"The likely columns are:{likely}\n" if likely else "No column looks like one. "
    return Error(
        f"Say which column names the person to protect, with --unit TABLE.COLUMN. {advice}"
        "If each row is a different person, give --row-level instead. Nothing was written."
    )

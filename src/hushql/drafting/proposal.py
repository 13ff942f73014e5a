"""From data and a unit to a draft in which every table that can have a role has one."""

from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hushql.drafting.databases import from_database, is_url, read_url
from hushql.drafting.draft import Draft
from hushql.drafting.inputs import from_files
from hushql.drafting.keys import find_keys, find_links, is_unique, likely_units
from hushql.drafting.roles import follow_links, set_public, set_unit
from hushql.engines.opening import open_engine
from hushql.errors import Error
from hushql.files.sniff_layout import Hints
from hushql.policy import ColumnPolicy, Policy, Source, Table
from hushql.policy.loading import path_from
from hushql.progress import progress

_LISTED = 8


def propose(
    data: Sequence[str], units: Sequence[str], row_level: bool, public: Sequence[str], hints: Hints, folder: Path
) -> Draft:
    """Paths in it are relative to `folder`."""
    if is_url(data[0]):
        source, frames = read_url(data), dict[str, Any]()
        draft = from_database(source, data[0], folder)
    else:
        source, (draft, frames) = Source(), from_files(data, hints, folder)
    with (
        TemporaryDirectory() as scratch,
        progress("Looking for keys and links"),
        closing(open_engine(_provisional(draft, source, folder, Path(scratch)), frames)) as engine,
    ):
        find_keys(draft, engine)
        if not (units or row_level):
            raise _needs_unit(draft)
        for table in [set_unit(draft, unit) for unit in units]:
            if table.unit and table.unit not in table.unique and is_unique(engine, table.name, table.unit):
                table.unique.insert(0, table.unit)
        set_public(draft, public)
        if units:
            find_links(draft, engine)
    follow_links(draft)
    for table in draft.tables.values():
        table.row_level = row_level and not table.has_role
    if repeated := [each for each in likely_units(draft, people_only=True) if _repeats_alone(draft, each)]:
        draft.notes.append(
            f"{repeated[0]} looks like a person, and repeats. With row_level, someone who has n rows gets n times the "
            "epsilon. Use --unit to protect people."
        )
    return draft


def _repeats_alone(draft: Draft, place: str) -> bool:
    name, _, column = place.partition(".")
    return draft.tables[name].row_level and column not in draft.tables[name].unique


def _provisional(draft: Draft, source: Source, folder: Path, scratch: Path) -> Policy:
    tables = {}
    for name, each in draft.tables.items():
        columns = {own.lower(): ColumnPolicy(typed.type, format=typed.format) for own, typed in each.types.items()}
        path = each.path and path_from(folder, each.path)
        tables[name] = Table(name, path, each.source_name, row_level=True, columns=columns, layout=each.layout)
    return Policy(tables, source, Decimal(1), Decimal(0), scratch / "ledger")


def _needs_unit(draft: Draft) -> Error:
    likely = "".join(f"\n  --unit {each}" for each in likely_units(draft)[:_LISTED])
    advice = f"The likely columns are:{likely}\n" if likely else "No column looks like one. "
    return Error(
        f"Say which column names the person to protect, with --unit TABLE.COLUMN. {advice}"
        "If each row is a different person, give --row-level instead. Nothing was written."
    )

"""Starts a draft with the tables of the database that the owner names."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hushql.engines.opening import check_extra
from hushql.errors import DataError, Error
from hushql.owner.checking.declared import Declaration, TablePath
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.owner.drafting.inputs import sql_name
from hushql.policy import Source
from hushql.policy.mistake import Mistake
from hushql.policy.source import source_at

VARIABLE = "HUSHQL_URL"


def is_url(given: str) -> bool:
    return "://" in given or bool(re.fullmatch(r"\$\{\w+\}", given))


def read_url(data: Sequence[str]) -> Source:
    if len(data) > 1:
        raise Error("Give one database URL by itself, or only files.")
    try:
        return source_at(data[0], Path.cwd())
    except Mistake as mistake:
        raise Error(str(mistake)) from None


def from_database(source: Source, declarations: Mapping[TablePath, Declaration], given: str, folder: Path) -> Draft:
    """Start a draft with the database's readable tables. A URL with a password is replaced by a variable."""
    draft = Draft({}, given)
    if source.file:
        draft.url = f"duckdb:///{os.path.relpath(source.file, folder)}"
    elif source.hidden(given) != given:
        draft.url = f"${{{VARIABLE}}}"
        draft.notes.append(f"The URL holds a secret, so the policy reads it from {VARIABLE}. Set that to the URL.")
    found = _spark_tables(source) if source.engine == "spark" else [p for p, d in declarations.items() if d.is_readable]
    for parts in found:
        repeated = sum(sql_name(other[-1]) == sql_name(parts[-1]) for other in found) > 1
        name = sql_name("_".join(parts) if repeated else parts[-1])
        name += f"_{len(draft.tables)}" * (name in draft.tables)
        path = ".".join(each if re.fullmatch(r"\w+", each) else '"' + each.replace('"', '""') + '"' for each in parts)
        draft.tables[name] = DraftTable(name, source_name=path)
    if not found:
        raise DataError("The database has no table that this user may read.")
    return draft


def _spark_tables(source: Source) -> list[TablePath]:
    check_extra(source.engine)
    from hushql.engines.spark.engine import session_for

    return [(*(each.namespace or ()), each.name) for each in session_for(source).catalog.listTables()]

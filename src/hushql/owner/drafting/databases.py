"""Starts a draft with the tables of the database that the owner names."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hushql.algebra.types import ROUGH_DURATION, TEXT, Meaning
from hushql.engines import Engine
from hushql.engines.files.values import Typed
from hushql.engines.opening import check_extra
from hushql.errors import DataError, Error
from hushql.owner.checking.declared import Declaration, TablePath
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.owner.drafting.inputs import sql_name
from hushql.owner.drafting.sqlite_types import declare_types
from hushql.policy import Source
from hushql.policy.mistake import Mistake
from hushql.policy.source import source_at

VARIABLE = "HUSHQL_URL"
_SIGNATURES = {"sqlite": (0, b"SQLite format 3\0"), "duckdb": (8, b"DUCK")}
"""Where each kind of database file says what it is, and how."""


def url_of(data: Sequence[str]) -> str | None:
    """The URL of the database that the owner names, by that or by its file. It is None for other files."""
    urls = [each if "://" in each or re.fullmatch(r"\$\{\w+\}", each) else _file_url(each) for each in data]
    if any(urls) and len(data) > 1:
        raise Error("Give one database by itself, or only files.")
    return urls[0]


def _file_url(path: str) -> str | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        start = file.read(16)
    if b"\0" not in start:
        return None
    return next((f"{kind}:///{path}" for kind, (at, mark) in _SIGNATURES.items() if start.startswith(mark, at)), None)


def read_url(url: str) -> Source:
    try:
        return source_at(url, Path.cwd())
    except Mistake as mistake:
        raise Error(str(mistake)) from None


def from_database(source: Source, declarations: Mapping[TablePath, Declaration], given: str, folder: Path) -> Draft:
    """Start a draft with the database's readable tables. A URL with a password is replaced by a variable."""
    draft = Draft({}, given)
    if source.file:
        draft.url = f"{'sqlite' if source.is_sqlite else 'duckdb'}:///{os.path.relpath(source.file, folder)}"
    elif source.hidden(given) != given:
        draft.url = f"${{{VARIABLE}}}"
        draft.notes.append(f"The URL holds a secret, so the policy reads it from {VARIABLE}. Set that to the URL.")
    found = _spark_tables(source) if source.engine == "spark" else [p for p, d in declarations.items() if d.is_readable]
    for parts in found:
        # The table that its bare name finds in the database keeps that name.
        repeated = sum(sql_name(other[-1]) == sql_name(parts[-1]) for other in found) > 1
        is_default = parts in declarations and declarations[parts].is_default
        name = sql_name("_".join(parts) if repeated and not is_default else parts[-1])
        binary_keys = _binary_keys(parts, declarations) if parts in declarations else {}
        parts = parts[-1:] if source.is_sqlite else parts
        name += f"_{len(draft.tables)}" * (name in draft.tables)
        path = ".".join(each if re.fullmatch(r"\w+", each) else '"' + each.replace('"', '""') + '"' for each in parts)
        draft.tables[name] = DraftTable(name, source_name=path, types=binary_keys)
    if not found:
        raise DataError("The database has no table that this user may read.")
    if source.file and source.is_sqlite:
        declare_types(draft, source.file, declarations)
    return draft


def _binary_keys(path: TablePath, declarations: Mapping[TablePath, Declaration]) -> dict[str, Typed]:
    """Declares as text the bytes that are a primary key or a foreign key, since links need them."""
    own = declarations[path]
    referred = (key.target for each in declarations.values() for key in each.foreign if key.parent == path)
    keys = {*own.primary}.union(*referred, *(key.columns for key in own.foreign))
    return {column: Typed(TEXT) for column in own.binary if column.lower() in keys}


def _spark_tables(source: Source) -> list[TablePath]:
    check_extra(source.engine)
    from hushql.engines.spark.engine import session_for

    return [(*(each.namespace or ()), each.name) for each in session_for(source).catalog.listTables()]


def declare_months(draft: Draft, engine: Engine) -> None:
    """Declares the columns of intervals that have months, which cannot be added to a date as a number of seconds."""
    for name, table in draft.tables.items():
        for column, field in engine.catalog.fields[name].items():
            if field.type.meaning is Meaning.DURATION and engine.unread(name, column).count:
                table.types[field.name] = Typed(ROUGH_DURATION)

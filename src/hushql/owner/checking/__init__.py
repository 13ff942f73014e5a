"""Checks the data against the policy. What it finds is private, so nothing that an analyst can reach may call it."""

from contextlib import nullcontext

from hushql.display.progress import progress
from hushql.engines import Engine
from hushql.engines.duckdb import DuckDB
from hushql.engines.engine import Finding
from hushql.owner.checking.contradictions import contradictions
from hushql.owner.checking.declared import declared_keys, read_declarations
from hushql.owner.checking.people import other_people
from hushql.owner.checking.rows import RowChecks

__all__ = ["OWNER_ONLY", "Finding", "findings"]

OWNER_ONLY = "This output quotes private values, so it is for the data's owner only. Nothing was charged."


def findings(engine: Engine) -> list[Finding]:
    """The problems and warnings of every table in the policy."""
    engine.check_ready()
    with engine.unprepared() if isinstance(engine, DuckDB) and engine.has_copies else nullcontext():
        return _findings(engine)


def _findings(engine: Engine) -> list[Finding]:
    catalog, found = engine.catalog, []
    declared = declared_keys(read_declarations(catalog.source), catalog)
    with progress("Checking", len(catalog.tables)) as advance:
        for table in catalog.tables.values():
            found += [each for each in RowChecks(engine, table).all() if each.count]
            found += contradictions(engine, table, declared)
            found += other_people(engine, catalog, table, declared[table.name])
            found += engine.advice(table.name)
            advance(1)
    return found

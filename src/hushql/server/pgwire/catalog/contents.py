"""The rows from which `schema.sql` makes the catalog: the list of tables, and the analyst's own settings and budget.

Nothing here comes from a row of the data, or from the engine's own catalog with its sizes and statistics.
"""

import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from hushql.core.ledger import Budget
from hushql.core.ledger.analysts import Analyst
from hushql.server.pgwire.values import BY_KIND, TYPES
from hushql.stored.listing import TableInfo

Contents = dict[str, list[dict[str, Any]]]

_FIRST_OID = 20_000
_KINDS = {"integer": "bigint", "float": "double", "decimal": "numeric", "null": "text"}
_REMARKS = {"public": "Public. Queries of it are exact and free.", "published": "Published with noise. It is free."}
_PRIVATE = "Private. Only aggregates can be asked for, and they cost epsilon."


def contents(tables: list[TableInfo], settings: Mapping[str, str], analyst: Analyst, budget: Budget | None) -> Contents:
    oids: dict[str, int] = {}
    places = {
        each.name: each.name.split(".", 1) if each.role == "published" else ["public", each.name] for each in tables
    }
    for name in sorted({*places, *(f"{schema}." for schema, _ in places.values())}):
        oids[name] = _new_oid(name, set(oids.values()))
    schemas = sorted({schema for schema, _ in places.values()} - {"public"})
    epsilon = settings["hushql.epsilon"] or str(analyst.budget.query_epsilon or "")
    return {
        "given.types": list(map(vars, TYPES)),
        "given.settings": [
            {"name": name, "setting": each} for name, each in {**settings, "hushql.epsilon": epsilon}.items()
        ],
        "given.schemas": [{"oid": oids[f"{each}."], "name": each} for each in schemas],
        "given.tables": [
            {"oid": oids[each.name], "schema": schema, "name": name, "remark": _REMARKS.get(each.role, _PRIVATE)}
            for each, (schema, name) in zip(tables, places.values(), strict=True)
        ],
        "given.columns": [{"relid": oids[each.name], **column} for each in tables for column in _columns(each)],
        "given.links": [_link(each, tables, oids) for each in tables if each.belongs_to],
        "own.budget": [_budget(analyst, budget, epsilon)] if budget else [],
    }


def _new_oid(name: str, taken: set[int]) -> int:
    """A name keeps its number when other tables come and go, since a client may hold it between two queries."""
    oid = _FIRST_OID + zlib.crc32(name.encode(errors="replace")) % 2**30
    while oid in taken:
        oid += 1
    return oid


def _columns(table: TableInfo) -> Iterator[dict[str, Any]]:
    for number, column in enumerate(table.columns, 1):
        kind, *sizes = re.findall(r"\w+", column["type"])
        modifier = (int(sizes[0]) << 16) + int(sizes[1]) + 4 if sizes else -1
        oid = BY_KIND[_KINDS.get(kind, kind)].oid
        yield {"number": number, "name": column["name"], "typid": oid, "typmod": modifier}


def _link(table: TableInfo, tables: list[TableInfo], oids: Mapping[str, int]) -> dict[str, Any]:
    """A `belongs_to` as a foreign key, from which tools suggest joins."""
    pairs = table.belongs_to or {}
    first = next(iter(pairs.values()))
    target = max((each for each in tables if first.startswith(f"{each.name}.")), key=lambda each: len(each.name))

    def numbers(of: TableInfo, names: list[str]) -> list[int]:
        return [[each["name"].lower() for each in of.columns].index(name) + 1 for name in names]

    theirs = numbers(target, [each.removeprefix(f"{target.name}.") for each in pairs.values()])
    return {
        "relid": oids[table.name],
        "own": numbers(table, list(pairs)),
        "target": oids[target.name],
        "theirs": theirs,
    }


def _budget(analyst: Analyst, budget: Budget, epsilon: str) -> dict[str, Any]:
    """Its columns are named as those of `hushql analyst list` are."""
    found = budget.balances()
    return {
        "name": analyst.name,
        "epsilon": found["epsilon"]["total"],
        "spent": found["epsilon"]["spent"],
        "remaining": found["epsilon"]["remaining"],
        "delta": found["delta"]["total"],
        "delta_spent": found["delta"]["spent"],
        "renews": found["renews"],
        "renews_at": budget.renews_at and budget.renews_at.replace(tzinfo=None),
        "lifetime": found["lifetime"]["total"],
        "lifetime_spent": found["lifetime"]["spent"],
        "query_epsilon": float(epsilon) if epsilon else None,
    }

"""Holds a delta against the number of records that could exist, never against the number that do."""

import math
from collections.abc import Sequence
from decimal import Decimal

from hushql.algebra.expressions import Column
from hushql.algebra.ranges import DAY, step
from hushql.algebra.relations import Scan, walk
from hushql.algebra.types import BOOLEAN, DATE, TIMESTAMP
from hushql.core.request import Request
from hushql.planner.keys.domains import Fetch, distinct
from hushql.planner.plan import DeltaCheck
from hushql.policy import Key
from hushql.policy.catalog import Catalog, Field

_MICROSECONDS = 10**6


def check_delta(delta: Decimal, requests: Sequence[Request], catalog: Catalog, fetch: Fetch) -> DeltaCheck:
    """Compares delta with the number of possible records: the values that a row can have in the columns read."""
    scans = [node for request in requests for node in walk(request.rows) if isinstance(node, Scan)]
    sizes: dict[str, dict[str, int | None]] = {}
    for scan in (each for each in scans if not catalog.tables[each.table].public):
        keys, own = catalog.key_columns(scan.table), sizes.setdefault(scan.table, {})
        for name in scan.names.values():
            if name not in keys:
                field = catalog.fields[scan.table][name]
                own[f"{scan.table}.{field.name}"] = _size(field, catalog, fetch)
    unbounded = [name for own in sizes.values() for name, size in own.items() if size is None]
    # Each column may also be NULL.
    records = math.prod(1 + (size or 0) for own in sizes.values() for size in own.values())
    return DeltaCheck(float(delta), None if unbounded else records, unbounded)


def _size(field: Field, catalog: Catalog, fetch: Fetch) -> int | None:
    if isinstance(field.values, Key):
        column = Column(catalog.fields[field.values.table][field.values.column].type)
        return int(distinct(fetch, Scan(field.values.table, {column: field.values.column}), [column]).num_rows)
    if field.values is not None or field.type == BOOLEAN:
        return len(field.values) if field.values is not None else 2
    if (ends := field.range.ends) is None or not (field.type.exact or field.type.temporal):
        return None
    width = ends[1] - ends[0]
    steps = (
        width / DAY
        if field.type == DATE
        else width * _MICROSECONDS
        if field.type == TIMESTAMP
        else width / step(field.type)
    )
    return math.floor(steps) + 1

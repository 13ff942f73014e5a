"""Recognises the same subquery written, or used, more than once."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass

import pyarrow as pa

from hushql.algebra.expressions import Column, Literal
from hushql.algebra.relations import Relation
from hushql.algebra.types import Type
from hushql.planner.keys.domains import Fetch


def fingerprint(relation: Relation) -> Hashable:
    """A key that is equal for relations that differ only in their columns' identities and their place in the SQL."""
    numbers: dict[Column, int] = {}

    def shape(part: object) -> Hashable:
        if isinstance(part, Column):
            return numbers.setdefault(part, len(numbers)), part.type
        if isinstance(part, Literal | Type | str):
            return part
        if is_dataclass(part):
            return type(part).__name__, *(
                shape(getattr(part, each.name)) for each in fields(part) if each.name != "place"
            )
        if isinstance(part, Mapping | tuple):
            return tuple(map(shape, part.items() if isinstance(part, Mapping) else part))
        if isinstance(part, pa.Table):
            return part.num_rows, *(tuple(array.to_pylist()) for array in part.columns)
        assert isinstance(part, Hashable)
        return part

    return shape(relation)


def remembering(fetch: Fetch) -> Fetch:
    """A `fetch` that reads each relation once, since every strategy that is tried asks for the same public keys."""
    known: dict[Hashable, pa.Table] = {}

    def fetch_once(relation: Relation) -> pa.Table:
        if (mark := fingerprint(relation)) not in known:
            known[mark] = fetch(relation)
        return known[mark]

    return fetch_once

"""Recognises the same subquery written, or used, more than once."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import chain
from weakref import WeakKeyDictionary

import pyarrow as pa

from hushql.algebra.expressions import Column, Literal
from hushql.algebra.relations import Relation
from hushql.algebra.types import Type
from hushql.planner.keys.domains import Fetch

_PLAIN = (Literal, Type, str)
_known = WeakKeyDictionary[Relation, Hashable]()
"""Every strategy that is tried asks for the fingerprints of the same relations."""


def fingerprint(relation: Relation) -> Hashable:
    """A key that is equal for relations that differ only in their columns' identities and their place in the SQL."""
    numbers: dict[Column, int] = {}

    def shape(part: object) -> Hashable:
        if isinstance(part, Column):
            return numbers.setdefault(part, len(numbers)), part.type
        if isinstance(part, _PLAIN):
            return part
        if isinstance(part, tuple):
            return tuple(map(shape, part))
        if is_dataclass(part):
            kind: type = type(part)
            return kind.__name__, *(shape(getattr(part, name)) for name in _field_names(kind))
        if isinstance(part, Mapping):
            return tuple(map(shape, chain.from_iterable(part.items())))
        if isinstance(part, pa.Table):
            return part.num_rows, *(tuple(array.to_pylist()) for array in part.columns)
        assert isinstance(part, Hashable)
        return part

    if relation not in _known:
        _known[relation] = shape(relation)
    return _known[relation]


@cache
def _field_names(kind: type) -> list[str]:
    return [each.name for each in fields(kind) if each.name != "place"]


def remembering(fetch: Fetch) -> Fetch:
    """A `fetch` that reads each relation once, since every strategy that is tried asks for the same public keys."""
    known: dict[Hashable, pa.Table] = {}

    def fetch_once(relation: Relation) -> pa.Table:
        if (mark := fingerprint(relation)) not in known:
            known[mark] = fetch(relation)
        return known[mark]

    return fetch_once

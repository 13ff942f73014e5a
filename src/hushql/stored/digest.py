"""Gives a question a digest, which is the same in every process and differs between different questions."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path
from threading import Lock

import pyarrow as pa
from cachetools import LRUCache, cached

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Query
from hushql.algebra.rewrite import pruned
from hushql.deadline import check_time
from hushql.policy import Policy
from hushql.policy.model import FileAsRead

_SECRET = re.compile(r"(://[^:/@]*:).+(?=@)|(password=|token=)[^&;]+")
_PLAIN = (type(None), bool, int, float, str, Decimal, Fraction, date, Enum)
"""For these, `repr` gives the type and the whole value."""


def question_digest(query: Query, arguments: Mapping[str, object], policy: Policy, frames: frozenset[str]) -> str:
    """`frames` names the tables that were given as data frames. No row, size or time of a file has a say.

    Columns that the query does not use are left out, so a table may gain one.
    """
    outputs = tuple((name.lower(), column) for name, column in query.outputs)
    asked = Query(pruned(query.relation, query.wanted), outputs, query.order)
    return _Digests().of((asked, arguments, _of_policy(policy)[0], tuple(sorted(frames))))


@cached(LRUCache(8), key=id, lock=Lock())
def _of_policy(policy: Policy) -> tuple[str, Policy]:
    """The policy is kept beside its digest, so that no other can take its id."""
    return _Digests().of(_terms(policy)), policy


def _terms(policy: Policy) -> object:
    """What a policy says about the data, without its budget, its limits on work and its password.

    Paths are taken from the ledger's folder, so that the two can be moved together.
    """

    def moved(path: str | Path) -> str:
        return os.path.relpath(path, policy.ledger.parent) if os.path.isabs(path) else str(path)

    source = policy.source
    where = moved(source.file) if source.file else _SECRET.sub(lambda found: found[1] or found[2], source.url)
    tables = {name: replace(each, path=each.path and moved(each.path)) for name, each in policy.tables.items()}
    return tables, replace(source, url=where, file=None, timeout=None, memory=None)


class _Digests:
    """Spells each value as its type and its parts, and takes the SHA-256 of that.

    The parts are quoted, so no two values have one spelling. Every field of a dataclass is a part, so that a field
    which is added to the algebra or to the policy cannot be overlooked. A type that is not known here raises.
    """

    def __init__(self) -> None:
        self._columns: dict[Column, int] = {}
        # Each value is kept beside its digest, so that no other value can take its id.
        self._known: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if id(value) not in self._known:
            check_time()
            spelt = ascii((type(value).__name__, self._parts(value)))
            self._known[id(value)] = value, hashlib.sha256(spelt.encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: object) -> object:
        match value:
            case Column():
                # A column's id and label depend on the process and on the SQL's spelling. Its turn does not.
                return self._columns.setdefault(value, len(self._columns)), self._fields(value, "id", "label")
            case tuple():
                return list(map(self.of, value))
            case Mapping():
                # Names come in no particular order, but columns do.
                keys = sorted(value) if all(isinstance(key, str) for key in value) else value
                return [(self.of(key), self.of(value[key])) for key in keys]
            case pa.Table():
                return value.num_rows, [each.to_pylist() for each in value.columns]
            case FileAsRead():
                # The policy holds the file's values themselves.
                return None
        return self._fields(value, "place")

    def _fields(self, value: object, *left_out: str) -> list[str]:
        if not is_dataclass(value):
            raise TypeError(f"A {type(value).__name__} has no digest.")
        return [self.of(getattr(value, each.name)) for each in fields(value) if each.name not in left_out]

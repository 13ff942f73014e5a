"""Remembers plans and public rows from one query to the next.

Both follow from the query, the policy and public tables alone, so remembering them changes only how long a query takes.
The core certifies a remembered plan afresh each time. Each asker has entries of their own, so that nobody's query is
quicker because somebody else has asked it.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

import pyarrow as pa
from cachetools import LRUCache

from hushql.algebra.relations import Relation, Values, walk
from hushql.planner.keys.domains import Fetch
from hushql.planner.plan import Plan
from hushql.planner.rewrites.repeats import fingerprint

_T = TypeVar("_T")
_BYTES = 64 * 2**20
_NODE_BYTES = 4_000
"""About what a node of a plan takes, with its columns and expressions."""
_BOXED = 10
"""A fingerprint holds rows as Python's values, which take about this many times the room."""


class Memory:
    """The entries that were used last, up to a fixed size. Any number of threads may share it."""

    def __init__(self) -> None:
        self._entries = LRUCache[Hashable, tuple[Any, float]](_BYTES, getsizeof=lambda entry: entry[1])
        self._lock = Lock()

    def recall(self, key: Hashable, make: Callable[[], _T], size: Callable[[_T], float]) -> _T:
        """The value under the key, or else a new one, which is kept unless it would take much of the room."""
        with self._lock:
            entry = self._entries.get(key)
        value: _T = entry[0] if entry else make()
        if not entry and (needed := size(value)) <= _BYTES / 4:
            with self._lock:
                self._entries[key] = value, needed
        return value


@dataclass(frozen=True)
class Recall:
    """One asker's use of the memory, for one version of the data. With no version, nothing is remembered."""

    memory: Memory
    asker: Hashable
    version: Hashable | None

    def plan(self, question: Hashable, make: Callable[[], Plan]) -> Plan:
        """`question` must hold all that `make` depends on, apart from the policy and the data."""
        return make() if self.version is None else self._recall(question, make, _plan_size)

    def fetching(self, fetch: Fetch) -> Fetch:
        def remembered(relation: Relation) -> pa.Table:
            return self._recall(
                fingerprint(relation), lambda: fetch(relation), lambda rows: rows.nbytes + _size([relation])
            )

        return fetch if self.version is None else remembered

    def _recall(self, key: Hashable, make: Callable[[], _T], size: Callable[[_T], float]) -> _T:
        return self.memory.recall((self.asker, self.version, key), make, size)


def _plan_size(plan: Plan) -> float:
    if any(each.asked.is_fleeting for each in plan.outputs):
        return float("inf")
    queries = [query.relation for each in plan.outputs for query in (each.asked, each.query)]
    lists = [each.source for request in plan.requests for each in request.lists]
    return _size([*queries, *lists, *(request.rows for request in plan.requests)])


def _size(relations: Iterable[Relation]) -> int:
    return sum(
        _NODE_BYTES + (_BOXED * node.rows.nbytes if isinstance(node, Values) else 0) for node in walk(*relations)
    )

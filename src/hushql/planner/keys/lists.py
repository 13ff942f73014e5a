"""Public lists of group keys. Keys that have none must be discovered."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import pyarrow as pa

from hushql.algebra.build import all_of, call, cast
from hushql.algebra.expressions import Call, Column, Expression, columns_of, equated, substitute
from hushql.algebra.relations import Join, Relation, Values, extend, where
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import values
from hushql.algebra.types import Value
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import unwidened
from hushql.analysis.outline import Outline
from hushql.core.bounding.cells import MAX_CELLS
from hushql.core.request import KeyList
from hushql.errors import PastLimit
from hushql.planner.keys.domains import Domains, Fetch, distinct, distinct_rows, row_count
from hushql.planner.keys.public import Sizes, flattened

LIKELY_FOUND = 10
"""Where a plan must guess how many values of a key will be discovered, it guesses this many."""
NOISELESS_EPSILON = 10**8
"""From here on, discovery loses no key, and a sum of no values, which is NULL, can be told from a small one."""
_WORTH_JOINING = 2_000_000
"""Public tables that would make more pairs of rows than this have their keys listed separately."""


@dataclass(frozen=True)
class Demand:
    """The keys at which an inner aggregate is needed: those that equal columns of an outer relation."""

    outer: Relation
    pairs: Mapping[Column, Column]
    """The outer column for each inner one."""


def demand_of(outer: Relation, inner: Relation, conditions: Sequence[Expression]) -> Demand | None:
    """What a join's equalities demand of its inner side. Its column may be widened, as a date to a timestamp."""
    values: dict[Column, Expression] = {}
    for part in (each for each in conditions if isinstance(each, Call) and each.operator == "eq"):
        for ours, theirs in (part.arguments, part.arguments[::-1]):
            key = unwidened(ours)
            if (
                isinstance(key, Column)
                and key in inner.columns
                and frozenset() < columns_of(theirs) <= set(outer.columns)
            ):
                values[key] = cast(theirs, key.type)
    if not values:
        return None
    pairs = {key: value if isinstance(value, Column) else key.twin() for key, value in values.items()}
    rows = where(outer, [each for each in conditions if columns_of(each) <= set(outer.columns)])
    return Demand(extend(rows, {pairs[key]: value for key, value in values.items()}), pairs)


@dataclass(frozen=True)
class Sparing:
    """The most cells that are worth listing, where the empty ones will be dropped. Past that, keys are discovered."""

    alone: int
    beside_discovered: int
    """Each discovered key multiplies the cells."""


def sparing_at(epsilon: Decimal) -> Sparing:
    """Discovery loses small groups, so it is a last resort, unless epsilon is so large that it loses none."""
    return Sparing(100_000, 100) if epsilon >= NOISELESS_EPSILON else Sparing(MAX_CELLS, 10_000)


@dataclass(frozen=True)
class _Listing:
    """A list of keys that has been counted, and is read only if the plan takes it."""

    columns: tuple[Column, ...]
    count: int
    read: Callable[[], pa.Table]


def size(lists: Sequence[KeyList]) -> int:
    return math.prod(each.source.rows.num_rows for each in lists if isinstance(each.source, Values))


def public_keys(
    outline: Outline, keys: Sequence[Column], demand: Demand | None, fetch: Fetch, sparing: Sparing | None = None
) -> list[KeyList]:
    """Lists for as many of the keys as possible, with as few cells as possible."""
    options = [_lists(outline, {key: key for key in keys}, fetch)]
    if demand and (outer := demanded(demand, keys, outline.facts, fetch)):
        covered = {column for each in outer for column in each.columns}
        options.append(outer + _lists(outline, {key: key for key in keys if key not in covered}, fetch))
    best = min(options, key=lambda lists: (-sum(len(each.columns) for each in lists), _cells(lists)))
    is_partial = sum(len(each.columns) for each in best) < len(keys)
    if sparing and _cells(best) > (sparing.beside_discovered if is_partial else sparing.alone):
        best = [each for each in best if _is_declared(each, outline)]
    if (count := max([_cells(best), *(each.count for each in best)])) > MAX_CELLS:
        raise PastLimit(
            f"the public keys make {count:,} groups, past the limit of {MAX_CELLS:,} cells.",
            "Group by fewer or coarser columns, or narrow them in WHERE.",
        )
    return [KeyList(each.columns, Values(tuple(key.twin() for key in each.columns), each.read())) for each in best]


def _is_declared(listing: _Listing, outline: Outline) -> bool:
    """Whether the policy limits one of the keys, so that the list also says which rows count."""
    read = columns_of(*map(outline.inlined, listing.columns))
    return any(field.values or field.range.ends for column, field in outline.fields.items() if column in read)


def demanded(demand: Demand, keys: Sequence[Column], facts: Analyzer, fetch: Fetch) -> list[_Listing]:
    """The lists that the outer relation gives for the keys."""
    wanted = {key: demand.pairs[key] for key in keys if key in demand.pairs}
    return _lists(Outline(facts).add(demand.outer), wanted, fetch) if wanted else []


def nullable(lists: Sequence[KeyList]) -> list[Column]:
    """The keys whose public lists have a NULL."""
    return [
        column
        for each in lists
        if isinstance(each.source, Values)
        for column, array in zip(each.columns, each.source.rows.columns, strict=True)
        if array.null_count
    ]


def _cells(lists: Sequence[_Listing]) -> int:
    return math.prod(each.count for each in lists)


def narrowed(rows: Relation, lists: Sequence[KeyList]) -> Relation:
    """Only the rows whose keys are listed. The rest would be left out anyway, but later and at more cost."""
    for each in lists:
        assert isinstance(each.source, Values)
        pairs = zip(each.columns, each.source.columns, each.source.rows.columns, strict=True)
        matches = (call("same" if array.null_count else "eq", key, listed) for key, listed, array in pairs)
        rows = Join(rows, each.source, "semi", all_of(matches))
    return rows


def _lists(outline: Outline, keys: Mapping[Column, Column], fetch: Fetch) -> list[_Listing]:
    """Groups the keys into lists. Keys from the same public tables share one, so only real combinations appear."""
    public = {column for relation in outline.public for column in relation.columns}
    stand_ins: dict[Column, Column] = {}
    for _ in range(3):
        for a, b in equated(outline.conditions, "eq"):
            if a not in public and stand_ins.get(b, b) in public:
                stand_ins.setdefault(a, stand_ins.get(b, b))
    relations = list(outline.public)
    for column in columns_of(*map(outline.inlined, keys.values())) - public - stand_ins.keys():
        if column in map(outline.inlined, keys.values()) and (listed := outline.listed_in(column)):
            relation, stand_ins[column] = listed
            relations.append(relation)
    left = {key: substitute(outline.inlined(column), stand_ins) for key, column in keys.items()}
    lists = []
    for relation in _sources(relations, columns_of(*left.values()), outline, stand_ins, fetch):
        own = {key: value for key, value in left.items() if frozenset() < columns_of(value) <= set(relation.columns)}
        if own:
            rows = pruned(relation, columns_of(*own.values()))
            count = row_count(distinct_rows(rows, list(own.values())), fetch)
            lists.append(_Listing(tuple(own), count, partial(distinct, fetch, rows, list(own.values()))))
            left = {key: value for key, value in left.items() if key not in own}
    for key in left:
        if (found := Domains(outline, fetch).of_key(keys[key])) is not None:
            lists.append(_Listing((key,), len(found), partial(_as_table, key, found)))
    return lists


def _as_table(key: Column, found: list[Value]) -> pa.Table:
    return values([key], [(value,) for value in found]).rows


def _sources(
    public: list[Relation],
    wanted: frozenset[Column],
    outline: Outline,
    stand_ins: Mapping[Column, Column],
    fetch: Fetch,
) -> list[Relation]:
    """The public relations that bear on the wanted columns, filtered, and joined where that is cheap.

    Leaving a join out loses no key. It only lists combinations that no row can have.
    """
    parts, conditions = flattened(public)
    available = {column for part in parts for column in part.columns}
    ties = [columns_of(each) for each in (*conditions, *outline.conditions) if columns_of(each) <= available]
    reached = set(wanted)
    for _ in parts:
        reached.update(*(part.columns for part in parts if not reached.isdisjoint(part.columns)))
        reached.update(*(tie for tie in ties if not reached.isdisjoint(tie)))
    # A condition on private columns narrows the public columns that equal them, but does not call for a join.
    for condition in outline.conditions:
        read = columns_of(restated := substitute(condition, stand_ins))
        narrows = any(read <= set(part.columns) for part in parts)
        conditions += [restated] if read and (narrows or columns_of(condition) <= available) else []
    related = [part for part in parts if not reached.isdisjoint(part.columns)]
    return Sizes(outline.facts, fetch).joined(related, conditions, _WORTH_JOINING)

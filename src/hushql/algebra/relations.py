"""Relations, which are bags of rows. They are compared by identity, and a plan may use one in several places."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, get_args
from typing import Literal as OneOf

from hushql.algebra.aggregates import NEIGHBOURS, RANKINGS, Aggregation, Frame, SortKey
from hushql.algebra.build import all_of
from hushql.algebra.expressions import TRUE, Column, Expression, TypeMismatch, columns_of
from hushql.algebra.types import BOOLEAN, INTEGER
from hushql.deadline import check_time
from hushql.errors import Place

if TYPE_CHECKING:
    import pyarrow as pa

JoinKind = OneOf["inner", "left", "full", "semi", "anti", "mark"]


@dataclass(frozen=True, eq=False)
class _Node:
    place: Place | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        check_time()
        if len(set(self.columns)) < len(self.columns) or not self._well_formed():
            raise TypeMismatch(f"a malformed {type(self).__name__}")

    @cached_property
    def size(self) -> int:
        """The number of nodes, counting a shared one at each use."""
        return 1 + sum(each.size for each in self.inputs)

    def _well_formed(self) -> bool:
        return True

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self._columns()

    def _columns(self) -> tuple[Column, ...]:
        return self.inputs[0].columns

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return ()

    @property
    def reads(self) -> tuple[Expression, ...]:
        """The expressions that this node evaluates on its inputs' rows."""
        return ()

    @cached_property
    def free(self) -> frozenset[Column]:
        """The columns that are read here or below, but that no input gives: a correlated subquery's outer columns."""
        own = columns_of(*self.reads).difference(*(each.columns for each in self.inputs))
        return own.union(*(each.free for each in self.inputs))


@dataclass(frozen=True, eq=False)
class Scan(_Node):
    """A table of the policy. `names` gives each column's name there, in lower case."""

    table: str
    names: Mapping[Column, str]

    def _columns(self) -> tuple[Column, ...]:
        return tuple(self.names)


@dataclass(frozen=True, eq=False)
class Values(_Node):
    """Public rows that the plan carries with it."""

    heading: tuple[Column, ...]
    rows: pa.Table = field(repr=False)

    def _columns(self) -> tuple[Column, ...]:
        return self.heading


@dataclass(frozen=True, eq=False)
class Released(_Node):
    """The noisy table from an earlier release of the same query. `index` is that release's position."""

    heading: tuple[Column, ...]
    index: int
    key_count: int
    """The number of leading columns that together form a unique key."""

    def _columns(self) -> tuple[Column, ...]:
        return self.heading


@dataclass(frozen=True, eq=False)
class _Unary(_Node):
    input: Relation

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return (self.input,)


@dataclass(frozen=True, eq=False)
class Numbered(_Unary):
    """The input with one more column, which numbers the rows in no particular order."""

    number: Column

    def _well_formed(self) -> bool:
        return self.number.type == INTEGER

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, self.number)


@dataclass(frozen=True, eq=False)
class Filter(_Unary):
    condition: Expression

    def _well_formed(self) -> bool:
        return self.condition.type == BOOLEAN

    @property
    def reads(self) -> tuple[Expression, ...]:
        return (self.condition,)


@dataclass(frozen=True, eq=False)
class Project(_Unary):
    """Computes `items` for each row. A column of the input is passed on unchanged or dropped, and never redefined."""

    items: Mapping[Column, Expression]

    def _well_formed(self) -> bool:
        below = set(self.input.columns)
        return all(
            column.type == value.type and (column is value or column not in below)
            for column, value in self.items.items()
        )

    def _columns(self) -> tuple[Column, ...]:
        return tuple(self.items)

    @property
    def reads(self) -> tuple[Expression, ...]:
        return tuple(self.items.values())


@dataclass(frozen=True, eq=False)
class Join(_Node):
    """A join. `semi` and `anti` keep only the left columns, and `mark` adds to those whether the row has a match."""

    left: Relation
    right: Relation
    kind: JoinKind = "inner"
    condition: Expression = TRUE
    mark: Column | None = None
    objection: tuple[str, str] | None = None
    """The reason and the advice with which to refuse this join if it mixes units, in place of the usual ones."""

    def _well_formed(self) -> bool:
        marked = self.mark is not None and self.mark.type == BOOLEAN and self.mark not in self.right.columns
        apart = set(self.left.columns).isdisjoint(self.right.columns)
        known = self.kind in get_args(JoinKind)
        return known and apart and self.condition.type == BOOLEAN and (marked if self.kind == "mark" else not self.mark)

    @property
    def pairs_rows(self) -> bool:
        return self.kind in ("inner", "left", "full")

    def _columns(self) -> tuple[Column, ...]:
        return self.left.columns + (self.right.columns if self.pairs_rows else (self.mark,) if self.mark else ())

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return (self.left, self.right)

    @property
    def reads(self) -> tuple[Expression, ...]:
        return (self.condition,)


@dataclass(frozen=True, eq=False)
class Aggregate(_Unary):
    """One row for each combination of keys; with no keys, always exactly one row."""

    keys: tuple[Column, ...]
    items: Mapping[Column, Aggregation]

    def _well_formed(self) -> bool:
        return set(self.items).isdisjoint(self.input.columns) and all(
            column.type == item.type and item.function not in RANKINGS + NEIGHBOURS
            for column, item in self.items.items()
        )

    def _columns(self) -> tuple[Column, ...]:
        return (*self.keys, *self.items)

    @property
    def reads(self) -> tuple[Expression, ...]:
        return (*self.keys, *(each for item in self.items.values() for each in item.reads))


@dataclass(frozen=True, eq=False)
class Window(_Unary):
    """The input with one more column. Rows that tie in `order` are taken in the order of their values."""

    column: Column
    item: Aggregation
    partition: tuple[Column, ...]
    order: tuple[SortKey, ...] = ()
    frame: Frame = field(default_factory=Frame)

    def _well_formed(self) -> bool:
        is_windowed = self.item.function not in ("first", "string_agg")
        return self.column.type == self.item.type and is_windowed and self.frame.suits(self.order)

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, self.column)

    @property
    def reads(self) -> tuple[Expression, ...]:
        return (*self.item.reads, *self.partition, *(key.column for key in self.order))


@dataclass(frozen=True, eq=False)
class OwnerJoin(_Unary):
    """Each row that has an owner, with aggregates of all that owner's rows beside it.

    Only the core builds it, to bound contributions. An engine runs it as a join or as windows, whichever is faster.
    """

    owner: Column
    items: Mapping[Column, Aggregation]
    derived: Mapping[Column, Expression] = field(default_factory=dict)
    """More columns, which read only those aggregates, and so need be worked out only once for each owner."""

    def _well_formed(self) -> bool:
        return columns_of(*self.derived.values()) <= self.items.keys()

    def _columns(self) -> tuple[Column, ...]:
        return (*self.input.columns, *self.items, *self.derived)

    @property
    def reads(self) -> tuple[Expression, ...]:
        return (self.owner, *(each for item in self.items.values() for each in item.reads))


@dataclass(frozen=True, eq=False)
class Limit(_Unary):
    """LIMIT and OFFSET on the sorted input. Rows that tie in `order` are taken in the order of their values."""

    order: tuple[SortKey, ...]
    count: int | None
    offset: int = 0

    @property
    def reads(self) -> tuple[Expression, ...]:
        return tuple(key.column for key in self.order)


@dataclass(frozen=True, eq=False)
class Capped(_Unary):
    """At most `limit` rows for each value of the keys, or with no keys (None) for each owner.

    No engine sees this node: `core/units/caps.py` rewrites it into other nodes.
    """

    keys: tuple[Column, ...] | None
    limit: int
    nulls: bool = False
    """Whether rows with a NULL key are limited too. If not, they are all kept."""

    def _well_formed(self) -> bool:
        return self.limit >= 1

    @property
    def reads(self) -> tuple[Expression, ...]:
        return self.keys or ()


@dataclass(frozen=True, eq=False)
class Union(_Node):
    """All rows of all branches, whose columns match `heading` by position."""

    heading: tuple[Column, ...]
    branches: tuple[Relation, ...]

    def _well_formed(self) -> bool:
        types = [column.type for column in self.heading]
        return all([column.type for column in branch.columns] == types for branch in self.branches)

    def _columns(self) -> tuple[Column, ...]:
        return self.heading

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return self.branches


Relation = (
    Scan
    | Values
    | Released
    | Numbered
    | Filter
    | Project
    | Join
    | Aggregate
    | Window
    | OwnerJoin
    | Limit
    | Capped
    | Union
)


@dataclass(frozen=True)
class Query:
    """A relation, which of its columns to show under which names, and in which order to show the rows."""

    relation: Relation
    outputs: tuple[tuple[str, Column], ...]
    order: tuple[SortKey, ...] = ()
    is_fleeting: bool = False
    """Whether the same text may mean another query later, since it reads the clock or may name a published table."""

    @property
    def wanted(self) -> list[Column]:
        """The columns that are shown or ordered by."""
        return [*(column for _, column in self.outputs), *(key.column for key in self.order)]


def walk(*relations: Relation, leaves: Container[Relation] = ()) -> Iterator[Relation]:
    """Gives every node once, after its inputs. It does not visit the inputs of a node in `leaves`."""
    found: dict[Relation, None] = {}
    _visit(relations, leaves, found)
    return iter(found)


def _visit(nodes: Iterable[Relation], leaves: Container[Relation], found: dict[Relation, None]) -> None:
    for node in nodes:
        if node not in found:
            if node not in leaves:
                _visit(node.inputs, leaves, found)
            found[node] = None


def extend(relation: Relation, items: Mapping[Column, Expression]) -> Relation:
    present = set(relation.columns)
    added = {column: value for column, value in items.items() if column not in present}
    return Project(relation, {column: column for column in relation.columns} | added) if added else relation


def keep(relation: Relation, columns: Iterable[Column]) -> Relation:
    wanted = tuple(dict.fromkeys(columns))
    return relation if wanted == relation.columns else Project(relation, {column: column for column in wanted})


def where(relation: Relation, conditions: Iterable[Expression]) -> Relation:
    condition = all_of(conditions)
    return relation if condition == TRUE else Filter(relation, condition)

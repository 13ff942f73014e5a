"""Bounds how many pairs of rows one person can make the engine compare.

Joining a table to itself ten times turns a person's ten rows into ten billion. Whether the query then times out
would show whether that person exists. So before a join or a window that can multiply rows, a *guard* counts the
pairs that each person would make, without making them, and leaves out the people who are past the limit.

A guard is ordinary algebra: a grouping, a join and a window, which the ownership rules confine to one owner like
any other. Whether a person is left out therefore depends on their own rows alone, and the certificate still holds.
Where the guards stand, their limit and every refusal follow from the query, the policy and public tables.
"""

import math
from dataclasses import dataclass, replace

from hushql.algebra.aggregates import NEIGHBOURS, RANKINGS, Aggregation, Frame, SortKey
from hushql.algebra.build import all_of, call, present
from hushql.algebra.expressions import Column, Expression, columns_of, conjuncts, substitute
from hushql.algebra.relations import (
    Aggregate,
    Capped,
    Filter,
    Join,
    Project,
    Relation,
    Released,
    Scan,
    Union,
    Window,
    extend,
    keep,
    walk,
    where,
)
from hushql.algebra.rewrite import copied, with_inputs
from hushql.algebra.types import INTEGER, WIDE
from hushql.analysis.facts import Analyzer, fixed_by
from hushql.analysis.frequencies import most_sharing
from hushql.core.request import Method, Request
from hushql.core.units.ownership import is_public
from hushql.core.units.stability import Stability
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.planner.effort import row_cost
from hushql.planner.keys.domains import Fetch
from hushql.planner.keys.public import Sizes, equalities, residuals
from hushql.planner.plan import Output, Plan
from hushql.planner.rewrites.inequalities import bucketed, by_extremes
from hushql.planner.rewrites.repeats import remembering
from hushql.policy.catalog import Catalog

MAX_PAIRS = 10_000_000
"""For one person in one release, shared equally among its guards."""
MAX_MANY_TO_MANY = 6
"""With one such join more, ten rows in each table would pass `MAX_PAIRS`, and ordinary people would be left out."""
MAX_COPIES = 100_000
"""Of one private row, by joins with public tables."""
MIN_ROWS = 1_000
"""A query is refused if public tables' sizes could make a guard leave out a person with only this many rows."""

_FREE_COPIES = 100
"""Up to this many copies of each stored row need no guard."""
_FREE_COST = 200
"""Where a row costs more than this many operators, the pairs and the free copies and frames shrink in proportion."""
_FREE_FRAMES = 1_000
"""Windows need no guard while all their frames together hold up to this many rows for each stored row."""
_SORTING_WEIGHT = 20
"""A row of a frame that must be sorted counts as this many of those."""
_MAX_STEPS = 5_000
_UNDECLARED_FREQUENCY = 1_000
"""Where rows mix units, a key for which the policy gives no limit is taken to have this many rows."""
_WHOLE = Frame("range", None, None)


def with_bounded_fanout(plan: Plan, catalog: Catalog, fetch: Fetch) -> Plan:
    """The plan with guards in its requests, and a note that states their limit."""
    sizes = Sizes(Analyzer(catalog), remembering(fetch))
    requests, limits, rooms = [], dict[int, int](), dict[int, list[int]]()
    for index, request in enumerate(plan.requests):
        allowance = min(1, _FREE_COST / max(1, row_cost(request.rows, request.reads)))
        # The first pass only counts the guards, which then share the limit.
        counting = _Guards(sizes, allowance, MAX_PAIRS)
        rows = counting.added_to(request)
        if counting.count:
            limits[index] = int(float(f"{MAX_PAIRS * allowance / counting.count:.1e}"))
            guards = _Guards(sizes, allowance, limits[index])
            rows, rooms[index] = guards.added_to(request), guards.rooms
        requests.append(replace(request, rows=rows))

    def noted(output: Output) -> Output:
        if not (guarded := limits.keys() & output.requests):
            return output
        limit, own = min(limits[each] for each in guarded), [room for each in guarded for room in rooms[each]]
        text = f"A person whose rows would make more than {limit:,} pairs in a join or a window is left out of it."
        text += f" With these public tables, that can be a person with over {min(own):,} rows." if own else ""
        return output.noting(Note(text, NoteKind.LEFT_OUT))

    return replace(plan, requests=tuple(requests), outputs=tuple(map(noted, plan.outputs)))


@dataclass(frozen=True)
class _Growth:
    """Private rows, and how their number can exceed that of their owners' stored rows."""

    rows: Relation
    copies: float = 1
    """The most that one stored row can have. It is infinite after a join that needed a guard."""
    certain_copies: float = 1
    """Those that public tables make on equalities alone, with no further condition to thin them out."""
    many_to_many: int = 0


class _Guards:
    def __init__(self, sizes: Sizes, allowance: float, limit: int) -> None:
        self._sizes, self._facts, self._catalog = sizes, sizes.facts, sizes.facts.catalog
        self._free_copies, self._limit = max(1, _FREE_COPIES * allowance), limit
        self._free_frames = _FREE_FRAMES * allowance
        self.count = 0
        """The number of steps that share the limit."""
        self.rooms: list[int] = []
        """For each guard whose pairs public tables multiply, how many of a person's rows it has room for."""

    def added_to(self, request: Request) -> Relation:
        if request.method is Method.CLIP:
            return self._owned(request.rows).rows
        if request.method is not Method.ZERO:
            self._check_mixed(request.rows)
            return self._below_caps(request.rows)
        return request.rows

    def _below_caps(self, node: Relation) -> Relation:
        if isinstance(node, Capped) and node.keys is None:
            return replace(node, input=self._owned(node.input).rows)
        return with_inputs(node, [self._below_caps(each) for each in node.inputs])

    def _check_mixed(self, rows: Relation) -> None:
        """Rows that mix units have no owner to leave out, so a join that one unit can multiply too far is refused."""

        def frequency(cut: Capped, column: Column, _: bool) -> float:
            declared = most_sharing(cut.input, [column], self._facts)
            return declared if declared < math.inf else _UNDECLARED_FREQUENCY

        stability = Stability(self._catalog, frequency)
        cuts = {node for node in walk(rows) if isinstance(node, Capped) and node.keys is None}
        joins = [node for node in walk(rows, leaves=cuts) if isinstance(node, Join) and node.pairs_rows]
        for join in joins if len(joins) > 1 else ():
            if max(map(float, stability.of(join).values()), default=0) > MAX_PAIRS:
                raise QueryRefused(
                    f"one unit could be in more rows of this join than the limit of {MAX_PAIRS:,}.",
                    "Join fewer tables, or have the policy declare max_frequency for the columns that are joined.",
                    join.place,
                )

    def _owned(self, node: Relation) -> _Growth:
        if isinstance(node, Scan) or is_public(node, self._catalog):
            return _Growth(node)
        parts = [self._owned(each) for each in node.inputs]
        rows = with_inputs(node, [part.rows for part in parts])
        if isinstance(node, Join) and isinstance(rows, Join):
            return self._join(node, rows, *parts)
        if isinstance(rows, Window):
            return replace(parts[0], rows=self._window(rows, parts[0]))
        if isinstance(node, Aggregate) and self._facts(node).single:
            return _Growth(rows)
        copies = sum(part.copies for part in parts) if isinstance(node, Union) else parts[0].copies
        return _Growth(
            rows, copies, max(part.certain_copies for part in parts), max(part.many_to_many for part in parts)
        )

    def _join(self, asked: Join, join: Join, left: _Growth, right: _Growth) -> _Growth:
        """`asked` is the join before its inputs had guards, of which more is known."""
        private = [side for side in asked.inputs if not is_public(side, self._catalog)]
        if len(private) == 1:
            own, public = (left, asked.right) if private[0] is asked.left else (right, asked.left)
            return self._with_public(join, own, public)
        if not join.pairs_rows:
            is_quick = not residuals(join) or self._matches_one(asked, asked.right)
            return replace(left, rows=join if is_quick else by_extremes(join) or self._guarded(join, join.left))
        for side, other in ((asked.right, left), (asked.left, right)):
            if self._matches_one(asked, side):
                return replace(other, rows=join, copies=max(left.copies, right.copies))
        is_many = not any(self._facts.matches_one(side, asked.condition) for side in asked.inputs)
        many_to_many = left.many_to_many + right.many_to_many + is_many
        if many_to_many > MAX_MANY_TO_MANY:
            raise QueryRefused(
                f"this is past the limit of {MAX_MANY_TO_MANY} joins that can match many of a person's rows with many.",
                "Group each table to one row a person first, or have the policy declare its unique key.",
                join.place,
            )
        kept = max(join.inputs, key=lambda side: side.size) if join.kind == "inner" else join.left
        if (certain := left.certain_copies * right.certain_copies) > 1:
            self.rooms.append(math.isqrt(int(self._limit // certain)))
        return _Growth(self._guarded(join, kept), math.inf, certain, many_to_many)

    def _matches_one(self, join: Join, side: Relation) -> bool:
        """Whether a row meets at most one row of that side.

        A grouping proves it. The policy's `unique` is believed only if no table is on both sides, because joining a
        table to itself raises the number of a key's repeats to a power.
        """
        ours, theirs = ({node.table for node in walk(each) if isinstance(node, Scan)} for each in join.inputs)
        if ours.isdisjoint(theirs):
            return self._facts.matches_one(side, join.condition)
        return _is_grouped_by(side, fixed_by(join.condition, side.columns))

    def _with_public(self, asked: Join, own: _Growth, public: Relation) -> _Growth:
        if not asked.pairs_rows and not residuals(asked):
            return replace(own, rows=asked)
        join, matches = self._narrowed(asked, public)
        copies = own.copies * matches
        if matches > 1 and copies > self._free_copies:
            if public is asked.right and (rows := by_extremes(asked)):
                return replace(own, rows=rows)
            if matches < math.inf:
                self._check_room(join, own, own.certain_copies * matches)
            join, copies = self._guarded(join, own.rows), math.inf
        certain = own.certain_copies * (1 if residuals(join) or matches == math.inf else matches)
        return _Growth(keep(join, asked.columns), copies if join.pairs_rows else own.copies, certain, own.many_to_many)

    def _check_room(self, step: Join | Window, own: _Growth, pairs: float) -> None:
        """Refuses a step at which public tables give each private row so many pairs that ordinary people would go."""
        most = min(MAX_COPIES, self._limit // (1 if self._facts(own.rows).single else MIN_ROWS))
        if pairs > most:
            raise QueryRefused(
                f"with its public tables, this makes up to {pairs:,.0f} pairs of one private row, "
                f"which is past the limit of {most:,}.",
                "Filter the public table first, or join on equal keys or on a range of fixed width, "
                "such as day BETWEEN start AND start + 30.",
                step.place,
            )
        self.rooms.append(int(self._limit // pairs))

    def _narrowed(self, join: Join, public: Relation) -> tuple[Join, float]:
        """The join in the form that compares a private row with the fewest public rows, and the most that can be."""
        if any(isinstance(node, Released) for node in walk(public)):
            return join, 1 if self._facts.matches_one(public, join.condition) else math.inf
        self._sizes.check(public)
        if self._matches_one(join, public):
            return join, 1
        options = [(join, self._most_matches(join, public))]
        if options[0][1] > self._free_copies and (narrow := bucketed(join, public, self._sizes.fetch)):
            options.append((narrow, self._most_matches(narrow, narrow.left if public is join.left else narrow.right)))
        return min(options, key=lambda option: option[1])

    def _most_matches(self, join: Join, public: Relation) -> float:
        """The most public rows that meet the join's equalities with one private row."""
        counts, matches, pairs = _counts_by_key(join, public)
        most = Column(INTEGER)
        rows = where(counts, [present(key) for operator, _, key in pairs if operator == "eq"])
        return self._sizes.fetch(Aggregate(rows, (), {most: Aggregation("max", matches)}))[0][0].as_py() or 1

    def _guarded(self, join: Join, kept: Relation) -> Join:
        """The join, without the rows of the input `kept` whose owner would make too many pairs."""
        counts, matches, pairs = _counts_by_key(join, join.right if kept is join.left else join.left)
        counted = Join(kept, counts, "left", all_of(call(*pair) for pair in pairs))
        rows = keep(self._within_limit(counted, matches), kept.columns)
        return replace(join, left=rows) if kept is join.left else replace(join, right=rows)

    def _within_limit(self, rows: Relation, pairs: Expression) -> Relation:
        """The rows of the owners whose sum of `pairs` is within the limit.

        The sum is a window, and not a join with a grouping, because an optimiser could move that after the join
        which it guards.
        """
        self.count += 1
        total = Column(WIDE)
        summed = Window(rows, total, Aggregation("sum", pairs), (), frame=_WHOLE)
        if summed.size > _MAX_STEPS:
            raise QueryRefused(
                f"with the checks that its joins need, the query is past the limit of {_MAX_STEPS:,} steps.",
                "Split it into several.",
            )
        return Filter(summed, call("le", call("coalesce", total, 0), self._limit))

    def _window(self, node: Window, own: _Growth) -> Relation:
        """The window, guarded if need be. Some engines pair each row with every row of its frame."""
        item, frame = node.item, node.frame
        is_whole = (frame.start, frame.end) == (None, None) or (frame.unit == "range" and not node.order)
        running = node if is_whole or frame.start is None else _reversed(node)
        if item.function in (*RANKINGS, "lag", "lead"):
            running = node
        if running and not item.sorts:
            # It sorts all the rows that a guarded join has made, so it takes a share of their limit.
            self.count += own.copies == math.inf
            return running
        if is_whole and node.size**2 <= _MAX_STEPS:
            return _as_grouping(node)
        width = (
            math.inf
            if frame.unit == "range" or frame.start is None or frame.end is None
            else max(1, frame.end - frame.start + 1)
        )
        if (cost := own.copies * width * (_SORTING_WEIGHT if item.sorts else 1)) <= self._free_frames:
            self._free_frames -= cost
            return node
        if own.certain_copies > 1 and width < math.inf:
            self._check_room(node, own, own.certain_copies * width)
        elif own.certain_copies > 1:
            self.rooms.append(int(math.isqrt(self._limit) // own.certain_copies))
        count = Column(INTEGER)
        counted = Window(node.input, count, Aggregation("count"), node.partition, frame=_WHOLE)
        pairs = count if width == math.inf else call("least", count, int(width))
        return replace(node, input=keep(self._within_limit(counted, pairs), node.input.columns))


def _reversed(node: Window) -> Window | None:
    """A window whose frame runs to the partition's end, as a running one in the opposite order. None for any other.

    Engines add one row at a time to a running frame, but some work out a shrinking one afresh for each row.
    """
    item, frame = node.item, node.frame
    if frame.start is None or frame.end is not None:
        return None
    if item.function in NEIGHBOURS:
        opposite = {"first_value": "last_value", "last_value": "first_value"}.get(item.function)
        if not opposite or frame.unit == "range":
            return None
        item = replace(item, function=opposite)
    ties = map(SortKey, node.input.columns if frame.unit == "rows" else ())
    order = tuple(SortKey(key.column, not key.descending, not key.nulls_first) for key in (*node.order, *ties))
    return replace(node, item=item, order=order, frame=Frame(frame.unit, None, -frame.start))


def _as_grouping(node: Window) -> Relation:
    """A window over whole partitions, worked out once for each partition and joined to its rows."""
    copy, names = copied(node.input)
    groups = Aggregate(copy, tuple(names[key] for key in node.partition), {node.column: node.item.renamed(names)})
    matches = all_of(call("same", key, names[key]) for key in node.partition)
    return keep(Join(node.input, groups, "inner", matches), node.columns)


def _counts_by_key(join: Join, side: Relation) -> tuple[Relation, Column, list[tuple[str, Expression, Column]]]:
    """A copy of one input of the join, counted by the values that the join equates.

    Gives the counts, their column, and for each equality its operator, the other input's value and the key.
    """
    (copy, names), keys, pairs = copied(side), dict[Column, Expression](), []
    for operator, left, right in equalities(join):
        ours, theirs = (left, right) if side is join.left else (right, left)
        value = substitute(ours, names)
        keys[key := value if isinstance(value, Column) else Column(value.type)] = value
        pairs.append((operator, theirs, key))
    if join.kind == "inner" or (side is join.right and join.kind != "full"):
        own = (part for part in conjuncts(join.condition) if columns_of(part) <= set(side.columns))
        copy = where(copy, (substitute(part, names) for part in own))
    matches = Column(INTEGER)
    return Aggregate(extend(copy, keys), tuple(keys), {matches: Aggregation("count")}), matches, pairs


def _is_grouped_by(node: Relation, columns: frozenset[Column]) -> bool:
    """Whether the rows are groups that those columns tell apart."""
    while isinstance(node, Project | Filter):
        if isinstance(node, Project):
            columns = frozenset(old for new, old in node.items.items() if new in columns and isinstance(old, Column))
        node = node.input
    return isinstance(node, Aggregate) and columns.issuperset(node.keys)

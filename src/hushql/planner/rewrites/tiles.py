"""Answers `ntile`, `percent_rank` and `cume_dist` across people, by comparing each row with released quantiles.

An exact rank depends on everybody's rows. Once the *cuts* between the tiles are public, a row's tile depends on that
row alone. So the window becomes an aggregate across people and a join with it, which are planned like any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial, reduce
from itertools import pairwise

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import all_of, call, cast, clamp, literal
from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, substitute
from hushql.algebra.relations import Aggregate, Join, Project, Query, Relation, Union, Window, extend, keep, walk
from hushql.algebra.rewrite import copied, pruned, rebuilt, with_inputs
from hushql.algebra.tables import values
from hushql.algebra.types import INTEGER, TEXT
from hushql.analysis.outline import Outline
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.planner.aggregates.cuts import Cut
from hushql.planner.aggregates.grids import Grid
from hushql.planner.aggregates.quantiles import NUDGE
from hushql.planner.plan import PublicData
from hushql.planner.rewrites.tile_bounds import MOST_CUTS, Tiling

MAX_TILES = 100

_FUNCTIONS = ("ntile", "percent_rank", "cume_dist")
_STEPS, _AMPLE_STEPS = 10, 100
"""A share that is not just compared with constants is told apart in this many steps."""
_CUT_WEIGHT, _MOST_WEIGHT = Fraction(3, 4), Fraction(4)
"""Of one cut, and of all the cuts of a window together."""
_AMPLE_FIGURES = 10
_MOST_EVENED = 20
"""The picks that give the rows left over to the first tiles grow with the square of their number."""


@dataclass(frozen=True, order=True)
class _Border:
    """A share that a row's own share can reach or, if `is_strict`, exceed."""

    share: Fraction
    is_strict: bool = False


def with_cuts(query: Query, public: PublicData, is_ample: bool) -> tuple[Query, list[Note]]:
    """The query with no such window across people, and the notes on those that it had."""
    if not any(_is_across_people(node, public) for node in walk(query.relation)):
        return query, []
    tiles = _Tiles(query, public, is_ample)
    return replace(query, relation=tiles.rewritten(query.relation)), tiles.notes


def _is_across_people(node: Relation, public: PublicData) -> bool:
    if not (isinstance(node, Window) and node.item.function in _FUNCTIONS and node.order):
        return False
    return (rows := public.facts(node.input)).private and not rows.identifying(node.partition)


class _Tiles:
    def __init__(self, query: Query, public: PublicData, is_ample: bool) -> None:
        self.notes: list[Note] = []
        self._public, self._is_ample = public, is_ample
        self._tilings: list[Tiling] = []
        self._query = replace(query, relation=pruned(query.relation, query.wanted))

    def rewritten(self, relation: Relation) -> Relation:
        def rule(node: Relation, inputs: list[Relation]) -> Relation:
            if isinstance(node, Window) and _is_across_people(node, self._public):
                return self._window(node, inputs[0])
            whole = with_inputs(node, inputs)
            if not isinstance(whole, Aggregate) or self._public.facts(node).private:
                return whole
            return next(filter(None, (each.bounded(whole) for each in self._tilings)), whole)

        return rebuilt(relation, rule)

    def _window(self, node: Window, rows: Relation) -> Relation:
        """`rows` is the window's input, rewritten."""
        borders, results = self._steps(node)
        if not borders:
            return extend(rows, {node.column: literal(results[0])})
        grid, position, ends = self._position(node)
        # The cuts need none of the other windows, so those of one SELECT do not wait for each other.
        source, names = copied(self.rewritten(pruned(node.input, columns_of(position, *node.partition))))
        cuts = {
            Column(INTEGER, f"the cuts of {node.column.label}"): self._cut(
                node, substitute(position, names), ends, each, len(borders)
            )
            for each in borders
        }
        released = Aggregate(source, tuple(names[key] for key in node.partition), dict(cuts), place=node.place)
        key = node.order[0]
        is_plain = node.item.function == "ntile" and key.column.type.numeric and not node.partition
        if is_plain and len(cuts) <= MOST_CUTS and not self._is_ample:
            self._tilings.append(Tiling(node.column, key.column, key.descending, released, grid))
        matches = all_of(call("same", key, names[key]) for key in node.partition)
        own, passed = Column(INTEGER), Column(INTEGER)
        joined = Join(extend(rows, {own: position}), released, "inner", matches, place=node.place)
        # A row is counted in its own cume_dist, and not in its own percent_rank.
        is_past = "le" if node.item.function == "cume_dist" else "lt"
        count = reduce(partial(call, "add"), (cast(call(is_past, cut, own), INTEGER) for cut in cuts))
        self._note(node)
        return keep(_looked_up(extend(joined, {passed: count}), passed, node.column, results), node.columns)

    def _steps(self, node: Window) -> tuple[list[_Border], list[int] | list[float]]:
        """The borders to measure, and the window's value for a row that is past none of them, one, two and so on."""
        if not any(node.column in each.columns for each in walk(self._query.relation)):
            return [], [1] if node.column.type == INTEGER else [0.0]
        if isinstance(tiles := node.item.setting, int):
            if tiles > MAX_TILES:
                reason = f"across people, ntile is past the limit of {MAX_TILES} tiles."
                raise QueryRefused(reason, "Use fewer, or compare percent_rank() with a constant.", node.place)
            return [_Border(Fraction(i, tiles)) for i in range(1, tiles)], list(range(1, tiles + 1))
        uses = set(_uses(node.column, self._query))
        borders = {each for each in uses if each and 0 < each.share < 1}
        if borders != uses:
            steps = _AMPLE_STEPS if self._is_ample else _STEPS
            borders |= {_Border(Fraction(i, steps), node.item.function == "cume_dist") for i in range(1, steps)}
            text = f"Across people, {node.item.function} is measured in {steps} steps, and gives the middle of each."
            self.notes.append(Note(text, NoteKind.APPROXIMATE))
        shares = [Fraction(0), *sorted(each.share for each in borders), Fraction(1)]
        return sorted(borders), [float((low + high) / 2) for low, high in pairwise(shares)]

    def _position(self, node: Window) -> tuple[Grid, Expression, tuple[int, int]]:
        """A grid, and a place on it that rises in the window's order and is never NULL, with that place's range."""
        key: SortKey = node.order[0]
        if key.column.type == TEXT:
            reason = f"across people, {node.item.function} cannot order text, since a cut would show someone's value."
            raise QueryRefused(reason, "Order by a number, a date or a time.", node.place)
        within = Outline(self._public.facts).add(node.input).range(key.column)
        grid = Grid.of(key.column.type, within)
        grid = replace(grid, figures=_AMPLE_FIGURES) if self._is_ample else grid
        low, high = grid.ends(within, self._public.fetch)
        position = clamp(grid.position(key.column), low, high)
        if key.descending:
            position, low, high = call("subtract", 0, position), -high, -low
        return grid, call("coalesce", position, low - 1 if key.nulls_first else high + 1), (low - 1, high + 1)

    def _cut(self, node: Window, position: Expression, ends: tuple[int, int], border: _Border, count: int) -> Cut:
        # A percent_rank is a share of one row fewer than there are.
        offset = (NUDGE if border.is_strict else -NUDGE) - border.share * (node.item.function == "percent_rank")
        is_evened = self._is_ample and node.item.function == "ntile" and count < _MOST_EVENED
        return Cut(
            "quantile_disc",
            position,
            setting=float(border.share),
            ends=ends,
            fraction=border.share,
            offset=offset,
            weight=min(_CUT_WEIGHT, _MOST_WEIGHT / count),
            tiles=count + 1 if is_evened else 0,
        )

    def _note(self, node: Window) -> None:
        text = (
            f"Across people, {node.item.function} compares each row with noisy quantiles, so a row near one may fall "
            "on either side. Equal values stay together"
            + (", whatever the later ORDER BY keys say" if node.order[1:] else "")
            + (", so tiles can differ in size or be empty." if node.item.function == "ntile" else ".")
        )
        self.notes.append(Note(text, NoteKind.APPROXIMATE))
        if node.partition:
            text = f"The rows of a partition that is too small to have its own {node.item.function} are left out."
            self.notes.append(Note(text, NoteKind.LEFT_OUT))


def _looked_up(rows: Relation, place: Column, column: Column, results: list[int] | list[float]) -> Relation:
    """The rows, each with the result at its place. That comes from a public table, and so is a public key."""
    key, value = place.twin(), column.twin()
    table = Aggregate(values([key, value], list(enumerate(results))), (key,), {column: Aggregation("min", value)})
    return Join(rows, table, "inner", call("eq", place, key))


def _uses(column: Column, query: Query) -> Iterator[_Border | None]:
    """Yields the border of each comparison of the column with a constant, and None for any other use."""
    names = {column}
    for node in walk(query.relation):
        reads = node.reads
        if isinstance(node, Project):
            names |= {new for new, old in node.items.items() if old in names}
            reads = tuple(each for each in reads if each not in names)
        elif isinstance(node, Union):
            reads = tuple(each for branch in node.branches for each in branch.columns)
        for each in reads:
            yield from _comparisons(each, names)
    if not names.isdisjoint(query.wanted):
        yield None


def _comparisons(value: Expression, names: set[Column]) -> Iterator[_Border | None]:
    match value:
        case Call("lt" | "le" as operator, (Column() as column, Literal(float(share)))) if column in names:
            yield _Border(Fraction(repr(share)), operator == "le")
        case Call("lt" | "le" as operator, (Literal(float(share)), Column() as column)) if column in names:
            yield _Border(Fraction(repr(share)), operator == "lt")
        case Call() if not names.isdisjoint(value.columns):
            for each in value.arguments:
                yield from _comparisons(each, names)
        case Column() if value in names:
            yield None

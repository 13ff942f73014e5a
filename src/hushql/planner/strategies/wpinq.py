"""wPINQ: joins scale rows' weights down, and a histogram of counts is taken by shaving."""

import math

from hushql.algebra.aggregates import Aggregation, Frame, SortKey
from hushql.algebra.build import call, present
from hushql.algebra.expressions import Column, Expression, can_inline, columns_of, conjuncts, substitute
from hushql.algebra.relations import Aggregate, Join, Project, Query, Relation, Scan, Union, Window, keep, walk, where
from hushql.algebra.rewrite import with_inputs
from hushql.algebra.types import INTEGER, WIDE
from hushql.analysis.facts import Analyzer, never_null
from hushql.analysis.frequencies import most_sharing
from hushql.core.request import Method
from hushql.core.units.stability import Stability, matched
from hushql.display.notes import Note, NoteKind
from hushql.planner.keys.domains import Fetch
from hushql.planner.strategies.capping import what_is_dropped
from hushql.planner.strategies.cuts import cut
from hushql.planner.strategies.strategy import BoundedRows, Rewritten, Strategy

_TWO_DRAWS = 1.65
"""The median size of the difference of two Laplace draws, over that of one."""
_WEIGHTED = (
    "joined rows are weighted. A one-to-one match counts as 1, and where m rows meet n on a key, "
    "each pair counts as 2 / (m + n)"
)


class Wpinq(Strategy):
    name = "wpinq"
    weighs_rows = True

    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        rows = cut(rows, facts, fetch)
        if math.inf in map(float, Stability(facts.catalog).of(rows).values()):
            return BoundedRows(rows, Method.WEIGHTED, what_is_dropped(rows, []), _WEIGHTED)
        return BoundedRows(rows, Method.STABLE, what_is_dropped(rows, []))

    def rewritten(self, query: Query, facts: Analyzer, raw: bool) -> Rewritten:
        """Shaves a result of the form SELECT n, COUNT(*) FROM (SELECT COUNT(…) AS n … GROUP BY key) GROUP BY n."""
        above: list[Relation] = []
        node = query.relation
        while not isinstance(node, Aggregate) and len(node.inputs) == 1:
            above, node = [node, *above], node.inputs[0]
        counted = _counted(node) if isinstance(node, Aggregate) and facts(node.input).private else None
        pieces = counted and _pieces(*counted, facts)
        if not (pieces and isinstance(node, Aggregate)):
            return Rewritten(query)
        rows, differs = pieces
        node = _histogram(node, rows, int(bool(differs)), raw)
        if most_sharing(rows, rows.columns, facts, nulls=True) == math.inf:
            # These keys are discovered, and so are shown only if they have rows.
            node = where(node, [call("lt", 0, node.columns[-1])])
        for each in above:
            node = with_inputs(each, [node])
        note = Note("A count that is not shown is included in the next lower one.", NoteKind.APPROXIMATE)
        return Rewritten(Query(node, query.outputs, query.order), [note], differs, _TWO_DRAWS)


def _counted(histogram: Aggregate) -> tuple[Aggregate, Expression | None] | None:
    """The grouping whose counts this is a histogram of, and what it counts."""
    if len(histogram.keys) != 1 or set(histogram.items.values()) != {Aggregation("count")}:
        return None
    key: Expression = histogram.keys[0]
    node = histogram.input
    while isinstance(node, Project) and can_inline(node.items, key):
        key, node = substitute(key, node.items), node.input
    if not (isinstance(node, Aggregate) and node.keys and isinstance(key, Column) and key in node.items):
        return None
    item = node.items[key]
    return (node, item.argument) if item.function == "count" and not item.distinct else None


def _pieces(groups: Aggregate, argument: Expression | None, facts: Analyzer) -> tuple[Relation, str] | None:
    """A row of keys for each row that is counted. For a left join there is one more for each left row instead."""
    join = groups.input
    if not any(isinstance(node, Join) for node in walk(join)):
        plain = argument is None or never_null(argument, facts(join).required)
        return (keep(join, groups.keys), "") if plain else None
    if not (isinstance(join, Join) and join.kind == "left" and isinstance(join.left, Scan)):
        return None
    partners = {a: b for a, b, nulls in matched(join) if not nulls}
    own = [part for part in conjuncts(join.condition) if columns_of(part) <= set(join.right.columns)]
    on_keys = partners.keys() == set(groups.keys) and len(own) + len(partners) == len(conjuncts(join.condition))
    if not (on_keys and isinstance(argument, Column) and argument in join.right.columns):
        return None
    theirs = [partners[key] for key in groups.keys]
    right = where(join.right, [*own, *map(present, (argument, *theirs))])
    branches = keep(join.left, groups.keys), Project(right, {each.twin(): each for each in theirs})
    labels = (" and ".join(each.label for each in side) for side in (theirs, groups.keys))
    differs = "it is right only if every {} has exactly one matching {}".format(*labels)
    return Union(tuple(key.twin() for key in groups.keys), branches), differs


def _histogram(node: Aggregate, rows: Relation, extra: int, raw: bool) -> Relation:
    """Numbers each key's rows, and counts the keys that reach each number.

    One more row adds to one of those counts. The keys with exactly n rows reach n, but not n + 1.
    """
    (key,) = node.keys
    piece, reach, beyond = Column(INTEGER, key.label), Column(INTEGER, next(iter(node.items)).label), Column(WIDE)
    shaved = Window(rows, piece, Aggregation("row_number"), rows.columns)
    counts = Aggregate(shaved, (piece,), {reach: Aggregation("count")}, place=node.place)
    paired = Window(counts, beyond, Aggregation("sum", reach), (), (SortKey(piece),), Frame("rows", 1, 1))
    exactly = call("subtract", reach, call("coalesce", beyond, 0))
    shown = exactly if raw else call("greatest", exactly, 0)
    return Project(paired, {key: call("subtract", piece, extra), **dict.fromkeys(node.items, shown)})

"""A few groups chosen by noisy selection, and only then measured."""

import math
from dataclasses import replace
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Join, Project, Relation, keep
from hushql.algebra.rewrite import copied
from hushql.analysis.frequencies import most_owned
from hushql.core.request import CellsAbove, DistinctCount, KeyList, Selection, TopCells
from hushql.display.notes import NoteKind
from hushql.planner.aggregates.groups import SIFTED, Groups, Needs
from hushql.planner.aggregates.measures import Measures
from hushql.planner.aggregates.releases import Chosen, Release
from hushql.planner.keys.lists import public_keys, size
from hushql.planner.keys.related import RelatedKeys
from hushql.planner.requested import Requested, requested_in
from hushql.planner.rewrites.cutoffs import Cutoff
from hushql.planner.work import Work

_SHARE = Fraction(7, 10)
"""Of epsilon, for the choice, when values are shown too."""
_NEGLIGIBLE = 0.01
"""A histogram with less noise than this chooses rightly, and breaks ties as the query says."""
_MAX_WORK = 5_000_000
"""Candidates times choices."""


class Selected(Groups):
    """The chosen groups. Those that were chosen for an inner use have been sifted already."""


def score_of(item: Aggregation, label: str, measures: Measures) -> TopCells | None:
    """A choice of the one cell in which the aggregate is highest, or None if it cannot serve as a score."""
    least: Fraction | None = Fraction(0)
    if item.function == "count" and not item.distinct:
        measures.add_counts([item.argument], label)
        total = measures.count(item.argument).total
    elif item.function == "count" and item.argument is not None:
        total = measures.distinct(item.argument, label).total
    elif item.function == "sum" and item.argument is not None and not item.distinct:
        total, least = measures.sum(item.argument, label).total, measures.range(item.argument).low
    else:
        return None
    if next(iter(total.parts.values())).function == "max":
        total = replace(total, bound=Fraction(1), epsilon=Fraction(1))
    if isinstance(total, DistinctCount):
        return None
    return TopCells(
        total.purpose, total.parts, total.bound, total.epsilon, count=1, floored=least is not None and least >= 0
    )


def selected(node: Aggregate, cutoff: Cutoff, inner: bool, work: Work) -> Selected | None:
    """Plans the groups as a noisy selection, or gives None where a noisy histogram is likely to do better.

    A histogram's noise grows with the number of groups that one owner touches, and a selection's with the number
    that it chooses. Unless the policy limits the first, it is taken to be the square root of the number of groups.
    """
    measures = Measures(node.input, node.keys, work.facts, work.by_row(node.input))
    score = score_of(node.items[cutoff.column], cutoff.column.label, measures)
    # In an inner use a group with no rows must not count, and its score of 0 would push out negative ones.
    if score is None or measures.one_cell_each or (inner and not score.floored):
        return None
    # So it would in any use, if no score can be above 0.
    item = node.items[cutoff.column]
    highest = measures.range(item.reads[0]).high if item.function == "sum" else None
    if highest is not None and highest <= 0:
        return None
    related = RelatedKeys(node.input, node.keys, work.facts, work.fetch)
    lists = related.listed(public_keys(measures.outline, node.keys, None, work.fetch))
    touched = min(math.sqrt(size(lists)), most_owned(node.input, work.facts))
    items = {column: item for column, item in node.items.items() if cutoff.shown or column is not cutoff.column}
    cost = cutoff.count * (1 if score.floored else 2) / (_SHARE if items or inner else 1)
    listed = sum(len(each.columns) for each in lists) == len(node.keys)
    if (
        not listed
        or touched <= cost
        or touched < _NEGLIGIBLE * float(work.epsilon)
        or size(lists) * cutoff.count > _MAX_WORK
    ):
        return None
    wanted = (
        f"the top {cutoff.count:,}"
        if cutoff.threshold is None
        else f"up to {cutoff.count:,} groups above the threshold"
    )
    selection: Selection = replace(score, purpose=f"choosing {wanted} by {score.purpose}", count=cutoff.count)
    if cutoff.threshold is not None:
        scored = (selection.purpose, score.parts, score.bound, score.epsilon)
        selection = CellsAbove(*scored, count=cutoff.count, floored=score.floored, threshold=cutoff.threshold)
    chosen = work.request(node.input, lists, [], selection=selection)
    # Only the order of these values is used.
    ranked: dict[Column, Expression] = (
        {} if cutoff.shown else {cutoff.column: cast(call("subtract", 0, selection.rank_column), cutoff.column.type)}
    )
    if not (items or inner):
        return Selected([chosen.request], Project(chosen, {**{key: key for key in node.keys}, **ranked}))

    def measure(choice: Requested) -> Groups:
        source, names = copied(choice)
        keys = KeyList(node.keys, keep(source, [names[key] for key in node.keys]))
        return Release(replace(node, items=items), Needs(sift=inner), work, chosen=Chosen(keys, cutoff.count)).groups()

    # The choice's weight follows from that of the values, so they are planned once just to be weighed.
    weight = (_weight(measure(chosen).shown) - _weight(chosen)) * _SHARE / (1 - _SHARE)
    chosen = replace(chosen, request=chosen.request.scaled(weight / chosen.request.cost.epsilon))
    values = measure(chosen)
    work.note(
        NoteKind.CHOSEN_BY_NOISE,
        "The chosen groups were measured afresh, so their values need not agree with the choice.",
    )
    measured = values.sifted or values.shown
    if values.sifted:
        work.note(NoteKind.LEFT_OUT, SIFTED)
    if cutoff.shown:
        return Selected(values.requests, measured)
    ranks, names = copied(Project(chosen, {**{key: key for key in node.keys}, **ranked}))
    both = Join(measured, ranks, "inner", all_of(call("same", key, names[key]) for key in node.keys))
    return Selected(
        values.requests, Project(both, {**{c: c for c in measured.columns}, cutoff.column: names[cutoff.column]})
    )


def _weight(relation: Relation) -> Fraction:
    """The sum of the weights of all the requests behind a relation."""
    return sum((each.cost.epsilon for each in {use.request for use in requested_in(relation)}), Fraction())

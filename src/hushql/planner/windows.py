"""Windows over released groups, some of which may have been left out although they hold rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Join, Limit, Relation, Released, Window, walk
from hushql.analysis.outline import Outline
from hushql.display.notes import NoteKind
from hushql.planner.keys.adjacency import without_gaps
from hushql.planner.plan import Output
from hushql.planner.work import Work

LOSES_NONE = 10**6
"""From about this epsilon a group is left out only if it has no rows, so that a gap is plain SQL's too."""


def compares_groups(window: Window) -> bool:
    """Whether it sets one group against others, as `lag`, a rank or a moving average does. A running total does not."""
    return window.item.function != "sum" or bool(window.frame.start or window.frame.end)


def compared_releases(outputs: Iterable[Output]) -> set[int]:
    """The positions of the releases whose groups a window compares."""
    nodes = walk(*(each.query.relation for each in outputs))
    windows = (node for node in nodes if isinstance(node, Window) and compares_groups(node))
    return {node.index for node in walk(*windows) if isinstance(node, Released)}


def over_shown_groups(
    asked: Window, window: Window, incomplete: Mapping[Aggregate, Collection[Column]], work: Work
) -> Relation:
    """The window over released groups, made safe against those that are missing, with a note if any may be.

    `incomplete` has, for each aggregate that was released, the keys of which some values may have been left out.
    """
    if work.epsilon >= LOSES_NONE or work.facts(window).private:
        return window
    outline = Outline(work.facts).add(asked.input)
    order = {outline.inlined(key.column) for key in asked.order}
    missing = set()
    for node in _deciding_rows(asked.input):
        if isinstance(node, Aggregate):
            missing |= {outline.inlined(key) for key in incomplete.get(node, ())}
        elif isinstance(node, Limit):
            # A LIMIT passes over the groups that it cannot tell from empty.
            missing |= order.intersection(outline.inlined(key.column) for key in node.order)
    if missing <= set(map(outline.inlined, asked.partition)):
        return window
    work.note(
        NoteKind.LEFT_OUT, "A window sees only the groups that are shown. Its totals and ranks skip any that are not."
    )
    if guarded := without_gaps(window, outline):
        work.note(
            NoteKind.LEFT_OUT,
            "A window gives NULL where it would reach across a period that is not shown, since that may only be small. "
            "A range in WHERE, or the policy's `values`, can list every period.",
        )
    return guarded or window


def _deciding_rows(node: Relation) -> Iterator[Relation]:
    """The node, and those below it from which a missing row can take a row of its own away."""
    yield node
    keeps_left = isinstance(node, Join) and node.kind in ("left", "anti", "mark")
    for each in node.inputs[:1] if keeps_left else node.inputs:
        yield from _deciding_rows(each)

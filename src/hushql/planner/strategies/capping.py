"""Chooses which caps to enforce. Each lowers a frequency, but can drop rows and adds to the stability itself."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hushql.algebra.expressions import Column, in_order
from hushql.algebra.relations import Capped, Join, Relation, walk
from hushql.algebra.rewrite import with_inputs
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import most_sharing
from hushql.core.units.stability import Measure, Stability
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.planner.strategies.cuts import Undeclared


def declared_caps(rows: Relation, facts: Analyzer) -> Iterator[Capped]:
    """Every cap that the policy says the cut rows already meet."""
    for node in walk(rows):
        if isinstance(node, Capped) and node.keys is None:
            for key in dict.fromkeys([*((c,) for c in node.columns), *map(in_order, facts(node.input).keys)]):
                if (limit := most_sharing(node.input, key, facts)) < math.inf:
                    yield Capped(node, key, int(limit))


def _with_caps(node: Relation, caps: Sequence[Capped]) -> Relation:
    """The rows with each cap placed over the relation that is that cap's input."""
    result = with_inputs(node, [_with_caps(each, caps) for each in node.inputs])
    for cap in caps:
        result = replace(cap, input=result) if cap.input is node else result
    return result


def fewest_caps(
    rows: Relation, caps: Sequence[Capped], facts: Analyzer, measure: Measure | None = None
) -> tuple[Relation, list[Capped]]:
    """The rows under those of the caps without which the stability would be greater, and those caps."""

    def stability(chosen: Sequence[Capped]) -> float:
        return float(max(Stability(facts.catalog, measure).of(_with_caps(rows, chosen)).values()))

    kept = sorted(caps, key=lambda cap: (-cap.limit, -len(cap.keys or ())))
    least = stability(kept)
    if least == math.inf:
        raise _unbounded(_with_caps(rows, kept), facts)
    for cap in list(kept):
        others = [each for each in kept if each is not cap]
        if (without := stability(others)) <= least:
            kept, least = others, without
    return _with_caps(rows, kept), kept


def _unbounded(rows: Relation, facts: Analyzer) -> QueryRefused:
    def is_bounded(node: Relation, known: Sequence[Column] | None = None) -> bool:
        def measure(_: Capped, column: Column, nulls: bool) -> float:
            return 1 if not nulls and (known is None or column in known) else math.inf

        return math.inf not in map(float, Stability(facts.catalog, measure).of(node).values())

    if not is_bounded(rows):
        joins = (node for node in walk(rows) if isinstance(node, Join) and not is_bounded(node))
        return QueryRefused(
            "one row could match any number of others here.",
            "Join on equal columns, or group one side by them first.",
            next((join.place for join in joins), None),
        )
    needed = [
        column for node in walk(rows) if isinstance(node, Capped) and node.keys is None for column in node.columns
    ]
    for column in list(needed):
        if is_bounded(rows, others := [each for each in needed if each is not column]):
            needed = others
    return Undeclared(
        "any number of rows could share a key of this join.", list(dict.fromkeys(c.label for c in needed))
    )


def named(cap: Capped) -> str:
    return " and ".join(column.label for column in cap.keys or ()) or "the filtered key"


def what_is_dropped(rows: Relation, caps: Sequence[Capped]) -> list[Note]:
    limits = [f"{cap.limit:,} for each {named(cap)}" for cap in caps]
    limits += [
        f"{node.limit:,} for each person"
        for node in walk(rows)
        if isinstance(node, Capped) and node.keys is None and node.limit > 1
    ]
    listed = "; ".join(dict.fromkeys(limits))
    note = Note(f"If the data breaks the policy's limits ({listed}), rows are left out.", NoteKind.LEFT_OUT)
    return [note] if limits else []

"""Tells the analyst where an answer rests on the policy's `one_person_per`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hushql.algebra.relations import Aggregate, Join, Relation, Window, walk
from hushql.analysis.facts import Analyzer, Facts, same_owner
from hushql.analysis.one_person import OnePersonPer, whole_key
from hushql.analysis.propagation import Identifier
from hushql.display.notes import Note, NoteKind


def reliance_notes(rows: Iterable[Relation], facts: Analyzer) -> list[Note]:
    """A note if a join, a group or a window in the rows keeps to one person only by that declaration."""
    labels = {label for node in walk(*rows) for label in _relied_on(node, facts)}
    if not labels:
        return []
    keys = " or ".join(sorted(str(label.key) for label in labels))
    text = f"The policy says that rows which share {keys} are one person's. "
    text += "Rows of different people are never matched or grouped by it"
    if any(label.has_row_owners for label in labels):
        text += ", and each row that names nobody counts as a different person"
    return [Note(f"{text}.", NoteKind.LEFT_OUT)]


def _relied_on(node: Relation, facts: Analyzer) -> Iterator[OnePersonPer]:
    if isinstance(node, Aggregate | Window):
        found = facts(node.input).identifying(node.keys if isinstance(node, Aggregate) else node.partition)
        if all(map(_declared, found)):
            yield from filter(None, map(_declared, found))
    elif isinstance(node, Join):
        left, right = facts(node.left), facts(node.right)
        if not same_owner(_without_declared(left), _without_declared(right), node.condition):
            for own, other in ((left, right), (right, left)):
                for each in own.identifiers:
                    label = _declared(each)
                    if label and same_owner(replace(own, identifiers=frozenset([each])), other, node.condition):
                        yield label


def _declared(identifier: Identifier) -> OnePersonPer | None:
    label, _ = whole_key(*identifier)
    return label if isinstance(label, OnePersonPer) else None


def _without_declared(facts: Facts) -> Facts:
    return replace(facts, identifiers=frozenset(each for each in facts.identifiers if not _declared(each)))

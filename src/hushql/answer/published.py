"""What an answer says about the published tables that it reads."""

from dataclasses import dataclass

from hushql.algebra.relations import Query, Values, walk
from hushql.display.notes import Note, NoteKind


@dataclass(frozen=True, eq=False)
class PublishedRows(Values):
    """The rows of a published answer. To the planner, the core and the engines they are like any other `Values`."""

    notes: tuple[Note, ...]


def published_notes(asked: Query) -> list[Note]:
    nodes = (node for node in walk(asked.relation) if isinstance(node, PublishedRows))
    return list(dict.fromkeys(note for node in nodes for note in node.notes))


def with_published(notes: list[Note], asked: Query) -> list[Note]:
    """An answer's notes, and those of the published tables that it reads. With any of those it is not called exact."""
    added = published_notes(asked)
    return [*(note for note in notes if not (added and note.kind is NoteKind.EXACT)), *added]

"""A note that goes with an answer. Its words are for people, and its kind is for programs."""

from enum import StrEnum, auto
from typing import Self


class NoteKind(StrEnum):
    EXACT = auto()
    """The answer reads only public tables."""
    DIFFERENT_QUESTION = auto()
    MOSTLY_NOISE = auto()
    TOO_FEW_PEOPLE = auto()
    OVERCLIPPED = auto()
    """Clipping probably cost more than the noise."""
    BOUND = auto()
    """A limit on what one person or one value adds."""
    LEFT_OUT = auto()
    """Some rows or groups may be missing."""
    NOT_IN_PARTS = auto()
    """The groups that are shown need not add up to their total."""
    CHOSEN_BY_NOISE = auto()
    APPROXIMATE = auto()
    """A value is an estimate or is rounded, or its interval does not cover all of its error."""
    DELTA = auto()
    NOT_STORED = auto()
    REUSED = auto()
    """The answer was measured earlier, and nothing was spent on it now."""
    PUBLISHED = auto()
    """The answer reads a published table, whose values are not the exact truth."""
    TARGET_MET = auto()
    """The answer is as accurate as `within` asked."""
    TARGET_MISSED = auto()
    OTHER = auto()


class Note(str):
    """A sentence with a `kind`. It is a string in every other way."""

    kind: NoteKind

    def __new__(cls, text: str, kind: NoteKind = NoteKind.OTHER) -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note

"""What every form of a report says about itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hushql.display.notes import Note, NoteKind

if TYPE_CHECKING:
    from hushql.answer.report import Report

WHY_NOISE = (
    "These figures come from data about people. Random noise was added to them, so that they reveal almost nothing "
    "about any one person. This is called differential privacy."
)
WHAT_INTERVALS_MEAN = (
    "A noisy figure comes with an interval, which shows how far off it may be. About 95 in every 100 intervals hold "
    "the true value. Where two intervals overlap widely, the difference between their figures may be only noise."
)


def heading(name: str) -> str:
    """A name such as revenue_by_month, as words."""
    words = " ".join(name.replace("_", " ").split()) or name
    return words[:1].upper() + words[1:]


def receipt(report: Report) -> str:
    """When the report was measured, and what it cost."""
    when = f"{report.time.day} {report.time:%B %Y at %H:%M} UTC"
    if report.id is None and report.has_note(NoteKind.PUBLISHED):
        return f"Made on {when}. It reads only published and public tables, so it was free."
    if report.id is None:
        return f"Made on {when}. It reads only public tables, so it is exact and was free."
    cost = f"epsilon {report.epsilon:g}" + f" and delta {report.delta:g}" * bool(report.delta)
    return f"Measured on {when}. This is answer {report.id} in the ledger, and its whole privacy cost was {cost}."


def gathered_notes(report: Report) -> dict[Note, list[str]]:
    """Each note once, with the names of the answers that have it."""
    gathered: dict[Note, list[str]] = {}
    for name, result in report.items():
        for note in result.notes:
            gathered.setdefault(note, []).append(name)
    return gathered


def note_lines(report: Report) -> list[str]:
    """Each note once, after the names of its answers unless it holds for them all."""
    gathered = gathered_notes(report)
    return [note if len(names) == len(report) else f"{', '.join(names)}: {note}" for note, names in gathered.items()]

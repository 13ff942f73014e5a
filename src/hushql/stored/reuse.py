"""Gives the stored answer to a question that was asked before."""

from dataclasses import replace

from hushql.answer.result import Result
from hushql.core.ledger.ledger import Payment
from hushql.display.notes import Note, NoteKind
from hushql.display.text import moment_text


def stored_answer(payment: Payment, digest: str, columns: list[str]) -> Result | None:
    """The payer's latest answer to the question, at no cost. `columns` spells the names as this query does."""
    if (found := payment.earlier(digest)) is None:
        return None
    first = Result.from_stored(payment.answer(found.id))
    cost = f"epsilon {first.epsilon:g}" + f" and delta {first.delta:g}" * bool(first.delta)
    note = Note(
        f"This is the stored answer {found.id}, which was measured on {moment_text(found.time)} for {cost}. "
        "It does not show later changes to the data.",
        NoteKind.REUSED,
    )
    return replace(first, columns=columns, epsilon=0.0, delta=0.0, notes=[note, *first.notes])

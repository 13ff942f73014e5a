"""An answer as an HTML table, in which every text is escaped."""

from collections.abc import Sequence
from html import escape

from hushql.algebra.types import Value
from hushql.display.text import cell_text, inert, legends

MAX_ROWS = 200


def html_table(
    columns: Sequence[str],
    rows: Sequence[Sequence[Value]],
    intervals: Sequence[Sequence[Sequence[Value] | None]],
    has_noise: Sequence[bool],
    marks: Sequence[str],
    notes: Sequence[str],
) -> str:
    lines = [f"<tr>{''.join(f'<th>{html_text(name)}</th>' for name in columns)}<th></th></tr>"]
    for row, spans, mark in zip(rows[:MAX_ROWS], intervals, marks, strict=False):
        cells = map(cell_text, row, spans, has_noise)
        texts = (
            html_text(text) + f' <span style="opacity: 0.6">{html_text(span)}</span>' * bool(span)
            for text, span in cells
        )
        lines.append(f"<tr>{''.join(f'<td>{text}</td>' for text in texts)}<td>{mark}</td></tr>")
    cut = [f"The first {MAX_ROWS} of {len(rows):,} rows are shown."] * (len(rows) > MAX_ROWS)
    remarks = "<br>".join(map(html_text, [*cut, *legends(marks), *notes]))
    # These classes stop MathJax from reading text between dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><thead>{lines[0]}</thead>'
        f"<tbody>{''.join(lines[1:])}</tbody></table><p><small>{remarks}</small></p></div>"
    )


def html_text(text: str) -> str:
    """The text on one line, with markup and control characters escaped."""
    return escape(inert(text))

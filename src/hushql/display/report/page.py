"""A report as one web page for a reader who knows nothing of privacy. It has no script and loads nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime, time
from importlib.resources import files
from typing import TYPE_CHECKING

from hushql.display.notebook import html_text
from hushql.display.notes import Note, NoteKind
from hushql.display.plot.inline import inline_svg
from hushql.display.plot.values import number
from hushql.display.report.wording import WHAT_INTERVALS_MEAN, WHY_NOISE, gathered_notes, heading, receipt
from hushql.display.text import cell_text, legends, marks_of

if TYPE_CHECKING:
    from hushql.answer.report import Report
    from hushql.answer.result import Result

MAX_ROWS = 1000
_SHORT_ROWS = 25
"""On a screen, a table with more rows than this scrolls."""
_MOST_FIGURES = 8
"""An answer of one row is shown as large figures, if it has no more columns than this."""
_WARNINGS = (NoteKind.MOSTLY_NOISE, NoteKind.DIFFERENT_QUESTION, NoteKind.TOO_FEW_PEOPLE, NoteKind.OVERCLIPPED)
"""These notes stand above each answer that has them, however many do."""


def page(report: Report, title: str) -> str:
    shared = [note for note, names in gathered_notes(report).items() if len(names) > 1 and note.kind not in _WARNINGS]
    footnotes = {note: place for place, note in enumerate(shared, 1)}
    links = {name: f'<a href="#answer-{i}">{html_text(heading(name))}</a>' for i, name in enumerate(report, 1)}
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{html_text(title)}</title>",
        f"<style>\n{(files('hushql.display.report') / 'page.css').read_text('utf-8')}</style>\n</head>\n<body>",
        f'<header><h1>{html_text(title)}</h1><p class="soft">{html_text(receipt(report))}</p></header>',
        *_introduction(report, links),
        "<main>",
        *(line for place, name in enumerate(report, 1) for line in _section(report, name, place, footnotes)),
        "</main>",
    ]
    if footnotes:
        items = "".join(f'<li id="note-{place}">{html_text(note)}</li>' for note, place in footnotes.items())
        lines.append(f'<footer><h2>Notes</h2><ol class="soft">{items}</ol></footer>')
    return "\n".join([*lines, "</body>\n</html>\n"])


def _introduction(report: Report, links: Mapping[str, str]) -> Iterator[str]:
    if report.id is not None:
        yield f'<aside class="reading"><h2>How to read this report</h2><p>{WHY_NOISE}</p><p>{WHAT_INTERVALS_MEAN}'
        yield 'For example, <span class="whole">1,200 ± 50</span> and'
        yield '<span class="whole">1,200 (1,150 to 1,250)</span> mean the same.</p></aside>'
    if weak := [links[name] for name, result in report.items() if result.has_note(NoteKind.MOSTLY_NOISE)]:
        which = "any answer here" if len(weak) == len(report) > 1 else ", ".join(weak)
        yield f'<p class="warning"><strong>Mostly noise.</strong> Do not base a decision on {which}.</p>'
    if len(report) > 3:
        yield f"<nav><ol>{''.join(f'<li>{link}</li>' for link in links.values())}</ol></nav>"


def _section(report: Report, name: str, place: int, footnotes: Mapping[Note, int]) -> Iterator[str]:
    result = report[name]
    are_figures = len(result.rows) == 1 and len(result.columns) <= _MOST_FIGURES
    kind = ' class="brief"' * (are_figures and len(result.columns) == 1)
    yield f'<section id="answer-{place}"{kind}><h2>{html_text(heading(name))}</h2>'
    yield from (f'<p class="warning">{html_text(note)}</p>' for note in result.notes if note.kind in _WARNINGS)
    marks = marks_of(result.noisy, result.estimated)[:MAX_ROWS]
    if are_figures:
        yield _figures(result, name, marks[0])
    elif result.rows:
        yield '<div class="views">'
        if drawn := inline_svg(result, f"chart-{place}-"):
            picture, caption = drawn
            yield f"<figure>{picture}"
            yield f'<figcaption class="soft">{html_text(" ".join(caption))}</figcaption></figure>'
        yield f"{_table(result, marks)}</div>"
    remarks = "".join(f"<li>{each}</li>" for each in _remarks(result, marks, footnotes))
    yield f'<ul class="soft">{remarks}</ul>' * bool(remarks)
    sql = "\n".join(map(html_text, report.queries[name].expandtabs(4).strip().splitlines()))
    yield f'<details class="soft"><summary>SQL</summary><pre>-- name: {html_text(name)}\n{sql}</pre></details>'
    yield "</section>"


def _remarks(result: Result, marks: list[str], footnotes: Mapping[Note, int]) -> Iterator[str]:
    if not result.rows:
        yield "This answer has no rows."
    if len(result.rows) > MAX_ROWS:
        yield f"The table has the first {MAX_ROWS:,} of {len(result.rows):,} rows. A workbook of this report has more."
    yield from legends(marks)
    if any(None in row for row in result.labelled_rows[:MAX_ROWS]):
        yield "NULL means that there is no value, or that none could be measured."
    yield from (html_text(note) for note in result.notes if note.kind not in _WARNINGS and note not in footnotes)
    if cited := sorted(footnotes[note] for note in result.notes if note in footnotes):
        yield f"See note{'s' * (len(cited) > 1)} " + ", ".join(f'<a href="#note-{i}">{i}</a>' for i in cited) + "."


def _cells(result: Result, column: int) -> list[tuple[str, str]]:
    """Each row's value and interval, as HTML. Times that are all at midnight are shown as dates."""
    values = [row[column] for row in result.labelled_rows[:MAX_ROWS]]
    if all(each.time() == time() for each in values if isinstance(each, datetime)):
        values = [each.date() if isinstance(each, datetime) else each for each in values]
    texts = (
        cell_text(value, spans[column], result.has_noise[column])
        for value, spans in zip(values, result.intervals, strict=False)
    )
    return [(html_text(text), html_text(span)) for text, span in texts]


def _figures(result: Result, query: str, mark: str) -> str:
    """A lone figure that is named after its query needs no label under the heading."""
    hidden = " hidden" * (result.columns == [query])
    cells = [_cells(result, column)[0] for column in range(len(result.columns))]
    items = (
        f'<div><dt{hidden}>{html_text(name)}</dt><dd>{text} <span class="interval">{span} {mark}</span></dd></div>'
        for name, (text, span) in zip(result.columns, cells, strict=True)
    )
    return f'<dl class="figures{" faint" * bool(mark)}">{"".join(items)}</dl>'


def _table(result: Result, marks: list[str]) -> str:
    """An interval has a cell of its own beside its value, so that the values' digits line up."""
    head, columns = [], []
    for column, name in enumerate(result.columns):
        cells = _cells(result, column)
        kind = ' class="number"' * any(number(row[column]) is not None for row in result.rows)
        head.append(f'<th scope="col"{kind}>{html_text(name)}</th>')
        columns.append([f"<td{kind}>{text}</td>" for text, _ in cells])
        if any(span for _, span in cells):
            head.append('<th scope="col" class="interval">95% interval</th>')
            columns.append([f'<td class="interval">{span}</td>' for _, span in cells])
    if any(marks):
        # The marks come first, so that they stay in sight on a narrow screen.
        head.insert(0, "<td></td>")
        columns.insert(0, [f"<td>{mark}</td>" for mark in marks])
    subtotals = result.subtotal[:MAX_ROWS] or [False] * len(marks)
    rows = (
        f'<tr class="{"faint " * bool(mark)}{"subtotal" * is_subtotal}">{"".join(cells)}</tr>'
        for mark, is_subtotal, *cells in zip(marks, subtotals, *columns, strict=True)
    )
    body = "\n".join(rows)
    is_long = len(marks) > _SHORT_ROWS
    hint = f'<p class="soft hint">Scroll the table for all {len(marks):,} rows.</p>' * is_long
    return (
        f'<div><div class="rows{" long" * is_long}" tabindex="0"><table><thead><tr>{"".join(head)}</tr></thead>\n'
        f"<tbody>{body}</tbody></table></div>{hint}</div>"
    )

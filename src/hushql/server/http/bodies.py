"""The JSON bodies of the routes' responses."""

import math
from dataclasses import asdict
from typing import Any, Literal

from hushql.answer.explanation import Explanation
from hushql.answer.report import Answer, Report
from hushql.answer.result import Result
from hushql.answer.split import ReportExplanation
from hushql.answer.synthetic import SyntheticTable
from hushql.display.plot.charts import separate_panels
from hushql.display.spreadsheet import result_csv
from hushql.display.text import cell_text, inert, legends, marks_of
from hushql.errors import Error
from hushql.planner.strategies import MECHANISMS
from hushql.server.examples import Example, spelt_table
from hushql.sql.words import FUNCTION_NAMES, spelt
from hushql.stored.listing import TableInfo
from hushql.within.target import width_of

ReportForm = Literal["json", "stored", "shown", "drawn"]
Form = Literal[ReportForm, "typed"]
_SHOWN_ROWS = 1000
_DRAWN_ANSWERS = 24
"""A report's later answers get no chart, since each takes a while to draw."""
_SYNTHETIC_ROWS = 100_000
"""The most that the server draws. A client that asks for the stored model draws any number by itself."""
_NEWER_FIELDS = ("types", "note_kinds", "has_noise", "rolled_up", "subtotal", "expected_errors", "people_needed")
"""The client of version 0.1 fails on a field that it does not know."""


def answer_body(answer: Answer, form: Form) -> dict[str, Any]:
    if isinstance(answer, Result):
        return result_body(answer, form)
    if form == "typed":
        raise Error(
            f"Answer {answer.id} is a {'report' if isinstance(answer, Report) else 'synthetic table'}, "
            "which the client of version 0.1 cannot read. "
            "Upgrade hushql, or open it from the console's history."
        )
    if isinstance(answer, SyntheticTable):
        if form == "json":
            return answer.to_dict(_SYNTHETIC_ROWS)
        return answer.to_stored() if form == "stored" else result_body(answer.as_result(_SHOWN_ROWS), "shown")
    if form in ("shown", "drawn"):
        answers = {
            name: result_body(each, form if place < _DRAWN_ANSWERS else "shown")
            for place, (name, each) in enumerate(answer.items())
        }
        return answer.to_dict() | {"answers": answers}
    return answer.to_stored() if form == "stored" else answer.to_dict()


def result_body(result: Result, form: Form) -> dict[str, Any]:
    if form == "typed":
        # The client of version 0.1 asks for this form.
        return {name: value for name, value in result.to_stored().items() if name not in _NEWER_FIELDS}
    if form == "drawn":
        return result_body(result, "shown") | {"charts": separate_panels(result), "relative_error": _error_of(result)}
    if form != "shown":
        return result.to_stored() if form == "stored" else result.to_dict()
    marks, rows = marks_of(result.noisy, result.estimated), result.labelled_rows[:_SHOWN_ROWS]
    cells = [
        list(map(cell_text, row, spans, result.has_noise)) for row, spans in zip(rows, result.intervals, strict=False)
    ]
    shown = {"columns": list(map(inert, result.columns)), "cells": cells, "marks": marks, "legends": legends(marks)}
    return {**result.to_dict(), "shown": shown, "csv": result_csv(result)}


def _error_of(result: Result) -> float | None:
    """The median half-width over the value, as `within` judges it, if that is finite."""
    places = [place for place in range(len(result.columns)) if any(row[place] for row in result.intervals)]
    return width if math.isfinite(width := width_of(result, places)) else None


def explanation_body(plan: Explanation | ReportExplanation, for_first_client: bool) -> dict[str, Any]:
    return {name: value for name, value in plan.to_dict().items() if not (for_first_client and name in _NEWER_FIELDS)}


def schema_body(tables: list[TableInfo]) -> dict[str, Any]:
    return {"tables": [each.to_dict() for each in tables]}


def words_body(tables: list[TableInfo]) -> dict[str, Any]:
    """The schema for an editor. Each table and column has its name as `sql` must spell it."""

    def columns(found: list[dict[str, str]]) -> list[dict[str, str]]:
        return [each | {"sql": spelt(each["name"])} for each in found]

    described = [
        each.to_dict()
        | {"sql": spelt_table(each), "columns": columns(each.columns), "extra_columns": columns(each.extra_columns)}
        for each in tables
    ]
    return {"tables": described, "functions": FUNCTION_NAMES, "mechanisms": MECHANISMS}


def examples_body(examples: list[Example]) -> dict[str, Any]:
    return {"examples": list(map(asdict, examples))}

"""Whether a report can be written to a file, and writing it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hushql.display.plot.files import check_extra
from hushql.display.writing import check_replaceable, followed, replacing
from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.answer.report import Report

_PAGES = (".html", ".htm")


def check_output(path: Path) -> None:
    """Fail if a report could not be written there. Call it before the charge."""
    if path.suffix.lower() not in (*_PAGES, ".xlsx"):
        raise Error(f"Cannot write a report to {path}: end its name with .html for a page, or .xlsx for a workbook.")
    check_replaceable(path, "a report")
    if path.suffix.lower() in _PAGES:
        check_extra()


def save(report: Report, path: Path, title: str | None) -> None:
    from hushql.display.report.page import page
    from hushql.display.report.workbook import workbook

    check_output(path)
    title = title or ("Report" if report.id is None else f"Report {report.id}")
    content = page(report, title).encode() if path.suffix.lower() in _PAGES else workbook(report, title)
    with replacing(followed(path)) as unfinished:
        unfinished.write_bytes(content)

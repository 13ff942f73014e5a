"""Ordinary SQL in, differentially private answers with error bars out."""

from importlib import import_module
from typing import TYPE_CHECKING

from hushql.errors import (
    BudgetExceeded,
    DataError,
    EngineError,
    Error,
    PolicyError,
    QueryRefused,
    ReportRefused,
    Suspended,
)

if TYPE_CHECKING:
    from hushql.answer.report import Report
    from hushql.answer.result import Result
    from hushql.answer.synthetic import SyntheticTable
    from hushql.client import Client
    from hushql.display.notes import Note, NoteKind
    from hushql.owner.evaluation.report import Evaluation
    from hushql.session import Session, connect
    from hushql.stored.listing import TableInfo

__all__ = [
    "BudgetExceeded",
    "Client",
    "DataError",
    "EngineError",
    "Error",
    "Evaluation",
    "Note",
    "NoteKind",
    "PolicyError",
    "QueryRefused",
    "Report",
    "ReportRefused",
    "Result",
    "Session",
    "Suspended",
    "SyntheticTable",
    "TableInfo",
    "connect",
]

__version__: str

# Loaded on first use, so that `hushql --help` does not wait for the engine and the parser.
_LAZY = {
    "Client": "hushql.client",
    "Evaluation": "hushql.owner.evaluation.report",
    "Note": "hushql.display.notes",
    "NoteKind": "hushql.display.notes",
    "Report": "hushql.answer.report",
    "Result": "hushql.answer.result",
    "Session": "hushql.session",
    "SyntheticTable": "hushql.answer.synthetic",
    "TableInfo": "hushql.stored.listing",
    "connect": "hushql.session",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("hushql")
    if name not in _LAZY:
        raise AttributeError(f"module 'hushql' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)

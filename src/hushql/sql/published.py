"""The published tables, which a query names as `NAME.QUERY`."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Values
from hushql.errors import QueryRefused
from hushql.sql.parse import parse


@dataclass(frozen=True)
class PublishedTable:
    """One answer of a published report. Each column's label is its name."""

    name: str
    rows: Values
    """The answer's own columns, then the extra ones, then each row's position in the answer."""
    width: int
    """The number of the answer's own columns."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.rows.heading[: self.width]

    @property
    def extra_columns(self) -> tuple[Column, ...]:
        """The ends of the intervals, and the marks. A query can name them, but `*` leaves them out."""
        return self.rows.heading[self.width : -1]

    @property
    def position(self) -> Column:
        return self.rows.heading[-1]


Published = Mapping[str, Mapping[str, PublishedTable]]
"""The published tables, by the report's name and then by the query's, both in lower case."""
NONE_PUBLISHED: Published = {}


def needs_quotes(report: str) -> bool:
    """Whether a report's name would be read as something else, as a keyword is, where it stands before a dot."""
    try:
        table = parse(f"SELECT * FROM {report}.t").find(exp.Table)
    except QueryRefused:
        return True
    return table is None or (table.db, table.name) != (report, "t")

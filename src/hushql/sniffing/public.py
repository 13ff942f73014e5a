"""What an engine may guess about a public table, whose rows are no secret."""

from collections.abc import Mapping
from dataclasses import replace

from duckdb import DuckDBPyConnection

from hushql.engines.files.locate import Files
from hushql.engines.files.source import FileRows
from hushql.engines.files.values import Typed
from hushql.policy import Table
from hushql.sniffing.layout import Hints, sniff_layout
from hushql.sniffing.types import sniff_types


def json_keys(table: Table, files: Files) -> tuple[str, ...]:
    """The keys that the table's JSON records have."""
    assert table.public
    return sniff_layout(files, Hints(encoding=table.layout.encoding, with_parts=True)).layout.names


def undeclared_types(connection: DuckDBPyConnection, table: Table, rows: FileRows) -> Mapping[str, Typed]:
    """Guesses the types of a public text file's columns, for those that have none in the policy."""
    assert table.public
    declared = {name for name, column in table.columns.items() if column.type}
    if not (undeclared := {name: kind for name, kind in rows.stored.items() if name.lower() not in declared}):
        return {}
    hints = Hints(missing=table.layout.missing, prefers_point=table.layout.delimiter in (None, ","))
    return sniff_types(connection, replace(rows, stored=undeclared), hints, (), False).columns

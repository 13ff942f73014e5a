"""Reads the invoice lines from Parquet or from UCI's workbook, and writes the files that the policies name."""

import io
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from examples import uci
from hushql import DataError

URL = "https://archive.ics.uci.edu/static/public/352/online+retail.zip"
MEMBER = "Online Retail.xlsx"

_SCHEMA = pa.schema(
    {
        "InvoiceNo": pa.string(),
        "StockCode": pa.string(),
        "Description": pa.string(),
        "Quantity": pa.int32(),
        "InvoiceDate": pa.timestamp("us"),
        "UnitPrice": pa.float64(),
        "CustomerID": pa.int32(),
        "Country": pa.string(),
    }
)


def read(path: Path) -> pa.Table:
    content = uci.read(path, MEMBER)
    try:
        found = pq.read_table(pa.BufferReader(content)) if content.startswith(b"PAR1") else _sheet(content)
        if missing := [name for name in _SCHEMA.names if name not in found.column_names]:
            raise ValueError(f"it has no column {missing[0]}")
        lines = found.select(_SCHEMA.names).cast(_SCHEMA)
        if not lines.drop_null().num_rows:
            raise ValueError("it has no complete line")
    except (CalamineError, pa.ArrowException, ValueError) as error:
        raise DataError(f"{path} is not Online Retail as .parquet, .xlsx or .zip: {error}.") from None
    return lines


def write(lines: pa.Table, folder: Path, first: int | None = None) -> None:
    """The lines, or the first of them, with the products and countries of them all as a stand-in catalogue."""
    pq.write_table(lines[:first], folder / "online_retail.parquet")
    for name, column in (("products", "Description"), ("countries", "Country")):
        pq.write_table(pa.table({column: pc.unique(lines[column]).drop_null().sort()}), folder / f"{name}.parquet")


def _sheet(content: bytes) -> pa.Table:
    header, *rows = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0).to_python() or [[]]
    return pa.table(
        {str(name): pa.array([_text(row[i]) for row in rows], pa.string()) for i, name in enumerate(header)}
    )


def _text(cell: object) -> str | None:
    """A column mixes text with numbers, as in invoices 536365 and C536379, and a workbook's numbers are floats."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) or None

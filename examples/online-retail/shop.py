"""The shop's data, opened through hushql and through plain DuckDB."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

import hushql
from examples import scratch

from . import files

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Shop:
    private: hushql.Session
    plain: duckdb.DuckDBPyConnection
    """Holds `retail`, without the lines that have no customer, which hushql leaves out too."""
    products: list[str]
    countries: list[str]


def sql(name: str) -> str:
    return (FOLDER / "queries" / f"{name}.sql").read_text()


@contextmanager
def opened(lines: pa.Table, first: int | None = None) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory() as name, duckdb.connect() as plain:
        data = Path(name)
        files.write(lines, data, first)
        plain.read_parquet(str(data / "online_retail.parquet")).filter("CustomerID IS NOT NULL").create("retail")
        products, countries = (
            [key for (key,) in plain.read_parquet(str(data / f"{each}.parquet")).fetchall()]
            for each in ("products", "countries")
        )
        with scratch.connect(FOLDER / "catalogue.toml", data) as private:
            yield Shop(private, plain, products, countries)

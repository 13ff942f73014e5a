"""The example data sets, each opened through hushql and through plain DuckDB."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

import hushql
from examples import scratch

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
LISTS_INDIVIDUALS = ("q03", "q10", "q18")
TPCH_QUERIES = tuple(name for name in (f"q{i:02}" for i in range(1, 23)) if name not in LISTS_INDIVIDUALS)


@dataclass(frozen=True)
class Example:
    folder: Path
    private: hushql.Session
    plain: duckdb.DuckDBPyConnection

    def sql(self, name: str) -> str:
        return (self.folder / "queries" / f"{name}.sql").read_text()


def generate_tpch(scale: float, folder: Path) -> Path:
    if not folder.is_dir():
        unfinished = folder.with_name(folder.name + ".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        tool = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([tool, "parquet", "-s", str(scale), "--output-dir", unfinished], check=True, capture_output=True)
        names = f"SELECT printf('Supplier#%09d', range + 1) AS name FROM range({round(scale * 10_000)})"
        duckdb.execute(f"COPY ({names}) TO ?", [str(unfinished / "supplier_names.parquet")])
        unfinished.rename(folder)
    return folder


def tpch_folder(scale: int = 1) -> Path:
    return generate_tpch(scale, ROOT / ".data" / f"tpch-{scale}")


def retail_folder() -> Path | None:
    folder = Path(os.environ.get("HUSHQL_DATA", "")) / "online-retail"
    return folder if (folder / "online_retail.parquet").is_file() else None


def arx_folder() -> Path | None:
    folder = Path(os.environ.get("HUSHQL_DATA", "")) / "adult-arx"
    return folder if (folder / "adult.csv").is_file() else None


def adult_file() -> Path | None:
    path = Path(os.environ.get("HUSHQL_DATA", "")) / "adult" / "adult.data"
    return path if path.is_file() else None


@contextmanager
def example(name: str, data: Path) -> Iterator[Example]:
    policy = EXAMPLES / name / "hushql.toml"
    with scratch.connect(policy, data) as private, duckdb.connect() as plain:
        for table, declared in tomllib.loads(policy.read_text())["tables"].items():
            # Rows that name no person are left out by design, so they are not part of the truth either.
            owned = f"WHERE {declared['unit']} IS NOT NULL" if table == "retail" else ""
            path = data.resolve() / Path(declared["path"]).relative_to("data")
            plain.execute(f"CREATE VIEW {table} AS FROM '{path}' {owned}")
        yield Example(EXAMPLES / name, private, plain)

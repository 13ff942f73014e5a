"""The ten questions of the Online Retail report, at epsilon 1 together and at 0.1 each. Argument: runs."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean, median

import duckdb

import hushql
from benchmarks.data import EXAMPLES, retail_folder
from examples import scratch
from hushql.sql.named import NamedQueries

FOLDER = EXAMPLES / "online-retail"
EPSILON = 1
LISTS = """
columns.InvoiceDate = { min = 2010-12-01, max = 2011-12-31 }
columns.Country.values = [{}]
"""


@dataclass
class Score:
    """One question's answers, asked one way."""

    truth: dict[object, list[float | None]]
    """Each row's values, under its key."""
    errors: list[float] = field(default_factory=list)
    held: list[bool] = field(default_factory=list)

    def add(self, result: hushql.Result) -> None:
        """A run's error is that of its median cell. A cell that is missing or NULL has an error of 1."""
        width = len(next(iter(self.truth.values())))
        rows = {tuple(row[:-width]): (row, spans) for row, spans in zip(result.rows, result.intervals, strict=True)}
        errors = []
        for key, values in self.truth.items():
            row, spans = rows.get(key, ([None] * width, [None] * width))
            for true, value, ends in zip(values, row[-width:], spans[-width:], strict=True):
                if true is not None:
                    errors.append(1 if value is None else abs(value - true) / abs(true))
                    self.held += [ends[0] <= true <= ends[1]] if ends else []
        self.errors.append(median(errors))


def true_rows(plain: duckdb.DuckDBPyConnection, sql: str) -> dict[object, list[float | None]]:
    rows = plain.execute(sql).fetchall()
    keys = int(len(rows) > 1)
    return {row[:keys]: list(row[keys:]) for row in rows}


def gap(report: hushql.Report, parts: str) -> float:
    """How far the parts are from the total revenue, as a share of it."""
    [[total]] = report["revenue"].rows
    return abs(sum(row[1] or 0 for row in report[parts].rows) - total) / total


def compare(db: hushql.Session, plain: duckdb.DuckDBPyConnection, runs: int) -> Iterator[str]:
    queries = NamedQueries.of(FOLDER / "report.sql").sql
    together, singly = ({name: Score(true_rows(plain, sql)) for name, sql in queries.items()} for _ in range(2))
    seconds, reports = [], []
    for _ in range(runs):
        start = time.perf_counter()
        reports.append(db.report(queries, EPSILON))
        middle = time.perf_counter()
        alone = {name: db.query(sql, EPSILON / len(queries)) for name, sql in queries.items()}
        seconds.append((middle - start, time.perf_counter() - middle))
        for name in queries:
            together[name].add(reports[-1][name])
            singly[name].add(alone[name])
    yield "| Question | Error singly | In the report | Ratio | Coverage in the report |\n|---|---|---|---|---|"
    ratios = []
    for name, score in together.items():
        ours, theirs = median(score.errors), median(singly[name].errors)
        ratios.append(ours / theirs)
        yield f"| {name} | {theirs:.2g} | {ours:.2g} | {ratios[-1]:.2f} | {fmean(score.held):.0%} |"
    held = fmean(each for score in together.values() for each in score.held)
    yield f"\nThe ratios' geometric mean is {geometric_mean(ratios):.2f}. Coverage is {held:.0%}."
    for parts in ("revenue_by_month", "revenue_by_country"):
        equal = [each for each in reports if gap(each, parts) < 1e-6]
        told = sum(each[parts].has_note(hushql.NoteKind.NOT_IN_PARTS) for each in reports if each not in equal)
        yield f"{parts} added up to the total in {len(equal)} of {runs} runs. In {told} others a note said why not."
    ours, theirs = map(median, zip(*seconds, strict=True))
    yield f"The report took {ours:.2f} s, and the questions singly {theirs:.2f} s."


def main(runs: str = "50") -> None:
    if (data := retail_folder()) is None:
        print("The benchmark of reports is skipped: HUSHQL_DATA does not hold online-retail.")
        return
    with duckdb.connect() as plain:
        plain.read_parquet(str(data / "online_retail.parquet")).filter("CustomerID IS NOT NULL").create_view("retail")
        countries = ", ".join(repr(each) for (each,) in plain.sql("SELECT DISTINCT Country FROM retail").fetchall())
        for title, more in (("Keys discovered", ""), ("Keys listed", LISTS.replace("[{}]", f"[{countries}]"))):
            print(f"\n{title}, over {runs} runs. Errors are ratios.\n")
            with scratch.connect(FOLDER / "hushql.toml", data, more) as db:
                print(*compare(db, plain, int(runs)), sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

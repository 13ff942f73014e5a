"""hushql beside SmartNoise SQL, OpenDP with Polars and plain DuckDB, on TPC-H with the customer as the unit.

Each tool runs in a process of its own, and is handed jobs as JSON. A peer's job has the SQL for the `facts` and for the
public `groups`, the names of the `keys`, the bounds `rows` and `upper`, `epsilon` and the number of `runs`.
"""

import argparse
import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from statistics import median

import duckdb
import numpy as np

from benchmarks.by_hand import FORMS, REWRITES, best_bounds, true_cells
from benchmarks.data import ROOT, Example, example, generate_tpch
from benchmarks.errors import median_error
from benchmarks.peers import peer_command, run_peer
from benchmarks.process import Finished, measured
from hushql import QueryRefused

_DUCKDB = f"duckdb=={duckdb.__version__}"
PEERS = {
    "SmartNoise SQL": ("smartnoise", ["smartnoise-sql==1.0.10", "opendp==0.14.2", _DUCKDB]),
    "OpenDP": ("opendp_polars", ["opendp[polars]==0.16.0", "polars==1.36.1", _DUCKDB]),
}
ALL_QUERIES = tuple(f"q{i:02}" for i in range(1, 23))
EPSILONS = (1, 0.1)
TIMED_RUNS = 3
_DATE = re.compile(r"date '[\d-]+'( [+-] interval '\d+' \w+)?")
_SETUP = """
A peer gets the joined rows, or their totals for each customer and group, from DuckDB. SmartNoise also needs a
reader for DuckDB, and a row of zero in each listed group so that it can do without a threshold. OpenDP gets a
Parquet file, with money rounded. hushql gets the query as written and the example's policy, which has no bounds
but lists the groups of q01_count, q04 and q12."""

_Jobs = dict[tuple[str, str, float], dict]
"""A peer's job for each query, form and epsilon."""


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    line(*columns)
    print("|---" * len(columns) + "|")


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def pair(figures: Iterable[float]) -> str:
    return " / ".join(f"{figure:.2g}" for figure in figures)


def _outcome(tpch: Example, name: str) -> str:
    try:
        result = tpch.private.query(tpch.sql(name), 1)
    except QueryRefused:
        return "refused"
    if not result.epsilon:
        return "exact, from public tables"
    return 'answered, but says "mostly noise"' if any("mostly noise" in note for note in result.notes) else "answered"


def _as_text(date: re.Match[str]) -> str:
    [(day,)] = duckdb.sql(f"SELECT {date[0]}").fetchall()
    return f"'{day:%Y-%m-%d}'"


def _shortened(reason: str | None) -> str:
    if reason is None:
        return "answered"
    token = re.match(r"Bad token (\S+)", reason)
    return f"cannot parse `{token[1]}`" if token else f'"{reason.splitlines()[0].split(":")[0]}"'


def _listed(outcomes: dict[str, str]) -> str:
    names = defaultdict(list)
    for name, outcome in outcomes.items():
        names[outcome].append(name)
    return "; ".join(f"{outcome}: {', '.join(each)}" for outcome, each in names.items())


def coverage_table(tpch: Example, views: str) -> None:
    heading("TPC-H queries answered as written, at epsilon 1", "Tool", f"Of {len(ALL_QUERIES)}", "Outcomes")
    ours = {name: _outcome(tpch, name) for name in ALL_QUERIES}
    line("hushql", str(sum(each != "refused" for each in ours.values())), _listed(ours))
    written = [tpch.sql(name) for name in ALL_QUERIES]
    dated = [_DATE.sub(_as_text, sql) for sql in written]
    reasons = iter(run_peer(*PEERS["SmartNoise SQL"], "refusals", views, json.dumps(written + dated))[0])
    for tool in ("SmartNoise SQL", "SmartNoise SQL, with dates rewritten as text"):
        theirs = {name: _shortened(next(reasons)) for name in ALL_QUERIES}
        line(tool, str(sum(each == "answered" for each in theirs.values())), _listed(theirs))
    line("OpenDP", "0", "takes no SQL")


def tuned_jobs(tpch: Example) -> _Jobs:
    jobs = {}
    for (name, rewrite), form in product(REWRITES.items(), FORMS):
        job = {"facts": rewrite.facts(form), "groups": rewrite.groups(), "keys": list(rewrite.keys)}
        for epsilon in EPSILONS:
            rows, upper = best_bounds(tpch.plain, rewrite, form, epsilon)
            jobs[name, form, epsilon] = {**job, "rows": rows, "upper": upper, "epsilon": epsilon}
    return jobs


def hand_work_table(jobs: _Jobs) -> None:
    heading(
        "What both peers need. Bounds are tuned on the true data at no cost in epsilon:\n"
        f"rows kept for a customer x the greatest value of a row, at epsilon {pair(EPSILONS)}",
        "Query",
        "Work by hand",
        *(f"Bounds on {form}" for form in FORMS),
    )
    for name, rewrite in REWRITES.items():
        bounds = (["{rows} x {upper:,}".format(**jobs[name, form, each]) for each in EPSILONS] for form in FORMS)
        line(name, rewrite.work, *map(" / ".join, bounds))
    print(_SETUP)


def _peer_error(found: dict, truth: dict[tuple, float], epsilon: float) -> float:
    if not math.isclose(found["epsilon"], epsilon):
        sys.exit(f"A peer says that it spends an epsilon of {found['epsilon']}, not {epsilon}.")
    cells = {tuple(key): draws for key, draws in found["cells"]}
    return median_error(np.array([cells[key] for key in truth]).T, np.array(list(truth.values())))


def error_table(tpch: Example, jobs: _Jobs, views: str, runs: int) -> None:
    title = f"Median relative error (a ratio) at a total epsilon of {pair(EPSILONS)}, over {runs} runs"
    heading(f"{title}. Epsilon and delta are by each tool's own accounting", "Tool", *REWRITES, "Delta")
    ours = [tpch.private.evaluate(tpch.sql(name), EPSILONS, runs, mechanism="auto") for name in REWRITES]
    errors = (pair(rows["auto"]["median_relative_error"] for rows in each.by_epsilon.values()) for each in ours)
    line("hushql", *errors, f"{max(each.delta for each in ours):.1g}")
    truths = {name: true_cells(tpch.plain, rewrite, tpch.sql(name)) for name, rewrite in REWRITES.items()}
    for peer, form in product(PEERS, FORMS):
        cases = list(product(REWRITES, EPSILONS))
        asked = (json.dumps({**jobs[name, form, epsilon], "runs": runs}) for name, epsilon in cases)
        found = dict(zip(cases, run_peer(*PEERS[peer], "draws", views, *asked), strict=True))
        errors = (pair(_peer_error(found[name, each], truths[name], each) for each in EPSILONS) for name in REWRITES)
        line(f"{peer}, on {form}", *errors, f"{max(each['delta'] for each in found.values()):.1g}")


def _timed(command: Sequence[object], job: dict) -> Finished:
    """The first run only warms the process."""
    done = measured(*command, json.dumps({**job, "runs": TIMED_RUNS + 1}))
    [[_, *seconds]] = json.loads(done.output.splitlines()[-1])
    return Finished(done.output, median(seconds), done.megabytes)


def cost_tables(tpch: Example, jobs: _Jobs, views: str, data: Path) -> None:
    job = {"policy": str(tpch.folder / "hushql.toml"), "data": str(data), "epsilon": EPSILONS[0]}
    found: dict[str, list[Finished]] = defaultdict(list)
    for name in REWRITES:
        for tool, side in (("Plain DuckDB", "duckdb"), ("hushql", "hushql")):
            command = (sys.executable, "-m", "benchmarks.as_written", side, views)
            found[tool].append(_timed(command, {**job, "sql": tpch.sql(name)}))
        for peer, form in product(PEERS, FORMS):
            command = (*peer_command(*PEERS[peer]), "seconds", views)
            found[f"{peer}, on {form}"].append(_timed(command, jobs[name, form, EPSILONS[0]]))
    title = (
        f"Seconds from Parquet files to an answer, joins included: the median of {TIMED_RUNS} runs in a warm process"
    )
    heading(title, "Tool", *REWRITES)
    for tool, row in found.items():
        line(tool, *(f"{each.seconds:.2f}" for each in row))
    heading("Peak memory of that process (MB)", "Tool", *REWRITES)
    for tool, row in found.items():
        line(tool, *(f"{each.megabytes:,.0f}" for each in row))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sql_peers", description=__doc__.splitlines()[0])
    parser.add_argument("scale", nargs="?", type=float, default=1, help="TPC-H's scale factor (default 1)")
    parser.add_argument("runs", nargs="?", type=int, default=500, help="noisy answers for each error (default 500)")
    options = parser.parse_args()
    if not (0.01 <= options.scale < math.inf and options.runs >= 1):
        parser.error("give a scale factor of at least 0.01, and at least 1 run")
    data = generate_tpch(options.scale, ROOT / ".data" / f"tpch-{options.scale:g}")
    pins = "; ".join(" with ".join(requirements[:2]) for _, requirements in PEERS.values())
    print(f"TPC-H at scale factor {options.scale:g}. {pins}; all on {_DUCKDB}.")
    with example("tpch", data) as tpch:
        [(views,)] = tpch.plain.execute("SELECT string_agg(sql, ' ') FROM duckdb_views WHERE NOT internal").fetchall()
        coverage_table(tpch, views)
        jobs = tuned_jobs(tpch)
        hand_work_table(jobs)
        error_table(tpch, jobs, views, options.runs)
        cost_tables(tpch, jobs, views, data)


if __name__ == "__main__":
    main()

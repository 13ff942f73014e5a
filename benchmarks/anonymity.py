"""k-anonymity beside anjana and anonypy, checked by pycanon, and on long and wide tables. Arguments: parts to run."""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from benchmarks.data import arx_folder
from benchmarks.peers import run_peer
from benchmarks.process import measured
from hushql.anonymity import anonymize

QI = "sex,age,race,marital-status,education,native-country,workclass,occupation"
KS = (5, 10, 50, 100)
LONG, WIDE_SECONDS = 3_000_000, 20

peer = partial(run_peer, "anonymizers", ["anjana==1.2.3", "anonypy==0.2.1"])
command = partial(measured, sys.executable, "-m", "hushql", "anonymize")


def adult(folder: Path) -> pa.Table:
    return csv.read_csv(folder / "adult.csv", parse_options=csv.ParseOptions(delimiter=";"))


def optimum(folder: Path, _: Path) -> None:
    print("| k | Loss, no suppression | Loss, 5% suppressed | Seconds | anjana's seconds | Times as fast |")
    print("|---|---|---|---|---|---|")
    frame = adult(folder).to_pandas()
    for k in (2, *KS):
        strict, start = anonymize(frame, QI, k, folder, suppress=0), time.perf_counter()
        found = anonymize(frame, QI, k, folder, suppress=0.05)
        ours, theirs = time.perf_counter() - start, peer("anjana", folder, QI, k)
        print(f"| {k} | {strict.loss:.4f} | {found.loss:.4f} | {ours:.2f} | {theirs:.1f} | {theirs / ours:.0f} |")


def local(folder: Path, _: Path) -> None:
    print("| k | Mondrian's loss, free sets | anonypy's | Mondrian's loss, along the hierarchies |\n|---|---|---|---|")
    for k in KS:
        free, along = (anonymize(adult(folder), QI, k, each, algorithm="mondrian").loss for each in (None, folder))
        print(f"| {k} | {free:.4f} | {peer('anonypy', folder, QI, k):.4f} | {along:.4f} |")


def checked(folder: Path, scratch: Path) -> None:
    print("| Algorithm | Sensitive | Asked for k, l, t | Reported | pycanon finds |\n|---|---|---|---|---|")
    for algorithm in ("optimal", "datafly", "mondrian"):
        for sensitive, t in (("occupation", 0.4), ("age", 0.15)):
            qi = QI.replace(f",{sensitive}", "")
            options = ("--k", 10, "--l", 4, "--t", t, "--sensitive", sensitive, "--algorithm", algorithm)
            files = (folder / "adult.csv", "-o", scratch / "out.csv", "--hierarchies", folder)
            after = json.loads(command(*files, "--qi", qi, *options, "--format", "json").output)["after"]
            both = ([after[each] for each in "klt"], peer("pycanon", scratch / "out.csv", qi, sensitive))
            ours, theirs = (", ".join(f"{figure:.4g}" for figure in each) for each in both)
            print(f"| {algorithm} | {sensitive} | 10, 4, {t} | {ours} | {theirs} |")


def _resampled(table: pa.Table, rows: int, rng: np.random.Generator) -> dict[str, pa.ChunkedArray]:
    """A third of the cells come from other rows, so that the copies are not just repeats."""
    base = rng.integers(table.num_rows, size=rows)
    picks = (np.where(rng.random(rows) < 1 / 3, rng.permutation(base), base) for _ in table.columns)
    return {name: table[name].take(each) for name, each in zip(table.column_names, picks, strict=True)}


def large(folder: Path, scratch: Path) -> None:
    print("| Table | Seconds | Peak MB | Least class | Loss | Proven |\n|---|---|---|---|---|---|")
    table, rng = adult(folder), np.random.default_rng(1)
    extra = _resampled(table, table.num_rows, rng)
    wide = {name: table[name] for name in QI.split(",")} | {f"other {name}": extra[name] for name in QI.split(",")[1:]}
    trees = scratch / "trees"
    trees.mkdir()
    for name in wide:
        (trees / f"{name}.csv").symlink_to(folder.resolve() / f"adult_hierarchy_{name.removeprefix('other ')}.csv")
    for label, columns, qi, seconds in (
        (f"{LONG:,} rows, 8 quasi-identifiers", _resampled(table, LONG, rng), QI, 60),
        (f"{table.num_rows:,} rows, 15 quasi-identifiers, limit {WIDE_SECONDS} s", wide, ",".join(wide), WIDE_SECONDS),
    ):
        duckdb.from_arrow(pa.table(columns)).write_csv(str(scratch / "in.csv"))
        files = (scratch / "in.csv", "-o", scratch / "out.csv", "--hierarchies", trees)
        done = command(*files, "--qi", qi, "--k", 10, "--time-limit", seconds, "--format", "json")
        found = json.loads(done.output)
        figures = f"{found['after']['k']} | {found['loss']:.4f} | {'yes' if found['proven'] else 'no'}"
        print(f"| {label} | {done.seconds:.1f} | {done.megabytes:.0f} | {figures} |")


def main(names: list[str]) -> None:
    if not (folder := arx_folder()):
        print("Skipped: set HUSHQL_DATA to a folder with ARX's Adult data and hierarchies in adult-arx.")
        return
    for part in (optimum, local, checked, large):
        if part.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as scratch:
                part(folder, Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

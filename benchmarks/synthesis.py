"""Synthetic tables beside MST, a report and k-anonymity, with their times. Arguments: parts to run."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd

import hushql
from benchmarks.data import adult_file, arx_folder, retail_folder
from benchmarks.peers import run_peer
from examples.adult.files import read as read_adult
from hushql.anonymity import anonymize

RUNS, MST_DELTA, TARGET, SQL = 5, 1e-9, "salary-class", "SELECT * FROM adult"
POLICIES = {"value lists": True, "`init`'s policy": False}
INVOICES = """SELECT min(InvoiceDate) AS time, min(Country) AS country, count(*) AS lines, sum(Quantity) AS items,
sum(Quantity * UnitPrice) AS total FROM online_retail GROUP BY CustomerID, InvoiceNo"""

mst = partial(run_peer, "mst", ["dpmm==0.1.9"])
classified = partial(run_peer, "classifiers", ["scikit-learn==1.7.2", "pandas==2.3.3"], TARGET)


def drafted(data: Path, folder: Path, *options: str, listed: pd.DataFrame | None = None) -> Path:
    """The policy that `init` writes, with a list of each column's values in `listed`."""
    policy = Path(tempfile.mkdtemp(dir=folder)) / "hushql.toml"
    command = [sys.executable, "-m", "hushql", "init", data.resolve(), "--epsilon", "1000", "--policy", policy]
    subprocess.run([*command, *(options or ["--row-level"])], check=True, capture_output=True)
    lists = {} if listed is None else {name: sorted(listed[name].unique().tolist()) for name in listed}
    policy.write_text(policy.read_text() + "".join(f"\ncolumns.{n}.values = {json.dumps(v)}" for n, v in lists.items()))
    return policy


def saved(rows: pd.DataFrame, path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    rows.to_csv(path, index=False)
    return path


@contextmanager
def opened(rows: pd.DataFrame, scratch: Path, listed: pd.DataFrame | None) -> Iterator[hushql.Session]:
    with hushql.connect(drafted(saved(rows, scratch / "adult.csv"), scratch, listed=listed)) as db:
        yield db


def distance(real: pd.DataFrame, other: pd.DataFrame, columns: tuple[str, ...]) -> float:
    """The total variation distance, with no binning. NULL and `other` are values that no real row has."""
    ours, theirs = (each.value_counts(list(columns), normalize=True, dropna=False) for each in (real, other))
    return float(ours.sub(theirs, fill_value=0).abs().sum() / 2)


def distances(real: pd.DataFrame, other: pd.DataFrame) -> list[float]:
    both = pd.concat([real, other.astype(real.dtypes, errors="ignore")]).apply(lambda each: pd.factorize(each)[0])
    sides = both[: len(real)], both[len(real) :]
    return [fmean(distance(*sides, each) for each in combinations(real, width)) for width in (2, 3)]


def spans(runs: list[list[float]]) -> str:
    """Each figure's mean, and its worst run."""
    return " | ".join(
        f"{fmean(each):.3f}" + f" ({max(each):.3f})" * (len(each) > 1) for each in zip(*runs, strict=True)
    )


def marginals(real: pd.DataFrame, folder: Path, scratch: Path) -> None:
    print("| Table | Epsilon | Two-way | Three-way |\n|---|---|---|---|")
    for label, is_listed in POLICIES.items():
        with opened(real, scratch, real if is_listed else None) as db:
            for epsilon in (1, 0.1):
                runs = [distances(real, db.synthesize(SQL, epsilon).to_pandas()) for _ in range(RUNS)]
                print(f"| hushql, {label} | {epsilon} | {spans(runs)} |", flush=True)
    pick = np.random.default_rng(0)
    for label, other in (
        ("Independent columns", real.apply(pick.permutation)),
        ("The real rows resampled", real.sample(frac=1, replace=True, random_state=pick)),
    ):
        print(f"| {label}, not private | | {spans([distances(real, other)])} |")
    if sys.version_info >= (3, 12):
        print("MST is skipped, since dpmm needs Python 3.11.")
        return
    seconds = mst(folder / "adult.csv", scratch / "mst.csv", 1, MST_DELTA)
    print(f"| MST, delta {MST_DELTA:g} | 1 | {spans([distances(real, pd.read_csv(scratch / 'mst.csv'))])} |")
    print(f"\nMST took {seconds:.0f} s.")


def classifier(real: pd.DataFrame, _: Path, scratch: Path) -> None:
    print("| Trained on | Logistic regression | Gradient boosting |\n|---|---|---|")
    test = real.sample(frac=0.2, random_state=0)
    train = real.drop(test.index)
    tables = {"The real rows": [train]}
    for label, is_listed in POLICIES.items():
        with opened(train, scratch, real if is_listed else None) as db:
            tables[f"Synthetic rows, {label}"] = [db.synthesize(SQL, 1).to_pandas() for _ in range(RUNS)]
    for label, own in tables.items():
        files = [saved(each, scratch / f"train-{number}.csv") for number, each in enumerate(own)]
        scores = zip(*classified(saved(test, scratch / "test.csv"), *files), strict=True)
        print(f"| {label} | {' | '.join(f'{fmean(s):.3f}' + f' ({min(s):.3f})' * (len(s) > 1) for s in scores)} |")
    print(f"\nAlways guessing the commoner class scores {test[TARGET].value_counts(normalize=True).max():.3f}.")


def speed(real: pd.DataFrame, _: Path, scratch: Path) -> None:
    print("| Policy | Timed | Seconds | With ten times the rows | Ratio |\n|---|---|---|---|---|")
    pick, repeated = np.random.default_rng(0), pd.concat([real] * 10, ignore_index=True)
    # A fifth of the cells come from other rows, so that the copies are not just repeats.
    longer = repeated.apply(lambda each: each.where(pick.random(len(each)) > 0.2, pick.permutation(each)))
    files = [saved(rows, scratch / name / "adult.csv") for name, rows in (("short", real), ("long", longer))]

    def command(policy: Path) -> float:
        options, start = ("--epsilon", "1", "-o", scratch / "out.csv", "--policy", policy), time.perf_counter()
        subprocess.run([sys.executable, "-m", "hushql", "synthesize", SQL, *options], check=True, capture_output=True)
        return time.perf_counter() - start

    def call(policy: Path) -> float:
        with hushql.connect(policy) as db:
            start = time.perf_counter()
            db.synthesize(SQL, 1).to_arrow()
            return time.perf_counter() - start

    for label, is_listed in POLICIES.items():
        policies = [drafted(each, scratch, listed=real if is_listed else None) for each in files]
        for way, timed in (("The command", command), ("`db.synthesize`", call)):
            short, long = map(median, zip(*([timed(each) for each in policies] for _ in range(3)), strict=True))
            print(f"| {label} | {way} | {short:.1f} | {long:.1f} | {long / short:.1f} |", flush=True)


def _spread(labels: pd.Series, tree: pd.DataFrame, present: pd.Series, pick: np.random.Generator) -> np.ndarray:
    """A value for each generalised label, drawn evenly from the data's values under it."""
    tree = tree[tree[0].isin(present.astype(str))]
    leaves = {label: own[0].tolist() for level in reversed(tree.columns) for label, own in tree.groupby(level)}
    return np.array([leaves[each][pick.integers(len(leaves[each]))] for each in labels.astype(str)])


def alternatives(real: pd.DataFrame, folder: Path, scratch: Path) -> None:
    planned, pick = [(name, TARGET) for name in ("education", "occupation", "sex")], np.random.default_rng(0)
    others = [each for each in combinations(real, 2) if each not in planned]
    queries = {a: f'SELECT "{a}", "{b}", count(*) AS n FROM adult GROUP BY ALL' for a, b in planned}
    tables: dict[str, list[pd.DataFrame]] = {"Real": [real]}
    with opened(real, scratch, real) as db:
        reports = [{name: each.to_pandas() for name, each in db.report(queries, 1).items()} for _ in range(RUNS)]
        tables["Synthetic"] = [db.synthesize(SQL, 1).to_pandas() for _ in range(RUNS)]
    qi = [name for name in real if name != TARGET]
    coarse = anonymize(real, qi, 10, folder, algorithm="mondrian").table
    trees = {name: pd.read_csv(folder / f"adult_hierarchy_{name}.csv", sep=";", header=None, dtype=str) for name in qi}
    spread = {name: _spread(coarse[name], trees[name], real[name], pick) for name in qi}
    tables["k-anonymous"] = [coarse.assign(**spread).astype(real.dtypes)]
    counted = [{name: each.loc[each.index.repeat(each.n.clip(0))] for name, each in own.items()} for own in reports]

    print("| Release | The three planned pairs | The other pairs |\n|---|---|---|")
    print(f"| Report | {fmean(distance(real, own[a], (a, b)) for own in counted for a, b in planned):.4f} | none |")
    for label, own in list(tables.items())[1:]:
        means = (fmean(distance(real, each, pair) for each in own for pair in pairs) for pairs in (planned, others))
        print(f"| {label} | {' | '.join(f'{each:.4f}' for each in means)} |")
    shown = {"Real": real, "Report": counted[0]["education"]} | {label: own[0] for label, own in tables.items()}
    shares = {label: (each[TARGET] == ">50K").groupby(each.education).mean() for label, each in shown.items()}
    print(f"\n| Share over 50K | {' | '.join(shares)} |\n|---|---|---|---|---|")
    for level in ("HS-grad", "Bachelors", "Doctorate", "5th-6th"):
        print(f"| {level} | {' | '.join(f'{each[level]:.3f}' for each in shares.values())} |")


def wider(_: pd.DataFrame, __: Path, scratch: Path) -> None:
    print("| Table | Rows | Synthetic rows | One-way | Two-way | Three-way | Independent two-way, three-way | Audit |")
    print("|---|---|---|---|---|---|---|---|")
    cases = []
    if census := adult_file():
        names = ",".join(read_adult(census).column_names)
        cases.append(("Adult, all 15 columns", drafted(census, scratch, "--row-level", "--names", names), SQL))
    if retail := retail_folder():
        policy = drafted(retail / "online_retail.parquet", scratch, "--unit", "online_retail.CustomerID")
        cases.append(("Online Retail's invoices", policy, INVOICES))
    for label, policy, sql in cases:
        with hushql.connect(policy) as db:
            found, audit = db.evaluate(sql, 1, runs=RUNS), db.audit(sql, 1, neighbours="heaviest")
        rows, figures = [each.rows for each in found.tables], [list(each.values())[2:] for each in found.records()]
        alone = f"{found.unrelated_two_way:.3f}, {found.unrelated_three_way:.3f}"
        counts = f"{found.real_rows:,} | {min(rows):,} to {max(rows):,}"
        verdict = f"{'VIOLATION' if audit.violated else 'no violation'}, {audit.worst.replay_use:.0%} of a bound"
        print(f"| {label} | {counts} | {spans(figures)} | {alone} | {verdict} |")


def main(names: list[str]) -> None:
    if not (folder := arx_folder()):
        print("Skipped: set HUSHQL_DATA to a folder with ARX's Adult data and hierarchies in adult-arx.")
        return
    for part in (marginals, classifier, speed, alternatives, wider):
        if part.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as scratch:
                part(pd.read_csv(folder / "adult.csv", sep=";"), folder, Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

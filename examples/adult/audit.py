"""Audits both questions at each epsilon, draws the pictures, and times each audit."""

import time
from pathlib import Path

from examples.command import Command

from . import census, files
from .census import EPSILONS, FOLDER, sql

RUNS = 20_000


def show(path: Path, out: Path, runs: int) -> None:
    print(f"{runs:,} runs a side\n")
    print("| Query | Epsilon | Neighbours | Epsilon at least | Bound used in replay | Verdict | Seconds |")
    print("|---|---|---|---|---|---|---|")
    with census.opened(files.read(path), out) as db:
        for name in ("mean_age", "commonest_education"):
            for epsilon in EPSILONS:
                start = time.perf_counter()
                found = db.audit(sql(name), epsilon, runs=runs)
                seconds, use = time.perf_counter() - start, max(each.replay_use for each in found.comparisons)
                figures = f"{len(found.comparisons)} | {found.epsilon_lower_bound:.2f} | {use:.0%}"
                verdict = "VIOLATION" if found.violated else "none found"
                print(f"| {name} | {epsilon} | {figures} | {verdict} | {seconds:.0f} |", flush=True)
                found.plot(out / f"audit_{name}_{epsilon}.png")


if __name__ == "__main__":
    Command(FOLDER, files.URL, files.MEMBER, RUNS, show).main()

"""Scores both routes at each epsilon, prints one answer to each question and draws the pictures."""

from pathlib import Path

import altair as alt

from examples.bars import bars
from examples.command import Command

from . import census, files, textbook
from .census import EPSILONS, FOLDER, RUNS, sql


def show(path: Path, out: Path, runs: int) -> None:
    people, panels = files.read(path), []
    print(f"{people.num_rows:,} people, over {runs:,} runs\n")
    print("| Epsilon | Route | Mean age: RMSE (years) | Commonest education: miss rate |\n|---|---|---|---|")
    with census.opened(people, out) as db:
        for epsilon in EPSILONS:
            found = {
                "hushql": census.scores(db, epsilon, runs),
                "textbook": textbook.scores(people, epsilon, runs),
            }
            for route, scores in found.items():
                print(f"| {epsilon} | {route} | {scores.rmse:.3g} | {scores.miss_rate:.3g} |", flush=True)
            errors = {route: scores.rmse for route, scores in found.items()}
            panels.append(bars(f"Mean age over 25, at epsilon {epsilon}", "RMSE (years)", errors, labelled=True))
        alt.vconcat(*panels).resolve_scale(x="shared").save(out / "mean_age.png", scale_factor=1.5)
        print(f"\nOne answer to each, at epsilon {EPSILONS[0]}")
        for name in ("mean_age", "commonest_education"):
            print(f"\n{db.query(sql(name), EPSILONS[0])}")
        db.query(sql("education"), EPSILONS[0]).plot(out / "education.png")


if __name__ == "__main__":
    Command(FOLDER, files.URL, files.MEMBER, RUNS, show).main()

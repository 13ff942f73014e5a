"""The census rows opened through hushql, and its scores on the two questions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

import hushql
from examples import scratch

from . import files

FOLDER = Path(__file__).parent
EPSILONS = (0.5, 1)
RUNS = 1000


@dataclass(frozen=True)
class Scores:
    rmse: float
    """Of the mean age over 25, in years."""
    miss_rate: float
    """The share of runs that name the wrong education as the commonest."""


def sql(name: str) -> str:
    return (FOLDER / "queries" / f"{name}.sql").read_text()


@contextmanager
def opened(people: pa.Table, folder: Path) -> Iterator[hushql.Session]:
    files.write(people, folder)
    with scratch.connect(FOLDER / "hushql.toml", folder) as db:
        yield db


def scores(db: hushql.Session, epsilon: float, runs: int) -> Scores:
    rmse = db.evaluate(sql("mean_age"), epsilon, runs, "auto").mechanisms["auto"]["rmse"]
    if rmse is None:
        raise hushql.DataError("The data holds no one over 25, so there is no mean age to score.")
    return Scores(rmse, db.evaluate(sql("commonest_education"), epsilon, runs, "auto").mechanisms["auto"]["miss_rate"])

"""Times one TPC-H query in a process of its own. Arguments: duckdb or hushql, SQL for the views, and jobs as JSON."""

import json
import sys
from pathlib import Path
from timeit import repeat


def with_duckdb(views: str, job: dict) -> list[float]:
    import duckdb

    db = duckdb.connect().execute(views)
    return repeat(lambda: db.execute(job["sql"]).fetchall(), number=1, repeat=job["runs"])


def with_hushql(_: str, job: dict) -> list[float]:
    from examples import scratch

    with scratch.connect(Path(job["policy"]), Path(job["data"])) as db:
        # Each text is new, so that no remembered plan serves it.
        texts = (f"-- {run}\n{job['sql']}" for run in range(job["runs"]))
        return repeat(lambda: db.query(next(texts), job["epsilon"]), number=1, repeat=job["runs"])


if __name__ == "__main__":
    seconds = {"duckdb": with_duckdb, "hushql": with_hushql}[sys.argv[1]]
    print(json.dumps([seconds(sys.argv[2], json.loads(job)) for job in sys.argv[3:]]))

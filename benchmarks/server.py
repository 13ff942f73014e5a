"""Eight clients against `hushql serve` on the demo's shop: answers a second, and the server's memory as they go."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import hushql

CLIENTS, STAGES = 8, 5
QUERIES = (
    "SELECT COUNT(*) FROM customers",
    "SELECT month(ordered_on) AS month, COUNT(*) AS orders FROM orders GROUP BY 1",
    "SELECT segment, COUNT(*) FROM customers GROUP BY segment",
    "SELECT p.category, SUM(i.quantity * p.price) FROM items i JOIN products p USING (product_id) GROUP BY 1",
)
_COMMAND = (sys.executable, "-m", "hushql")


@contextmanager
def serving(policy: Path, *options: object) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    """The URL and the process of a server on a free port of loopback."""
    command = [*_COMMAND, "serve", "--policy", str(policy), "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            yield (
                next(found[1] for line in process.stderr if (found := re.match(r"Serving on (\S+)\. ", line))),
                process,
            )
        finally:
            process.kill()


def main(total: int = 5000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*_COMMAND, "demo", folder], check=True, capture_output=True)
        policy = Path(folder) / "hushql.toml"
        token = subprocess.check_output(
            [*_COMMAND, "analyst", "add", "ann", "--epsilon", "900", "--policy", policy], text=True
        )
        print("| Queries | Answers a second | Server's memory (MB) |\n|---|---|---|")
        with (
            serving(policy) as (url, process),
            hushql.connect(url, token=token) as db,
            ThreadPoolExecutor(CLIENTS) as pool,
        ):
            for stage in range(1, STAGES + 1):
                start, asked = time.perf_counter(), QUERIES * (total // STAGES // len(QUERIES))
                answers = sum(1 for _ in pool.map(lambda sql: db.query(sql, 0.1), asked))
                rate = answers / (time.perf_counter() - start)
                size = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
                print(f"| {stage * answers:,} | {rate:.1f} | {size:.0f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

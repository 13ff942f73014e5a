"""Eight clients against `hushql serve` on the demo's shop: answers a second, beside an earlier commit's server.

    python -m benchmarks.server [QUERIES_IN_A_ROUND [ROUNDS [COMMIT]]]

The two servers take turns, on copies of one data set. Every answer is charged and has fresh noise.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks.earlier import FIRST_RELEASE, command_of

CLIENTS = 8
_TEMPLATES = (
    "SELECT COUNT(*) FROM customers {}",
    "SELECT month(ordered_on) AS month, COUNT(*) AS orders FROM orders {} GROUP BY 1",
    "SELECT segment, COUNT(*) FROM customers {} GROUP BY segment",
    "SELECT p.category, SUM(i.quantity * p.price) FROM items i JOIN products p USING (product_id) {} GROUP BY 1",
)
QUERIES = tuple(each.format("") for each in _TEMPLATES)


def differing() -> Iterator[str]:
    """The same queries, each time without another customer or order, so that none is asked twice."""
    for number, template in zip(count(), cycle(_TEMPLATES)):
        yield template.format(f"WHERE {'order_id' if 'items' in template else 'customer_id'} <> {number}")


@contextmanager
def serving(
    policy: Path, *options: object, python: Sequence[str] = (sys.executable,)
) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    """The URL and the process of a server on a free port of loopback."""
    command = [*python, "-m", "hushql", "serve", "--policy", str(policy), "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            yield (
                next(found[1] for line in process.stderr if (found := re.match(r"Serving on (\S+)\. ", line))),
                process,
            )
        finally:
            process.kill()


def ask(url: str, token: str, sql: str) -> None:
    """Sends what hushql's client does, in the form that every version of the server takes."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Idempotency-Key": uuid4().hex}
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/query", json.dumps({"sql": sql, "epsilon": 0.1}), headers)
        answer = json.load(connection.getresponse())
    assert answer.get("epsilon") == 0.1, answer


def rate(client: Callable[[str], None], queries: Sequence[str]) -> float:
    with ThreadPoolExecutor(CLIENTS) as pool:
        start = time.perf_counter()
        return len(list(pool.map(client, queries))) / (time.perf_counter() - start)


def main(size: int = 120, rounds: int = 5, commit: str = FIRST_RELEASE) -> None:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, clients, processes = Path(name), [], []
        pythons = [command_of(commit, folder), command_of(None, folder)]
        subprocess.run([*pythons[0], "-m", "hushql", "demo", folder / "shop"], check=True, capture_output=True)
        for number, python in enumerate(pythons):
            policy = shutil.copytree(folder / "shop", folder / str(number)) / "hushql.toml"
            add = [*python, "-m", "hushql", "analyst", "add", "ann", "--epsilon", "900", "--policy", policy]
            token = subprocess.check_output(add, text=True, stderr=subprocess.DEVNULL).strip()
            url, process = stack.enter_context(serving(policy, python=python))
            clients.append(partial(ask, url, token))
            processes.append(process)
            rate(clients[-1], QUERIES)
        print(f"| Answers a second | {commit} | Now | Ratio | Memory, then and now (MB) |\n|---|---|---|---|---|")
        for label, source in (("Four that repeat", cycle(QUERIES)), ("All different", differing())):
            pairs = []
            for _ in range(rounds):
                queries = list(islice(source, size))
                pairs.append([rate(client, queries) for client in clients])
            before, now = (median(side) for side in zip(*pairs, strict=True))
            ratio = median(ours / theirs for theirs, ours in pairs)
            sizes = (int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(each.pid)])) for each in processes)
            memory = " and ".join(f"{each / 1024:.0f}" for each in sizes)
            print(f"| {label} | {before:.1f} | {now:.1f} | {ratio:.2f} | {memory} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])

"""A command's time and peak memory."""

import json
import resource
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    megabytes: float


def measured(*command: object) -> Finished:
    """By way of a small process, since a child's peak starts at the size of its parent."""
    done = subprocess.run([sys.executable, "-I", __file__, *map(str, command)], stdout=subprocess.PIPE, check=True)
    return Finished(*json.loads(done.stdout))


if __name__ == "__main__":
    start, output = time.perf_counter(), subprocess.check_output(sys.argv[1:], text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([output, time.perf_counter() - start, peak]))

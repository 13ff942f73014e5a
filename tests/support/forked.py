"""A server that starts quickly, by forking from a process that has done the imports."""

import multiprocessing
import re
from contextlib import contextmanager

from hushql.server.http.serving import serve
from hushql.server.limits import Limits

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["hushql.server.http.serving", "opendp.measurements", "pandas", "pyarrow.dataset"])


def _serve(policy, queries, pipe):
    serve(policy, "127.0.0.1", 0, None, None, Limits(queries=queries), pipe.send)


@contextmanager
def serving_until_killed(policy, queries):
    said, saying = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_serve, args=(policy, queries, saying))
    process.start()
    saying.close()
    try:
        yield re.match(r"Serving on (\S+)\. ", said.recv())[1]
    finally:
        process.kill()
        process.join()

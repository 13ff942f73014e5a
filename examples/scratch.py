"""Opens an example's policy for experiments, which ask far more than a real budget would allow."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hushql


@contextmanager
def connect(policy: Path, data: Path, more: str = "") -> Iterator[hushql.Session]:
    """The shipped policy and `more`, with `data` as its data folder, a throw-away ledger and room for any epsilon."""
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "data").symlink_to(data.resolve())
        copy = Path(scratch) / policy.name
        copy.write_text(re.sub(r"(?m)^epsilon = .*", "epsilon = 1e15", policy.read_text()) + more)
        with hushql.connect(copy) as db:
            yield db

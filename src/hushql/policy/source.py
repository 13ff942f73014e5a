"""The database that `[source]` names. A URL can hold a password, so no message quotes it."""

import os
import re
from pathlib import Path

from hushql.policy.mistake import Mistake
from hushql.policy.model import Source

_WHERE = ("source", "url")
_FILE = re.compile(r"(?is)(?:duckdb|sqlite):///(.+)")


def source_at(url: str, folder: Path, timeout: float | None = None) -> Source:
    """Reads a source's URL, filling in ${VARIABLES}. A file's path is relative to `folder` unless it starts with /."""
    url = re.sub(r"\$\{(\w+)\}", _variable, url)
    if file := _FILE.fullmatch(url):
        return Source("duckdb", url, folder / file[1], timeout)
    if url.startswith(("postgresql://", "postgres://")):
        return Source("postgres", url, None, timeout)
    if url == "spark://local" or url.startswith("sc://"):
        return Source("spark", url, None, timeout)
    raise Mistake(
        _WHERE,
        "this kind of URL is not supported. Write duckdb:///shop.duckdb (duckdb:////data/shop.duckdb for an absolute "
        "path), sqlite:///shop.db, postgresql://user@host/database, spark://local or sc://host:15002.",
    )


def _variable(reference: re.Match[str]) -> str:
    if not (value := os.environ.get(reference[1])):
        raise Mistake(_WHERE, f"the environment variable {reference[1]} is not set, or is empty. Set it.")
    return value

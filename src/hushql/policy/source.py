"""The database that `[source]` names. A URL can hold a password, so no message quotes it."""

import os
import re
from pathlib import Path

from hushql.policy.mistake import Mistake

_WHERE = ("source", "url")
_DUCKDB = "duckdb:///"


def database(url: str, folder: Path) -> Path:
    """The DuckDB file at the URL. A fourth slash starts an absolute path."""
    url = re.sub(r"\$\{(\w+)\}", _variable, url)
    file = url[len(_DUCKDB) :]
    if not (url.lower().startswith(_DUCKDB) and file):
        raise Mistake(
            _WHERE,
            "this kind of URL is not supported. Write duckdb:///shop.duckdb for a DuckDB file beside "
            "the policy, or duckdb:////data/shop.duckdb for an absolute path.",
        )
    return folder / file


def _variable(reference: re.Match[str]) -> str:
    if not (value := os.environ.get(reference[1])):
        raise Mistake(_WHERE, f"the environment variable {reference[1]} is not set, or is empty. Set it.")
    return value

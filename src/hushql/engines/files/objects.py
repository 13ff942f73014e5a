"""Python objects as text. Each is spelt by itself, and none raises, so no row has a say in how another is read."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from hushql.algebra.types import MAX_DIGITS


def spelt(value: Any) -> str:
    """Dictionaries and lists are JSON. Python holds 7.0 equal to 7, so they have one spelling, and name one person."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        return json.dumps(value, default=_for_json, skipkeys=True)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | Decimal | np.floating) and abs(float(value)) < 10.0**MAX_DIGITS:
        return str(int(value) if int(value) == value else value)
    return str(value)


def as_texts(series: Any, spell: Callable[[Any], str] = spelt) -> pa.Array:
    """The text of each value of a pandas column."""
    texts = (None if is_gap else _text(each, spell) for each, is_gap in zip(series, series.isna(), strict=True))
    return pa.array(texts, pa.large_string())


def parts_of(documents: pa.ChunkedArray, paths: Mapping[str, Sequence[str]]) -> dict[str, pa.Array]:
    """By name, the text that lies under each path of keys in each JSON text. The keys are given in lower case."""
    found: dict[str, list[str | None]] = {name: [] for name in paths}
    for text in documents.to_pylist() if paths else ():
        document = None
        with suppress(TypeError, ValueError, RecursionError):
            document = json.loads(text, parse_constant=lambda _: None)
        for name, keys in paths.items():
            value = document
            for key in keys:
                value = {k.lower(): v for k, v in value.items()}.get(key) if isinstance(value, dict) else None
            found[name].append(None if value is None else _text(value, spelt))
    return {name: pa.array(texts, pa.large_string()) for name, texts in found.items()}


def _text(value: object, spell: Callable[[Any], str]) -> str | None:
    """A value that holds itself, is nested too deeply or has too many digits is NULL."""
    try:
        return spell(value).encode(errors="replace").decode()
    except (ValueError, RecursionError):
        return None


def _for_json(value: object) -> object:
    if isinstance(value, np.ndarray | np.integer | np.bool_):
        return value.tolist()
    return list(value) if isinstance(value, set) else str(value)

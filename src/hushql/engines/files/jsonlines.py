"""JSON Lines, or one JSON array, as rows of text. Each line is read by itself, so a bad one spoils no other."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice

from hushql.engines.files.encoding import decoded
from hushql.engines.files.headers import tidy
from hushql.engines.files.locate import suffix
from hushql.engines.files.source import NoTable


class _Number(str):
    """A number, as it was spelt."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number, strict=False)

_DEEPEST = 100
_DEEPEST_PART = 8
_LONGEST_PREFIX = 200
"""A key is repeated in the name of each part under it, so one line with a longer one could exhaust memory."""
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]', re.DOTALL)

Record = dict[str, str]


def records_in(path: str, encoding: str | None, with_parts: bool = False) -> Iterator[Record | str]:
    """Yields each object, or the text that stands where one should. Only a .json file can be an array.

    `with_parts` adds the values inside nested objects, under names such as `event.kind`.
    """
    with decoded(path, encoding) as text:
        lines = (line for line in text if line.strip())
        head = list(islice(lines, 3))
        # One odd first line must not turn lines that each hold an object into a broken array.
        is_lines = len(head) == 3 and all(isinstance(_parsed(line), dict) for line in head[1:])
        if suffix(path) == ".json" and "".join(head).lstrip().startswith("[") and not is_lines:
            items = _parsed(whole := "".join(head) + text.read())
            items = _parsed(_without_deep_values(whole)) if items is None else items
            if not isinstance(items, list):
                raise NoTable(f"{path} is not a valid JSON array. Export it again, as JSON Lines if you can.")
            yield from (_record(item, with_parts) or str(item) for item in items)
            return
        for line in chain(head, lines):
            yield _record(_parsed(line.strip().removesuffix(",")), with_parts) or line


def _parsed(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def _without_deep_values(text: str) -> str:
    """Puts null for whatever is nested too deeply, since Python's decoder would give up on the whole array."""
    pieces, kept_from, depth = [], 0, 0
    for found in _STRING_OR_BRACKET.finditer(text):
        if found[0] in "[{":
            depth += 1
            if depth == _DEEPEST:
                pieces.append(f"{text[kept_from : found.start()]}null")
        elif found[0] in "]}":
            if depth == _DEEPEST:
                kept_from = found.end()
            depth -= 1
    return "".join([*pieces, text[kept_from:]])


def _record(item: object, with_parts: bool) -> Record | None:
    if not isinstance(item, dict):
        return None
    record = {tidy(_text(key)): _text(value) for key, value in item.items()}
    for name, value in _parts(item, "", _DEEPEST_PART) if with_parts else ():
        record.setdefault(name, _text(value))
    return record


def _parts(item: dict[str, object], prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    for key, value in item.items():
        if isinstance(value, dict) and depth:
            inner = f"{prefix}{tidy(_text(key))}."
            yield from _parts(value, inner, depth - 1) if len(inner) <= _LONGEST_PREFIX else ()
        elif prefix:
            yield prefix + tidy(_text(key)), value


def _document(value: object, depth: int = _DEEPEST) -> str:
    """Spells a value as JSON again, with null for whatever is nested too deeply."""
    if not isinstance(value, dict | list):
        return str(value) if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
    if not depth:
        return "null"
    if isinstance(value, list):
        return "[" + ", ".join(_document(each, depth - 1) for each in value) + "]"
    return "{" + ", ".join(f"{_document(key)}: {_document(each, depth - 1)}" for key, each in value.items()) + "}"


def _text(value: object) -> str:
    text = "" if value is None else str(value) if isinstance(value, str) else _document(value)
    # An escape can spell half a character, which no UTF-8 holds.
    return text if text.isascii() else text.encode(errors="replace").decode()

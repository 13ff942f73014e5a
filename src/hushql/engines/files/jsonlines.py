"""JSON Lines, or one JSON array, as rows of text. Each line is read by itself, so a bad one spoils no other."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice

from hushql.engines.files.encoding import decoded
from hushql.engines.files.headers import tidy
from hushql.engines.files.locate import suffix
from hushql.errors import DataError

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)

_DEEPEST = 100
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]', re.DOTALL)

Record = dict[str, str]


def records_in(path: str, encoding: str | None) -> Iterator[Record | str]:
    """Yields each object, or the text that stands where one should. Only a .json file can be an array."""
    with decoded(path, encoding) as text:
        lines = (line for line in text if line.strip())
        head = list(islice(lines, 3))
        # One odd first line must not turn lines that each hold an object into a broken array.
        is_lines = len(head) == 3 and all(isinstance(_parsed(line), dict) for line in head[1:])
        if suffix(path) == ".json" and "".join(head).lstrip().startswith("[") and not is_lines:
            items = _parsed(whole := "".join(head) + text.read())
            items = _parsed(_without_deep_values(whole)) if items is None else items
            if not isinstance(items, list):
                raise DataError(f"{path} is not a valid JSON array. Export it again, as JSON Lines if you can.")
            yield from (_record(item) or str(item) for item in items)
            return
        for line in chain(head, lines):
            yield _record(_parsed(line.strip().removesuffix(","))) or line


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


def _record(item: object) -> Record | None:
    if not isinstance(item, dict):
        return None
    try:
        return {tidy(_text(key)): _text(value) for key, value in item.items()}
    except RecursionError:
        return None


def _text(value: object) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # An escape can spell half a character, which no UTF-8 holds.
    return text if text.isascii() else text.encode(errors="replace").decode()

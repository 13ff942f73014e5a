"""How the checks of a policy say what is wrong, and where."""

import json
import re
from collections.abc import Collection

from hushql.errors import suggestion

Where = tuple[str | int, ...]
"""The keys that lead from the top of the file to a value."""


class Mistake(Exception):
    """A fault in a policy. `load` adds the file's name and raises it as a PolicyError."""

    def __init__(self, where: Where, problem: str) -> None:
        keys = ".".join(_as_key(key) for key in where if isinstance(key, str))
        super().__init__(f"{keys}: {problem}" if keys else problem)


def spelling_advice(word: str, known: Collection[str]) -> str:
    return suggestion(word, known, f"The choices are: {', '.join(known)}.", quote="`")


def _as_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False)

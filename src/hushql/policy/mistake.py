"""How the checks of a policy say what is wrong, and where."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches

Where = tuple[str | int, ...]
"""The keys that lead from the top of the file to a value."""


class Mistake(Exception):
    """A fault in a policy. `load` adds the file's name and raises it as a PolicyError."""

    def __init__(self, where: Where, problem: str) -> None:
        keys = ".".join(_as_key(key) for key in where if isinstance(key, str))
        super().__init__(f"{keys}: {problem}" if keys else problem)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or lists them all when none is near."""
    choices = list(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else f"The choices are: {', '.join(choices)}."


def _as_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False)

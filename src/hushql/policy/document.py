"""Reads a policy file, or a mapping, as a TOML document."""

import codecs
import tomllib
from collections.abc import Mapping
from decimal import Context, Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from hushql.policy.mistake import Mistake


def read(path: Path) -> dict[str, Any]:
    return parse(_content(path), "the policy")


def parse(content: bytes, what: str) -> dict[str, Any]:
    """Parse a file. Fractions become exact decimals, so that a budget of 0.3 is three times 0.1."""
    try:
        return tomllib.loads(_text(content, what), parse_float=_exact)
    except ValueError as error:
        raise Mistake((), f"not valid TOML. {error}.") from None
    except RecursionError:
        raise Mistake((), "lists or tables are nested too deeply to read.") from None


def from_mapping(given: Any) -> Any:
    """Copies a policy that was given as a mapping, converting its values to the types that TOML would give."""
    if isinstance(given, Mapping):
        return {str(key): from_mapping(value) for key, value in given.items() if value is not None}
    if isinstance(given, list | tuple | range):
        return list(map(from_mapping, given))
    if isinstance(given, float):
        return Decimal(str(given))
    return str(given) if isinstance(given, Path) else given


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise Mistake((), "there is no such policy file. Give the path of one, or write one there.") from None
    except IsADirectoryError:
        raise Mistake((), "this is a folder. Give the path of the policy file itself.") from None
    except OSError as error:
        raise Mistake((), f"the policy cannot be read: {error.strerror}.") from None


def _text(data: bytes, what: str) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise Mistake((), f"byte {error.start} is not valid text. Save {what} as UTF-8.") from None


def _exact(number: str) -> Decimal:
    try:
        return Decimal(number, Context(traps=[InvalidOperation]))
    except InvalidOperation:
        raise ValueError(f"The number {number} is out of range") from None

"""A public distribution over all keys, in which short text and small numbers are likelier.

`draw` samples it exactly. `information(key)`, its information content in nats, is at least minus the log of the
chance that `draw` gives that key. That is all that discovery needs: a key with two spellings is only drawn more often.
"""

import math
import secrets
import string
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import TypeVar

from hushql.algebra.build import convert
from hushql.algebra.expressions import holds
from hushql.algebra.types import BOOLEAN, DATE, TEXT, Kind, Type, Value

T = TypeVar("T")

MAX_TEXT = 1_000
"""Longer text is never released as a key."""

_MAX_BITS = 128
_CENTRE = date(2010, 1, 1)
_DAY = 86_400 * 10**6
_NULL = {True: 1, False: 15}
_SIGN = {1: 3, -1: 1}
_GRAINS = {_DAY: 4, 3_600 * 10**6: 1, 60 * 10**6: 1, 10**6: 1, 1: 1}

_LETTERS = dict(
    zip(
        "etaoinsrlhdcumfpgywbvkxjqz",
        (20, 15, 17, 14, 15, 14, 12, 13, 9, 6, 7, 7, 6, 6, 3, 5, 4, 3, 3, 4, 2, 2, 1, 1, 1, 1),
        strict=True,
    )
)
_ALPHABETS = {
    "lower": _LETTERS,
    "upper": {letter.upper(): weight for letter, weight in _LETTERS.items()},
    "digit": dict.fromkeys(string.digits, 1),
    "mark": dict.fromkeys(string.punctuation, 1) | {" ": 40, "-": 16, "_": 10, ".": 5, "/": 3},
}
_NEXT = {
    "mark": {"lower": 10, "upper": 14, "digit": 5, "mark": 1, "other": 1, "end": 1},
    "lower": {"lower": 49, "upper": 1, "digit": 1, "mark": 4, "other": 1, "end": 8},
    "upper": {"lower": 22, "upper": 28, "digit": 2, "mark": 5, "other": 1, "end": 6},
    "digit": {"lower": 1, "upper": 2, "digit": 16, "mark": 5, "other": 1, "end": 7},
    "other": {"lower": 5, "upper": 1, "digit": 1, "mark": 2, "other": 18, "end": 5},
}
"""Given the class of a character, the weights of the next one's. Text starts as if after a mark."""
_CODE_POINTS = {0x800: 2, 0x10000: 1, 0x110000: 1}


class NotAKey(Exception):
    """The draw fell outside the type. The distribution then sums to less than 1, which is allowed."""


def _pick(weights: Mapping[T, int]) -> T:
    left = secrets.randbelow(sum(weights.values()))
    return next(option for option, weight in weights.items() if (left := left - weight) < 0)


def _nats(weights: Mapping[T, int], option: T) -> float:
    return math.log(sum(weights.values()) / weights[option])


def _draw_integer() -> int:
    """Draws a length of b bits with probability 1 / ((b + 1)(b + 2)), and then any number of that length."""
    bits = 0
    while secrets.randbelow(bits + 2):
        bits += 1
        if bits > _MAX_BITS:
            raise NotAKey
    return bits and _pick(_SIGN) * (2 ** (bits - 1) + secrets.randbelow(2 ** (bits - 1)))


def _integer_information(number: int) -> float:
    bits = number.bit_length()
    length = math.log((bits + 1) * (bits + 2))
    return length + (bits - 1) * math.log(2) + _nats(_SIGN, 1 if number > 0 else -1) if number else length


def _draw_text() -> str:
    text, kind = "", "mark"
    while (kind := _pick(_NEXT[kind])) != "end":
        text += chr(secrets.randbelow(_pick(_CODE_POINTS))) if kind == "other" else _pick(_ALPHABETS[kind])
    if len(text) > MAX_TEXT:
        raise NotAKey
    return text


_NEXT_NATS = {before: {kind: _nats(weights, kind) for kind in weights} for before, weights in _NEXT.items()}
_CHARACTERS = {each: (kind, _nats(alphabet, each)) for kind, alphabet in _ALPHABETS.items() for each in alphabet}
"""The class of each character that has an alphabet, and its information within that class."""


def _other_character(character: str) -> tuple[str, float]:
    span = min(size for size in _CODE_POINTS if ord(character) < size)
    return "other", _nats(_CODE_POINTS, span) + math.log(span)


def _text_information(text: str) -> float:
    if len(text) > MAX_TEXT:
        return math.inf
    total, previous = 0.0, "mark"
    for character in text:
        kind, nats = _CHARACTERS.get(character) or _other_character(character)
        total, previous = total + nats + _NEXT_NATS[previous][kind], kind
    return total + _NEXT_NATS[previous]["end"]


def _draw_moment(kind: Type) -> date:
    try:
        day = _CENTRE + timedelta(days=_draw_integer())
    except OverflowError:
        raise NotAKey from None
    grain = _pick(_GRAINS)
    since = timedelta(microseconds=secrets.randbelow(_DAY // grain) * grain)
    return day if kind == DATE else datetime.combine(day, time()) + since


def draw(kind: Type) -> Value:
    if _pick(_NULL):
        return None
    value: Value = None
    if kind == BOOLEAN:
        value = bool(secrets.randbelow(2))
    elif kind == TEXT:
        value = _draw_text()
    elif kind.temporal:
        value = _draw_moment(kind)
    elif kind.kind is Kind.INTEGER:
        value = _draw_integer()
    elif kind.numeric:
        digits, exponent = _draw_integer(), _draw_integer()
        value = convert(Decimal(f"{digits}e{exponent}"), kind) if abs(exponent) < 400 else None
    if value is None or not holds(kind, value):
        raise NotAKey
    return value


def information(value: Value) -> float:
    return _nats(_NULL, value is None) + _information(value)


def _information(value: Value) -> float:
    match value:
        case None:
            return 0.0
        case bool():
            return math.log(2)
        case int():
            return _integer_information(value)
        case str():
            return _text_information(value)
        case datetime():
            since = (value - datetime.combine(value, time())) // timedelta(microseconds=1)
            grain = max(each for each in _GRAINS if since % each == 0)
            return _information(value.date()) + _nats(_GRAINS, grain) + math.log(_DAY // grain)
        case date():
            return _integer_information((value - _CENTRE).days)
        case _:
            negative, figures, exponent = Decimal(str(value)).as_tuple()
            digits = "".join(map(str, figures)).rstrip("0")
            shift = int(exponent) + len(figures) - len(digits) if digits else 0
            return _integer_information(int(digits or 0) * (-1 if negative else 1)) + _integer_information(shift)

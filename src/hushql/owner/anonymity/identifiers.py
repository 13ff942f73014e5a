"""Guesses which columns identify a person, or a record of one, from their names and their values.

The guesses only lead to warnings. A warning that is often false gets ignored, so a number that measures something, such
as a price or a survey weight, is not taken for an identifier however many values it has.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushql.owner.anonymity.coding import Codes, is_numeric, is_text, stored
from hushql.owner.anonymity.people import NOBODY, people_per_class


class Subject(IntEnum):
    """What a column may identify, in order from the best choice of unit to the worst."""

    PERSON = 0
    UNKNOWN = 1
    RECORD = 2
    DETAIL = 3
    """It helps to identify, but cannot be a unit, because different people share it or one person has many."""


_PEOPLE = (
    "customer|cust|client|user|patient|member|employee|emp|person|account|acct|student|subscriber|buyer|seller|"
    "respondent|participant|subject|visitor|guest|passenger|driver|donor|voter|owner|author|contact|household"
)
_RECORDS = "invoice|order|transaction|receipt|booking|ticket|session|visit|case|claim|policy|device|card|serial|tax"
_THINGS = (
    "product|item|sku|stock|part|article|category|type|status|class|group|brand|model|store|shop|branch|warehouse|"
    "department|dept|country|region|state|city|zip|post|postal|location|currency|language|plan|campaign|diagnosis|icd|"
    "job|title|role|occupation|company|team|school|town|county|description"
)
_MEASURES = "price|amount|cost|total|balance|salary|income|pay|wage|revenue|sales|weight|quantity|qty|count|score|cents"
_NUMBER = "id|no|nr|num|number|key|ref|code"

_NAMES = (
    (rf"({_PEOPLE}) ?({_NUMBER}|name)|e ?mail( ?address)?|(tele|cell ?)?phone( ?({_NUMBER}))?", Subject.PERSON, 3),
    (rf"(ssn|social security|passport|iban|mrn|national ?id|mobile|login)( ?({_NUMBER}))?", Subject.PERSON, 3),
    (rf"^({_PEOPLE})", Subject.PERSON, 10),
    (r"^(id|uid|name)|uuid|guid|full ?name", Subject.UNKNOWN, 3),
    (rf"({_RECORDS}) ?({_NUMBER})", Subject.RECORD, 3),
    (r"(first|last|given|family|middle|maiden|sur|fore) ?name|address( ?line)?( \d)?|street|ip", Subject.DETAIL, 3),
    (r"id", Subject.UNKNOWN, 50),
)
"""Each entry has the last words of a name, what they identify, and the fewest different values that count."""

_SURE_VALUES = (
    (r".*[^\s@]@[\w-]+\.\w.*", Subject.PERSON, "e-mail addresses"),
    (r"\+\d[\d ()-]{8,18}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0[1-9]( ?\d){8,9}", Subject.PERSON, "phone numbers"),
    (r"\d{3}-\d\d-\d{4}", Subject.PERSON, "social security numbers"),
    (r"[12]?\d?\d(\.[12]?\d?\d){3}", Subject.DETAIL, "IP addresses"),
)
"""`_SOME` of a column's values in one of these forms are enough, whatever its name."""

_LIKELY_VALUES = (
    (r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,}", "UUIDs or hashes"),
    (r"[A-Za-z]{1,8}[_#-]?\d{4,}", "serial numbers"),
    (r"[A-Z][^\W\d_A-Z]+,?( [A-Z]\.?)? [A-Z][^\W\d_A-Z]+", "people's names"),
)
"""These forms also fit things, so they count only if `_MOST` values have them and the name is not a thing's."""

_AMOUNT = r"[-+$€£¥ ]*\d+[.,][\d.,]*[ %€]*"
_SOME, _MOST, _NEARLY_ALL = 0.25, 0.8, 0.9
_SAMPLE = 1_000
"""The number of a column's different texts that are looked at."""
_FEWEST = 20
"""Fewer different values than this show no pattern."""


@dataclass(frozen=True)
class Identifier:
    name: str
    subject: Subject
    reason: str
    """Why it looks like an identifier, worded to follow the column's name in a sentence."""
    values: int
    rows: int
    """The number of rows in which it is not missing."""


def identifiers(table: pa.Table, ignored: Collection[str]) -> list[Identifier]:
    """The columns that look like identifiers, in the table's order."""
    found = []
    for name, column in _comparable(table, ignored):
        values, rows, words = column.unique().drop_null(), len(column) - column.null_count, _words(name)
        texts = [each.strip()[:200] for each in values[:_SAMPLE].to_pylist()] if is_text(values.type) else []
        subject, reason = min(_signs(words, len(values), texts), default=(Subject.DETAIL, ""))
        if len(values) >= _FEWEST and len(values) > _NEARLY_ALL * rows and _could_be_identifiers(words, values, texts):
            reason = "differs in nearly every row"
        if reason:
            found.append(Identifier(name, subject, reason, len(values), rows))
    return found


def linking_columns(table: pa.Table, ignored: Collection[str], people: Codes) -> Iterator[str]:
    """The columns that link a person's rows, because nearly every value that repeats stays with one person."""
    for name, column in _comparable(table, ignored):
        codes = pc.index_in(column, column.unique().drop_null()).fill_null(-1).to_numpy().astype(np.intp)
        known = (people != NOBODY) & (codes >= 0)
        alone = people_per_class(codes[known], people[known])[np.bincount(codes[known]) > 1] == 1
        if len(alone) >= _FEWEST and alone.mean() > _NEARLY_ALL:
            yield name


def unit_advice(found: Sequence[Identifier]) -> list[str]:
    """A note that suggests the likeliest unit, if an identifier repeats. A few equal names are taken for chance."""
    repeating = [
        each
        for each in found
        if each.subject is not Subject.DETAIL
        and each.values < each.rows * (1 if each.subject is Subject.PERSON else _NEARLY_ALL)
    ]
    if not repeating:
        return []
    best = min(repeating, key=lambda each: (each.subject, -each.rows))
    return [
        f"{best.name} repeats, with {best.values:,} values in {best.rows:,} rows. Here k counts rows, so a whole class "
        f"may be one person. If that column tells people apart, count them with --unit {shlex.quote(best.name)}."
    ]


def _comparable(table: pa.Table, ignored: Collection[str]) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each column that is not ignored and holds no lists or structures."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        plain = stored(column)
        if name not in ignored and not pa.types.is_nested(plain.type):
            yield name, plain


def _words(name: str) -> str:
    """Split a name into lower-case words, so that `CustomerID` and `customer_id` are both `customer id`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)).lower()


def _signs(words: str, values: int, texts: Sequence[str]) -> Iterator[tuple[Subject, str]]:
    """Each sign of an identifier, from a column's name, its number of different values, and some of its texts."""
    of_things = re.search(rf"\b({_THINGS})( ?({_NUMBER}|name|uuid|guid))?$", words)
    for pattern, subject, fewest in () if of_things else _NAMES:
        if values >= fewest and re.search(rf"\b(?:{pattern})$", words):
            yield subject, "is named like an identifier"
            break
    for pattern, subject, what in _SURE_VALUES:
        if _share(pattern, texts) > _SOME:
            yield subject, f"seems to hold {what}"
    for pattern, what in () if of_things or values < _FEWEST else _LIKELY_VALUES:
        if _share(pattern, texts) > _MOST:
            yield Subject.UNKNOWN, f"seems to hold {what}"


def _share(pattern: str, texts: Sequence[str]) -> float:
    return sum(re.fullmatch(pattern, each) is not None for each in texts) / max(len(texts), 1)


def _could_be_identifiers(words: str, values: pa.Array, texts: Sequence[str]) -> bool:
    """Whether the values are not measurements. Whole numbers must be nearly consecutive, or long and of one length."""
    if re.search(rf"\b({_MEASURES})\b", words):
        return False
    if is_numeric(values.type):
        numbers = pc.cast(values, pa.float64(), safe=False).to_numpy()
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers) or (numbers != np.floor(numbers)).any() or (low := numbers.min()) < 0:
            return False
        high = numbers.max()
        return bool(high - low < 2 * len(numbers) or (low >= 10**5 and high < 10 * low) or np.median(numbers) >= 10**8)
    return not pa.types.is_date(values.type) and _share(_AMOUNT, texts) < 0.5

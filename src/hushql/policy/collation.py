"""Text columns that their source does not compare byte by byte.

The algebra compares bytes. So a scan *folds* such a column: it gives one spelling to all the texts that the source
holds equal. That spelling depends on the value and the policy alone, never on another row. `sql/collations.py` then
makes a query's constants and orders agree with it.
"""

import re
import string
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from ipaddress import ip_interface
from typing import Literal
from uuid import UUID

from hushql.algebra.types import TEXT, decimal
from hushql.errors import PolicyError
from hushql.policy import Key, Policy

IDENTIFIER_NUMBER = decimal(38, 10)
"""Holds an identifier that is stored as a number with no fixed size."""

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Fold(IntEnum):
    """A difference between texts that a source ignores. Folds are applied in this order."""

    UUID = 1
    """The case, hyphens and braces of a UUID."""
    PADDING = 2
    """The spaces that fill a char(n). No function sees them."""
    TRAILING_SPACES = 3
    """Spaces at the end, which functions do see."""
    ASCII_CASE = 4
    CASE = 5
    """Each letter has one lower-case letter, as in the algebra's `lower`."""
    FULL_CASE = 6
    """The same, except that a dotted capital I keeps its dot, and the two small sigmas are one letter."""
    ACCENTS = 7
    COMPOSITION = 8
    """Whether a letter and its accent are one character or two."""
    ADDRESS = 9
    """The ways to write one network address or MAC address."""

    def of(self, text: str) -> str:
        """The text without this difference, spelt as an engine's scan spells it."""
        match self:
            case Fold.UUID:
                digits = re.sub(r"[{}-]", "", text)
                return str(UUID(digits)) if re.fullmatch(r"[0-9A-Fa-f]{32}", digits) else text
            case Fold.PADDING | Fold.TRAILING_SPACES:
                return text.rstrip(" ")
            case Fold.ASCII_CASE:
                return text.translate(_ASCII_LOWER)
            case Fold.CASE:
                return "".join(letter.lower()[0] for letter in text)
            case Fold.FULL_CASE:
                return text.lower().replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}")
            case Fold.ACCENTS:
                parts = unicodedata.normalize("NFD", text)
                return Fold.COMPOSITION.of("".join(each for each in parts if unicodedata.category(each)[0] != "M"))
            case Fold.COMPOSITION:
                return unicodedata.normalize("NFC", text)
            case Fold.ADDRESS:
                return _address(text)


def _address(text: str) -> str:
    """An address as PostgreSQL prints it, but with no mask if it is that of one host."""
    try:
        address = ip_interface(text.strip())
    except ValueError:
        pairs = re.findall("..", digits := re.sub(r"[:.-]", "", text.lower()))
        return ":".join(pairs) if re.fullmatch(r"[0-9a-f]{12}|[0-9a-f]{16}", digits) else text
    mapped, bits = getattr(address.ip, "ipv4_mapped", None), address.network.prefixlen
    return (f"::ffff:{mapped}" if mapped else str(address.ip)) + f"/{bits}" * (bits < address.max_prefixlen)


CASE_FOLDS = frozenset({Fold.ASCII_CASE, Fold.CASE, Fold.FULL_CASE})
TYPE_FOLDS = frozenset({Fold.UUID, Fold.PADDING, Fold.ADDRESS})
"""A uuid, a char(n) or an inet has already lost these differences when its database gives it as text."""


Equality = Literal["exact", "close", "unknown"]
Order = Literal["bytes", "language", "labels", "private", "type"]


@dataclass(frozen=True)
class Collation:
    """A source's own equality and order for a column that is read as text."""

    name: str
    """A description for messages, which completes the sentence "The column is …"."""
    folds: frozenset[Fold] = frozenset()
    is_stored_folded: bool = False
    """Whether the source gives the text already folded, so that the scan need not fold it."""
    equality: Equality = "exact"
    """How well the folds give the source's equality. `close` misses rare spellings, such as invisible characters."""
    order: Order = "bytes"
    """How the source sorts. `private` is an order of labels that may come from private rows, and cannot be used.

    `type` is a type's own order, such as that of network addresses.
    """
    labels: tuple[str, ...] = ()
    """An enum's labels, in order."""
    spellings: tuple[str, ...] = ()
    """The policy's `values`. The scan respells any text that is equal to one of them as that one."""
    yields_to_text: bool = False
    """Whether the source compares bytes where the value meets plain text, as it does for citext and DuckDB's enums."""
    is_number: bool = False
    """Whether it is an identifier stored as a decimal. The scan drops trailing zeros, so that 1.0 and 1.00 are 1."""

    def folded(self, text: str) -> str:
        for fold in sorted(self.folds):
            text = fold.of(text)
        return text

    @cached_property
    def respelt(self) -> dict[str, str]:
        """Maps folded text to the policy's spelling of it, where they differ. The first of several spellings wins."""
        first = {self.folded(each): each for each in reversed(self.spellings)}
        return {folded: spelling for folded, spelling in first.items() if folded != spelling}

    @property
    def scan_folds(self) -> list[Fold]:
        """The folds that the scan must apply, in order."""
        return [] if self.is_stored_folded or self.equality == "unknown" else sorted(self.folds)


UUID_TEXT = Collation("a UUID", frozenset({Fold.UUID}), is_stored_folded=True, yields_to_text=True)
NUMBER_TEXT = Collation("a number", is_number=True)


def collations_of(policy: Policy, found: Mapping[Key, Collation], identities: list[set[Key]]) -> dict[Key, Collation]:
    """Gives each text column's collation, from the collations that the engine found and from the policy.

    `identities` are the sets of columns that name the same things. If two spellings of one person stayed apart, that
    person would be protected as two. So every column of a set gets the folds of all of them, and a set whose equality
    cannot be reproduced exactly is refused.
    """
    sets, identifiers = list(identities), set[Key]().union(*identities)
    collations = {
        key: each
        for key, each in found.items()
        if policy.declared(key).type in (None, TEXT) and (key in identifiers or not each.is_number)
    }
    for key in sorted(identifiers & collations.keys(), key=str):
        if collations[key].equality != "exact":
            raise PolicyError(
                f"{key} says whose a row is, but it is {collations[key].name}, and hushql cannot tell exactly which of "
                "its values are equal. One person could count as several. Use another key, or a view that gives "
                "every row its parent's own spelling of the key, as plain text."
            )
    for name, table in policy.tables.items():
        sets += [
            {Key(name, column), own.values} for column, own in table.columns.items() if isinstance(own.values, Key)
        ]
    for keys in merge_overlapping([*sets, *({key} for key in collations)]):
        collations |= _folded_alike(policy, sorted(keys, key=str), collations)
    return collations


def merge_overlapping(sets: Iterable[set[Key]]) -> list[set[Key]]:
    merged: list[set[Key]] = []
    for keys in sets:
        merged = [each for each in merged if not each & keys] + [keys.union(*(each for each in merged if each & keys))]
    return merged


def _folded_alike(policy: Policy, keys: list[Key], collations: Mapping[Key, Collation]) -> dict[Key, Collation]:
    """Gives collations under which a value has one spelling in all these columns, or none if no column folds."""
    folding = [
        key for key in keys if key in collations and collations[key].folds and collations[key].equality != "unknown"
    ]
    if not folding:
        return {}
    folds = frozenset[Fold]().union(*(collations[key].folds for key in folding))
    lists = (policy.declared(key).values for key in keys)
    spellings = tuple(each for values in lists if isinstance(values, tuple) for each in values if isinstance(each, str))
    model, alike = collations[folding[0]], {}
    for key in keys:
        own = collations.get(key, Collation(model.name))
        if own.folds != folds:
            name = f"compared like {folding[0]}, which is {model.name}"
            own = replace(own, name=name, folds=folds, is_stored_folded=False, yields_to_text=model.yields_to_text)
        own = replace(own, spellings=spellings)
        labels = (own.respelt.get(folded, folded) for folded in map(own.folded, own.labels))
        alike[key] = replace(own, labels=tuple(dict.fromkeys(labels)))
    return alike

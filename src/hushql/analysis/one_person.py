"""The policy's `one_person_per`: keys that many rows may share, as long as those rows are one person's."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from hushql.algebra.expressions import Column, Expression
from hushql.policy import Table, TableKey


@dataclass(frozen=True)
class OnePersonPer:
    """The label of an identifier that a table declares in `one_person_per`."""

    key: TableKey
    declared: frozenset[str]
    """The columns of all the keys that the table declares there."""
    has_row_owners: bool
    """Whether rows that name nobody own themselves. Those may share a value, and still have different owners."""


def labels_of(table: Table) -> Iterator[OnePersonPer]:
    declared = frozenset(name for key in table.one_person_per for name in key)
    for key in table.one_person_per:
        yield OnePersonPer(TableKey(table.name, key), declared, table.missing_unit == "row")


def separates(label: Hashable) -> bool:
    """Whether no two owners have one value under the label, if the policy is true."""
    while isinstance(label, tuple):
        label = label[0]
    return not (isinstance(label, OnePersonPer) and label.has_row_owners)


def whole_key(label: Hashable, columns: Sequence[Column]) -> tuple[Hashable, Sequence[Expression]]:
    """An identifier's own label and all its parts, with the constants back in where a condition fixed some."""
    parts: Sequence[Expression] = columns
    while isinstance(label, tuple):
        (label, constants), rest = label, iter(parts)
        parts = [next(rest) if each is None else each for each in constants]
    return label, parts


def equates_across_tables(
    ours: tuple[Hashable, Sequence[Column]],
    theirs: tuple[Hashable, Sequence[Column]],
    pairs: Collection[tuple[Column, Column]],
) -> bool:
    """Whether the pairs equate a key in one table's `one_person_per` with such a key, or a unique one, of another.

    The policy does not say which keys of two tables are one thing, so the join is taken at its word. The exception is
    a column that has a namesake among the other table's keys, and is joined to something else.
    """
    (label, parts), (other, others) = whole_key(*ours), whole_key(*theirs)
    if not isinstance(label, OnePersonPer) or not isinstance(other, OnePersonPer | TableKey):
        return False
    key, declared = (other.key, other.declared) if isinstance(other, OnePersonPer) else (other, frozenset())
    matches = [
        (name, their_name)
        for name, part in zip(label.key.columns, parts, strict=True)
        for their_name, their_part in zip(key.columns, others, strict=True)
        if part == their_part or (part, their_part) in pairs
        if name == their_name or not (name in declared or their_name in label.declared)
    ]
    is_whole = {a for a, _ in matches} == set(label.key.columns) and {b for _, b in matches} == set(key.columns)
    return is_whole and key.table != label.key.table

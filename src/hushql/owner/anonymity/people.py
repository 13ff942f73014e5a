"""Counts the different people in each class, when one person can have several rows.

A row with no unit may be the row of someone who is counted already, so it adds nobody. A class that has only such rows
counts as one person. These counts never fall when classes are joined, which the search relies on. They do not add up,
because one person can be in several classes, so they are always taken from the rows.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushql.errors import DataError
from hushql.owner.anonymity.coding import Codes, classes_of, coded, dense, first_rows, is_text, stored

NOBODY = 0
"""The code of a row with no unit. People are numbered from 1."""


@dataclass(frozen=True)
class UnitColumn:
    """The column that says whose each row is."""

    name: str
    people: Codes
    """For each row, its person's number, or `NOBODY`."""


def unit_of(table: pa.Table, name: str) -> UnitColumn:
    """Read a unit column. As in a CSV file, spaces around a text do not matter, and an empty text is missing."""
    values = stored(table[name])
    if is_text(values.type):
        values = pc.utf8_trim_whitespace(values)
        values = pc.if_else(pc.equal(values, ""), None, values)
    column = coded(pa.table({name: values}), name)
    if not column.present:
        raise DataError(f"The unit {name} is missing in every row, so no people can be counted. Name another column.")
    return UnitColumn(name, np.where(column.codes < column.present, column.codes + 1, NOBODY))


def count_people(people: Codes) -> int:
    """The number of different people that these rows name."""
    return int(np.count_nonzero(np.bincount(people)[1:]))


def people_per_class(classes: Codes, people: Codes, size: int = 0) -> Codes:
    """The number of different people in each class, for at least `size` classes."""
    width, size = int(people.max(initial=0)) + 1, max(size, int(classes.max(initial=-1)) + 1)
    owners, members = np.divmod(dense(classes * width + people, size * width)[1], width)
    counts = np.bincount(owners[members != NOBODY], minlength=size)
    counts[owners] = np.maximum(counts[owners], 1)
    return counts


def people_beside_cuts(places: Codes, people: Codes, size: int) -> tuple[Codes, Codes]:
    """The number of people before and after each of the cuts between `size` places, all of which have rows."""
    known = people != NOBODY
    persons, seen = dense(people[known], int(people.max()) + 1)
    first, last = np.full(len(seen), size), np.zeros(len(seen), dtype=np.intp)
    np.minimum.at(first, persons, places[known])
    np.maximum.at(last, persons, places[known])
    before = np.cumsum(np.bincount(first, minlength=size))[:-1]
    after = len(seen) - np.cumsum(np.bincount(last, minlength=size))[:-1]
    return np.maximum(before, 1), np.maximum(after, 1)


def values_of_different_people(classes: Codes, values: Codes, people: Codes, size: int) -> Codes:
    """For each of `size` classes, the most different values that can be picked when each person gives only one.

    That is a maximum matching between people and values. No edge joins two classes, so one matching serves them all.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    has_value, known = np.bincount(classes, minlength=size) > 0, people != NOBODY
    if not known.any():
        return has_value.astype(np.intp)
    classes = classes[known]
    ends = classes_of([classes, values[known]]), classes_of([classes, people[known]])
    partners = maximum_bipartite_matching(csr_array((np.ones(len(classes)), ends)), perm_type="column")
    matched = np.bincount(classes[first_rows(ends[0])][partners >= 0], minlength=size)
    return np.where(has_value, np.maximum(matched, 1), 0)


def renumbered(classes: Codes, people: Codes) -> pa.Array:
    """A random number for each row's person, which is another number in each class. A row with no unit gets NULL."""
    pairs = classes_of([classes, people])
    return pa.array(np.random.default_rng().permutation(int(pairs.max()) + 1)[pairs] + 1, mask=people == NOBODY)

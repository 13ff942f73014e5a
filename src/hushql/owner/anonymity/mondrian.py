"""Local recoding: splits the rows again and again, for as long as every part satisfies the model.

LeFevre, DeWitt and Ramakrishnan split the widest column at its median. Here the split that is taken saves the most
loss for each bit by which it narrows down the rows, since only so many bits can be spent before a class is too small.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hushql.display.progress import progress
from hushql.owner.anonymity.coding import Coded, Codes, Floats, dense, first_rows
from hushql.owner.anonymity.hierarchy import Hierarchy, leaf_text
from hushql.owner.anonymity.model import Model, Rows
from hushql.owner.anonymity.people import people_beside_cuts, people_per_class
from hushql.owner.anonymity.recoding import Recoded

_TRIES = 3
"""How many of a column's best cuts are tried, since l or t may reject some."""
_BITS = 0.75
"""The power of a split's bits by which its saving is divided."""

_Split = tuple[float, Codes]
"""A split's merit, and the part to which it sends each value that is present."""
_Label = tuple[str | None, float, float]
"""A class's label in one column, with the label's loss and height."""


@dataclass(frozen=True)
class _Values:
    """One column's values in the rows that are to be split."""

    present: Codes
    counts: Floats
    """The number of rows with each."""
    places: Codes
    """For each row, its value's place in `present`."""
    people: Codes | None

    def sizes(self, groups: Codes) -> Floats | Codes:
        """The size of each class, if each value's rows went to its class in `groups`."""
        if self.people is None:
            return np.bincount(groups, self.counts)
        return people_per_class(groups[self.places], self.people)

    def smaller_sides(self, order: Codes) -> Floats | Codes:
        """The size of the smaller class, for each cut between two values that are neighbours in `order`."""
        sides: tuple[Floats | Codes, Floats | Codes]
        if self.people is None:
            running = np.cumsum(self.counts[order])
            sides = running[:-1], running[-1] - running[:-1]
        else:
            sides = people_beside_cuts(np.argsort(order)[self.places], self.people, len(order))
        return np.asarray(np.minimum(*sides))


@dataclass(frozen=True)
class _Splitter:
    coded: Coded
    splits: Callable[[_Values, int], Iterator[_Split]]
    """Gives the splits that leave no part smaller than k, its second argument."""
    label: Callable[[Codes], _Label]


def mondrian(columns: Sequence[Coded | Hierarchy], rows: Rows, model: Model) -> list[Recoded]:
    """A column with no hierarchy gets ranges, or sets of values. All the rows together must satisfy the model."""
    splitters = [_with_hierarchy(each) if isinstance(each, Hierarchy) else _without_hierarchy(each) for each in columns]
    alike, entries = rows.merged([each.coded.codes for each in splitters])
    firsts, overall = first_rows(alike), model.sensitive.counts if model.sensitive else None
    codes = [each.coded.codes[firsts] for each in splitters]
    classes, labels = np.empty(len(firsts), dtype=np.intp), list[list[_Label]]()
    pending = [np.arange(len(firsts))]
    with progress("Splitting", len(alike)) as advance:
        while pending:
            part = pending.pop()
            seen = [dense(own[part], len(each.coded.values)) for each, own in zip(splitters, codes, strict=True)]
            inside, offers = entries.take(part), []
            total = float(inside.counts.sum())
            for splitter, (numbers, present) in zip(splitters, seen, strict=True):
                if len(present) > 1 and total >= 2 * model.k:
                    counts = np.bincount(numbers, inside.counts).astype(np.float64)
                    found = splitter.splits(_Values(present, counts, numbers, inside.people), model.k)
                    offers += [(merit, sides, numbers) for merit, sides in found]
            for _, sides, numbers in sorted(offers, key=lambda offer: -offer[0]):
                if model.passing(sides[numbers], inside, overall).all():
                    pending += [part[sides[numbers] == side] for side in range(int(sides.max()) + 1)]
                    break
            else:
                classes[part] = len(labels)
                labels.append([splitter.label(present) for splitter, (_, present) in zip(splitters, seen, strict=True)])
                advance(total)
    picks, recoded = classes[alike], []
    for own in zip(*labels, strict=True):
        texts, losses, heights = zip(*own, strict=True)
        recoded.append(Recoded(picks, pa.array(texts, pa.string()), np.array(losses), np.array(heights)))
    return recoded


def _bits(shares: Floats) -> Floats:
    return -shares * np.log2(shares)


def _without_hierarchy(column: Coded) -> _Splitter:
    ordered, others = column.is_number or column.is_temporal, max(len(column.values) - 1, 1)

    def splits(values: _Values, k: int) -> Iterator[_Split]:
        """Cut between two adjacent values, in the values' own order or else from the commonest to the rarest."""
        present, counts = values.present, values.counts
        order = np.arange(len(present)) if ordered else np.argsort(-counts, kind="stable")
        places = present if ordered else np.arange(len(present))
        total, left = counts.sum(), np.cumsum(counts[order])[:-1]
        widths = left * (places[:-1] - places[0]) + (total - left) * (places[-1] - places[1:])
        cost = _bits(left / total) + _bits(1 - left / total)
        merits = (places[-1] - places[0] - widths / total) / others / cost**_BITS
        merits[values.smaller_sides(order) < k] = 0
        for cut in np.argsort(-merits)[:_TRIES]:
            if merits[cut] > 0:
                sides = np.zeros(len(present), dtype=np.intp)
                sides[order[cut + 1 :]] = 1
                yield float(merits[cut]), sides

    def label(present: Codes) -> _Label:
        values = [leaf_text(column.listed[code]) for code in present if code < column.present]
        if len(present) == 1:
            return values[0] if values else None, 0, 0
        missing = len(values) < len(present)
        if not ordered:
            loss = (len(present) - 1) / others
            return "{" + ", ".join([*values, *["missing"] * missing]) + "}", loss, loss
        loss = (present[len(values) - 1] - present[0] + missing) / others
        return (f"[{values[0]}, {values[-1]}]" if values[1:] else values[0]) + " or missing" * missing, loss, loss

    return _Splitter(column, splits, label)


def _with_hierarchy(hierarchy: Hierarchy) -> _Splitter:
    paths = np.array([level.nodes for level in hierarchy.levels]).T
    losses = np.array([level.losses[level.nodes] for level in hierarchy.levels]).T

    def common_level(present: Codes) -> int:
        return int(np.argmax((paths[present] == paths[present[0]]).all(axis=0)))

    def splits(values: _Values, k: int) -> Iterator[_Split]:
        """Split into the node's children. Those that are too small stay together, with the next smallest if needed."""
        present, counts = values.present, values.counts
        if not (level := common_level(present)):
            return
        children = np.unique(paths[present, level - 1], return_inverse=True)[1]
        sizes = values.sizes(children)
        small = sizes < k
        if small.any() and values.sizes(small[children].astype(np.intp))[1] < k:
            small[np.argmin(np.where(small, np.inf, sizes))] = True
        alone = [np.arange(len(sizes)) != largest for largest in np.argsort(-sizes)[: _TRIES - 1]]
        for together in (small, *alone):
            sides = np.unique(np.where(together[children], -1, children), return_inverse=True)[1]
            parts = np.bincount(sides, counts)
            if len(parts) > 1 and values.sizes(sides).min() >= k:
                after = [losses[own[0], common_level(own)] for own in (present[sides == i] for i in range(len(parts)))]
                saving = losses[present[0], level] - parts @ after / parts.sum()
                yield float(saving / _bits(parts / parts.sum()).sum() ** _BITS), sides

    def label(present: Codes) -> _Label:
        level, first = common_level(present), present[0]
        return hierarchy.levels[level].labels[paths[first, level]], losses[first, level], level / hierarchy.height

    return _Splitter(hierarchy.column, splits, label)

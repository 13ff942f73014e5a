"""Makes the breakdowns of the same rows agree, so that parts add up to their totals. It reads released values only."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, permutations

import numpy as np

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Relation
from hushql.answer.balance import Equal, Errors, Places, balanced, balanced_within_signs
from hushql.answer.denoise import Floats
from hushql.answer.draws import ReleasedTable
from hushql.answer.rest import Label, RestCells, Unknown
from hushql.answer.summed import SummedTable
from hushql.core.request import NoisySums
from hushql.estimation.cells import WithTail
from hushql.planner.breakdowns import Breakdown

_TAIL_DRAWS = 39
_ANCHOR = 0.01
"""When negative cells are raised to 0, a sum of cells has this share of the variance of one of them."""


@dataclass(frozen=True, eq=False)
class _Sheet:
    table: ReleasedTable
    request: Breakdown
    rest: RestCells


def reconcile(tables: Sequence[ReleasedTable]) -> None:
    """Changes what the breakdowns show and draw."""
    families = defaultdict[Relation, list[_Sheet]](list)
    for table in tables:
        if isinstance(request := table.request, Breakdown):
            families[request.layout.rows].append(_Sheet(table, request, RestCells(table, request)))
    summed = [each for each in tables if isinstance(each, SummedTable)]
    for sheets in families.values():
        own = [each for each in summed if any(each.source is sheet.table for sheet in sheets)]
        for sheet, other in permutations(sheets, 2):
            # What one table shows and another does not is in the rest cells of that one, however faint they are.
            keys = _shared_keys(sheet, other)
            if _live_labels(other, keys) - _live_labels(sheet, keys):
                sheet.rest.keep_all()
        _Family(sheets).settle(own)
        for table in (*(sheet.table for sheet in sheets), *own):
            finer = (sheet for sheet in sheets if sheet.table is table or _is_finer(sheet.table, table))
            table.left_out = list({key: 0 for sheet in finer for key in sheet.rest.left_out})
    for table in summed:
        table.follow_source()


def _is_finer(table: ReleasedTable, other: ReleasedTable) -> bool:
    return set(other.request.keys) < set(table.request.keys)


class _Family:
    """The cells of all the counts and sums of some breakdowns, as one long vector."""

    def __init__(self, sheets: Sequence[_Sheet]) -> None:
        self._sheets = sheets
        self._totals: dict[NoisySums, tuple[_Sheet, Hashable]] = {}
        """Each total that takes part, with its table and the first quantity that it measures."""
        self._holders = defaultdict[Hashable, list[_Sheet]](list)
        for sheet in sheets:
            totals = {part: total for total in sheet.table.totals for part in total.parts}
            for name, quantity in sheet.request.quantities.items():
                if not sheet.table.is_unknown(total := totals[quantity.parts[0]]):
                    self._totals.setdefault(total, (sheet, name))
                    self._holders[name].append(sheet)
        self._places: dict[Column, Places] = {}
        self._size = 0
        for total, (sheet, _) in self._totals.items():
            for part in total.parts:
                self._places[part] = np.arange(self._size, self._size + sheet.table.cells)
                self._size += sheet.table.cells
        self._groups = cache(_groups)

    def settle(self, summed: Sequence[SummedTable]) -> None:
        for sheet in self._sheets:
            for part in sheet.table.noisy_columns:
                sheet.table.show(part, np.where(sheet.rest.dropped, 0, sheet.table.as_shown(part)))
        if not self._size:
            return
        values, signs, dropped = np.zeros(self._size), np.zeros(self._size), np.zeros(self._size, dtype=np.bool_)
        for total, (sheet, _) in self._totals.items():
            for part in total.parts:
                values[self._places[part]], dropped[self._places[part]] = sheet.table.as_shown(part), sheet.rest.dropped
            for quantity in (each for each in sheet.request.quantities.values() if each.parts[0] in total.parts):
                signs[self._cells(quantity.parts)] = quantity.sign
        errors, equal = self._errors(), list(self._equations(as_shown=True))
        values = balanced(values[:, None], errors.without(dropped), equal)[:, 0]
        if (values * signs < 0).any():
            values = self._within_signs(values, errors.without(dropped), equal, signs, summed)
        for total, (sheet, _) in self._totals.items():
            for part in total.parts:
                sheet.table.show(part, values[self._places[part]])
        draws = cache(partial(self._draws, errors))
        for sheet in self._sheets:
            sheet.table.joint_draws = draws
            sheet.table.drawn_cells = max(each.table.cells for each in self._sheets)

    def _cells(self, parts: Sequence[Column]) -> Places:
        return np.concatenate([self._places[part] for part in parts])

    def _equations(self, as_shown: bool) -> Iterator[Equal]:
        for name, sheets in self._holders.items():
            for pair in combinations(sheets, 2):
                sides = []
                for sheet, groups in zip(pair, self._groups(*pair, as_shown), strict=True):
                    parts = sheet.request.quantities[name].parts
                    sides += [self._cells(parts), np.tile(groups, len(parts))]
                yield Equal(*sides)

    def _errors(self) -> Errors:
        """An estimate of the heaviest people's part is too high or too low in all cells together, by their sizes."""
        variances, common, blocks = np.zeros(self._size), np.zeros(self._size), np.zeros(self._size, dtype=np.intp)
        deviations = self._tail_deviations()
        for total, (sheet, _) in self._totals.items():
            own, values = (
                2 * sheet.table[total.noise_column] ** 2,
                np.concatenate([sheet.table[x] for x in total.parts]),
            )
            places = self._cells(list(total.parts))
            variances[places], blocks[places] = np.tile(own, len(total.parts)), places[:1]
            if total in deviations and (whole := np.abs(values).sum()):
                common[places] = values / whole * math.sqrt(max(0, deviations[total] ** 2 - variances[places].sum()))
        return Errors(variances, common, np.unique(blocks, return_inverse=True)[1])

    def _tail_deviations(self) -> dict[NoisySums, float]:
        """The standard deviation of the sum of all cells, for each ladder that measures what another does.

        A ladder that misses the tail is both too low and too sure of itself, so its own spread must not be its weight.
        The spread is taken from the one with the least noise, and the others' are greater as their noise is.
        """
        ladders = defaultdict[Hashable, dict[NoisySums, float]](dict)
        for total, (sheet, name) in self._totals.items():
            if isinstance(finding := sheet.table.finding(total), WithTail):
                ladders[name][total] = finding.blur
        found: dict[NoisySums, float] = {}
        for blurs in (each for each in ladders.values() if len(each) > 1):
            best = min(blurs, key=blurs.__getitem__)
            drawn = self._totals[best][0].table.own_draws(best, _TAIL_DRAWS).values()
            low, high = np.quantile(np.sum(list(drawn), axis=(0, 1)), [1 / 6, 5 / 6])
            found |= {total: (high - low) / 2 * blur / blurs[best] for total, blur in blurs.items()}
        return found

    def _within_signs(
        self, values: Floats, errors: Errors, equal: Sequence[Equal], signs: Floats, summed: Sequence[SummedTable]
    ) -> Floats:
        """Raises negative counts to zero. Their sums would rise too, so each sum is made a value that resists."""
        added, variances, anchors, start = [values], [errors.variances], [], len(values)
        for table, part in ((each, part) for each in summed for part in each.noisy_columns if part in self._places):
            cells, own = self._places[part], np.arange(table.cells)
            added.append(table.added(values[cells]))
            variances.append(np.full(table.cells, _ANCHOR * np.mean(errors.variances[cells] if len(cells) else 0)))
            anchors.append(Equal(cells, table.groups, start + own, own))
            start += table.cells
        more = (0, start - len(values))
        both = Errors(np.concatenate(variances), np.pad(errors.common, more), np.pad(errors.blocks, more))
        return balanced_within_signs(np.concatenate(added), both, [*equal, *anchors], np.pad(signs, more))[
            : len(values)
        ]

    def _draws(self, errors: Errors, count: int) -> dict[Column, Floats]:
        """The tables' own draws, reconciled. No cell is fixed at zero in them, so the intervals keep their coverage.

        Two ladders over the same rows miss the same heavy people. Their draws are therefore paired by rank, so that
        combining them does not narrow an interval as independent errors would.
        """
        drawn, generator = np.zeros((self._size, count)), self._sheets[0].table.generator
        ranks = {name: generator.permutation(count) for name in self._holders}
        for total, (sheet, name) in self._totals.items():
            own = sheet.table.own_draws(total, count)
            order = np.argsort(np.sum([each.sum(axis=0) for each in own.values()], axis=0))[ranks[name]]
            for part, values in own.items():
                drawn[self._places[part]] = values[:, order] if sheet.table.has_tail(total) else values
        drawn = balanced(drawn, errors, list(self._equations(as_shown=False)))
        return {part: drawn[places] for part, places in self._places.items()}


def _groups(one: _Sheet, other: _Sheet, as_shown: bool) -> tuple[Places, Places]:
    """For each table, the group of each cell. A group holds the same rows in both.

    The groups are the values of the keys that the two share. A rest cell can hide rows of any value, so a key that it
    leaves unresolved is used only `as_shown`, and only if no such cell is shown to hold anything.
    """
    keys, pair = _shared_keys(one, other), (one, other)
    if as_shown:
        labels = [_live_labels(each, keys) for each in pair]
        is_placed = (
            each.request.layout.resolved(keys) == set(keys) or all(map(_is_whole, own))
            for each, own in zip(pair, labels, strict=True)
        )
        if labels[0] == labels[1] and all(is_placed):
            return _numbered(one, other, keys, labels[0])
    while (resolved := one.request.layout.resolved(other.request.layout.resolved(keys))) != set(keys):
        keys = [key for key in keys if key in resolved]
    ours, theirs = (set(each.rest.labels(keys)) for each in pair)
    # If the lists differ, so does what their rest cells hold.
    return _numbered(one, other, keys, ours if ours == theirs else set(filter(_is_whole, ours & theirs)))


def _shared_keys(one: _Sheet, other: _Sheet) -> list[Column]:
    return [key for key in one.request.layout.keys if key in other.request.layout.keys]


def _live_labels(sheet: _Sheet, keys: Sequence[Column]) -> set[Label]:
    return {label for label, dropped in zip(sheet.rest.labels(keys), sheet.rest.dropped, strict=True) if not dropped}


def _is_whole(label: Label) -> bool:
    return Unknown.KEY not in label


def _numbered(one: _Sheet, other: _Sheet, keys: Sequence[Column], shared: set[Label]) -> tuple[Places, Places]:
    """A group for each shared label, and one for all the others."""
    numbers = {label: number for number, label in enumerate(sorted(shared, key=repr), 1)}
    ours, theirs = (np.array([numbers.get(x, 0) for x in each.rest.labels(keys)], np.intp) for each in (one, other))
    return ours, theirs

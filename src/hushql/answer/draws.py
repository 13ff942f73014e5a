"""Plausible true values for a released table: its noisy values, moved by draws from the known noise.

These draws only describe noise that has been added already, so an ordinary generator will do. It is seeded, so that
the same released values give the same intervals, and `within` makes the same charges from them.
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from copy import copy
from functools import reduce
from statistics import NormalDist
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushql.algebra.expressions import Column
from hushql.algebra.operators import FIXED_POINT_LIMIT, FRACTION_BITS
from hushql.algebra.tables import Row, rows_of
from hushql.algebra.types import INTEGER
from hushql.answer.denoise import Floats, Noisy, shrunk, standing_out
from hushql.answer.discovered import below_count
from hushql.answer.margins import contradicts, deconvolved, estimated
from hushql.core.bounding.rounds import Finding
from hushql.core.request import Bounded, KeyCount, Method, NoisySums, Quantile, Request
from hushql.estimation.cells import Estimated, WithTail
from hushql.estimation.clipping import Restored
from hushql.planner.plan import ChoiceSupport, CountsWithNulls, InternalTotal, PilotTotal, gaussian_of, margins_of

_RESCALED = 1.25
"""A grand total this many times the margins' own means that they were clipped, and give only the shape."""

LARGEST_SHARE = FIXED_POINT_LIMIT >> FRACTION_BITS
"""The most that one owner can add to a sum of fractions."""

TAIL = 0.025
REACH = math.log(1 / (2 * TAIL))
"""A 95% interval for Laplace noise reaches this many scales each way."""


def draw_count(cells: int) -> int:
    """How many draws make an interval: one less than a multiple of 40, so that a draw falls on each of its ends."""
    return 40 * max(5 if cells <= 2_000 else 1, min(25, 5_000 // max(cells, 1))) - 1


class ReleasedTable:
    """A released table, by column."""

    def __init__(self, request: Request, rows: pa.Table, findings: Mapping[Column, Finding], index: int = 0) -> None:
        """`index` is the table's place in its plan, which gives it other draws than the plan's other tables."""
        self.generator = np.random.default_rng(index)
        self.request, self.rows, self.cells, self._findings = request, rows, rows.num_rows, findings
        self.shown = rows
        """The values that the answer is made of. Intervals and marks come from `rows`."""
        self.totals, self.quantiles = request.totals, request.quantiles
        """The measurements that bear on the answer in hand."""
        self.has_related_keys = False
        """Whether the cells contradicted an estimate from the margins, which was therefore not used."""
        self.left_out: list[Column] = []
        """The keys of which some values are in this table's totals, but are not shown in a breakdown by them."""
        self.joint_draws: Callable[[int], Mapping[Column, Floats]] = lambda _: {}
        """The draws of the parts that were reconciled with other tables. They take the place of the table's own."""
        self.drawn_cells = self.cells
        """The size of the largest table that is drawn together with this one."""
        self._places = {column: i for i, column in enumerate(request.heading)}
        self._estimated: dict[Column, NDArray[np.bool_]] = {}

    def seen_through(self, places: Container[int]) -> Self:
        """The table for an answer that reads only these columns. The rest were measured for other queries."""
        seen = copy(self)
        read = {column for column, place in self._places.items() if place in places}
        seen.totals = tuple(each for each in self.totals if not read.isdisjoint(each.heading))
        seen.quantiles = tuple(each for each in self.quantiles if not read.isdisjoint(each.heading))
        return seen

    @property
    def estimated(self) -> NDArray[np.bool_]:
        """The cells in which `shown` has an estimate in place of what was measured."""
        own = (self._estimated[part] for total in self.totals for part in total.parts if part in self._estimated)
        return reduce(np.logical_or, own, np.zeros(self.cells, dtype=np.bool_))

    def denoise(self) -> None:
        for total in (
            each
            for each in self.request.totals
            if self.first(each.noise_column) and not isinstance(each, InternalTotal)
        ):
            if self.is_sparse(total):
                self._from_margins(total)
                continue
            for i, part in enumerate(total.parts):
                if not isinstance(total, CountsWithNulls) and self._is_dwarfed(part, total):
                    continue
                pool = total.pool
                pooled = Noisy(self.first(pool.columns[i]), 2 * self.first(pool.noise_column) ** 2) if pool else None
                values, changed = shrunk(self[part], float(np.median(self[total.noise_column])), pooled)
                self._show_estimates(part, values, changed & (i == 0 or not isinstance(total, CountsWithNulls)))

    def _is_dwarfed(self, part: Column, total: NoisySums) -> bool:
        """Whether most cells stand out in another part. Estimating this one would mark those rows as noise."""
        scale, others = float(np.median(self[total.noise_column])), (each for each in total.parts if each is not part)
        return any(standing_out(self[each], scale).mean() > 0.5 for each in others)

    def is_sparse(self, total: NoisySums) -> bool:
        """Whether the total measured the table's margins."""
        return bool((margins := margins_of(total)) and self.first(margins.width_column))

    def is_gaussian(self, total: NoisySums) -> bool:
        return bool((option := gaussian_of(total)) and self.first(option.used_column))

    def _from_margins(self, total: NoisySums) -> None:
        (part,), margins = total.parts, margins_of(total)
        assert margins is not None
        width = int(self.first(margins.width_column))
        rows, columns = self[margins.row_column][::width], self[margins.column_column][:width]
        # The shorter margin has the less noise in its sum.
        mass, whole = float(min(rows, columns, key=len).sum()), self.first(margins.whole_column)
        rows = deconvolved(rows, self.first(margins.row_noise_column))
        columns = deconvolved(columns, self.first(margins.column_noise_column))
        cells, scale, is_clipped = self[part], self.first(total.noise_column), whole > _RESCALED * mass > 0
        values, changed = estimated(cells, scale, rows, columns, mass)
        if contradicts(cells, scale, values, rows, columns):
            self.has_related_keys = True
            if is_clipped:
                self._rescale((part, total.noise_column), whole / mass)
            return
        if is_clipped:
            values, changed = values * whole / max(mass, values.sum()), np.ones_like(changed)
        self._show_estimates(part, values, changed)

    def _rescale(self, columns: Iterable[Column], factor: float) -> None:
        """Puts measured values, and their noise, in other units."""
        for column in columns:
            place, values = self._places[column], pa.array(self[column] * factor)
            name = self.rows.column_names[place]
            self.rows, self.shown = (each.set_column(place, name, values) for each in (self.rows, self.shown))

    def _show_estimates(self, part: Column, values: Floats, changed: NDArray[np.bool_]) -> None:
        self.show(part, values)
        self._estimated[part] = changed

    def show(self, part: Column, values: Floats) -> None:
        place = self._places[part]
        self.shown = self.shown.set_column(place, self.shown.column_names[place], pa.array(values))

    def as_shown(self, part: Column) -> Floats:
        return np.asarray(self.shown.column(self._places[part]).to_numpy(), dtype=np.float64)

    def keys(self, columns: Sequence[Column]) -> list[Row]:
        """Each cell's values of those keys."""
        return rows_of(self.rows.select([self._places[each] for each in columns]), columns)

    def __getitem__(self, column: Column) -> Floats:
        return np.asarray(self.rows.column(self._places[column]).to_numpy(), dtype=np.float64)

    def first(self, column: Column) -> float:
        return float(self.rows.column(self._places[column])[0].as_py()) if self.cells else 0.0

    def has_too_few_people(self, total: Bounded) -> bool:
        return bool(self.first(total.too_few_column))

    def unmeasured(self) -> list[NoisySums]:
        """The totals that are NULL for want of people. A pilot or a quantile's count does without them."""
        ranked = {quantile.rows for quantile in self.request.quantiles}
        shown = (each for each in self.totals if each not in ranked and not isinstance(each, PilotTotal))
        return list(filter(self.has_too_few_people, shown))

    def unmeasured_places(self) -> list[int]:
        return [self._places[part] for total in self.unmeasured() for part in total.parts]

    def finding(self, total: NoisySums) -> Finding:
        return self._findings.get(total.noise_column) or Finding(1)

    def has_tail(self, total: NoisySums) -> bool:
        """Whether the total's value includes an estimate of what the heaviest owners add."""
        return isinstance(self.finding(total), WithTail)

    def is_saturated(self, total: NoisySums) -> bool:
        """Whether the bound has reached the size at which the engine cuts off what one owner adds to a sum."""
        kinds = {part.argument.type for part in total.parts.values() if part.function == "sum" and part.argument}
        return (
            bool(kinds - {INTEGER})
            and not isinstance(total, InternalTotal)
            and self.first(total.bound_column) >= LARGEST_SHARE
        )

    def rows_behind(self, quantile: Quantile) -> Floats:
        return np.sum([self[part] for part in quantile.counted_in], axis=0)  # type: ignore[no-any-return]

    def lacks_rows(self, quantile: Quantile) -> NDArray[np.bool_]:
        return self.rows_behind(quantile) < 2 * self[quantile.margin_column]

    def faint(self) -> NDArray[np.bool_]:
        """The cells in which nothing that was measured stands out from the noise."""
        if self.request.method is Method.ELASTIC:
            return np.zeros(self.cells, dtype=np.bool_)
        totals = self.totals
        reach = REACH + math.log(max(1, sum(len(total.parts) for total in totals)))
        faint = np.full(self.cells, bool(totals))
        for total in totals:
            for part in total.parts:
                faint &= np.abs(self[part]) <= reach * self[total.noise_column]
        for total in (each for each in totals if isinstance(each, ChoiceSupport)):
            faint |= self[next(iter(total.parts))] <= reach * self[total.noise_column]
        for quantile in self.quantiles:
            faint |= self.lacks_rows(quantile)
        return faint | self.estimated | any(map(self.has_too_few_people, totals))

    @property
    def noisy_columns(self) -> list[Column]:
        return [*(part for each in self.totals for part in each.parts), *(x.picks[0].column for x in self.quantiles)]

    def draws(self, count: int) -> dict[Column, Floats]:
        """For each noisy column, `count` values for each cell; NaN where there can be no interval."""
        found, joint = dict[Column, Floats](), self.joint_draws(count)
        for total in self.totals:
            drawn = joint if total.parts.keys() <= joint.keys() else self.own_draws(total, count)
            found |= {part: drawn[part] for part in total.parts}
        for quantile in self.quantiles:
            found[quantile.picks[0].column] = self._positions(quantile, count)
        return found

    def own_draws(self, total: NoisySums, count: int) -> dict[Column, Floats]:
        """The draws that follow from this table alone."""
        return dict(zip(total.parts, np.split(self.plausible(total, count), len(total.parts)), strict=True))

    def is_unknown(self, total: NoisySums) -> bool:
        """Whether nothing says how far the total's values are from the truth."""
        is_unknown = self.has_too_few_people(total) or self.is_saturated(total) or isinstance(total, ChoiceSupport)
        return is_unknown or self.request.method in (Method.ELASTIC, Method.ZERO)

    def plausible(self, total: NoisySums, count: int, cells: slice | NDArray[np.intp] = slice(None)) -> Floats:
        """Plausible true values for each cell of the total's first part, then for each of its second, and so on."""
        parts, finding = len(total.parts), self.finding(total)
        values = np.concatenate([self[part][cells] for part in total.parts])
        scales = np.tile(self[total.noise_column][cells], parts)
        noise = self._noise(len(values), count, self.is_gaussian(total))
        if self.is_unknown(total):
            return noise * math.nan
        if isinstance(total, KeyCount):
            noise = below_count(noise, (values - self[total.threshold_column][cells]) / scales)
        if isinstance(finding, Estimated):
            return finding.draws(values, noise, self.generator)
        if isinstance(finding, Restored) and self.cells:
            every = np.concatenate([self[part] for part in total.parts])
            return finding.draws(values, scales[:, None] * noise, self.generator, every)
        scales = np.where(self.estimated[cells], math.nan, scales) if self.is_sparse(total) else scales
        return values[:, None] + scales[:, None] * noise

    def _noise(self, cells: int, count: int, normal: bool = False) -> Floats:
        """Simulated noise: evenly spaced quantiles, shuffled for each cell so that cells are independent."""
        offsets = np.arange(1, count + 1) / (count + 1) - 0.5
        quantiles = -np.sign(offsets) * np.log1p(-2 * np.abs(offsets))
        if normal:
            quantiles = np.array([NormalDist(0, math.sqrt(2)).inv_cdf(each + 0.5) for each in offsets])
        return self.generator.permuted(np.tile(quantiles, (cells, 1)), axis=1)

    def _positions(self, quantile: Quantile, count: int) -> Floats:
        """Plausible positions of a quantile. They lie between its outer picks, which aim low and high on purpose."""
        if len(quantile.picks) == 1:
            return np.full((self.cells, count), math.nan)
        middle, low, high = (self[pick.column] for pick in quantile.picks)
        room = self.rows_behind(quantile) * float(min(quantile.fraction, 1 - quantile.fraction))
        needed = self[quantile.margin_column] * (1 if 2 * quantile.fraction == 1 else 2.5)
        middle = np.where((low <= high) & (room >= needed), middle, math.nan)
        below, above = np.maximum(middle - low, 0)[:, None], np.maximum(high - middle, 0)[:, None]
        noise = self._noise(self.cells, count) / REACH
        return np.clip(
            np.rint(middle[:, None] + noise * np.where(noise < 0, below, above)), quantile.low, quantile.high
        )

"""How far answers fall from the truth, and how often their intervals hold it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from statistics import fmean, median
from typing import Any

from hushql.algebra.tables import Row
from hushql.algebra.types import Value
from hushql.answer.result import Result
from hushql.display.notes import NoteKind

Figures = dict[str, Any]
"""One mechanism's entry in the JSON."""

_RolledUp = Sequence[Sequence[int]]
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)


class Truth:
    """The true rows, grouped by the columns that are not measured. A subtotal is kept apart from a NULL key."""

    def __init__(
        self, rows: Sequence[Row], measured: Sequence[int], chosen: Sequence[int] = (), rolled_up: _RolledUp = ()
    ) -> None:
        self.rows, self.measured, self.chosen = rows, measured, chosen
        self._keys = [i for i in range(len(rows[0]) if rows else 0) if i not in measured]
        self._groups = self._grouped(rows, rolled_up)

    @property
    def has_repeats(self) -> bool:
        return bool(self.measured) and len(self._groups) < len(self.rows)

    def pairs(self, rows: Sequence[Sequence[Value]], rolled_up: _RolledUp) -> Iterator[tuple[Row, int | None]]:
        """Each true row, with the position of its match among the rows if it has one.

        Rows that share a key are paired in the order of their values. If one side has more, those nearest
        zero go unpaired: an answer's extra rows are empty groups, and the ones that it lacks are small.
        """
        found = self._grouped(rows, rolled_up)
        for key, true in self._groups.items():
            ours: Sequence[int] = found.get(key, ())
            if len(true) == len(ours) == 1:
                yield self.rows[true[0]], ours[0]
                continue
            count = min(len(true), len(ours))
            matches = dict(zip(self._largest(self.rows, true, count), self._largest(rows, ours, count), strict=True))
            yield from ((self.rows[i], matches.get(i)) for i in true)

    def _grouped(self, rows: Sequence[Sequence[Value]], rolled_up: _RolledUp) -> dict[Row, list[int]]:
        groups = defaultdict(list)
        for place, row in enumerate(rows):
            groups[(*[row[i] for i in self._keys], *(rolled_up[place] if rolled_up else ()))].append(place)
        return groups

    def _largest(self, rows: Sequence[Sequence[Value]], places: Sequence[int], count: int) -> list[int]:
        kept = sorted(places, key=lambda place: [-abs(_number(rows[place][i]) or 0) for i in self.measured])[:count]
        return sorted(kept, key=lambda place: [(rows[place][i] is None, rows[place][i]) for i in self.measured])


class Score:
    """Gathers one mechanism's runs."""

    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._errors: list[float] = []
        self._widths: list[float] = []
        self._misses: list[float] = []
        self._warnings: list[bool] = []
        self._clippings: list[bool] = []
        self._distance = 0.0
        self._numbers = self._intervals = self._held = self._held_or_warned = 0

    def add(self, result: Result) -> None:
        """Scores one run. A missing row or NULL counts as zero, and a wrong text, boolean or mode as an error of 1."""
        ratios, gaps, widths, missed = [], [], [], 0
        for true, place in self._truth.pairs(result.rows, result.rolled_up):
            missed += place is None or any(result.rows[place][i] != true[i] for i in self._truth.chosen)
            for i in self._truth.measured:
                value, span = (None, None) if place is None else (result.rows[place][i], result.intervals[place][i])
                if (number := _number(true[i])) is None or i in self._truth.chosen:
                    ratios += [] if true[i] is None else [float(value != true[i])]
                    continue
                gaps.append((_number(value) or 0) - number)
                if number:
                    ratios.append(abs(gaps[-1] / number))
                if span:
                    low, high = (_number(end) or 0 for end in span)
                    widths += [(high - low) / 2 / abs(number)] if number else []
                    self._intervals += 1
                    self._held += low <= number <= high
                    self._held_or_warned += low <= number <= high or result.has_own_note(NoteKind.OVERCLIPPED)
        self._distance = math.hypot(self._distance, *gaps)
        self._numbers += len(gaps)
        self._widths += [median(widths)] if widths else []
        if self._truth.rows:
            self._misses.append(missed / len(self._truth.rows))
            if ratios or not self._truth.measured:
                self._errors.append(median(ratios) if ratios else self._misses[-1])

    def add_notes(self, result: Result) -> None:
        self._warnings.append(result.has_own_note(NoteKind.MOSTLY_NOISE))
        self._clippings.append(result.has_own_note(NoteKind.OVERCLIPPED))

    def figures(self) -> Figures:
        """The figures over all runs so far. One that the true answer leaves undefined is None."""
        errors = sorted(self._errors)
        figures = {
            "median_relative_error": median(errors) if errors else None,
            "p99_relative_error": errors[math.ceil(0.99 * len(errors)) - 1] if errors else None,
            "rmse": self._distance / math.sqrt(self._numbers) if self._numbers else None,
            "coverage": self._held / self._intervals if self._intervals else None,
            "median_half_width": median(self._widths) if self._widths else None,
            "miss_rate": fmean(self._misses) if self._misses else None,
            "mostly_noise": fmean(self._warnings) if self._warnings else None,
            "clipping_warning": fmean(self._clippings) if self._clippings else None,
            "covered_or_warned": self._held_or_warned / self._intervals if self._intervals else None,
        }
        return {name: value if value is not None and math.isfinite(value) else None for name, value in figures.items()}


def zero_figures(truth: Truth) -> Figures:
    """The figures for an answer of all zeros, which scores the same as an answer with no rows."""
    score = Score(truth)
    score.add(Result(None, [], [], [], [], 0, 0, "zero", []))
    return score.figures()


def _number(value: Value) -> float | None:
    """The value as a number to score. A date or timestamp counts as its days since 1970 began."""
    if isinstance(value, date):
        return ((value if isinstance(value, datetime) else datetime.combine(value, time())) - _EPOCH) / _DAY
    return float(value) if isinstance(value, int | float | Decimal) and not isinstance(value, bool) else None

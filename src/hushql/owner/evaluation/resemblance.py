"""How much synthetic tables resemble the real one, and the forms in which that leaves the library."""

from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations
from os import PathLike
from statistics import fmean
from typing import Any

import pyarrow as pa

from hushql.display.notes import Note
from hushql.display.plot.files import drawn_to
from hushql.display.text import table
from hushql.owner.evaluation.distances import MOST_VALUES, QUANTILES
from hushql.owner.evaluation.report import NOT_PRIVATE

FIELDS = ["epsilon", "rows", "one_way", "two_way", "three_way"]
_WORST_PAIRS = 8
_METHOD = (
    "A distance is the share of rows that would have to move to make the counts agree: 0 is the same, and 1 has "
    f"nothing in common. Numbers and times with over {MOST_VALUES} values are compared in {QUANTILES} bins."
)


@dataclass(frozen=True)
class Resemblance:
    """One synthetic table's total variation distances from the real one. A file has no `epsilon` or `relations`."""

    epsilon: float | None
    rows: int
    columns: dict[str, float]
    means: dict[str, tuple[float | None, float | None]]
    """The real and the synthetic mean of each column of numbers."""
    pairs: list[float]
    """For each pair of columns, in the order of `itertools.combinations`."""
    three_way: float | None
    relations: list[list[str]] | None
    notes: list[Note]
    tables: tuple[pa.Table, pa.Table] = field(repr=False, compare=False)
    """The real rows and the synthetic ones."""

    @property
    def one_way(self) -> float:
        return fmean(self.columns.values())

    @property
    def two_way(self) -> float | None:
        return fmean(self.pairs) if self.pairs else None

    def has_kept(self, pair: tuple[str, str]) -> bool | None:
        return None if self.relations is None else any(set(pair) <= set(each) for each in self.relations)


@dataclass(frozen=True)
class SyntheticEvaluation:
    """Synthetic tables against the real rows. It is not private. The details and the picture are of the last table."""

    real_rows: int
    tables: list[Resemblance]
    unrelated_two_way: float | None
    unrelated_three_way: float | None
    unrelated_pairs: list[float]
    """These three are the distances of the real columns when each is shuffled alone, which keeps no relation."""

    @property
    def notes(self) -> list[str]:
        return [NOT_PRIVATE, _METHOD, *self.tables[-1].notes]

    def records(self) -> list[dict[str, Any]]:
        """Each table's mean distances over all marginals of one, two and three columns."""
        return [{name: getattr(each, name) for name in FIELDS} for each in self.tables]

    def column_records(self) -> list[dict[str, Any]]:
        last = self.tables[-1]
        return [
            {"column": name, "distance": far, "real_mean": last.means[name][0], "synthetic_mean": last.means[name][1]}
            for name, far in last.columns.items()
        ]

    def pair_records(self) -> list[dict[str, Any]]:
        last = self.tables[-1]
        return [
            {"columns": list(pair), "distance": far, "unrelated": alone, "kept": last.has_kept(pair)}
            for pair, far, alone in zip(combinations(last.columns, 2), last.pairs, self.unrelated_pairs, strict=True)
        ]

    def __str__(self) -> str:
        names = ["a file" if each.epsilon is None else f"epsilon {each.epsilon:g}" for each in self.tables]
        means = [[name, *list(each.values())[1:]] for name, each in zip(names, self.records(), strict=True)]
        means.append(["real, relations removed", self.real_rows, 0.0, self.unrelated_two_way, self.unrelated_three_way])
        columns = [
            [each["column"], each["distance"], *(_mean_text(each[key]) for key in ("real_mean", "synthetic_mean"))]
            for each in self.column_records()
        ]
        worst = [
            [" with ".join(each["columns"]), each["distance"], each["unrelated"], _KEPT[each["kept"]]]
            for each in sorted(self.pair_records(), key=lambda each: -each["distance"])[:_WORST_PAIRS]
        ]
        parts = [
            (["table", "rows", "one-way distance", "two-way", "three-way"], means),
            (["column", "distance", "real mean", "synthetic mean"], columns),
            (["worst pairs", "distance", "relations removed", "kept"], worst),
        ]
        return "\n\n".join(table(head, [list(map(_shown, row)) for row in rows]) for head, rows in parts if rows)

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON data."""
        unrelated = {"two_way": self.unrelated_two_way, "three_way": self.unrelated_three_way}
        details = {"columns": self.column_records(), "pairs": self.pair_records(), "notes": list(map(str, self.notes))}
        return {"real_rows": self.real_rows, "tables": self.records(), "unrelated": unrelated, **details}

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Each column's counts and each pair's distance, as an Altair chart. It is also written to `path`."""
        from hushql.owner.evaluation.resemblance_plot import chart

        return drawn_to(path, lambda: chart(self.tables[-1], self.pair_records()))


_KEPT = {True: "yes", False: "no", None: "-"}


def _mean_text(mean: float | None) -> str:
    return "-" if mean is None else f"{mean:,.0f}" if 1_000 <= abs(mean) < 1e15 else f"{mean:.4g}"


def _shown(value: Any) -> Any:
    return Decimal(f"{value:.3f}") if isinstance(value, float) else value

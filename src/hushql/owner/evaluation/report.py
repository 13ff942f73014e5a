"""A finished comparison, and the forms in which it leaves the library."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from typing import Any

from hushql.algebra.types import Value
from hushql.display.plot.files import drawn_to
from hushql.display.text import inert, table
from hushql.owner.evaluation.plot import chart
from hushql.owner.evaluation.score import Figures

NOT_PRIVATE = "These figures come from the true answer, so they are not private: show no analyst. Nothing was charged."

_LEGEND = "Not private, and not charged. Relative error is a ratio: 1 is what reporting zero scores."
_HEADINGS = {
    "median_relative_error": "median relative error (ratio)",
    "rmse": "RMSE",
    "coverage": "coverage",
    "miss_rate": "miss rate",
}


@dataclass(frozen=True)
class Evaluation:
    """Each mechanism's error against the true answer. It is not private: it is for the data's owner alone."""

    by_epsilon: dict[float, dict[str, Figures]]
    """For each epsilon in the order given, each mechanism's figures, or `{"refused": reason}`."""
    delta: float
    runs: int
    notes: list[str]

    @property
    def epsilon(self) -> float:
        """The first epsilon that was given."""
        return next(iter(self.by_epsilon))

    @property
    def mechanisms(self) -> dict[str, Figures]:
        """The figures at the first epsilon."""
        return self.by_epsilon[self.epsilon]

    def __str__(self) -> str:
        records = self.records()
        misses = any(each.get("miss_rate") for each in records if each["name"] != "zero")
        shown = [name for name in _HEADINGS if misses or name != "miss_rate"]
        rows = [
            [Decimal(repr(each["epsilon"])).normalize(), _label(each), *(_rounded(each.get(name)) for name in shown)]
            for each in records
        ]
        refusals = [inert(line) for line in self._shared("refused")]
        return "\n".join(
            [table(["epsilon", "mechanism", *map(_HEADINGS.__getitem__, shown)], rows), "", *refusals, _LEGEND]
        )

    def to_dict(self) -> dict[str, Any]:
        """The comparison as strict JSON data."""
        return {
            "mechanisms": deepcopy(self.mechanisms),
            "epsilon": self.epsilon,
            "delta": self.delta,
            "runs": self.runs,
            "by_epsilon": [{"epsilon": each, "mechanisms": deepcopy(rows)} for each, rows in self.by_epsilon.items()],
            "notes": list(self.notes),
        }

    def records(self) -> list[dict[str, Any]]:
        """One flat dictionary for each epsilon and mechanism: `epsilon`, `name` and the figures."""
        return [
            {"epsilon": epsilon, "name": name, **figures}
            for epsilon, rows in self.by_epsilon.items()
            for name, figures in rows.items()
        ]

    def mechanism_notes(self) -> list[str]:
        """Each of the mechanisms' notes once, after the names of those that it is about."""
        return self._shared("notes")

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Error against epsilon as an Altair chart, which is also written to a .png, .svg or .html `path`."""
        return drawn_to(path, lambda: chart(self.records(), self.runs))

    def _shared(self, field: str) -> list[str]:
        about: dict[str, dict[str, None]] = defaultdict(dict)
        for each in self.records():
            texts = each.get(field, [])
            for text in [texts] if isinstance(texts, str) else texts:
                about[text][each["name"]] = None
        return [f"{', '.join(names)}: {text}" for text, names in about.items()]


def _label(record: dict[str, Any]) -> str:
    name: str = record["name"]
    chosen = record.get("mechanism", "refused")
    return name if chosen == name else f"{name} ({chosen})"


def _rounded(figure: float | None) -> Value:
    return "-" if figure is None else Decimal(f"{figure:.3g}")

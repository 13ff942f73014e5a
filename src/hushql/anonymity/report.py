"""What anonymizing cost, and what risk is left."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Any

from hushql.algebra.types import Value
from hushql.answer import display

WEAKER = "k-anonymity is weaker than differential privacy, and does not compose: two releases together can undo both."
FEW = 5
"""A row in a smaller class counts as at risk."""

_RISKS = {
    "rows": "rows",
    "k": "smallest class (k)",
    "median_class": "median class",
    "largest_class": "largest class",
    "classes": "classes",
    "unique_rows": "unique rows",
    "rows_at_risk": f"rows in classes under {FEW}",
    "highest_risk": "highest risk (a probability)",
    "average_risk": "average risk (a probability)",
    "l": "fewest sensitive values (l)",
    "t": "greatest distance (t)",
}
_COSTS = ("suppressed", "loss", "precision", "distortion")


@dataclass(frozen=True)
class Risk:
    """A class is the rows that share all quasi-identifiers. A row's risk is one over the size of its class."""

    rows: int
    k: int
    classes: int
    median_class: float
    largest_class: int
    unique_rows: int
    rows_at_risk: int
    highest_risk: float
    average_risk: float
    l: int | None  # noqa: E741
    t: float | None

    def __str__(self) -> str:
        return _risks(["value"], [self])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Anonymized:
    table: Any = field(repr=False, compare=False)
    """The copy, in the library that the data came from."""
    k: int
    algorithm: str
    levels: dict[str, int] | None
    """None for Mondrian, which has a level for each class."""
    suppressed: int
    loss: float
    precision: float
    distortion: float
    proven: bool | None
    """Whether the search for the optimum finished. None for the other algorithms."""
    before: Risk
    after: Risk
    notes: list[str]

    def __str__(self) -> str:
        costs: list[list[Value]] = [[name, _shown(getattr(self, name))] for name in _COSTS]
        levels: list[list[Value]] = [[f"level of {name}", level] for name, level in (self.levels or {}).items()]
        heading = [f"k = {self.k}, {self.algorithm}{' (not proven)' * (self.proven is False)}", "value"]
        parts = display.table(heading, levels + costs), _risks(["before", "after"], [self.before, self.after]), WEAKER
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data, without the table."""
        report = {name: value for name, value in vars(self).items() if name != "table"}
        return report | {"before": self.before.to_dict(), "after": self.after.to_dict(), "notes": [WEAKER, *self.notes]}

    def record(self) -> dict[str, Value]:
        """One flat row, for comparing."""
        risks = {name: getattr(self.after, name) for name in ("classes", "highest_risk", "average_risk")}
        return {
            "k": self.k,
            **{name: getattr(self, name) for name in _COSTS},
            **risks,
            **{f"level of {name}": level for name, level in (self.levels or {}).items()},
        }


def comparison(results: Sequence[Anonymized]) -> str:
    records = [each.record() for each in results]
    names = [
        name.removeprefix("level of ") if name.startswith("level") else name.replace("_", " ") for name in records[0]
    ]
    rows = [list(map(_shown, each.values())) for each in records]
    before = results[0].before
    legend = (
        f"Before: {before.unique_rows:,} of {before.rows:,} rows are unique, "
        f"and the average risk is {before.average_risk:.4f}."
    )
    return "\n".join(
        [display.table(names, rows), "", legend + " Columns show their levels." * bool(results[0].levels), WEAKER]
    )


def _risks(headings: list[str], risks: Sequence[Risk]) -> str:
    rows: list[list[Value]] = [
        [label, *(_shown(getattr(each, name)) for each in risks)]
        for name, label in _RISKS.items()
        if getattr(risks[0], name) is not None
    ]
    return display.table(["risk", *headings], rows)


def _shown(figure: Value) -> Value:
    if not isinstance(figure, float):
        return figure
    return Decimal(f"{figure:.4f}" if figure <= 1 and not figure.is_integer() else f"{figure:.15g}")

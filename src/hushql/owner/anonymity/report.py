"""What anonymizing cost, and what risk is left."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from hushql.algebra.types import Value
from hushql.display import text as display

WEAKER = "k-anonymity is weaker than differential privacy, and does not compose: two releases together can undo both."
FEW = 5
"""A row in a smaller class counts as at risk."""

_RISKS = {
    "rows": "rows",
    "suppressed_rows": "suppressed rows (all *)",
    "rows_without_unit": "rows with no unit",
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
_OF_PEOPLE = {
    "k": "people in the smallest class (k)",
    "median_class": "people in the median class",
    "largest_class": "people in the largest class",
    "unique_rows": "rows in classes of one person",
    "rows_at_risk": f"rows in classes under {FEW} people",
}
"""The labels that differ when there is a unit."""


@dataclass(frozen=True)
class Risk:
    """A class is the rows that share all quasi-identifiers. A row's risk is one over the size of its class.

    The size is the number of rows, or of different people if there is a `unit`.
    """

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
    suppressed_rows: int = 0
    """The number of rows with `*` for every quasi-identifier. They are among `rows`, but in no class."""
    unit: str | None = None
    rows_without_unit: int | None = None
    identifiers: tuple[str, ...] = ()
    """The other columns that look like identifiers. The figures take no account of them."""
    notes: list[str] = field(default_factory=list, compare=False)
    """Warnings and advice from `risk`. Those of `anonymize` are in its own report."""

    def __str__(self) -> str:
        return "\n\n".join([_risk_table(["value"], [self]), *_identifier_warning("the table", self)])

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON data, without the notes."""
        figures = {name: value for name, value in vars(self).items() if name != "notes"}
        return figures | {"identifiers": list(self.identifiers)}

    def record(self) -> dict[str, Value]:
        """The figures as one row of a CSV file."""
        return self.to_dict() | {"identifiers": ", ".join(self.identifiers) or None}


@dataclass(frozen=True)
class Anonymized:
    table: Any = field(repr=False, compare=False)
    """The copy, in the library that the data came from."""
    k: int
    algorithm: str
    levels: dict[str, int] | None
    """Each column's level. It is None for Mondrian, which has a level for each class."""
    suppressed: int
    loss: float
    precision: float
    distortion: float
    proven: bool | None
    """Whether the search for the optimum finished. None for the other algorithms."""
    before: Risk
    after: Risk
    notes: list[str]
    unit: str | None = None
    """The column whose different people k counts. If None, k counts rows."""
    suppressed_people: int | None = None
    """The number of people who have no row left, if there is a unit."""

    @property
    def _costs(self) -> dict[str, Value]:
        names = ("suppressed", "suppressed_people", "loss", "precision", "distortion")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def _levels(self) -> dict[str, Value]:
        return {f"level of {name}": level for name, level in (self.levels or {}).items()}

    def __str__(self) -> str:
        labels = {"suppressed": "suppressed rows", "suppressed_people": "suppressed people"} if self.unit else {}
        costs: list[list[Value]] = [[labels.get(name, name), _rounded(value)] for name, value in self._costs.items()]
        size = f"k = {self.k}{' people' if self.unit else ''}"
        heading = [f"{size}, {self.algorithm}{' (not proven)' * (self.proven is False)}", "value"]
        summary = display.table(heading, [*self._levels.items(), *costs])
        risks = _risk_table(["before", "after"], [self.before, self.after])
        return "\n\n".join([summary, risks, *_identifier_warning("the copy", self.after), WEAKER])

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data, without the table."""
        report = {name: value for name, value in vars(self).items() if name != "table"}
        return report | {"before": self.before.to_dict(), "after": self.after.to_dict(), "notes": [WEAKER, *self.notes]}

    def record(self) -> dict[str, Value]:
        """The main figures and then the levels as one row, for comparing several values of k."""
        risks = {name: getattr(self.after, name) for name in ("classes", "highest_risk", "average_risk")}
        return {"k": self.k, **self._costs, **risks, **self._levels}


def comparison(results: Sequence[Anonymized]) -> str:
    records = [each.record() for each in results]
    levels = list(results[0].levels or ())
    figures = list(records[0])[: len(records[0]) - len(levels)]
    names = [*(name.replace("_", " ") for name in figures), *levels]
    rows = [list(map(_rounded, each.values())) for each in records]
    before = results[0].before
    alone = "are in classes of one person" if before.unit else "are unique"
    legend = (
        f"Before: {before.unique_rows:,} of {before.rows:,} rows {alone}, "
        f"and the average risk is {before.average_risk:.4f}."
    )
    legend += " Columns show their levels." * bool(levels)
    warning = _identifier_warning("the copy", results[0].after)
    return "\n".join([display.table(names, rows), "", legend, *warning, WEAKER])


def _identifier_warning(where: str, risk: Risk) -> list[str]:
    names = display.inert(", ".join(risk.identifiers))
    return [f"Possible identifiers in {where}, which these figures ignore: {names}."] if names else []


def _risk_table(headings: list[str], risks: Sequence[Risk]) -> str:
    labels = _RISKS | (_OF_PEOPLE if risks[0].unit else {})
    if not any(each.suppressed_rows for each in risks):
        del labels["suppressed_rows"]
    rows: list[list[Value]] = [
        [label, *(_rounded(getattr(each, name)) for each in risks)]
        for name, label in labels.items()
        if getattr(risks[0], name) is not None
    ]
    return display.table(["risk", *headings], rows)


def _rounded(figure: Value) -> Value:
    if not isinstance(figure, float):
        return figure
    return Decimal(f"{figure:.4f}" if figure <= 1 and not figure.is_integer() else f"{figure:.15g}")

"""What a query would do, told without reading a private row."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hushql.algebra.relations import Released, Scan, Values, walk
from hushql.engines.duckdb.statement import Statement
from hushql.plan import Plan
from hushql.privacy.certificate import Certificate
from hushql.privacy.request import Request, Search


@dataclass(frozen=True)
class Explanation:
    mechanism: str
    epsilon: float
    delta: float
    steps: list[str]
    parts: list[dict[str, Any]]
    """How epsilon is shared: a `purpose` and an `epsilon` for each part."""
    notes: list[str]
    statements: list[dict[str, Any]]
    """What the engine would run: `sql`, and the `parameters` that carry the query's text values."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [
            f"Mechanism: {self.mechanism}. Cost: epsilon {self.epsilon:g}, delta {self.delta:g}.",
            "",
            *self.steps,
        ]
        if self.parts:
            lines += [
                "",
                "Epsilon:",
                *(f"  {part['epsilon']:<10.4g}{part['purpose']}" for part in self.parts),
            ]
        if self.notes:
            lines += ["", *self.notes]
        for number, statement in enumerate(self.statements, 1):
            lines += ["", f"Statement {number}:", statement["sql"]]
            lines += [f"-- ${i} = {value!r}" for i, value in enumerate(statement["parameters"], 1)]
        return "\n".join(lines)


def explain(plan: Plan, certificate: Certificate, statements: Sequence[Statement]) -> Explanation:
    steps = [
        line for index, request in enumerate(plan.requests) for line in _steps(request, index, index in plan.inner)
    ]
    steps.append(
        "The rest of the query runs on the noisy values."
        if steps
        else "Only public tables are read, so the answer is exact and free."
    )
    return Explanation(
        plan.mechanism,
        float(plan.epsilon),
        float(plan.delta),
        steps,
        [{"purpose": purpose, "epsilon": float(cost)} for request in plan.requests for purpose, cost in request.costs],
        list(plan.notes),
        [{"sql": statement.sql, "parameters": list(statement.parameters)} for statement in statements],
    )


def _steps(request: Request, index: int, inner: bool) -> list[str]:
    nodes = list(walk(request.rows))
    sources = [node.table for node in nodes if isinstance(node, Scan)]
    sources += [f"release {node.index + 1}" for node in nodes if isinstance(node, Released)]
    lines = [f"Release {index + 1}{' (an inner aggregate)' * inner}, from {', '.join(dict.fromkeys(sources))}:"]
    for each in request.lists:
        count = f"{each.source.rows.num_rows:,} public" if isinstance(each.source, Values) else "the released"
        lines.append(f"  group by {', '.join(column.label for column in each.columns)}: {count} keys")
    if request.discovery:
        lines.append(f"  group by {', '.join(column.label for column in request.discovery.columns)}: discovered keys")
    for total in request.totals:
        bound = (
            "a privately chosen bound" if isinstance(total.bound, Search) else f"the known bound {float(total.bound):g}"
        )
        lines.append(f"  {total.purpose}: each person clipped to {bound}, then Laplace noise")
    return lines + [
        f"  {each.purpose}: a noisy choice among {each.high - each.low + 1:,} values" for each in request.quantiles
    ]

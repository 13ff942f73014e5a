"""How a report would split its epsilon, and which queries each part serves, told without reading a private row."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import Any

from hushql.algebra.relations import Released, walk
from hushql.answer.forecast import expected_errors
from hushql.answer.key_sizes import key_sizes
from hushql.core.certificate import Certificate
from hushql.display.text import inert, table
from hushql.planner.breakdowns import AddedUp
from hushql.planner.plan import Output, Plan


@dataclass(frozen=True)
class ReportExplanation:
    epsilon: float
    delta: float
    parts: list[dict[str, Any]]
    """Each measurement's `epsilon` and `purpose`, the keys that it is `grouped_by`, and the `queries` that use it."""
    queries: dict[str, dict[str, Any]]
    """Each query's `weight`, whether it is `exact`, and its `expected_errors` and `people_needed`."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def records(self) -> list[dict[str, Any]]:
        """The parts, with each list joined into one text."""
        return [each | {name: ", ".join(each[name]) for name in ("grouped_by", "queries")} for each in self.parts]

    def __str__(self) -> str:
        count = "1 query" if len(self.queries) == 1 else f"{len(self.queries)} queries"
        lines = [f"A report of {count}. Cost: epsilon {self.epsilon:g}, delta {self.delta:g}."]
        if self.parts:
            rows = [
                [f"{each['epsilon']:.3g}", each["purpose"], each["grouped_by"] or "-", each["queries"]]
                for each in self.records()
            ]
            lines += ["", table(["epsilon", "measurement", "by", "used by"], rows)]
        lines += ["", "Expected error, at 95%:"]
        for name, query in self.queries.items():
            lines.append(f"  {name}" + f" (weight {query['weight']:g})" * (query["weight"] != 1))
            lines += (f"    {inert(each)}" for each in _forecasts(query))
        return "\n".join([*lines, *[""] * bool(self.notes), *map(inert, self.notes)])


def _forecasts(query: dict[str, Any]) -> Iterator[str]:
    if query["exact"]:
        yield "None: it reads only public tables, so it adds no noise and is free."
    yield from (f"{each['column']}: {each['text']}" for each in query["expected_errors"])
    yield from (f"To appear in {', '.join(each['columns'])}: {each['text']}" for each in query["people_needed"])


def explain_split(plan: Plan, certificate: Certificate, weights: Mapping[str, Decimal]) -> ReportExplanation:
    """`weights` has an entry for each of the plan's outputs, in their order."""
    outputs = dict(zip(weights, plan.outputs, strict=True))
    sizes = [
        list(map(asdict, key_sizes(request, units.most))) if units else []
        for request, units in zip(plan.requests, certificate.units, strict=True)
    ]
    queries = {
        name: {
            "weight": float(weights[name]),
            "exact": not output.requests,
            "expected_errors": list(map(asdict, expected_errors(replace(plan, outputs=(output,)), certificate))),
            "people_needed": [
                each for index in output.requests if _needs_keys(plan, output, index) for each in sizes[index]
            ],
        }
        for name, output in outputs.items()
    }
    parts = [part for index in range(len(plan.requests)) for part in _parts(plan, index, outputs)]
    return ReportExplanation(float(plan.epsilon), float(plan.delta), parts, queries, list(map(str, plan.notes)))


def _needs_keys(plan: Plan, output: Output, index: int) -> bool:
    """A query that reads only totals over all of a release's discovered keys loses nothing if one fails to appear."""
    keys = found.columns if (found := plan.requests[index].discovery) else ()
    tables = (plan.requests[node.index] for node in walk(output.query.relation) if isinstance(node, Released))
    return not all(isinstance(each, AddedUp) and set(keys).isdisjoint(each.keys) for each in tables)


def _parts(plan: Plan, index: int, outputs: Mapping[str, Output]) -> Iterator[dict[str, Any]]:
    """One release's shares. What no query reads itself, such as a pilot, serves all that need the release."""
    request = plan.requests[index]
    users = [name for name, output in outputs.items() if index in output.requests]
    readers: list[list[str]] = []
    for measurement in request.measurements:
        columns = {(index, request.heading.index(column)) for column in measurement.heading}
        readers += [[name for name in users if columns & outputs[name].reads]] * len(measurement.shares)
    # The shares of discovery come before those of the measurements.
    readers[:0] = [[]] * (len(request.shares) - len(readers))
    keys = [column.label for column in request.keys if column.label]
    for (purpose, share), names in zip(request.shares, readers, strict=False):
        yield {"purpose": purpose, "epsilon": float(share), "grouped_by": keys, "queries": names or users}

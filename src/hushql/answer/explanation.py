"""What a query would do, told without reading a private row."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from hushql.algebra.relations import Released, Scan, Values, walk
from hushql.answer.forecast import expected_errors
from hushql.answer.key_sizes import key_sizes
from hushql.answer.published import published_notes
from hushql.core.certificate import Certificate
from hushql.core.request import CellsAbove, DistinctCount, KeyCount, Method, Request, Search
from hushql.display.digits import two_figures
from hushql.planner.breakdowns import AddedUp, Breakdown
from hushql.planner.plan import Candidate, Plan, gaussian_of, margins_of

if TYPE_CHECKING:
    from hushql.engines import Statement


@dataclass(frozen=True)
class Explanation:
    mechanism: str
    epsilon: float
    delta: float
    steps: list[str]
    parts: list[dict[str, Any]]
    """How epsilon is shared: a `purpose` and an `epsilon` for each part."""
    sensitivity: dict[str, float]
    """Where rows mix units: the most rows that one row of each table, or one person, can change."""
    candidates: list[dict[str, Any]]
    """Each strategy, with its `predicted_error` or the reason why it is `refused`."""
    delta_check: dict[str, Any] | None
    """The `delta` beside the number of `possible_records`, which is null if columns are `unbounded`."""
    notes: list[str]
    statements: list[dict[str, Any]]
    """What the engine would run: `sql`, and the `parameters` that carry the query's text values."""
    expected_errors: list[dict[str, Any]] = field(default_factory=list)
    """For each noisy `column`, its `half_width` or `half_width_times_size` if either is known, and a `text`."""
    people_needed: list[dict[str, Any]] = field(default_factory=list)
    """For keys that must be discovered: their `columns`, and how many `people` make an `example` of them appear."""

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
        if self.expected_errors:
            lines += ["", "Expected error, at 95%:"]
            lines += [f"  {each['column']}: {each['text']}" for each in self.expected_errors]
        if self.people_needed:
            lines += ["", "To appear, where a person with n values counts 1/n towards each:"]
            lines += [f"  {', '.join(each['columns'])}: {each['text']}" for each in self.people_needed]
            lines += ["  If no value has that many, the answer has no rows, and is still charged."]
        if self.candidates:
            lines += ["", "Candidates, with the median noise that public facts predict:"]
            lines += [f"  {each['mechanism']:<9}{_verdict(Candidate(**each))}" for each in self.candidates]
        if self.notes:
            lines += ["", *self.notes]
        for number, statement in enumerate(self.statements, 1):
            lines += ["", f"Statement {number}:", statement["sql"]]
            lines += [f"-- ${i} = {value!r}" for i, value in enumerate(statement["parameters"], 1)]
        return "\n".join(lines)


def explain(plan: Plan, certificate: Certificate, statements: Sequence["Statement"]) -> Explanation:
    steps: list[str] = []
    sensitivity: dict[str, float] = {}
    for index, (request, units) in enumerate(zip(plan.requests, certificate.units, strict=True)):
        steps += _steps(request, index, index in plan.inner)
        for unit, rows in units.stability.items() if units and request.method is not Method.CLIP else ():
            changes = "a total weight of" if request.method is Method.WEIGHTED else "at most this many rows:"
            steps.append(f"  one {f'row of {unit}' if unit else 'person'} changes {changes} {round(rows, 2):,.15g}")
            sensitivity[unit or "person"] = max(rows, sensitivity.get(unit or "person", 0))
    published = [note for output in plan.outputs for note in published_notes(output.asked)]
    steps.append(
        "The rest of the query runs on the noisy values."
        if steps
        else "Only published and public tables are read, so the answer is free."
        if published
        else "Only public tables are read, so the answer is exact and free."
    )
    return Explanation(
        plan.mechanism,
        float(plan.epsilon),
        float(plan.delta),
        steps,
        [{"purpose": purpose, "epsilon": float(cost)} for request in plan.requests for purpose, cost in request.shares],
        sensitivity,
        [asdict(each) for each in plan.candidates],
        asdict(plan.delta_check) if plan.delta_check else None,
        list(map(str, [*plan.notes, *published])),
        [{"sql": statement.sql, "parameters": list(statement.parameters)} for statement in statements],
        list(map(asdict, expected_errors(plan, certificate))),
        [
            asdict(each)
            for request, units in zip(plan.requests, certificate.units, strict=True)
            if units
            for each in key_sizes(request, units.most)
        ],
    )


def _verdict(candidate: Candidate) -> str:
    if candidate.refused:
        return f"does not apply: {candidate.refused}"
    if candidate.predicted_error is None:
        return "the whole answer"
    figure = two_figures(candidate.predicted_error) + " times a privately chosen bound" * candidate.times_bound
    return f"{figure}, but for a different question: {candidate.differs}" if candidate.differs else figure


def _steps(request: Request, index: int, inner: bool) -> list[str]:
    if isinstance(request, AddedUp):
        keys = f" by {', '.join(column.label for column in request.keys if column.label)}" * bool(request.keys)
        return [f"Release {index + 1} is free: it adds up release {request.source.index + 1}{keys}."]
    nodes = list(walk(request.rows))
    sources = [node.table for node in nodes if isinstance(node, Scan)]
    sources += [f"release {node.index + 1}" for node in nodes if isinstance(node, Released)]
    lines = [f"Release {index + 1}{' (an inner aggregate)' * inner}, from {', '.join(dict.fromkeys(sources))}:"]
    for each in request.lists:
        count = f"{each.source.rows.num_rows:,} public" if isinstance(each.source, Values) else "the released"
        lines.append(f"  group by {', '.join(column.label for column in each.columns if column.label)}: {count} keys")
    if isinstance(request, Breakdown) and request.layout.chains:
        lines.append("  rows with other keys go to cells that are not shown, so that totals include them")
    if request.discovery:
        lines.append(f"  group by {', '.join(column.label for column in request.discovery.columns)}: discovered keys")
        lines += ["    with a threshold that delta lowers"] * bool(request.discovery.delta)
        if popular := request.discovery.popular:
            lent = f"{float(popular.borrowed):.0%} of the totals' epsilon"
            lines.append(f"    or up to {popular.most} popular keys, if that finds more; they also take {lent}")
    if request.method is Method.ZERO:
        return [*lines, "  nothing is read"]
    who = "person" if request.method is Method.CLIP else "row"
    scale = " at a private scale, from the data's own frequencies" * (request.method is Method.ELASTIC)
    for total in request.totals:
        if isinstance(total, KeyCount):
            lines.append(f"  {total.purpose}: the noisy weight that discovered each key, at no further cost")
            continue
        if not isinstance(total.bound, Search):
            how = f"each {who} clipped to the known bound {float(total.bound):g}, then Laplace noise{scale}"
        elif isinstance(total, DistinctCount):
            how = f"each {who} keeps a privately chosen number of values, then Laplace noise"
        else:
            how = f"no bound is known, so the ladder measures what each {who} adds, with Laplace noise"
        lines.append(f"  {total.purpose}: {how}")
        lines += ["    or Gaussian noise, if people turn out to spread over enough groups"] * bool(gaussian_of(total))
        lines += ["    or its two margins, if the cells turn out to be too sparse"] * bool(margins_of(total))
    if selection := request.selection:
        kind = "noisy selection" if selection.count == 1 else "noisy top-k"
        lines.append(
            f"  {selection.purpose}: {'the sparse vector technique' if isinstance(selection, CellsAbove) else kind}"
        )
    elif request.keys and request.totals:
        lines.append("  every group is measured: a noisy histogram")
    return lines + [
        f"  {each.purpose}: a noisy choice among {each.high - each.low + 1:,} values" for each in request.quantiles
    ]

"""Says before any charge how large each output's error will be, or else what it will depend on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.relations import Values
from hushql.answer.columns import noise_sources
from hushql.answer.draws import REACH
from hushql.answer.linear import Form, Linear, Noise, Ratio, forms_of
from hushql.core.certificate import Certificate, most_cells
from hushql.core.request import Method, NoisySums, Quantile, Request, Search, Selection
from hushql.display.digits import about
from hushql.display.text import listed
from hushql.estimation.guide import people_needed
from hushql.planner.breakdowns import AddedUp
from hushql.planner.keys.lists import size
from hushql.planner.plan import InternalTotal, PilotTotal, Plan, Source, margins_of


@dataclass(frozen=True)
class _Measured:
    """A released column."""

    measurement: NoisySums | Quantile | Selection
    request: Request
    noise: Noise | None
    """None unless the bound is proven, so that the scale of the noise follows from public facts."""


@dataclass(frozen=True)
class ExpectedError:
    column: str
    half_width: float | None
    """The ± at 95%, in the column's own units, if public facts fix it."""
    half_width_times_size: float | None
    """For a mean or a share: the ± is at most this, divided by the number of rows that the value is taken over."""
    text: str


def expected_errors(plan: Plan, certificate: Certificate) -> list[ExpectedError]:
    """An entry for each output column that is computed from noisy values."""
    read = dict(_released_columns(plan, certificate))
    noises = {source: each.noise for source, each in read.items() if each.noise}
    return [
        _expected(name, form, [read[each] for each in sorted(sources & read.keys())], bool(output.inner))
        for output in plan.outputs
        if output.strategy.reads_rows
        for (name, _), form, sources in zip(
            output.query.outputs, forms_of(output.query, noises), noise_sources(output.query), strict=True
        )
        if sources
    ]


def _released_columns(plan: Plan, certificate: Certificate) -> Iterator[tuple[Source, _Measured]]:
    """A pilot's columns are left out, since its noise cancels out of the answer."""
    for index, table in enumerate(plan.requests):
        place = table.source.index if isinstance(table, AddedUp) else index
        request, units = plan.requests[place], certificate.units[place]
        for each in (each for each in request.measurements if not isinstance(each, PilotTotal)):
            noises, terms = {}, _terms(table, request)
            if (
                units
                and not units.elastic
                and terms
                and isinstance(each, NoisySums)
                and isinstance(each.bound, Fraction)
            ):
                scale = float(each.bound) * float(units.most) / _epsilon(each, request) * math.sqrt(terms)
                noises = {column: Noise(scale, part.function != "sum") for column, part in each.parts.items()}
            for column in each.heading:
                yield (index, table.heading.index(column)), _Measured(each, request, noises.get(column))


def _terms(table: Request, measured: Request) -> int | None:
    """How many of the measured cells add up to one of the table's, if public facts say."""
    fewest, most = _cells(measured)
    return 1 if table is measured else most if fewest == most and not table.keys else None


def _epsilon(total: NoisySums, request: Request) -> float:
    """The least that the total is left with. Picking popular keys takes some of its share."""
    popular = request.discovery and request.discovery.popular
    return float(total.epsilon * (1 - popular.borrowed if popular else 1))


def _expected(name: str, form: Form, read: Sequence[_Measured], has_inner: bool) -> ExpectedError:
    plain = _finite(form.half_width()) if isinstance(form, Linear) else None
    per_size = _finite(form.half_width_times_size()) if isinstance(form, Ratio) else None
    if plain is not None:
        sentences = [f"± {about(plain)}."]
    elif per_size is not None:
        sentences = [
            f"At most ± {about(per_size)} / n, where n is the number of rows that it is taken over. "
            f"That is ± {about(per_size / 1000)} for 1,000."
        ]
    else:
        sentences = [_dependence(read)]
    if any(isinstance(each.measurement, NoisySums) and margins_of(each.measurement) for each in read):
        sentences.append("If the table proves too sparse, its cells are estimated from its margins instead.")
    if has_inner:
        sentences.append("Noise in an inner aggregate can also change which rows count.")
    return ExpectedError(name, plain, per_size, " ".join(sentences))


def _finite(figure: float | None) -> float | None:
    return figure if figure is not None and math.isfinite(figure) else None


def _dependence(read: Sequence[_Measured]) -> str:
    """What the error of a value that is computed from these columns depends on."""
    if any(each.request.method is Method.ELASTIC for each in read):
        return "It depends on how often the commonest join keys occur, which is private."
    picked = (each.measurement for each in read if isinstance(each.measurement, Quantile))
    if quantiles := [each.purpose for each in picked if not isinstance(each.rows, PilotTotal)]:
        return f"It depends on how many rows lie behind {listed(quantiles)}, and on how far apart their values are."
    totals = {each.measurement: each.request for each in read if isinstance(each.measurement, NoisySums)}
    if unbounded := {total: request for total, request in totals.items() if isinstance(total.bound, Search)}:
        return _without_bound(unbounded)
    inputs = [_with_error(each) for each in read if each.noise and not isinstance(each.measurement, InternalTotal)]
    return (
        f"It is computed from {listed(inputs or ['noisy values'])}, so its error also depends on the true values, or "
        "on how many groups go into it."
    )


def _without_bound(totals: Mapping[NoisySums, Request]) -> str:
    names, epsilon = listed([each.purpose for each in totals]), min(_epsilon(*each) for each in totals.items())
    if any(request.method is not Method.CLIP for request in totals.values()):
        return f"Nothing public limits what one row adds to {names}, so it depends on how large the values are."
    fewest, most = (
        max(
            people_needed(_epsilon(total, request), len(total.parts) * _cells(request)[end])
            for total, request in totals.items()
        )
        for end in (0, 1)
    )
    needed = about(most) if fewest == most else f"{about(fewest)} to {about(most)}, by the number of groups,"
    return (
        f"Nothing public limits what one person adds to {names}. The error there is about what the few heaviest people "
        f"add, divided by its epsilon of {epsilon:.2g}. With fewer people than about {needed} it is likely to be NULL."
    )


def _cells(request: Request) -> tuple[int, int]:
    """The fewest and the most cells that the release can have."""
    is_known = not request.discovery and all(isinstance(each.source, Values) for each in request.lists)
    return size(request.lists), size(request.lists) if is_known else most_cells(request)


def _with_error(column: _Measured) -> str:
    total = column.measurement
    if column.noise and isinstance(total, NoisySums) and len(total.parts) == 1:
        return f"{total.purpose} (± {about(REACH * column.noise.scale)})"
    return total.purpose

"""The accuracy that an analyst asks for, and how near an answer is to it."""

import math
from statistics import median

from hushql.algebra.types import Value
from hushql.answer.columns import noise_sources
from hushql.answer.result import Result
from hushql.core.request import Method
from hushql.display.notes import NoteKind
from hushql.errors import Error, QueryRefused
from hushql.planner.breakdowns import AddedUp
from hushql.planner.plan import Plan, Source
from hushql.policy.amounts import Amount

_LEAST = 1e-9


def read_within(amount: Amount) -> float:
    """The target: the most that the median cell's half-width may be, as a share of its value."""
    try:
        within = float(str(amount))
    except ValueError:
        within = math.nan
    if _LEAST <= within < 1:
        return within
    rule = f"within must be a ratio from {_LEAST:g} to below 1, not {str(amount)[:40]!r}."
    percent = within if 1 <= within < 100 else 5
    raise Error(f"{rule} For {percent:g}%, write {percent / 100:g}.")


def judged_places(plan: Plan) -> list[int]:
    """The columns that the target is about: the noisy numbers that can have an interval. There must be one."""
    [output], lacking = plan.outputs, set[Source]()
    for index, request in enumerate(plan.requests):
        extremes = [each.picks[0].column for each in request.quantiles if each.fraction in (0, 1)]
        has_none = request.method in (Method.ELASTIC, Method.ZERO) and not isinstance(request, AddedUp)
        lacking |= {(index, request.heading.index(column)) for column in (request.heading if has_none else extremes)}
    kinds = [column.type for _, column in output.asked.outputs]
    places = [
        place
        for place, sources in enumerate(noise_sources(output.query))
        if sources and not sources & lacking and kinds[place].numeric and not kinds[place].is_time
    ]
    if not places:
        raise QueryRefused(
            "within needs a number with an interval, and this answer would have none. Keys, dates, MIN, MAX and MODE "
            "do not count, and the mechanisms elastic and zero give no intervals.",
            "Leave within out, or select a count, a sum, a mean or a median too.",
        )
    return places


def width_of(result: Result, places: list[int]) -> float:
    """The median, over the cells in those columns, of the interval's half-width over the value.

    A cell counts as infinitely wide if its row cannot be told from noise, or if its value lacks an interval. A NULL in
    any other row is one that SQL would give too, such as the first month's growth, and does not count.
    """
    result = result.in_seconds()
    widths = [
        math.inf if is_noise else _relative(row[place], intervals[place])
        for row, intervals, is_noise in zip(result.rows, result.intervals, result.noisy, strict=True)
        for place in places
        if is_noise or row[place] is not None
    ]
    return median(widths) if widths and not result.has_own_note(NoteKind.MOSTLY_NOISE) else math.inf


def _relative(value: Value, interval: list[Value] | None) -> float:
    match value, interval:
        case _, [low, high] if low == high:
            return 0
        case int() | float() as number, [int() | float() as low, int() | float() as high] if number:
            return (high - low) / 2 / abs(number)
    return math.inf

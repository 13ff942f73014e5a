"""Writes correlation and regression, and the mean of times, in terms of the algebra's aggregates of pairs."""

from collections.abc import Callable
from datetime import datetime

from hushql.algebra.build import call, cast, clamp, meant_as, present, when
from hushql.algebra.expressions import Expression, TypeMismatch
from hushql.algebra.ranges import DAY
from hushql.algebra.types import DATE, FLOAT, INTEGER, TIMESTAMP

STATISTICS = (
    *("corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept", "regr_r2"),
    *("regr_count", "regr_avgx", "regr_avgy", "regr_sxx", "regr_syy", "regr_sxy"),
)

Summarize = Callable[[str, Expression, Expression | None], Expression]
"""Takes a function of the algebra, its argument and any partner, and gives the aggregate's value."""

_ORIGIN = datetime(2020, 1, 1)
"""Times are averaged as days from here. It is also the first guess at a mean, where people are too few to give one."""


def as_number(value: Expression) -> Expression:
    """Gives the value as a float, for a function that squares it."""
    if value.type.is_duration or value.type.temporal:
        raise TypeMismatch("it takes numbers, so turn a time or a duration into seconds with epoch(…)")
    return cast(value, FLOAT) if value.type.numeric else value


def statistic(name: str, y: Expression, x: Expression, summarize: Summarize) -> Expression:
    """Gives one of `STATISTICS`. As in SQL, the value that is explained comes first."""
    y, x = as_number(y), as_number(x)
    if not y.type == x.type == FLOAT:
        raise TypeMismatch(f"it does not take ({y.type}, {x.type})")

    def of(other: str) -> Expression:
        return statistic(other, y, x, summarize)

    def variances() -> tuple[Expression, Expression]:
        return summarize("paired_var", x, y), summarize("paired_var", y, x)

    match name:
        case "regr_count":
            return summarize("count", when(present(x), y), None)
        case "regr_avgx" | "regr_avgy":
            return summarize("paired_avg", *((x, y) if name == "regr_avgx" else (y, x)))
        case "covar_pop":
            return summarize(name, y, x)
        case "regr_sxx" | "regr_syy":
            return call(
                "multiply", of("regr_count"), summarize("paired_var", *((x, y) if name == "regr_sxx" else (y, x)))
            )
        case "regr_sxy":
            return call("multiply", of("regr_count"), of("covar_pop"))
        case "covar_samp":
            return call("divide", of("regr_sxy"), call("greatest", call("subtract", of("regr_count"), 1), 0))
        case "regr_slope":
            return call("divide", of("covar_pop"), summarize("paired_var", x, y))
        case "regr_intercept":
            return call("subtract", of("regr_avgy"), call("multiply", of("regr_slope"), of("regr_avgx")))
        case "corr":
            spreads = call("multiply", *(call("sqrt", each) for each in variances()))
            return clamp(call("divide", of("covar_pop"), spreads), -1.0, 1.0)
    of_x, of_y = variances()
    return when(call("lt", 0, of_x), when(call("eq", of_y, 0), 1.0, call("power", of("corr"), 2)))


def mean_time(time: Expression, mean: Callable[[Expression], Expression]) -> Expression:
    """Gives the mean of dates or timestamps as a timestamp. `mean` gives that of numbers."""
    seconds = call("subtract", call("epoch", time), (_ORIGIN - datetime(1970, 1, 1)).total_seconds())
    micros = call("round", call("multiply", mean(call("divide", seconds, DAY)), DAY * 1e6), 0)
    found = call("add_microseconds", _ORIGIN, cast(micros, INTEGER))
    return meant_as(found, TIMESTAMP if time.type == DATE else time.type)

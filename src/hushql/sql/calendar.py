"""Date arithmetic. An interval is not a type here: it can only be added to a date or subtracted from one."""

import re
from collections.abc import Callable

from sqlglot import exp

from hushql.algebra.build import cast, literal
from hushql.algebra.expressions import Expression, TypeMismatch
from hushql.algebra.ranges import DAY
from hushql.algebra.types import DATE, TIMESTAMP, Kind
from hushql.sql.functions import time_unit
from hushql.sql.typer import Typer

Interval = list[tuple[Expression, str]]
"""The terms of an interval, each an amount and its unit."""

_MONTHS = {"decade": 120, "year": 12, "quarter": 3, "month": 1}
_SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_TERM = r"\s*([+-]?\d{1,12})\s*([a-zA-Z]+)\s*"


def interval_of(node: exp.Expr, bind: Callable[[exp.Expr], Expression], typer: Typer) -> Interval | None:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Mul):
        for span, times in ((node.this, node.expression), (node.expression, node.this)):
            if isinstance(span, exp.Interval) and (terms := interval_of(span, bind, typer)):
                factor = typer.shared(bind(times))
                return [(typer.call("multiply", amount, factor), unit) for amount, unit in terms]
    if not isinstance(node, exp.Interval):
        return None
    unit = node.args.get("unit")
    if not node.this.is_string:
        return [(bind(node.this), time_unit(unit and unit.name))]
    text = f"{node.this.name} {unit.name if unit else ''}"
    if not re.fullmatch(f"(?>{_TERM})+", text):
        raise TypeMismatch("an interval is whole numbers with units, such as INTERVAL '1 year 2 days'")
    return [(literal(int(amount)), time_unit(word)) for amount, word in re.findall(_TERM, text)]


def shifted(typer: Typer, start: Expression, interval: Interval, sign: int) -> Expression:
    """Adds the interval to `start`, or subtracts it if `sign` is -1. All months go first, and then the rest."""
    if any(amount.type.kind is not Kind.INTEGER or unit not in _MONTHS | _SECONDS for amount, unit in interval):
        raise TypeMismatch(f"an interval is a whole number of one of {', '.join(_MONTHS | _SECONDS)}")
    moment = typer.coerce(start, TIMESTAMP)
    for operator, sizes in (("add_months", _MONTHS), ("add_seconds", _SECONDS)):
        total = None
        for amount, unit in interval:
            if unit in sizes:
                term = typer.call("multiply", amount, sign * sizes[unit])
                total = term if total is None else typer.call("add", total, term)
        moment = moment if total is None else typer.call(operator, moment, total)
    return moment


def date_arithmetic(typer: Typer, left: Expression, right: Expression, sign: int) -> Expression:
    """Gives a date plus or minus a number of days, or the days between two dates."""
    if sign > 0 and right.type == DATE:
        left, right = right, left
    if left.type == DATE and right.type.kind is Kind.INTEGER:
        return cast(shifted(typer, left, [(right, "day")], sign), DATE)
    left, right = typer.unify([left, right])
    if sign < 0 and left.type == right.type == DATE:
        return typer.call("date_diff", "day", right, left)
    raise TypeMismatch("add an INTERVAL to a timestamp, and take differences with date_diff('day', start, end)")

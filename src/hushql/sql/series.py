"""Binds `generate_series` and `range`, whose rows are worked out at once and carried as a public table."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, islice, takewhile
from typing import TypeVar

from sqlglot import exp

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import cast, literal
from hushql.algebra.expressions import Column, Expression, Literal, TypeMismatch
from hushql.algebra.tables import ONE_ROW, values
from hushql.algebra.types import INTEGER, LOCAL, TIMESTAMP, UNTYPED, ZONED, Kind, Type, Value
from hushql.sql.block import Block
from hushql.sql.calendar import constant_parts, interval_of
from hushql.sql.expressions import Binder
from hushql.sql.parse import only, place_of, refuse
from hushql.sql.public_rows import is_readable, public_rows
from hushql.sql.scope import Environment, FromClause, Name, Scope
from hushql.sql.tables import count_table
from hushql.sql.units import read_interval
from hushql.sql.zones import is_moment, local_time, utc_time

MAX_ROWS = 100_000
_Point = TypeVar("_Point", int, datetime)


def series_in(node: exp.Expr) -> exp.Anonymous | None:
    """The call of `generate_series` or `range` that the node is, perhaps inside `unnest`."""
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    if (isinstance(node, exp.Unnest) or name == "unnest") and len(node.expressions) == 1:
        only(node, "this", "expressions", "alias")
        return series_in(node.expressions[0])
    return node if isinstance(node, exp.Anonymous) and name in ("generate_series", "range") else None


def with_series_in_from(select: exp.Select) -> exp.Select:
    """Rewrites `SELECT unnest(generate_series(…))`, with no FROM, to select from that series."""
    if select.args.get("from_") or not _selected_series(select):
        return select
    select = select.copy()
    first, *others = _selected_series(select)
    if others:
        raise refuse(others[0], "a SELECT can hold only one series.", "Put each in FROM, and join them.")
    name = first.name.lower()
    first.replace(exp.column(name))
    alias = exp.TableAlias(this=exp.to_identifier(name), columns=[exp.to_identifier(name)])
    select.set("from_", exp.From(this=exp.Table(this=series_in(first), alias=alias)))
    return select


def _selected_series(select: exp.Select) -> list[exp.Expr]:
    def is_closed(node: exp.Expr) -> bool:
        return isinstance(node, exp.Query) or series_in(node) is not None

    return [node for item in select.expressions for node in item.walk(prune=is_closed) if series_in(node)]


def bind_series(node: exp.Anonymous, environment: Environment) -> FromClause:
    name = node.name.lower()
    count_table(node, environment.context)
    try:
        kind, points = _points(node, environment)
    except TypeMismatch as problem:
        raise refuse(node, f"{name} cannot be computed: {problem}.", problem.advice or "Correct it.") from None
    if len(points) > MAX_ROWS:
        raise refuse(node, f"this series is past the limit of {MAX_ROWS:,} rows.", "Shorten it, or take longer steps.")
    column, is_falling = Column(kind, name), points[:2] != sorted(points[:2])  # type: ignore[type-var]
    rows = values([column], [(each,) for each in points])
    return FromClause(rows, (Name(None, name, column),), (SortKey(column, is_falling),))


def _points(node: exp.Anonymous, environment: Environment) -> tuple[Type, list[Value]]:
    """The series' type and its values. If they are past the limit, it stops at one more."""
    binder, arguments = Binder(environment, Scope((), environment.outer)), list(node.expressions)
    if not 1 <= len(arguments) <= 3:
        raise TypeMismatch("it takes a start, an end and a step")
    typer, includes_end, step = binder.typer, node.name.lower() != "range", arguments[2:]
    interval = step and interval_of(step[0], binder, typer)
    if step and step[0].is_string:
        interval = [(literal(amount), unit) for amount, unit in read_interval(step[0].name)]
    if not interval:
        numbers = list(map(binder, arguments))
        if any(each.type.kind not in (Kind.INTEGER, Kind.NULL) for each in numbers):
            raise TypeMismatch(
                "it takes whole numbers, or two dates and an interval",
                "Write generate_series(1, 12), or generate_series(DATE '2025-01-01', today(), INTERVAL 1 DAY).",
            )
        numbers = [literal(0), *numbers] if len(numbers) == 1 else numbers
        start, end, size = _constants([cast(each, INTEGER) for each in (*numbers, literal(1))[:3]], node, binder)
        if not (isinstance(start, int) and isinstance(end, int) and isinstance(size, int)):
            return INTEGER, []
        return INTEGER, _until(count(start, size), end, _direction(size), includes_end)
    months, days, seconds = constant_parts(typer, interval)
    ends = [typer.coerce(each, TIMESTAMP) for each in typer.unify([binder(each) for each in arguments[:2]])]
    if not all(each.type.temporal or each.type == UNTYPED for each in ends):
        raise TypeMismatch("with an interval as its step, it takes two dates or timestamps")
    # Between moments, hours are time that really passes, while days are those of the local calendar.
    kind = TIMESTAMP if not any(map(is_moment, ends)) else LOCAL if months or days else ZONED
    convert = utc_time if kind is ZONED else local_time
    start, end = _constants([cast(convert(each, typer.zone), TIMESTAMP) for each in ends], node, binder)
    if not (isinstance(start, datetime) and isinstance(end, datetime)):
        return kind, []
    direction = _direction(months, days, seconds)
    return kind, _until(_times(start, months, days * 86_400 + seconds), end, direction, includes_end)


def _constants(expressions: list[Expression], node: exp.Expr, binder: Binder) -> list[Value]:
    """The values of expressions that may hold subqueries on public tables."""
    if all(isinstance(each, Literal) for each in expressions):
        return [each.value for each in expressions if isinstance(each, Literal)]
    context = binder.environment.context
    block = Block(ONE_ROW, binder.deferred, context)
    columns = block.columns((each, place_of(node), "") for each in expressions)
    if not is_readable(block.relation, context):
        raise refuse(
            node,
            "the ends of a series must be constants, or subqueries on public tables.",
            "Write the first and the last as constants. For a series in each row, join one long series ON … BETWEEN.",
        )
    found = dict(
        zip(unique := list(dict.fromkeys(columns)), public_rows(block.relation, unique, context)[0], strict=True)
    )
    return [found[each] for each in columns]


def _direction(*parts: int) -> int:
    signs = {1 if each > 0 else -1 for each in parts if each}
    if len(signs) != 1:
        raise TypeMismatch("its step must go forwards or backwards")
    return signs.pop()


def _until(points: Iterator[_Point], end: _Point, direction: int, includes_end: bool) -> list[Value]:
    def is_inside(point: _Point) -> bool:
        return includes_end if point == end else (point < end) == (direction > 0)

    inside: Iterator[_Point] = takewhile(is_inside, points)
    return list(islice(inside, MAX_ROWS + 1))


def _times(time: datetime, months: int, seconds: int) -> Iterator[datetime]:
    """Each time is the one before plus the step, so the 31st stays the 28th after a February."""
    while True:
        yield time
        try:
            year, month = divmod(time.year * 12 + time.month - 1 + months, 12)
            day = min(time.day, monthrange(year, month + 1)[1])
            time = time.replace(year, month + 1, day) + timedelta(seconds=seconds)
        except (OverflowError, ValueError):
            return

"""Keeps a window from taking two periods for neighbours when those between them may have been left out.

Discovery shows only the keys that enough people share. If it leaves out March, plain `lag` would compare April with
February. Nothing released tells a small March from an empty one, so the value that would cross the gap is NULL.
"""

from dataclasses import replace
from datetime import datetime

from hushql.algebra.aggregates import RANKINGS, Aggregation, Frame
from hushql.algebra.build import any_of, call, cast, literal, when
from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.relations import Relation, Window, extend, keep
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER, TEXT, TIMESTAMP, Kind
from hushql.analysis.outline import Outline

_ORIGIN = datetime(1, 1, 1)
"""Periods are counted from here. It is a Monday, and so starts a week as well as a year."""
_WHOLE = Frame("rows", None, None)
_YEAR_AND_MONTH = r"[12]\d{3}\D?(0[1-9]|1[0-2])"
_YEAR_AND_QUARTER = r"[12]\d{3}\D?[Qq][1-4]"


def without_gaps(window: Window, outline: Outline) -> Relation | None:
    """The window, with NULL wherever it would reach across a missing period. `outline` is that of its input as asked.

    It gives None if the window does not count rows from the current one, or is not ordered by periods.
    """
    reach = _reach(window)
    if reach is None or not window.order:
        return None
    steps = _Steps(window, outline)
    if (gap := steps.gap_before()) is None:
        return None
    crosses = steps.over(Aggregation("max", gap), Frame("rows", reach[0] + 1, reach[1]))
    found = window.column.twin()
    rows = replace(window, input=steps.rows, column=found)
    return keep(extend(rows, {window.column: when(crosses, cast(None, found.type), found)}), window.columns)


def _reach(window: Window) -> tuple[int, int] | None:
    """The offsets of the first and the last row that a value depends on, counting the current row."""
    item, frame = window.item, window.frame
    if item.function in ("lag", "lead"):
        assert isinstance(item.setting, int)
        # The `lag` of a constant tells whether to use a default, which must not stand in for a missing period.
        if isinstance(item.argument, Literal) or not item.setting:
            return None
        return (-item.setting, 0) if item.function == "lag" else (0, item.setting)
    if item.function in RANKINGS or frame.unit == "range" or frame.start is None or frame.end is None:
        return None
    return (min(int(frame.start), 0), max(int(frame.end), 0)) if frame.start or frame.end else None


def _source(key: Column, outline: Outline) -> Expression:
    """What the key is computed by. In a union, such as a ROLLUP, the branches where it is not NULL must agree."""
    source = outline.inlined(key)
    while isinstance(source, Call) and source.operator == "cast":
        source = source.arguments[0]
    branches = outline.branches.get(source, ()) if isinstance(source, Column) else ()
    found = (_source(column, own) for own, column in branches)
    values = [each for each in found if each != Literal(None, each.type)]
    return values[0] if len(set(map(_form, values))) == 1 else source


def _form(value: Expression) -> tuple[object, ...]:
    """A call's operator and constants, which say what kind of period it gives."""
    if not isinstance(value, Call):
        return ()
    return value.operator, *(each for each in value.arguments if isinstance(each, Literal))


class _Steps:
    """Adds to a window's input the columns that tell how far each row is from the one before it."""

    def __init__(self, window: Window, outline: Outline) -> None:
        self.rows, self._window, self._outline = window.input, window, outline

    def over(self, item: Aggregation, frame: Frame = _WHOLE) -> Column:
        """The item over the window's partitions, in its order."""
        column = Column(item.type)
        self.rows = replace(self._window, input=self.rows, column=column, item=item, frame=frame)
        return column

    def gap_before(self) -> Expression | None:
        """Whether a period may be missing between a row and the one before, or None if the keys are not periods."""
        *leading, last = (key.column for key in self._window.order)
        if (place := self._place(last)) is None:
            return None
        if leading and leading[-1].type.kind is last.type.kind is Kind.INTEGER:
            place = call("add", call("multiply", leading.pop(), self._in_a_year(last)), place)
        distance = call("abs", call("subtract", place, self._before(place)))
        moved = [call("ne", key, self._before(key)) for key in leading]
        return call("coalesce", any_of([call("lt", 1.5, distance), *moved]), False)

    def _in_a_year(self, period: Column) -> Expression:
        """For an order such as `year, month`, how many periods make a year, or else too many for two years to meet."""
        match _source(period, self._outline):
            case Call("date_part", (Literal("quarter"), _)):
                return literal(4)
        return when(self._always(call("le", period, 12)), 12, 10**6)

    def _before(self, value: Expression) -> Column:
        return self.over(Aggregation("lag", value, setting=1))

    def _always(self, condition: Expression) -> Column:
        """Whether every row meets the condition, in all partitions."""
        column = Column(BOOLEAN)
        self.rows = Window(self.rows, column, Aggregation("min", condition), (), frame=_WHOLE)
        return column

    def _place(self, key: Column) -> Expression | None:
        """A number that rises by 1 from each period to the next. It is NULL for a text that names no period."""
        match _source(key, self._outline):
            case Call("date_trunc", (unit, _)):
                return call("date_diff", unit, _ORIGIN, cast(key, TIMESTAMP))
            case Call(
                "add_seconds" | "add_months" as step, (Literal() as first, Call("multiply", (_, Literal() as n)))
            ):
                counted = "second" if step == "add_seconds" else "month"
                return call("divide", call("date_diff", counted, first, cast(key, TIMESTAMP)), n)
            case Call("multiply", (Literal() as width, _) | (_, Literal() as width)) if key.type.numeric:
                return call("divide", cast(key, FLOAT), cast(width, FLOAT))
            case Call("floor" | "ceil" | "trunc") if key.type.numeric:
                return key
        if key.type.temporal:
            return self._place_in_time(cast(key, TIMESTAMP))
        return self._place_of_label(key) if key.type == TEXT or key.type.kind is Kind.INTEGER else None

    def _place_in_time(self, time: Expression) -> Expression:
        """The query does not say how long the periods are, so that is read from the keys that were released."""
        starts = {unit: call("eq", time, call("date_trunc", unit, time)) for unit in ("month", "week", "day", "hour")}
        starts["month"] = any_of([starts["month"], call("eq", time, call("last_day", time))])
        cases = [(self._always(test), call("date_diff", unit, _ORIGIN, time)) for unit, test in starts.items()]
        return call("case", *(each for case in cases for each in case), call("date_diff", "minute", _ORIGIN, time))

    def _place_of_label(self, key: Column) -> Expression:
        """Reads 2011-03, 201103, 2011-Q1, a whole number or a date."""
        text = cast(key, TEXT)
        dated = [self._place_in_time(cast(key, TIMESTAMP))] if key.type == TEXT else []

        def within_year(periods: int, digits: int) -> Expression:
            year, period = cast(call("left", text, 4), INTEGER), cast(call("right", text, digits), INTEGER)
            return call("add", call("multiply", year, periods), period)

        return call(
            "case",
            self._always(call("regexp_full_match", text, _YEAR_AND_MONTH)),
            within_year(12, 2),
            call("regexp_full_match", text, _YEAR_AND_QUARTER),
            within_year(4, 1),
            call("coalesce", cast(key, INTEGER), *dated),
        )

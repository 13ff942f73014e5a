"""The finite set of values that an expression over private rows can take, where public facts give one."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import cast, convert
from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, substitute
from hushql.algebra.ranges import DAY, moment
from hushql.algebra.relations import Aggregate, Relation, extend, where
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import rows_of, values
from hushql.algebra.types import BOOLEAN, DATE, TIMESTAMP, Kind, Value
from hushql.analysis.facts import never_null
from hushql.analysis.outline import Outline
from hushql.core.bounding.cells import MAX_CELLS
from hushql.errors import PastLimit

Fetch = Callable[[Relation], pa.Table]
"""Reads a public relation."""

MAX_GUESSED = 10_000
"""A longer range that the policy does not declare is likely to be sparse, so its keys are discovered."""
_MAX_MAPPED = 200_000
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_LEAP_YEAR = [datetime(2000, 1, 1) + timedelta(days=day) for day in range(366)]


def row_count(relation: Relation, fetch: Fetch, weight: Expression | None = None) -> int:
    """The number of rows of a public relation, each counted `weight` times, without fetching them."""
    item = Aggregation("count") if weight is None else Aggregation("sum", weight)
    column = Column(item.type)
    return int(fetch(pruned(Aggregate(relation, (), {column: item}), [column]))[0][0].as_py() or 0)


def distinct_rows(relation: Relation, expressions: Sequence[Expression]) -> Relation:
    """One row for each combination of values that the expressions take."""
    items = {Column(each.type): each for each in expressions}
    return Aggregate(extend(relation, items), tuple(items), {})


def distinct(fetch: Fetch, relation: Relation, expressions: Sequence[Expression]) -> pa.Table:
    """Those rows of a public relation, fetched and sorted."""
    table = fetch(distinct_rows(relation, expressions))
    return table.sort_by([(name, "ascending") for name in table.column_names])


@dataclass(frozen=True)
class Domains:
    outline: Outline
    fetch: Fetch

    def of_key(self, key: Column) -> list[Value] | None:
        expression = self.outline.inlined(key)
        declared = isinstance(expression, Column) and self.outline.range(expression, filtered=False).ends
        return self.of_value(expression, MAX_CELLS if declared else MAX_GUESSED)

    def of_value(self, expression: Expression, most: int = MAX_GUESSED) -> list[Value] | None:
        """The values that the expression can take, with None if it can be NULL. A list in the policy rules out NULL."""
        if isinstance(expression, Literal):
            return [expression.value]
        listed = self._declared(expression) if isinstance(expression, Column) else None
        for condition in self.outline.conditions:
            if (options := _options(condition, expression)) is not None:
                listed = options if listed is None else list(set(options) & set(listed))
        if listed is None:
            found = self._derived(expression, most)
            nullable = not never_null(expression, frozenset(self.outline.required))
            listed = None if found is None else [each for each in found if each is not None] + [None] * nullable
        return listed and self._narrowed(expression, list(dict.fromkeys(listed)))

    def _declared(self, column: Column) -> list[Value] | None:
        if source := self.outline.listed_in(column):
            return self._fetched(*source)
        listed = self.outline.fields[column].values if column in self.outline.fields else None
        return list(listed) if isinstance(listed, tuple) else None

    def _fetched(self, relation: Relation, expression: Expression) -> list[Value]:
        return [row[0] for row in rows_of(distinct(self.fetch, relation, [expression]), [Column(expression.type)])]

    def _narrowed(self, expression: Expression, found: list[Value]) -> list[Value]:
        """The values, without those that the query's conditions on this expression alone rule out."""
        stand_in = Column(expression.type)
        conditions = (_replaced(each, expression, stand_in) for each in self.outline.conditions)
        own = [each for each in conditions if columns_of(each) == {stand_in} and _options(each, stand_in) is None]
        return self._fetched(where(values([stand_in], [(each,) for each in found]), own), stand_in) if own else found

    def _derived(self, expression: Column | Call, most: int) -> list[Value] | None:
        if expression.type == BOOLEAN:
            return [False, True]
        for relation in self.outline.public:
            if columns_of(expression) <= set(relation.columns):
                many = row_count(distinct_rows(relation, [expression]), self.fetch) > MAX_CELLS
                return None if many else self._fetched(relation, expression)
        match expression:
            case Column() if expression in self.outline.branches:
                sources = self.outline.branches[expression]
                found = _joined([Domains(outline, self.fetch).of_key(column) for outline, column in sources])
            case Call("case", arguments):
                found = _joined([self.of_value(each) for each in (*arguments[1::2], arguments[-1])])
            case Call():
                found = self._mapped(expression)
            case _:
                found = None
        return self._counted(expression, most) if found is None else found

    def _mapped(self, call: Call) -> list[Value] | None:
        """The operator applied to every combination of its arguments' values."""
        inputs = {each: Column(each.type) for each in call.arguments if not isinstance(each, Literal)}
        lists = []
        for each in inputs:
            found = self._moments(call, each) if each.type == TIMESTAMP else None
            found = self.of_value(each) if found is None else found
            if found is None:
                return None
            lists.append(found)
        if math.prod(map(len, lists)) > _MAX_MAPPED:
            return None
        applied = Call(call.operator, tuple(inputs.get(each, each) for each in call.arguments), call.type)  # type: ignore[arg-type]
        return self._fetched(values(list(inputs.values()), list(itertools.product(*lists))), applied)

    def _moments(self, call: Call, argument: Expression) -> list[Value] | None:
        """Enough timestamps to bring out every value of an operator that reads them coarsely."""
        match call.operator, call.arguments:
            case "date_trunc" | "date_part", (Literal(str(unit)), _):
                size = _SECONDS.get(unit, DAY)
            case "strftime", (_, Literal(str(form))) if not re.search(r"%(?![YymdbBaAjUWVGuw%]|-[mdj])", form):
                size = DAY
            case "last_day" | "dayname" | "monthname" | "cast", _ if call.operator != "cast" or call.type == DATE:
                size = DAY
            case _:
                return None
        ends = self.outline.range(argument).ends
        if ends and (ends[1] - ends[0]) / size <= MAX_GUESSED * (1 if size < DAY or call.type == DATE else 8):
            return [moment(Fraction(tick * size)) for tick in range(ends[0] // size, ends[1] // size + 1)]
        return list(_LEAP_YEAR) if call.operator in ("dayname", "monthname") else None

    def _counted(self, expression: Expression, most: int) -> list[Value] | None:
        """Every whole number, or every day, in the expression's range."""
        kind, ends = expression.type, self.outline.range(expression).ends
        rounded = isinstance(expression, Call) and (
            expression.operator in ("floor", "ceil", "trunc")
            or (expression.operator == "round" and expression.arguments[1] == cast(0, expression.arguments[1].type))
        )
        if ends is None or not (rounded or kind == DATE or (kind.exact and not kind.scale)):
            return None
        size = DAY if kind.kind is Kind.DATE else 1
        first, last = math.ceil(ends[0] / size), math.floor(ends[1] / size)
        if last - first >= most == MAX_CELLS:
            raise PastLimit(
                f"the declared range of a key has {last - first + 1:,} values, past the limit of {most:,} cells.",
                "Narrow it in WHERE, or group by a coarser value such as x // 1000.",
            )
        if last - first >= most:
            return None
        ticks = range(first, last + 1)
        return [moment(Fraction(tick * DAY)).date() if kind == DATE else convert(tick, kind) for tick in ticks]


def _joined(lists: list[list[Value] | None]) -> list[Value] | None:
    return None if None in lists else [value for each in lists for value in each or ()]


def _options(condition: Expression, expression: Expression) -> list[Value] | None:
    """The constants, one of which the expression must equal for the condition to be true."""
    match condition:
        case Call("eq" | "in", arguments) if expression in arguments:
            others = [each for each in arguments if each != expression]
            constants = [each.value for each in others if isinstance(each, Literal) and each.value is not None]
            return constants if others and len(constants) == len(others) else None  # type: ignore[return-value]
        case Call("or", parts):
            return _joined([_options(part, expression) for part in parts])
        case Call("and", parts):
            return next((found for part in parts if (found := _options(part, expression)) is not None), None)
    return None


def _replaced(condition: Expression, old: Expression, new: Column) -> Expression:
    if isinstance(old, Column) or not isinstance(condition, Call):
        return substitute(condition, {old: new}) if isinstance(old, Column) else condition
    if condition == old:
        return new
    return Call(condition.operator, tuple(_replaced(each, old, new) for each in condition.arguments), condition.type)

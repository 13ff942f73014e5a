"""Each scalar operator as SQL for PostgreSQL or Spark that cannot raise."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal

from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.operators import CLIP_OPERATORS
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, MAX_DIGITS, TEXT, UNTYPED, Type, Value
from hushql.engines.remote import numbers, texts
from hushql.engines.remote.calendar import FIRST, LAST, SECOND, Moment, made_date, read_moment
from hushql.engines.remote.dialect import Dialect

_INFIX = {"and": "AND", "or": "OR", "eq": "=", "ne": "<>", "lt": "<", "le": "<="}
_NUMBER = r"^ *[+-]?([0-9]{1,60}([.][0-9]{0,99})?|[.][0-9]{1,99})([eE][+-]?[0-9]{1,3})? *$"
_TRUTHS = {"TRUE": "'true', 't', 'yes', 'y', '1'", "FALSE": "'false', 'f', 'no', 'n', '0'"}


def spelt(value: Value) -> str | None:
    """Gives the value as text that a cast to its type reads back."""
    match value:
        case None:
            return None
        case datetime():
            return str((value - datetime(1970, 1, 1)) // timedelta(microseconds=1))
        case Decimal():
            return f"{value:f}"
        case date():
            return value.isoformat()
    return str(value)


class RemoteScalars:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._names: dict[Column, str] = {}
        self._scrambling = False

    def __call__(self, expression: Expression) -> str:
        sql = self.dialect
        match expression:
            case Column():
                return self._names.setdefault(expression, f"c{len(self._names) + 1}")
            case Literal(str(text)):
                return sql.text(text)
            case Literal(value):
                spelling = spelt(value)
                return sql.cast("NULL", expression.type) if spelling is None else sql.literal(spelling, expression.type)
            case Call("cast", (argument,)):
                return self._cast(self(argument), argument.type, expression.type)
            case Call():
                return (
                    self._logic(expression)
                    or self._text(expression)
                    or self._time(expression)
                    or self._number(expression)
                )

    @contextmanager
    def naming(self, names: Mapping[Column, str]) -> Iterator[None]:
        """Inside the block, each of these new columns is rendered as the SQL given for it."""
        self._names.update(names)
        yield
        self._names.update(dict.fromkeys(names, ""))

    def _cast(self, value: str, source: Type, target: Type) -> str:
        sql = self.dialect
        if source == UNTYPED:
            return sql.cast("NULL", target)
        if source.temporal:
            moment = Moment(sql, "{0}", source == DATE)
            return sql.let(
                moment.spelt() if target == TEXT else moment.date if target == DATE else moment.timestamp, value
            )
        if target == TEXT:
            if source == FLOAT and not self._scrambling:
                raise sql.refusal("a float as text", "Cast it to a DECIMAL first.")
            # Adding zero gives one spelling to the two zeros, and a cast gives a decimal all its places.
            spelt = sql.cast(f"({value} + 0)" if source == FLOAT else sql.cast(value, source), TEXT)
            # DuckDB writes no zero before the point if the type has no whole digits.
            return f"replace({spelt}, '0.', '.')" if source.exact and source.digits == source.scale else spelt
        if source == TEXT and target.temporal:
            return read_moment(sql, value, target == DATE)
        if source == TEXT and target == BOOLEAN:
            cases = " ".join(f"WHEN lower({{0}}) IN ({words}) THEN {truth}" for truth, words in _TRUTHS.items())
            return sql.let(f"CASE {cases} END", value)
        if source == TEXT:
            return sql.number(sql.let(f"CASE WHEN {sql.matches('{0}', _NUMBER)} THEN trim({{0}}) END", value), target)
        if target == BOOLEAN:
            return f"({value} <> 0)"
        if source == BOOLEAN:
            value, source = sql.cast(f"CAST({value} AS INT)", INTEGER), INTEGER
        return value if source == target else numbers.converted(sql, value, source, target)

    def _logic(self, call: Call) -> str | None:
        match call.operator, call.arguments:
            case operator, arguments if operator in _INFIX:
                return "(" + f" {_INFIX[operator]} ".join(map(self, arguments)) + ")"
            case "coalesce" | "least" | "greatest" | "owner" | "shown", (only,):
                return self(only)
            case "coalesce" | "least" | "greatest", arguments:
                return f"{call.operator}({', '.join(map(self, arguments))})"
            case "not", (a,):
                return f"(NOT {self(a)})"
            case "is_null", (a,):
                return f"({self(a)} IS NULL)"
            case "same", (a, b):
                return self.dialect.same(self(a), self(b), a.type)
            case "in", (a, *options):
                return f"({self(a)} IN ({', '.join(map(self, options))}))"
            case "case", (*branches, otherwise):
                pairs = (f"WHEN {self(a)} THEN {self(b)}" for a, b in zip(branches[::2], branches[1::2], strict=True))
                return f"(CASE {' '.join(pairs)} ELSE {self(otherwise)} END)"
        return None

    def _text(self, call: Call) -> str | None:
        sql, operator = self.dialect, call.operator
        match operator, call.arguments:
            case "concat", parts:
                return texts.capped(" || ".join(map(self, parts)))
            case "lower" | "upper", (a,):
                return texts.folded(sql, operator, self(a))
            case "length", (a,):
                return sql.cast(f"length({self(a)})", INTEGER)
            case "ltrim" | "rtrim" | "position", (a, b):
                return sql.cast(sql.textual(operator, self(a), self(b)), call.type)
            case "contains", (a, b):
                return f"({sql.textual('position', self(a), self(b))} > 0)"
            case "starts_with" | "ends_with", (a, b):
                return sql.let(
                    f"{'left' if operator == 'starts_with' else 'right'}({{0}}, length({{1}})) = {{1}}",
                    self(a),
                    self(b),
                )
            case "substring", (a, Literal(int(start)), Literal(int(length))) if (
                0 < start < 2**30 and 0 <= length < 2**30
            ):
                return f"substr({self(a)}, {start}, {length})"
            case "left" | "right" | "substring", arguments:
                return texts.cut(sql, operator, *map(self, arguments))
            case "split_part", (a, b, c):
                return texts.split_part(sql, self(a), self(b), self(c))
            case "replace", (a, old, new):
                return texts.capped(f"replace({texts.capped(self(a))}, {self(old)}, {self(new)})")
            case "like" | "ilike", (a, Literal(str(pattern)), Literal(str(escape))):
                return texts.like(sql, self(a), pattern, escape, operator == "ilike")
            case "regexp_matches" | "regexp_full_match", (a, Literal(str(pattern))):
                pattern = texts.portable(sql, pattern)
                sql.patterns.add(pattern := pattern if operator == "regexp_matches" else f"^(?:{pattern})$")
                return sql.matches(self(a), pattern)
            case "regexp_extract" | "regexp_replace", _:
                raise sql.refusal(operator, "Use split_part, substring or replace.")
            case "json_extract" | "json_extract_string", (a, *steps):
                path = [each.value for each in steps if isinstance(each, Literal) and isinstance(each.value, str | int)]
                return sql.in_document(self(a), path, operator == "json_extract_string")
            case "scramble", (a,):
                # Any spelling will do, since it only orders one owner's values.
                self._scrambling = True
                scrambled, self._scrambling = sql.cast(sql.textual(operator, self(a)), call.type), False
                return scrambled
        return None

    def _time(self, call: Call) -> str | None:
        sql, given = self.dialect, list[str]()

        def slot(argument: Expression) -> str:
            given.append(self(argument))
            return f"{{{len(given) - 1}}}"

        def moment(argument: Expression) -> Moment:
            if isinstance(argument, Call) and argument.operator == "cast" and argument.arguments[0].type == DATE:
                argument = argument.arguments[0]
            return Moment(sql, slot(argument), argument.type == DATE)

        match call.operator, call.arguments:
            case "date_part", (Literal(str(part)), a):
                template = moment(a).part(part)
            case "date_trunc", (Literal(str(unit)), a):
                template = moment(a).truncated(unit)
            case "date_diff", (Literal(str(unit)), start, end):
                template = moment(end).since(moment(start), unit)
            case "add_months", (a, months):
                template = moment(a).plus_months(slot(months))
            case "add_seconds", (a, seconds):
                template = moment(a).plus(slot(seconds), SECOND)
            case "add_microseconds", (a, micros):
                template = moment(a).plus(slot(micros), 1)
            case "to_local" | "from_local", (a, Literal(str(zone))):
                sql.zones.add(zone)
                given.append(sql.in_zone(call.operator, self(a), zone))
                template = sql.cast(
                    f"CASE WHEN {{0}} IS NOT NULL THEN least(greatest({{0}}, {FIRST}), {LAST}) END", INTEGER
                )
            case "make_date", (year, month, day):
                template = made_date(sql, slot(year), slot(month), slot(day))
            case "last_day", (a,):
                template = moment(a).last_day()
            case "epoch", (a,):
                template = f"{sql.cast(moment(a).timestamp, FLOAT)} / {SECOND}"
            case "dayname" | "monthname", (a,):
                template = moment(a).named("isodow" if call.operator == "dayname" else "month")
            case "strftime", (a, Literal(str(layout))):
                template = moment(a).formatted(layout)
            case _:
                return None
        return sql.let(template, *given)

    def _number(self, call: Call) -> str:
        sql, operator, kind = self.dialect, call.operator, call.arguments[0].type
        match operator, call.arguments:
            case _ if operator in CLIP_OPERATORS:
                return numbers.clip(sql, operator, list(map(self, call.arguments)), kind)
            case "round", (a, Literal(int(places))):
                return numbers.rounded(sql, operator, self(a), kind, call.type, places)
            case "floor" | "ceil" | "trunc", (a,):
                return numbers.rounded(sql, operator, self(a), kind, call.type)
            case "abs", (a,) if kind == FLOAT:
                return f"abs({self(a)})"
            case "abs", (a,) if kind.digits == MAX_DIGITS:
                # Subtracting would lose a place.
                return sql.number(sql.textual("ltrim", sql.cast(self(a), TEXT), "'-'"), kind)
            case "abs", (a,):
                # Spark's own rounds a decimal to 34 digits, and then fails if that no longer fits.
                return sql.let(
                    f"CASE WHEN {{0}} < 0 THEN {sql.exact('subtract', '0', '{0}', kind)} ELSE {{0}} END", self(a)
                )
            case "log2", (a,):
                # A quotient of logarithms can miss the whole number that a power of two has.
                near, ratio = (
                    sql.floating("rint", "{0}"),
                    f"{sql.floating('ln', self(a))} / {numbers.real(sql, math.log(2))}",
                )
                return sql.let(
                    f"CASE WHEN abs({{0}} - {near}) < 4e-16 * abs({{0}}) THEN {near} ELSE {{0}} END", f"({ratio})"
                )
            case "sign", (a,):
                return sql.cast(f"sign({self(a)})", INTEGER)
            case "within", (a, low, high):
                return sql.let("CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END", self(a), self(low), self(high))
            case _, (a, b):
                return numbers.arithmetic(sql, operator, self(a), self(b), call.type)
        return sql.floating(operator, *map(self, call.arguments))

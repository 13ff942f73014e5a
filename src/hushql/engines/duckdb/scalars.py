"""Each scalar operator as DuckDB SQL that cannot raise.

Every operator guards itself, by a wider type, by TRY_CAST, or by turning a bad argument into NULL before
the operation sees it. TRY is never used: around a compound expression its result depends on the
statistics of the whole column, and so on other people's rows.
"""

from collections.abc import Sequence
from itertools import count

from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.operators import FIXED_POINT_LIMIT, FRACTION_BITS, MAX_DOCUMENT, MAX_TEXT
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE, Kind, Type
from hushql.engines.files.values import FIRST_TIME, IN_ZONE, LAST_TIME

_SHORT = 600
"""Longer SQL is bound to a name rather than repeated, or nested guards would grow exponentially."""

FINITE = "CASE WHEN isfinite({0}) THEN {0} END"
_IN_CALENDAR = "CASE WHEN {0} >= DATE '0001-01-01' AND {0} < DATE '10000-01-01' THEN {0} END"
_CLAMPED = f"CASE WHEN {{0}} < {FIRST_TIME} THEN {FIRST_TIME} WHEN {{0}} > {LAST_TIME} THEN {LAST_TIME} ELSE {{0}} END"
_VALID_JSON = f"CASE WHEN strlen({{0}}) > {MAX_DOCUMENT} THEN NULL WHEN json_valid({{0}}) THEN {{0}} END"
_NOT_ZERO = "CASE WHEN {0} <> 0 THEN {0} END"

_TYPE_NAMES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "BIGINT",
    Kind.FLOAT: "DOUBLE",
    Kind.TEXT: "VARCHAR",
    Kind.DATE: "DATE",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.NULL: "BOOLEAN",
}
_INFIX = {
    "and": "AND",
    "or": "OR",
    "eq": "=",
    "ne": "<>",
    "lt": "<",
    "le": "<=",
    "same": "IS NOT DISTINCT FROM",
}
_ARITHMETIC = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "quotient": "//",
    "remainder": "%",
}
_AS_THEY_ARE = frozenset(
    [
        "coalesce",
        "least",
        "greatest",
        "lower",
        "upper",
        "ltrim",
        "rtrim",
        "length",
        "starts_with",
        "ends_with",
        "contains",
        "regexp_matches",
        "regexp_full_match",
        "date_trunc",
        "date_diff",
        "last_day",
        "epoch",
        "dayname",
        "monthname",
        "strftime",
    ]
)
_OF_FLOATS = frozenset({"power", "sqrt", "exp", "ln", "log10", "log2"})


def type_name(kind: Type) -> str:
    if kind.kind is Kind.DECIMAL:
        return f"DECIMAL({kind.digits},{kind.scale})"
    return "HUGEINT" if kind == WIDE else _TYPE_NAMES[kind.kind]


def saturated(limit: int | float) -> str:
    """Gives a template that clamps a value to ±limit. It keeps NULL as it is, which LEAST and GREATEST would not."""
    return f"CASE WHEN {{0}} > {limit} THEN {limit} WHEN {{0}} < -{limit} THEN -{limit} ELSE {{0}} END"


def _edge(norm: str, kind: str) -> str:
    """Rounds a positive integer up to three significant bits."""
    shift = f"greatest(floor(log2({norm}::DOUBLE)) - 2, 0)::{kind}"
    return f"(((({norm} - 1) >> {shift}) + 1) << {shift})"


def _json_path(steps: Sequence[Expression]) -> str:
    path = "$"
    for step in steps:
        match step:
            case Literal(int(index)):
                path += f"[{index}]"
            case Literal(str(key)):
                path += '."' + key.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return path


class DuckDBScalars:
    """Renders the expressions of one statement. Text goes into `parameters`, never into the SQL."""

    def __init__(self) -> None:
        self.parameters: dict[str, int] = {}
        self._names: dict[Column, str] = {}
        self._bindings = count(1)

    def __call__(self, expression: Expression) -> str:
        match expression:
            case Column():
                return self._names.setdefault(expression, f"c{len(self._names) + 1}")
            case Literal(None):
                return f"NULL::{type_name(expression.type)}"
            case Literal(str(text)):
                return f"${self.parameters.setdefault(text, len(self.parameters) + 1)}::VARCHAR"
            case Literal(bool(truth)):
                return "TRUE" if truth else "FALSE"
            case Literal(value):
                return f"'{value:{'f' * (expression.type.kind is Kind.DECIMAL)}}'::{type_name(expression.type)}"
            case Call("cast", (argument,)):
                return self.cast(self(argument), argument.type, expression.type)
            case Call():
                return self._call(expression)

    def fill(self, template: str, sql: str) -> str:
        """Puts the SQL into a template that may use it many times. Long SQL is written only once."""
        if len(sql) <= _SHORT:
            return f"({template.format(sql)})"
        name = f"v{next(self._bindings)}"
        return f"list_transform([{sql}], lambda {name}: {template.format(name)})[1]"

    def cast(self, sql: str, source: Type, target: Type) -> str:
        if source == FLOAT and target == TEXT:
            # Zero has two spellings, and which of them a group or a MIN keeps depends on row order.
            return self.fill("CASE WHEN {0} = 0 THEN '0.0' ELSE {0}::VARCHAR END", sql)
        # A HUGEINT has room for a little more than 38 digits. The float 1e38 is just under 10^38.
        if target == WIDE and source == FLOAT:
            sql = self.fill("CASE WHEN abs({0}) <= 1e38 THEN {0} END", sql)
        converted = f"TRY_CAST({sql} AS {type_name(target)})"
        if target == WIDE and source == TEXT:
            return self.fill(f"CASE WHEN {{0}} > -{10**38} AND {{0}} < {10**38} THEN {{0}} END", converted)
        if source == TEXT and (target == FLOAT or target.temporal):
            return self.fill(FINITE if target == FLOAT else _IN_CALENDAR, converted)
        return converted

    def _within(self, expression: Expression, limit: int) -> str:
        if isinstance(expression, Literal) and isinstance(expression.value, int) and abs(expression.value) <= limit:
            return self(expression)
        return self.fill(f"CASE WHEN {{0}} >= -{limit} AND {{0}} <= {limit} THEN {{0}} END", self(expression))

    def _call(self, call: Call) -> str:
        operator, arguments = call.operator, call.arguments
        if operator in _INFIX:
            return "(" + f" {_INFIX[operator]} ".join(map(self, arguments)) + ")"
        if operator in _AS_THEY_ARE:
            return f"{operator}({', '.join(map(self, arguments))})"
        if operator in _OF_FLOATS:
            return self.fill(FINITE, f"{operator}({', '.join(map(self, arguments))})")
        if operator in _ARITHMETIC:
            return self.fill(FINITE, self._float(call)) if call.type == FLOAT else self._exact(call)
        match operator, arguments:
            case "not", (a,):
                return f"(NOT {self(a)})"
            case "owner" | "shown", (a,):
                return self(a)
            case "is_null", (a,):
                return f"({self(a)} IS NULL)"
            case "in", (a, *options):
                return f"({self(a)} IN ({', '.join(map(self, options))}))"
            case "case", (*branches, otherwise):
                pairs = zip(branches[::2], branches[1::2], strict=True)
                return (
                    f"(CASE {' '.join(f'WHEN {self(a)} THEN {self(b)}' for a, b in pairs)} ELSE {self(otherwise)} END)"
                )
            case "within", (a, low, high):
                return self.fill(f"CASE WHEN {{0}} >= {self(low)} AND {{0}} <= {self(high)} THEN {{0}} END", self(a))
            case "floor" | "ceil" | "trunc", (a,) if a.type == INTEGER:
                return self(a)
            case "abs" | "floor" | "ceil" | "trunc" | "sign", (a,):
                return f"TRY_CAST({operator}({self(a)}{'::HUGEINT' * (a.type == INTEGER)}) AS {type_name(call.type)})"
            case "round", (a, Literal(0)) if a.type == FLOAT:
                return f"round({self(a)})"
            case "round", (a, places):
                roomy = "HUGEINT" if a.type == INTEGER else type_name(call.type)
                rounded = f"TRY_CAST(round({self(a)}::{roomy}, {self(places)}::INTEGER) AS {type_name(call.type)})"
                return self.fill(FINITE, rounded) if a.type == FLOAT else rounded
            case "concat", (first, *rest):
                return f"left({' || '.join(map(self, (first, *rest)))}, {MAX_TEXT})"
            case "replace" | "regexp_replace", _:
                return f"left({operator}({', '.join(map(self, arguments))}), {MAX_TEXT})"
            case "regexp_extract", (text, pattern, group):
                return f"regexp_extract({self(text)}, {self(pattern)}, {self(group)}::INTEGER)"
            case "json_extract" | "json_extract_string", (document, *steps):
                path = self(Literal(_json_path(steps), TEXT))
                return f"{operator}({self.fill(_VALID_JSON, self(document))}, {path})::VARCHAR"
            case "position", (text, part):
                return f"strpos({self(text)}, {self(part)})"
            case "left" | "right" | "substring" | "split_part", _:
                guarded = (self._within(each, 2**31 - 1) if each.type == INTEGER else self(each) for each in arguments)
                return f"{operator}({', '.join(guarded)})"
            case "like" | "ilike", (text, pattern, escape):
                tail = "" if escape == Literal("", TEXT) else f" ESCAPE {self(escape)}"
                # DuckDB's ILIKE folds only ASCII letters when statistics say that no row has others.
                fold = "lower" if operator == "ilike" else ""
                return f"({fold}({self(text)}) LIKE {fold}({self(pattern)}){tail})"
            case "date_part", (part, moment):
                # Of a constant NULL, DuckDB makes it a DOUBLE.
                return f"date_part({self(part)}, {self(moment)})::BIGINT"
            case "add_months", (start, months):
                return self.fill(_IN_CALENDAR, f"({self(start)} + to_months({self._within(months, 120_000)}::INTEGER))")
            case "add_seconds", (start, seconds):
                span = f"to_microseconds({self._within(seconds, 4 * 10**11)} * 1000000)"
                return self.fill(_IN_CALENDAR, f"({self(start)} + {span})")
            case "to_local" | "from_local", (time, zone):
                return self.fill(_CLAMPED, IN_ZONE[operator].format(self(time), self(zone)))
            case "add_microseconds", (start, micros):
                return self.fill(_IN_CALENDAR, f"({self(start)} + to_microseconds({self._within(micros, 4 * 10**17)}))")
            case "make_date", _:
                parts = ", ".join(map(self, arguments))
                return self.fill(_IN_CALENDAR, f"TRY_CAST(printf('%04d-%02d-%02d', {parts}) AS DATE)")
        return self._clip(call)

    def _float(self, expression: Expression) -> str:
        """Renders float arithmetic with no guard. Infinity and NaN survive it, so one guard serves a whole chain."""
        match expression:
            case Call("add" | "subtract" | "multiply" as operator, (a, b)):
                return f"({self._float(a)} {_ARITHMETIC[operator]} {self._float(b)})"
            case Call("divide" | "remainder" as operator, (a, b)):
                return f"({self._float(a)} {_ARITHMETIC[operator]} {self(b)})"
        return self(expression)

    def _exact(self, call: Call) -> str:
        """Renders exact arithmetic in a type that cannot overflow. A result too large for its own type is NULL."""
        a, b = call.arguments
        right = self.fill(_NOT_ZERO, self(b)) if call.operator in ("quotient", "remainder") else self(b)
        if call.type == INTEGER:
            # The only division that overflows is that of the least integer by -1.
            is_safe = call.operator == "quotient" and isinstance(a, Literal) and a.value != -(2**63)
            roomy = "BIGINT" if is_safe else "HUGEINT"
        else:
            # DuckDB keeps a product of narrow decimals in 18 digits, and raises when it does not fit.
            roomy = f"DECIMAL({max(a.type.digits, min(call.type.digits, 19))},{a.type.scale})"
        return f"TRY_CAST({self(a)}::{roomy} {_ARITHMETIC[call.operator]} {right} AS {type_name(call.type)})"

    def _clip(self, call: Call) -> str:
        match call.operator, [self(each) for each in call.arguments]:
            case "fixed_point", [value] if call.arguments[0].type == WIDE:
                return self.fill(saturated(FIXED_POINT_LIMIT), value)
            case "fixed_point", [value]:
                bounded = self.fill(saturated(float(FIXED_POINT_LIMIT >> FRACTION_BITS)), value)
                return f"TRY_CAST({bounded} * {2**FRACTION_BITS} AS HUGEINT)"
            case "norm", values:
                return "(" + " + ".join(f"abs({value})" for value in values) + ")"
            case "edge", [value]:
                # Most norms fit 64 bits, where the same steps are quicker.
                narrow = _edge(f"TRY_CAST({value} AS BIGINT)", "BIGINT")
                wide = _edge(f"least(greatest({value}, 1), {2**120})", "HUGEINT")
                return f"(CASE WHEN {value} >= 1 AND {value} <= {2**62} THEN {narrow} ELSE {wide} END)"
            case "share", [value, norm, steps]:
                return f"TRY_CAST(trunc({value}::DOUBLE / {norm}::DOUBLE * {steps}) AS BIGINT)"
            case "scramble", [text]:
                return f"hash({text})::HUGEINT"
        raise NotImplementedError(call.operator)

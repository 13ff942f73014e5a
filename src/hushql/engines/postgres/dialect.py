"""PostgreSQL's spellings. It has no TRY_CAST, and raises when a float overflows or underflows."""

import re
from collections.abc import Sequence

from hushql.algebra.relations import Relation
from hushql.algebra.types import (
    BOOLEAN,
    DATE,
    DURATION,
    FLOAT,
    INTEGER,
    JSON,
    ROUGH_DURATION,
    TEXT,
    TIME,
    TIMESTAMP,
    Kind,
    Type,
    decimal,
)
from hushql.engines.compiler.ordering import direction
from hushql.engines.postgres import documents
from hushql.engines.remote.calendar import DAY, FIRST, LAST
from hushql.engines.remote.dialect import Dialect
from hushql.policy.collation import IDENTIFIER_NUMBER, Fold

EXACT_NUMERIC = "numeric key"
"""Stands for the type of a key that is a numeric with no fixed size. Any other such column is read as a float."""

ADDRESSES = ("inet", "cidr", "macaddr", "macaddr8")

_NAMES = {Kind.FLOAT: "float8", Kind.TEXT: "text", Kind.DATE: "date", Kind.TIMESTAMP: "bigint"}
_STORED = {
    **dict.fromkeys(("smallint", "integer", "bigint"), INTEGER),
    **dict.fromkeys(("real", "double precision", "numeric"), FLOAT),
    **dict.fromkeys(("text", "character varying", "character", "bpchar", "name", "uuid", "enum", "citext"), TEXT),
    **dict.fromkeys(("timestamp without time zone", "timestamp with time zone"), TIMESTAMP),
    **dict.fromkeys(("json", "jsonb"), JSON),
    **dict.fromkeys((*ADDRESSES, "bit", "bit varying", '"char"', "ltree"), TEXT),
    **dict.fromkeys(("time without time zone", "time with time zone"), TIME),
    **dict.fromkeys(("interval year", "interval month", "interval year to month"), ROUGH_DURATION),
    "boolean": BOOLEAN,
    "date": DATE,
    EXACT_NUMERIC: IDENTIFIER_NUMBER,
}
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_TOP, _BOTTOM = 709.78271289, -744.4
"""The logarithms of a hair less than the largest float, and of a little more than the least."""
_FROM_NUMERIC = (
    "CASE WHEN abs({0}) < 1e-323 THEN 0 ELSE CAST(CASE WHEN abs({0}) BETWEEN 1e-323 AND 1.7976931348623157e308 "
    "THEN {0} END AS float8) END"
)


def stored_type(name: str) -> Type | str:
    if (size := re.fullmatch(r"numeric\((\d+),(\d+)\)", name)) and int(size[2]) <= int(size[1]) <= 38:
        return decimal(int(size[1]), int(size[2]))
    if places := re.fullmatch(r"money\((\d+)\)", name):
        return decimal(INTEGER.digits, int(places[1]))
    is_interval = re.fullmatch(r"interval( (day|hour|minute|second)[a-z ]*)?(\(\d\))?", name)
    return DURATION if is_interval else _STORED.get(re.sub(r"\(.*\)", "", name), name)


def _ln(value: str) -> str:
    return f"ln(nullif(abs({value}), 0))"


def _in_seconds(sql: str, kind: Type) -> str:
    """A time or an interval as the algebra holds it. PostgreSQL compares intervals as if every month had 30 days.

    The parts are added as numerics, which cannot overflow. An infinite interval has no months, and so is NULL.
    """
    if kind.is_time:
        return f"CAST(extract(epoch FROM CAST({sql} AS time)) AS float8)"
    sizes = {"year": 360 * 86_400, "month": 30 * 86_400, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
    return f"CAST({' + '.join(f'extract({part} FROM {sql}) * {size}' for part, size in sizes.items())} AS float8)"


def _ranged(size: str, result: str) -> str:
    """Guards a float result against overflow and underflow. `size` is its logarithm, or NULL if an operand is zero."""
    return f"CASE WHEN {size} > {_TOP} THEN NULL WHEN {size} < {_BOTTOM} THEN 0 ELSE {result} END"


class PostgresDialect(Dialect):
    name = "PostgreSQL"
    has_unbounded_sums = True
    fence = " OFFSET 0"

    def bind(self, body: str, values: dict[str, str]) -> str:
        items = ", ".join(f"{sql} AS {name}" for name, sql in values.items())
        return f"(SELECT {body} FROM (SELECT {items} OFFSET 0) AS b{self.fresh()})"

    def type_name(self, kind: Type) -> str:
        if kind.exact:
            return "bigint" if kind == INTEGER else f"numeric({kind.digits},{kind.scale})"
        return _NAMES.get(kind.kind, "boolean")

    def cast(self, sql: str, kind: Type) -> str:
        return f'({super().cast(sql, kind)} COLLATE "C")' if kind == TEXT else super().cast(sql, kind)

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def _parameter(self, value: object) -> str:
        if not isinstance(value, str) or value not in self.parameters:
            self.parameters.append(value)
        return f"${self.parameters.index(value) + 1 if isinstance(value, str) else len(self.parameters)}"

    def text(self, value: str) -> str:
        if "\0" in value:
            raise self.refusal("text with a NUL character", "No stored text has one, so leave it out.")
        return self.cast(self._parameter(value), TEXT)

    def rows(self, columns: Sequence[Sequence[str | None]], count: int) -> str:
        if not columns:
            return f"generate_series(1, {count}) AS t"
        # An invented key can hold a NUL, which no stored text does.
        arrays = (self._parameter([each and each.replace("\0", "\uffff") for each in column]) for column in columns)
        names = ", ".join(f"c{i}" for i in range(len(columns)))
        return f"unnest({', '.join(f'{each}::text[]' for each in arrays)}) AS t({names})"

    def stored_value(self, sql: str, stored: str) -> str:
        """Reads money as a number, since its text has the signs and separators of lc_monetary."""
        if stored in ("inet", "cidr"):
            # A cast to text would add /32 to the address of one host.
            return f"abbrev(CAST({sql} AS inet))"
        if stored == "jsonb":
            return documents.printable(sql)
        return f"CAST({sql} AS numeric)" if stored.startswith("money(") else sql

    def folded(self, sql: str, fold: Fold) -> str:
        if fold is Fold.UUID:
            digits = f"translate({sql}, '{{}}-', '')"
            return (
                f"CASE WHEN {digits} ~ '^[0-9A-Fa-f]{{32}}$' THEN {self.cast(f'{digits}::uuid', TEXT)} ELSE {sql} END"
            )
        if fold is Fold.ADDRESS:
            return f"regexp_replace(lower({sql}), '^([0-9.]+)/32$|/128$', {self.text(chr(92) + '1')})"
        if fold is Fold.PADDING:
            return f"rtrim({sql}, ' ')"
        # This is what citext itself compares.
        lowered = self.cast(f'lower({sql} COLLATE "default")', TEXT)
        return f"replace({lowered}, chr(962), chr(963))" if fold is Fold.FULL_CASE else lowered

    def sanitized(self, sql: str, stored: str) -> str:
        """Leaves an integer in its stored width, since a cast would hide it from indexes and statistics."""
        kind = stored_type(stored)
        if kind == TEXT:
            return self.cast(sql, TEXT)
        if isinstance(kind, Type) and kind.is_duration:
            return _in_seconds(sql, kind)
        if kind == DATE:
            first, last = "DATE '0001-01-01'", "DATE '9999-12-31'"
            return f"CASE WHEN {sql} < {first} THEN {first} WHEN {sql} > {last} THEN {last} ELSE {sql} END"
        if kind == TIMESTAMP:
            micros = f"least(greatest(extract(epoch FROM {sql}) * 1000000, {FIRST}), {LAST})"
            return f"CASE WHEN {sql} IS NOT NULL THEN CAST({micros} AS bigint) END"
        if stored == EXACT_NUMERIC:
            return self.narrow(f"round({sql}, {IDENTIFIER_NUMBER.scale})", IDENTIFIER_NUMBER)
        if kind == FLOAT and stored.startswith("numeric"):
            return _FROM_NUMERIC.format(sql)
        if kind == FLOAT:
            # By way of text, so that a 32-bit 0.1 still equals the 0.1 in a query.
            return f"CASE WHEN abs({sql}) < 'Infinity' THEN {sql}{'::text' * (stored == 'real')}::float8 END"
        return f"nullif({sql}, 'NaN')" if stored.startswith("numeric") else sql

    def narrow(self, sql: str, kind: Type) -> str:
        low, high = (
            (-(2**63), 2**63 - 1) if kind == INTEGER else (1 - (size := 10 ** (kind.digits - kind.scale)), size - 1)
        )
        return self.cast(self.within(f"CAST({sql} AS numeric)", low, high), kind)

    def exact(self, operator: str, a: str, b: str, kind: Type) -> str:
        if kind == INTEGER:
            return self.narrow(f"CAST({a} AS numeric) {_SIGNS[operator]} {b}", kind)
        return f"({a} {_SIGNS[operator]} {b})"

    def divided(self, a: str, b: str) -> str:
        return f"({a} / {b})"

    def floating(self, operator: str, *arguments: str) -> str:
        positive = "nullif(greatest({0}, 0), 0)"
        match operator:
            case "trunc" | "rint":
                return f"{'round' if operator == 'rint' else operator}({arguments[0]})"
            case "add" | "subtract":
                sign = _SIGNS[operator]
                safe = "least(abs({0}), abs({1})) < 1 OR greatest(abs({0}), abs({1})) < 1e307"
                halves = f"abs({_large('{0}')} / 2 {sign} {_large('{1}')} / 2) < {2.0**1023!r}::float8"
                template = f"CASE WHEN {safe} OR {halves} THEN {{0}} {sign} {{1}} END"
            case "multiply":
                template = _ranged(f"{_ln('{0}')} + {_ln('{1}')}", "{0} * {1}")
            case "divide":
                template = _ranged(f"{_ln('{0}')} - {_ln('{1}')}", "{0} / nullif({1}, 0)")
            case "power":
                size = f"sign({{1}}) * least(greatest(abs({{1}}), 1e-200), 1e200) * {_ln('{0}')}"
                undefined = "{0} = 0 AND {1} < 0 OR {0} < 0 AND {1} <> trunc({1})"
                template = f"CASE WHEN {undefined} THEN NULL ELSE {_ranged(size, 'power({0}, {1})')} END"
            case "exp":
                template = _ranged("{0}", "exp({0})")
            case "sqrt":
                template = "sqrt(CASE WHEN {0} >= 0 THEN {0} END)"
            case "ln" | "log10":
                template = f"{operator}({positive})"
            case _:
                raise self.refusal("the remainder of floats", "Cast them to DECIMAL first.")
        return self.let(template, *arguments)

    def whole(self, sql: str) -> str:
        """Goes by way of an integer or text, since a plain cast would keep only 15 digits."""
        small = "CAST(least(greatest({0}, -9e18), 9e18) AS bigint)"
        return self.let(f"CASE WHEN abs({{0}}) < 9e18 THEN {small} ELSE CAST({{0}}::text AS numeric) END", sql)

    def number(self, sql: str, kind: Type) -> str:
        value = f"CAST({sql} AS numeric)"
        return self.let(_FROM_NUMERIC, value) if kind == FLOAT else self.narrow(f"round({value}, {kind.scale})", kind)

    def same(self, a: str, b: str, kind: Type) -> str:
        """Compares arrays of one element. Unlike IS NOT DISTINCT FROM, that can be a hash join's condition."""
        return f"(ARRAY[{self.cast(a, kind)}] = ARRAY[{self.cast(b, kind)}])"

    def matches(self, sql: str, pattern: str) -> str:
        return f"({sql} ~ {self.text(pattern)})"

    def textual(self, operator: str, *arguments: str) -> str:
        if operator == "scramble":
            return f"hashtextextended({arguments[0]}, 0)"
        return f"{'strpos' if operator == 'position' else operator}({', '.join(arguments)})"

    def in_document(self, sql: str, steps: Sequence[str | int], as_text: bool) -> str:
        path = "".join(f" -> {self.text(step) if isinstance(step, str) else f'({step})'}" for step in steps)
        part = f"({self.let(documents.checked('{0}', self.text), sql)}{path})"
        return self.cast(f"({part} #>> '{{}}')" if as_text else f"({part} #> '{{}}')", TEXT)

    def part_of(self, sql: str, name: str) -> str:
        return f"({sql}).{self.quoted(name)}"

    def plus_days(self, date: str, days: str) -> str:
        return f"({date} + {days})"

    def days_between(self, start: str, end: str) -> str:
        return f"({end} - {start})"

    def in_zone(self, operator: str, micros: str, zone: str) -> str:
        """Counts days apart, since an interval is multiplied as a float. The colon stops CET being read as +01:00."""
        time = (
            f"TIMESTAMP '1970-01-01' + {{0}} / {DAY} * INTERVAL '1 day' + mod({{0}}, {DAY}) * INTERVAL '1 microsecond'"
        )
        time = f"timezone('UTC', {time})" if operator == "to_local" else time
        moved = f"extract(epoch FROM timezone({self.text(f':{zone}')}, {time}))"
        return self.let(self.cast(f"{moved} * 1000000", INTEGER), self.cast(micros, INTEGER))

    def part(self, name: str, date: str) -> str:
        return f"date_part('{name}', {date})"

    def numbering(self, columns: Sequence[str]) -> str:
        return "row_number() OVER ()"

    def computed_once(self, shared: Sequence[Relation]) -> Sequence[Relation]:
        return shared

    def step(self, name: str, select: str, once: bool, is_fence: bool) -> str:
        return f"{name} AS {'' if once or is_fence else 'NOT '}MATERIALIZED ({select})"

    def collected(self, sql: str, over: str) -> str:
        return f"array_agg({sql}) FILTER (WHERE {sql} IS NOT NULL){over}"

    def of_array(self, function: str, array: str) -> str:
        values = f"FROM unnest({array}) WITH ORDINALITY AS u(v, i)"
        match function:
            case "size":
                return f"cardinality({array})"
            case "sorted":
                return f"ARRAY(SELECT v {values} ORDER BY v)"
            case "unique":
                return f"(SELECT array_agg(v ORDER BY i) FROM (SELECT v, min(i) AS i {values} GROUP BY v) AS w)"
            case "distinct":
                return f"(SELECT count(DISTINCT v) {values})"
            case "mode":
                return f"(SELECT mode() WITHIN GROUP (ORDER BY v) {values})"
        return f"(SELECT {function}(v ORDER BY v) {values})"

    def pair(self, x: str, y: str) -> str:
        return f"point({x}, {y})"

    def covariance(self, pairs: str) -> str:
        moved = "v[0] - min(v[0]) OVER () AS x, v[1] - min(v[1]) OVER () AS y"
        return f"(SELECT covar_pop(x, y ORDER BY x, y) FROM (SELECT {moved} FROM unnest({pairs}) AS u(v)) AS w)"

    def element(self, array: str, place: str) -> str:
        return f"({array})[{place}]"

    def in_order(self, sql: str, keys: Sequence[tuple[str, bool, bool]]) -> str:
        order = ", ".join(f"{key} {direction(descending, nulls_first)}" for key, descending, nulls_first in keys)
        return f"array_agg({sql} ORDER BY {order}) FILTER (WHERE {sql} IS NOT NULL)"

    def joined(self, array: str, separator: str) -> str:
        return f"array_to_string({array}, {separator})"

    def extreme(self, function: str, kind: Type) -> str:
        return {"min": "bool_and", "max": "bool_or"}[function] if self.type_name(kind) == "boolean" else function

    def summed(self, sql: str, kind: Type, distinct: bool, over: str) -> str:
        return f"sum({'DISTINCT ' * distinct}{sql}){over}"


def _large(value: str) -> str:
    """Gives NULL for a float under 1, since halving a tiny one would underflow."""
    return f"CASE WHEN abs({value}) >= 1 THEN {value} END"

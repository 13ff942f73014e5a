"""Spark's spellings. They mean the same whether ANSI mode is on or off, in any time zone, and use no UDF."""

import json
import re
from collections.abc import Sequence

from hushql.algebra.operators import MAX_DOCUMENT, MAX_NESTING
from hushql.algebra.relations import Aggregate, Join, Relation, walk
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TEXT, TIMESTAMP, WIDE, Kind, Type, decimal
from hushql.engines.remote.calendar import DAY, FIRST, LAST
from hushql.engines.remote.dialect import Dialect
from hushql.policy.collation import NUMBER_TEXT, Collation, Fold

_NAMES = {Kind.FLOAT: "DOUBLE", Kind.TEXT: "STRING", Kind.DATE: "DATE", Kind.TIMESTAMP: "BIGINT"}
_STORED = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), INTEGER),
    **dict.fromkeys(("float", "double"), FLOAT),
    **dict.fromkeys(("string", "text", "varchar", "char"), TEXT),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), TIMESTAMP),
    "boolean": BOOLEAN,
    "date": DATE,
}
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "remainder": "%"}
_MODE = (
    "get(s, aggregate(transform(s, (v, i) -> i), named_struct('best', 0, 'most', -1), (a, i) -> "
    "IF(get(s, i - a.most - 1) = get(s, i), named_struct('best', i, 'most', a.most + 1), a)).best)"
)
"""The commonest value of the sorted array s, in one pass: a value takes the lead when its run passes the longest."""
_BUCKETS, _BINARY = 1024, "UTF8_BINARY"


def stored_type(name: str) -> Type | str:
    if size := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        return decimal(int(size[1]), int(size[2]))
    return _STORED.get(re.sub(r"\(\d+\)| collate .*", "", name), name)


def stored_collation(stored: str) -> Collation | None:
    """Gives the collation that Spark's name for a type implies, or None if its values are compared by bytes."""
    if stored.startswith(("float", "double", "decimal")):
        return NUMBER_TEXT
    if stored.startswith(("array", "map", "struct", "variant")):
        return Collation(f"of the type {stored}", equality="close")
    kind, _, name = stored.partition(" collate ")
    folds = {Fold.PADDING} if kind.startswith("char(") else set()
    folds |= {Fold.TRAILING_SPACES} if name.endswith("_RTRIM") else set()
    folds |= {Fold.FULL_CASE} if name.startswith("UTF8_LCASE") else set()
    if not name or name.startswith("UTF8_"):
        return Collation(f"under the collation {name}" if name else kind, frozenset(folds)) if folds else None
    is_insensitive = bool(re.search(r"_[CA]I(_|$)", name))
    return Collation(
        f"under the collation {name}",
        frozenset(folds),
        equality="unknown" if is_insensitive else "close",
        order="language",
    )


class SparkDialect(Dialect):
    name = "Spark"
    has_unbounded_sums = False

    def bind(self, body: str, values: dict[str, str]) -> str:
        for name, sql in values.items():
            body = f"transform(array({sql}), {name} -> {body})[0]"
        return body

    def within(self, sql: str, low: int, high: int) -> str:
        """Uses CASE, since Spark writes NULLIF's argument out twice, and nested ones would grow exponentially."""
        return self.let(f"CASE WHEN {{0}} >= {low} AND {{0}} <= {high} THEN {{0}} END", sql)

    def _finite(self, sql: str) -> str:
        """Gives NULL for infinity and NaN. One comparison finds both, since NaN sorts above infinity."""
        return self.let("CASE WHEN abs({0}) < double('Infinity') THEN {0} END", f"({sql})")

    def type_name(self, kind: Type) -> str:
        if kind.exact:
            return "BIGINT" if kind == INTEGER else f"DECIMAL({kind.digits},{kind.scale})"
        return _NAMES.get(kind.kind, "BOOLEAN")

    def cast(self, sql: str, kind: Type) -> str:
        return f"TRY_CAST({sql} AS {self.type_name(kind)})"

    def literal(self, spelling: str, kind: Type) -> str:
        """Spells numbers briefly, to keep expressions out of `bind`, whose lambda stops Spark compiling a stage."""
        if kind not in (INTEGER, FLOAT):
            return super().literal(spelling, kind)
        return f"({spelling}{'L' if kind == INTEGER else 'D'})"

    def truncated(self, sql: str) -> str:
        return self.cast(sql, INTEGER)

    def quoted(self, name: str) -> str:
        """Quotes a name, and refuses one with ${, since Spark replaces ${…} even between quotes."""
        if "${" in name:
            raise self.refusal(f"the name {name!r}", "Rename it.")
        return "`" + name.replace("`", "``") + "`"

    def text(self, value: str) -> str:
        """Anything but plain characters goes in hexadecimal, which no setting of the parser reads otherwise."""
        return (
            f"'{value}'"
            if re.fullmatch(r"[\w ./%#-]*", value, re.ASCII)
            else f"CAST(X'{value.encode().hex()}' AS STRING)"
        )

    def rows(self, columns: Sequence[Sequence[str | None]], count: int) -> str:
        if not columns:
            return f"range({count}) AS t"
        packed = self.text(json.dumps(list(zip(*columns, strict=True)), ensure_ascii=False, separators=(",", ":")))
        items = ", ".join(f"r[{i}] AS c{i}" for i in range(len(columns)))
        return f"(SELECT {items} FROM (SELECT explode(from_json({packed}, 'array<array<string>>')) AS r) AS j) AS t"

    def folded(self, sql: str, fold: Fold) -> str:
        if fold is not Fold.FULL_CASE:
            return f"rtrim({sql})"
        # Under this collation, `lower` follows neither the session's locale nor its settings.
        lowered = f"collate(lower(collate({sql}, 'UTF8_LCASE')), '{_BINARY}')"
        return f"replace({lowered}, {self.text(chr(962))}, {self.text(chr(963))})"

    def sanitized(self, sql: str, stored: str) -> str:
        kind = stored_type(stored)
        if kind == TEXT:
            return f"try_validate_utf8({f'collate({sql}, {self.text(_BINARY)})' if 'collate' in stored else sql})"
        if kind == FLOAT:
            # By way of text, so that a 32-bit 0.1 still equals the 0.1 in a query.
            return self._finite(self.cast(self.cast(sql, TEXT) if stored == "float" else sql, FLOAT))
        if kind == INTEGER:
            return f"CAST({sql} AS BIGINT)"
        if kind not in (DATE, TIMESTAMP):
            return sql
        if stored == "timestamp":
            sql, first, last = f"unix_micros({sql})", str(FIRST), str(LAST)
        else:
            first, last = f"{stored} '0001-01-01'", f"{stored} '9999-12-31{' 23:59:59.999999' * (kind != DATE)}'"
        inside = f"CASE WHEN {sql} < {first} THEN {first} WHEN {sql} > {last} THEN {last} ELSE {sql} END"
        return (
            f"timestampdiff(MICROSECOND, timestamp_ntz '1970-01-01', {inside})" if stored == "timestamp_ntz" else inside
        )

    def narrow(self, sql: str, kind: Type) -> str:
        return self.cast(sql, kind)

    def exact(self, operator: str, a: str, b: str, kind: Type) -> str:
        a, b = (self.cast(each, INTEGER) if kind == INTEGER else each for each in (a, b))
        return self.cast(f"try_{operator}({a}, {b})", kind)

    def divided(self, a: str, b: str) -> str:
        return f"({a} div {b})"

    def floating(self, operator: str, *arguments: str) -> str:
        match operator, arguments:
            case "trunc", (a,):
                return self.let("{0} - {0} % 1", a)
            case "rint", (a,):
                return f"rint({a})"
            case "divide" | "remainder", (a, b):
                return self._finite(self.let(f"{{0}} {_SIGNS[operator]} nullif({{1}}, 0)", a, b))
            case _, (a, b) if operator in _SIGNS:
                return self._finite(f"{a} {_SIGNS[operator]} {b}")
        return self._finite(f"{operator}({', '.join(arguments)})")

    def whole(self, sql: str) -> str:
        """Goes by way of an integer, since a plain cast keeps only the digits that tell one float from the next."""
        return self.let(f"coalesce({self.cast(self.cast('{0}', INTEGER), WIDE)}, {self.cast('{0}', WIDE)})", sql)

    def number(self, sql: str, kind: Type) -> str:
        if kind == FLOAT:
            return self._finite(self.cast(sql, FLOAT))
        return self.cast(self.cast(sql, WIDE if kind == INTEGER else kind), kind)

    def same(self, a: str, b: str, kind: Type) -> str:
        return f"({a} <=> {b})"

    def matches(self, sql: str, pattern: str) -> str:
        """Rewrites $ as the very end, since to Java it also matches before a last line break."""
        pattern = re.sub(r"\\.|\[(?:\\.|[^\]])*\]|\$", lambda found: r"\z" if found[0] == "$" else found[0], pattern)
        return f"regexp_like({sql}, {self.text(pattern)})"

    def textual(self, operator: str, *arguments: str) -> str:
        if operator in ("ltrim", "rtrim"):
            return f"trim({'LEADING' if operator == 'ltrim' else 'TRAILING'} {arguments[1]} FROM {arguments[0]})"
        return f"{'instr' if operator == 'position' else 'xxhash64'}({', '.join(arguments)})"

    def in_document(self, sql: str, steps: Sequence[str | int], as_text: bool) -> str:
        """Parses the text inside an array, since Spark would ignore whatever follows the first value."""
        values = f"TRY_CAST(try_parse_json('[' || {self._shallow(sql)} || ']') AS ARRAY<VARIANT>)"
        part = self.let("CASE WHEN size({0}) = 1 THEN get({0}, 0) END", values)
        for step in steps:
            if isinstance(step, str):
                part = f"try_element_at(TRY_CAST({part} AS MAP<STRING, VARIANT>), {self.text(step)})"
            else:
                part = f"try_element_at(TRY_CAST({part} AS ARRAY<VARIANT>), {step + (step >= 0)})"
        return self.cast(part, TEXT) if as_text else f"to_json({part})"

    def _shallow(self, sql: str) -> str:
        """Gives NULL for text that is too long or too deep. A parser that runs out of stack ends Spark's process.

        Escapes, strings and all but the brackets are taken out, by patterns that Java matches without recursion. Each
        round then takes out the innermost pairs. Up to its first fault, the parser sees the same brackets.
        """
        shape = "{0}"
        for pattern in (r"(?s)\\.", '"[^"]*+"', r"[^\[\]\x7b\x7d]++"):
            shape = f"regexp_replace({shape}, {self.text(pattern)}, '')"
        shape = f"translate({shape}, chr(123) || chr(125), '[]')"
        for _ in range(MAX_NESTING):
            shape = f"replace({shape}, '[]', '')"
        return self.let(
            f"CASE WHEN octet_length({{0}}) > {MAX_DOCUMENT} THEN NULL WHEN {shape} = '' THEN {{0}} END", sql
        )

    def plus_days(self, date: str, days: str) -> str:
        return f"date_add({date}, {days})"

    def days_between(self, start: str, end: str) -> str:
        return f"datediff({end}, {start})"

    def in_zone(self, operator: str, micros: str, zone: str) -> str:
        """Spark takes a repeated local time for the earlier moment, so the next day's offset is tried first."""

        def moved(way: str, time: str) -> str:
            return f"unix_micros({way}_utc_timestamp(timestamp_micros({time}), {self.text(zone)}))"

        if operator == "to_local":
            return moved("from", micros)
        later = f"({moved('to', f'{{0}} + {DAY}')} - {DAY})"
        return self.let(f"CASE WHEN {moved('from', later)} = {{0}} THEN {later} ELSE {moved('to', '{0}')} END", micros)

    def part(self, name: str, date: str) -> str:
        return f"extract({'yearofweek' if name == 'isoyear' else name} FROM {date})"

    def numbering(self, columns: Sequence[str]) -> str:
        """Numbers rows by their values, since a retried task or a second use may meet them in another order."""
        listed = ", ".join(columns) or "CAST(NULL AS INT)"
        bucket = f"pmod(xxhash64({listed}), {_BUCKETS})"
        return f"(CAST(row_number() OVER (PARTITION BY {bucket} ORDER BY {listed}) AS BIGINT) * {_BUCKETS} + {bucket})"

    def computed_once(self, shared: Sequence[Relation]) -> Sequence[Relation]:
        """Picks only the lowest that group or join, since Spark fails to plan one of them on top of another."""
        costly = [each for each in shared if any(isinstance(node, Aggregate | Join) for node in walk(each))]
        return [each for each in costly if not any(node in costly for node in walk(*each.inputs))]

    def step(self, name: str, select: str, once: bool, is_fence: bool) -> str:
        """Spark computes a shared step only once if it has a column that is not deterministic.

        A fence also filters on that column, or Spark would drop it and push the later steps' filters through.
        """
        if once or is_fence:
            select = f"SELECT *, spark_partition_id() AS {name}_once FROM ({select})"
        return f"{name} AS (SELECT * FROM ({select}) WHERE {name}_once >= 0)" if is_fence else f"{name} AS ({select})"

    def collected(self, sql: str, over: str) -> str:
        return f"collect_list({sql}){over}"

    def of_array(self, function: str, array: str) -> str:
        match function:
            case "size":
                return f"size({array})"
            case "sorted":
                return f"sort_array({array})"
            case "unique":
                return f"array_distinct({array})"
            case "distinct":
                return f"size(array_distinct({array}))"
            case "mode":
                return self.bind(_MODE, {"s": f"sort_array({array})"})
        ranked, lost = f"sort_array({array})", int(function == "var_samp")
        mean = f"aggregate({ranked}, 0D, (a, v) -> a + v) / nullif(size({array}), 0)"
        squares = self.bind(f"aggregate({ranked}, 0D, (a, v) -> a + (v - m) * (v - m))", {"m": mean})
        return f"({squares} / nullif(greatest(size({array}) - {lost}, 0), 0))"

    def pair(self, x: str, y: str) -> str:
        return self.let("CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN named_struct('x', {0}, 'y', {1}) END", x, y)

    def covariance(self, pairs: str) -> str:
        def mean(term: str) -> str:
            return f"aggregate(s, 0D, (a, v) -> a + {term}) / greatest(size(s), 1)"

        x, y = "v.x - get(s, 0).x", "v.y - get(s, 0).y"
        products = self.bind(mean(f"({x} - mx) * ({y} - my)"), {"mx": mean(f"({x})"), "my": mean(f"({y})")})
        return self.bind(f"CASE WHEN size(s) > 0 THEN {products} END", {"s": f"sort_array({pairs})"})

    def element(self, array: str, place: str) -> str:
        return f"get({array}, {place} - 1)"

    def in_order(self, sql: str, keys: Sequence[tuple[str, bool, bool]]) -> str:
        tests = []
        for i, (_, descending, nulls_first) in enumerate(keys):
            a, b, order, nulls = f"a.k{i}", f"b.k{i}", 1 if descending else -1, -1 if nulls_first else 1
            tests.append(
                f"WHEN NOT ({a} <=> {b}) THEN CASE WHEN {a} IS NULL THEN {nulls} WHEN {b} IS NULL THEN {-nulls} "
                f"WHEN {a} < {b} THEN {order} ELSE {-order} END"
            )
        fields = ", ".join(f"{key} AS k{i}" for i, (key, _, _) in enumerate(keys))
        rows = f"collect_list(CASE WHEN {sql} IS NOT NULL THEN struct({fields}, {sql} AS v) END)"
        return f"array_sort({rows}, (a, b) -> CASE {' '.join(tests)} ELSE 0 END).v"

    def joined(self, array: str, separator: str) -> str:
        return f"CASE WHEN size({array}) > 0 THEN array_join({array}, {separator}) END"

    def extreme(self, function: str, kind: Type) -> str:
        return function

    def summed(self, sql: str, kind: Type, distinct: bool, over: str) -> str:
        """Widens narrow numbers to 28 digits, for which Spark gives the sum all 38."""
        roomy = self.cast(sql, decimal(28, kind.scale)) if kind.digits <= INTEGER.digits else sql
        return f"try_sum({'DISTINCT ' * distinct}{roomy}){over}"

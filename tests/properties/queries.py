"""Random SQL over `world`, with every construct that hushql answers and some that it must refuse.

A *tame* generator keeps to queries whose answer is not left open by SQL or tipped by a trace of noise.
"""

from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Col:
    sql: str
    kind: str
    """int, number, text, date or bool; `blurred` is a number that is only exact to rounding."""
    names: str = ""
    """What it identifies: person, order, product, or a ticket that is falsely said to be one person's."""


_TABLES = {
    "people": "id:int:person age:int country:text score:number joined:date vip:bool",
    "orders": "order_id:int:order person:int:person total:number status:text placed:date",
    "items": "order_id:int:order product:int:product quantity:int price:number",
    "visits": "visitor:int:person page:text seconds:int",
    "survey": "answer:int region:text weight:number",
    "products": "product:int:product category:text cost:number",
}
_HOLDING = {"person": ["people", "orders", "visits"], "order": ["orders", "items"], "product": ["items", "products"]}
_HOLDING["ticket"] = ["items", "visits"]
_TICKETS = ("quantity:int", "seconds:int")
_CONSTANTS = {
    "int": ["0", "1", "2", "3", "5", "-1"],
    "number": ["0.5", "2.25", "3.0", "1e0"],
    "text": ["'de'", "'new'", "'paid'", "'home'", "''"],
    "date": ["DATE '2020-06-01'", "DATE '2021-02-04'"],
    "bool": ["TRUE", "FALSE"],
}
_FORMS = {
    "int": "{int} + {int}|{int} - {int}|{int} * {int}|-{int}|{int} % 3|{int} // 2|abs({int})|length({text})"
    "|year({date})|month({date})|dayofweek({date})|{date} - {date}|date_diff('month', {date}, {date})"
    "|CAST({bool} AS INT)|sign({number})|TRY_CAST({text} AS INT)|strpos({text}, 'e')|extract(quarter FROM {date})"
    "|hour({date}::TIMESTAMP AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Paris')|month(age({date}, {date}))"
    "|day({date}::TIMESTAMP - {date}::TIMESTAMP)|TRY_CAST(concat('[0, ', coalesce({int}, 1), ']') ->> 1 AS INT)",
    "number": "{number} + {int}|{number} * {number}|{number} - {number}|{int} / 4|floor({number})|ceil({number})"
    "|round({number}, 0)|abs({number})|CAST({int} AS DOUBLE)|{number} / 2",
    "text": "upper({text})|lower({text})|left({text}, 1)|substring({text}, 2, 2)|{text} || {text}|trim({text})"
    "|concat({text}, {int})|replace({text}, 'e', 'ee')|CAST({int} AS VARCHAR)|monthname({date})"
    "|strftime({date}, '%Y-%m')|regexp_extract({text}, '[a-e]+')"
    "|concat('«\"a\": «\"b\": \"', {text}, '\"»»') -> 'a' ->> 'b'",
    "date": "{date} + 30|CAST(date_trunc('month', {date}) AS DATE)|CAST({date} + INTERVAL 1 MONTH AS DATE)"
    "|last_day({date})|make_date(year({date}), 1, 1)|time_bucket(INTERVAL 2 MONTH, {date})"
    "|time_bucket(INTERVAL 10 DAY, {date})",
    "bool": "{int} < {int}|{int} = {int}|{number} >= {number}|{int} <> {int}|{text} = {text}|{date} <= {date}"
    "|{int} IN (1, 2, 5)|{text} IN ('de', 'new', 'cart')|{int} NOT IN (0, 3)|{int} BETWEEN 1 AND 4|{text} LIKE '%e%'"
    "|{text} ILIKE 'P%'|{int} IS NULL|{text} IS NOT NULL|NOT {bool}|{bool} AND {bool}|{bool} OR {bool}"
    "|{int} IS DISTINCT FROM {int}|{bool} IS TRUE|regexp_matches({text}, '^[dn]')"
    "|{date} BETWEEN DATE '2020-03-01' AND DATE '2021-01-31'"
    "|{date}::TIMESTAMP - {date} > INTERVAL 50 DAY"
    "|({date}::TIMESTAMP AT TIME ZONE 'Asia/Tokyo') < TIMESTAMPTZ '2020-06-01 00:00:00-05'",
}
_WILD = {
    "int": "{int} % {int}|{int} // {int}|CAST({text} AS INT)|CAST({number} AS INT)|{int} * 4611686018427387904"
    "|width_bucket({number}, {int}, {number}, 4)",
    "number": "{number} / {number}|ln({number})|sqrt({number})|exp({number})|pow({number}, {int})"
    "|CAST({text} AS DOUBLE)",
    "text": "CAST({number} AS VARCHAR)|substring({text}, {int}, {int})|CAST({date} AS VARCHAR)"
    "|{text} ->> '$.a[0]'|CAST({text} -> 0 AS VARCHAR)|to_char({date}, 'YYYY Q Mon')",
    "date": "{date} + {int}|CAST({text} AS DATE)|make_date({int}, {int}, {int})"
    "|CAST({text}::TIMESTAMPTZ AS DATE)|CAST({date} + {number} * INTERVAL 1 HOUR AS DATE)"
    "|CAST({date} AT TIME ZONE 'Pacific/Apia' AT TIME ZONE 'America/Adak' AS DATE)",
    "bool": "CAST({text} AS BOOLEAN)|{text} LIKE '%!_' ESCAPE '!'",
}
_ANY_KIND = (
    "coalesce({x}, {x})|CASE WHEN {bool} THEN {x} ELSE {x} END|CASE WHEN {bool} THEN {x} END"
    "|nullif({x}, {x})|least({x}, {x})|greatest({x}, {x})"
)
_GROUPING_SETS = (
    "ROLLUP ({a}, {b})",
    "CUBE ({a}, {b})",
    "{a}, ROLLUP ({b})",
    "ROLLUP (({a}, {b}))",
    "GROUPING SETS ({a}, ({b}), ())",
)
"""Each is chosen for one query in a hundred."""


class Generator:
    def __init__(self, rng, tame):
        self.rng, self.tame, self._names, self._ctes = rng, tame, count(), []

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, prefix):
        return f"{prefix}{next(self._names)}"

    def value(self, kind, columns, depth=None):
        depth = self.rng.choice([0, 0, 1, 1, 2]) if depth is None else depth
        own = [each.sql for each in columns if each.kind == kind]
        if depth == 0 and (own or kind != "bool"):
            return self.rng.choice(own) if own and self.chance(0.85) else f"({self.rng.choice(_CONSTANTS[kind])})"
        forms = (
            _ANY_KIND
            if self.chance(0.25) and depth
            else _WILD[kind]
            if not self.tame and self.chance(0.3)
            else _FORMS[kind]
        )
        form = (
            self.rng.choice(forms.replace(" || ", " CAT ").split("|"))
            .replace(" CAT ", " || ")
            .replace("{x}", f"{{{kind}}}")
        )
        head, *rest = form.split("{")
        slots = (piece.split("}") for piece in rest)
        text = head + "".join(self.value(slot, columns, max(depth - 1, 0)) + tail for slot, tail in slots)
        return f"({text})"

    def anything(self, columns, kinds=("int", "int", "number", "text", "date", "bool")):
        kind = self.rng.choice(kinds)
        return Col(self.value(kind, columns), kind)

    def table(self, holding=None):
        table = self.rng.choice(_HOLDING[holding] if holding else [*_TABLES][:4] * 3 + ["survey", "products"])
        alias = self.name("t")
        specs = (each + ":ticket" * (each in _TICKETS and not self.tame) for each in _TABLES[table].split())
        return f"{table} {alias}", [Col(*f"{alias}.{each}".split(":")) for each in specs]

    def source(self, depth, holding=None):
        if depth <= 0 or self.chance(0.55):
            return self.table(holding)
        shapes = [self.projected, self.per_owner, self.per_owner, self.combined] * 3 + [self.pivoted, self.unpivoted]
        sql, columns = self.rng.choice(shapes)(depth - 1, holding)
        return self.derived(sql, columns)

    def derived(self, sql, columns):
        alias, names = self.name("d"), [self.name("c") for _ in columns]
        listing = f"({', '.join(names)})"
        if self.chance(0.3):
            self._ctes.append(f"w{alias}{listing} AS ({sql})")
            text = f"w{alias} {alias}"
        else:
            text = f"({sql}) {alias}{listing}"
        return text, [Col(f"{alias}.{name}", old.kind, old.names) for name, old in zip(names, columns, strict=True)]

    def link(self, columns, depth):
        """Another source, and a condition that usually ties it to these columns by one owner."""
        keys = [each for each in columns if each.names]
        key = self.rng.choice(keys) if keys else None
        text, theirs = self.source(depth, key and key.names)
        matching = [each for each in theirs if key and each.names == key.names]
        if not matching or self.chance(0.04):
            return text, theirs, f"{self.value('int', columns, 0)} = {self.value('int', theirs, 0)}"
        extra = f" AND {self.value('bool', columns + theirs, 1)}" if self.chance(0.3) else ""
        return text, theirs, f"{key.sql} = {self.rng.choice(matching).sql}{extra}"

    def rows(self, depth, holding=None):
        """A FROM and WHERE, and the columns that they give."""
        text, columns = self.source(depth, holding)
        conditions = []
        for _ in range(self.rng.choice([0, 0, 1, 1, 2]) if depth else self.rng.choice([0, 0, 0, 1])):
            other, theirs, on = self.link(columns, depth - 1)
            kind = self.rng.choice(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI"])
            text += f" CROSS JOIN {other}" if kind == "CROSS" else f" {kind} JOIN {other} ON {on}"
            conditions += [on] * (kind == "CROSS")
            columns = columns + theirs * (kind not in ("SEMI", "ANTI"))
        if self.chance(0.1):
            other, theirs = self.lateral(columns) if self.chance(0.6) else self.series(columns)
            text, columns = f"{text} {other}", columns + theirs
        conditions += [self.value("bool", columns, 1)] * self.chance(0.35)
        if depth and self.chance(0.35):
            conditions.append(self.subquery_test(columns, depth - 1))
        return f"FROM {text}" + (f" WHERE {' AND '.join(conditions)}" if conditions else ""), columns

    def lateral(self, columns):
        """A join with a subquery on the rows of the same owner."""
        text, theirs, on = self.link(columns, 0)
        alias, value = self.name("l"), self.value("int", theirs)
        inner = self.rng.choice(
            [
                f"SELECT count(*) + {self.value('int', columns, 0)} FROM {text} WHERE {on}",
                f"SELECT {value} FROM {text} WHERE {on} ORDER BY 1 DESC LIMIT 2",
                f"SELECT max({value}) FROM {text} WHERE {on} GROUP BY {self.value('bool', theirs, 1)}",
            ]
        )
        test = self.rng.choice(["TRUE", f"{alias}.v > 1"])
        return f"{self.rng.choice(['', 'LEFT'])} JOIN LATERAL ({inner}) {alias}(v) ON {test}", [
            Col(f"{alias}.v", "int")
        ]

    def series(self, columns):
        alias = self.name("s")
        counting = "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 2 FROM r WHERE n < 3) SELECT * FROM r"
        rows = self.rng.choice(["generate_series(0, 3)", "range(5, 0, -2)", f"({counting})"])
        on = f"{alias}.i {self.rng.choice(['=', '<='])} {self.value('int', columns)}"
        return f"{self.rng.choice(['', 'LEFT', 'RIGHT'])} JOIN {rows} {alias}(i) ON {on}", [Col(f"{alias}.i", "int")]

    def pivoted(self, depth, holding):
        text, columns = self.rows(depth, holding)
        key, (by, value) = self.identifier(columns, holding), (self.value("int", columns) for _ in range(2))
        rows = f"(SELECT {key.sql} AS k, {by} AS b, {value} AS v {text})"
        return f"SELECT * FROM {rows} PIVOT (count(v) FOR b IN (1, 2))", [key, Col("", "int"), Col("", "int")]

    def unpivoted(self, depth, holding):
        text, columns = self.rows(depth, holding)
        key, (one, other) = self.identifier(columns, holding), (self.value("int", columns) for _ in range(2))
        rows = f"(SELECT {key.sql} AS k, {one}::BIGINT AS a, {other}::BIGINT AS b {text})"
        return f"SELECT * FROM {rows} UNPIVOT (v FOR n IN (a, b))", [key, Col("", "text"), Col("", "int")]

    def subquery_test(self, columns, depth):
        text, theirs, on = self.link(columns, depth)
        if depth and self.chance(0.2):
            on += f" AND {self.subquery_test(theirs + columns, depth - 1)}"
        mine, its = self.value("int", columns), self.value("int", theirs)
        left, _, right = on.partition(" AND ")[0].partition(" = ")
        operator, negated = self.rng.choice(["<", ">=", "=", "<>"]), self.rng.choice(["", "NOT "])
        own = self.rng.choice(["count(*)", f"max({its})", f"sum({its})", f"count(DISTINCT {its})"])
        across = self.rng.choice([f"avg({its}) + 0.0137", f"median({its}) + 0.0137", f"max({its})", f"count({its})"])
        test = self.rng.choice(
            [
                f"{negated}EXISTS (SELECT * FROM {text} WHERE {on})",
                f"{negated}EXISTS (SELECT * FROM {text} WHERE {on})",
                f"{left} {negated}IN (SELECT {right} FROM {text} WHERE {self.value('bool', theirs, 1)})",
                f"{mine} {negated}IN (SELECT {its} FROM {text} WHERE {on})",
                f"{mine} {operator} {self.rng.choice(['ANY', 'ALL'])} (SELECT {its} FROM {text} WHERE {on})",
                f"{mine} {operator} (SELECT {own} FROM {text} WHERE {on})",
                f"{mine} {operator} (SELECT {its} FROM {text} WHERE {on} ORDER BY 1 DESC LIMIT 1)",
                f"{mine} {operator} (SELECT {across} FROM {text})",
                f"{mine} {operator} (SELECT {across} FROM {text} WHERE {its} = {self.value('int', columns, 0)})",
                f"{mine} {negated}IN (SELECT {its} FROM {text} GROUP BY 1 HAVING count(*) > 1)",
            ]
        )
        return self.rng.choice(
            [test, test, test, f"({test} OR {self.value('bool', columns, 1)})", f"(({test}) IS NULL)"]
        )

    def identifier(self, columns, holding):
        owners = [
            each for each in columns if each.names == holding or (not holding and each.names in ("person", "order"))
        ]
        return self.rng.choice(owners or [Col(self.value("int", columns, 0), "int")])

    def projected(self, depth, holding):
        text, columns = self.rows(depth, holding)
        items = [self.identifier(columns, holding), *(self.anything(columns) for _ in range(2))]
        if self.chance(0.45):
            items.append(self.window(items[0], columns))
        if depth and self.chance(0.2):
            items.append(Col(f"({self.subquery_test(columns, depth - 1)})", "bool"))
        return f"SELECT {'DISTINCT ' * self.chance(0.2)}{', '.join(each.sql for each in items)} {text}", items

    def window(self, key, columns):
        value, sortable = self.value("int", columns), [each.sql for each in columns if each.kind != "blurred"]
        order = f"{self.rng.choice(sortable)} {self.rng.choice(['', 'DESC', 'NULLS FIRST'])}"
        total = ", ".join([order, *(each.sql for each in columns if self.tame)])
        span = self.rng.choice(["40 DAY", "2 MONTH"])
        form = self.rng.choice(
            [
                f"{self.rng.choice(['rank()', 'dense_rank()', f'sum({value})', 'count(*)'])} OVER (@ ORDER BY {order})",
                f"{self.rng.choice([f'max({value})', f'count(DISTINCT {value})'])} OVER (@)",
                f"{self.rng.choice(['row_number()', 'ntile(2)', f'lag({value})', f'lead({value}, 2, 0)'])}"
                f" OVER (@ ORDER BY {total})",
                f"{self.rng.choice(['first_value', 'last_value'])}({value}) OVER (@ ORDER BY {total})",
                f"sum({value}) OVER (@ ORDER BY {total} ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
                f"sum({value}) OVER (@ ORDER BY {self.value('int', columns)} DESC"
                " RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
                f"count(*) OVER (@ ORDER BY {self.value('date', columns)} RANGE INTERVAL {span} PRECEDING)",
                # Across people, these are cut at noisy quantiles, which cannot split ties.
                *[f"ntile(3) OVER (ORDER BY {value})", f"(cume_dist() OVER (ORDER BY {value}) > 0.5)::INT"]
                * (not self.tame),
            ]
        )
        is_owned = self.chance(0.97) or (self.tame and "ntile" in form)
        return Col(form.replace("@", f"PARTITION BY {key.sql}" * is_owned), "int")

    def per_owner(self, depth, holding):
        text, columns = self.rows(depth, holding)
        keys = [self.identifier(columns, holding), *[self.anything(columns)] * self.chance(0.3)]
        items = keys + [self.aggregate(columns, across=keys[0].names not in ("person", "order")) for _ in range(2)]
        having = " HAVING count(*) > 1" * self.chance(0.2)
        return (
            f"SELECT {', '.join(each.sql for each in items)} {text} GROUP BY 1{', 2' * (len(keys) - 1)}{having}",
            items,
        )

    def combined(self, depth, holding):
        holding, kind, sides = holding or "person", self.rng.choice(["int", "text"]), []
        for _ in range(2):
            text, columns = self.rows(depth - 1 if depth else 0, holding)
            sides.append(f"SELECT {self.identifier(columns, holding).sql}, {self.value(kind, columns)} {text}")
        operator = self.rng.choice(["UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"])
        return f" {operator} ".join(sides), [Col("", "int", holding), Col("", kind)]

    def aggregate(self, columns, across=True):
        blurred = [each.sql for each in columns if each.kind == "blurred"]
        number = self.anything(columns, ("int", "number"))
        number = Col(self.rng.choice(blurred), "blurred") if blurred and self.chance(0.5) else number
        thing = self.rng.choice([self.anything(columns), self.identifier(columns, None)])
        inexact = "blurred" if across and number.kind == "number" else number.kind
        options = [
            ("count(*)", "int"),
            (f"count({thing.sql})", "int"),
            (f"count(DISTINCT {thing.sql})", "int"),
            (f"sum({number.sql})", inexact),
            (f"sum({number.sql})", inexact),
            (f"avg({number.sql})", "blurred"),
            (f"{self.rng.choice(['var_samp', 'var_pop', 'stddev'])}({number.sql})", "blurred"),
            (f"{self.rng.choice(['min', 'max'])}({number.sql})", inexact),
            (self.rng.choice([f"median({number.sql})", f"quantile_cont({number.sql}, 0.25)"]), "blurred"),
            (f"quantile_disc({number.sql}, {self.rng.choice(['0.25', '0.5', '0.75'])})", inexact),
            (f"max({self.value('date', columns)})", "date"),
            (f"bool_or({self.value('bool', columns)})", "bool"),
        ]
        other, day = self.value("int", columns), self.value("date", columns)
        statistics = ["covar_pop", "covar_samp", *["corr", "regr_slope", "regr_intercept", "regr_r2"] * (not self.tame)]
        newer = [
            (f"{self.rng.choice(statistics)}({number.sql}, {other})", "blurred"),
            (f"approx_count_distinct({thing.sql})" if not self.tame else f"regr_count({other}, {number.sql})", "int"),
        ]
        newer += [(f"avg({day})", "date")] * (not self.tame)
        newer += [(f"{self.rng.choice(['first', 'last'])}({other} ORDER BY {day}, {other} + 0)", "int")] * (not across)
        options.append(self.rng.choice(newer))
        options += [(f"mode({thing.sql})", thing.kind)] * (not self.tame)
        if not across and not self.tame:
            options += [(f"arg_max({thing.sql}, {number.sql})", thing.kind)]
            options += [(f"string_agg({thing.sql}, '')", "text"), (f"sum(DISTINCT {number.sql})", number.kind)]
        sql, kind = self.rng.choice(options)
        sql += f" FILTER (WHERE {self.value('bool', columns, 1)})" * self.chance(0.15)
        # A released sum of no values is 0, not NULL.
        return Col(f"coalesce({sql}, 0)" if sql.startswith("sum") else sql, kind)

    def released(self, depth, keys=None, sets=None):
        text, columns = self.rows(depth)
        plain = [each for each in columns if each.names not in ("person", "order")]
        keys = (
            [self.anything(plain, (kind,)) for kind in keys]
            if keys
            else [self.anything(plain) for _ in range(self.rng.choice([0, 1, 1, 2]))]
        )
        items = [
            Col("count(*)", "int"),
            *keys,
            *(self.aggregate(columns) for _ in range(self.rng.choice([0, 1, 1, 2]))),
        ]
        grouping = f" GROUP BY {', '.join(str(i + 2) for i in range(len(keys)))} HAVING count(*) > 0" if keys else ""
        if sets and keys:
            first, last = keys[0].sql, keys[-1].sql
            items.append(Col(f"grouping({last}, {first})", "int"))
            grouping = f" GROUP BY {sets.format(a=first, b=last)} HAVING count(*) > 0"
        return ", ".join(each.sql for each in items), text + grouping, items

    def query(self):
        depth, shape = self.rng.choice([0, 1, 1, 1, 2]), self.rng.random()
        sets = _GROUPING_SETS[int(shape * 100)] if shape < len(_GROUPING_SETS) / 100 else None
        items, rest, columns = self.released(depth, ["text"] if shape > 0.8 else None, sets)
        sql = f"SELECT {items} {rest}"
        if shape > 0.93:
            sides = [
                f"SELECT {columns[1].sql}, count(*) {rest.replace('GROUP BY 2 HAVING', 'GROUP BY 1 HAVING')}"
                if rest.count("GROUP BY 2 HAVING") == 1
                else "SELECT 'x', 1"
            ]
            sides.append("SELECT page, count(*) FROM visits GROUP BY 1")
            sql = f" {self.rng.choice(['UNION ALL', 'UNION', 'INTERSECT', 'EXCEPT'])} ".join(sides)
        elif shape > 0.8:
            text, (rows, key, *_) = self.derived(sql, columns)
            sql = self.rng.choice(
                [
                    f"SELECT {key.sql}, {rows.sql} / sum({rows.sql}) OVER (), rank() OVER (ORDER BY {rows.sql}), "
                    f"sum({rows.sql}) OVER (ORDER BY {key.sql}) FROM {text}",
                    f"SELECT count(*), avg({rows.sql}), max({rows.sql}) FROM {text}",
                    f"SELECT {key.sql}, {rows.sql} FROM {text} ORDER BY 2 DESC, 1 LIMIT 2",
                    f"SELECT p.product, {rows.sql} FROM products p LEFT JOIN {text} ON p.category = {key.sql}",
                ]
            )
        return self.with_definitions(sql)

    def with_definitions(self, sql):
        """The whole statement. The forms write JSON's braces as « and », since braces mark their slots."""
        return ((f"WITH {', '.join(self._ctes)} " if self._ctes else "") + sql).replace("«", "{").replace("»", "}")

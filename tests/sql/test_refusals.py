"""A refusal says where, why and what to write instead, and costs nothing."""

import pytest

import hushql
from hushql.sql import recursion

# The SQL, words of the reason or the advice, and text that the carets must lie under.
REFUSED = [
    ("SELECT age FROM people", "lists individuals", "people"),
    ("SELECT person, count(*) FROM orders GROUP BY person", "each value of person belongs to one person", "person"),
    ("SELECT sum(n) FROM (SELECT age AS n FROM people ORDER BY age LIMIT 5)", "LIMIT picks among", "5"),
    ("SELECT count(*) FROM orders a JOIN orders b ON a.placed = b.placed", "two sides' person", "a.placed = b.placed"),
    ("SELECT count(*) FROM people, orders", "Add `id = person`", "orders"),
    ("SELECT count(*) FROM people JOIN survey ON age = answer", "protects separately", "age = answer"),
    ("SELECT quantity FROM products LEFT JOIN items USING (product)", "Use a plain JOIN", "items"),
    ("SELECT count(*) FROM items FULL JOIN products USING (product)", "Use a plain JOIN", "products"),
    ("SELECT count(*) FROM people WHERE age IN (SELECT quantity FROM items)", "different people", "quantity"),
    ("SELECT EXISTS (SELECT 1 FROM people WHERE id = 7)", "whether anyone at all", "id = 7"),
    ("SELECT (SELECT age FROM people WHERE id = 7)", "one person could change", "id = 7"),
    ("SELECT avg((SELECT total FROM orders WHERE person = id)) FROM people", "more than one row", "person = id"),
    (
        "SELECT count(*) FROM people WHERE id NOT IN (SELECT person FROM visits LEFT JOIN orders ON person = visitor)",
        "one NULL",
        "id NOT IN",
    ),
    ("SELECT avg(r) FROM (SELECT rank() OVER (ORDER BY age) r FROM people)", "PARTITION BY", "rank"),
    ("SELECT count(*) FROM (SELECT seconds FROM visits UNION ALL SELECT 1)", "protected in different ways", "1"),
    ("SELECT max(country) FROM people", "one person's value", "max(country"),
    ("SELECT string_agg(country, ',') FROM people", "one person's value", "string_agg"),
    ("SELECT any_value(age ORDER BY id) FROM people", "one person's value", "any_value"),
    ("SELECT any_value(cost) OVER (ORDER BY product) FROM products", "Use first_value", "any_value"),
    ("SELECT quantile_cont(age, 0.1 ORDER BY age DESC) FROM people", "WITHIN GROUP", "age"),
    ("SELECT lag(cost IGNORE NULLS) OVER (ORDER BY product) FROM products", "RESPECT NULLS are not", "cost"),
    ("SELECT age FROM people GROUP BY ()", "neither grouped nor aggregated", "age"),
    ("SELECT count(*) FROM peple", "Did you mean people?", "peple"),
    ("SELECT sum(agee) FROM people", "Did you mean age?", "agee"),
    ('SELECT count(*) FROM people WHERE country = "de"', "single quotes", '"de"'),
    (
        "SELECT count(order_id) FROM items JOIN orders ON items.order_id = orders.order_id",
        "items.order_id or",
        "order_id",
    ),
    ("SELECT country, count(*) FROM people", "neither grouped nor aggregated", "country"),
    ("SELECT count(*) FROM people WHERE count(*) > 1", "Use HAVING", "count"),
    ("SELECT sum(country) FROM people", "declare its column's type", "sum(country"),
    ("SELECT count(*) FROM people WHERE joined > '1/2/2020'", "not a valid date", "1/2/2020"),
    ("SELECT count(*) FROM people WHERE country LIKE country", "must be a constant", "country LIKE"),
    ("SELECT count(lenght(country)) FROM people", "Did you mean length?", "lenght"),
    ("SELECT count(round(score, 1, 2)) FROM people", "does not take 3 arguments", "round"),
    ("SELECT count(*) FROM people GROUP BY country WITH ROLLUP", "GROUP BY ROLLUP (a, b)", "country"),
    ("SELECT count(*) FROM people GROUP BY vip, ROLLUP ()", "at least one key", "vip"),
    (f"SELECT count(*) FROM people GROUP BY CUBE ({'age, ' * 19}vip)", "limit of 64 grouping sets", "vip"),
    (f"SELECT count(*) FROM people GROUP BY {'ROLLUP (age), ' * 6}CUBE (vip)", "limit of 64 grouping sets", "vip"),
    ("SELECT 'all', count(*) FROM people GROUP BY ROLLUP (1, vip)", "constant cannot be rolled up", "vip"),
    ("SELECT count(*) FROM orders GROUP BY person, ROLLUP (status)", "each value of person belongs to one", "person"),
    ("SELECT count(*) FROM orders GROUP BY GROUPING SETS (status, person)", "each value of person belongs", "person"),
    ("SELECT sum(n) FROM (SELECT 1 n FROM orders GROUP BY ROLLUP (person, status))", "in every set", "person"),
    ("SELECT grouping(age) FROM people", "a SELECT that has no GROUP BY", "age"),
    ("SELECT grouping(age), count(*) FROM people", "no GROUP BY keys", "age"),
    ("SELECT grouping(vip, age) FROM people GROUP BY ROLLUP (vip)", "only this SELECT's GROUP BY keys", "age"),
    ("SELECT count(*) FROM people WHERE grouping(vip) = 0 GROUP BY ROLLUP (vip)", "HAVING", "grouping"),
    ("SELECT sum(grouping(vip)) FROM people GROUP BY ROLLUP (vip)", "or an aggregate", "grouping"),
    ("SELECT (SELECT grouping(vip)) FROM people GROUP BY ROLLUP (vip)", "its own SELECT", "grouping"),
    (
        "SELECT count(*) FROM people WHERE 2 IN (SELECT count(*) FROM orders WHERE person = id GROUP BY CUBE (status))",
        "in a WITH query",
        "status",
    ),
    ("SELECT count(*) FROM people GROUP BY 3", "position from 1 to 1", "3"),
    ("SELECT count(*) FROM people USING SAMPLE 10", "sampling is not supported", "10"),
    ("SELECT count(*) FROM people LIMIT 10 PERCENT", "not supported", "10"),
    ("SELECT count(*) FROM archive.people", "has a table archive.people", "archive"),
    ("SELECT count(archive.people.id) FROM people", "no table archive.people", "archive"),
    ("SELECT count(*) FROM items WHERE product = (SELECT product FROM products)", "rows, where one value", "products"),
    ("SELECT max((SELECT cost FROM products p WHERE p.product < i.product)) FROM items i", "can match", "cost"),
    ("SELECT (SELECT count(*) FROM orders GROUP BY status)", "known only after the charge", "status"),
    ("SELECT * FROM range(100001)", "limit of 100,000 rows", "100001"),
    ("SELECT * FROM range(1, 5, 0)", "forwards or backwards", "range"),
    ("SELECT * FROM range(DATE '2020-01-01', DATE '2020-02-01')", "two dates and an interval", "range"),
    ("SELECT * FROM range((SELECT max(age) FROM people))", "subqueries on public tables", "age"),
    ("SELECT count(*) FROM people, range(age)", "join one long series", "age"),
    ("SELECT * FROM read_csv('/etc/passwd')", "no file", "read_csv"),
    ("SELECT generate_series(1, 3) FROM products", "put generate_series in FROM", "generate_series"),
    ("WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT age FROM r JOIN people ON id = n) FROM r", "only public", "age"),
    ("WITH RECURSIVE r(n) AS (FROM range(60000) UNION ALL SELECT n FROM r) FROM r", "100,000 rows", "range"),
    ("PIVOT orders ON status USING sum(total)", "ON status IN (", "status"),
    ("PIVOT orders ON status IN ('new') USING total", "with aggregates", "total"),
    ("UNPIVOT products ON cost, category", "CAST them", "cost"),
    ("SELECT count(*) FROM people RIGHT JOIN LATERAL (SELECT age AS a) ON TRUE", "Use JOIN or LEFT JOIN", "age"),
    ("SELECT count(*) FROM people p, LATERAL (SELECT 1 FROM orders WHERE total > p.age)", "person", "age"),
    ("SELECT now() AT TIME ZONE 'America/NewYork'", "Did you mean 'America/New_York'?", "NewYork"),
    ("SELECT now() AT TIME ZONE '+05:00'", "such as 'America/New_York'", "+05:00"),
    ("SELECT count(joined AT TIME ZONE country) FROM people", "Use CASE", "country"),
    ("SELECT now() - now() > 5", "epoch(…)", "5"),
    ("SELECT sqrt(now() - now())", "epoch(…)", "sqrt"),
    ("SELECT (now() - now())::INT", "epoch(…)", "now"),
    ("SELECT year(now() - now())", "date_diff('year'", "year"),
    ("SELECT today() + age(DATE '2020-01-01')", "INTERVAL (months) MONTH", "age"),
    ("SELECT to_char(12.5, '99.9')", "only dates and timestamps", "to_char"),
    ("SELECT to_char(now(), 'YYYY TZ')", "the field TZ", "to_char"),
    ("SELECT time_bucket(INTERVAL '1 month 1 day', now())", "whole months or whole seconds", "time_bucket"),
    ("SELECT cos(1)", "docs/sql.md lists", "cos"),
    ("SELECT 1 AS a UNION BY NAME SELECT 2 AS a", "in the same order", "2"),
    ("SELECT count(*) FROM people WHERE", "syntax error", "WHERE"),
    ("DELETE FROM people", "one SELECT", "DELETE"),
]


@pytest.mark.parametrize(("sql", "words", "marked"), REFUSED)
def test_a_refusal_has_a_place_a_reason_and_advice(shop, sql, words, marked):
    db, _ = shop
    spent = db.budget().epsilon.spent
    with pytest.raises(hushql.QueryRefused) as caught:
        db.query(sql, 1)
    refusal = caught.value
    assert words in str(refusal)
    assert refusal.advice
    assert marked in sql[slice(*refusal.place)]
    assert "^" in str(refusal)
    assert db.budget().epsilon.spent == spent


def nested(depth):
    return f"SELECT sum({'abs(' * (depth - 1)}score{' / 2)' * (depth - 1)}) FROM people"


def derived(depth):
    return f"SELECT count(*) FROM {'(SELECT age FROM ' * depth}people{')' * depth}"


def united(tables):
    return f"SELECT count(*) FROM ({' UNION ALL '.join(['SELECT product FROM products'] * tables)})"


def padded(size):
    return "SELECT count(*) FROM people".ljust(size)


@pytest.mark.parametrize(
    ("make", "limit", "named"),
    [(nested, 40, "40"), (derived, 40, "40"), (united, 128, "128"), (padded, 256 * 1024, "256 KiB")],
)
def test_sql_at_a_limit_is_answered_and_past_it_is_refused(shop, make, limit, named):
    db, plain = shop
    assert db.query(make(limit), 1e9).rows[0][0] == pytest.approx(plain.execute(make(limit)).fetchall()[0][0], abs=1e-6)
    with pytest.raises(hushql.QueryRefused, match=f"limit of .*{named}"):
        db.query(make(limit + 1), 1)


@pytest.mark.parametrize(
    "sql",
    [
        "WITH a0 AS (SELECT 1 x)"
        + "".join(f", a{i + 1} AS (SELECT p.x FROM a{i} p, a{i} q)" for i in range(40))
        + " FROM a40",
        "SELECT count(*) FROM people WHERE " + "NOT " * 20_000 + "vip",
        "SELECT count(*) FROM people WHERE age BETWEEN 0 AND 2000 AND id % 9 = 1"
        " GROUP BY age, age + 1, id % 9000, age * 2",
    ],
    ids=["doubling WITH", "chain of NOT", "too many cells"],
)
def test_short_sql_that_would_grow_without_end_is_refused(shop, sql):
    with pytest.raises(hushql.QueryRefused, match="limit"):
        shop[0].query(sql, 1)


def test_long_flat_lists_are_answered(shop):
    db, plain = shop
    listed, alternatives = ", ".join(map(str, range(3, 20_000))), " OR ".join(f"id = {i}" for i in range(1500))
    sql = f"SELECT count(*) FROM people WHERE age IN ({listed}) AND ({alternatives})"
    assert db.query(sql, 1e9).rows == [list(plain.execute(sql).fetchall()[0])]


def test_a_recursion_that_never_ends_is_refused(shop, monkeypatch):
    monkeypatch.setattr(recursion, "MAX_ROUNDS", 20)
    sql = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {}) SELECT count(*) FROM r"
    assert shop[0].query(sql.format(20), 1).rows == [[20]]
    with pytest.raises(hushql.QueryRefused, match="limit of 20 rounds"):
        shop[0].query(sql.format(21), 1)

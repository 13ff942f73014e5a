"""A refusal says where, why and what to write instead, and costs nothing."""

import pytest

import hushql

# The SQL, words of the reason or the advice, and text that the carets must lie under.
REFUSED = [
    ("SELECT age FROM people", "lists individuals", "people"),
    ("SELECT person, count(*) FROM orders GROUP BY person", "each value of person belongs to one person", "person"),
    ("SELECT sum(n) FROM (SELECT age AS n FROM people ORDER BY age LIMIT 5)", "LIMIT picks among", "5"),
    ("SELECT count(*) FROM orders a JOIN orders b ON a.placed = b.placed", "two sides' person", "a.placed = b.placed"),
    ("SELECT count(*) FROM people, orders", "Add `id = person`", "orders"),
    ("SELECT count(*) FROM people JOIN survey ON age = answer", "protects separately", "age = answer"),
    ("SELECT count(*) FROM products LEFT JOIN items USING (product)", "Use a plain JOIN", "items"),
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

"""A random small database: people with orders and items, their visits, a survey, and a public catalogue."""

import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa

INT, FLOAT, MONEY, TEXT, DATE, BOOL = (
    pa.int64(),
    pa.float64(),
    pa.decimal128(12, 2),
    pa.string(),
    pa.date32(),
    pa.bool_(),
)

SCHEMAS = {
    "people": {"id": INT, "age": INT, "country": TEXT, "score": FLOAT, "joined": DATE, "vip": BOOL},
    "orders": {"order_id": INT, "person": INT, "total": MONEY, "status": TEXT, "placed": DATE},
    "items": {"order_id": INT, "product": INT, "quantity": INT, "price": FLOAT},
    "visits": {"visitor": INT, "page": TEXT, "seconds": INT},
    "survey": {"answer": INT, "region": TEXT, "weight": FLOAT},
    "products": {"product": INT, "category": TEXT, "cost": MONEY},
}
COUNTRIES, STATUSES, PAGES = ["de", "fr", "Peru", ""], ["new", "paid", "lost"], ["home", "cart", "new"]

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
{age}
[tables.orders]
belongs_to = {{ person = "people.id" }}
unique = ["order_id"]
{orders}
{status}
[tables.items]
belongs_to = {{ order_id = "orders.order_id" }}
{items}
{product}
[tables.visits]
unit = "visitor"
{visits}
[tables.survey]
row_level = true
[tables.products]
public = true
unique = ["product"]
"""


def policy(rng, row_owners):
    def sometimes(line, chance=0.5):
        return line if rng.random() < chance else ""

    def owners(table):
        """Only neighbours are compared under these, since they change the answer."""
        falsely = {"items": 'one_person_per = ["quantity"]', "visits": 'one_person_per = ["seconds"]'}.get(table, "")
        return sometimes('missing_unit = "row"', 0.25 * row_owners) + "\n" + sometimes(falsely, 0.7 * row_owners)

    return sometimes('[source]\ntime_zone = "Asia/Kolkata"', 0.3 * row_owners) + POLICY.format(
        age=sometimes("columns.age = { min = 0, max = 9 }"),
        status=sometimes(f"columns.status.values = {STATUSES}"),
        product=sometimes('columns.product.values = "products.product"'),
        **{table: owners(table) for table in ("orders", "items", "visits")},
    )


def _maybe(rng, value):
    return None if rng.random() < 0.15 else value


def _day(rng):
    return dt.date(2020, 1, 1) + dt.timedelta(days=rng.randrange(0, 800, 20))


def person(rng, who, orders):
    """All rows of one ordinary person. The policy's `values` and `unique` are true of them."""
    rows = {name: [] for name in SCHEMAS}
    own = (rng.randrange(10), rng.choice(COUNTRIES), rng.randrange(-8, 20) / 4, _day(rng), rng.random() < 0.5)
    rows["people"].append((who, *(_maybe(rng, each) for each in own)))
    for order in range(who * 100, who * 100 + orders):
        total = _maybe(rng, Decimal(rng.randrange(-8, 40)) / 4)
        rows["orders"].append((order, who, total, rng.choice(STATUSES), _maybe(rng, _day(rng))))
        for _ in range(rng.randrange(4)):
            quantity, price = _maybe(rng, rng.randrange(-1, 6)), _maybe(rng, rng.randrange(12) / 2)
            rows["items"].append((order, rng.randrange(5), quantity, price))
    for _ in range(rng.randrange(orders + 2)):
        rows["visits"].append((who, _maybe(rng, rng.choice(PAGES)), _maybe(rng, rng.randrange(8))))
    return rows


def _survey_row(rng):
    return tuple(_maybe(rng, each) for each in (rng.randrange(6), rng.choice(COUNTRIES), rng.randrange(12) / 2))


def merged(*parts):
    return {name: [row for part in parts for row in part.get(name, [])] for name in SCHEMAS}


def ordinary(rng):
    products = [(i, _maybe(rng, rng.choice(PAGES)), _maybe(rng, Decimal(rng.randrange(20)) / 2)) for i in range(5)]
    people = [person(rng, who, rng.randrange(4)) for who in range(1, rng.randrange(6, 16))]
    return merged(*people, {"products": products, "survey": [_survey_row(rng) for _ in range(20)]})


def untidy(rng):
    """Also rows that have no owner, and links that dangle."""
    stray = {
        "orders": [(90, None, Decimal(5), "new", None), (91, 555, Decimal(1), "paid", None)],
        "items": [(90, 1, 2, 1.0), (None, 2, 3, 2.0), (None, 2, 1, 2.0), (77777, 3, 1, 1.5)],
        "visits": [(None, "home", 3), (None, "cart", 1)],
    }
    return merged(ordinary(rng), stray)


_EXTREMES = {
    INT: [2**63 - 1, -(2**63), 0, 10**9, None],
    FLOAT: [math.nan, math.inf, -math.inf, 1e308, -1e308, -0.0, 5e-324, None],
    MONEY: [Decimal("9999999999.99"), Decimal("-9999999999.99"), Decimal(0), None],
    TEXT: ["7", "n/a", "x" * 2000, "'", "\\", "é\0", "2020-01-01", '{"a": [1e999]}', "[" * 3000, None],
    DATE: [dt.date.min, dt.date.max, None],
    BOOL: [None],
}


def one_more_unit(rng, base, declared):
    """The rows of one more unit: a survey row, a row that owns itself, or a person who is odd in some way."""
    kind = rng.choice(["heavy", "heavy", "extreme", "extreme", "repeats", "thief", "survey", "stray"])
    if kind == "survey":
        return {"survey": [tuple(rng.choice(_EXTREMES[each]) for each in SCHEMAS["survey"].values())]}
    if kind == "stray" and 'visitor"\nmissing_unit' in declared:
        return {"visits": [(None, "secret", 10**9)]}
    rows = person(rng, 77, rng.randrange(1, 40))
    if kind == "extreme":
        for name in ("people", "orders", "items", "visits"):
            ties, types = 2 if name == "orders" else 1, list(SCHEMAS[name].values())
            rows[name] = [
                tuple(
                    rng.choice(_EXTREMES[types[i]]) if i >= ties and rng.random() < 0.5 else v
                    for i, v in enumerate(row)
                )
                for row in rows[name]
            ]
    if kind == "repeats":
        rows = {name: each[:6] * 5 for name, each in rows.items()}
    if kind == "thief":
        rows["orders"] += [(order[0], 77, *order[2:]) for order in base["orders"]] + [(77777, 77, None, "new", None)]
    return rows


def tables(rows, rng):
    """As Arrow, in a shuffled order."""
    return {
        name: pa.Table.from_pylist(
            [dict(zip(schema, row, strict=True)) for row in rng.sample(rows[name], len(rows[name]))], pa.schema(schema)
        )
        for name, schema in SCHEMAS.items()
    }

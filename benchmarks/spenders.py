"""People with unequal numbers of sales, whose values are related and have very different scales."""

import numpy as np
import pyarrow as pa

POLICY = """
[tables.sales]
unit = "buyer"
columns.shop.values = [0, 1]
[tables.days]
public = true
"""


def tables(people, seed=0):
    rng = np.random.default_rng(seed)
    buyer = np.repeat(np.arange(people), rng.geometric(1 / 4, people))
    rows, taste = len(buyer), rng.normal(size=people)[buyer]
    size = taste + rng.normal(size=rows)
    seconds = rng.integers(0, 400 * 86_400, rows)
    sold = np.datetime64("2011-01-01", "us") + seconds * 10**6 + rng.integers(0, 10**6, rows)
    sales = {
        "buyer": buyer,
        "shop": buyer % 2,
        "kind": np.array(["a", "b"])[rng.integers(0, 2, rows)],
        "x": 1e6 + 10 * size,
        "y": pa.array((size + rng.normal(size=rows)) / 1e4, mask=rng.random(rows) < 0.1),
        "price": np.exp(3 + size / 2),
        "units": rng.integers(1, 9, rows),
        "sold": sold,
        "day": pa.array(sold.astype("datetime64[D]"), mask=rng.random(rows) < 0.05),
    }
    day = np.arange("2011-11-25", "2012-06-03", dtype="datetime64[D]")
    return {"sales": sales, "days": {"day": day, "n": np.arange(len(day)) ** 2 % 17}}

"""3,000 people who each buy a few dozen of 400 products, of which the first ten are far the most popular."""

import numpy as np
import pyarrow as pa

POLICY = """
[tables.sales]
unit = "buyer"
columns.product.values = "products.product"
columns.town = { min = 0, max = 19 }
columns.stars = { min = 1, max = 5 }
[tables.products]
public = true
[tables.people]
unit = "id"
unique = ["id"]
columns.age = { min = 0, max = 100 }
"""
PEOPLE, PRODUCTS = 3000, 400


def tables(odd=0):
    """The odd person buys every product that many times, at a price of their own."""
    rng = np.random.default_rng(3)
    chances = np.concatenate([np.linspace(0.9, 0.5, 10), np.full(PRODUCTS - 10, 0.1)])
    buyer, product = np.nonzero(rng.random((PEOPLE, PRODUCTS)) < chances)
    price = np.concatenate([np.full(len(buyer), 2.5), np.resize([1e7, -1e7, 3], odd * PRODUCTS)])
    buyer = np.concatenate([buyer, np.full(odd * PRODUCTS, 7777)])
    product = np.concatenate([product, np.tile(np.arange(PRODUCTS), odd)])
    sales = {"buyer": buyer, "product": product, "town": buyer % 20, "stars": 1 + product % 5, "price": price}
    sales["colour"] = pa.array(["red", "red", "blue"]).take(product % 3)
    ids = np.arange(PEOPLE + bool(odd))
    people = {"id": ids, "age": np.where(ids < PEOPLE, 20 + ids % 50, 10**6)}
    return {"sales": sales, "products": {"product": np.arange(PRODUCTS)}, "people": people}

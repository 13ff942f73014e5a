"""A small made-up shop and its policy, written without ever replacing a file."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hushql.errors import DataError

CUSTOMERS = 20_000

_POLICY = """\
# The policy of a made-up shop. It says who is protected and how the tables link. It needs no bounds.
version = 1

[budget]
epsilon = 1000          # roomy, so that you can play; real data deserves far less

[tables.customers]
path = "customers.parquet"
unit = "customer_id"    # the protected person
unique = ["customer_id"]

[tables.orders]
path = "orders.parquet"
belongs_to = { customer_id = "customers.customer_id" }
unique = ["order_id"]

[tables.items]
path = "items.parquet"
belongs_to = { order_id = "orders.order_id" }

[tables.products]
path = "products.parquet"
public = true           # anyone may see the catalogue
unique = ["product_id"]
"""

_TABLES = ("customers", "orders", "items", "products")
_STAMP = {b"written_by": b"hushql demo"}

_WHOLESALERS = 12
_PRODUCTS_PER_CATEGORY = 40
_NEW_YEAR = np.datetime64("2025-01-01")
_SEASONS = (7, 6, 7, 7, 8, 7, 6, 6, 8, 9, 13, 16)
"""How busy each month is."""
_CATEGORIES = {"Books": 14, "Clothing": 32, "Electronics": 70, "Garden": 24, "Kitchen": 27, "Toys": 18}
"""Each category's typical price."""
_COUNTRIES = {
    "Germany": (34, 2.2),
    "France": (24, 1.8),
    "Spain": (16, 1.3),
    "Italy": (13, 1.5),
    "Poland": (8, 1.0),
    "Sweden": (5, 2.8),
    "Malta": (0.05, 1.5),
    "Iceland": (0.02, 2.5),
}
"""Each country's share of the customers, and how many items an order holds beyond its first."""


def prepare_shop(folder: Path) -> Path:
    """Write whichever of the shop's files the folder lacks, and return the policy's path."""
    policy = folder / "hushql.toml"
    files = {name: folder / f"{name}.parquet" for name in _TABLES}
    try:
        _refuse_foreign_files(policy, list(files.values()))
        folder.mkdir(parents=True, exist_ok=True)
        if missing := [path for path in (policy, *files.values()) if not path.exists()]:
            # Each file is moved into place whole, so an interrupted run leaves nothing half-written.
            with TemporaryDirectory(dir=folder) as scratch:
                Path(scratch, policy.name).write_bytes(_POLICY.encode())
                for name, table in _shop().items():
                    pq.write_table(table.replace_schema_metadata(_STAMP), Path(scratch, files[name].name))
                for path in missing:
                    Path(scratch, path.name).rename(path)
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror or error
        raise DataError(f"Cannot write the demo to {folder}: {reason}.") from None
    return policy


def _refuse_foreign_files(policy: Path, tables: list[Path]) -> None:
    """Fail if any of the demo's files exists but was not written by the demo.

    An edited policy or a replaced table may stand for real data, whose budget the demo must not spend.
    """
    own = {path: _is_demo_table(path) for path in tables}
    own[policy] = policy.is_file() and policy.read_bytes() == _POLICY.encode()
    own[policy.with_suffix(".ledger")] = own[policy]
    for path, is_own in own.items():
        if os.path.lexists(path) and not is_own:
            raise DataError(
                f"{path} is not the demo's own, or has been edited, so nothing was written or charged. "
                "Name another folder: `hushql demo DIR`."
            )


def _is_demo_table(path: Path) -> bool:
    try:
        return path.is_file() and bool(pq.read_schema(path).metadata == _STAMP)
    except (OSError, pa.ArrowException):
        return False


def _shop() -> dict[str, pa.Table]:
    """Generate the tables. Most customers order a few times a year, and a few wholesalers order often and in bulk."""
    random = np.random.default_rng(2025)

    def draw(weights: object, size: int) -> NDArray[np.int64]:
        shares = np.asarray(weights, dtype=float)
        return random.choice(len(shares), size, p=shares / shares.sum())

    category = np.repeat(list(_CATEGORIES), _PRODUCTS_PER_CATEGORY)
    typical_price = np.repeat(list(_CATEGORIES.values()), _PRODUCTS_PER_CATEGORY)
    price = np.ceil(typical_price * random.lognormal(0, 0.4, len(category))) - 0.01

    country_share, extra_items = np.array(list(_COUNTRIES.values())).T
    country = draw(country_share, CUSTOMERS)
    segment = draw((85, 15), CUSTOMERS)
    segment[random.choice(CUSTOMERS, _WHOLESALERS, replace=False)] = 2
    orders_a_year = np.array([2.5, 5, 40])[segment] * random.lognormal(0, 0.6, CUSTOMERS)

    buyer = random.permutation(np.repeat(np.arange(CUSTOMERS), random.poisson(orders_a_year)))
    days = _NEW_YEAR + np.arange(365)
    busy = np.array(_SEASONS)[days.astype("datetime64[M]").astype(int) % 12]
    ordered_on = np.sort(days[draw(busy, len(buyer))])

    order = np.repeat(np.arange(len(buyer)), 1 + random.poisson(extra_items[country[buyer]]))
    product = draw(random.lognormal(0, 1, len(category)), len(order))
    quantity = 1 + random.poisson(np.array([0.2, 0.8, 5])[segment[buyer[order]]])

    columns = {
        "customers": {
            "customer_id": np.arange(CUSTOMERS) + 1,
            "country": np.array(list(_COUNTRIES))[country],
            "segment": np.array(["consumer", "business", "wholesale"])[segment],
            "signed_up_on": _NEW_YEAR - random.integers(1, 5 * 365, CUSTOMERS),
        },
        "orders": {
            "order_id": np.arange(len(buyer)) + 1,
            "customer_id": buyer + 1,
            "ordered_on": ordered_on,
            "total": _money(np.bincount(order, weights=quantity * price[product])),
        },
        "items": {"order_id": order + 1, "product_id": product + 1, "quantity": quantity},
        "products": {
            "product_id": np.arange(len(category)) + 1,
            "category": category,
            "price": _money(price),
        },
    }
    return {name: pa.table(table) for name, table in columns.items()}


def _money(amounts: object) -> pa.Array:
    return pa.array(amounts).cast(pa.decimal128(10, 2))

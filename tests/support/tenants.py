"""A shop whose tenants use the same ids for different people and orders."""

import pyarrow as pa

POLICY = """
[tables.users]
unit = ["tenant_id", "id"]
unique = [["id", "tenant_id"]]
[tables.orders]
belongs_to = { user_id = "users.id", tenant_id = "users.tenant_id" }
unique = [["tenant_id", "id"]]
[tables.lines]
belongs_to = { order_id = "orders.id", tenant_id = "orders.tenant_id" }
"""
COLUMNS = {
    "users": ("tenant_id", "id", "age"),
    "orders": ("tenant_id", "id", "user_id", "total"),
    "lines": ("tenant_id", "order_id", "quantity"),
}


def tables(**more):
    """Tenants 1 and 11 have users 1 to 12 and orders 1 to 30, so that (1, 11) and (11, 1) both exist."""
    rows = {
        "users": [(t, i, 20 + (t * i) % 7) for t in (1, 11) for i in range(1, 13)],
        "orders": [(t, i, 1 + (i * i + t) % 11, t + i) for t in (1, 11) for i in range(1, 31)],
        "lines": [(t, 1 + (i * t) % 28, i % 5) for t in (1, 11) for i in range(70)],
    }
    return {
        name: pa.table(dict(zip(names, zip(*rows[name], *more.get(name, ()), strict=True), strict=True)))
        for name, names in COLUMNS.items()
    }

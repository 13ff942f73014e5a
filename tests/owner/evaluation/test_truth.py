"""The true answer counts the rows that have an owner, as every mechanism does."""

import pytest

from tests.support import database

POLICY = """
[tables.people]
unit = "id"
missing_unit = "{}"

[tables.orders]
belongs_to = {{ person = "people.id" }}
unique = ["id"]
missing_unit = "{}"

[tables.items]
belongs_to = {{ parent = "orders.id" }}
missing_unit = "{}"
"""
# Each x is a power of two, so a sum tells which rows were counted.
TABLES = {
    "people": {"id": [1, None], "x": [1, 2]},
    "orders": {"id": [10, 11, 12], "person": [1, 404, None], "x": [1, 2, 4]},
    "items": {"parent": [10, 11, 12, 404, None], "x": [1, 2, 4, 8, 16]},
}


@pytest.mark.parametrize(
    ("missing", "sums"),
    [
        (("drop", "drop", "drop"), (1, 3, 3)),
        (("row", "row", "drop"), (3, 7, 7)),
        (("drop", "drop", "row"), (1, 3, 19)),
        (("row", "row", "row"), (3, 7, 23)),
    ],
)
def test_rows_with_no_owner_are_left_out(tmp_path, missing, sums):
    """At this epsilon, noise of a half has a chance far below 1e-6."""
    with database.connect(tmp_path, POLICY.format(*missing), TABLES) as db:
        for table, true in zip(TABLES, sums, strict=True):
            evaluation = db.evaluate(f"SELECT sum(x) FROM {table}", 1e9, runs=1, mechanism="auto")
            assert (evaluation.mechanisms["zero"]["rmse"], evaluation.mechanisms["auto"]["rmse"]) == (true, 0)
            assert any("no owner" in note for note in evaluation.notes)

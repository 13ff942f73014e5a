"""Units and links of several columns mean the same on every engine."""

import datetime as dt
from collections import Counter
from decimal import Decimal

import pytest

from hushql.algebra.operators import MAX_TEXT
from hushql.algebra.relations import Scan, keep
from hushql.core.units.ownership import with_owner
from tests.support import database, tenants
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

CHAIN = """SELECT sum(quantity * age) FROM lines l JOIN orders o ON l.order_id = o.id AND l.tenant_id = o.tenant_id
JOIN users u ON (u.id = o.user_id AND u.tenant_id = l.tenant_id)"""


@pytest.mark.parametrize(
    "sql", [CHAIN, "SELECT count(*), sum(n * n) FROM (SELECT count(*) n FROM orders GROUP BY user_id, tenant_id)"]
)
def test_answers_are_plain_sqls(backend, tmp_path, sql):
    with backend.connect(tmp_path, tenants.POLICY, tenants.tables()) as db, database.plain(tmp_path) as plain:
        assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


def test_a_heavy_person_who_shares_an_id_with_another_is_bounded(backend, tmp_path):
    heavy = {
        "users": [(2, 1, 99)],
        "orders": [(2, i, 1, 5) for i in range(30)],
        "lines": [(2, i % 30, 9) for i in range(900)],
    }
    with (
        backend.connect(tmp_path / "one", tenants.POLICY, tenants.tables()) as one,
        backend.connect(tmp_path / "other", tenants.POLICY, tenants.tables(**heavy)) as other,
    ):
        assert assert_private(one, other, "SELECT sum(quantity) FROM lines").status == "answered"


def test_no_two_people_get_one_name(backend, tmp_path):
    long, moment = "x" * MAX_TEXT, dt.datetime(2024, 1, 1)
    texts = [("ab", "c"), ("a", "bc"), ("", "abc"), ("abc", ""), ("1:a", "b"), ("1", ":ab"), ("é", "😀"), ("é", "😁")]
    rows = [(a, b, moment, Decimal("1.50")) for a, b in texts]
    rows += [("ab", "c", moment.replace(microsecond=1), Decimal("1.50")), ("ab", "c", moment, Decimal("1.51"))]
    too_long = [(long, end, moment, Decimal("1.50")) for end in "ab"]
    table = dict(zip("abcd", zip(*rows * 2, *too_long, strict=True), strict=True))
    policy = '[tables.t]\nunit = ["a", "b", "c", "d"]\nmissing_unit = "row"\n'
    with backend.connect(tmp_path, policy, {"t": table}) as db:
        owned, owner = with_owner(Scan("t", {}), db._engine.catalog)
        names = Counter(db._engine.run(keep(owned, [owner])).column(0).to_pylist())
    assert names.pop(None) == len(too_long)
    assert list(names.values()) == [2] * len(rows)

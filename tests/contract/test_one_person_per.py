"""Joins, groups and windows on a key that the policy says is one person's, where that is true and where it is false."""

import pytest

import hushql
from hushql.owner.checking import findings
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

POLICY = """
[tables.sales]
unit = "buyer"
one_person_per = ["ticket", ["shop", "receipt"]]
[tables.returns]
unit = "client"
one_person_per = ["returned_ticket", ["receipt", "shop"]]
"""
GUESTS = POLICY.replace("one_person_per", 'missing_unit = "row"\none_person_per')
SALES = [(ticket % 20, ticket, ticket % 3, ticket // 3, line) for ticket in range(60) for line in range(1 + ticket % 4)]
RETURNS = [(ticket % 20, ticket, ticket % 3, ticket // 3, 2) for ticket in range(0, 60, 7)]
INTRUDER = [(99, ticket, ticket % 3, ticket // 3, 9) for ticket in range(60)]

PAIRS = "SELECT count(*) FROM sales a JOIN sales b ON a.ticket = b.ticket AND a.amount < b.amount"
KEPT = """SELECT count(DISTINCT ticket), sum(amount) FROM sales s
WHERE EXISTS (SELECT 1 FROM sales o WHERE o.ticket = s.ticket AND o.amount <> s.amount)
AND NOT EXISTS (SELECT 1 FROM returns WHERE returned_ticket = ticket)"""
BASKETS = """SELECT sum(n * n) FROM (SELECT count(*) AS n FROM sales JOIN returns USING (shop, receipt)
GROUP BY shop, receipt)"""
OTHERS = [
    PAIRS,
    "SELECT count(*) FROM sales WHERE ticket IN (SELECT returned_ticket FROM returns)",
    "SELECT count(*), count(r.amount) FROM sales LEFT JOIN returns r ON ticket = returned_ticket",
    "SELECT count(*) FROM sales s JOIN returns r ON s.receipt = r.receipt WHERE s.shop = 1 AND r.shop = 1",
    "SELECT sum(n) FROM (SELECT rank() OVER (PARTITION BY ticket ORDER BY amount) AS n FROM sales)",
    "SELECT shop, count(DISTINCT ticket) FROM sales WHERE shop IN (0, 1) GROUP BY shop",
]


def tables(sales=(), returns=()):
    def columns(rows, *names):
        return dict(zip((*names, "shop", "receipt", "amount"), zip(*rows, strict=True), strict=True))

    return {
        "sales": columns([*SALES, *sales], "buyer", "ticket"),
        "returns": columns([*RETURNS, *returns], "client", "returned_ticket"),
    }


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with database.connect(folder, POLICY, tables()) as db, database.plain(folder) as plain:
        yield db, plain


def test_every_engine_gives_plain_sqls_answers_and_keeps_out_a_person_who_breaks_the_key(backend, tmp_path):
    with (
        backend.connect(tmp_path / "one", POLICY, tables()) as one,
        backend.connect(tmp_path / "other", POLICY, tables(INTRUDER, INTRUDER)) as other,
        database.plain(tmp_path / "one") as plain,
    ):
        for sql in (KEPT, BASKETS):
            assert unmatched(one.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])
        assert assert_private(one, other, KEPT).status == "answered"


@pytest.mark.parametrize("sql", OTHERS)
def test_answers_are_plain_sqls(shop, sql):
    db, plain = shop
    assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall()) == ([], [])


@pytest.mark.parametrize(
    ("policy", "added"), [(POLICY, (INTRUDER, INTRUDER)), (GUESTS, ([(None, 3, 0, 1, 9)],))], ids=["person", "guest"]
)
def test_a_false_declaration_leaks_nothing(tmp_path, policy, added):
    with (
        database.connect(tmp_path / "one", policy, tables()) as one,
        database.connect(tmp_path / "other", policy, tables(*added)) as other,
    ):
        for sql in (BASKETS, *OTHERS):
            assert assert_private(one, other, sql).status == "answered"


def test_rows_that_name_nobody_are_kept_apart_with_a_note_but_their_tickets_count_once(tmp_path, shop):
    with database.connect(tmp_path, GUESTS, tables([(None, 100, 0, 100, line) for line in range(3)])) as db:
        result = db.query(PAIRS, 1e9)
        assert result.rows == [list(shop[1].execute(PAIRS).fetchall()[0])]
        assert any("sales.ticket" in note and "names nobody" in note for note in result.notes)
        assert db.query("SELECT count(DISTINCT ticket) FROM sales", 1e9).rows == [[61]]
        assert not any("one person's" in note for note in db.explain("SELECT count(*) FROM sales", 1).notes)


def test_a_person_with_a_huge_ticket_is_left_out_of_a_join_on_it(tmp_path, shop):
    with database.connect(tmp_path, POLICY, tables([(99, 100, 0, 100, line) for line in range(4_000)])) as db:
        assert db.query(PAIRS, 1e9).rows == [list(shop[1].execute(PAIRS).fetchall()[0])]


@pytest.mark.parametrize(
    "rows",
    [
        "sales a JOIN sales b ON a.receipt = b.receipt",
        "sales a JOIN sales b ON a.ticket = b.receipt",
        "sales s JOIN returns r ON s.shop = r.receipt AND s.receipt = r.shop",
        "sales s JOIN returns r ON s.receipt = r.receipt WHERE s.shop = 1 AND r.shop = 2",
        "sales JOIN returns ON ticket = client",
    ],
)
def test_a_join_on_anything_but_a_whole_key_is_refused(shop, rows):
    with pytest.raises(hushql.QueryRefused, match="different people"):
        shop[0].explain(f"SELECT count(*) FROM {rows}", 1)


def test_the_refusal_advises_the_declaration_until_both_tables_have_it(tmp_path):
    with (
        database.connect(tmp_path, POLICY.replace('"returned_ticket", ', ""), tables()) as db,
        pytest.raises(hushql.QueryRefused, match=r"sales.ticket and returns.returned_ticket .* one_person_per"),
    ):
        db.explain(OTHERS[1], 1)


def test_a_unique_key_serves_for_the_other_table(tmp_path, shop):
    policy = POLICY.replace('one_person_per = ["returned_ticket"', 'unique = ["returned_ticket"')
    with database.connect(tmp_path, policy, tables()) as db:
        assert db.query(OTHERS[1], 1e9).rows == shop[0].query(OTHERS[1], 1e9).rows


def test_a_table_without_people_cannot_declare_it(tmp_path):
    with pytest.raises(hushql.PolicyError, match=r"one_person_per.*applies only"):
        database.connect(tmp_path, POLICY.replace('unit = "buyer"', "public = true"), tables())


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ((), set()),
        (([(99, 1, 9, 9, 0)],), {("sales", "with another person's", 3, False)}),
        (([(None, 1, 9, 9, 0)],), {("sales", "with a row that names nobody", 3, True)}),
        (([(1, None, 9, 1, 0), (2, None, 9, 2, 0)],), {("sales", "no value for a `one_person_per` key", 2, True)}),
        (
            ([], [(99, 1, 9, 9, 0)]),
            {("sales", "in returns.returned_ticket", 2, True), ("returns", "in sales.ticket", 1, True)},
        ),
    ],
)
def test_check_reports_the_rows_that_break_it(tmp_path, added, expected):
    with database.connect(tmp_path, GUESTS, tables(*added)) as db:
        found = sorted((each for each in findings(db._engine) if each.count), key=lambda each: each.table)
    assert len(found) == len(expected)
    for each, (table, ending, count, is_warning) in zip(found, sorted(expected), strict=True):
        assert (each.table, each.count, each.is_warning) == (table, count, is_warning)
        assert each.problem.endswith(ending)

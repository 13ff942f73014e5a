"""What a synthetic table keeps, and what is refused. At an epsilon of 1e9 the noise changes no count."""

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql import NoteKind
from tests.support import database
from tests.synthesis import shop

PEOPLE = "SELECT town, plan, age, pay, joined FROM people"


@pytest.fixture(scope="module")
def table(db):
    return db.synthesize(PEOPLE, 1e9)


def test_columns_come_back_in_their_types_with_their_counts_and_relations(table):
    rows, real = table.to_pandas(), pa.table(shop.tables(3_000)["people"]).to_pandas()
    assert table.types == ["text", "text", "integer", "float", "date"]
    assert table.to_arrow().schema.types == [pa.string(), pa.string(), pa.int64(), pa.float64(), pa.date32()]
    assert len(table) == len(rows) == 3_000
    assert (rows.town.value_counts() - real.town.value_counts()).abs().max() < 30
    assert ((rows.plan == "free") == (rows.town == "Ayr")).mean() > 0.99
    assert (rows.groupby("town").age.mean() - real.groupby("town").age.mean()).abs().max() < 1.5
    assert (rows.age.min(), rows.age.max()) == (20, 79)
    assert (rows.pay == 0).mean() == pytest.approx((real.pay == 0).mean(), abs=0.01)
    assert rows.pay.mean() == pytest.approx(real.pay.mean(), rel=0.03)
    assert (rows.pay == rows.pay.round(2)).all()
    assert date(2019, 12, 1) < rows.joined.min() < rows.joined.max() < date(2022, 1, 1)


def test_the_notes_name_the_relations_that_were_kept(table):
    assert any({"town", "age"} <= set(each) for each in table.relations)
    assert all(" with ".join(each) in table.notes[0] for each in table.relations)
    assert "Any other relation is not in the data" in table.notes[0]


def test_it_is_one_charge_with_no_delta_and_more_rows_are_free(db, table):
    before = db.budget().epsilon.spent
    made = db.synthesize("SELECT plan FROM people", "0.3", rows=7)
    assert (len(made.rows), made.epsilon, made.delta) == (7, 0.3, 0)
    assert db.answer(made.id).rows == made.rows
    stored = db.answer(table.id)
    assert stored.to_arrow().equals(table.to_arrow())
    assert not stored.sample().to_arrow().equals(table.to_arrow())
    assert stored.sample(rows=12).to_arrow().num_rows == 12
    assert db.budget().epsilon.spent - before == Decimal("0.3")


def test_joins_summaries_and_people_with_many_rows(db):
    orders = db.synthesize("SELECT name, price FROM orders JOIN people ON person = id JOIN towns USING (town)", 1e9)
    rows = orders.to_pandas()
    assert (len(rows), set(rows.name), orders.types[1]) == (6_000, {"north", "south"}, "decimal(8,2)")
    assert (rows.price == Decimal("9.99")).mean() == pytest.approx(0.5, abs=0.01)
    assert orders.has_note(NoteKind.BOUND)
    summary = "SELECT count(*) AS n, min(age) > (SELECT avg(age) FROM people) AS old FROM people, orders"
    people = db.synthesize(f"{summary} WHERE person = id GROUP BY id", 1e9).to_pandas()
    assert people.n.value_counts().to_dict() == pytest.approx({1: 1_000, 2: 1_000, 3: 1_000}, abs=5)
    assert people.old.mean() == pytest.approx(0.5, abs=0.05)


def test_a_value_of_one_person_becomes_other(tmp_path):
    """The value would be discovered with a chance far under 1e-6, and Ayr missed with less."""
    towns = {"town": ["Ayr"] * 4_000 + [f"hamlet {each}" for each in range(2_000)]}
    with database.connect(tmp_path, "[tables.t]\nrow_level = true", {"t": towns}) as db:
        table = db.synthesize("SELECT town FROM t", 2)
    assert {town for (town,) in table.rows} - {None} == {"Ayr", "other"}
    assert any("'other' in town" in note for note in table.notes)


def test_odd_types_and_values_are_kept_or_do_no_harm(tmp_path):
    columns = {
        "flag": [True, False, None, True] * 50,
        "huge": [2**63 - 1, -(2**63), 0, 1] * 50,
        "odd": [np.nan, np.inf, 1e308, -1e-308] * 50,
        "last": [date.max, date.min, date(2024, 2, 29), None] * 50,
        "nothing": pa.nulls(200, pa.int64()),
    }
    with database.connect(tmp_path, "[tables.t]\nrow_level = true", {"t": columns}) as db:
        table = db.synthesize("SELECT *, TIME '08:30' AS opens, INTERVAL 2 DAY AS wait FROM t", 1e9)
        assert db.synthesize("SELECT flag, odd FROM t WHERE huge = 7", 1e9).rows == []
        assert db.synthesize("SELECT flag, odd, last FROM t", "0.001", rows=3).to_arrow().num_rows == 3
    found = {name: set(values) for name, values in table.to_arrow().to_pydict().items()}
    assert (found["flag"], found["last"], found["nothing"]) == ({True, False, None}, set(columns["last"]), {None})
    assert (found["opens"], found["wait"]) == ({time(8, 30)}, {timedelta(2)})
    assert {0, 1} < found["huge"] and max(found["huge"]) > 2**62


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT * FROM people", "identifiers.*: id"),
        ("SELECT CAST(person AS TEXT) AS buyer, number FROM orders", "identifiers.*: buyer, number"),
        ("SELECT max(number) AS latest FROM orders GROUP BY person", "identifiers.*: latest"),
        ("SELECT age, email FROM people", "free text.*: email"),
        ('SELECT town AS "InvoiceNo", age AS user_id FROM people', "look like identifiers.*: InvoiceNo, user_id"),
        ("SELECT town, count(*) FROM people GROUP BY town", "stands for many people"),
        ("SELECT DISTINCT town FROM people", "stands for many people"),
        ("SELECT age FROM people LIMIT 5", "no ORDER BY or LIMIT"),
        ("SELECT age FROM people ORDER BY age", "no ORDER BY or LIMIT"),
        ("SELECT name FROM towns", "only public tables"),
        ("SELECT age, pay AS AGE FROM people", "two columns are named age"),
        ("SELECT a.age FROM people a JOIN people b USING (town)", "different people"),
        (f"SELECT {', '.join(f'age AS a{i}' for i in range(41))} FROM people", "limit of 40"),
    ],
)
def test_a_refusal_is_free(db, sql, reason):
    before = db.budget().epsilon.spent
    with pytest.raises(hushql.QueryRefused, match=reason):
        db.synthesize(sql, 1)
    assert db.budget().epsilon.spent == before


@pytest.mark.parametrize(("epsilon", "rows"), [(1, 0), (1, -1), (1, 2.5), (1, True), (1, 10**9), (1e-5, 5), (None, 5)])
def test_a_bad_argument_is_free(db, epsilon, rows):
    before = db.budget().epsilon.spent
    with pytest.raises(hushql.Error, match=r"rows must be|epsilon"):
        db.synthesize(PEOPLE, epsilon, rows)
    assert db.budget().epsilon.spent == before


def test_files_hold_the_rows_and_no_formula(table, tmp_path):
    table.save(tmp_path / "rows.parquet")
    table.save(tmp_path / "rows.csv")
    assert pq.read_table(tmp_path / "rows.parquet").equals(table.to_arrow())
    text = (tmp_path / "rows.csv").read_text()
    assert text.startswith("town,plan,age,pay,joined\n") and ",'=paid," in text and ",=paid" not in text


def test_evaluate_compares_a_table_its_id_or_its_file(db, table, tmp_path):
    table.save(tmp_path / "rows.csv")
    found = [db.evaluate(PEOPLE, synthetic=each) for each in (table, table.id, tmp_path / "rows.csv")]
    assert len({each.tables[0].two_way for each in found}) == 1
    pair = next(each for each in found[0].pair_records() if each["columns"] == ["town", "plan"])
    # Shuffled apart, 2/9 of the rows are in each of the two kinds of cell that the real rows leave empty.
    assert (pair["distance"] < 0.02, pair["unrelated"]) == (True, pytest.approx(4 / 9, abs=0.03))
    assert "not private" in found[0].notes[0] and "two-way" in str(found[0])
    assert len(found[0].plot().to_dict()["vconcat"][0]["concat"]) == 5
    with pytest.raises(hushql.Error, match="the query that it was made from"):
        db.evaluate("SELECT town FROM people", synthetic=table)


def test_evaluate_makes_uncharged_tables_for_a_row_level_query(db):
    before = db.budget().epsilon.spent
    found = db.evaluate("SELECT town, plan FROM people", [0.01, 1e9]).to_dict()
    assert [each["epsilon"] for each in found["tables"]] == [0.01, 1e9]
    assert found["tables"][1]["two_way"] < 0.01
    assert db.budget().epsilon.spent == before

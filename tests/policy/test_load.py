"""What an owner gets from a policy that is right."""

import codecs
from datetime import date, datetime
from decimal import Decimal

import pytest

from hushql.algebra import types
from hushql.policy import ColumnPolicy, Key, Link, Table, TableKey, load

HEAD = "version = 1\nbudget.epsilon = 1\n"

SHOP = """
version = 1

[budget]
epsilon = 0.30000000000000000000000000000001
delta = 1e-6

[tables.Customer]
path = "data/Café.parquet"
unit = "ID"

[tables.orders]
path = "/data/orders/*.parquet"
belongs_to = { Customer_ID = "CUSTOMER.Id" }
unique = ["Order_ID", ["Day", "Till"]]
missing_unit = "row"
columns.Status.values = ["F", "f"]

[tables.items]
belongs_to = { order_id = "orders.order_id" }
columns.price = { type = "DECIMAL(12, 2)", min = 0, max = 99.5, max_frequency = 7 }
columns.sold = { min = 2020-01-01, max = 2020-01-01T12:00:00 }
columns.maker.values = "Makers.Name"

[tables.makers]
public = true
"""


@pytest.fixture
def policy_of(tmp_path):
    def policy_of(text):
        path = tmp_path / "hushql.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load(path)

    return policy_of


def test_tables_come_back_with_lower_case_names_and_absolute_paths(policy_of, tmp_path):
    assert policy_of(SHOP).tables == {
        "customer": Table("customer", path=str(tmp_path / "data/Café.parquet"), unit=("id",)),
        "orders": Table(
            "orders",
            path="/data/orders/*.parquet",
            link=Link(("customer_id",), TableKey("customer", ("id",))),
            unique=(("order_id",), ("day", "till")),
            missing_unit="row",
            columns={"status": ColumnPolicy(values=("F", "f"))},
        ),
        "items": Table(
            "items",
            link=Link(("order_id",), TableKey("orders", ("order_id",))),
            columns={
                "price": ColumnPolicy(types.decimal(12, 2), min=0, max=99.5, max_frequency=7),
                "sold": ColumnPolicy(min=date(2020, 1, 1), max=datetime(2020, 1, 1, 12)),
                "maker": ColumnPolicy(values=Key("makers", "name")),
            },
        ),
        "makers": Table("makers", public=True),
    }


def test_the_budget_keeps_every_digit(policy_of):
    policy = policy_of(SHOP)
    assert policy.epsilon == Decimal("0.30000000000000000000000000000001")
    assert policy.delta == Decimal("0.000001")


def test_the_defaults_are_pure_privacy_and_a_ledger_beside_the_policy(policy_of, tmp_path):
    policy = policy_of(HEAD + "tables.t.row_level = true")
    assert (policy.delta, policy.ledger, policy.source.file) == (0, tmp_path / "hushql.ledger", None)


def test_a_symbolic_link_to_the_policy_shares_its_ledger(policy_of, tmp_path, monkeypatch):
    policy = policy_of(SHOP)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/link.toml").symlink_to(tmp_path / "hushql.toml")
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert load("link.toml").ledger == policy.ledger


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_a_file_saved_on_windows_reads_the_same(policy_of, mark, encoding):
    assert policy_of(mark + SHOP.replace("\n", "\r\n").encode(encoding)) == policy_of(SHOP)


@pytest.mark.parametrize(
    ("url", "file"),
    [
        ("duckdb:///Shop.duckdb", "Shop.duckdb"),
        ("duckdb:////data/shop.duckdb", "/data/shop.duckdb"),
        ("duckdb:///${SHOP}.duckdb", "north.duckdb"),
    ],
)
def test_a_source_names_a_duckdb_file(policy_of, tmp_path, monkeypatch, url, file):
    monkeypatch.setenv("SHOP", "north")
    assert policy_of(f'{HEAD}source.url = "{url}"\ntables.t.public = true').source.file == tmp_path / file


def test_tables_without_a_path_are_in_the_source(policy_of):
    policy = policy_of(f"""{HEAD}
        source.url = "duckdb:///shop.duckdb"
        tables.a = {{ public = true }}
        tables.b = {{ public = true, name = "sales.B" }}
        tables.c = {{ public = true, path = "c.csv" }}""")
    assert [table.source_name for table in policy.tables.values()] == ["a", "sales.B", None]


def test_a_link_may_lead_to_a_row_level_table_and_names_may_hold_dots(policy_of):
    policy = policy_of(f"""{HEAD}
        tables.survey.public = true
        tables."survey.2024" = {{ row_level = true, unique = ["form.no"] }}
        tables.answers.belongs_to.form = "survey.2024.form.no"
        """)
    assert policy.tables["answers"].link.pairs == {"form": Key("survey.2024", "form.no")}

"""Where nothing is declared, `init` guesses and says so, and it and `check` warn of people who are not protected."""

import csv
import io
import json
import tomllib
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest

from hushql.engines import Statement
from tests.support import tenants

IDS = list(range(1, 31))
SHIFTED = IDS[1:] + IDS[:1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(**tables):
    for name, columns in tables.items():
        pyarrow.csv.write_csv(pa.table(columns), f"{name}.csv")


def written():
    return tomllib.loads(Path("hushql.toml").read_text())["tables"]


def test_keys_of_several_columns_are_guessed_and_marked(run):
    save(**tenants.tables())
    done = run("init", ".", "--unit", "users.tenant_id,id")
    assert written()["orders"]["belongs_to"] == {"tenant_id": "users.tenant_id", "user_id": "users.id"}
    assert written()["lines"]["belongs_to"] == {"tenant_id": "orders.tenant_id", "order_id": "orders.id"}
    lines = Path("hushql.toml").read_text().splitlines()
    assert ["# a guess" in line for line in lines if line.startswith(("belongs_to", "unique"))] == [True] * 4
    assert "lines.(tenant_id, order_id) links to orders.(tenant_id, id)" in done.out
    assert run("check").out.strip() == "No problem found."


def test_an_id_that_repeats_among_people_gets_a_note(run):
    save(**tenants.tables())
    assert "--unit users.tenant_id,id" in run("init", ".", "--unit", "users.id").err


@pytest.mark.parametrize("spelt", [int, "k{}".format])
def test_values_do_not_make_a_link_that_names_contradict(run, spelt):
    ids = list(map(spelt, IDS))
    save(orders={"id": ids * 2, "user_id": ids * 2}, lines={"order_id": ids})
    run("init", ".", "--unit", "orders.user_id")
    assert list(written()) == ["orders"]


@pytest.mark.parametrize(
    ("tables", "unit", "named"),
    [
        ({"users": {"id": IDS}, "orders": {"buyer_id": IDS, "seller_id": SHIFTED}}, "users.id", ["orders.seller_id"]),
        ({"orders": {"buyer_id": IDS, "SellerID": [901, 902] * 15}}, "buyer_id", ["orders.SellerID"]),
        ({"orders": {"buyer_id": IDS, "seller_id": [i + 900 for i in IDS]}}, "buyer_id", ["orders.seller_id"]),
        ({"mail": {"sender": IDS * 2, "receiver": SHIFTED * 2}}, "sender", ["mail.receiver"]),
        ({"edges": {"src": IDS, "dst": SHIFTED}}, "src", ["edges.dst"]),
        ({"staff": {"id": IDS, "manager_id": [1] * 30}}, "id", ["staff.manager_id"]),
        ({"users": {"id": IDS, "referred_by": SHIFTED}}, "id", ["users.referred_by"]),
        (
            {
                "users": {"id": IDS},
                "posts": {"id": IDS, "user_id": IDS},
                "likes": {"user_id": IDS * 2, "post_id": SHIFTED * 2},
            },
            "users.id",
            ["likes.post_id"],
        ),
        # Here each column only repeats who the owner is, or names nobody.
        (
            {
                "users": {"id": IDS, "customer_no": [i + 500 for i in IDS], "is_seller": [0, 1] * 15, "age": SHIFTED},
                "orders": {"id": IDS, "user_id": SHIFTED, "referrer": ["a.com", "b.com", "c.com"] * 10},
                "lines": {"order_id": IDS * 2, "user_id": SHIFTED * 2},
            },
            "users.id",
            [],
        ),
    ],
)
def test_a_second_column_that_names_people_is_a_warning(run, tables, unit, named):
    save(**tables)
    drafted, done = run("init", ".", "--unit", unit), run("check", "--format", "json")
    assert [line.split()[1] for line in drafted.err.splitlines() if line.startswith("Warning")] == named
    assert [f"{each['table']}.{each['column']}" for each in json.loads(done.out)["warnings"]] == named
    assert done.status == 0


def test_a_warning_says_who_is_protected_in_every_format(run):
    save(users={"id": IDS}, orders={"seller_id": SHIFTED, "buyer_id": IDS})
    run("init", ".", "--unit", "users.id")
    assert "# Warning: orders.seller_id" in Path("hushql.toml").read_text()
    shown, [row] = run("check").out, csv.DictReader(io.StringIO(run("check", "--format", "csv").out))
    assert all(words in shown for words in ("Warning: orders.seller_id", "not protected", "buyer_id", "No problem"))
    assert (row["column"], row["is_warning"].lower()) == ("seller_id", "true")


def test_one_damaged_file_is_left_out_with_its_cause(run):
    save(users={"id": IDS})
    Path("orders.parquet").write_bytes(b"PAR1 and no more")
    done = run("init", ".", "--unit", "users.id")
    assert (done.status, list(written())) == (0, ["users"])
    assert ("orders is left out, because it cannot be read" in done.err, ".log" in done.err) == (True, False)


def test_a_failure_after_the_tables_are_opened_gives_the_logged_cause(run, monkeypatch):
    save(users={"id": IDS})
    broken = Statement("SELECT error('the disk is gone')", (), {})
    monkeypatch.setattr("hushql.engines.duckdb.engine.render", lambda *_: broken)
    done = run("init", ".", "--unit", "users.id")
    assert (done.status, "the disk is gone. Nothing was written." in done.err, ".log" in done.err) == (2, True, False)


def test_a_mistake_that_happens_to_name_the_log_keeps_its_message(run):
    save(users={"id": IDS})
    assert "--unit ledger.log is not a column" in run("init", ".", "--unit", "ledger.log").err

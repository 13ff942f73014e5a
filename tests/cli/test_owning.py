import csv
import json
import os
import pty
import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import pytest

from benchmarks.data import adult_file, retail_folder

FILES = {
    "Customers.csv": "id,name\n" + "".join(f"{i},person {i}\n" for i in range(1, 21)),
    "orders.csv": "id,customer_id,shop_id\n" + "".join(f"{i},{1 + i % 20},{1 + i % 2}\n" for i in range(1, 41)),
    "order items.csv": "order_id,price\n" + "".join(f"{1 + i % 40},{i}.5\n" for i in range(80)),
    "shops.csv": "id,town\n1,Ayr\n2,Ely\n",
    "README.txt": "These are our sales.\n",
}
ADULT = "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,sex,"
ADULT += "capital-gain,capital-loss,hours-per-week,native-country,income"


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name, text in FILES.items():
        Path("data", name).write_text(text)


def tables():
    return tomllib.loads(Path("hushql.toml").read_text(encoding="utf-8"))["tables"]


def answer(run, sql):
    done = run("query", sql, "--epsilon", 1e9, "--format", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)["rows"]


def test_two_commands_lead_from_a_folder_to_an_answer(run):
    done = run("init", "data", "--unit", "customers.id", "--epsilon", "1e10")
    assert (done.status, "No link leads from shops" in done.out) == (0, True)
    assert {name: each.get("belongs_to") for name, each in tables().items()} == {
        "customers": None,
        "orders": {"customer_id": "customers.id"},
        "order_items": {"order_id": "orders.id"},
    }
    assert tables()["orders"]["path"] == "data/orders.csv"
    assert answer(run, "SELECT count(*) FROM order_items i JOIN orders o ON i.order_id = o.id") == [[80]]
    assert run("check").status == 0


@pytest.mark.parametrize("given", [".", "parts/*.csv"])
def test_brackets_in_the_policys_folder_are_no_part_of_a_glob(run, monkeypatch, given):
    Path("sales [2024]/parts").mkdir(parents=True)
    monkeypatch.chdir("sales [2024]")
    for name in ("parts/a.csv", "parts/b.csv", "lone [1].csv"):
        Path(name).write_text("price\n1\n2\n")
    done = run("init", given, "lone [1].csv", "--row-level", "--epsilon", "1e10")
    assert done.status == 0, done.err
    assert {name: each["path"] for name, each in tables().items()} == {"parts": "parts/*.csv", "lone_1": "lone [1].csv"}
    assert run("explain", "SELECT sum(price) FROM parts", "--epsilon", 1).status == 0


def test_a_table_is_public_only_on_the_owners_word(run):
    run("init", "data", "--unit", "customers.id", "--public", "shops")
    assert [name for name, each in tables().items() if each.get("public")] == ["shops"]


def test_without_a_unit_the_likely_columns_are_listed(run):
    done = run("init", "data")
    assert (done.status, Path("hushql.toml").exists()) == (2, False)
    assert [line.split()[1] for line in done.err.splitlines()[1:-1]] == ["customers.id", "orders.customer_id"]


def test_row_level_warns_of_people_who_repeat(run):
    assert "orders.customer_id looks like a person" in run("init", "data/orders.csv", "--row-level").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("data", "--unit", "id"), "several tables"),
        (("data", "--unit", "customers.idd"), "Did you mean customers.id"),
        (("data", "--unit", "customers.id", "--public", "customers"), "cannot be public"),
        (("data", "--row-level", "--policy", "data/shops.csv"), "not overwritten"),
        (("nowhere.csv", "--row-level"), "No file matches"),
        (("data", "--row-level", "--epsilon", "0"), "epsilon must be"),
    ],
)
def test_a_mistake_writes_nothing(run, arguments, message):
    done = run("init", *arguments)
    assert (done.status, message in done.err, Path("hushql.toml").exists()) == (2, True, False)
    assert Path("data/shops.csv").read_text() == FILES["shops.csv"]


def test_hostile_text_stays_text(run):
    name, value = "a\"; DROP TABLE t;-- \x1b[2J\\ '", "=cmd()<script>\x1b[31m';--"
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows([["id", name], *([i or "x\x1b", value] for i in range(30))])
    column = '"' + name.replace('"', '""') + '"'
    outputs = [run("init", "t.csv", "--unit", "id", "--epsilon", "1e10"), run("check")]
    assert answer(run, f"SELECT {column}, count(*) FROM t GROUP BY 1") == [[value, 29]]
    outputs.append(run("query", f"SELECT {column}, count(*) FROM t GROUP BY 1", "--epsilon", 1e9, "--format", "csv"))
    assert outputs[-1].out.splitlines()[1].startswith("'=cmd()")
    assert not any("\x1b" in each.out + each.err for each in outputs)
    assert "\x1b" not in Path("hushql.toml").read_text()


def test_check_counts_each_kind_of_problem(run):
    Path("people.csv").write_text('id,age,town\n1,30,Ayr\n1,200,Ayr\n2,old,Ayr\n,-1,Rome\n3,n/a,\n4\n5,"6\n')
    Path("visits.csv").write_text("who,day\n1,2024-01-01\n9,2030-01-01\n")
    Path("hushql.toml").write_text(
        'version = 1\nbudget.epsilon = 1\n[tables.people]\npath = "people.csv"\nunit = "id"\nunique = ["id"]\n'
        'columns.age = { type = "integer", min = 0, max = 120 }\n'
        'columns.town = { values = ["Ayr"], max_frequency = 1 }\n'
        '[tables.visits]\npath = "visits.csv"\nbelongs_to = { who = "people.id" }\n'
        'columns.day = { type = "date", max = 2025-01-01 }\n'
    )
    done, table = run("check", "--format", "json"), run("check")
    found = json.loads(done.out)["problems"]
    assert [(each["problem"], each["count"], each["example"]) for each in found] == [
        ("malformed rows", 2, '5,"6'),
        ("rows that share a unique key", 2, "1"),
        ("rows with no owner", 1, "-1, Rome"),
        ("values that are not integer", 1, "old"),
        ("rows beyond `min`", 1, "-1"),
        ("rows beyond `max`", 1, "200"),
        ("rows outside `values`", 1, "Rome"),
        ("rows past `max_frequency`", 2, "Ayr"),
        ("links to no row of people.id", 1, "9"),
        ("rows beyond `max`", 1, "2030-01-01"),
    ]
    assert (done.status, table.out.count("Fix: "), "owner only" in table.err) == (1, len(found), True)
    assert not Path("hushql.ledger").exists()


@pytest.mark.skipif(not adult_file(), reason="HUSHQL_DATA does not name a folder with adult/adult.data in it")
def test_adult_as_uci_ships_it(run):
    run("init", adult_file(), adult_file().with_suffix(".test"), "--row-level", "--names", ADULT, "--epsilon", "1e10")
    assert answer(run, "SELECT count(*), count(workclass) FROM adult_data") == [[32_561, 30_725]]
    assert answer(run, "SELECT count(*) FROM adult_test WHERE age > 0 AND sex IN ('Male', 'Female')") == [[16_281]]


@pytest.mark.skipif(not retail_folder(), reason="HUSHQL_DATA does not name a folder with online-retail in it")
def test_online_retail_as_a_spreadsheet_exports_it(run):
    rows = f"FROM '{retail_folder() / 'online_retail.parquet'}' WHERE InvoiceDate < '2011-01-15'"
    duckdb.sql(f"COPY ({rows}) TO 'Online Retail.csv' (TIMESTAMPFORMAT '%-m/%-d/%Y %-H:%M')")
    run("init", "Online Retail.csv", "--unit", "Online Retail.CustomerID", "--epsilon", "1e10")
    totals = "SELECT sum(Quantity * UnitPrice), sum(day(InvoiceDate)), count(InvoiceNo) FROM"
    wanted = duckdb.sql(f"{totals} ({rows}) WHERE CustomerID IS NOT NULL").fetchall()[0]
    assert answer(run, f"{totals} online_retail")[0] == pytest.approx(wanted, rel=1e-4)


def test_long_work_shows_progress_on_a_terminal_and_short_work_does_not():
    ours, theirs = pty.openpty()
    code = (
        "import time, hushql.display.progress as p\nwith p.progress('Quick'): pass\np.DELAY = 0\n"
        "with p.progress('Outer'), p.progress('Inner', 2) as advance: advance(1); time.sleep(1)"
    )
    subprocess.run([sys.executable, "-c", code], stderr=theirs, check=True, env={**os.environ, "TERM": "xterm"})
    shown = os.read(ours, 1 << 16).decode()
    assert ["Quick" in shown, "Outer" in shown, "50%" in shown] == [False, True, True]

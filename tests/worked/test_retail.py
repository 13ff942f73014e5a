from datetime import datetime
from importlib import import_module

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support.archives import workbook, zipped

files, questions, shop, textbook = (
    import_module(f"examples.online-retail.{name}") for name in ("files", "questions", "shop", "textbook")
)
HEADER = ["InvoiceNo", "StockCode", "Description", "Quantity", "InvoiceDate", "UnitPrice", "CustomerID", "Country"]
DAY = datetime(2010, 12, 1, 8, 26)
# Product p has 70 - 5p customers, and a line with no customer holds a product of its own.
ROWS = [
    [customer, p, f"P{p:02}", 1, DAY, 2.5, customer, "UK" if customer % 4 else "EIRE"]
    for customer in range(70)
    for p in range(14)
    if customer < 70 - 5 * p
] + [[999, 99, "UNOWNED", 1000, DAY, 2.5, None, "UK"]]


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    path = tmp_path_factory.mktemp("retail") / "lines.xlsx"
    path.write_bytes(workbook([HEADER, *ROWS]))
    return files.read(path)


@pytest.fixture(scope="module")
def opened(lines):
    with shop.opened(lines) as found:
        yield found


def test_a_workbook_its_zip_and_parquet_read_alike(tmp_path):
    midnight = datetime(2011, 1, 2)
    rows = [
        [536365, "85123A", "MUG ", 6, DAY, 2.55, 17850, "UK"],
        ["C536379", 71053, None, -1, midnight, 3, None, "UK"],
    ]
    book = workbook([HEADER, *rows])
    (tmp_path / "a.xlsx").write_bytes(book)
    (tmp_path / "a.zip").write_bytes(zipped({files.MEMBER: book}))
    found = files.read(tmp_path / "a.xlsx")
    assert [list(row.values()) for row in found.to_pylist()] == [
        ["536365", "85123A", "MUG ", 6, DAY, 2.55, 17850, "UK"],
        ["C536379", "71053", None, -1, midnight, 3.0, None, "UK"],
    ]
    pq.write_table(found, tmp_path / "a.parquet")
    assert files.read(tmp_path / "a.zip") == files.read(tmp_path / "a.parquet") == found


def test_the_first_lines_keep_the_whole_catalogue(lines):
    with shop.opened(lines, first=3) as part:
        assert part.plain.execute("SELECT Description FROM retail").fetchall() == [("P00",), ("P01",), ("P02",)]
        assert len(part.products) == 15


def test_the_example_runs_from_a_download(run, host, tmp_path):
    host.body = zipped({files.MEMBER: workbook([HEADER, *ROWS])})
    status, output, _ = run("online-retail", "--runs", 1)
    rows = [line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("| ")]
    scores = [[float(each) for each in row[2:]] for row in rows if row[0] != "Question"]
    assert status == 0
    assert np.isfinite(scores).sum() == 2 * 5 * 4
    assert "stand in for a public catalogue" in output
    pictures = {each.stem for each in (tmp_path / "out").glob("*.png")}
    assert pictures == {"scores", "top_products", "product_by_country"}


@pytest.mark.parametrize(
    ("kind", "arguments", "perfect"),
    [
        ("MeanOrder", [], 0),
        ("TopProducts", [], 10),
        ("TopProducts", [True], 10),
        ("PopularProducts", [42], 0),
        ("ProductByCountry", [], 0),
    ],
)
def test_both_routes_score_perfectly_with_next_to_no_noise(opened, monkeypatch, kind, arguments, perfect):
    """False alarms: under 1e-9. The tolerance is over 30 times the noise's scale."""
    monkeypatch.setattr(questions, "EPSILON", 1e9)
    question = getattr(questions, kind)(opened, *arguments)
    assert [question.hushql_score(1), question.textbook_score(100, 1)] == pytest.approx([perfect] * 2, abs=1e-3)


def test_wrong_answers_score_as_described(opened):
    assert questions.MeanOrder(opened).score(2.5 * 525 / 70 * 1.5) == pytest.approx(0.5)
    assert questions.TopProducts(opened).score(np.arange(3, 13)) == 7
    assert questions.PopularProducts(opened, 60).score(np.array([1, 2, 3])) == 3
    table = questions.ProductByCountry(opened)
    assert [table.score(table.truth * factor) for factor in (0, 3)] == [1, 2]


def test_the_textbook_keeps_b_rows_of_each_customer_and_caps_values():
    """False alarms: under 1e-9. The tolerance is over 30 times the noise's scale."""
    route, customers = textbook.Textbook(2, 1e12), np.array([7, 8, 7, 7, 9, 7, 9])
    assert route.counts(customers, customers - 7, 4) == pytest.approx([2, 1, 2, 0], abs=1e-6)
    assert route.mean(customers, np.where(customers == 8, 500.0, 10.0), 60) == pytest.approx(20)


def test_the_textbook_noise_has_the_scale_b_over_epsilon():
    """False alarms: under 1e-9. An empty cell, cut off at zero, averages half the scale; 0.3 is 11 standard errors."""
    nobody = np.array([], int)
    assert textbook.Textbook(5, 0.5).counts(nobody, nobody, 100_000).mean() == pytest.approx(5, abs=0.3)

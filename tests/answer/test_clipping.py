"""When an answer warns of clipping. Every noisy step takes its likeliest outcome, so nothing is left to chance."""

import numpy as np
import pytest

from hushql.core.mechanisms import noise
from tests.support import database

POLICY = """
[tables.sales]
unit = "buyer"
columns.shop = { min = 0, max = 3 }
[tables.visits]
unit = "buyer"
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    ids = np.arange(5000)
    sales = {"buyer": ids, "shop": ids % 4, "heavy": 1e6 / (1 + ids) ** 0.8, "even": 1.0 + ids % 100}
    visitors = np.repeat(ids, 1 + 3000 // (1 + ids))
    pages = np.arange(len(visitors))
    visits = {"buyer": visitors, "page": pages, "site": (visitors * 2 + pages % 2) % 9000}
    with database.connect(tmp_path_factory.mktemp("clipping"), POLICY, {"sales": sales, "visits": visits}) as opened:
        yield opened


@pytest.fixture(autouse=True)
def likeliest(monkeypatch):
    monkeypatch.setattr(noise.NoisyMax, "draw", lambda step: step.scores.index(max(step.scores)))
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: list(step.values))


def warnings(db, sql, epsilon=1):
    return [note for note in db.query(sql, epsilon).notes if note.startswith("Clipping the heaviest people")]


@pytest.mark.parametrize(
    ("sql", "way"),
    [
        ("SELECT sum(heavy) FROM sales", "low"),
        ("SELECT sum(-heavy) FROM sales", "high"),
        ("SELECT shop, sum(heavy) FROM sales GROUP BY shop", "low"),
        ("SELECT count(*) FROM visits", "low"),
        ("SELECT count(DISTINCT page) FROM visits", "low"),
    ],
)
def test_a_heavy_tail_is_warned_of_with_its_direction(db, sql, way):
    [note] = warnings(db, sql)
    assert f"too {way}," in note


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(even) FROM sales",
        "SELECT sum(even) FROM sales WHERE buyer < 500",
        "SELECT count(*) FROM sales WHERE buyer < 100",
        "SELECT shop, count(*) FROM sales GROUP BY shop",
        "SELECT count(DISTINCT site) FROM visits",
    ],
)
def test_even_contributions_bring_no_warning(db, sql):
    assert not warnings(db, sql)


def test_only_the_total_that_was_clipped_is_named(db):
    [note] = warnings(db, "SELECT sum(even), sum(heavy) FROM sales")
    assert "sum(heavy)" in note


def test_with_ample_epsilon_a_heavy_tail_brings_no_warning(db):
    assert not warnings(db, "SELECT sum(heavy) FROM sales", 1e9)

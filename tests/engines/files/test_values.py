import random
from datetime import date, datetime
from decimal import Decimal
from itertools import product

import duckdb
import pytest

from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TIMESTAMP, decimal
from hushql.engines.files import quoting
from hushql.engines.files.values import parsed, tidied


def read(values, sql):
    return [each for (each,) in duckdb.execute(f"SELECT {sql} FROM unnest(?) t(x)", [list(values)]).fetchall()]


@pytest.mark.parametrize(
    ("kind", "spelling", "wanted"),
    [
        (INTEGER, None, {"7": 7, " +7 ": 7, "7.0": 7, "(7)": -7, "7-": -7, "7.5": None, "0x10": None, "9" * 20: None}),
        (FLOAT, None, {"\u22121.5": -1.5, "1e3": 1000, "1,200": None, "inf": None, "nan": None, "1e999": None}),
        (FLOAT, "1.234,5 €", {"1.200 €": 1200, "1,2": 1.2, "1.2": None, "0.200": None, "$1": None}),
        (INTEGER, "1.234,5", {"1.000": 1000, "1,000": 1, "12": 12}),
        (decimal(5, 2), "1,234.5", {"1.25": Decimal("1.25"), "1,234.5": None}),
        (BOOLEAN, None, {"TRUE": True, " no": False, "perhaps": None}),
        (
            DATE,
            None,
            {"2024/01/31": date(2024, 1, 31), "01/02/25": None, "0001-02-03": date(1, 2, 3), "infinity": None},
        ),
        (
            TIMESTAMP,
            "%d/%m/%Y",
            {"1/2/2025 3:04 PM": datetime(2025, 2, 1, 15, 4), "2025-01-02": datetime(2025, 1, 2), "1/2/25": None},
        ),
    ],
)
def test_a_value_parses_or_is_null(kind, spelling, wanted):
    assert read(wanted, parsed("x", kind, spelling)) == list(wanted.values())


@pytest.mark.parametrize(
    ("kind", "spelling"),
    [(INTEGER, "1'234.5"), (FLOAT, "(1 234,5"), *product((DATE, TIMESTAMP), ("%m-%d-%y", "%d %B %Y", None))],
)
def test_no_text_makes_parsing_fail(kind, spelling):
    rng, bits = random.Random(0), [*"0123456789-/:., e()é\0", "99999", "May", "epoch", "infinity", "-", "+01", "(BC)"]
    texts = ["".join(rng.choices(bits, k=rng.randint(0, 9))) for _ in range(3000)]
    texts += [f"{year}-01-01{era}" for year in (9999, 294247, 300000, 5877641, 5881580) for era in ("", " (BC)")]
    together = read(texts, parsed("x", kind, spelling))
    assert together[:20] == [read([each], parsed("x", kind, spelling))[0] for each in texts[:20]]


def test_text_is_tidied():
    assert read(["a", " a\t", "a\t", "e\u0301", "\u00a0", "~"], tidied("x")) == ["a", "a", "a", "é", None, "~"]
    assert read(["\0é", " bob\0é "], tidied("x")) == ["\0é", "bob\0é"]


def test_the_quick_test_of_quotes_passes_nothing_that_the_full_one_would_cut(tmp_path):
    rng, passed = random.Random(0), 0
    for _ in range(1500):
        text = "".join(rng.choices(['"', '"', ",", "a", " ", "\n", "\r", "\ufeff"], k=rng.randint(1, 9))).encode()
        (tmp_path / "t").write_bytes(text)
        if quoting._survey(str(tmp_path / "t"), 0, ",", 2)[0] is None:
            passed += b'"' in text
            assert not list(quoting._unusual_rows(text, 0, ",", multiline=True)), text
    assert passed > 10

"""Columns that look like identifiers are pointed out, and measurements are not."""

import random
import uuid
from datetime import date, timedelta

import pyarrow as pa
import pytest

from hushql.anonymity import anonymize, risk

ROWS = range(300)
PICK = random.Random(0)
REPEATED = [1000 + 37 * (n % 60) for n in ROWS]


def table(**columns):
    return pa.table({"town": ["Ayr", "Ely"] * 150, **columns})


def notes(data, **options):
    return " ".join(anonymize(data, "town", 2, **options).notes)


@pytest.mark.parametrize(
    ("name", "values", "could_be_unit"),
    [
        *((name, REPEATED, True) for name in ("CustomerID", "user_id", "PATIENTNO", "o_custkey", "Member No.", "id")),
        *((name, REPEATED, True) for name in ("InvoiceNo", "E-mail", "home_phone", "SSN", "customer", "full name")),
        ("first_name", ["Ann", "Bo", "Li"] * 100, False),
        ("x", [f"p{n}@example.org" for n in REPEATED], True),
        ("x", [f"+44 20 7946 {n}" for n in REPEATED], True),
        ("x", [f"(617) 555-{n}" for n in REPEATED], True),
        ("x", [str(uuid.UUID(int=n)) for n in REPEATED], True),
        ("x", [f"C{n}" for n in REPEATED], True),
        ("x", [f"{PICK.choice(['Ann', 'Bo', 'Zoë', 'Li', 'Raj'])} M{'aeiou'[n % 5]}ller" for n in ROWS], True),
        ("x", [f"10.0.0.{n % 60}" for n in ROWS], False),
        ("x", [uuid.UUID(int=n) for n in ROWS], False),
        ("x", list(ROWS), False),
        ("x", [PICK.randrange(10**9, 10**10) for _ in ROWS], False),
        ("x", [f"free text {n}" for n in ROWS], False),
        ("user_id", list(ROWS), False),
    ],
)
def test_an_identifier_is_pointed_out(name, values, could_be_unit):
    data = table(**{name: values})
    found, measured = anonymize(data, "town", 2), risk(data, "town")
    assert found.after.identifiers == measured.identifiers == (name,)
    for report in (found, measured):
        assert name in str(report).partition("Possible identifiers")[2]
        assert any(note.startswith(f"{name} ") and "identifies people" in note for note in report.notes)
        assert any("--unit" in note for note in report.notes) == could_be_unit


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fnlwgt", PICK.sample(range(12_000, 1_400_000), 300)),
        ("x", [PICK.random() * 100 for _ in ROWS]),
        ("x", [f"{PICK.random() * 100:.2f}" for _ in ROWS]),
        ("x", [date(2024, 1, 1) + timedelta(n) for n in ROWS]),
        ("x", [f"{n % 28 + 1:02}-01-2024" for n in ROWS]),
        ("x", [[n] for n in ROWS]),
        ("x", [None] * 300),
        ("UnitPrice", list(ROWS)),
        ("salary", PICK.sample(range(100_000, 900_000), 300)),
        ("has_email", [n % 2 for n in ROWS]),
        ("sku", [f"SKU-{n}" for n in REPEATED]),
        ("job_title", [f"S{'aeiou'[n % 5]}les Man{'bcdfghk'[n % 7]}ger" for n in ROWS]),
        *((name, REPEATED) for name in ("product_id", "StockCode", "education_num", "paid", "Quantity", "num_orders")),
    ],
)
def test_other_columns_are_not(name, values):
    data = table(**{name: values})
    assert risk(data, "town").notes == []
    assert "identif" not in notes(data)


def test_a_person_is_suggested_before_a_record_even_if_that_column_is_dropped():
    said = notes(table(InvoiceNo=[n // 2 for n in ROWS], CustomerID=REPEATED), drop="CustomerID")
    assert ("--unit CustomerID" in said, "--drop InvoiceNo" in said, "--drop CustomerID" in said) == (True, True, False)


def test_with_a_unit_a_column_that_follows_its_people_is_pointed_out():
    said = notes(table(user_id=REPEATED, x=[n / 7 for n in REPEATED], y=[n % 47 for n in ROWS]), unit="user_id")
    assert ("x links the rows of one person" in said, "y links" in said, "--unit" in said) == (True, False, False)

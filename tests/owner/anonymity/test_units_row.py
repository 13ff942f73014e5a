"""A row of units under the header is nobody's."""

from decimal import Decimal

import pytest

import hushql
from hushql import anonymity
from hushql.owner.drafting.files import write_draft
from hushql.owner.drafting.proposal import propose
from hushql.sniffing.layout import Hints
from hushql.sniffing.tables import read_table
from tests.hazards.world import answer

PEOPLE = "".join(f"{['Ayr', 'Ely'][i % 2]},{'fm'[i % 2]},{100 + i},{30 + i % 2}\n" for i in range(6))


def read(tmp_path, first):
    (path := tmp_path / "staff.csv").write_text(f"town,sex,pay,age\n{first}\n{PEOPLE}")
    return read_table(str(path), Hints(), ["town", "age"])


@pytest.mark.parametrize("units", [",,$,-", ",,-,-", "-,(m/f),EUR/h,years", ",,[€],"])
def test_it_is_left_out_with_a_note(tmp_path, units):
    table, notes = read(tmp_path, units)
    assert table["age"].to_pylist() == [30, 31] * 3
    assert anonymity.risk(table, ["town", "age"]).k == 3
    assert any(units in note and "units" in note for note in notes)


@pytest.mark.parametrize("person", ["Ayr,,-,-", "Rye,,secret,", ",,$,30", ",,?,N/A"])
def test_a_person_with_gaps_is_kept(tmp_path, person):
    assert len(read(tmp_path, person)[0]) == 7


@pytest.mark.parametrize("units", [",,$,-", "-,(m/f),EUR/h,years"])
def test_the_policy_that_init_writes_leaves_out_that_row_and_no_other(tmp_path, units):
    (path := tmp_path / "staff.csv").write_text(f"town,sex,Net pay,age\n{units}\n{PEOPLE}")
    write_draft(propose([str(path)], [], True, [], Hints(), tmp_path), Decimal("1e12"), tmp_path / "hushql.toml")
    with hushql.connect(tmp_path / "hushql.toml") as db:
        assert answer(db, "SELECT count(*), sum(age) FROM staff") == [[6, 183]]
        assert db.check() == []
        path.write_text(f"town,sex,Net pay,age\n{PEOPLE}Rye,,$,-\n")
        assert answer(db, "SELECT count(*), sum(age) FROM staff") == [[7, 183]]

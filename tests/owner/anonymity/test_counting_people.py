"""With a unit, k counts people: in each algorithm against the definitions, and in the report."""

import random
import uuid
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hushql
from hushql.owner.anonymity import anonymize, optimal, risk
from tests.owner.anonymity.definitions import classes, diversity, headcount, losses, passing_by_people
from tests.owner.anonymity.test_search import case

ALGORITHMS = ("optimal", "datafly", "mondrian")
VISITS = pa.table(
    {
        "town": ["Ayr"] * 4 + ["Ely"] * 4 + ["Rye"] * 2,
        "who": ["a", "a", "a", None, "a", "b", "c", None, None, None],
        "illness": list("xyzwxxxyxy"),
    }
)


def case_with_people(seed):
    """Some people have many rows, in several classes, and some rows have no person."""
    table, rows, secrets, trees, model, share = case(seed)
    rng = random.Random(-seed)
    pool = [None, None, 0, 0, *range(rng.randint(5, 25))]
    people = [*range(5), *(rng.choice(pool) for _ in rows[5:])]
    table = table.append_column("who", pa.array(people)).append_column("row", pa.array(range(len(rows))))
    return table, rows, secrets, people, trees, model, share


def run(table, people, trees, model, **options):
    qi = table.column_names[:-3]
    given = dict(zip(qi, trees, strict=False))
    options |= {"sensitive": "secret", "l": model["diverse"], "t": model["t"], "unit": "who"}
    found = anonymize(table, qi, model["k"], given, **options)
    copy = found.table.to_pydict()
    owners = [people[row] for row in copy["row"]]
    groups = classes(zip(*(copy[name] for name in qi), strict=True), zip(owners, copy["secret"], strict=True))
    assert passing_by_people(groups, **model).keys() == groups.keys()
    assert found.suppressed_people == len(set(people) - set(owners) - {None})
    return found


def test_the_optimum_is_that_of_brute_force(batch, monkeypatch):
    monkeypatch.setattr(optimal, "_LARGE", 10**6 * (batch % 2))
    monkeypatch.setattr(optimal, "_WORTH_MERGING", 10**6 * (batch % 2))
    for seed in range(20 * batch, 20 * batch + 20):
        table, rows, secrets, people, trees, model, share = case_with_people(seed)
        found = run(table, people, trees, model, suppress=share)
        valid = losses(rows, secrets, trees, int(share * len(rows)), people, int(share * headcount(people)), **model)
        assert found.proven
        assert found.loss == pytest.approx(min(valid.values())) == valid[tuple(found.levels.values())], seed


def test_the_heuristics_meet_the_model(batch):
    for seed in range(10 * batch, 10 * batch + 10):
        table, _, _, people, trees, model, _ = case_with_people(seed)
        assert run(table, people, trees, model, algorithm="datafly").suppressed_people <= model["k"]
        assert run(table, people, trees[: seed % 5], model, algorithm="mondrian").suppressed == 0


def test_risk_has_the_figures_of_the_definitions(batch):
    for seed in range(10 * batch, 10 * batch + 10):
        table, rows, secrets, people, *_ = case_with_people(seed)
        found = risk(table, table.column_names[:-3], "secret", "who")
        groups = classes(rows, people)
        sizes = [headcount(groups[row]) for row in rows]
        assert (found.k, found.largest_class, found.unique_rows) == (min(sizes), max(sizes), sizes.count(1))
        assert found.average_risk == pytest.approx(sum(1 / size for size in sizes) / len(rows))
        assert found.l == min(map(diversity, classes(rows, zip(people, secrets, strict=True)).values()))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_unit_with_one_row_each_changes_nothing(algorithm):
    for seed in range(8):
        table, rows, _, trees, model, share = case(seed)
        qi = table.column_names[:-1]
        given = dict(zip(qi, trees[: seed % 5], strict=False))
        options = (qi, model["k"], given, share, algorithm, "secret", model["diverse"], model["t"])
        plain = anonymize(table, *options)
        found = anonymize(table.append_column("who", pa.array(range(len(rows)))), *options, unit="who")
        assert (found.loss, found.levels, found.suppressed_people) == (plain.loss, plain.levels, plain.suppressed)
        assert replace(found.after, unit=None, rows_without_unit=None) == plain.after


def test_rows_with_no_unit_add_nobody():
    found = risk(VISITS, "town", unit="who")
    assert (found.k, found.largest_class, found.unique_rows, found.rows_without_unit) == (1, 3, 6, 4)
    copy = anonymize(VISITS, "town", 2, suppress=0.6, unit="who")
    assert (copy.table["town"].to_pylist(), copy.suppressed, copy.suppressed_people) == (["Ely"] * 4, 6, 0)


@pytest.mark.parametrize(
    "people",
    [["a", " a ", "", " ", None], [1.0, 1.0, np.nan, np.nan, None], [uuid.UUID(int=1)] * 2 + [None] * 3],
    ids=["text", "floats", "UUIDs"],
)
def test_blanks_and_padding_make_no_more_people(people):
    found = risk(pa.table({"town": ["Ayr"] * 5, "who": people}), "town", unit="who")
    assert (found.k, found.rows_without_unit) == (1, 3)


def test_one_persons_many_values_count_once_towards_l():
    ayr = VISITS.slice(0, 4)
    assert (risk(ayr, "town", "illness").l, risk(ayr, "town", "illness", "who").l) == (4, 1)


def test_the_limit_holds_for_people_as_well_as_rows():
    table = pa.table({"town": ["Ayr"] * 98 + ["Ely", "Rye"], "who": [*"ab" * 49, "c", "d"]})
    assert anonymize(table, "town", 2, suppress=0.4, unit="who").levels == {"town": 1}
    assert anonymize(table, "town", 2, suppress=0.5, unit="who").suppressed_people == 2


def test_mondrian_finds_the_only_cut_that_leaves_enough_people():
    table = pa.table({"day": range(100), "who": ["a"] * 97 + ["b", "c", "d"]})
    found = anonymize(table, "day", 2, algorithm="mondrian", unit="who")
    assert set(found.table["day"].to_pylist()) == {"[0, 97]", "[98, 99]"}


def test_the_unit_is_left_out_and_the_report_says_so():
    found = anonymize(VISITS.to_pandas(), "town", 2, unit="WHO")
    assert (list(found.table.columns), found.unit) == (["town", "illness"], "who")
    assert any("who is left out" in note for note in found.notes)
    assert anonymize(VISITS, "town", 2, unit="who", drop="who").table.column_names == ["town", "illness"]


def test_new_numbers_link_a_persons_rows_within_a_class_only():
    frame = pd.DataFrame({"town": ["Ayr"] * 7 + ["Ely"] * 6, "who": [None, *"abc" * 4]})
    found = anonymize(frame.assign(was=frame["who"]), "town", 3, unit="who", renumber=True)
    copy = found.table.dropna()
    assert len(copy) == 12
    assert len(copy.drop_duplicates()) == copy["who"].nunique() == len(copy[["town", "was"]].drop_duplicates()) == 6
    assert risk(found.table, "town", unit="who") == found.after


def test_a_search_that_counts_rows_lets_no_table_out(monkeypatch):
    module = import_module("hushql.owner.anonymity.anonymize")
    monkeypatch.setattr(module, "_datafly", lambda *_: (0,))
    monkeypatch.setattr(module, "kept_rows", lambda *_: np.ones(10, dtype=bool))
    with pytest.raises(hushql.EngineError, match="withheld"):
        anonymize(VISITS, "town", 2, algorithm="datafly", unit="who")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 4}, "from 1 to 3, the number of people in who"),
        ({"qi": "town,who"}, "who is the unit, so it cannot also be"),
        ({"sensitive": "who"}, "who is the unit, so it cannot also be"),
        ({"sensitive": "illness", "l": 3}, "from 1 to 2, .* when each person gives one"),
        ({"unit": "whom"}, "given as the unit. Did you mean who"),
        ({"unit": "who,illness"}, "must be one column"),
        ({"unit": ""}, "must be one column"),
        ({"unit": 7}, "must be one column"),
        ({"data": VISITS.slice(7)}, "missing in every row"),
        ({"unit": None, "renumber": True}, "Only the unit is renumbered"),
        ({"drop": "who", "renumber": True}, "do not drop it"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(hushql.Error, match=message):
        anonymize(**{"data": VISITS, "qi": "town", "k": 2, "unit": "who", **options})

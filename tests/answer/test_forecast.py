"""What `explain` foretells is what real noise then does. Each test errs at most once in a million runs."""

import json
from functools import cache

import numpy as np
import pytest

from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.age = { min = 0, max = 100 }
columns.team = { min = 0, max = 999 }
columns.friend.max_frequency = 2

[tables.orders]
belongs_to = { id = "people.id" }
"""
TEAMS, SIZE = 1000, 200


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """In every team, half of the people are 90 and half are 96."""
    ids = np.arange(TEAMS * SIZE)
    people = {"id": ids, "team": ids // SIZE, "age": 90 + ids % 2 * 6, "pay": ids * 1.0, "friend": ids[::-1]}
    tables = {"people": people, "orders": {"id": ids[:100], "total": ids[:100]}}
    with database.connect(tmp_path_factory.mktemp("forecast"), POLICY, tables, delta="0.001") as opened:
        yield opened


def misses(db, select, truth, rest="FROM people", **options):
    """The forecast for the first selected column, and how far that column really is from the truth in each team."""
    sql = f"SELECT people.team, {select} {rest} GROUP BY 1"
    rows = db.query(sql, 1, raw=True, **options).rows
    return db.explain(sql, 1, **options).expected_errors[0], np.abs(np.array([row[1] for row in rows]) - truth)


@pytest.mark.parametrize(
    ("select", "truth", "rest"),
    [
        ("count(*), sum(age)", SIZE, "FROM people"),
        ("sum(age) / 12 - 3 * count(*)", SIZE * (93 / 12 - 3), "FROM people"),
        ("count(*)", SIZE, "FROM people JOIN people b ON people.friend = b.id"),
    ],
)
def test_the_stated_half_width_holds_the_error_95_percent_of_the_time(db, select, truth, rest):
    expected, errors = misses(db, select, truth, rest)
    # Of 1,000 errors 50 should be larger. Rounding to whole numbers can move each by a half.
    assert np.sum(errors - 0.5 > expected["half_width"]) <= 92
    assert np.sum(errors + 0.5 > expected["half_width"]) >= 16


@pytest.mark.parametrize(
    ("select", "truth"),
    [("avg(age)", 93), ("avg(age), sum(age)", 93), ("100 * count(*) FILTER (age > 10) / count(*)", 100)],
)
def test_the_error_of_a_mean_is_stated_for_any_size_of_group(db, select, truth):
    """These means lie near the end of their range, where the error is largest."""
    expected, errors = misses(db, select, truth)
    assert np.sum(errors > expected["half_width_times_size"] / SIZE) <= 92
    assert np.sum(errors > expected["half_width_times_size"] / SIZE / 2) >= 92


@pytest.mark.parametrize(
    ("sql", "options", "words"),
    [
        ("SELECT sum(pay) FROM people", {}, "heaviest people add, divided by its epsilon of 0.1. With fewer people"),
        ("SELECT count(*) FROM orders", {}, "Nothing public limits"),
        ("SELECT sum(pay) / count(*) FROM people", {}, "Nothing public limits"),
        ("SELECT median(age) FROM people", {}, "how far apart their values are"),
        ("SELECT sum(age) * 1e306 FROM people", {}, "sum(age) (± 3,000)"),
        ("SELECT sqrt(count(*)) FROM people", {}, "count(*) (± 30)"),
        ("SELECT CASE WHEN count(*) > 9 THEN count(*) ELSE -99 END FROM people", {}, "depends on the true values"),
        ("SELECT sum(n) OVER () FROM (SELECT count(*) n FROM people GROUP BY team)", {}, "how many groups"),
        (
            "SELECT count(*) FROM people a JOIN people b ON a.friend = b.id",
            {"mechanism": "elastic", "delta": 1e-9},
            "which is private",
        ),
    ],
)
def test_no_figure_is_given_where_public_facts_do_not_fix_it(db, sql, options, words):
    [expected] = db.explain(sql, 0.1, **options).expected_errors
    assert (expected["half_width"], expected["half_width_times_size"]) == (None, None)
    assert words in expected["text"]


def test_only_noisy_columns_are_listed_and_it_is_free(db):
    spent, plan = db.budget().epsilon.spent, db.explain("SELECT team, count(*) AS n FROM people GROUP BY 1", 0.1)
    assert [each["column"] for each in json.loads(json.dumps(plan.to_dict()))["expected_errors"]] == ["n"]
    assert "\n  n: ± 3" in str(plan)
    assert (plan.people_needed, db.budget().epsilon.spent) == ([], spent)


@pytest.mark.parametrize(("delta", "which"), [(0, 0), (0, 1), (1e-6, 1)], ids=["short", "long", "long with a delta"])
def test_a_key_with_the_stated_number_of_people_appears(tmp_path, delta, which):
    """Each key is the example with a different order of its middle letters, which leaves it just as hard to find."""
    sql, policy = "SELECT name, count(*), sum(age) FROM t GROUP BY 1", '[tables.t]\nunit = "id"\nunique = ["id"]\n'
    policy += "columns.age = { min = 0, max = 1 }"

    def shop(folder, names):
        rows = {"id": range(len(names)), "name": names, "age": [1] * len(names)}
        return database.connect(tmp_path / folder, policy, {"t": rows}, delta="0.001")

    with shop("empty", ["a"]) as empty:
        stated = empty.explain(sql, 1, delta=delta).people_needed[which]
        other = empty.explain(sql, 1, delta=1e-6 - delta).people_needed[which]
    assert stated["people"] == other["people_with_delta" if delta else "people_without_delta"]
    names = alike(stated["example"].strip("'"))
    enough, fewer = names[:60], names[60:]
    with shop("full", enough * stated["people"] + fewer * int(0.6 * stated["people"])) as full:
        found = {row[0] for row in full.query(sql, 1, delta=delta).rows}
    assert len(found & set(enough)) >= 45
    assert len(found & set(fewer)) <= 15


def test_a_top_k_is_filled_by_keys_with_the_stated_number_of_people(tmp_path):
    """Everyone also has 20 keys of their own, which leaves too little weight for partition selection."""
    sql = "SELECT name FROM t GROUP BY 1 ORDER BY count(DISTINCT id) DESC LIMIT 3"

    def shop(people):
        rows = [(i, name) for i in range(people) for name in [*alike("France")[:3], *(f"{i}-{k}" for k in range(20))]]
        columns = dict(zip(("id", "name"), zip(*rows, strict=True), strict=True))
        return database.connect(tmp_path / str(people), '[tables.t]\nunit = "id"', {"t": columns})

    with shop(1) as empty, shop(empty.explain(sql, 1).people_needed[0]["people_for_top"]) as full:
        assert sum(len(full.query(sql, 1).rows) == 3 for _ in range(10)) >= 4


@cache
def alike(text):
    """120 texts that differ only in the order of the lower-case letters."""
    places, random, found = [i for i, each in enumerate(text) if each.islower()], np.random.default_rng(0), set()
    while len(found) < 120:
        letters = np.array(list(text))
        letters[places] = random.permutation(letters[places])
        found.add("".join(letters))
    return sorted(found)


def test_an_answer_with_no_keys_says_what_would_do(db):
    sql = "SELECT CAST(pay AS TEXT) AS word, count(*) FROM people WHERE id < 9 GROUP BY 1"
    people, [note, *_] = db.explain(sql, 1).people_needed[0]["people"], db.query(sql, 1).notes
    assert f"needs about {people} people" in note
    assert "at epsilon 10" in note
    assert "hushql init --public-values" in note

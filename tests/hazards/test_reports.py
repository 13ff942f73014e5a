"""Queries that are planned together must reveal no more than queries that are not."""

import pytest

from tests.hazards.world import ODD, assert_same, odd_rows
from tests.support.neighbours import observe


def differing(sql):
    return {"all": sql.format(""), "others": sql.format(f"WHERE id <> {ODD}")}


@pytest.fixture(scope="module")
def other(world):
    return world.plus(people=odd_rows("people", x=1e9, s="rare"))


@pytest.mark.parametrize(
    "sql",
    ["SELECT count(*) FROM people {}", "SELECT sum(x) FROM people {}", "SELECT s, count(*) FROM people {} GROUP BY s"],
)
def test_two_queries_that_differ_by_one_person_are_private(db, other, sql):
    assert_same(db, other, differing(sql))


def test_their_difference_is_not_exact(other):
    """At this epsilon, noise leaves the difference at 1 less than once in 100 runs, and so thrice once in a million."""
    reports = (other.report(differing("SELECT count(*) FROM people {}"), 0.01, raw=True) for _ in range(3))
    assert {each["all"].rows[0][0] - each["others"].rows[0][0] for each in reports} != {1}


def test_a_refusal_is_the_same_with_the_odd_person(db, other):
    queries = {"rows": f"SELECT s FROM people WHERE id = {ODD}", "fine": "SELECT count(*) FROM people"}
    ours, theirs = (observe(each, queries, 1) for each in (db, other))
    assert ours == theirs
    assert (ours.status, ours.charged) == ("ReportRefused", 0)

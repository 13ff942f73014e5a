"""Each recipe in the cookbook gives plain DuckDB's answer, once the noise is negligible."""

from contextlib import chdir
from datetime import timedelta
from pathlib import Path

import pytest

import hushql
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.manual import blocks

DATA, POLICY, *RECIPES = (each.text for each in blocks((Path(__file__).parents[1] / "docs/cookbook.md").read_text()))
RETENTION, FUNNEL, SESSIONS, CALENDAR, DECILES, EXPERIMENT = RECIPES


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("cookbook")):
        exec(DATA, {})
    (folder / "hushql.toml").write_text(POLICY.replace("epsilon = 10", "epsilon = 1e12"))
    with hushql.connect(folder / "hushql.toml") as db, database.plain(folder) as plain:
        plain.execute("SET TimeZone = 'America/New_York'")
        yield db, plain


def in_seconds(rows):
    return [[each.total_seconds() if isinstance(each, timedelta) else each for each in row] for row in rows]


@pytest.mark.parametrize("sql", [RETENTION, FUNNEL, SESSIONS, CALENDAR, EXPERIMENT], ids=range(5))
def test_the_recipe_is_right(both, sql):
    db, plain = both
    assert unmatched(in_seconds(db.query(sql, 1e9).rows), in_seconds(plain.execute(sql).fetchall())) == ([], [])


def test_the_deciles_differ_only_by_how_ties_fall(both):
    db, plain = both
    ours, theirs = db.query(DECILES, 1e9).rows, plain.execute(DECILES).fetchall()
    assert [mean for _, mean in ours] == pytest.approx([mean for _, mean in theirs], rel=0.08)

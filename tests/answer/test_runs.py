"""Many runs finished in one statement are what each would have been alone."""

from contextlib import closing
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow.compute as pc
import pytest

from hushql.answer import finish as finishing
from hushql.answer.finish import finish, finish_runs, tables_of
from hushql.core.accounting import Accountant
from hushql.core.release import check_requests, read_public
from hushql.core.sampler import Sampler
from hushql.engines.duckdb import DuckDB
from hushql.policy import load
from hushql.querying import plan_sql
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.g = { min = 0, max = 5 }
columns.h = { min = 0, max = 3 }
columns.x = { min = 0, max = 9 }

[tables.labels]
public = true
"""
G = "(SELECT g, count(*) AS n FROM people WHERE g >= 0 GROUP BY g)"
H = "(SELECT h, sum(x) AS s FROM people WHERE h >= 0 GROUP BY h)"
# Each g has exactly 100 people, so noise decides which groups pass.
SOME = f"(SELECT * FROM {G} WHERE n > 100)"
QUERIES = {
    "one cell": "SELECT count(*) FROM people",
    "quantile": "SELECT g, median(x), avg(x) FROM people GROUP BY g",
    "discovered keys": "SELECT word, count(*) FROM people GROUP BY word",
    "limit with ties": f"SELECT g, n FROM {G} ORDER BY n DESC LIMIT 2",
    "limit and offset": f"SELECT g FROM {G} ORDER BY n LIMIT 2 OFFSET 1",
    "offset alone": f"SELECT g, n FROM {G} ORDER BY n OFFSET 4",
    "limit without order": f"SELECT n, g FROM {G} LIMIT 3",
    "windows": f"SELECT g, row_number() OVER (ORDER BY n), n / sum(n) OVER (), lag(n) OVER (ORDER BY g) FROM {G}",
    "partitions": f"SELECT g, rank() OVER (PARTITION BY g % 2 ORDER BY n) FROM {G}",
    "grouped again": f"SELECT n, count(*) FROM {G} GROUP BY n",
    "keyless": f"SELECT count(*), count(n), sum(n) FROM {SOME} WHERE g = 1",
    "inner join": f"SELECT * FROM {G} JOIN {H} ON g = h",
    "self join": f"WITH t AS {G} SELECT a.g, b.g, a.n - b.n FROM t a JOIN t b ON a.n < b.n",
    "public on the left": f"SELECT label, n FROM labels LEFT JOIN {SOME} ON g = k",
    "public on the right": f"SELECT label, n FROM {SOME} LEFT JOIN labels ON g = k",
    "public inner join": f"SELECT label, n FROM labels JOIN {SOME} ON g = k",
    "full join": f"SELECT * FROM {SOME} FULL JOIN {H} ON g = h",
    "public full join": f"SELECT label, g, n FROM {SOME} FULL JOIN labels ON g = k",
    "semi join": f"SELECT label FROM labels WHERE k IN (SELECT g FROM {SOME})",
    "anti join": f"SELECT label FROM labels WHERE NOT EXISTS (SELECT 1 FROM {SOME} WHERE g = k)",
    "mark join": f"SELECT label, k IN (SELECT g FROM {SOME}) FROM labels",
    "scalar subquery": f"WITH t AS {G} SELECT g, n FROM t WHERE n = (SELECT max(n) FROM t)",
    "union": f"SELECT * FROM {G} UNION ALL SELECT * FROM {H} UNION ALL SELECT k, 7 FROM labels",
    "distinct union": f"SELECT n FROM {G} UNION SELECT k + 99 FROM labels",
    "public only": "SELECT label FROM labels ORDER BY k DESC",
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    ids = np.arange(600)
    people = {"id": ids, "g": ids % 6, "h": ids % 4, "x": ids % 10, "word": [f"w{int(i**0.5)}" for i in ids]}
    tables = {"people": people, "labels": {"k": [0, 1, 2, 9], "label": list("abcz")}}
    with closing(DuckDB(load(database.write(tmp_path_factory.mktemp("runs"), POLICY, tables)))) as opened:
        yield opened


def drawn(engine, sql, count):
    plan = plan_sql(engine, sql, Decimal(2), Decimal(0), "auto", False)
    certificate, checked = check_requests(engine, plan.requests, plan.epsilon, plan.delta)
    sampler = Sampler(engine.run, checked)
    return plan, [sampler.draw(Accountant(certificate.cost)) for _ in range(count)], partial(read_public, engine)


@pytest.mark.parametrize("sql", QUERIES.values(), ids=QUERIES)
def test_runs_finished_together_are_as_they_would_be_alone(engine, monkeypatch, sql):
    # The number of draws follows the largest table of a batch, and discovered tables vary in size.
    monkeypatch.setattr("hushql.answer.finish.draw_count", lambda cells: 39)
    plan, runs, read = drawn(engine, sql, 6)
    alone = [finish(plan, released, read, None)[0] for released in runs]
    assert list(finish_runs(plan, runs, read)) == alone
    assert [each.rows for each in finish_runs(plan, runs, read, intervals=False)] == [each.rows for each in alone]


def test_statements_hold_many_runs_but_not_too_many_cells(engine, monkeypatch):
    monkeypatch.setattr(finishing, "_BATCH_CELLS", 60)
    plan, runs, read = drawn(engine, f"SELECT * FROM {G}", 1)
    sizes = []

    def counting(relation, order):
        table = read(relation, order)
        sizes.append(table.num_rows)
        return table

    assert len(list(finish_runs(plan, runs * 25, counting, intervals=False))) == 25
    assert sizes == [6, 60, 60, 24]


def test_values_come_from_what_is_shown_and_intervals_from_what_was_released(engine, monkeypatch):
    """The count would need noise of 400, at a scale of a half, to fail by chance."""

    def doubled(plan, released):
        [table] = tables_of(plan, released)
        table.shown = table.rows.set_column(0, "c0", pc.multiply(table.rows.column(0), 2))
        return [table]

    monkeypatch.setattr(finishing, "tables_of", doubled)
    plan, runs, read = drawn(engine, "SELECT count(*) FROM people", 3)
    for result in finish_runs(plan, runs, read):
        assert result.intervals[0][0][0] < 1000 < result.rows[0][0]

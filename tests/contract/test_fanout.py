"""No query can make one person's rows so costly that a timeout shows whether that person exists.

A query that multiplied the heavy person's rows would run into the policy's timeout here, and fail on one side only.
At epsilon 1e9, the chance that noise changes a count is far below 1e-6.
"""

import pytest

import hushql
from hushql.planner.rewrites import fanout
from tests.support import database
from tests.support.neighbours import assert_private

POLICY = """
[tables.people]
unit = "u"
unique = ["u"]
[tables.events]
unit = "u"
[tables.days]
public = true
[tables.edges]
row_level = true
"""
HEAVY, ROWS = 7, 40_000


def tables(heavy):
    """Fifty people have three events each. The heavy person has many more, and breaks the policy's `unique`."""
    extra = [HEAVY] * (ROWS if heavy else 0)
    owners = [*range(100, 150)] * 3 + extra
    return {
        "people": {"u": [*range(100, 150), *extra]},
        "events": {"u": owners, "x": list(range(len(owners))), "k": [i % 2 for i in range(len(owners))]},
        "days": {"d": list(range(300))},
        "edges": {"a": [1, 2, 3], "b": [2, 3, 1]},
    }


def self_join(table, count, on="a{0}.u = a0.u"):
    joins = "".join(f" JOIN {table} a{i} ON {on.format(i, i - 1)}" for i in range(1, count))
    return f"SELECT count(*) FROM {table} a0{joins}"


MULTIPLYING = {
    "pairs": "SELECT count(*) FROM events a JOIN events b ON a.u = b.u AND a.x < b.x",
    "four copies": self_join("events", 4),
    "computed keys": self_join("events", 3, "a{0}.u = a0.u AND a{0}.k + 1 = a{1}.k + 1"),
    "false unique": self_join("people", 3),
    "left join": "SELECT count(b.x) FROM events a LEFT JOIN events b ON a.u = b.u AND a.x + b.x = 250",
    "subquery": "SELECT count(*) FROM events a WHERE NOT EXISTS (SELECT 1 FROM events WHERE a.u = u AND a.x + x < 0)",
    "public": "SELECT count(*) FROM events, days a, days b WHERE b.d < 3 AND (x + a.d + b.d) % 100 = 0",
    "moving window": "SELECT count(m) FROM (SELECT stddev(x) OVER (PARTITION BY u ORDER BY x) AS m FROM events)",
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("light"), tmp_path_factory.mktemp("heavy")


@pytest.fixture(scope="module")
def both(backend, folders):
    light, heavy = (backend.connect(folder, POLICY, tables(i)) for i, folder in enumerate(folders))
    with light, heavy:
        yield light, heavy


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("own"), POLICY, tables(heavy=False), delta="0.5") as made:
        yield made


@pytest.mark.parametrize("sql", MULTIPLYING.values(), ids=MULTIPLYING)
def test_a_person_past_the_limit_is_left_out_and_everyone_else_counts(both, folders, sql):
    result = both[1].query(sql, 1e9)
    with database.plain(folders[0]) as plain:
        assert result.rows == [list(plain.execute(sql).fetchall()[0])]
    assert any("pairs in a join or a window is left out" in note for note in result.notes)


def test_neighbours_get_the_same_status_and_notes(both):
    assert assert_private(*both, f"{MULTIPLYING['four copies']} WHERE a0.u = {HEAVY}", 0.001).status == "answered"


def moving(function, rows, source, count=1):
    windows = (
        f"{function}(a0.x + {i}) OVER (PARTITION BY a0.u ORDER BY a0.x ROWS {rows - 1} PRECEDING)" for i in range(count)
    )
    return f"SELECT count(w) FROM (SELECT {' + '.join(windows)} AS w FROM {source})"


SIX_COPIES = self_join("events", 6).removeprefix("SELECT count(*) FROM ")


@pytest.mark.parametrize(
    ("sql", "rows", "others"),
    [
        (moving("var_pop", 1000, SIX_COPIES), 10, 2**6),
        (moving("max", 1000, SIX_COPIES), 10, 2**6),
        (moving("var_pop", 1000, "events a0", 10), 10_000, 2),
        (moving("max", 1000, "events a0", 10), 10_000, 2),
    ],
    ids=["variance after joins", "maximum after joins", "ten variances", "ten maxima"],
)
def test_frames_count_with_the_joins_and_the_other_windows(tmp_path_factory, sql, rows, others):
    def connect(count):
        events = {"u": [1, 1] + [HEAVY] * count, "x": list(range(2 + count))}
        return database.connect(tmp_path_factory.mktemp("frames"), POLICY, tables(False) | {"events": events})

    with connect(0) as light, connect(rows) as heavy:
        assert assert_private(light, heavy, sql, 0.001).status == "answered"
        assert heavy.query(sql, 1e9).rows == [[others]]


@pytest.mark.parametrize("rows", [7, 30, 365])
def test_a_moving_average_leaves_nobody_out(both, rows):
    assert both[1].query(moving("avg", rows, "events a0 WHERE x < 5000"), 1e9).rows == [[5000]]


def test_windows_after_a_join_share_its_limit(db):
    sql = "SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY u ORDER BY b.x) r FROM events JOIN events b USING (u))"
    assert any("5,000,000 pairs" in note for note in db.explain(sql, 1).notes)


def test_a_window_over_a_whole_person_needs_no_limit(both, folders):
    sql = "SELECT count(*) FROM (SELECT x - median(x) OVER (PARTITION BY u) AS gap FROM events) WHERE gap > 0"
    result = both[1].query(sql, 1e9)
    assert result.rows == [[50 + ROWS // 2]]
    assert not any("left out" in note for note in result.notes)


@pytest.mark.parametrize(("limit", "pairs"), [(9, 450), (8, 0)])
def test_a_person_exactly_at_the_limit_counts(db, monkeypatch, limit, pairs):
    monkeypatch.setattr(fanout, "MAX_PAIRS", limit)
    assert db.query(f"{self_join('events', 2)} -- planned afresh for {pairs}", 1e9).rows == [[pairs]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM events JOIN people USING (u)",
        "SELECT count(*) FROM events JOIN (SELECT u, max(x) AS x FROM events GROUP BY u) USING (u, x)",
        "SELECT count(*) FROM events a WHERE EXISTS (SELECT 1 FROM events b WHERE a.u = b.u AND b.k = 1)",
        "SELECT count(*) FROM events JOIN days ON x = d",
        "SELECT count(*) FROM events, (VALUES (1), (2), (3)) AS v(n)",
        "SELECT sum(s) FROM (SELECT sum(x) OVER (PARTITION BY u ORDER BY x) AS s FROM events)",
    ],
)
def test_a_query_that_cannot_multiply_rows_has_no_limit(db, sql):
    assert not any("pairs" in note for note in db.explain(sql, 1).notes)


def test_costly_expressions_lower_the_limit(db):
    def limit(sql):
        [note] = (each for each in db.explain(sql, 1).notes if "pairs" in each)
        return int(note.split("more than ")[1].split()[0].replace(",", ""))

    assert limit(self_join("events", 2)) == 10_000_000
    assert limit(f"{self_join('events', 2)} WHERE length(concat(a0.x, '{'a' * 50_000}', a1.x)) > 0") < 200_000


def grown(times):
    return "replace(" * times + "CASE WHEN u = 7 THEN 'a' END" + f", 'a', '{'a' * 256}')" * times


@pytest.mark.parametrize(
    ("sql", "mechanism", "limit"),
    [
        (f"{self_join('events', 10)} WHERE a0.u = 7", "auto", "6 joins"),
        ("SELECT count(*) FROM events, days a, days b, days c WHERE u = 7", "auto", "10,000"),
        ("SELECT count(*) FROM events, (SELECT a.d + b.d + c.d AS d FROM days a, days b, days c)", "auto", "pairs"),
        ("SELECT count(*) FROM events, (SELECT count(*) FROM days a, days b, days c) WHERE u = 7", "auto", "pairs"),
        (self_join("edges", 10, "a{0}.a = a{1}.b"), "wpinq", "10,000,000"),
        (self_join("edges", 4, "a{0}.a = a{1}.b"), "elastic", "10,000,000"),
        (f"SELECT sum(length({grown(3)})) FROM events", "auto", "characters"),
        (f"SELECT sum(length(regexp_replace({grown(2)}, 'a*b|a', '', 'g'))) FROM events", "auto", "characters"),
    ],
    ids=["ten copies", "public", "public subquery", "public aggregate", "wpinq", "elastic", "replace", "regex"],
)
def test_what_cannot_be_bounded_is_refused_for_free(db, sql, mechanism, limit):
    spent = db.budget().epsilon.spent
    with pytest.raises(hushql.QueryRefused, match=f"limit of .*{limit}"):
        db.query(sql, 0.001, delta=1e-9 * (mechanism == "elastic"), mechanism=mechanism)
    assert db.budget().epsilon.spent == spent


def test_ordinary_cleaning_of_text_is_within_the_limit(db):
    text = "x::VARCHAR"
    for i in range(12):
        text = f"regexp_replace(replace({text}, 'St{i}.', 'Street {i}'), '[^a-z0-9]+', ' ', 'g')"
    assert db.query(f"SELECT count(*) FROM events WHERE length({text}) > 0", 1e9).rows == [[150]]


def test_a_search_by_one_inequality_makes_no_pairs_and_leaves_nobody_out(both):
    sql = "SELECT count(*) FROM events a WHERE k = 1 AND NOT EXISTS (FROM events WHERE a.u = u AND a.k = k AND a.x < x)"
    assert both[1].query(sql, 1e9).rows == [[len({*range(101, 150, 2), HEAVY})]]

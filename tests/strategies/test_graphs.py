"""Paths, triangles and degrees in a generated edge table, under each strategy."""

import random
from collections import Counter
from decimal import Decimal

import pytest

import hushql
from hushql.core.mechanisms import noise
from tests.support import database
from tests.support.agreement import unmatched

POLICY = """
[tables.edges]
row_level = true
columns.src.max_frequency = 8
columns.dst.max_frequency = 8
columns.cost = { min = 0, max = 5 }
[tables.loose]
row_level = true
"""
PATHS = "SELECT count(*) FROM edges x JOIN edges y ON x.dst = y.src"
TRIANGLES = f"{PATHS} JOIN edges z ON y.dst = z.src AND z.dst = x.src"
DEGREES = "SELECT n, count(*) FROM (SELECT count(*) AS n FROM edges WHERE src IS NOT NULL GROUP BY src) GROUP BY n"


def generate():
    rng, edges = random.Random(1), set()
    for _ in range(900):
        a = rng.randrange(150)
        b = (a + rng.choice([-5, -3, -2, -1, 1, 2, 3, 4])) % 150
        edges.add((a, b))
    return sorted(edges)


EDGES = generate()


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    edges = {"src": [a for a, _ in EDGES], "dst": [b for _, b in EDGES], "cost": [a % 6 for a, _ in EDGES]}
    with (
        database.connect(folder, POLICY, {"edges": edges, "loose": edges}, delta="0.5") as db,
        database.plain(folder) as plain,
    ):
        yield db, plain


@pytest.fixture
def db(both):
    return both[0]


@pytest.mark.parametrize("mechanism", ["auto", "cap", "elastic"])
@pytest.mark.parametrize("sql", [PATHS, TRIANGLES, PATHS.replace("count(*)", "sum(x.cost + y.cost), avg(y.cost)")])
def test_the_answer_converges(both, sql, mechanism):
    db, plain = both
    result, truth = db.query(sql, 1e9, delta=1e-9, mechanism=mechanism), plain.execute(sql).fetchall()
    assert truth[0][0] > 100
    assert unmatched(result.rows, truth) == ([], [])


def test_weighted_paths_and_triangles_are_what_wpinq_defines(db):
    ins, outs = Counter(b for _, b in EDGES), Counter(a for a, _ in EDGES)
    paths = Counter()
    for a, b in EDGES:
        for c in (c for start, c in EDGES if start == b):
            paths[a, c] += 2 / (ins[b] + outs[b])
    triangles = sum(2 * weight / (weight + 1) for (a, c), weight in paths.items() if (c, a) in EDGES)
    for sql, expected in ((PATHS, sum(paths.values())), (TRIANGLES, triangles)):
        result = db.query(sql.replace("edges", "loose"), 1e9, mechanism="wpinq")
        assert result.rows == [[round(expected)]]
        assert result.notes[0].startswith("This answers a different question: joined rows are weighted")


def test_pinq_counts_only_unique_matches_and_says_so(db):
    ins, outs = Counter(b for _, b in EDGES), Counter(a for a, _ in EDGES)
    result = db.query(PATHS, 1e9, mechanism="pinq")
    assert result.rows == [[sum(ins[node] == outs[node] == 1 for node in ins)]]
    assert "only unique matches count" in result.notes[0]


def test_grouping_first_lets_pinq_answer_the_question_that_was_asked(both):
    db, plain = both
    sql = """SELECT count(*) FILTER (i.n > o.n) FROM (SELECT dst, count(*) AS n FROM loose GROUP BY dst) i
        JOIN (SELECT src, count(*) AS n FROM loose GROUP BY src) o ON dst = src"""
    result = db.query(sql, 1e9, mechanism="pinq")
    assert unmatched(result.rows, plain.execute(sql).fetchall()) == ([], [])
    assert not any("different question" in note for note in result.notes)


@pytest.mark.parametrize("table", ["edges", "loose"])
def test_auto_shaves_a_histogram_of_degrees(both, table):
    db, plain = both
    sql = DEGREES.replace("edges", table)
    result = db.query(sql, 1e9)
    assert (result.mechanism, db.explain(sql, 1).sensitivity) == ("wpinq", {table: 1})
    assert unmatched([row for row in result.rows if row[1]], plain.execute(sql).fetchall()) == ([], [])


def test_without_declared_frequencies_the_refusal_names_them_and_only_a_delta_helps(db):
    sql = PATHS.replace("edges", "loose")
    with pytest.raises(hushql.QueryRefused, match="declaring unique or max_frequency for dst, src"):
        db.query(sql, 1)
    before = db.budget()
    result = db.query(sql, 1, delta="1e-9")
    assert (result.mechanism, result.delta, result.intervals, result.noisy) == ("elastic", 1e-9, [[None]], [False])
    assert db.budget().delta.spent - before.delta.spent == Decimal("1e-9")


def test_a_delta_that_is_not_needed_is_not_spent(db):
    result = db.query(PATHS, 1, delta=1e-9)
    assert (result.mechanism, result.delta) == ("cap", 0)


def test_elastic_needs_a_delta(db):
    with pytest.raises(hushql.QueryRefused, match="needs a delta"):
        db.query(PATHS, 1, mechanism="elastic")


def test_elastic_noise_is_twice_the_smoothed_sensitivity_over_epsilon(db, monkeypatch):
    """With frequencies 8 and 8, S(k) is 2(9 + k), whose discounted peak is 2 e^(9 beta - 1) / beta."""
    scales = []
    monkeypatch.setattr(noise.Laplace, "draw", lambda step: scales.append(step.scale) or step.values)
    db.query(PATHS, 1, delta=Decimal(2) / 10**9, mechanism="elastic")
    beta = 1 / (4 * (1 + 20.723))
    assert scales == [pytest.approx(2 * 2 * 2.71828 ** (9 * beta - 1) / beta, rel=0.01)]


def test_zero_reads_nothing_and_costs_nothing(db):
    spent = db.budget().epsilon.spent
    result = db.query("SELECT cost > 2, count(*), sum(cost), median(src) FROM edges GROUP BY 1", 1, mechanism="zero")
    assert result.rows == [[False, 0, 0, None], [True, 0, 0, None]]
    assert (result.epsilon, result.noisy, db.budget().epsilon.spent) == (0, [True, True], spent)
    assert not any(map(any, result.intervals))
    assert db.answer(result.id) == result


def test_explain_lists_every_strategy_with_its_error_or_its_reason(db):
    plan = db.explain(PATHS, 1)
    found = {each["mechanism"]: each for each in plan.candidates}
    assert (plan.mechanism, list(found)) == ("cap", ["clip", "cap", "elastic", "pinq", "wpinq", "zero"])
    assert found["cap"]["predicted_error"] == pytest.approx(0.693 * plan.sensitivity["edges"], rel=0.01)
    assert "different rows of edges" in found["clip"]["refused"]
    assert found["wpinq"]["predicted_error"] < found["cap"]["predicted_error"]
    assert "for a different question" in str(plan)


def test_too_many_joins_of_mixed_rows_are_refused_by_name(db):
    joins = " ".join(f"JOIN edges e{i + 1} ON e{i}.dst = e{i + 1}.src" for i in range(20))
    with pytest.raises(hushql.QueryRefused, match="limit of 12 joins"):
        db.query(f"SELECT count(*) FROM edges e0 {joins}", 1)


def test_flex_is_for_evaluate_alone(db):
    """Its noise on these 101 cells is about a tenth of elastic's. RMSEs of 2,020 draws are off by 2 under 1e-6."""
    sql = PATHS.replace("count(*)", "x.src, count(*)") + " WHERE x.src BETWEEN 0 AND 100 GROUP BY 1"
    found = db.evaluate(sql, 1, 20, "elastic,flex", delta=1e-9, raw=True).mechanisms
    assert found["flex"]["rmse"] < found["elastic"]["rmse"] / 4
    with pytest.raises(hushql.Error, match="mechanism must be"):
        db.query(sql, 1, delta=1e-9, mechanism="flex")


def test_elastic_will_not_say_which_groups_exist(db):
    with pytest.raises(hushql.QueryRefused, match="which groups exist"):
        db.query(PATHS.replace("count(*)", "DISTINCT x.cost"), 1, delta=1e-9, mechanism="elastic")


def test_auto_does_not_release_inner_groups_that_the_policy_keeps_tiny(db):
    assert db.explain("SELECT avg(c) FROM (SELECT sum(cost) AS c FROM edges GROUP BY src)", 1).mechanism == "cap"

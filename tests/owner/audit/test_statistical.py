"""The mechanisms here draw from a seeded generator, so no test can fail by chance."""

import json
import math
from collections import namedtuple
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushql
from hushql.audit import audit
from hushql.owner.audit.confidence import clopper_pearson
from tests.core.chance import FALSE_ALARM, likely_counts
from tests.owner.audit import mechanisms
from tests.owner.audit.mechanisms import EPSILON, TWINS


def seeded(mechanism, seed=0):
    return partial(mechanism, np.random.default_rng(seed))


@pytest.mark.parametrize("name", TWINS)
def test_a_broken_mechanism_is_convicted_and_its_twin_is_not(name):
    twins = TWINS[name]
    broken, sound = (audit(seeded(each), twins.a, twins.b, epsilon=EPSILON) for each in (twins.broken, twins.sound))
    assert (broken.runs, broken.violated, sound.violated) == (20_000, True, False)
    assert str(broken).startswith("VIOLATION")
    assert str(sound).startswith("No violation found")
    assert "prove" not in str(sound)


@pytest.mark.parametrize(("a", "b"), [(11, 10), (10, 11)])
def test_the_bound_on_a_laplace_count_is_nearly_tight(a, b):
    found = audit(seeded(lambda rng, n: n + rng.laplace()), a, b, epsilon=1.0, runs=20_000)
    assert 0.8 <= found.epsilon_lower_bound <= 1
    assert len(found.buckets) == 20
    assert [sum(each.a for each in found.buckets), sum(each.b for each in found.buckets)] == pytest.approx([1, 1])
    assert sorted([found.buckets[3].ratio, found.buckets[-4].ratio]) == pytest.approx([1 / math.e, math.e], rel=0.4)


def test_false_alarms_are_as_rare_as_stated():
    """Randomized response reaches its epsilon exactly, so a false alarm is as likely as it can be."""
    respond = seeded(lambda rng, truth: truth ^ (rng.random() < 1 / (1 + math.e)))
    alarms = [audit(respond, True, False, epsilon=1, runs=200, false_alarm=0.5).violated for _ in range(300)]
    assert 0 < sum(alarms) <= likely_counts(300, 0.5, FALSE_ALARM)[0]


@pytest.mark.parametrize(("count", "runs"), [(0, 10), (3, 10), (10, 10), (40, 200)])
def test_the_intervals_leave_exactly_their_tails(count, runs):
    def at_least(k, p):
        return sum(math.comb(runs, i) * p**i * (1 - p) ** (runs - i) for i in range(k, runs + 1))

    low, high = clopper_pearson(count, runs, 0.01)
    assert at_least(count, low) == pytest.approx(0.01 if count else 1)
    assert 1 - at_least(count + 1, high) == pytest.approx(0.01 if count < runs else 1)


def test_the_delta_lottery_has_an_impossible_output_that_its_delta_allows():
    strict, lenient = (
        audit(seeded(mechanisms.DELTA_LOTTERY), {"name 7"}, set(), epsilon=EPSILON, delta=delta) for delta in (0, 0.05)
    )
    assert (strict.violated, lenient.violated) == (True, False)
    assert strict.impossible == lenient.impossible == "the output is 'name 7', on a"


def test_the_pure_lottery_has_none():
    found = audit(seeded(mechanisms.PURE_LOTTERY), {"name 7"}, set(), epsilon=EPSILON)
    assert (found.violated, found.impossible) == (False, None)
    assert all(each.a and each.b for each in found.buckets)


Row = namedtuple("Row", "town n")


@dataclass
class Answer:
    n: float


SHAPES = {
    "numpy": np.float32,
    "array": lambda x: np.array([0.0, x]),
    "tuple": lambda x: ("n", x),
    "rows": lambda x: [Row("Ayr", 1.0), Row("Ely", x)],
    "mapping": lambda x: {"a": {"b": x}},
    "set": lambda x: {round(x)},
    "text": lambda x: f"about {x:.0f}",
    "dataclass": Answer,
    "pandas": lambda x: pd.DataFrame({"town": ["Ayr", "Ely"], "n": [1.0, x]}),
    "series": lambda x: pd.Series({"Ayr": 1.0, "Ely": x}),
    "polars": lambda x: pl.DataFrame({"town": ["Ayr", "Ely"], "n": [1.0, x]}),
    "arrow": lambda x: pa.table({"town": ["Ayr", "Ely"], "n": [1.0, x]}),
    "result": lambda x: hushql.Result(1, ["n"], [[5]], [[[0, 10 + x]]], [False], 1, 0, "clip", []),
    "not finite": lambda x: math.inf if x > 2 else math.nan,
    "huge": lambda x: (1e308 * math.tanh(x - 2), -1e308 * math.tanh(x), 10**400),
    "wide": lambda x: [0.0] * 600 + [x],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", SHAPES)
def test_a_leak_is_found_in_any_shape_of_output(shape):
    found = audit(seeded(lambda rng, n: SHAPES[shape](n + rng.laplace())), 4, 0, epsilon=1, runs=800)
    assert found.violated
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["violated"]


def test_a_leak_that_is_spread_over_many_numbers_is_added_up():
    found = audit(seeded(lambda rng, n: n + rng.laplace(size=30)), 0.5, 0, epsilon=1, runs=3000)
    assert found.violated


def test_noise_that_two_numbers_share_is_cancelled():
    found = audit(seeded(lambda rng, n: np.array([n, 0]) + rng.laplace(scale=100)), 1, 0, epsilon=1, runs=1000)
    assert (found.violated, found.statistic) == (True, "a weighted sum of the numbers")


def test_noise_that_keeps_parity_is_caught():
    assert audit(seeded(lambda rng, n: n + 2 * int(rng.laplace(scale=5))), 1, 0, epsilon=1, runs=8000).violated


def test_a_pass_says_when_it_could_not_have_failed():
    assert "could not have shown" in str(audit(len, [1], [], epsilon=5, runs=100))
    assert "Every run failed" in str(audit(lambda: 0, [1], [], epsilon=1, runs=100))


def test_text_in_an_output_stays_text(tmp_path):
    found = audit(lambda rows: rows[0], ["\x1b[2J</script>"], ["x"], epsilon=1, runs=200)
    found.plot(tmp_path / "audit.html")
    assert "\x1b" not in str(found)
    assert "[2J</script>" not in (tmp_path / "audit.html").read_text()


@pytest.mark.parametrize(
    ("mechanism", "options", "message"),
    [
        (3, {}, "must be a function"),
        (len, {"epsilon": math.nan}, "epsilon must be"),
        (len, {"epsilon": -1}, "epsilon must be"),
        (len, {"delta": 1}, "delta must be"),
        (len, {"runs": 99}, "runs must be"),
        (len, {"false_alarm": 0}, "false_alarm must be"),
        (lambda _: object(), {}, "Return a number"),
    ],
)
def test_bad_arguments_are_named(mechanism, options, message):
    with pytest.raises(hushql.Error, match=message):
        audit(mechanism, [1], [], **{"epsilon": 1, **options})

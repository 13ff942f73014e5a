"""No query spends more than it was charged, and the accountant never stops a sound one."""

from dataclasses import dataclass, field, replace
from fractions import Fraction

import pytest

import hushql
from benchmarks.audit import CASES, POLICY, Case, tables
from hushql.core import release, sampler
from hushql.core.accounting import Accountant, Overdraft
from hushql.core.bounding import search
from hushql.core.certificate import MAX_EPSILON
from hushql.core.mechanisms import ladder, margins, popular, selection, totals
from hushql.core.mechanisms.discovery import KeySelection
from hushql.core.mechanisms.noise import Gaussian, Laplace, NoisyMax, NoisyTop
from hushql.core.mechanisms.popular import PopularKeys
from hushql.core.mechanisms.quantile import RankChoice
from hushql.core.mechanisms.selection import SparseVector
from hushql.core.request import Cost
from hushql.policy.amounts import MIN_EPSILON
from tests.support.database import connect

ONE = Fraction(1)
STOPPED = "A noisy step was stopped, because it would have spent more than the charge.*The query was charged"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with connect(tmp_path_factory.mktemp("accounting"), POLICY, tables(), budget="1e18", delta="0.99") as opened:
        yield opened


@dataclass
class Books:
    accountants: list = field(default_factory=list)
    offered: list = field(default_factory=list)
    drawn: list = field(default_factory=list)


@pytest.fixture
def books(monkeypatch):
    """Records each query's accountant, the steps that it was offered, and those that were drawn."""
    found, take = Books(), Accountant.take

    def opened(budget):
        found.accountants.append(Accountant(budget))
        return found.accountants[-1]

    def recorded(function, steps):
        return lambda *arguments: steps.append(arguments[-1]) or function(*arguments)

    monkeypatch.setattr(release, "Accountant", opened)
    monkeypatch.setattr(Accountant, "take", recorded(take, found.offered))
    for kind in (Laplace, Gaussian, NoisyMax, NoisyTop, SparseVector, KeySelection, PopularKeys, RankChoice):
        monkeypatch.setattr(kind, "draw", recorded(kind.draw, found.drawn))
    return found


@pytest.fixture
def likeliest(monkeypatch):
    """Searches and tests take their likeliest outcomes, so that a query always takes the same steps."""
    monkeypatch.setattr(NoisyMax, "draw", lambda step: step.scores.index(max(step.scores)))
    monkeypatch.setattr(Laplace, "draw", lambda step: list(step.values))


def ask(db, case):
    return (db.report if isinstance(case.sql, dict) else db.query)(case.sql, case.epsilon, case.delta, case.mechanism)


def plant(monkeypatch, module, kind, change):
    """Changes each step of that kind that the module makes. Returns a list that gathers the changed steps."""
    planted = []

    def faulty(*arguments):
        step = kind(*arguments)
        if (changed := change(step)) is not step:
            planted.append(changed)
        return changed

    monkeypatch.setattr(module, kind.__name__, faulty)
    return planted


def with_more_epsilon(step, factor):
    if isinstance(step, RankChoice):
        return replace(step, pick=replace(step.pick, epsilon=step.pick.epsilon * factor))
    return replace(step, epsilon=step.epsilon * factor)


def is_among(step, steps):
    return any(each is step for each in steps)


PLANTS = {
    "a total": ("count", totals, Laplace),
    "a pooled total": ("pooled total", totals, Laplace),
    "gaussian noise": ("gaussian", totals, Gaussian),
    "the ladder": ("ladder, by cell", ladder, Laplace),
    "the ladder before a clip": ("ladder, then a clip", ladder, Laplace),
    "the test for shared values": ("owned values", ladder, Laplace),
    "the bound of a distinct count": ("distinct count", search, NoisyMax),
    "top-k": ("top-k", selection, NoisyTop),
    "the sparse vector": ("sparse vector", selection, SparseVector),
    "discovery": ("keys of a sum", sampler, KeySelection),
    "a count from discovery": ("discovered keys", sampler, KeySelection),
    "popular keys": ("popular keys", sampler, PopularKeys),
    "the choice of how many keys to pick": ("popular keys", popular, NoisyMax),
    "a quantile": ("median", sampler, RankChoice),
    "the test for sparseness": ("margins", margins, Laplace),
    "margins": ("margins", margins, Laplace),
    "a stability above 1": ("cap", totals, Laplace),
    "weighted rows": ("wpinq", totals, Laplace),
    "elastic": ("elastic", totals, Laplace),
}
"""The query, and the module and kind of the step that overspends."""
ONLY = {
    "the test for shared values": lambda step: len(step.values) == 1,
    "a pooled total": lambda step: len(step.values) == 1,
    "the test for sparseness": lambda step: len(step.values) == 2,
    "margins": lambda step: len(step.values) > 2,
}
"""Tells the step from others of its kind in the same module."""


@pytest.mark.parametrize("factor", [Fraction(101, 100), 1000], ids=["slightly", "grossly"])
@pytest.mark.parametrize("name", PLANTS)
def test_an_overspend_is_stopped_before_the_charge_is_passed(db, likeliest, books, monkeypatch, name, factor):
    """A slight overspend is found when the charge runs out, and a gross one at the faulty step itself."""
    (case, module, kind), is_chosen = PLANTS[name], ONLY.get(name, lambda _: True)
    case = CASES[case]
    with monkeypatch.context() as patch:
        planted = plant(patch, module, kind, lambda step: with_more_epsilon(step, factor) if is_chosen(step) else step)
        with pytest.raises(hushql.EngineError, match=STOPPED):
            ask(db, case)
    *paid, stopped = books.offered
    assert planted
    assert stopped is planted[0] or factor < 2
    assert not is_among(stopped, books.drawn)
    assert all(is_among(step, books.drawn) for step in paid)
    assert sum(step.cost.epsilon for step in paid) * books.accountants[0].stability <= case.epsilon
    assert not db.budget().history[-1].answered
    assert ask(db, case).rows


@pytest.mark.parametrize(
    ("case", "module", "kind"), [("gaussian", totals, Gaussian), ("keys with delta", sampler, KeySelection)]
)
def test_an_overspend_of_delta_is_stopped(db, likeliest, books, monkeypatch, case, module, kind):
    planted = plant(monkeypatch, module, kind, lambda step: replace(step, delta=step.delta * Fraction(101, 100)))
    with pytest.raises(hushql.EngineError, match=STOPPED):
        ask(db, CASES[case])
    assert books.offered[-1] is planted[0]
    assert not is_among(planted[0], books.drawn)


@pytest.mark.parametrize("case", ["count", "cap", "elastic"])
def test_a_step_pays_for_the_scale_that_it_uses_and_not_the_epsilon_that_it_states(db, books, monkeypatch, case):
    monkeypatch.setattr(Laplace, "scale", property(lambda step: 0.99 * step.sensitivity / step.epsilon))
    with pytest.raises(hushql.EngineError, match=STOPPED):
        ask(db, CASES[case])
    assert not books.drawn


def test_a_delta_is_not_spent_on_a_group_of_owners():
    accountant = Accountant(Cost(Fraction(100), Fraction(1, 2)))
    accountant.begin_release(Fraction(2))
    with pytest.raises(Overdraft, match="does not hold for a group"):
        accountant.take(Gaussian([0], 1, ONE, Fraction(1, 1000)))


def test_elastic_pays_its_delta_before_any_draw():
    with pytest.raises(Overdraft, match="more than the charge"):
        Accountant(Cost(ONE, Fraction(1, 1000))).begin_release(Fraction(2), 0.1, Fraction(1, 999))


def assert_spends_the_charge(books, epsilon, delta):
    """The Gaussian scale is found to one part in 10,000, and epsilon can move twice as much."""
    [accountant] = books.accountants
    usable = min(Fraction(str(epsilon)), MAX_EPSILON)
    assert usable * Fraction(999, 1000) <= accountant.spent.epsilon <= usable
    assert accountant.spent.delta <= Fraction(str(delta))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.step])
def test_a_sound_query_spends_nearly_all_of_its_charge_and_no_more(db, books, name):
    """This holds whatever the noise. A tiny epsilon may be refused instead, which is free."""
    case = replace(CASES[name], delta=CASES[name].delta and 1e-12)
    for epsilon in (MIN_EPSILON, "0.0007", "0.3", "1e9", "3e14"):
        books.accountants.clear()
        try:
            ask(db, replace(case, epsilon=epsilon))
        except hushql.QueryRefused:
            assert (float(epsilon) < 1e-3, books.accountants) == (True, [])
        else:
            assert_spends_the_charge(books, epsilon, case.delta)


EDGES = {
    "no keys are found": Case("SELECT price, count(*), median(shelf) FROM items WHERE price > 1e9 GROUP BY price"),
    "no keys to choose from": Case("SELECT pet FROM people WHERE age > 99 GROUP BY 1 ORDER BY count(*) DESC LIMIT 3"),
    "huge values": Case("SELECT sum(price * 1e25), sum(number * 9000000000000000) FROM items"),
    "tiny values": Case("SELECT sum(price * 1e-30) FROM items"),
    "gaussian with a tiny delta": replace(CASES["gaussian"], delta="1e-290"),
    "gaussian with a delta under any float": replace(CASES["gaussian"], delta="1e-400"),
    "keys with a delta under any float": replace(CASES["keys with delta"], delta="1e-400"),
    "elastic with a delta under any float": replace(CASES["elastic"], delta="1e-400"),
    "a delta that is shared": Case(
        "SELECT product, price, count(*), sum(number) FROM items GROUP BY ALL", epsilon=3, delta="1e-7"
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_a_sound_query_is_not_stopped_at_the_edges(db, books, name):
    ask(db, case := EDGES[name])
    assert_spends_the_charge(books, case.epsilon, case.delta)


@pytest.mark.parametrize("sensitivity", [1, 3, 2**30 + 7, 2**54 + 1])
def test_rounding_never_makes_a_step_cost_more_than_its_epsilon(sensitivity):
    """Elastic's epsilon for one row depends on the data, so a step that rounded past it would be a leak."""
    for epsilon in (
        Fraction(figure, 7) * Fraction(10) ** power for figure in (1, 3, 69) for power in range(-40, 12, 3)
    ):
        steps = [Laplace([], sensitivity, epsilon), NoisyMax([], sensitivity, epsilon), KeySelection({}, [], epsilon)]
        steps += [NoisyTop([], [], 7, sensitivity, epsilon), SparseVector([], 0, 7, sensitivity, epsilon)]
        steps += [PopularKeys({}, [], 7, epsilon)]
        assert all(1 - 1e-14 < step.cost.epsilon / epsilon <= 1 for step in steps)

"""On every engine, `mode` gives the commonest value, the least of those that tie, and NULL where there is none."""

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Window
from hushql.algebra.types import INTEGER
from tests.contract.test_functions import both, run

MODES = {
    (None, None): None,
    (7,): 7,
    (3, 1, 2): 1,
    (5, 2, 5, 2, 9): 2,
    (1, 9, 9, 4, 4, 9): 9,
    (1, 4, 4, 4, 9, 9): 4,
    (None, None, None, 8, 6, 8): 8,
}


def test_as_an_aggregate_and_as_a_window(remote, tmp_path):
    rows = [(group, value) for group, values in enumerate(MODES) for value in values]
    with both(remote, tmp_path, [INTEGER, INTEGER], rows) as (duck, other, scan, _):
        _, key, value = scan.columns
        mode, result = Aggregation("mode", value), Column(INTEGER)
        for engine in (duck, other):
            grouped = run(engine, Aggregate(scan, (key,), {result: mode}), tmp_path)
            assert [row[-1] for row in grouped] == list(MODES.values())
            windowed = run(engine, Window(scan, result, mode, (key,)), tmp_path)
            assert [row[-1] for row in windowed] == [wanted for values, wanted in MODES.items() for _ in values]

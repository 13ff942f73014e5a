"""With next to no noise, the TPC-H queries as written agree with plain DuckDB."""

from dataclasses import replace

import pytest

import hushql
from benchmarks.data import EXAMPLES, TPCH_QUERIES, example
from tests.support.effort import THOROUGH
from tests.test_examples import assert_agrees

ALWAYS_ON_SPARK = ("q01", "q04", "q05", "q12", "q13", "q22")


@pytest.fixture(scope="module")
def tpch(backend, small_tpch, tmp_path_factory):
    policy = (EXAMPLES / "tpch" / "hushql.toml").read_text().replace('"data/', f'"{small_tpch}/')
    path = tmp_path_factory.mktemp("tpch") / "hushql.toml"
    path.write_text(policy.replace("epsilon = ", "epsilon = 1e15 # "))
    with example("tpch", small_tpch) as plain, hushql.connect(backend.moved(path)) as private:
        yield replace(plain, private=private)


@pytest.mark.parametrize("name", ["q01_count", *TPCH_QUERIES])
def test_it_agrees(backend, tpch, name):
    if backend.name == "spark" and name not in ALWAYS_ON_SPARK and not THOROUGH:
        pytest.skip("Spark takes some ten seconds for each query, so most need HUSHQL_THOROUGH")
    assert_agrees(tpch, name)

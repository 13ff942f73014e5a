"""The property tests run in seeded batches of 25 cases. `--batches 0:800` runs 20,000 of each."""

import gc
import os

import pytest

from benchmarks.data import generate_tpch
from tests.support.effort import THOROUGH

SLOW = (
    *("tests/synthesis/test_privacy.py", "tests/synthesis/test_tables.py"),
    *("tests/contract/test_application_schemas.py", "tests/contract/test_declared_keys.py"),
    *("tests/answer/test_runs.py", "tests/cli/test_anonymizing.py", "tests/cli/test_auditing.py"),
    *("tests/cli/test_guessing.py", "tests/cli/test_owning.py", "tests/contract/test_privacy.py"),
    *("tests/engines/files/test_saved.py", "tests/hazards/test_budget.py", "tests/owner/audit/"),
    *("tests/planner/test_magnitudes.py", "tests/policy/test_keys_of_several_columns.py"),
    *("tests/properties/test_reports.py", "tests/properties/test_tenants.py", "tests/server/test_racing.py"),
    *("tests/answer/test_intervals.py", "tests/answer/test_true_intervals.py", "tests/hazards/test_stored_values.py"),
    *("tests/planner/test_selections.py", "tests/planner/test_tables.py", "tests/server/test_routes.py"),
    *("tests/sql/test_statistics.py", "tests/strategies/test_agreement.py", "tests/strategies/test_brute_force.py"),
    *("tests/server/test_console.py", "tests/server/test_workbench.py"),
    *("tests/engines/files/test_partitions.py", "tests/engines/files/test_delta_lake.py"),
    *("tests/core/test_accounting.py::test_a_sound_query", "tests/test_docs.py::test_the_examples", "tests/worked/"),
    *("tests/server/pgwire/test_clients.py", "tests/server/pgwire/test_postgres.py"),
)
"""These take most of the time. A run of all the tests skips them, unless it is CI's or a thorough one."""


def pytest_addoption(parser):
    parser.addoption("--batches", default="0:2", help="the range of seeds for the property tests, as FIRST:END")


def pytest_generate_tests(metafunc):
    if "batch" in metafunc.fixturenames:
        metafunc.parametrize("batch", range(*map(int, metafunc.config.getoption("batches").split(":"))))


def pytest_collection_modifyitems(config, items):
    if config.args_source is pytest.Config.ArgsSource.ARGS or THOROUGH or os.environ.get("HUSHQL_EVERY_SUITE"):
        return
    for item in (each for each in items if each.nodeid.startswith(SLOW)):
        item.add_marker(pytest.mark.skip("This is slow. Name its file, or set HUSHQL_EVERY_SUITE"))


def pytest_collection_finish():
    """Otherwise each full collection of garbage would walk all that has been imported."""
    gc.freeze()


@pytest.fixture(scope="session")
def small_tpch(tmp_path_factory):
    return generate_tpch(0.05, tmp_path_factory.mktemp("tpch") / "data")
